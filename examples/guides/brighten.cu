// The kernel of docs/test-one-kernel.md. It has no host code: `warpglass launch` makes its arguments.

__global__ void brighten(const float* in, float* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = 2 * in[y * width + x];
}
