// A child that is the first to call CUDA has its heap blocks known as its parent would.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "support/fix.h"

constexpr int BYTES = 256;

int main() {
  void *inherited = malloc(BYTES - 4);
  if (fork() != 0) return wait(nullptr) < 0;

  // Left to itself, the C library puts this one in the same place.
  free(inherited);
  void *own = malloc(BYTES), *device;
  cudaMalloc(&device, BYTES + 1);
  cudaMemcpy(device, own, BYTES, cudaMemcpyHostToDevice);
  cudaMemcpy(device, own, BYTES + PICK(1, 0), cudaMemcpyHostToDevice);  //~ error: out-of-bounds
  cudaFree(device);
  puts("OK");
}
