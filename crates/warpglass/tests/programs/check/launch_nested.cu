//@ options: --nvcc-flag=-rdc=true
//@ stderr: by kernel middle<<<(1,1,1), (1,1,1)>>>, launched at
// What a child may see of its parent and its siblings, and what it may be given.
#include <cstdio>

#include "support/fix.h"

#define TAIL_IF_FIXED PICK(0, cudaStreamTailLaunch)

__device__ int sink[64];

__global__ void peek(const int *values) { volatile int kept = values[threadIdx.x]; }
__global__ void write(int *values) { values[threadIdx.x] = 1; }
__global__ void through_a_child(int *values) { write<<<1, 1>>>(values); }

__global__ void writes_after_the_launch(int *values) {
  values[1] = 1;
  peek<<<1, 2, 0, TAIL_IF_FIXED>>>(values);  //~ error: data-race
  values[0] = 2;                              //~ error: data-race
  values[2] = 3;
}

__global__ void reads_the_result(int *values) {
  through_a_child<<<1, 1>>>(values);  //~ error: data-race
  if (FIXED_FORM) peek<<<1, 1>>>(values);
  if (!FIXED_FORM) sink[0] = values[0];  //~ error: data-race
}

__global__ void launches_for_its_block(int *values) {
  values[threadIdx.x] = 1;  //~ error: data-race
  FIX(__syncthreads());
  if (threadIdx.x == 63) peek<<<1, 64>>>(values);
}

__global__ void launches_for_its_grid(int *values) {
  values[blockIdx.x] = 1;  //~ error: data-race
  if (blockIdx.x == 3) peek<<<1, 4, 0, TAIL_IF_FIXED>>>(values);
}

__global__ void copies_what_it_changes(int *values) {
  cudaMemcpyAsync(values + 8, values, 4, cudaMemcpyDeviceToDevice, 0);
  values[PICK(0, 1)] = 1;  //~ error: data-race
}

__global__ void forgets_both(int *values) {
  write<<<1, 1, 0, cudaStreamFireAndForget>>>(values);
  peek<<<1, 1, 0, PICK(cudaStreamFireAndForget, cudaStreamTailLaunch)>>>(values);  //~ error: missing-sync
}

__global__ void each_block_has_a_stream(int *values) {
  write<<<1, 1>>>(values + PICK(0, blockIdx.x));  //~ error: missing-sync
}

__global__ void passes_shared() {
  [[maybe_unused]] __shared__ int tile[4];
  int *volatile hidden = PICK(tile, sink);
  write<<<1, 4>>>(hidden);  //~ error: wrong-space
}

struct Job {
  int count;
  int *values;
};
__global__ void work(Job job) { *job.values = job.count; }
__global__ void passes_local() {
  [[maybe_unused]] int result;
  int *volatile hidden = PICK(&result, sink);
  work<<<1, 1>>>({0x8001, hidden});  //~ error: wrong-space
}

__global__ void in_stream(cudaStream_t stream, int *values) {
  write<<<1, 1, 0, PICK(stream, 0)>>>(values);  //~ error: api-error
}

__global__ void too_wide(int *values) {
  peek<<<1, PICK(2048, 64)>>>(values);  //~ error: api-error
}

// The limit is 16. A tail launch takes its parent's place, and any other needs one of its own.
__global__ void nothing() {}
__global__ void many_tails(int count) {
  for (int i = 0; i < count; i++) nothing<<<1, 1, 0, cudaStreamTailLaunch>>>();  //~ error: api-error
}
__global__ void nests(int depth) {
  if (depth > 0) nests<<<1, 1>>>(depth - 1);  //~ error: api-error
}
__global__ void many_children() {
  nothing<<<1, 1>>>();  //~ warning: api-error
}

__global__ void overrun(int *values) {
  values[PICK(64, 63)] = 0;  //~ error: out-of-bounds
}
__global__ void middle(int *values) { overrun<<<1, 1>>>(values); }
__global__ void outer(int *values) { middle<<<1, 1>>>(values); }

int main() {
  int *values, *managed;
  cudaStream_t stream;
  cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 16);
  cudaStreamCreate(&stream);
  cudaMalloc(&values, 64 * sizeof(int));
  cudaMemset(values, 0, 64 * sizeof(int));
  writes_after_the_launch<<<1, 1>>>(values);
  reads_the_result<<<1, 1>>>(values);
  launches_for_its_block<<<1, 64>>>(values);
  launches_for_its_grid<<<4, 1>>>(values);
  copies_what_it_changes<<<1, 1>>>(values);
  forgets_both<<<1, 1>>>(values);
  each_block_has_a_stream<<<2, 1>>>(values);
  passes_shared<<<1, 1>>>();
  passes_local<<<1, 1>>>();
  in_stream<<<1, 1>>>(stream, values);
  too_wide<<<1, 1>>>(values);
  many_tails<<<1, 1>>>(PICK(17, 16));
  nests<<<1, 1>>>(PICK(17, 16));
  many_children<<<1, PICK(17, 16)>>>();
  outer<<<1, 1>>>(values);

  // The host must wait for a child's results, and waiting for its parent is enough.
  cudaMallocManaged(&managed, sizeof(int));
  through_a_child<<<1, 1, 0, stream>>>(managed);
  FIX(cudaStreamSynchronize(stream));
  const bool is_written = *managed == 1;  //~ error: missing-sync
  cudaFree(managed);
  cudaFree(values);
  cudaStreamDestroy(stream);
  puts(is_written && cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
