// Work is asynchronous and concurrent, also when it is observed: kernels wait for the host and for each other.
//@ options: --nvcc-flag=--default-stream=per-thread
//@ also-under: profile
#include <atomic>
#include <thread>
#include <vector>
#include "support/expect.h"

__global__ void await(volatile int *flag, int *out) {
  while (*flag == 0) {}
  *out = *flag;
}

__global__ void rally(int *ball, int side, int strokes) {
  for (int mine = side; mine < strokes; mine += 2) {
    while (atomicAdd(ball, 0) != mine) {}
    atomicAdd(ball, 1);
  }
}

__global__ void add(int *to, int value) { *to += value; }

static int fetch(const int *device, cudaStream_t stream = 0) {
  int value = -1;
  WORKS(cudaMemcpyAsync(&value, device, sizeof value, cudaMemcpyDeviceToHost, stream));
  return value;
}

static void waiting(int *flag, int *cells) {
  cudaStream_t blocking, apart;
  cudaEvent_t done;
  WORKS(cudaStreamCreate(&blocking)), WORKS(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
  WORKS(cudaEventCreate(&done));
  await<<<1, 1, 0, blocking>>>(flag, cells);
  int staged = 40;
  WORKS(cudaMemcpyAsync(cells + 1, &staged, sizeof staged, cudaMemcpyHostToDevice, blocking));
  staged = 0;  // a pageable source is done with on return
  WORKS(cudaEventRecord(done, cudaStreamLegacy));  // the legacy stream follows the blocking one, and the others do not
  EQUAL(cudaStreamQuery(blocking), cudaErrorNotReady), EQUAL(cudaEventQuery(done), cudaErrorNotReady);
  WORKS(cudaGetLastError());
  add<<<1, 1, 0, apart>>>(cells + 2, 5), EQUAL(fetch(cells + 2, apart), 5);
  *(volatile int *)flag = 7;
  WORKS(cudaEventSynchronize(done)), EQUAL(fetch(cells), 7), EQUAL(fetch(cells + 1), 40);

  rally<<<1, 1, 0, blocking>>>(cells + 3, 1, 20);
  rally<<<1, 1, 0, apart>>>(cells + 3, 0, 20);
  WORKS(cudaStreamDestroy(blocking)), WORKS(cudaDeviceSynchronize()), EQUAL(fetch(cells + 3), 20);

  std::atomic<int> gate{0};
  auto hold = [](void *gate) {
    EQUAL(cudaDeviceSynchronize(), cudaErrorNotPermitted);
    while (!*(std::atomic<int> *)gate) std::this_thread::yield();
  };
  WORKS(cudaLaunchHostFunc(apart, hold, &gate));
  add<<<1, 1, 0, apart>>>(cells + 4, 1), EQUAL(fetch(cells + 4), 0);
  gate = 1, EQUAL(fetch(cells + 4, apart), 1);
  WORKS(cudaStreamDestroy(apart)), WORKS(cudaEventDestroy(done));
}

static void threads(int *cells) {
  std::vector<std::thread> all;
  for (int t = 0; t < 8; t++)
    all.emplace_back([=] {
      for (int round = 0; round < 50; round++) {
        int *scratch;
        WORKS(cudaMallocAsync(&scratch, sizeof(int), 0)), WORKS(cudaMemsetAsync(scratch, 0, sizeof(int)));
        add<<<1, 1>>>(scratch, t), add<<<1, 1>>>(cells + t, t);
        EQUAL(fetch(scratch), t), WORKS(cudaFreeAsync(scratch, 0));
      }
      EQUAL(fetch(cells + t), 50 * t);
    });
  for (std::thread &thread : all) thread.join();
}

int main() {
  int *flag, *cells;
  WORKS(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped)), *flag = 0;
  WORKS(cudaMalloc(&cells, 16 * sizeof(int))), WORKS(cudaMemset(cells, 0, 16 * sizeof(int)));
  WORKS(cudaDeviceSynchronize());
  waiting(flag, cells), threads(cells + 8);
  WORKS(cudaFree(cells)), WORKS(cudaFreeHost(flag));
  return verdict();
}
