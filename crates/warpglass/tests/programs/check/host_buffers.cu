// Copies that leave the program's own buffers, or overlap. Each marked line is one bug, and the rest is right.
//@ stderr: `cudaMemcpy` reads past the end of a block of the host's heap
//@ stderr: reads 256 bytes: 192 too many
//@ stderr: allocated here, with 64 bytes
//@ stderr: `cudaMemcpy` writes past the end of the local variable `last_is_missing`
//@ stderr: past the end of the host variable `short_table`
//@ stderr: if the variable is a pointer, pass it without `&`
//@ stderr: reads the local variable `scale`, which has gone out of scope
//@ stderr: the graph is launched here
//@ stderr: 248 of these 252 bytes are both read and written
//@ options: -lcuda --nvcc-flag=-Xcompiler=-fno-stack-protector
#include <cuda.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "support/fix.h"

constexpr int N = 64, BYTES = N * sizeof(int), PAGE = 4096;
constexpr cudaMemcpyKind UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost, WITHIN = cudaMemcpyDeviceToDevice;
__constant__ int table[N];
int *device;
cudaStream_t stream;

void heap_blocks() {
  int *in_elements = (int *)malloc(PICK(N, BYTES));
  cudaMemcpy(device, in_elements, BYTES, UP);  //~ error: out-of-bounds
  free(in_elements);
  char *one_short = new char[BYTES - PICK(1, 0)];
  cudaMemcpyAsync(one_short, device, BYTES, DOWN, stream);  //~ error: out-of-bounds
  delete[] one_short;
  std::vector<int> values(N);
  cudaMemcpyToSymbol(table, values.data() + PICK(N, 0), BYTES);  //~ error: out-of-bounds
  cuMemcpyDtoH(&values[PICK(1, 0)], (CUdeviceptr)device, BYTES);  //~ error: out-of-bounds
  cudaMemcpy2D(values.data(), PICK(128, 64), device, 128, 64, 4, DOWN);  //~ error: out-of-bounds
  int *first = values.data();
  values.resize(4 * N);
  cudaMemcpy(PICK(first, values.data()), device, BYTES, DOWN);  //~ error: use-after-free
  void *before = calloc(1, BYTES), *after = realloc(before, 2 * BYTES);
  cudaMemcpy(device, PICK(before, after), BYTES, UP);  //~ error: use-after-free
  free(after);
  void *pages = aligned_alloc(PAGE, 2 * PAGE);
  cudaHostRegister(pages, PICK(3, 2) * PAGE, 0);  //~ error: out-of-bounds
  cudaHostUnregister(pages);
  free(pages);
}

void fill(int *out) { cudaMemcpy(out, device, BYTES, DOWN); }  //~ error: out-of-bounds

int *returned_local(int *callers) {
  int own[N] = {};
  int *volatile chosen = PICK(own, callers);
  return chosen;
}

void variables() {
  int last_is_missing[N - PICK(1, 0)];
  fill(last_is_missing);
  static float short_table[PICK(N / 2, N)];
  cudaMemcpyFromSymbol(short_table, table, BYTES);  //~ error: out-of-bounds
  int *pointer = last_is_missing;
  cudaMemcpy(PICK(&pointer, pointer), device, 16, DOWN);  //~ error: out-of-bounds
  std::vector<int> vector(N);
  cudaMemcpy(device, PICK(&vector, vector.data()), BYTES, UP);  //~ error: out-of-bounds
  cudaMemcpy(device, returned_local(last_is_missing), BYTES, UP);  //~ error: use-after-free

  int rows[PICK(3, 4)][4] = {};
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaMalloc3DArray(&array, &format, make_cudaExtent(4, 2, 2));
  cudaMemcpy3DParms volume = {nullptr, {}, make_cudaPitchedPtr(rows, 16, 4, 2), array, {}, {}, {4, 2, 2}, UP};
  cudaMemcpy3D(&volume);  //~ error: out-of-bounds
  cudaFreeArray(array);
}

cudaGraphExec_t instantiate_capture() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  return executable;
}

void launch(cudaGraphExec_t executable) {
  cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
}

cudaGraphExec_t capture_upload() {
  FIX(static) float scale = 2;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  cudaMemcpyAsync(device, &scale, sizeof scale, UP, stream);  //~ error: use-after-free
  return instantiate_capture();
}

void graphs() {
  launch(capture_upload());
  cudaGraphExec_t executable;
  std::thread([&] { executable = capture_upload(); }).join();
  launch(executable);

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  for (int step = 0; step < 2; step++) {
    FIX(static) int result;
    cudaMemcpyAsync(&result, device + step, sizeof result, DOWN, stream);  //~ error: use-after-free
  }
  launch(instantiate_capture());

  cudaGraph_t graph;
  cudaGraphNode_t node;
  int *input = (int *)calloc(N, sizeof(int));
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, device, input, BYTES, UP);  //~ error: use-after-free
  cudaGraphInstantiate(&executable, graph);
  launch(executable);
  PICK(free(input), );
  std::vector<int> as_large(N);
  launch(executable);
  FIX(free(input));
}

void overlaps() {
  cudaMemcpy(device, device + PICK(1, N), BYTES - 4, WITHIN);  //~ error: overlapping-copy
  cudaMemcpy2D(device + PICK(7, 8), 64, device, 64, 32, 4, WITHIN);  //~ error: overlapping-copy
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  cudaMemcpyAsync(device + PICK(N / 2, N), device, BYTES, WITHIN, stream);  //~ error: overlapping-copy
  launch(instantiate_capture());
}

struct Wide {
  int values[N];
};
Wide make_wide() { return {}; }
void upload_argument(Wide by_value) { cudaMemcpy(device, &by_value, BYTES, UP); }

// No flag tells that this is optimised, and so that the temporary and the array share a place.
__attribute__((optimize("O2"))) void optimised_by_attribute() {
  cudaMemcpy(device, make_wide().values, BYTES, UP);
  int smaller[N / 2] = {};
  cudaMemcpy(device, smaller, sizeof smaller, UP);
}

// Its variable is back in the same place whenever the graph is launched.
void upload_step(int step) {
  static cudaGraphExec_t executable;
  int current = step;
  if (!executable) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    cudaMemcpyAsync(device, &current, sizeof current, UP, stream);
    executable = instantiate_capture();
  }
  launch(executable);
}

void unusual_but_right(int length) {
  {
    std::vector<int> staged(N);
    cudaMemcpyAsync(device, staged.data(), BYTES, UP, stream);
  }
  {
    int small[16] = {};
    cudaMemcpy(device, small, sizeof small, UP);
  }
  {
    alignas(128) int in_the_same_place[N] = {};
    cudaMemcpy2D(device, 64, in_the_same_place, 64, 64, 4, UP);
  }
  int sized_at_run_time[length];
  cudaMemcpy(sized_at_run_time, device, BYTES, DOWN);
  cudaMemcpy(device, make_wide().values, BYTES, UP);
  upload_argument(make_wide());
  optimised_by_attribute();
  for (int step = 0; step < 2; step++) upload_step(step);

  int of_this_thread[N] = {};
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  cudaMemcpyAsync(device, of_this_thread, BYTES, UP, stream);
  std::thread([&, executable = instantiate_capture()] { launch(executable), fill(of_this_thread); }).join();

  void *block = realloc(malloc(8), BYTES - 1);
  cudaMemcpy(block, device, malloc_usable_size(block), DOWN);
  char *page = (char *)((size_t)block / PAGE * PAGE);
  cudaHostRegister(page, ((char *)block + BYTES - page + PAGE - 1) / PAGE * PAGE, 0);
  cudaHostUnregister(page);
  free(block);
  void *mapped = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cudaMemcpy(mapped, device, BYTES, DOWN);
  munmap(mapped, PAGE);

  // Enough to push large freed blocks out, so that they lose their pages.
  for (int i = 0; i < 5000; i++) {
    std::vector<char> brief(1 + i % (2 * BYTES), 0), large(i % 64 ? 0 : 1 << 20);
    cudaMemcpy(brief.data(), device, brief.size(), DOWN);
  }
}

// By their looks, these holes could be missing elements. The variable's type tells.
void tail_padding() {
  struct alignas(16) Total {
    int count[2];
  } total;
  int *out;
  cudaMalloc(&out, sizeof total);
  cudaMemset(out, 0, PICK(4, 8));
  cudaMemcpy(&total, out, sizeof total, DOWN);  //~ warning: unwritten-output
  cudaFree(out);
}

int main() {
  cudaMalloc(&device, 2 * BYTES);
  cudaMemset(device, 0, 2 * BYTES);
  cudaStreamCreate(&stream);
  heap_blocks();
  variables();
  graphs();
  overlaps();
  tail_padding();
  unusual_but_right(N);
  cudaFree(device);
  puts(cudaGetLastError() == cudaSuccess ? "OK" : "WRONG");
}
