// Read-only loads, textures and surfaces against the writes of their own launch, and of another stream.
//@ stderr: `ring` is read through the read-only cache, and written by the same launch
//@ stderr: is read through a texture, and written by the same launch
//@ stderr: is read through a surface, and written by the same launch
#include <cstdio>

#include "support/fix.h"

constexpr int N = 64;

__device__ int ring[N], out[N];

__global__ void reads_what_it_wrote() {
  int t = threadIdx.x;
  ring[t] = t;  //~ error: stale-read
  __syncthreads();
  out[t] = FIXED_FORM ? ring[N - 1 - t] : __ldg(&ring[N - 1 - t]);  //~ error: stale-read
}

__global__ void may_load_after_the_barrier() {
  int t = threadIdx.x;
  int next = FIXED_FORM ? ring[(t + 1) % N] : __ldg(&ring[(t + 1) % N]);  //~ error: stale-read
  __syncthreads();
  ring[t] = next;  //~ error: stale-read
}

__global__ void smooths_in_place(cudaTextureObject_t from, int *to) {
  int t = threadIdx.x;
  to[t] = tex1Dfetch<int>(from, t) + tex1Dfetch<int>(from, (t + 1) % N);  //~ error: stale-read
}

__global__ void blurs_in_place(cudaTextureObject_t from, cudaSurfaceObject_t to) {
  float blurred = tex2D<float>(from, threadIdx.x, threadIdx.y);  //~ error: stale-read
  surf2Dwrite(blurred, to, 4 * threadIdx.x, threadIdx.y);        //~ error: stale-read
}

__global__ void transposes(cudaSurfaceObject_t image) {
  float value = surf2Dread<float>(image, 4 * threadIdx.y, threadIdx.x);  //~ error: data-race
  FIX(__syncthreads());
  surf2Dwrite(value, image, 4 * threadIdx.x, threadIdx.y);  //~ error: data-race
}

__global__ void paints_one_row(cudaSurfaceObject_t image) {
  surf2Dwrite(1.0f + threadIdx.y, image, 4 * threadIdx.x, FIXED_FORM ? threadIdx.y : 0);  //~ error: data-race
}

__global__ void clears_one_row(cudaSurfaceObject_t image) {
  surf2Dwrite(0.0f, image, 4 * threadIdx.x, FIXED_FORM ? threadIdx.y : 0);  //~ warning: same-value-race
}

__global__ void reads_its_surface_back(cudaSurfaceObject_t image) {
  float value = threadIdx.x;
  surf2Dwrite(value, image, 4 * threadIdx.x, 0);                      //~ error: stale-read
  if (!FIXED_FORM) value = surf2Dread<float>(image, 4 * threadIdx.x, 0);  //~ error: stale-read
  out[threadIdx.x] = value;
}

__global__ void paints(cudaSurfaceObject_t image) {
  surf2Dwrite(2.0f, image, 4 * threadIdx.x, threadIdx.y);  //~ error: missing-sync
}

__global__ void samples(cudaTextureObject_t image) {
  out[threadIdx.x] = tex2D<float>(image, threadIdx.x, 1.0f);  //~ error: missing-sync
}

// No bug: each thread overwrites its own element, or one that has been staged.
__global__ void works_in_place(cudaTextureObject_t from, int *to) {
  __shared__ int staged[N];
  int t = threadIdx.x;
  to[t] = tex1Dfetch<int>(from, t) + __ldg(&to[t]);
  staged[t] = __ldg(&ring[t]);
  __syncthreads();
  ring[N - 1 - t] = staged[t];
}

int main() {
  int *cells, *other;
  cudaMalloc(&cells, N * sizeof(int));
  cudaMalloc(&other, N * sizeof(int));
  cudaMemset(cells, 0, N * sizeof(int));
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {cells, cudaCreateChannelDesc<int>(), N * sizeof(int)};
  cudaTextureDesc sampling{};
  cudaTextureObject_t line, image;
  cudaCreateTextureObject(&line, &resource, &sampling, nullptr);

  const float zeros[N] = {};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaArray_t arrays[2];
  cudaSurfaceObject_t surfaces[2];
  for (int i : {1, 0}) {
    cudaMallocArray(&arrays[i], &format, 8, 8, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(arrays[i], 0, 0, zeros, 32, 32, 8, cudaMemcpyHostToDevice);
    resource = {cudaResourceTypeArray};
    resource.res.array.array = arrays[i];
    cudaCreateSurfaceObject(&surfaces[i], &resource);
  }
  sampling.filterMode = cudaFilterModeLinear;
  cudaCreateTextureObject(&image, &resource, &sampling, nullptr);

  const dim3 square(8, 8);
  reads_what_it_wrote<<<1, N>>>();
  may_load_after_the_barrier<<<1, N>>>();
  smooths_in_place<<<1, N>>>(line, FIXED_FORM ? other : cells);
  works_in_place<<<1, N>>>(line, cells);
  blurs_in_place<<<1, square>>>(image, surfaces[FIXED_FORM]);
  transposes<<<1, square>>>(surfaces[0]);
  paints_one_row<<<1, square>>>(surfaces[0]);
  clears_one_row<<<1, square>>>(surfaces[0]);
  reads_its_surface_back<<<1, 8>>>(surfaces[0]);

  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
  paints<<<1, square, 0, streams[0]>>>(surfaces[0]);
  samples<<<1, 8, 0, streams[FIXED_FORM ? 0 : 1]>>>(image);
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");

  for (int i : {0, 1}) {
    cudaStreamDestroy(streams[i]);
    cudaDestroySurfaceObject(surfaces[i]);
    cudaDestroyTextureObject(i ? image : line);
  }
  for (cudaArray_t array : arrays) cudaFreeArray(array);
  cudaFree(cells);
  cudaFree(other);
}
