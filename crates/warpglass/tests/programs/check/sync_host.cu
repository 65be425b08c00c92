// The host touches memory that queued work uses. Each function is one bug, and FIXED adds the wait that it lacks.
//@ stderr: the host reads managed memory while kernel `fill` may still be writing it
//@ stderr: byte 400 is read here
//@ stderr: `cudaMemset` can return before the device has the data
// Which byte `memset` writes first depends on where `malloc` has put the memory.
//@ varies: label address offset
//@ options: --gpus 2
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "support/fix.h"

constexpr int N = 64, BYTES = N * sizeof(int);
static int *device, *managed, *pinned;
static volatile int sink;
static cudaStream_t one, two;
__managed__ int total;

__global__ void fill(int *out) { out[threadIdx.x] = threadIdx.x; }
__global__ void copy(int *out, const int *in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void count() { atomicAdd(&total, 1); }
__global__ void publish(int *data, volatile int *flag) {
  *data = 42;
  __threadfence_system();
  *flag = 1;
}

void result_read_early() {
  fill<<<1, N>>>(managed + 100);  //~ error: missing-sync
  FIX(cudaDeviceSynchronize());
  for (int i = 0; i < 200; i++) sink = managed[i];  //~ error: missing-sync
}

void input_changed_early() {
  copy<<<1, N>>>(device, managed);
  sink = managed[0];
  FIX(cudaStreamSynchronize(0));
  managed[N - 1] = 1;  //~ error: missing-sync
}

void atomic_total_read_early() {
  count<<<2, N>>>();
  FIX(cudaDeviceSynchronize());
  sink = total;  //~ error: missing-sync
}

void wrong_stream_awaited() {
  cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, one);
  cudaStreamSynchronize(two);
  FIX(while (cudaStreamQuery(one) == cudaErrorNotReady) {});
  sink = pinned[5];  //~ error: missing-sync
}

void event_recorded_too_soon() {
  cudaEvent_t done;
  cudaEventCreate(&done);
  cudaEventRecord(done, one);
  cudaMemsetAsync(pinned, 0, BYTES, one);
  FIX(cudaEventRecord(done, one));
  cudaEventSynchronize(done);
  sink = pinned[0];  //~ error: missing-sync
  cudaEventDestroy(done);
}

void device_copy_does_not_wait() {
  fill<<<1, N>>>(pinned);
  cudaMemcpy(device + N, device, BYTES, cudaMemcpyDeviceToDevice);
  FIX(int word; cudaMemcpy(&word, device, sizeof word, cudaMemcpyDeviceToHost));
  sink = pinned[1];  //~ error: missing-sync
}

void managed_memset_does_not_wait() {
  cudaMemset(pinned, 0, BYTES);
  sink = pinned[0];
  cudaMemset(managed, 0, BYTES);
  FIX(cudaDeviceSynchronize());
  sink = managed[3];  //~ error: missing-sync
}

void other_device_awaited() {
  cudaSetDevice(1);
  fill<<<1, N>>>(managed);
  FIX(cudaDeviceSynchronize());
  cudaSetDevice(0);
  cudaDeviceSynchronize();
  sink = managed[2];  //~ error: missing-sync
  cudaSetDevice(1);
  cudaDeviceSynchronize();
  cudaSetDevice(0);
}

void registered_buffer_reused() {
  const size_t size = 1 << 18;
  char *memory = (char *)malloc(size), *target;
  cudaMalloc(&target, size);
  cudaHostRegister(memory, size, cudaHostRegisterDefault);
  cudaMemcpyAsync(target, memory, size, cudaMemcpyHostToDevice, one);
  FIX(cudaStreamSynchronize(one));
  memset(memory, 1, size);  //~ error: missing-sync
  cudaHostUnregister(memory);
  cudaFree(target);
  free(memory);
}

void saved_before_it_arrives() {
  FILE *file = tmpfile();
  cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, one);
  FIX(cudaStreamSynchronize(one));
  fwrite(pinned, 1, BYTES, file);  //~ error: missing-sync
  fclose(file);
}

void callback_in_the_wrong_stream() {
  cudaStream_t stream = two;
  FIX(stream = one);
  cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, one);
  cudaLaunchHostFunc(stream, [](void *) { sink = pinned[3]; }, nullptr);  //~ error: missing-sync
}

void joined_thread_did_not_wait() {
  std::thread([] {
    fill<<<1, N, 0, cudaStreamPerThread>>>(managed);
    FIX(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  sink = managed[4];  //~ error: missing-sync
}

void flag_not_polled() {
  pinned[N] = 0;
  publish<<<1, 1>>>(pinned, pinned + N);
  FIX(while (!*(volatile int *)(pinned + N)) {});
  sink = pinned[0];  //~ error: missing-sync
}

int main() {
  cudaMalloc(&device, 2 * BYTES);
  cudaMemset(device, 0, 2 * BYTES);
  cudaMallocManaged(&managed, 4 * BYTES);
  cudaMallocHost(&pinned, 2 * BYTES);
  memset(managed, 0, 4 * BYTES);
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  for (auto bug : {result_read_early, input_changed_early, atomic_total_read_early, wrong_stream_awaited,
                   event_recorded_too_soon, device_copy_does_not_wait, other_device_awaited, registered_buffer_reused,
                   saved_before_it_arrives, callback_in_the_wrong_stream, joined_thread_did_not_wait, flag_not_polled,
                   managed_memset_does_not_wait}) {
    bug();
    cudaDeviceSynchronize();
  }
  cudaFree(device);
  cudaFree(managed);
  cudaFreeHost(pinned);
  puts(cudaGetLastError() == cudaSuccess ? "OK" : "WRONG");
}
