// Lesson 13. A barrier orders the threads of a block, an atomic makes one update whole, and a fence publishes writes.
//
//   warpglass check examples/13_synchronisation.cu -- no-barrier
//   warpglass check examples/13_synchronisation.cu -- no-atomic
//   warpglass check examples/13_synchronisation.cu -- no-fence
//   warpglass check examples/13_synchronisation.cu                 (fixed)
//
// Look at: the two lines of each race. A racy program may well print OK, here and on a GPU.

#include "course.h"

constexpr int BLOCKS = 8, THREADS = 64;

struct Mistakes {
    bool no_barrier, no_atomic, no_fence;
};

__device__ float block_sums[BLOCKS];
__device__ unsigned finished_blocks;

// Each block sums its part. The last one to finish adds up the parts.
__global__ void sum(const float* in, float* total, Mistakes mistakes) {
    __shared__ float values[THREADS];
    values[threadIdx.x] = in[blockIdx.x * THREADS + threadIdx.x];
    if (!mistakes.no_barrier) __syncthreads();  // thread 0 must wait until all have written
    if (threadIdx.x != 0) return;

    float part = 0;
    for (int t = 0; t < THREADS; t++) part += values[t];
    block_sums[blockIdx.x] = part;
    if (!mistakes.no_fence) __threadfence();  // whoever sees the count must see the sum too

    // Two blocks that read, add and write by themselves may both get the same number.
    unsigned earlier = mistakes.no_atomic ? finished_blocks++ : atomicAdd(&finished_blocks, 1);
    if (earlier != BLOCKS - 1) return;
    if (!mistakes.no_fence) __threadfence();  // and must not read the sums before the count

    float all = 0;
    for (int block = 0; block < BLOCKS; block++) all += block_sums[block];
    *total = all;
}

int main(int argc, char** argv) {
    Mistakes mistakes = {asked_for("no-barrier", argc, argv), asked_for("no-atomic", argc, argv),
                         asked_for("no-fence", argc, argv)};
    DeviceArray in(std::vector<float>(BLOCKS * THREADS, 1)), total(std::vector<float>(1, 0));
    sum<<<BLOCKS, THREADS>>>(in, total, mistakes);
    return verdict(total.to_host()[0] == BLOCKS * THREADS);
}
