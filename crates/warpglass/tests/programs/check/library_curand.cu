// Mistakes with cuRAND are findings at the caller's line, and what it generates counts as written.
//@ stderr: XORWOW makes normal values in pairs, and 63 is odd
#include <curand.h>

#include <cstdio>

#include "support/fix.h"

constexpr int N = 64;

__global__ void count_halves(const float *values, int *count) {
  if (values[threadIdx.x] < 0.5f) atomicAdd(count, 1);  //~ error: uninitialized-read
}

__global__ void twice(float *values) {
  values[threadIdx.x] *= 2;
}

int main() {
  float *values;
  int *count;
  cudaMalloc(&values, N * sizeof(float));
  cudaMalloc(&count, sizeof(int));
  cudaMemset(count, 0, sizeof(int));
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);

  curandGenerateUniform(generator, values, PICK(N / 2, N));
  count_halves<<<1, N>>>(values, count);
  curandGenerateUniform(generator, values, N * PICK(sizeof(float), 1));  //~ error: out-of-bounds
  curandGenerateNormal(generator, values + PICK(1, 2), N / 2, 0, 1);  //~ error: misaligned
  curandGenerateNormal(generator, values, PICK(N - 1, N), 0, 1);  //~ error: api-error
  static float host[N];
  curandGenerateUniform(generator, PICK(host, values), N);  //~ error: wrong-space

  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  FIX(curandSetStream(generator, stream));
  curandGenerateUniform(generator, values, N);  //~ error: missing-sync
  twice<<<1, N, 0, stream>>>(values);
  cudaStreamSynchronize(stream);

  curandDestroyGenerator(generator);
  cudaStreamDestroy(stream);
  cudaFree(values);
  cudaFree(count);
  puts("OK");
}
