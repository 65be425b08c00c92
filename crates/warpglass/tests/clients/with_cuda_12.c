// Built against CUDA 12's headers and runtime, whose structures and signatures differ from 13's. Runs clang's PTX.
#include <assert.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
  struct cudaDeviceProp gpu;
  int clock, *sum, expected = 0;
  assert(CUDART_VERSION / 1000 == 12 && count == 2);
  assert(!cudaGetDeviceProperties(&gpu, 0) && !cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, 0));
  assert(gpu.clockRate == clock && gpu.multiProcessorCount == 108 && gpu.reservedSharedMemPerBlock == 1024);

  cudaLibrary_t library;
  cudaKernel_t digits;
  assert(!cudaLibraryLoadFromFile(&library, arguments[1], NULL, NULL, 0, NULL, NULL, 0));
  assert(!cudaLibraryGetKernel(&digits, library, "digits"));
  assert(!cudaMallocManaged((void **)&sum, sizeof *sum, cudaMemAttachGlobal));
  *sum = 0;
  assert(!cudaMemPrefetchAsync(sum, sizeof *sum, 0, NULL));
  assert(!cudaLaunchKernel(digits, (dim3){1, 1, 1}, (dim3){64, 1, 1}, (void *[]){&sum}, 0, NULL));
  assert(!cudaDeviceSynchronize());
  if (getenv("REFUSALS")) {
    assert(cudaFuncGetAttributes(&(struct cudaFuncAttributes){0}, &clock) == cudaErrorInvalidDeviceFunction);
    cudaGraph_t graph;
    struct cudaKernelNodeParams empty = {digits, {0, 1, 1}, {64, 1, 1}, 0, (void *[]){&sum}};
    assert(!cudaGraphCreate(&graph, 0));
    assert(cudaGraphAddKernelNode(&(cudaGraphNode_t){0}, graph, NULL, 0, &empty) == cudaErrorInvalidConfiguration);
  }
  for (int t = 0; t < 64; t++) expected += ((63 - (t ^ 1)) % 10 + (63 - (t ^ 1)) / 10) * t;
  assert(*sum == expected && !cudaFree(sum));
  puts("OK");
}
