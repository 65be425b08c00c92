//@ options: --nvcc-flag=-lcuda
//@ stderr: mapped at several addresses
// Mistakes with reserved ranges and what is mapped into them.
#include <cstdio>

#include "../execute/support/mapping.h"
#include "support/fix.h"

constexpr size_t G = GRANULE;
using Handle = CUmemGenericAllocationHandle;

__device__ int sink;

__global__ void fill(int *values) { values[threadIdx.x] = threadIdx.x; }
__global__ void past_the_mapping(int *values) {
  values[threadIdx.x] = 1;  //~ error: out-of-bounds
}
__global__ void without_access(int *values) {
  *values = 1;  //~ error: wrong-space
}
__global__ void into_read_only(int *values) {
  *values += 1;  //~ error: wrong-space
}
__global__ void after_unmapping(int *values) {
  *values = 1;  //~ error: use-after-free
}
__global__ void branch_on_unwritten(const int *values) {
  if (*values) sink = 1;  //~ error: uninitialized-read
}
__global__ void branch_on_written(const int *values) {
  if (*values) sink = 1;
}

void map(CUdeviceptr at, Handle handle, const CUmemAccessDesc &access = READ_WRITE) {
  cuMemMap(at, G, 0, handle, 0);
  cuMemSetAccess(at, G, &access, 1);
}

void unmap(CUdeviceptr at) {
  cudaDeviceSynchronize();
  cuMemUnmap(at, G);
}

// What is written moves with the memory, and so does what is not.
void unwritten(CUdeviceptr base, Handle first, Handle second) {
  map(base, first);
  fill<<<1, PICK(8, 16)>>>((int *)base);
  unmap(base);
  map(base + G, first);
  branch_on_written<<<1, 1>>>((int *)(base + G) + 7);
  branch_on_unwritten<<<1, 1>>>((int *)(base + G) + 8);
  map(base, second);
  FIX(fill<<<1, 8>>>((int *)base));
  int host[8];
  cudaMemcpy(host, (void *)base, sizeof host, cudaMemcpyDeviceToHost);  //~ warning: unwritten-output
  map(base + 2 * G, second);
  fill<<<1, 64>>>((int *)(base + 2 * G));
  branch_on_written<<<1, 1>>>((int *)base + 63);
  for (int granule = 0; granule < 3; granule++) unmap(base + granule * G);
}

void access(CUdeviceptr base, Handle first, Handle second) {
  map(base, first);
  FIX(map(base + G, second));
  past_the_mapping<<<1, 32>>>((int *)(base + G) - 16);
  cudaMemset((int *)(base + G) - 16, 0, 128);  //~ error: out-of-bounds
  FIX(unmap(base + G));
  map(base + G, second, PICK(NO_ACCESS, READ_WRITE));
  without_access<<<1, 1>>>((int *)(base + G));
  cudaDeviceSynchronize();
  cuMemSetAccess(base + G, G, &PICK(READ, READ_WRITE), 1);
  into_read_only<<<1, 1>>>((int *)(base + G));
  if (!FIXED_FORM) unmap(base);
  after_unmapping<<<1, 1>>>((int *)base);
  unmap(base);
  unmap(base + G);
}

void queued_work(CUdeviceptr base, Handle first, Handle second) {
  map(base, first);
  map(base + G, second);
  fill<<<1, 32>>>((int *)base);
  cuMemUnmap(base + G, G);
  FIX(cudaDeviceSynchronize());
  cuMemSetAccess(base, G, &READ, 1);  //~ error: missing-sync
  branch_on_written<<<1, 1>>>((int *)base);
  FIX(cudaDeviceSynchronize());
  cuMemUnmap(base, G);  //~ error: missing-sync
}

void graph(CUdeviceptr base, Handle handle) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  map(base, handle);
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync((void *)base, 0, 4, cudaStreamPerThread);  //~ error: use-after-free
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphInstantiate(&executable, graph);
  if (!FIXED_FORM) unmap(base);
  cudaGraphLaunch(executable, 0);
  unmap(base);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

int main() {
  CUdeviceptr base, forgotten;
  Handle first, second;
  cudaSetDevice(0);
  cuMemAddressReserve(&base, 1024 * G, 0, 0, 0);
  cuMemAddressReserve(&forgotten, G, 0, 0, 0);  //~ warning: leak
  cuMemCreate(&first, G, &PROPERTIES, 0);
  cuMemCreate(&second, G, &PROPERTIES, 0);  //~ warning: leak
  unwritten(base, first, second);
  access(base + 8 * G, first, second);
  queued_work(base, first, second);
  graph(base, first);
  cuMemRelease(first);
  cuMemRelease(PICK(first, second));  //~ error: invalid-free
  cuMemAddressFree(base, 1024 * G);
  FIX(cuMemAddressFree(forgotten, G));
  puts(cudaDeviceSynchronize() ? "WRONG" : "OK");
}
