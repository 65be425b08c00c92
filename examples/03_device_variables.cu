// Lesson 3. A __device__ variable is global memory with a name. It keeps its value from one kernel to the next.
//
//   warpglass check examples/03_device_variables.cu -- address
//   warpglass check examples/03_device_variables.cu              (fixed)
//
// Look at: what `&total` means on the host. It is the address of a stand-in, which only names the variable.

#include "course.h"

__device__ int total = 0;

__global__ void count_threads() { atomicAdd(&total, 1); }

int main(int argc, char** argv) {
    int value = 1000;
    if (asked_for("address", argc, argv)) {
        cudaMemcpy(&total, &value, sizeof value, cudaMemcpyHostToDevice);  // wrong
    } else {
        CHECK(cudaMemcpyToSymbol(total, &value, sizeof value));  // fixed: the variable itself, with no `&`
    }

    count_threads<<<2, 32>>>();
    count_threads<<<2, 32>>>();
    CHECK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    printf("total = %d\n", value);
    return verdict(value == 1000 + 128);
}
