// Lesson 12. Each SM's L1 cache is what shared memory leaves of one array. L2 serves all SMs, and outlives a kernel.
//
//   warpglass profile --gpu t4 examples/12_caches.cu
//
// Look at: the hit rates and the DRAM bytes. A T4 has 32 or 64 KiB of L1 in each of its 40 SMs, and 4 MiB of L2.

#include "course.h"

constexpr int SMS = 40, THREADS = 1024;
constexpr int TABLE = 48 * 1024 / sizeof(float);

// One block for each SM goes over its own 48 KiB again and again.
__device__ void reread(const float* tables, float* sums, int passes) {
    float sum = 0;
    for (int pass = 0; pass < passes; pass++) {
        for (int i = threadIdx.x; i < TABLE; i += THREADS) sum += tables[blockIdx.x * TABLE + (i + 32 * pass) % TABLE];
        __syncthreads();
    }
    sums[blockIdx.x * THREADS + threadIdx.x] = sum;
}

__global__ void small_l1(const float* tables, float* sums, int passes) { reread(tables, sums, passes); }
__global__ void large_l1(const float* tables, float* sums, int passes) { reread(tables, sums, passes); }

__device__ void add_one(float* data) {
    float4* mine = (float4*)data + blockIdx.x * blockDim.x + threadIdx.x;  // four floats a thread
    float4 old = *mine;
    *mine = make_float4(old.x + 1, old.y + 1, old.z + 1, old.w + 1);
}

__global__ void whole_array(float* data) { add_one(data); }
__global__ void piece_by_piece(float* data) { add_one(data); }

int main() {
    // The carve-out is the part of the array that a kernel asks to have as shared memory.
    const auto carveout = cudaFuncAttributePreferredSharedMemoryCarveout;
    CHECK(cudaFuncSetAttribute(small_l1, carveout, cudaSharedmemCarveoutMaxShared));  // slow
    CHECK(cudaFuncSetAttribute(large_l1, carveout, cudaSharedmemCarveoutMaxL1));      // fixed
    std::vector<float> tables = small_numbers(SMS * TABLE);
    DeviceArray slow_in(tables), fast_in(tables), slow(SMS * THREADS), fast(SMS * THREADS);
    small_l1<<<SMS, THREADS>>>(slow_in, slow, 8);
    large_l1<<<SMS, THREADS>>>(fast_in, fast, 8);

    // Four steps over 8 MiB. Slow: by the time that a step comes round to the start, L2 has forgotten it.
    const int n = (8 << 20) / sizeof(float), piece = n / 4, steps = 4;
    std::vector<float> values = small_numbers(n);
    DeviceArray a(values), b(values);
    for (int step = 0; step < steps; step++) whole_array<<<n / 1024, 256>>>(a);
    // Fixed: all the steps for 2 MiB, then for the next.
    for (int start = 0; start < n; start += piece)
        for (int step = 0; step < steps; step++) piece_by_piece<<<piece / 1024, 256>>>(b + start);

    return verdict(slow.to_host() == fast.to_host() && a.to_host() == b.to_host() && b.to_host()[0] == steps);
}
