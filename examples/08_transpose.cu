// Lesson 8. A transpose must go down a column somewhere. Do that in shared memory, and pad the tile.
//
//   warpglass profile --html transpose.html examples/08_transpose.cu
//
// Look at: the picture of each marked line. The waste moves from the sectors to the banks, and then it is gone.

#include "course.h"

constexpr int N = 1024, TILE = 32, ROWS = 8;  // a block of TILE x ROWS threads turns a square of TILE x TILE

// Slow: the lanes of a warp store to 32 different rows.
__global__ void naive(const float* in, float* out) {
    int x = blockIdx.x * TILE + threadIdx.x, top = blockIdx.y * TILE;
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        out[x * N + top + y] = in[(top + y) * N + x];
}

// Better, but a column of the tile lies in a single bank.
__global__ void tiled(const float* in, float* out) {
    __shared__ float tile[TILE][TILE];
    int x = threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        tile[y][x] = in[(top + y) * N + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        out[(left + y) * N + top + x] = tile[x][y];
}

// Fixed: with one more word in each row, a column runs across all 32 banks.
__global__ void padded(const float* in, float* out) {
    __shared__ float tile[TILE][TILE + 1];
    int x = threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        tile[y][x] = in[(top + y) * N + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        out[(left + y) * N + top + x] = tile[x][y];
}

int main() {
    std::vector<float> matrix = small_numbers(N * N), expected(N * N);
    for (int i = 0; i < N * N; i++) expected[i % N * N + i / N] = matrix[i];

    bool is_right = true;
    for (auto kernel : {naive, tiled, padded}) {
        DeviceArray in(matrix), out(N * N);
        kernel<<<dim3(N / TILE, N / TILE), dim3(TILE, ROWS)>>>(in, out);
        is_right &= out.to_host() == expected;
    }
    return verdict(is_right);
}
