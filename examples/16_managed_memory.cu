// Lesson 16. Managed memory has one pointer for both sides. Its pages move to whoever touches them, a fault at a time.
//
//   warpglass profile examples/16_managed_memory.cu
//   warpglass check   examples/16_managed_memory.cu -- no-wait
//
// Look at: the migrations and their faults, and the timeline with `--html`.

#include "course.h"

constexpr int N = 1 << 18, ROUNDS = 10;
constexpr size_t BYTES = N * sizeof(float);

__global__ void add_one(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void twice(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

// Slow: the host does a step of each round, so all the pages go there and back each time.
void take_turns(float* data) {
    for (int round = 0; round < ROUNDS; round++) {
        add_one<<<N / 256, 256>>>(data);
        CHECK(cudaDeviceSynchronize());
        for (int i = 0; i < N; i++) data[i] *= 2;
    }
}

void prefetch(float* data, int device) {
#if CUDART_VERSION >= 13000
    cudaMemLocation to = {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
    CHECK(cudaMemPrefetchAsync(data, BYTES, to, 0));
#else
    CHECK(cudaMemPrefetchAsync(data, BYTES, device));
#endif
}

// Fixed: the data stays on the device, and travels each way in one piece.
void stay_on_the_device(float* data) {
    prefetch(data, 0);
    for (int round = 0; round < ROUNDS; round++) {
        add_one<<<N / 256, 256>>>(data);
        twice<<<N / 256, 256>>>(data);
    }
    prefetch(data, cudaCpuDeviceId);
}

int main(int argc, char** argv) {
    float *slow, *fast;
    CHECK(cudaMallocManaged(&slow, BYTES));
    CHECK(cudaMallocManaged(&fast, BYTES));
    for (int i = 0; i < N; i++) slow[i] = fast[i] = i % 7;

    bool is_right;
    if (asked_for("no-wait", argc, argv)) {
        add_one<<<N / 256, 256>>>(fast);
        is_right = fast[0] == 1;  // wrong: a launch returns at once, and there is no cudaMemcpy here to wait for it
    } else {
        timed("taking turns", [&] { take_turns(slow); });
        timed("staying on the device", [&] { stay_on_the_device(fast); });
        is_right = memcmp(slow, fast, BYTES) == 0;
    }
    CHECK(cudaFree(slow));
    CHECK(cudaFree(fast));
    return verdict(is_right);
}
