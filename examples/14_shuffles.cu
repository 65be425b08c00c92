// Lesson 14. A shuffle lets the lanes of a warp read each other's registers, with no memory in between.
//
//   warpglass profile examples/14_shuffles.cu
//
// Look at: what limits each kernel. Atomics on one address take turns, however many SMs there are.

#include "course.h"

// Slow: every thread queues at the total.
__global__ void atomic_per_thread(const float* in, float* total) {
    atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

// After five steps, lane 0 has the sum of all 32. The mask names the lanes that take part, and they all must.
__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(0xffffffff, value, distance);
    return value;
}

// Fixed: each warp sums by shuffles, the first warp sums those sums, and one thread does the atomic.
__global__ void atomic_per_block(const float* in, float* total) {
    __shared__ float warp_sums[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float sum = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
    if (lane == 0) warp_sums[warp] = sum;
    __syncthreads();
    if (warp != 0) return;
    sum = warp_sum(lane < blockDim.x / 32 ? warp_sums[lane] : 0);
    if (lane == 0) atomicAdd(total, sum);
}

int main() {
    const int n = 1 << 18;
    std::vector<float> ones(n, 1), zero(1, 0);
    DeviceArray slow_in(ones), fast_in(ones), slow(zero), fast(zero);
    atomic_per_thread<<<n / 256, 256>>>(slow_in, slow);
    atomic_per_block<<<n / 256, 256>>>(fast_in, fast);
    return verdict(slow.to_host()[0] == n && fast.to_host()[0] == n);
}
