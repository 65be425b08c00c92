// A pool of host memory that a kernel may not use, and a memset that a capture takes though it is wrong.
#include <cstdio>

#include "support/fix.h"

__global__ void store(int *to) {
  *to = 7;  //~ error: wrong-space
}

void closed_pool(cudaStream_t stream) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeHost;
  cudaMemPool_t pool;
  cudaMemPoolCreate(&pool, &properties);
  const cudaMemAccessDesc open{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  if (FIXED_FORM) cudaMemPoolSetAccess(pool, &open, 1);
  int *number;
  cudaMallocFromPoolAsync(&number, sizeof(int), pool, stream);
  store<<<1, 1, 0, stream>>>(number);
  cudaFreeAsync(number, stream);
  cudaStreamSynchronize(stream);
  cudaMemPoolDestroy(pool);
}

void captured_memset(cudaStream_t stream) {
  void *memory;
  cudaGraph_t graph;
  cudaMalloc(&memory, 64);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(memory, 0, PICK(65, 64), stream);  //~ error: out-of-bounds
  cudaStreamEndCapture(stream, &graph);
  cudaGraphDestroy(graph);
  cudaFree(memory);
}

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  captured_memset(stream);
  closed_pool(stream);
  cudaStreamDestroy(stream);
  puts("OK");
}
