// Branches that split warps. Those whose lanes do real work apart get a hint; guards do not, as `quiet_guards.cu` shows.
//@ no-hint: uncoalesced bank-conflict local-memory partial-warp
#include <cstdio>

constexpr int N = 16384;

__device__ unsigned stir(unsigned v, int rounds, unsigned key) {
#pragma unroll 1
    for (int r = 0; r < rounds; r++) v = (v ^ key) * 2654435761u + (v >> 7);
    return v;
}

__global__ void by_parity(unsigned *data, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned v = data[i];
    if (i % 2 == 0) {                                //~ hint: divergent-branch
        v = stir(v, rounds, 1);
    } else {
        v = stir(v + 3, 2 * rounds, 2) / (v | 1);
    }
    data[i] = v;
}

__global__ void ragged_loop(unsigned *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned v = data[i];
#pragma unroll 1
    for (int r = 0; r <= threadIdx.x % 32; r++)      //~ hint: divergent-branch
        v = (v ^ r) * 2654435761u + (v >> 7);
    data[i] = v;
}

__global__ void block_sums(const float *in, float *sums) {
    __shared__ float sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[blockIdx.x * blockDim.x + threadIdx.x]);  //~ hint: atomic-contention //~ shared atomic: requests=512 wavefronts=512
    __syncthreads();
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

int main() {
    unsigned *data;
    float *sums;
    cudaMalloc(&data, N * sizeof(unsigned)), cudaMalloc(&sums, N / 256 * sizeof(float));
    cudaMemset(data, 0, N * sizeof(unsigned));
    block_sums<<<N / 256, 256>>>((float *)data, sums);
    by_parity<<<N / 256, 256>>>(data, 20);
    ragged_loop<<<N / 256, 256>>>(data);
    cudaFree(data), cudaFree(sums);
    puts(cudaDeviceSynchronize() ? "WRONG" : "OK");
}
