// Sound kernels that come close to a hint's pattern, and must get none.
//@ no-hint: uncoalesced unaligned-start unaligned-rows bank-conflict constant-divergence local-memory low-occupancy
//@ no-hint: partial-warp pageable-copy small-copies zero-copy-reuse managed-thrash atomic-contention reuse-in-shared
//@ no-hint: shared-no-reuse redundant-load use-constant divergent-branch
//@ transfer migration host device: bytes=131072
//@ transfer migration device host: bytes=0
#include <cstdio>

constexpr int N = 32768;

// A bounds test splits every warp, and the lanes inside do all the work.
__global__ void narrow_rows(float *image, int width, int rounds) {
    int x = threadIdx.x, y = blockIdx.x * blockDim.y + threadIdx.y;
    if (x >= width) return;
    float v = image[y * 32 + x];                     //~ global load: requests=1024 sectors=3072 ideal_sectors=3072
    for (int r = 0; r < rounds; r++) v = v * v + 1;
    image[y * 32 + x] = v;
}

// ptxas makes one conflict-free 64-bit load of the two at a stride of 2.
__global__ void pairs(float *data) {
    __shared__ float part[512];
    int t = threadIdx.x;
    part[t] = data[blockIdx.x * 512 + t];
    part[t + 256] = data[blockIdx.x * 512 + t + 256];
    __syncthreads();
    data[blockIdx.x * 512 + t] = part[2 * t] + part[2 * t + 1];  //~ shared load: requests=512 wavefronts=1024 ideal_wavefronts=1024
}

// One scalar that all threads read is no table, and ptxas combines a warp's integer atomics.
__global__ void count_above(const float *data, const float *limit, int *count) {
    if (data[blockIdx.x * blockDim.x + threadIdx.x] >= *limit) atomicAdd(count, 1);
}

// The arguments of printf pass through local memory, at fixed places.
__global__ void announce(int *count) {
    if (threadIdx.x == 0) printf("%d of %d\n", *count, N);
}

// Pages that are read mostly are copied, so the host's reads bring nothing back.
__global__ void look_up(const float *table, float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = table[i];
}

// Each warp walks a row of its own, so the rows are no table.
__global__ void own_rows(const float *rows, float *out, int length) {
    float sum = 0;
    for (int k = 0; k < length; k++) sum += rows[threadIdx.y * length + k] * threadIdx.x;
    __shared__ float sums[8][32];
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    out[threadIdx.y * 32 + threadIdx.x] = sums[7 - threadIdx.y][threadIdx.x];
}

int main() {
    float *data, *table, seen = 0;
    int *count;
    cudaMalloc(&data, N * sizeof(float)), cudaMalloc(&count, sizeof(int));
    cudaMemset(data, 0, N * sizeof(float)), cudaMemset(count, 0, sizeof(int));
    count_above<<<N / 256, 256>>>(data, data, count);
    announce<<<1, 64>>>(count);
    narrow_rows<<<N / 256, dim3(32, 8)>>>(data, 24, 50);
    pairs<<<N / 512, 256>>>(data);
    own_rows<<<1, dim3(32, 8)>>>(data, data + N / 2, 64);

    cudaMallocManaged(&table, N * sizeof(float));
    for (int i = 0; i < N; i++) table[i] = 1;
    cudaMemAdvise(table, N * sizeof(float), cudaMemAdviseSetReadMostly, {});
    for (int round = 0; round < 20; round++) {
        look_up<<<N / 256, 256>>>(table, data);
        cudaDeviceSynchronize();
        seen += table[round];
    }
    cudaFree(data), cudaFree(table), cudaFree(count);
    puts(seen == 20 && !cudaGetLastError() ? "OK" : "WRONG");
}
