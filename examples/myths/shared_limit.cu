// How much shared memory a block can have, and what happens when it asks for more.
//
//   warpglass run examples/myths/shared_limit.cu
//   warpglass run examples/myths/shared_limit.cu -DSTATIC

#include "../course.h"

__global__ void use(int kib) {
#ifdef STATIC
    __shared__ volatile char bytes[64 * 1024];
#else
    extern __shared__ volatile char bytes[];
#endif
    bytes[kib * 1024 - 1] = 1;
}

bool launches_with(int kib) {
    use<<<1, 1, kib * 1024>>>(kib);
    cudaError_t status = cudaGetLastError();
    printf("a launch with %d KiB: %s\n", kib, cudaGetErrorName(status));
    return status == cudaSuccess;
}

int main() {
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    int usual = gpu.sharedMemPerBlock / 1024, most = gpu.sharedMemPerBlockOptin / 1024;
    printf("an SM has %zu KiB, and a block gets %d KiB by default\n", gpu.sharedMemPerMultiprocessor / 1024, usual);
    bool is_right = launches_with(usual) && !launches_with(usual + 1);

    printf("after opting in to %d KiB:\n", most);
    CHECK(cudaFuncSetAttribute(use, cudaFuncAttributeMaxDynamicSharedMemorySize, most * 1024));
    is_right &= launches_with(most) && !launches_with(most + 1);
    CHECK(cudaDeviceSynchronize());
    return verdict(is_right);
}
