// Lesson 19. A bulk copy goes on beside the thread that starts it. With two buffers, one is filled while one is used.
//
//   warpglass check --gpu h100 examples/19_pipelines.cu -- no-wait      (or no-sync, or wrong-bytes)
//   warpglass profile --gpu h100 examples/19_pipelines.cu               (fixed)
//
// Look at: the two things that each tile needs. Its copy must be done before it is read, and all must have read it
// before the next copy into that buffer starts.

#include <cuda/ptx>

#include "course.h"

namespace ptx = cuda::ptx;

const int THREADS = 128, TILE = 1024, TILES_PER_BLOCK = 16, BLOCKS = 32;

struct Mistakes {
    bool no_wait, no_sync, wrong_bytes;
};

template <int BUFFERS>
__global__ void sum_tiles(float* sums, const float* values, Mistakes mistakes) {
    __shared__ alignas(16) float tiles[BUFFERS][TILE];
    __shared__ uint64_t full[BUFFERS];  // a phase of `full[b]` ends each time that `tiles[b]` has been filled
    values += blockIdx.x * TILES_PER_BLOCK * TILE;

    auto fetch = [&](int tile) {
        const int b = tile % BUFFERS, bytes = sizeof tiles[b];
        // The phase's one arrival. It also says how many bytes must come before the phase can end.
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full[b],
                                       mistakes.wrong_bytes ? 2 * bytes : bytes);
        ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tiles[b], values + tile * TILE, bytes, &full[b]);
    };

    if (threadIdx.x == 0) {
        for (int b = 0; b < BUFFERS; b++) ptx::mbarrier_init(&full[b], 1);
        ptx::fence_proxy_async();  // copies reach memory by a path of their own, which must see the mbarriers
        for (int tile = 0; tile < BUFFERS; tile++) fetch(tile);
    }
    __syncthreads();

    float sum = 0;
    for (int tile = 0; tile < TILES_PER_BLOCK; tile++) {
        const int b = tile % BUFFERS, parity = tile / BUFFERS % 2;
        if (!mistakes.no_wait)
            while (!ptx::mbarrier_try_wait_parity(&full[b], parity)) {}
        for (int i = threadIdx.x; i < TILE; i += THREADS) sum += tiles[b][i];
        if (!mistakes.no_sync) __syncthreads();
        if (threadIdx.x == 0 && tile + BUFFERS < TILES_PER_BLOCK) fetch(tile + BUFFERS);
    }
    sums[blockIdx.x * THREADS + threadIdx.x] = sum;
}

int main(int argc, char** argv) {
    const Mistakes mistakes = {asked_for("no-wait", argc, argv), asked_for("no-sync", argc, argv),
                               asked_for("wrong-bytes", argc, argv)};
    std::vector<float> numbers = small_numbers(BLOCKS * TILES_PER_BLOCK * TILE), expected(BLOCKS * THREADS);
    for (size_t i = 0; i < numbers.size(); i++) expected[i / (TILES_PER_BLOCK * TILE) * THREADS + i % THREADS] += numbers[i];
    // Each kernel has its own input, so that the second does not find it in L2.
    DeviceArray first(numbers), second(numbers), one(expected.size()), two(expected.size());

    sum_tiles<1><<<BLOCKS, THREADS>>>(one, first, Mistakes{});
    sum_tiles<2><<<BLOCKS, THREADS>>>(two, second, mistakes);
    return verdict(one.to_host() == expected && two.to_host() == expected);
}
