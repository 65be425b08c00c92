// NaNs and overflows that reach global memory, in each type and by each way there, and those that do no harm.
//@ options: --gpu h100
//@ stdout: printed once, with 1 in the counter
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cmath>
#include <cstdint>
#include <cstdio>

#include "support/fix.h"

// Each is harmless in the fixed program.
__device__ float zero = PICK(0, 1), negative = PICK(-1, 1), large = PICK(300, 3), huge = PICK(1e30f, 1);
__device__ float out[256], always_zero, always_large = 100, always_huge = 1e30f, given_nan = NAN;
__device__ double wide[32];
__device__ __align__(32) __half halves[256];
__device__ __half2 pairs[32];
__device__ __nv_bfloat162 brain_pairs[32];
__device__ __nv_fp8_storage_t bytes[32];
__device__ int counter, packed;

__device__ float ratio(float a, float b) { return a / b; }  //~ warning: non-finite

__global__ void routines() {
  out[0] = ratio(zero, zero);
  out[1] = logf(negative);        //~ warning: non-finite
  out[2] = logf(zero);            //~ warning: non-finite
  out[3] = sqrtf(negative);       //~ warning: non-finite
  out[4] = powf(negative, 0.5f);  //~ warning: non-finite
  out[5] = __fdividef(3, zero);   //~ warning: non-finite
  wide[0] = exp(10.0 * large);    //~ warning: non-finite
  wide[1] = acos(2.0 - zero);     //~ warning: non-finite
}

// The overflow is the cause, and the NaN follows from it.
__global__ void naive_softmax() {
  float power = expf(large);  //~ warning: non-finite
  float sum = power + 1;
  out[0] = power / sum;
}

__global__ void narrow_types() {
  halves[0] = __float2half(large * large);  //~ warning: non-finite
  __half2 pair = __floats2half2_rn(1, large);
  pair = pair * pair;  //~ warning: non-finite
  halves[1] = pair.x;
  pairs[0] = __lowhigh2highlow(pair);
  __nv_bfloat162 brain = __floats2bfloat162_rn(huge, 1);
  brain = brain * brain;  //~ warning: non-finite
  out[0] = __low2float(brain);
  atomicExch(&packed, __half_as_ushort(large * large) << 16);  //~ warning: non-finite
  bytes[0] = __nv_cvt_float_to_fp8(zero / zero, __NV_SATFINITE, __NV_E4M3);  //~ warning: non-finite
}

// Every output is 0.
__global__ void divides_by_an_overflow() {
  __half x = large;
  __half square = x * x;  //~ warning: non-finite
  out[0] = float(x) * rsqrtf(square);
}

__global__ void through_the_chip() {
  __shared__ double tile[64];
  double own[4];
  int t = threadIdx.x;
  for (int i = 0; i < 4; i++) own[i] = 1.0 / (t == 37 && i == 2 ? zero : 1.0);  //~ warning: non-finite
  tile[t] = own[(t + 1) % 4];
  __syncthreads();
  if (t >= 32) return;
  double sum = tile[t] + tile[t + 32];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (t == 0) wide[blockIdx.x] = sum;
}

__device__ __half total;

__global__ void atomic_sums() {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, huge * 1e8f);  //~ warning: non-finite
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void overflows_in_memory() {
  atomicAdd(&total, __half(4 * large));  //~ warning: non-finite
}

// No screen passes it, and running it twice would show.
__global__ void prints_and_counts() {
  printf("printed once, with %d in the counter\n", atomicAdd(&counter, 1) + 1);
  out[0] = counter - 1 + zero;
  out[0] = out[0] / out[0];  //~ warning: non-finite
}

__global__ void tensor_cores() {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) __half tile[256];
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = i == 5 * 16 + 5 ? large : 1;
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, row_major> b;
  fragment<accumulator, 16, 16, 16, __half> c;
  load_matrix_sync(a, tile, 16);
  load_matrix_sync(b, tile, 16);
  fill_fragment(c, 0);
  mma_sync(c, a, b, c);  //~ warning: non-finite
  store_matrix_sync(halves, c, 16, mem_row_major);
}

#define PTX(text) asm volatile(text ";" ::: "memory")

__device__ unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }
__device__ uint64_t describe(const __half* matrix) { return address(matrix) >> 4 | 8ull << 16 | 16ull << 32; }

// Row 1 of A has an infinity that is given, and row 2 one that is made. So 8 results count.
__global__ void warpgroup_and_bulk_store(float* result) {
  __shared__ alignas(128) __half a[64 * 16], b[8 * 16];
  __shared__ alignas(128) float4 sums[128];
  int t = threadIdx.x;
  for (int i = t; i < 64 * 16; i += 128) a[i] = i == 8 ? INFINITY : 1;
  if (t == 16) a[t] = large * large;  //~ warning: non-finite
  b[t] = 1;
  PTX("fence.proxy.async");
  __syncthreads();
  float4 d = {};
  PTX("wgmma.fence.sync.aligned");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
               "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w) : "l"(describe(a)), "l"(describe(b)) : "memory");
  sums[t] = d;
  PTX("fence.proxy.async");
  __syncthreads();
  if (t > 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 2048;" ::"l"(result), "r"(address(sums)) : "memory");
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0");
}

__global__ void harmless() {
  __shared__ float reused[1];
  out[0] = always_zero > 0 ? 2 * always_zero : -INFINITY;
  out[1] = out[0] * 2 + 1;
  out[2] = given_nan + always_zero / always_zero;
  out[3] = 1 / (1 + expf(always_large));
  out[4] = 1 / (1 + always_huge * always_huge);
  halves[0] = __half(1) / (__half(1) + hexp(__half(always_large / 8)));
  out[5] = fminf(always_huge * always_huge, 1);
  float mean = always_zero / always_zero;
  out[6] = isnan(mean) ? 0 : mean;
  out[7] = copysignf(1, mean);
  reused[0] = mean;
  reused[0] = -INFINITY;
  out[8] = reused[0];
  out[9] = out[0] + logf(expf(out[0]));
  out[10] = logf(0.0f);
  halves[1] = __low2half(__floats2half2_rn(1, always_huge));
  bytes[1] = __half_as_ushort(always_huge) >> 8;
  packed = -1 - int(always_zero * 2);
}

int main() {
  float* result;
  cudaMalloc(&result, 2048);
  routines<<<1, 1>>>();
  naive_softmax<<<1, 1>>>();
  narrow_types<<<1, 1>>>();
  divides_by_an_overflow<<<1, 1>>>();
  through_the_chip<<<2, 64>>>();
  atomic_sums<<<2, 32>>>();
  overflows_in_memory<<<2, 32>>>();
  prints_and_counts<<<1, 1>>>();
  tensor_cores<<<1, 32>>>();
  warpgroup_and_bulk_store<<<1, 128>>>(result);
  harmless<<<1, 1>>>();
  cudaFree(result);
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
