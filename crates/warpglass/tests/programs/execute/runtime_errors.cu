// Bad arguments get CUDA's error codes and leave the device usable.
// One finding names the address of a host function.
//@ varies: message subject
//@ options: --max-memory 67108864
#include <cstdint>
#include <cstring>
#include <thread>
#include <sys/wait.h>
#include <unistd.h>
#include "support/expect.h"

__constant__ int table[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void greedy(double *data) {  // keeps over 64 registers alive
  double kept[60], sum = 0;
#pragma unroll
  for (int i = 0; i < 60; i++) kept[i] = ((volatile double *)data)[i];
#pragma unroll
  for (int i = 0; i < 60; i++) ((volatile double *)data)[i] = sum = sum * kept[59 - i] + kept[i];
}

static void allocation() {
  void *p = &p, *pinned, *pitched;
  size_t pitch, free_before, free_after, total;
  FAILS(cudaMalloc(nullptr, 4), cudaErrorInvalidValue);
  FAILS(cudaMalloc(&p, SIZE_MAX), cudaErrorMemoryAllocation), EQUAL(p, nullptr);
  FAILS(cudaMalloc(&p, 65 << 20), cudaErrorMemoryAllocation);
  FAILS(cudaMallocManaged(&p, 65 << 20), cudaErrorMemoryAllocation);
  FAILS(cudaMallocPitch(&p, &pitch, SIZE_MAX / 2, 8), cudaErrorMemoryAllocation);
  FAILS(cudaMallocManaged(&p, 4, 0), cudaErrorInvalidValue);
  FAILS(cudaHostAlloc(&p, 4, 0x80), cudaErrorInvalidValue);
  WORKS(cudaMalloc(&p, 0)), EQUAL(p, nullptr), WORKS(cudaFree(p));
  WORKS(cudaMemGetInfo(&free_before, &total)), EQUAL(total, 64 << 20);
  WORKS(cudaMalloc(&p, 1000)), EQUAL((uintptr_t)p % 512, 0);
  WORKS(cudaMemGetInfo(&free_after, &total)), EQUAL(free_before - free_after, 1024);
  WORKS(cudaMallocPitch(&pitched, &pitch, 1000, 3)), EQUAL(pitch, 1024), WORKS(cudaFree(pitched));
  WORKS(cudaMallocManaged(&pitched, 64));
  FAILS(cudaStreamAttachMemAsync(cudaStreamPerThread, pitched, 32), cudaErrorInvalidValue);
  FAILS(cudaStreamAttachMemAsync(cudaStreamLegacy, pitched), cudaErrorInvalidValue);
  WORKS(cudaStreamAttachMemAsync(cudaStreamPerThread, pitched, 64)), WORKS(cudaFree(pitched));
  WORKS(cudaMallocHost(&pinned, 64));
  FAILS(cudaFree((char *)p + 4), cudaErrorInvalidValue);
  FAILS(cudaFree(pinned), cudaErrorInvalidValue), FAILS(cudaFreeHost(p), cudaErrorInvalidValue);
  FAILS(cudaFree(&total), cudaErrorInvalidValue);
  WORKS(cudaFree(p)), FAILS(cudaFree(p), cudaErrorInvalidValue), WORKS(cudaFreeHost(pinned));
  static char own[256];
  FAILS(cudaHostUnregister(own), cudaErrorHostMemoryNotRegistered);
  FAILS(cudaHostRegister((void *)4096, 64, 0), cudaErrorInvalidValue);
  WORKS(cudaHostRegister(own, 200, 0));
  FAILS(cudaHostRegister(own + 100, 150, 0), cudaErrorHostMemoryAlreadyRegistered), WORKS(cudaHostUnregister(own));
}

static void copies() {
  char host[64] = {}, *d;
  WORKS(cudaMalloc(&d, 40));
  FAILS(cudaMemcpy(d, host, 41, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(d, host, SIZE_MAX, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(d, nullptr, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy((void *)0x1000, d, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, d, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(d, host, 4, (cudaMemcpyKind)7), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemcpy2D(d, 4, host, 8, 8, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);
  FAILS(cudaMemcpy2D(d, SIZE_MAX / 2, host, 8, 8, 5, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy3D(nullptr), cudaErrorInvalidValue);
  FAILS(cudaMemset(d + 1, 0, 40), cudaErrorInvalidValue), FAILS(cudaMemset(host, 0, 4), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(table, host, 8, 12), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(host, host, 4), cudaErrorInvalidSymbol);
  FAILS(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemPrefetchAsync(d, 4, cudaMemLocation{cudaMemLocationTypeDevice, {0}}, 0), cudaErrorInvalidValue);
  WORKS(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDeviceToHost));
  WORKS(cudaFree(d)), FAILS(cudaMemcpy(host, d, 4, cudaMemcpyDefault), cudaErrorInvalidValue);
}

static void handles() {
  cudaStream_t stream;
  cudaEvent_t timed, untimed;
  float time;
  int value;
  WORKS(cudaStreamCreate(&stream)), WORKS(cudaEventCreate(&timed));
  WORKS(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  FAILS(cudaEventElapsedTime(&time, timed, timed), cudaErrorInvalidResourceHandle);
  WORKS(cudaEventRecord(timed)), WORKS(cudaEventRecord(untimed));
  FAILS(cudaEventElapsedTime(&time, timed, untimed), cudaErrorInvalidResourceHandle);
  FAILS(cudaStreamSynchronize((cudaStream_t)timed), cudaErrorInvalidResourceHandle);
  WORKS(cudaStreamDestroy(stream)), WORKS(cudaEventDestroy(timed));
  FAILS(cudaStreamDestroy(stream), cudaErrorInvalidResourceHandle);
  FAILS(cudaStreamDestroy(nullptr), cudaErrorInvalidResourceHandle);
  FAILS(cudaEventRecord(timed), cudaErrorInvalidResourceHandle);
  FAILS(cudaLaunchHostFunc(0, nullptr, nullptr), cudaErrorInvalidValue);
  FAILS(cudaGraphLaunch((cudaGraphExec_t)&value, 0), cudaErrorInvalidValue);
  FAILS(cudaSetDevice(-1), cudaErrorInvalidDevice), FAILS(cudaSetDevice(1), cudaErrorInvalidDevice);
  FAILS(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0), cudaErrorInvalidValue);
  FAILS(cudaGetDeviceProperties(nullptr, 0), cudaErrorInvalidValue);
  WORKS(cudaDeviceReset()), FAILS(cudaEventQuery(untimed), cudaErrorInvalidResourceHandle);
}

static void launches() {
  nothing<<<1, 1025>>>();  //~ warning: api-error
  FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  nothing<<<0, 1>>>(), FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  nothing<<<dim3(1, 65536), 1>>>(), FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  nothing<<<1, dim3(1, 1, 65)>>>(), FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  nothing<<<1, 1, (48 << 10) + 1>>>(), FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  bounded<<<1, 65>>>(), FAILS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  greedy<<<1, 1024>>>(nullptr), FAILS(cudaPeekAtLastError(), cudaErrorLaunchOutOfResources);
  FAILS(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20), cudaErrorInvalidValue);
  FAILS(cudaLaunchKernel((void *)launches, 1, 1, nullptr), cudaErrorInvalidResourceHandle);
  FAILS(cudaLaunchKernel((void *)greedy, 1, 1, nullptr), cudaErrorInvalidValue);
  FAILS(cudaLaunchCooperativeKernel((void *)nothing, 1 << 20, 32, nullptr), cudaErrorCooperativeLaunchTooLarge);
#if CUDART_VERSION >= 13040
  cudaLaunchAttribute mode = {cudaLaunchAttributeSharedMemoryMode};
  mode.val.sharedMemoryMode = cudaSharedMemoryModeAllowNonPortable;
  cudaLaunchConfig_t large = {dim3(1), dim3(1), 64 << 10, 0, &mode, 1};
  WORKS(cudaLaunchKernelEx(&large, nothing));
#endif
  nothing<<<1, 1024, 48 << 10>>>(), WORKS(cudaGetLastError()), WORKS(cudaDeviceSynchronize());
}

// Fields from the start, the middle and the end of the structure.
static void properties() {
  cudaDeviceProp gpu;
  memset(&gpu, 0xff, sizeof gpu);
  WORKS(cudaGetDeviceProperties(&gpu, 0));
  EQUAL(gpu.totalGlobalMem, 64 << 20), EQUAL(gpu.maxGridSize[1], 65535), EQUAL(gpu.major, 8);
  EQUAL(gpu.multiProcessorCount, 108), EQUAL(gpu.maxTexture3D[2], 16384), EQUAL(gpu.surfaceAlignment, 512);
  EQUAL(gpu.l2CacheSize, 40 << 20), EQUAL(gpu.cooperativeLaunch, 1), EQUAL(gpu.reservedSharedMemPerBlock, 1024);
  EQUAL(gpu.memoryPoolsSupported, 1), EQUAL(gpu.clusterLaunch, 0), EQUAL(gpu.reserved[55], 0);
}

int main() {
  allocation(), copies(), handles(), launches(), properties();
  int status;
  if (fork() == 0) _exit(cudaDeviceSynchronize());
  wait(&status), EQUAL(WEXITSTATUS(status), cudaErrorInitializationError);
  cudaSetDevice(7);  // the last error is the thread's own
  std::thread([] { WORKS(cudaGetLastError()); }).join();
  EQUAL(strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice"), 0);
  return verdict();
}
