// Lesson 6. Shared memory is a block's own scratchpad. Here its size is dynamic: the launch gives it, in bytes.
//
//   warpglass profile examples/06_reduction.cu
//   warpglass check   examples/06_reduction.cu -- size-in-floats
//
// Look at: the wavefronts. Shared memory has 32 banks, and lanes that want different words of one bank take turns.

#include "course.h"

// Slow: as the stride doubles, the lanes that are left crowd onto ever fewer banks.
__global__ void doubling_stride(const float* in, float* sums) {
    extern __shared__ float part[];
    int t = threadIdx.x;
    part[t] = in[blockIdx.x * blockDim.x + t];
    for (int stride = 1; stride < blockDim.x; stride *= 2) {
        __syncthreads();
        int at = 2 * stride * t;
        if (at < blockDim.x) part[at] += part[at + stride];
    }
    if (t == 0) sums[blockIdx.x] = part[0];
}

// Fixed: neighbouring threads take neighbouring words, which lie in different banks.
__global__ void halving_stride(const float* in, float* sums) {
    extern __shared__ float part[];
    int t = threadIdx.x;
    part[t] = in[blockIdx.x * blockDim.x + t];
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (t < stride) part[t] += part[t + stride];
    }
    if (t == 0) sums[blockIdx.x] = part[0];
}

int main(int argc, char** argv) {
    const int threads = 256, blocks = argc > 1 ? 4 : 2048;
    std::vector<float> values = small_numbers(blocks * threads), expected(blocks);
    for (int i = 0; i < blocks * threads; i++) expected[i / threads] += values[i];

    DeviceArray slow_in(values), fast_in(values), slow(blocks), fast(blocks);
    doubling_stride<<<blocks, threads, threads * sizeof(float)>>>(slow_in, slow);
    if (asked_for("size-in-floats", argc, argv)) {
        halving_stride<<<blocks, threads, threads>>>(fast_in, fast);  // wrong: a quarter of what it needs
    } else {
        halving_stride<<<blocks, threads, threads * sizeof(float)>>>(fast_in, fast);
    }
    return verdict(slow.to_host() == expected && fast.to_host() == expected);
}
