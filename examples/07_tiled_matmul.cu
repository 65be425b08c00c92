// Lesson 7. What many threads of a block need, the block should fetch once. Here shared memory has a static size.
//
//   warpglass profile examples/07_tiled_matmul.cu
//
// Look at: the requests to global memory, and the memory chart of each kernel with `--html`.

#include "course.h"

constexpr int N = 256, TILE = 16;

// Slow: each thread loads its whole row and column, and so do the other threads of that row and that column.
__global__ void naive(const float* a, const float* b, float* c) {
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < N; k++) sum += a[row * N + k] * b[k * N + column];
    c[row * N + column] = sum;
}

// Fixed: each thread loads one value of each tile, and uses a whole row or column of it.
__global__ void tiled(const float* a, const float* b, float* c) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < N; start += TILE) {
        a_tile[y][x] = a[row * N + start + x], b_tile[y][x] = b[(start + y) * N + column];
        __syncthreads();  // the tiles are complete
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();  // nobody still reads them
    }
    c[row * N + column] = sum;
}

int main() {
    std::vector<float> values = small_numbers(N * N);
    DeviceArray a(values), b(values), slow(N * N), same_a(values), same_b(values), fast(N * N);
    dim3 grid(N / TILE, N / TILE), block(TILE, TILE);
    naive<<<grid, block>>>(a, b, slow);
    tiled<<<grid, block>>>(same_a, same_b, fast);  // copies, or it would find its input in the L2 cache

    float corner = 0;
    for (int k = 0; k < N; k++) corner += values[k] * values[k * N];
    return verdict(slow.to_host() == fast.to_host() && fast.to_host()[0] == corner);
}
