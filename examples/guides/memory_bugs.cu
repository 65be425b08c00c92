// The program of docs/find-memory-bugs.md. It is right unless an argument names one of four bugs:
//
//   warpglass check examples/guides/memory_bugs.cu -- overrun      (or uninitialised, freed, or no-wait)

#include "../course.h"

__global__ void add_up(const float* values, float* total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, values[i]);
}

int main(int argc, char** argv) {
    auto bug = [&](const char* name) { return asked_for(name, argc, argv); };
    const int n = 100;
    std::vector<float> ones(n, 1);
    float *values, *total, *result;
    cudaMalloc(&values, n * sizeof(float));
    cudaMalloc(&total, sizeof(float));
    cudaMallocHost(&result, sizeof(float));
    cudaMemcpy(values, ones.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    if (!bug("uninitialised")) cudaMemset(total, 0, sizeof(float));
    if (bug("freed")) cudaFree(values);

    add_up<<<1, 128>>>(values, total, bug("overrun") ? 128 : n);
    cudaMemcpyAsync(result, total, sizeof(float), cudaMemcpyDeviceToHost);
    if (!bug("no-wait")) cudaDeviceSynchronize();
    bool is_right = *result == n;

    if (!bug("freed")) cudaFree(values);
    cudaFree(total);
    cudaFreeHost(result);
    return verdict(is_right);
}
