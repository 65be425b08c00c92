// Races and hangs within a kernel that public projects have reported, each cut down to its cause.
#include <cstdio>

#include "support/fix.h"

constexpr int N = 32, BYTES = N * sizeof(int);

// One thread clears a flag for the whole grid, behind a barrier that holds only its own block.
// https://github.com/NVIDIA/apex/pull/753
__global__ void find_overflow(int *overflowed) {
  if (!FIXED_FORM && blockIdx.x == 0 && threadIdx.x == 0) *overflowed = 0;  //~ error: data-race
  __syncthreads();
  if (blockIdx.x == 1) atomicOr(overflowed, 1);
}

// The epilogue takes over the pipeline's buffer while a prefetch that nobody needs is still under way.
// https://github.com/NVIDIA/Fuser/issues/2000
__global__ void reuse_stage(int *data) {
  __shared__ int stage[N];
  unsigned cell = __cvta_generic_to_shared(&stage[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(cell), "l"(data + threadIdx.x) : "memory");
  asm volatile("cp.async.commit_group;");
  FIX(asm volatile("cp.async.wait_all;" ::: "memory"));
  __syncthreads();
  stage[threadIdx.x] = 2;  //~ error: data-race
}

// Two arrays lie back to back in one buffer, and lanes with no element pad the first into the second.
// https://github.com/ggml-org/llama.cpp/pull/28358
__global__ void quantise(int count) {
  extern __shared__ int values[];
  int *scale = values + count;
  if (!FIXED_FORM || threadIdx.x < count) values[threadIdx.x] = 0;
  if (threadIdx.x == 0) *scale = 5;  //~ error: data-race
}

// The whole warp votes, with a mask that names half of it.
// https://github.com/brucefan1983/CUDA-Programming/pull/51
__global__ void vote(int *data) {
  if (FIXED_FORM && threadIdx.x >= 16) return;
  data[threadIdx.x] = __any_sync(0xffff, threadIdx.x == 3);  //~ error: barrier-divergence
}

// A compare-and-swap loop compares as floats, and a NaN never equals itself.
// https://github.com/JuliaGPU/CUDA.jl/issues/1299
__global__ void triple(int *cell) {
  int seen = *cell, expected;
  do {
    expected = seen;
    seen = atomicCAS(cell, expected, __float_as_int(3 * __int_as_float(expected)));  //~ error: deadlock
  } while (PICK(__int_as_float(seen) != __int_as_float(expected), seen != expected));
}

int main() {
  int *data;
  cudaMalloc(&data, BYTES);
  cudaMemset(data, 0, BYTES);
  find_overflow<<<2, N>>>(data);
  reuse_stage<<<1, N>>>(data);
  quantise<<<1, N, BYTES>>>(16);
  vote<<<1, N>>>(data);
  cudaMemset(data, 0xff, BYTES);
  triple<<<1, 1>>>(data);
  cudaFree(data);
  puts("OK");
}
