// Mistakes with mbarriers that a GPU lets pass.
//@ options: --gpu h100
//@ stderr: a thread waits for mbarrier `bar` before it is initialised
//@ stderr: a thread arrives at mbarrier `bar`, which is invalidated
//@ stderr: 2 phases of mbarrier `bar` have ended with no wait between them
#include <cstdio>
#include <cuda/ptx>

#include "support/fix.h"

using namespace cuda::ptx;

__device__ void invalidate(uint64_t *bar) {
  asm volatile("mbarrier.inval.b64 [%0];" ::"l"(bar) : "memory");
}

// The bytes are set, but as data.
__global__ void never_initialised() {
  __shared__ uint64_t bar;
  PICK(*(volatile uint64_t *)&bar = 0, mbarrier_init(&bar, 1));
  while (!mbarrier_try_wait_parity(&bar, 1)) {}  //~ error: uninitialized-read
}

__global__ void invalidated() {
  __shared__ uint64_t bar;
  mbarrier_init(&bar, 1);
  invalidate(&bar);
  FIX(mbarrier_init(&bar, 1));
  mbarrier_arrive(&bar);  //~ error: use-after-free
}

__global__ void counts_one_warp_of_two() {
  __shared__ uint64_t bar;
  if (threadIdx.x == 0) mbarrier_init(&bar, PICK(32, 64));
  __syncthreads();
  mbarrier_arrive(&bar);
  __syncthreads();
  while (!mbarrier_try_wait_parity(&bar, FIXED_FORM ? 0 : 1)) {}  //~ error: barrier-divergence
}

__global__ void counts_nothing(unsigned count) {
  __shared__ uint64_t bar;
  mbarrier_init(&bar, count);  //~ error: barrier-divergence
}

int main() {
  never_initialised<<<1, 1>>>();
  invalidated<<<1, 1>>>();
  counts_one_warp_of_two<<<1, 64>>>();
  counts_nothing<<<1, 1>>>(PICK(0, 1));
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "FAILED");
}
