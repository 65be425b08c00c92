// Lesson 17. Each copy has a fixed cost, so batch small ones. Large ones can overlap with each other and with kernels.
//
//   warpglass profile --html streams.html examples/17_streams.cu
//
// Look at: the times, and the page's timeline.

#include "course.h"

constexpr int N = 1 << 20, ROW = 1024, STREAMS = 4;

__global__ void twice(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

// Work in one stream runs in order. Asynchronous copies need pinned memory.
void there_and_back(float* host, float* device, int n, cudaStream_t stream) {
    CHECK(cudaMemcpyAsync(device, host, n * sizeof(float), cudaMemcpyHostToDevice, stream));
    twice<<<n / 256, 256, 0, stream>>>(device);
    CHECK(cudaMemcpyAsync(host, device, n * sizeof(float), cudaMemcpyDeviceToHost, stream));
}

int main() {
    float* host;
    CHECK(cudaMallocHost(&host, N * sizeof(float)));
    for (int i = 0; i < N; i++) host[i] = i % 7;
    DeviceArray device(N);
    cudaStream_t streams[STREAMS];
    for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));

    timed("128 rows, one by one", [&] {
        for (int start = 0; start < 128 * ROW; start += ROW)
            CHECK(cudaMemcpy(device + start, host + start, ROW * sizeof(float), cudaMemcpyHostToDevice));
    });
    timed("128 rows in one copy", [&] {
        CHECK(cudaMemcpy(device, host, 128 * ROW * sizeof(float), cudaMemcpyHostToDevice));
    });

    timed("one stream", [&] { there_and_back(host, device, N, streams[0]); });
    // While one piece comes back, the next is on its way: there is a copy engine for each direction.
    timed("four streams", [&] {
        const int piece = N / STREAMS;
        for (int s = 0; s < STREAMS; s++) there_and_back(host + s * piece, device + s * piece, piece, streams[s]);
    });

    bool is_right = true;
    for (int i = 0; i < N; i++) is_right &= host[i] == 4 * (i % 7);
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFreeHost(host));
    return verdict(is_right);
}
