// Times the runtime itself: empty launches, and a large copy beside the C library's.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void empty() {}

template <class Work> static double best_seconds(Work work) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int repeat = 0; repeat < 5; repeat++) {
    auto start = std::chrono::steady_clock::now();
    work();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

int main() {
  double launches = best_seconds([] {
    for (int launch = 0; launch < 100000; launch++) empty<<<1, 1>>>();
    cudaDeviceSynchronize();
  });
  printf("100,000 empty launches: %.3f s\n", launches);

  const size_t bytes = 256 << 20;
  void *from = memset(malloc(bytes), 1, bytes), *to = memset(malloc(bytes), 2, bytes), *device;
  cudaMalloc(&device, bytes);
  double plain = best_seconds([&] { memcpy(to, from, bytes); });
  double up = best_seconds([&] { cudaMemcpy(device, from, bytes, cudaMemcpyHostToDevice); });
  double down = best_seconds([&] { cudaMemcpy(to, device, bytes, cudaMemcpyDeviceToHost); });
  printf("cudaMemcpy of 256 MiB, against memcpy's %.1f GB/s: %.0f%% to the device, %.0f%% to the host\n",
         bytes / plain / 1e9, 100 * plain / up, 100 * plain / down);
  return cudaFree(device) != cudaSuccess;
}
