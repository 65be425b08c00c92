// Lesson 18. The blocks of a cluster run at the same time, and can reach each other's shared memory.
//
//   warpglass check --gpu h100 examples/18_clusters.cu -- no-first-sync      (or no-last-sync, or six-blocks)
//   warpglass profile --gpu h100 examples/18_clusters.cu                     (fixed)
//
// Look at: the two `cluster.sync()`. A block's shared memory exists only from its start to its end.

#include <cooperative_groups.h>

#include "course.h"

// The bins take 128 KiB. A block gets 48 KiB by default, so four blocks keep a quarter each.
const int BINS = 32768, BLOCKS_PER_CLUSTER = 4, BINS_PER_BLOCK = BINS / BLOCKS_PER_CLUSTER;

__global__ void in_global_memory(float* totals, const float* values, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&totals[int(values[i])], 1.0f);
}

__global__ void __cluster_dims__(BLOCKS_PER_CLUSTER, 1, 1)
    in_a_cluster(float* totals, const float* values, int n, bool first_sync, bool last_sync) {
    __shared__ int bins[BINS_PER_BLOCK];
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();

    for (int i = threadIdx.x; i < BINS_PER_BLOCK; i += blockDim.x) bins[i] = 0;
    if (first_sync) cluster.sync(); else __syncthreads();  // every block has started, and cleared its bins

    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int bin = values[i];
        int* their_bins = cluster.map_shared_rank(bins, bin / BINS_PER_BLOCK);
        atomicAdd(&their_bins[bin % BINS_PER_BLOCK], 1);
    }
    if (last_sync) cluster.sync(); else __syncthreads();  // no block reads its bins, or ends, while others add to them

    float* own_totals = totals + cluster.block_rank() * BINS_PER_BLOCK;
    for (int i = threadIdx.x; i < BINS_PER_BLOCK; i += blockDim.x) atomicAdd(&own_totals[i], bins[i]);
}

int main(int argc, char** argv) {
    const int n = 1 << 18, blocks = asked_for("six-blocks", argc, argv) ? 6 : 8;
    std::vector<float> numbers(n), expected(BINS);
    for (unsigned i = 0; i < n; i++) expected[numbers[i] = i * i / 7 % BINS]++;
    DeviceArray values(numbers), plain((std::vector<float>(BINS))), clustered((std::vector<float>(BINS)));

    in_global_memory<<<blocks, 256>>>(plain, values, n);
    in_a_cluster<<<blocks, 256>>>(clustered, values, n, !asked_for("no-first-sync", argc, argv),
                                  !asked_for("no-last-sync", argc, argv));
    return verdict(plain.to_host() == expected && clustered.to_host() == expected);
}
