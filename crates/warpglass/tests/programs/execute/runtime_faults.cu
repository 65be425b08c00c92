// What a GPU stops on is a finding at its line, and a sticky error. Each fault has a device to itself.
//@ options: --gpus 9
//@ status: 1
//@ stdout: OK
//@ stdout: printed before the fault
//@ stderr: block: [0,0,0], thread: [3,0,0] Assertion `threadIdx.x < 3` failed.
#include <cassert>
#include "support/expect.h"

__global__ void far(int *p) { p[1 << 20] = 1; }                                   //~ error: out-of-bounds
__global__ void null(int *p) { p[threadIdx.x] = 2; }                              //~ error: out-of-bounds
__global__ void stale(int *p) { *p = 3; }                                         //~ error: use-after-free
__global__ void odd(char *p) { *(int *)(p + 2) = 4; }                             //~ error: misaligned
__global__ void pageable(int *p) { *p = 5; }                                      //~ error: wrong-space
__global__ void foreign(int *p) { *p = 6; }                                       //~ error: wrong-space
__global__ void stuck(volatile int *p) { while (*p == 0) {} }                     //~ error: deadlock
__global__ void wrong_free(int *p) { free(p); }                                   //~ error: invalid-free
__global__ void doubtful() {
  if (threadIdx.x == 0) printf("printed before the fault\n");
  __syncthreads();
  assert(threadIdx.x < 3);  //~ warning: api-error
}

static int *next_device() {
  static int device;
  int *fresh;
  WORKS(cudaSetDevice(device++));
  cudaGetLastError();
  WORKS(cudaMalloc(&fresh, 64)), WORKS(cudaMemset(fresh, 0, 64));
  return fresh;
}

// The launch succeeds. The next wait fails, and so does everything after it.
static void ends_in(cudaError_t error) {
  void *p;
  WORKS(cudaGetLastError());
  EQUAL(cudaDeviceSynchronize(), error), EQUAL(cudaMalloc(&p, 4), error);
  EQUAL(cudaGetLastError(), error), WORKS(cudaGetLastError()), EQUAL(cudaFree(nullptr), error);
}

int main() {
  int host, *first = next_device(), *freed;
  far<<<1, 1>>>(first), ends_in(cudaErrorIllegalAddress);
  next_device(), null<<<1, 32>>>(nullptr), ends_in(cudaErrorIllegalAddress);
  cudaFree(freed = next_device());  //~ error: use-after-free
  stale<<<1, 1>>>(freed), ends_in(cudaErrorIllegalAddress);
  odd<<<1, 1>>>((char *)next_device()), ends_in(cudaErrorMisalignedAddress);
  next_device(), pageable<<<1, 1>>>(&host), ends_in(cudaErrorIllegalAddress);
  next_device(), foreign<<<1, 1>>>(first), ends_in(cudaErrorIllegalAddress);
  stuck<<<2, 64>>>(next_device()), ends_in(cudaErrorLaunchTimeout);
  wrong_free<<<1, 1>>>(next_device()), ends_in(cudaErrorLaunchFailure);
  next_device(), doubtful<<<1, 4>>>(), ends_in(cudaErrorAssert);
  return verdict();
}
