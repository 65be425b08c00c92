// Asks the toolkit's occupancy calculator. Reads one device, then one block a line; prints blocks per SM.
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
    cudaOccDeviceProp device;
    device.maxThreadsPerBlock = 1024, device.regsPerBlock = 65536, device.warpSize = 32;
    device.sharedMemPerBlock = 48 << 10, device.numSms = 1;
    if (scanf("%d %d %d %d %zu %zu %zu", &device.computeMajor, &device.computeMinor,
              &device.maxThreadsPerMultiprocessor, &device.regsPerMultiprocessor, &device.sharedMemPerMultiprocessor,
              &device.sharedMemPerBlockOptin, &device.reservedSharedMemPerBlock) != 7)
        return 1;

    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.numBlockBarriers = 1;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
    cudaOccDeviceState state;
    int threads;
    size_t shared;
    while (scanf("%d %d %zu %d", &threads, &kernel.numRegs, &shared, &state.carveoutConfig) == 4) {
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared)) return 2;
        printf("%d\n", result.activeBlocksPerMultiprocessor);
    }
}
