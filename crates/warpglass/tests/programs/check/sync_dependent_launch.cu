//@ options: --gpu h100
//@ stderr: cudaGridDependencySynchronize()
// A programmatic dependent launch may start while the kernels before it run, and must wait before it meets them.
#include <cstdio>
#include <cuda/barrier>
#include <cuda/ptx>

#include "support/fix.h"

#pragma nv_diag_suppress static_var_with_dynamic_init
#define WAIT() cudaGridDependencySynchronize()
#define TRIGGER() cudaTriggerProgrammaticLaunchCompletion()

cudaStream_t stream;
int *in, *out, *other;

__global__ void produce(const int *from, int *to, bool triggers) {
  if (triggers) TRIGGER();
  to[threadIdx.x] = from[threadIdx.x] + 1;
}

__global__ void reads_early(const int *from, int *to) {
  FIX(WAIT());
  const int value = from[threadIdx.x];  //~ error: missing-sync
  WAIT();
  to[threadIdx.x] = value;
}

__global__ void never_waits(const int *from, int *to) {
  FIX(WAIT());
  to[threadIdx.x] = from[threadIdx.x];  //~ error: missing-sync
}

__global__ void overwrites_early(int *to) {
  FIX(WAIT());
  to[threadIdx.x] = 0;  //~ error: missing-sync
}

// Right where the kernel before has no trigger: its threads have then ended.
__global__ void overwrites(int *to) { to[threadIdx.x] = 0; }

__global__ void one_thread_waits(const int *from, int *to) {
  if (threadIdx.x == 0) WAIT();
  FIX(__syncthreads());
  to[threadIdx.x] = from[threadIdx.x];  //~ error: missing-sync
}

// Right: the first warp passes its wait on, and what nobody writes can be read at any time.
__global__ void relays_its_wait(const int *weights, const int *from, int *to) {
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  if (threadIdx.x == 0) init(&ready, blockDim.x);
  __syncthreads();
  const int weight = weights[threadIdx.x];
  if (threadIdx.x < 32) WAIT();
  ready.arrive_and_wait();
  to[threadIdx.x] = weight * from[threadIdx.x];
}

// Those who wait for the copy learn of the wait of the thread that started it.
__global__ void loads_in_bulk(const int *from, int *to) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) cuda::ptx::mbarrier_init(&full, 1), cuda::ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) {
    using namespace cuda::ptx;
    FIX(WAIT());
    mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &full, sizeof tile);
    cp_async_bulk(space_cluster, space_global, tile, from, sizeof tile, &full);  //~ error: missing-sync
  }
  while (!cuda::ptx::mbarrier_try_wait_parity(&full, 0)) {}
  to[threadIdx.x] = tile[threadIdx.x] - 1;  //~ error: missing-sync
}

__global__ void between(bool waits_first) {
  if (waits_first) WAIT();
  TRIGGER();
  WAIT();
}

__global__ void reads_two_back(const int *from, int *to) {
  const int value = from[threadIdx.x];  //~ error: missing-sync
  WAIT();
  to[threadIdx.x] = value;
}

__global__ void captured(const int *from, int *to) {
  FIX(WAIT());
  to[threadIdx.x] = from[threadIdx.x];  //~ error: missing-sync
}

__global__ void by_an_edge(const int *from, int *to) {
  FIX(WAIT());
  to[threadIdx.x] = from[threadIdx.x];  //~ error: missing-sync
}

template <class... Parameters, class... Arguments> void early(void (*kernel)(Parameters...), Arguments... arguments) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration = {dim3(1), dim3(64), 0, stream, &attribute, 1};
  cudaLaunchKernelEx(&configuration, kernel, arguments...);
}

void first(bool triggers = true) { produce<<<1, 64, 0, stream>>>(in, out, triggers); }

void run(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

// Gives whether the edge reads back as a programmatic one.
bool graphs() {
  cudaGraph_t graph;
  cudaGraphNode_t from, to;
  cudaGraphEdgeData edge;
  size_t count = 1;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  first(), early(captured, out, other);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphGetEdges(graph, &from, &to, &edge, &count);
  run(graph);

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  first(), by_an_edge<<<1, 64, 0, stream>>>(out, other);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphGetEdges(graph, &from, &to, nullptr, &count);
  cudaGraphRemoveDependencies(graph, &from, &to, nullptr, 1);
  cudaGraphAddDependencies(graph, &from, &to, &edge, 1);
  run(graph);
  return edge.type == cudaGraphDependencyTypeProgrammatic && edge.from_port == cudaGraphKernelNodePortProgrammatic;
}

int main() {
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaStreamCreate(&stream);
  for (int **array : {&in, &out, &other}) cudaMalloc(array, 256), cudaMemset(*array, 0, 256);
  first(), cudaEventRecord(event, stream), early(reads_early, out, other);
  first(false), early(never_waits, out, other);
  first(), early(overwrites_early, in);
  first(false), early(overwrites, in);
  first(), cudaMemsetAsync(other, 0, 256, stream), early(overwrites, out);
  first(), early(one_thread_waits, out, other);
  first(), early(relays_its_wait, in, out, other);
  first(), early(loads_in_bulk, out, in);
  first(), early(between, FIXED_FORM), early(reads_two_back, out, other);
  const bool has_edge = graphs();
  int last = 0;
  cudaMemcpy(&last, other + 63, sizeof last, cudaMemcpyDeviceToHost);
  for (int *array : {in, out, other}) cudaFree(array);
  cudaEventDestroy(event);
  cudaStreamDestroy(stream);
  puts(has_edge && last == 1 && cudaGetLastError() == cudaSuccess ? "OK" : "WRONG");
}
