// A finding inside a helper shows the calls that lead to it, whether they were inlined or really made.
//@ stderr: in this call of `load`
//@ stderr: in this call of `store`
//@ stderr: in shared memory: `tile[0]`
//@ stderr: in this call of `deepest`
//@ stderr: in this call of `Scaled::at`
//@ stderr: in this call of `put`: written by thread (0,0,0)
#include <cstdio>

#include "support/fix.h"

__device__ float data[8], sink[64];

__device__ __forceinline__ float load(const float *from) { return *from; }  //~ error: data-race
__device__ __noinline__ void store(float *to, float value) { *to = value; }

__global__ void exchange() {
  __shared__ float tile[64];
  store(&tile[threadIdx.x], 1);
  sink[threadIdx.x] = load(&tile[threadIdx.x]);
  FIX(__syncthreads();)
  sink[threadIdx.x] += load(&tile[threadIdx.x % 32]);
}

__device__ void put(float value) { data[0] = value; }  //~ error: data-race

__global__ void two_ways() {
  if (threadIdx.x == 0) put(1);
  FIX(__syncthreads();)
  if (threadIdx.x == 32) put(2);
}

__device__ float deepest(int node, int depth) {
  if (depth == 0) return data[node];  //~ error: out-of-bounds
  return deepest(2 * node, depth - 1) + deepest(2 * node + 1, depth - 1);
}

__global__ void recursive() {
  sink[0] = deepest(0, 2);
  sink[1] = deepest(0, PICK(4, 3));
}

struct Source {
  __device__ virtual float at(int index) const = 0;
};
struct Scaled : Source {
  __device__ float at(int index) const override { return 2 * data[index]; }  //~ error: out-of-bounds
};

__device__ float sample(const Source &source, int index) { return source.at(index); }

__global__ void by_pointer() {
  Scaled scaled;
  sink[0] = sample(scaled, 0);
  sink[1] = sample(scaled, PICK(8, 7));
}

int main() {
  exchange<<<1, 64>>>();
  two_ways<<<1, 64>>>();
  recursive<<<1, 1>>>();
  by_pointer<<<1, 1>>>();
  cudaDeviceSynchronize();
  puts("OK");
}
