// Work in two streams uses the same bytes. Each function is one bug, and FIXED adds the order that it lacks.
//@ stderr: kernel `copy` reads device memory while kernel `fill` may still be writing it
//@ stderr: `cudaMemcpy` can return before the device has the data
//@ stderr: in one branch of a graph
//@ options: --gpus 2
#include <cstdio>
#include <thread>

#include "support/fix.h"

constexpr int N = 64, BYTES = N * sizeof(int);
static int *a, *b, host[N];
static cudaStream_t one, two, apart;
__constant__ int scale;

__global__ void fill(int *out, int stride = 1) { out[threadIdx.x * stride] = threadIdx.x; }
__global__ void copy(int *out, const int *in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void scaled(int *out) { out[threadIdx.x] = scale; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void fetch(int *out, cudaTextureObject_t in) { out[threadIdx.x] = tex1Dfetch<int>(in, threadIdx.x); }

void follow(cudaStream_t follower, cudaStream_t leader) {
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, leader);
  cudaStreamWaitEvent(follower, event);
  cudaEventDestroy(event);
}

void consumer_runs_ahead() {
  fill<<<1, N, 0, one>>>(a);  //~ error: missing-sync
  FIX(follow(apart, one), follow(two, apart));
  copy<<<1, N, 0, two>>>(b, a);  //~ error: missing-sync
}

void input_overwritten() {
  copy<<<1, N, 0, one>>>(b, a);
  FIX(count<<<1, 1>>>(b));
  cudaMemsetAsync(a, 0, BYTES, two);  //~ error: missing-sync
}

void chunks_overlap_by_one() {
  int threads = N / 2 + 1;
  FIX(threads--);
  fill<<<1, threads, 0, one>>>(a);
  fill<<<1, N / 2, 0, two>>>(a + N / 2);  //~ error: missing-sync
}

void interleaved_elements() {
  int start = 2;
  FIX(start = 1);
  fill<<<1, N / 4, 0, one>>>(a, 2);
  fill<<<1, N / 4, 0, two>>>(a + start, 2);  //~ error: missing-sync
}

void upload_may_be_in_flight() {
  cudaMemcpy(a, host, BYTES, cudaMemcpyHostToDevice);
  FIX(cudaStreamSynchronize(0));
  copy<<<1, N, 0, apart>>>(b, a);  //~ error: missing-sync
}

void download_ignores_non_blocking_stream() {
  cudaStream_t stream = apart;
  FIX(stream = one);
  count<<<1, N, 0, stream>>>(a);
  count<<<1, N, 0, two>>>(a);
  cudaMemcpy(host, a, sizeof(int), cudaMemcpyDeviceToHost);  //~ error: missing-sync
}

void constant_changed_under_a_kernel() {
  scaled<<<1, N, 0, one>>>(a);
  FIX(follow(two, one));
  cudaMemcpyToSymbolAsync(scale, host, sizeof(int), 0, cudaMemcpyHostToDevice, two);  //~ error: missing-sync
}

void texture_changed_under_a_kernel() {
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {a, cudaCreateChannelDesc<int>(), BYTES};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  fetch<<<1, N, 0, one>>>(b, texture);
  FIX(follow(two, one));
  fill<<<1, N, 0, two>>>(a);  //~ error: missing-sync
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
}

void stream_ordered_memory() {
  int *early, *late;
  cudaMallocAsync(&early, BYTES, one);
  FIX(follow(two, one));
  fill<<<1, N, 0, two>>>(early);  //~ error: missing-sync
  cudaFreeAsync(early, two);
  cudaMallocAsync(&late, BYTES, two);
  fill<<<1, N, 0, two>>>(late);
  follow(one, two);
  copy<<<1, N, 0, two>>>(a, late);
  FIX(follow(one, two));
  cudaFreeAsync(late, one);  //~ error: missing-sync
}

void graph_lacks_an_edge() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  follow(two, one);
  fill<<<1, N, 0, one>>>(a);
  FIX(follow(two, one));
  copy<<<1, N, 0, two>>>(b, a);  //~ error: missing-sync
  follow(one, two);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (cudaStream_t stream : {one, two, apart}) cudaGraphLaunch(executable, stream);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

void each_thread_has_its_own_default_stream() {
  fill<<<1, N, 0, cudaStreamPerThread>>>(a);
  FIX(cudaStreamSynchronize(cudaStreamPerThread));
  std::thread([] { copy<<<1, N, 0, cudaStreamPerThread>>>(b, a); }).join();  //~ error: missing-sync
}

void each_device_has_its_own_default_stream() {
  fill<<<1, N>>>(a);
  FIX(cudaDeviceSynchronize());
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  copy<<<1, N>>>(b, a);  //~ error: missing-sync
  cudaDeviceSynchronize();
  cudaSetDevice(0);
}

int main() {
  for (int **buffer : {&a, &b}) cudaMalloc(buffer, BYTES), cudaMemset(*buffer, 0, BYTES);
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  for (auto bug : {consumer_runs_ahead, input_overwritten, chunks_overlap_by_one, interleaved_elements,
                   upload_may_be_in_flight, download_ignores_non_blocking_stream, constant_changed_under_a_kernel,
                   texture_changed_under_a_kernel, stream_ordered_memory, graph_lacks_an_edge,
                   each_thread_has_its_own_default_stream, each_device_has_its_own_default_stream}) {
    cudaDeviceSynchronize();
    bug();
  }
  cudaFree(a);
  cudaFree(b);
  puts(cudaGetLastError() == cudaSuccess ? "OK" : "WRONG");
}
