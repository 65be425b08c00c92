// Texture fetches count in their own space, at the line that calls the toolkit's function.
#include <cstdio>

constexpr int N = 1024;

__global__ void fetch(cudaTextureObject_t texture, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float near = tex1Dfetch<float>(texture, i);      //~ texture load: requests=32 sectors=128 ideal_sectors=128 cache_lines=32
    float far = tex1Dfetch<float>(texture, 8 * i);   //~ texture load: requests=32 sectors=1024 ideal_sectors=128
    out[i] = near + far;                             //~ global load: requests=0
}

int main() {
    float *in, *out;
    cudaMalloc(&in, 8 * N * sizeof(float)), cudaMalloc(&out, N * sizeof(float));
    cudaMemset(in, 0, 8 * N * sizeof(float));
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {in, cudaCreateChannelDesc<float>(), 8 * N * sizeof(float)};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    fetch<<<N / 256, 256>>>(texture, out);
    cudaDestroyTextureObject(texture);
    cudaFree(in), cudaFree(out);
    puts(cudaDeviceSynchronize() ? "WRONG" : "OK");
}
