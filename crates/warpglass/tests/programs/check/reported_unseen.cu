// Bugs that public projects have reported and that `check` does not find: docs/reference/limits.md lists each of them.
// The test pins that silence. Once a bug is found, mark it and strike it from that list.
//@ options: --gpu t4
#include <cstdio>
#include <thread>

#include "support/fix.h"

constexpr int N = 32, BYTES = N * sizeof(int);

// A kernel works in place, through two pointers that promise not to overlap.
// https://github.com/vortex-data/vortex/pull/6567
__global__ void negate(const int *PICK(__restrict__, ) in, int *PICK(__restrict__, ) out) {
  out[threadIdx.x] = -in[threadIdx.x];
}

// `__activemask()` stands in for the lanes that should take part, although they need not be together.
// https://github.com/AdaptiveCpp/AdaptiveCpp/issues/823
__global__ void count_lanes(int *out) { out[threadIdx.x] = __popc(__ballot_sync(PICK(__activemask(), ~0u), true)); }

// A view outlives the local variable that it points to.
// https://github.com/kokkos/kokkos/issues/1173
struct View {
  const int *value;
};

__device__ View view_of(PICK(int, const int &) value) {
  View view = {&value};
  return view;
}

__global__ void read_view(int *out, int value) { *out = *view_of(value).value; }

// Lane 0 shifts by the whole width of a word.
// https://github.com/NVIDIA/cuvs/pull/1807
__global__ void any_lane_below(int *out, unsigned votes) {
  out[threadIdx.x] = PICK(votes << (32 - threadIdx.x), votes & ((1u << threadIdx.x) - 1)) != 0;
}

// Lanes whose rows `ldmatrix` does not load give it stray addresses, which only Turing minds.
// https://github.com/ggml-org/llama.cpp/pull/8123
__global__ void load_fragment(int *out) {
  __shared__ alignas(16) int tile[N];
  tile[threadIdx.x] = 1;
  __syncwarp();
  unsigned offset = !FIXED_FORM && threadIdx.x >= 8 ? threadIdx.x * 4 : threadIdx.x % 8 * 16;
  unsigned row = __cvta_generic_to_shared(tile) + offset;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(out[threadIdx.x]) : "r"(row));
}

// The result of an asynchronous copy to pageable memory is used with no wait.
// https://github.com/NVIDIA/cudf/pull/2794
int fetch(const int *data) {
  int value = -1;
  cudaMemcpyAsync(&value, data, sizeof value, cudaMemcpyDeviceToHost);
  FIX(cudaStreamSynchronize(0));
  return value;
}

// Two host threads each upload a filter and launch, in one stream, and nothing keeps the pairs apart.
// https://github.com/arrayfire/arrayfire/pull/3725
__constant__ int filter;
__global__ void convolve(int *out) { *out = filter; }

void upload_and_launch(int *out, int value) {
  cudaMemcpyToSymbolAsync(filter, &value, sizeof value);
  convolve<<<1, 1>>>(out);
}

void two_callers(int *data) {
  std::thread other(upload_and_launch, data, 1);
  FIX(other.join());
  upload_and_launch(data + 1, 2);
  if (other.joinable()) other.join();
}

int main() {
  int *data;
  cudaMalloc(&data, BYTES);
  count_lanes<<<1, N>>>(data);
  negate<<<1, N>>>(data, data);
  read_view<<<1, 1>>>(data, 7);
  any_lane_below<<<1, N>>>(data, 1);
  load_fragment<<<1, N>>>(data);
  two_callers(data);
  int last = fetch(data + N - 1);
  cudaFree(data);
  puts(last == 1 ? "OK" : "wrong");
}
