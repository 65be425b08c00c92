// Unset values travel by every road, and are reported where they matter. With FIXED, the same roads carry set values,
// and the unset ones that remain are only copied or thrown away.
//@ stderr: a stored result depends on `sum`, which was never set
//@ stderr: a branch depends on a part of `flags` that was never set
//@ stderr: an address depends on a part of `indices` that was never written
//@ stderr: an atomic updates a part of `bins` that was never written
#include <cstdio>
#include <mma.h>

#include "support/fix.h"

#pragma nv_diag_suppress 549

__global__ void registers(const int *in, int *out, int n) {
  int sum FIX(= 0);
  for (int i = 0; i < n; i++) sum += in[i];
  out[0] = sum;  //~ error: uninitialized-read
  int once FIX(= 0);
  once += in[0];
  out[1] = once;  //~ error: uninitialized-read
}

__device__ int through_calls(int value, int depth) { return depth == 0 ? value : through_calls(value, depth - 1); }

__global__ void locals(int *out, int count) {
  int flags[4];
  for (int i = 0; i < count; i++) flags[i] = i;
  int last = through_calls(flags[3], 2);  //~ error: uninitialized-read
  if (last > 1) out[0] = 1;               //~ error: uninitialized-read
}

__global__ void gather(const int *indices, const int *in, int *out) {
  out[threadIdx.x] = in[indices[threadIdx.x] - 1 + FIXED_FORM];  //~ error: uninitialized-read
}

__global__ void twice(const int *in, int *out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  //~ error: uninitialized-read
}

__global__ void copy(const int *in, int *out) {
  out[threadIdx.x] = in[threadIdx.x];  //~ error: uninitialized-read
}

__global__ void square(int *data) {
  data[threadIdx.x] *= data[threadIdx.x];  //~ error: uninitialized-read
}

// Lanes beyond `valid` hold unset values, which reach lane 0 only if it adds them in.
__global__ void warp_sum(int *out, int valid) {
  __shared__ int tile[32];
  int t = threadIdx.x;
  if (t < valid) tile[t] = t;
  int value = tile[t];  //~ error: uninitialized-read
  for (int step = 16; step > 0; step /= 2) {
    int other = __shfl_down_sync(~0u, value, step);
    if (!FIXED_FORM || t + step < valid) value += other;
  }
  if (t == 0) out[0] = value;  //~ error: uninitialized-read
}

__global__ void vote(int *out, unsigned wanted) {
  __shared__ int tile[32];
  if (threadIdx.x < 8) tile[threadIdx.x] = 0;
  unsigned votes = __ballot_sync(~0u, tile[threadIdx.x]);
  if (threadIdx.x == 0) out[0] = __popc(votes & wanted);  //~ error: uninitialized-read
}

__global__ void histogram() {
  __shared__ int bins[8];
  if (FIXED_FORM && threadIdx.x < 8) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[threadIdx.x % 8], 1);  //~ error: uninitialized-read
}

__global__ void count(int *total) {
  atomicAdd(total, 1);  //~ error: uninitialized-read
}

struct Packed {
  char tag;
  double weight;
  unsigned ready : 1, done : 1, rest : 30;
};

__global__ void pack(Packed *out) {
  Packed value;
  value.tag = 1;
  value.weight = 2;
  out[0] = value;
  out[0].ready = 1;
  if (FIXED_FORM) out[0].done = 0;
  out[1] = out[0];
}

__global__ void unpack(const Packed *in, int *out) {
  if (in[1].ready) out[0] = in[1].tag * in[1].weight;
  if (in[1].done) out[1] = 0;  //~ error: uninitialized-read
}

__global__ void heap(int *out) {
  int *block = new int[2];
  block[FIXED_FORM] = 1;
  out[0] = block[1] + 1;  //~ error: uninitialized-read
  delete[] block;
}

__global__ void sample(cudaTextureObject_t texture, int *out, int index) {
  out[0] = tex1Dfetch<int>(texture, index) + 1;  //~ error: uninitialized-read
}

// Only the first rows of `a` are set, so only the first rows of the product are.
__global__ void product(float *out, int rows_wanted) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half a[256], b[256];
  __shared__ __align__(32) float c[256];
  for (int i = threadIdx.x; i < 256; i += 32) {
    if (i < 5 * 16) a[i] = __float2half(1);
    b[i] = __float2half(1);
  }
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, 16);  //~ error: uninitialized-read
  load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
  if (threadIdx.x < rows_wanted) out[threadIdx.x] = c[threadIdx.x * 16 + 9];  //~ error: uninitialized-read
}

// Only the even rows are set. Transposed, those are the low half of every lane's word.
__global__ void tile(int *out) {
  __shared__ __align__(16) short rows[8][8];
  rows[threadIdx.x / 8 * 2][threadIdx.x % 8] = 1;
  unsigned pair, row = __cvta_generic_to_shared(rows[threadIdx.x % 8]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(pair) : "r"(row));  //~ error: uninitialized-read
  if (pair & PICK(0x10000, 0xffff)) out[threadIdx.x] = 1;  //~ error: uninitialized-read
}

int *buffers[16], buffer_count;

int *fresh(bool cleared) {
  cudaMalloc(&buffers[buffer_count], 128);
  if (cleared) cudaMemset(buffers[buffer_count], 0, 128);
  return buffers[buffer_count++];
}

int main() {
  int *in = fresh(true), *out = fresh(false);
  registers<<<1, 1>>>(in, out, 3);
  locals<<<1, 1>>>(out, 3 + FIXED_FORM);
  gather<<<1, 32>>>(fresh(FIXED_FORM), in, out);

  int *half_set = fresh(false), *copied = fresh(true);
  cudaMemset(half_set, 0, FIXED_FORM ? 128 : 127);
  cudaMemcpy(copied, half_set, 128, cudaMemcpyDeviceToDevice);
  twice<<<1, 32>>>(copied, out);

  copy<<<1, 32>>>(fresh(FIXED_FORM), out);
  cudaMemcpy(copied, out, 128, cudaMemcpyDeviceToDevice);
  square<<<1, 32>>>(copied);

  warp_sum<<<1, 32>>>(out, 21);
  vote<<<1, 32>>>(out, FIXED_FORM ? 0xff : 0x1ff);
  histogram<<<2, 32>>>();
  cudaMallocManaged(&buffers[buffer_count], sizeof(int));
  if (FIXED_FORM) *buffers[buffer_count] = 0;
  count<<<1, 32>>>(buffers[buffer_count++]);
  Packed *packed = (Packed *)fresh(false);
  pack<<<1, 1>>>(packed);
  unpack<<<1, 1>>>(packed, out);
  heap<<<1, 1>>>(out);
  product<<<1, 32>>>((float *)out, FIXED_FORM ? 5 : 6);
  tile<<<1, 32>>>(out);

  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {fresh(false), cudaCreateChannelDesc<int>(), 128};
  cudaMemset(resource.res.linear.devPtr, 0, 64);
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  sample<<<1, 1>>>(texture, out, FIXED_FORM ? 15 : 16);

  bool ok = cudaDeviceSynchronize() == cudaSuccess;
  cudaDestroyTextureObject(texture);
  for (int i = 0; i < buffer_count; i++) cudaFree(buffers[i]);
  puts(ok ? "OK" : "WRONG");
}
