// A tiled matrix multiplication, verified against the CPU.
//
//   warpglass run     examples/matmul.cu [-- SIZE]
//   warpglass check   examples/matmul.cu
//   warpglass profile examples/matmul.cu

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int TILE = 16;

// Each block computes one tile of C. It walks along A and down B, staging a tile of each in shared memory, so that
// every value fetched from global memory is used by TILE threads.
__global__ void matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();  // the tiles are complete
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();  // nobody still reads them
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    exit(1);
}

int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 256;
    if (n < 1 || n > 8192) {
        fprintf(stderr, "the size must be from 1 to 8192\n");
        return 2;
    }
    // Small whole numbers, whose sums are exact in any order.
    std::vector<float> a(n * n), b(n * n), c(n * n);
    for (int i = 0; i < n * n; i++) {
        a[i] = i % 7 - 3;
        b[i] = i % 11 - 5;
    }

    size_t bytes = a.size() * sizeof(float);
    float *device_a, *device_b, *device_c;
    check(cudaMalloc(&device_a, bytes));
    check(cudaMalloc(&device_b, bytes));
    check(cudaMalloc(&device_c, bytes));
    check(cudaMemcpy(device_a, a.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(device_b, b.data(), bytes, cudaMemcpyHostToDevice));

    int tiles = (n + TILE - 1) / TILE;
    matmul<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(device_a, device_b, device_c, n);
    check(cudaGetLastError());
    check(cudaMemcpy(c.data(), device_c, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(device_a));
    check(cudaFree(device_b));
    check(cudaFree(device_c));

    int wrong = 0;
    for (int row = 0; row < n; row++) {
        const float *a_row = &a[row * n], *b_all = b.data();
        for (int column = 0; column < n; column++) {
            float expected = 0;
            for (int k = 0; k < n; k++) expected += a_row[k] * b_all[k * n + column];
            wrong += c[row * n + column] != expected;
        }
    }

    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    printf("%d x %d matrices multiplied by %d blocks of %d threads on %s\n", n, n, tiles * tiles, TILE * TILE, gpu.name);
    printf("%d of %d elements match the CPU's result\n", n * n - wrong, n * n);
    puts(wrong ? "WRONG" : "OK");
    return wrong != 0;
}
