// Graphs: the rules of capture, every type of node, updates, clones and memory of their own.
#include <cstdlib>
#include <cstring>
#include "support/expect.h"

__device__ int total;
__global__ void mix(const int *in, int factor) { total = total * factor + *in; }

static cudaStream_t stream;

static int run(cudaGraphExec_t graph) {
  int result = 0;
  WORKS(cudaMemcpyToSymbol(total, &result, sizeof result));
  WORKS(cudaGraphLaunch(graph, stream));
  WORKS(cudaMemcpyFromSymbol(&result, total, sizeof result));
  return result;
}

static cudaGraph_t capture_with_memory(int byte, int launches) {
  cudaGraph_t graph;
  int *scratch;
  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  WORKS(cudaMallocAsync(&scratch, sizeof(int), stream));
  WORKS(cudaMemsetAsync(scratch, 0, sizeof(int), stream)), WORKS(cudaMemsetAsync(scratch, byte, 1, stream));
  for (int i = 0; i < launches; i++) mix<<<1, 1, 0, stream>>>(scratch, 10);
  WORKS(cudaFreeAsync(scratch, stream));
  WORKS(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static void captured() {
  cudaGraphExec_t graph;
  cudaGraphExecUpdateResultInfo why;
  unsigned long long used = 1;
  WORKS(cudaGraphInstantiate(&graph, capture_with_memory(3, 2)));
  EQUAL(run(graph), 33), EQUAL(run(graph), 33);
  WORKS(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &used)), EQUAL(used, 0);
  WORKS(cudaGraphExecUpdate(graph, capture_with_memory(4, 2), &why)), EQUAL(run(graph), 44);
  FAILS(cudaGraphExecUpdate(graph, capture_with_memory(5, 3), &why), cudaErrorGraphExecUpdateFailure);
  EQUAL(why.result, cudaGraphExecUpdateErrorTopologyChanged), EQUAL(run(graph), 44);
}

static void broken_captures(int *cell) {
  cudaGraph_t graph;
  cudaStream_t branch;
  cudaEvent_t fork;
  cudaStreamCaptureStatus status;
  void *memory;
  WORKS(cudaStreamCreate(&branch)), WORKS(cudaEventCreate(&fork));
  FAILS(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
  for (int mistake = 0; mistake < 4; mistake++) {
    WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    if (mistake == 0) FAILS(cudaMalloc(&memory, 4), cudaErrorStreamCaptureUnsupported);
    if (mistake == 1) FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
    if (mistake == 2) FAILS(cudaMemset(cell, 0, 4), cudaErrorStreamCaptureImplicit);
    if (mistake == 3) WORKS(cudaEventRecord(fork, stream)), FAILS(cudaEventQuery(fork), cudaErrorCapturedEvent);
    WORKS(cudaStreamIsCapturing(stream, &status)), EQUAL(status, cudaStreamCaptureStatusInvalidated);
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated), EQUAL(graph, nullptr);
  }
  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  WORKS(cudaMalloc(&memory, 4));
  WORKS(cudaEventRecord(fork, stream));
  WORKS(cudaStreamWaitEvent(branch, fork)), WORKS(cudaMemsetAsync(cell, 0, 4, branch));
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
  WORKS(cudaStreamSynchronize(branch)), WORKS(cudaFree(memory));
}

static void built(int *cell) {
  cudaGraph_t inner, outer, clone;
  cudaGraphNode_t fill, first, second, child, host, twin, from[4], to[4];
  cudaGraphExec_t graph;
  int factor = 100, calls = 0;
  void *arguments[] = {&cell, &factor};
  cudaKernelNodeParams kernel = {(void *)mix, 1, 1, 0, arguments}, read, again;
  cudaMemsetParams sevens = {cell, 0, 7, 4, 1, 1};
  cudaHostNodeParams count = {[](void *calls) { ++*(int *)calls; }, &calls};
  WORKS(cudaGraphCreate(&inner, 0)), WORKS(cudaGraphCreate(&outer, 0));
  WORKS(cudaGraphAddKernelNode(&first, inner, nullptr, 0, &kernel));
  WORKS(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, inner));
  FAILS(cudaGraphAddEmptyNode(&twin, outer, &first, 1), cudaErrorInvalidValue);
  WORKS(cudaGraphDestroy(inner));
  WORKS(cudaGraphAddKernelNode(&second, outer, &child, 1, &kernel));
  WORKS(cudaGraphAddHostNode(&host, outer, &second, 1, &count));
  WORKS(cudaGraphAddMemsetNode(&fill, outer, nullptr, 0, &sevens));  // added last, and runs first
  WORKS(cudaGraphAddDependencies(outer, &fill, &child, nullptr, 1));
  size_t edges = 4;
  WORKS(cudaGraphGetEdges(outer, from, to, nullptr, &edges)), EQUAL(edges, 3), EQUAL(from[0], fill), EQUAL(to[3], 0);
  WORKS(cudaGraphKernelNodeGetParams(second, &read)), WORKS(cudaGraphKernelNodeGetParams(second, &again));
  EQUAL(read.kernelParams, again.kernelParams);  // the first answer is still valid
  EQUAL(read.func, mix), EQUAL(*(int *)read.kernelParams[1], 100);

  char drawing[1000] = {}, path[] = "/tmp/graph-\xcd\xbc-XXXXXX";  // GBK, which is no UTF-8
  FILE *file = fdopen(mkstemp(path), "r");
  WORKS(cudaGraphDebugDotPrint(outer, path, 0)), EQUAL(fread(drawing, 1, 999, file) > 0, true), remove(path);
  EQUAL(strstr(drawing, "[label=\"mix<<<(1,1,1), (1,1,1)>>>\"]") != nullptr, true);

  WORKS(cudaGraphClone(&clone, outer)), WORKS(cudaGraphNodeFindInClone(&twin, second, clone));
  WORKS(cudaGraphInstantiate(&graph, clone)), EQUAL(run(graph), 707), EQUAL(calls, 1);
  WORKS(cudaGraphNodeSetEnabled(graph, twin, 0)), EQUAL(run(graph), 7), EQUAL(calls, 2);
  FAILS(cudaGraphExecMemsetNodeSetParams(graph, twin, &sevens), cudaErrorInvalidValue);
  WORKS(cudaGraphAddDependencies(outer, &host, &fill, nullptr, 1));
  FAILS(cudaGraphInstantiate(&graph, outer), cudaErrorInvalidValue);
  WORKS(cudaGraphDestroyNode(host)), WORKS(cudaGraphInstantiate(&graph, outer)), EQUAL(run(graph), 707);
}

static void freed_on_launch() {
  cudaGraph_t captured;
  cudaGraphExec_t graph;
  int *memory;
  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  WORKS(cudaMallocAsync(&memory, 4, stream)), WORKS(cudaMemsetAsync(memory, 0, 4, stream));
  WORKS(cudaStreamEndCapture(stream, &captured));
  WORKS(cudaGraphInstantiate(&graph, captured));
  WORKS(cudaGraphLaunch(graph, stream)), FAILS(cudaGraphLaunch(graph, stream), cudaErrorInvalidValue);
  WORKS(cudaGraphExecDestroy(graph));
  WORKS(cudaGraphInstantiate(&graph, captured, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  WORKS(cudaGraphLaunch(graph, stream)), WORKS(cudaGraphLaunch(graph, stream));
  WORKS(cudaFreeAsync(memory, stream)), WORKS(cudaStreamSynchronize(stream));
}

int main() {
  int *cell;
  WORKS(cudaMalloc(&cell, sizeof(int))), WORKS(cudaStreamCreate(&stream));
  captured(), broken_captures(cell), built(cell), freed_on_launch();
  WORKS(cudaFree(cell));
  return verdict();
}
