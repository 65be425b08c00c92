// Races around atomics, fences, locks, grid-wide barriers and asynchronous copies. All kernels but the last have one bug.
//@ stderr: put `__threadfence()` between the write and the signal
//@ stderr: threads read `partial` while others still write it
//@ stderr: `staged` is used while an asynchronous copy may still write it
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <cstdio>

#include "support/fix.h"

constexpr int BLOCKS = 6, BLOCK = 64;

__device__ unsigned tickets;
__device__ int lock, guarded, total, ready[BLOCKS], partial[BLOCKS], prefix[BLOCKS], cells[BLOCKS * BLOCK], out[BLOCK];

__device__ int fetch(const int *at) { return *at; }  //~ error: data-race

__global__ void last_block_sums() {
  __shared__ bool is_last;
  if (threadIdx.x == 0) partial[blockIdx.x] = blockIdx.x;  //~ error: data-race
  if (FIXED_FORM) __threadfence();
  else __threadfence_block();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(&tickets, BLOCKS) == BLOCKS - 1;
  __syncthreads();
  if (is_last && threadIdx.x < BLOCKS) out[threadIdx.x] = fetch(&partial[threadIdx.x]);
  if (is_last && threadIdx.x == 0) tickets = 0;
}

__global__ void unlocks_without_a_fence() {
  while (atomicCAS(&lock, 0, 1) != 0) {}
  guarded += 1;  //~ error: data-race
  FIX(__threadfence());
  atomicExch(&lock, 0);
}

__global__ void looks_back() {
  volatile int *flags = ready;
  int b = blockIdx.x;
  while (b > 0 && flags[b - 1] == 0) {}
  int before = b > 0 ? prefix[b - 1] : 0;  //~ error: data-race
  FIX(prefix[b] = before + 1);
  __threadfence();
  if (!FIXED_FORM) prefix[b] = before + 1;  //~ error: data-race
  flags[b] = 1;
}

__global__ void clears_what_others_count() {
  if (!FIXED_FORM && blockIdx.x + threadIdx.x == 0) total = 0;  //~ error: data-race
  atomicAdd(&total, 1);                                     //~ error: data-race
}

__global__ void synchronises_only_its_block() {
  auto grid = cooperative_groups::this_grid();
  int i = grid.thread_rank();
  for (int step = 0; step < 3; step++) {
    int next = cells[(i + BLOCK) % grid.size()];  //~ error: data-race
    grid.sync();
    cells[i] = next + 1;  //~ error: data-race
    if (FIXED_FORM) grid.sync();
    else __syncthreads();
  }
}

__global__ void reads_the_stage_in_flight() {
  __shared__ int staged[2][BLOCK];
  int t = threadIdx.x;
  for (int stage = 0; stage < 2; stage++) {
    __pipeline_memcpy_async(&staged[stage][t], &cells[stage * BLOCK + t], sizeof(int));  //~ error: data-race
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  int first = staged[0][t];
  FIX(__pipeline_wait_prior(0));
  out[t] = first + staged[1][t];  //~ error: data-race
}

// One warp stores before the exchange, and one after it.
__global__ void raises_a_flag_in_two_ways() {
  __shared__ int raised;
  if (threadIdx.x == 0) raised = 0;
  __syncthreads();
  if (FIXED_FORM || threadIdx.x == 32) atomicExch(&raised, 1);  //~ warning: same-value-race
  else if (threadIdx.x % 32 == 0) raised = 1;               //~ warning: same-value-race
}

__global__ void raises_a_flag_that_is_being_cleared() {
  __shared__ int raised;
  if (FIXED_FORM || threadIdx.x == 32) atomicExch(&raised, 1);  //~ error: data-race
  else if (threadIdx.x == 0) raised = 0;                    //~ error: data-race
}

__device__ void read_total(int *into) { *into = total; }

// No bug. Under `-G` the guess lies in local memory, behind another variable.
__global__ void seeds_an_exchange_through_its_frame() {
  int steps[8], guess;
  steps[threadIdx.x % 8] = 1;
  read_total(&guess);
  for (int found; (found = atomicCAS(&total, guess, guess + steps[threadIdx.x % 8])) != guess;) guess = found;
}

int main() {
  seeds_an_exchange_through_its_frame<<<BLOCKS, BLOCK>>>();
  raises_a_flag_in_two_ways<<<1, 96>>>();
  raises_a_flag_that_is_being_cleared<<<1, 64>>>();
  last_block_sums<<<BLOCKS, BLOCK>>>();
  unlocks_without_a_fence<<<BLOCKS, 33>>>();
  looks_back<<<BLOCKS, 1>>>();
  clears_what_others_count<<<BLOCKS, BLOCK>>>();
  cudaLaunchCooperativeKernel((void *)synchronises_only_its_block, BLOCKS, BLOCK, nullptr);
  reads_the_stage_in_flight<<<1, BLOCK>>>();
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
