// `volatile` data without its fence, the wrong one of many locks, and shuffles from lanes that are absent.
//@ stderr: threads read `parts` as `volatile` data while others may still write it
//@ stderr: depends on a value that was shuffled from an absent lane
#include <cstdio>

#include "support/fix.h"

constexpr int BLOCKS = 6, LOCKS = 40 * 1024;

__device__ volatile int parts[BLOCKS];
__device__ unsigned tickets;
__device__ int total, flags[4], locks[LOCKS], sums[LOCKS], out[64];

__global__ void last_block_sums() {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x;  //~ warning: volatile-race
    FIX(__threadfence());
    is_last = atomicInc(&tickets, BLOCKS) == BLOCKS - 1;
  }
  __syncthreads();
  if (!is_last) return;
  int sum = 0;
  for (int i = threadIdx.x; i < BLOCKS; i += blockDim.x) sum += parts[i];  //~ warning: volatile-race
  atomicAdd(&total, sum);
}

__device__ __noinline__ bool is_raised(volatile int *flag) {
  if (*flag != 0) return true;
  return false;
}

// No bug: these loads are waited on, each in another way.
__global__ void waits_for_flags(volatile int *flag) {
  __shared__ int seen;
  if (blockIdx.x == 0) {
    if (threadIdx.x < 4) flag[threadIdx.x] = 1;
    return;
  }
  for (int value = flag[0]; value == 0;) value = flag[0];
  for (bool is_done = false; !is_done;)
    if (flag[1] != 0) is_done = true;
  while (!is_raised(flag + 2)) __nanosleep(10);
  do {
    __syncthreads();
    if (threadIdx.x == 0) seen = flag[3];
    __syncthreads();
  } while (seen == 0);
}

__global__ void takes_another_buckets_lock() {
  int i = blockIdx.x * blockDim.x + threadIdx.x, bucket = i % LOCKS;
  int *lock = &locks[!FIXED_FORM && i == LOCKS + 255 ? bucket + 1000 : bucket];
  while (atomicCAS(lock, 0, 1) != 0) {}
  sums[bucket] += 1;  //~ error: data-race
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void sums_a_short_warp() {
  int sum = 1;
  for (int distance = 16; distance > 0; distance /= 2) {
    int other = __shfl_down_sync(0xffffffff, sum, distance);  //~ error: uninitialized-read
    if (!FIXED_FORM || threadIdx.x + distance < blockDim.x) sum += other;
  }
  if (threadIdx.x == 0) out[0] = sum;
}

__global__ void shuffles_from_outside_its_mask() {
  unsigned mask = threadIdx.x < 16 ? 0x0000ffff : 0xffff0000;
  out[threadIdx.x] = __shfl_sync(mask, threadIdx.x, 0, FIXED_FORM ? 16 : 32);  //~ error: uninitialized-read
}

// No bug: what the upper lanes get from beyond the block never reaches lane 0.
__global__ void sums_half_a_warp() {
  int sum = 1;
  for (int distance = 8; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffff, sum, distance);
  if (threadIdx.x == 0) out[0] = sum;
}

int main() {
  int *flag;
  cudaGetSymbolAddress((void **)&flag, flags);
  last_block_sums<<<BLOCKS, 32>>>();
  waits_for_flags<<<2, 64>>>(flag);
  takes_another_buckets_lock<<<LOCKS / 256 + 1, 256>>>();
  sums_a_short_warp<<<1, 20>>>();
  shuffles_from_outside_its_mask<<<1, 32>>>();
  sums_half_a_warp<<<1, 16>>>();
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
