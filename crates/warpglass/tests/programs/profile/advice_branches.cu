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

// No bounds test cuts every warp of a row.
__global__ void half_warps(unsigned *data, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned v = data[i];
    if (threadIdx.x % 32 < 16)                       //~ hint: divergent-branch
        v = stir(v, rounds, 1);
    data[i] = v;
}

// Only many of its launches together are worth a hint.
__global__ void small_step(unsigned *data, float *total, int rounds) {
    unsigned v = data[threadIdx.x];
    if (threadIdx.x % 2 == 0)                        //~ hint: divergent-branch
        v = stir(v, rounds, 1);
    atomicAdd(total, float(v));                      //~ hint: atomic-contention
}

__global__ void moments(const float *in, float *totals) {
    float v = in[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd(totals, v);                            //~ hint: atomic-contention
    atomicAdd(totals + 1, v * v);                    //~ hint: atomic-contention
}

__global__ void two_bins(const float *in, float *out, int n) {
    __shared__ float bins[2];
    if (threadIdx.x < 2) bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        atomicAdd(&bins[i % 2], in[i]);              //~ hint: atomic-contention
    __syncthreads();
    if (threadIdx.x < 2) out[threadIdx.x] = bins[threadIdx.x];
}

int main() {
    unsigned *data;
    float *sums;
    cudaMalloc(&data, N * sizeof(unsigned)), cudaMalloc(&sums, N / 256 * sizeof(float));
    cudaMemset(data, 0, N * sizeof(unsigned));
    block_sums<<<N / 256, 256>>>((float *)data, sums);
    moments<<<N / 256, 256>>>((float *)data, sums);
    two_bins<<<1, 256>>>((float *)data, sums, N);
    for (int step = 0; step < 32; step++) small_step<<<1, 256>>>(data, sums, 20);
    half_warps<<<N / 256, 256>>>(data, 20);
    by_parity<<<N / 256, 256>>>(data, 20);
    ragged_loop<<<N / 256, 256>>>(data);
    cudaFree(data), cudaFree(sums);
    puts(cudaDeviceSynchronize() ? "WRONG" : "OK");
}
