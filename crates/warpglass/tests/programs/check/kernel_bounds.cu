// Every way for a kernel's access to miss its object, in one run. With FIXED, each stops just short of missing it.
//@ stderr: a thread writes past the end of `out`
//@ stderr: counted in 4-byte elements, the index is 100, and the last is 99
//@ stderr: a thread reads before the start of `in`
//@ stderr: a thread writes past the end of `first`
//@ stderr: a thread reads past the end of `lent`
//@ stderr: the launch gives 32 bytes of dynamic shared memory
//@ stderr: a thread reads `stale` after it was freed
//@ stderr: a loop depends on invalid loads
//@ stderr: release it with `cudaFree`
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "support/fix.h"

#pragma nv_diag_suppress 550

__constant__ int days[12];
__device__ char letters[5];

__global__ void global_edges(const int *in, int *out, int n) {
  int i = threadIdx.x;
  if (i >= PICK(n + 1, n)) return;
  int left = i > PICK(-1, 0) ? in[i - 1] : 0;  //~ error: out-of-bounds
  out[i] = left;                               //~ error: out-of-bounds
}

__global__ void variables(int *out, int month, int letter) {
  out[0] = days[month];  //~ error: out-of-bounds
  letters[letter] = 1;   //~ error: out-of-bounds
}

struct Span {
  int *cells;
};

__device__ void fill(const Span *span, int index) {
  span->cells[index] = 1;  //~ error: out-of-bounds
}

__global__ void shared_arrays(int *out, int stride, int end) {
  __shared__ int small[32], large[2048];
  extern __shared__ int stage[];
  int t = threadIdx.x;
  small[t * stride] = t;  //~ error: out-of-bounds
  stage[t] = t;           //~ error: out-of-bounds
  Span span = {large};
  if (t == 0) fill(&span, end);
}

__device__ int element(int *const *array, int index) {
  return (*array)[index];  //~ error: out-of-bounds
}

__device__ int nested(int depth, int index) {
  int digits[3] = {1, 2, 3}, others[3] = {4, 5, 6};
  if (depth > 0) return nested(depth - 1, index) + others[depth];
  return digits[index];  //~ error: out-of-bounds
}

__global__ void local_arrays(int *out, int count, int length) {
  int first[4], second[4] = {}, lent[4] = {};
  char word[5] = "warp";
  for (int i = 0; i < count; i++) first[i] = i;  //~ error: out-of-bounds
  int *pointer = lent, sum = element(&pointer, count - 1) + nested(2, count - 2);
  sum += word[length];  //~ error: out-of-bounds
  for (const int *end = first + 4; end != first;) sum += *--end + second[end - first];
  out[0] = sum;
}

__global__ void heap(int *out, int index) {
  int *block = (int *)malloc(3 * sizeof(int));
  block[0] = 1;
  block[index] = 2;  //~ error: out-of-bounds
  if (PICK(true, false)) free(block);
  out[threadIdx.x] = block[0];  //~ error: use-after-free
  if (PICK(false, true)) free(block);
}

__global__ void pointers(int *out, const int *missing, const int *stale, const int *pageable) {
  out[0] = missing[3];   //~ error: out-of-bounds
  out[1] = stale[0];     //~ error: use-after-free
  out[2] = pageable[0];  //~ error: wrong-space
}

__global__ void alignment(int *out, int offset) {
  __shared__ __align__(8) char bytes[16];
  *(double *)(bytes + offset) = 1;                              //~ error: misaligned
  *(int4 *)((char *)out + 2 * offset) = make_int4(1, 2, 3, 4);  //~ error: misaligned
}

__global__ void rows(float *image, size_t row_bytes, int width) {
  float *row = (float *)((char *)image + blockIdx.x * row_bytes);
  if (threadIdx.x < width) row[threadIdx.x] = 1;  //~ error: pitch-padding
}

// The last vector of a row takes in two floats of padding.
__global__ void double_rows(float *image, size_t pitch, int width) {
  float4 *row = (float4 *)((char *)image + blockIdx.x * pitch);
  if (4 * threadIdx.x >= width) return;
  float4 v = row[threadIdx.x];
  row[threadIdx.x] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
  row[threadIdx.x].w += 1;
}

// The places that are not there all read as 0, which is no race of the program's.
__global__ void scatter(int *out, const int *places) {
  out[places[threadIdx.x] + PICK(0, threadIdx.x)] = threadIdx.x;  //~ error: out-of-bounds
}

__global__ void search(const int *in, int *out, int sentinel) {
  int i = 0;
  while (in[i] != sentinel) i++;  //~ error: out-of-bounds
  out[0] = i;
}

int main() {
  const int n = 100;
  int *in, *out, *freed;
  cudaMalloc(&in, n * sizeof(int));
  cudaMalloc(&out, n * sizeof(int));
  cudaMalloc(&freed, sizeof(int));  //~ error: use-after-free
  cudaFree(freed);                  //~ error: use-after-free
  cudaMemset(in, 0, n * sizeof(int));
  std::vector<int> host(n);

  global_edges<<<1, 128>>>(in, out, n);
  variables<<<1, 1>>>(out, PICK(12, 11), PICK(5, 4));
  shared_arrays<<<1, 32, PICK(32, 32 * sizeof(int))>>>(out, PICK(1000, 1), PICK(2048, 2047));
  local_arrays<<<1, 1>>>(out, PICK(5, 4), PICK(5, 4));
  heap<<<1, 4>>>(out, PICK(3, 2));
  pointers<<<1, 1>>>(out, PICK(nullptr, in), PICK(freed, in), PICK(host.data(), in));
  alignment<<<1, 1>>>(out, PICK(4, 8));

  float *image;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 50 * sizeof(float), 6);
  rows<<<6, 64>>>(image, PICK(50 * sizeof(float), pitch), 50);
  double_rows<<<6, 32>>>(image, pitch, 50);

  scatter<<<1, 4>>>(out, in + PICK(n, 0));
  search<<<1, 1>>>(in, out, PICK(-1, 0));

  cudaFree(in);
  PICK(free, cudaFree)(out);  //~ error: invalid-free
  cudaFree(image);
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
