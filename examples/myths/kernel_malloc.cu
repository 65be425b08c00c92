// Kernels can call malloc and free. The memory comes from a heap in global memory, and outlives the kernel.
//
//   warpglass check examples/myths/kernel_malloc.cu

#include "../course.h"

__device__ int* lists[32];

// Each thread makes a list of a length of its own.
__global__ void build() {
    int length = threadIdx.x + 1;
    int* list = lists[threadIdx.x] = (int*)malloc(length * sizeof(int));
    for (int i = 0; list && i < length; i++) list[i] = i + 1;
}

__global__ void sum_and_free(float* total) {
    int* list = lists[threadIdx.x];
    for (int i = 0; list && i <= threadIdx.x; i++) atomicAdd(total, list[i]);
    free(list);
}

__global__ void ask_for(size_t bytes) {
    void* memory = malloc(bytes);
    printf("malloc of %d MiB gives %s\n", int(bytes >> 20), memory ? "memory" : "a null pointer");
    free(memory);
}

int main() {
    DeviceArray total(std::vector<float>(1, 0));
    build<<<1, 32>>>();
    sum_and_free<<<1, 32>>>(total);
    float sum = total.to_host()[0];
    printf("32 lists from malloc add up to %.0f\n", sum);

    size_t heap;
    CHECK(cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize));
    printf("the heap has %zu MiB\n", heap >> 20);
    ask_for<<<1, 1>>>(2 * heap);
    CHECK(cudaDeviceSynchronize());
    return verdict(sum == 32 * 33 * 34 / 6);
}
