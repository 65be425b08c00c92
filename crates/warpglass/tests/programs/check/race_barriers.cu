// Races that a barrier fixes, and barriers that not every thread reaches. Each kernel has one bug.
//@ stderr: threads overwrite `tile` while others still read it
//@ stderr: put `__syncthreads()` after the read, before the loop comes round to the write
//@ stderr: lanes 0 to 15 of warp 0 of block (0,0,0) wait here for lanes 16 to 31
#include <cstdio>

#include "support/fix.h"

constexpr int BLOCK = 64, N = 2 * BLOCK;

__global__ void reloads_too_early(const int *in, int *out) {
  __shared__ int tile[BLOCK];
  int t = threadIdx.x, sum = 0;
  for (int start = 0; start < N; start += BLOCK) {
    tile[t] = in[start + t];  //~ error: data-race
    __syncthreads();
    for (int k = 0; k < BLOCK; k++) sum += tile[k];  //~ error: data-race
    FIX(__syncthreads());
  }
  out[t] = sum;
}

__global__ void scans_in_one_step(const int *in, int *out) {
  __shared__ int sums[BLOCK];
  int t = threadIdx.x;
  sums[t] = in[t];
  for (int step = 1; step < BLOCK; step *= 2) {
    __syncthreads();
    int left = t >= step ? sums[t - step] : 0;  //~ error: data-race
    FIX(__syncthreads());
    sums[t] += left;  //~ error: data-race
  }
  out[t] = sums[t];
}

__global__ void votes_in_place_of_a_barrier(const int *in, int *out) {
  __shared__ int cells[32];
  int t = threadIdx.x;
  cells[t] = in[t];  //~ error: data-race
  int odd = __popc(__ballot_sync(~0u, t & 1));
  FIX(__syncwarp());
  out[t] = cells[t ^ 1] + odd;  //~ error: data-race
}

__global__ void trusts_lock_step(const int *in, int *out) {
  __shared__ volatile int sums[48];
  int t = threadIdx.x, sum = in[t];
  sums[t] = sum;
  if (t < 16) sums[32 + t] = 0;
  __syncwarp();
  sum += sums[t + 16];  //~ error: data-race
  FIX(__syncwarp());
  sums[t] = sum;  //~ error: data-race
  FIX(__syncwarp());
  sum += sums[t + 8];  //~ error: data-race
  out[t] = sum;
}

// Each thread has a byte of its own, but clears a whole word.
__global__ void clears_its_neighbours(unsigned char *marks) {
  int t = threadIdx.x;
  if (!FIXED_FORM && t % 4 == 0) *(int *)(marks + t) = 0;  //~ error: data-race
  marks[t] = t;                                        //~ error: data-race
}

__global__ void shifts_in_place(const int *in, int *out) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  int next = in[(i + 1) % N];  //~ error: data-race
  __syncthreads();
  out[i] = next;  //~ error: data-race
}

__global__ void all_say_found(int *found) {
  if (FIXED_FORM) atomicExch(found, 1);
  else *found = 1;  //~ warning: same-value-race
}

__global__ void loops_unevenly(int *out, int n) {
  for (int start = 0; start + (FIXED_FORM ? 0 : threadIdx.x) < n; start += BLOCK) {
    __syncthreads();  //~ error: barrier-divergence
  }
  __syncthreads();  //~ error: barrier-divergence
  out[threadIdx.x] = n;
}

__global__ void names_absent_lanes(int *out) {
  int t = threadIdx.x, value = t;
  if (t < 16) value = __shfl_sync(FIXED_FORM ? 0xffffu : ~0u, value, 3);  //~ error: barrier-divergence
  __syncthreads();
  out[t] = value;
}

int main() {
  int *in, *out;
  cudaMalloc(&in, N * sizeof(int));
  cudaMalloc(&out, N * sizeof(int));
  cudaMemset(in, 0, N * sizeof(int));
  reloads_too_early<<<1, BLOCK>>>(in, out);
  scans_in_one_step<<<1, BLOCK>>>(in, out);
  votes_in_place_of_a_barrier<<<1, 32>>>(in, out);
  trusts_lock_step<<<1, 32>>>(in, out);
  clears_its_neighbours<<<1, BLOCK>>>((unsigned char *)out);
  shifts_in_place<<<2, BLOCK>>>(in, FIXED_FORM ? out : in);
  all_say_found<<<4, BLOCK>>>(out);
  loops_unevenly<<<1, BLOCK>>>(out, 100);
  names_absent_lanes<<<1, 32>>>(out);
  cudaFree(in);
  cudaFree(out);
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
