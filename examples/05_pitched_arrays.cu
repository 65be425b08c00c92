// Lesson 5. cudaMallocPitch and cudaMalloc3D pad each row, so that every row starts on a sector.
//
//   warpglass profile examples/05_pitched_arrays.cu                      (rows of 1001 floats)
//   warpglass profile examples/05_pitched_arrays.cu -- aligned           (rows of 1000)
//   warpglass check   examples/05_pitched_arrays.cu -- forget-the-pitch
//
// Look at: the sectors of a request with and without a pitch.

#include "course.h"

// Slow, unless a row happens to be a multiple of 32 bytes: each row starts where the last one ended.
__global__ void packed(float* volume, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x < width) volume[(z * height + y) * width + x] = x + y + z;
}

// Fixed: rows lie a pitch apart, which is counted in bytes. A slice is `height` such rows.
__global__ void pitched(cudaPitchedPtr volume, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    float* row = (float*)((char*)volume.ptr + (z * height + y) * volume.pitch);
    if (x < width) row[x] = x + y + z;
}

int main(int argc, char** argv) {
    const int width = asked_for("aligned", argc, argv) ? 1000 : 1001, height = 64, depth = 4;
    const size_t row_bytes = width * sizeof(float);
    const dim3 grid((width + 255) / 256, height, depth);

    DeviceArray flat(width * height * depth);
    packed<<<grid, 256>>>(flat, width, height);

    // For two dimensions: cudaMallocPitch(&pointer, &pitch, row_bytes, height), and cudaMemcpy2D.
    cudaExtent extent = make_cudaExtent(row_bytes, height, depth);
    cudaPitchedPtr volume;
    CHECK(cudaMalloc3D(&volume, extent));
    printf("rows of %zu bytes lie %zu bytes apart\n", row_bytes, volume.pitch);
    if (asked_for("forget-the-pitch", argc, argv)) {
        packed<<<grid, 256>>>((float*)volume.ptr, width, height);  // wrong
    } else {
        pitched<<<grid, 256>>>(volume, width, height);
    }

    // The copy takes the padding out again.
    std::vector<float> result(width * height * depth);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = volume;
    copy.dstPtr = make_cudaPitchedPtr(result.data(), row_bytes, row_bytes, height);
    copy.extent = extent;
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    CHECK(cudaFree(volume.ptr));
    return verdict(result == flat.to_host() && result.back() == width + height + depth - 3);
}
