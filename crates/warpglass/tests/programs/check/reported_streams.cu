// Mistakes in streams and launches that public projects have reported, each cut down to its cause.
#include <cstdio>
#include <initializer_list>

#include "support/fix.h"

constexpr int N = 32, BYTES = N * sizeof(int);
cudaStream_t first, second, third;

__global__ void fill(int *data) { data[threadIdx.x] = 1; }
__global__ void increment(int *data) { data[threadIdx.x]++; }

// A workspace is cleared in the default stream, for a kernel in a stream that does not wait for it.
// https://github.com/NVIDIA/cutlass/pull/214
void memset_without_its_stream(int *data) {
  cudaMemsetAsync(data, 0, BYTES, PICK(0, first));  //~ error: missing-sync
  increment<<<1, N, 0, first>>>(data);
}

// One event is recorded in two streams and then waited for. Only its last record counts.
// https://github.com/torch/cutorch/pull/222
void event_recorded_twice(int *data) {
  cudaEvent_t done;
  cudaEventCreate(&done);
  fill<<<1, N, 0, first>>>(data);
  for (cudaStream_t stream : {first, second}) {
    cudaEventRecord(done, stream);
    FIX(cudaStreamWaitEvent(third, done));
  }
  cudaStreamWaitEvent(third, done);
  increment<<<1, N, 0, third>>>(data);  //~ error: missing-sync
  cudaEventDestroy(done);
}

// Streams share the constant memory through which each passes its kernel's arguments.
// https://github.com/kokkos/kokkos/pull/4525
__constant__ int argument;
__global__ void apply(int *out) { *out = argument; }

void constant_for_two_streams(int *data) {
  for (cudaStream_t stream : {first, second}) {
    int value = stream == first;
    cudaMemcpyToSymbolAsync(argument, &value, sizeof value, 0, cudaMemcpyHostToDevice, stream);  //~ error: missing-sync
    apply<<<1, 1, 0, stream>>>(data + value);
    FIX(cudaStreamSynchronize(stream));
  }
}

// Memory is freed in a stream that has not waited for its allocation.
// https://github.com/rapidsai/rmm/issues/2156
void free_before_allocation(int *) {
  void *scratch;
  cudaMallocAsync(&scratch, BYTES, first);
  FIX(cudaStreamSynchronize(first));
  cudaFreeAsync(scratch, second);  //~ error: missing-sync
}

// The batch is the grid's second dimension, which ends at 65,535.
// https://github.com/ml-explore/mlx/issues/2267
__global__ void for_each_in_batch() {}

void tall_grid(int *) {
  for_each_in_batch<<<PICK(dim3(1, 65536), dim3(65536)), 1>>>();  //~ error: api-error
}

// Code that tidies up waits for its stream, also while that is being captured.
// https://github.com/microsoft/onnxruntime/issues/15002
void wait_during_capture(int *data) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  fill<<<1, N, 0, first>>>(data);
  if (!FIXED_FORM) cudaStreamSynchronize(first);  //~ error: api-error
  cudaStreamEndCapture(first, &graph);  //~ error: api-error
  FIX(cudaGraphDestroy(graph));
}

// A barrier for the whole grid is given one block more than the device can hold.
// https://github.com/NVIDIA/cub/issues/369
__global__ void meet(int *arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {}  //~ error: deadlock
}

void grid_beyond_the_device(int *data) {
  constexpr int SHARED_BYTES = 48 << 10;
  int processors, blocks_each;
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, meet, 1, SHARED_BYTES);
  meet<<<processors * blocks_each + PICK(1, 0), 1, SHARED_BYTES>>>(data);
}

int main() {
  for (cudaStream_t *stream : {&first, &second, &third}) cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
  for (auto run : {memset_without_its_stream, event_recorded_twice, constant_for_two_streams, free_before_allocation,
                   tall_grid, wait_during_capture, grid_beyond_the_device}) {
    int *data;
    cudaMalloc(&data, BYTES);
    cudaMemset(data, 0, BYTES);
    cudaDeviceSynchronize();
    run(data);
    cudaDeviceSynchronize();
    cudaFree(data);
  }
  puts("OK");
}
