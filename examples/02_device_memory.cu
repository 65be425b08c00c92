// Lesson 2. The host and the device each have a memory of their own, and CUDA tells of errors only when asked.
//
//   warpglass check examples/02_device_memory.cu -- host-pointer
//   warpglass check examples/02_device_memory.cu -- one-block
//   warpglass check examples/02_device_memory.cu                   (fixed)
//
// Look at: the line that each finding points to, and how little the program notices by itself.

#include "course.h"

__global__ void twice(float* data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= 2;
}

int main(int argc, char** argv) {
    const int n = 2000;
    float host[n];
    for (int i = 0; i < n; i++) host[i] = i;

    float* device;
    CHECK(cudaMalloc(&device, sizeof host));  // sizes are in bytes
    CHECK(cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice));

    if (asked_for("host-pointer", argc, argv)) {
        twice<<<8, 256>>>(host, n);  // wrong: the kernel cannot reach the host's array
    } else if (asked_for("one-block", argc, argv)) {
        twice<<<1, n>>>(device, n);  // wrong: the block is too large, so nothing runs, and nobody asks why
    } else {
        twice<<<(n + 255) / 256, 256>>>(device, n);
        CHECK(cudaGetLastError());       // was the launch accepted?
        CHECK(cudaDeviceSynchronize());  // did the kernel end well?
    }

    CHECK(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device));
    return verdict(host[n - 1] == 2 * (n - 1));
}
