// Checks that stop at the first failure, and arrays that go to the device and back.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) \
  do { if (cudaError_t e_ = (call)) { printf("line %d: %s\n", __LINE__, cudaGetErrorString(e_)); exit(1); } } while (0)

inline void expect(const char *what, int at, double got, double want) {
  if (got != want) { printf("%s[%d]: got %.17g, want %.17g\n", what, at, got, want); exit(1); }
}

template <class T> static T *upload(const std::vector<T> &host) {
  T *device;
  CHECK(cudaMalloc(&device, host.size() * sizeof(T)));
  CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T> static std::vector<T> take(T *device, size_t n) {  // copies back, then frees
  std::vector<T> host(n);
  CHECK(cudaMemcpy(host.data(), device, n * sizeof(T), cudaMemcpyDeviceToHost));
  CHECK(cudaFree(device));
  return host;
}
