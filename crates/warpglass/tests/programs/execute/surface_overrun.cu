// A surface's x counts bytes, and its rows are bounded: a grid that is rounded up needs a test.
//@ status: 1
//@ stderr: outside a surface of 40 bytes by 4 by 1
//@ stdout: cudaErrorIllegalAddress
#include <cstdio>

__global__ void clear(cudaSurfaceObject_t surface) {
  surf2Dwrite(0.0f, surface, threadIdx.x * sizeof(float), blockIdx.x);  //~ error: out-of-bounds
}

int main() {
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {};
  cudaMallocArray(&resource.res.array.array, &format, 10, 4, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface;
  cudaCreateSurfaceObject(&surface, &resource);
  clear<<<4, 32>>>(surface);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  return 1;
}
