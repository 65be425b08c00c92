// Lesson 1. A grid is made of blocks, and a block is cut into warps of 32 threads, which run in step.
//
//   warpglass profile examples/01_threads.cu
//
// Look at: who shares a warp, and how many of its 32 lanes each kernel keeps at work.

#include "course.h"

// Threads are numbered along x, then y, then z, and each 32 numbers are a warp.
__global__ void introduce() {
    int number = threadIdx.y * blockDim.x + threadIdx.x;
    if (number % warpSize == 0)
        printf("block %d: warp %d starts at thread (%d,%d)\n", blockIdx.x, number / warpSize, threadIdx.x, threadIdx.y);
}

__device__ void square(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * in[i];  // the last block may have more threads than there is work
}

// The same kernel under two names, so that the report keeps them apart.
__global__ void blocks_of_8(const float* in, float* out, int n) { square(in, out, n); }
__global__ void blocks_of_256(const float* in, float* out, int n) { square(in, out, n); }

int main() {
    introduce<<<1, dim3(10, 8)>>>();
    CHECK(cudaDeviceSynchronize());

    const int n = 250000;
    DeviceArray slow_in(small_numbers(n)), fast_in(small_numbers(n)), slow(n), fast(n);
    blocks_of_8<<<(n + 7) / 8, 8>>>(slow_in, slow, n);          // slow: a warp has 32 lanes, however small its block
    blocks_of_256<<<(n + 255) / 256, 256>>>(fast_in, fast, n);  // fixed

    std::vector<float> expected = small_numbers(n);
    for (float& value : expected) value *= value;
    return verdict(slow.to_host() == expected && fast.to_host() == expected);
}
