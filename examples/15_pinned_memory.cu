// Lesson 15. The GPU can reach host memory only if it is pinned. Then it can copy it directly, or use it in place.
//
//   warpglass profile examples/15_pinned_memory.cu
//
// Look at: the times. Using host memory in place (zero-copy) suits data that is touched once.

#include "course.h"

__global__ void twice(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

int main() {
    const int n = 1 << 20;
    const size_t bytes = n * sizeof(float);
    std::vector<float> pageable = small_numbers(n);
    float* pinned;
    CHECK(cudaMallocHost(&pinned, bytes));
    memcpy(pinned, pageable.data(), bytes);
    DeviceArray in(n), slow(n), fast(n);

    // Slow: the driver first copies ordinary memory to a pinned buffer of its own.
    timed("copy from pageable memory", [&] { CHECK(cudaMemcpy(in, pageable.data(), bytes, cudaMemcpyDefault)); });
    timed("copy from pinned memory", [&] { CHECK(cudaMemcpy(in, pinned, bytes, cudaMemcpyDefault)); });

    for (int uses : {1, 8}) {
        printf("used by %d kernel%s:\n", uses, uses > 1 ? "s" : "");
        // A kernel takes the pinned pointer as it is. Every load then crosses PCIe.
        timed("  in place", [&] {
            for (int use = 0; use < uses; use++) twice<<<n / 256, 256>>>(pinned, slow);
        });
        timed("  copied first", [&] {
            CHECK(cudaMemcpy(in, pinned, bytes, cudaMemcpyDefault));
            for (int use = 0; use < uses; use++) twice<<<n / 256, 256>>>(in, fast);
        });
    }
    CHECK(cudaFreeHost(pinned));
    return verdict(slow.to_host() == fast.to_host() && fast.to_host()[3] == 6);
}
