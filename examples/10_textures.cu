// Lesson 10. A texture reads an image through a unit that clamps and interpolates, from a layout made for 2D.
//
//   warpglass profile examples/10_textures.cu
//
// Look at: the requests and their sectors. Both kernels turn an image by a quarter, sampling between its pixels.

#include "course.h"

constexpr int N = 512;

// Slow: four loads for each sample, and they go down the columns.
__global__ void by_hand(const float* image, float* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int left = y, right = min(y + 1, N - 1), top = x * N, bottom = min(x + 1, N - 1) * N;
    out[y * N + x] = (image[top + left] + image[top + right] + image[bottom + left] + image[bottom + right]) / 4;
}

// Fixed: one fetch. A pixel's centre is at +0.5, so +1 lies halfway to the next.
__global__ void by_texture(cudaTextureObject_t image, float* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * N + x] = tex2D<float>(image, y + 1.0f, x + 1.0f);
}

int main() {
    std::vector<float> pixels = small_numbers(N * N);
    const size_t row_bytes = N * sizeof(float);

    // A texture is an object that the host makes: where the data is, and how to read it.
    cudaResourceDesc where = {};
    where.resType = cudaResourceTypeArray;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&where.res.array.array, &format, N, N));
    CHECK(cudaMemcpy2DToArray(where.res.array.array, 0, 0, pixels.data(), row_bytes, row_bytes, N, cudaMemcpyDefault));
    cudaTextureDesc how = {};
    how.addressMode[0] = how.addressMode[1] = cudaAddressModeClamp;
    how.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &where, &how, nullptr));

    DeviceArray image(pixels), slow(N * N), fast(N * N);
    dim3 grid(N / 32, N / 8), block(32, 8);
    by_hand<<<grid, block>>>(image, slow);
    by_texture<<<grid, block>>>(texture, fast);
    bool is_right = slow.to_host() == fast.to_host();

    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFreeArray(where.res.array.array));
    return verdict(is_right);
}
