// Memory errors that public projects have reported, each cut down to its cause.
#include <cstdio>
#include <new>

#include "support/fix.h"

// A row's offset is computed in 32 bits, in a table of more than 2^31 elements.
// https://github.com/microsoft/onnxruntime/issues/28107
__global__ void gather(const char *table, int row, int width, char *out) {
  auto start = PICK(row * width, (long long)row * width);
  out[threadIdx.x] = table[start + (int)threadIdx.x];  //~ error: out-of-bounds
}

void offset_wraps(char *out) {
  constexpr int WIDTH = 1 << 12, ROW = 1 << 19;
  char *table;
  cudaMalloc(&table, (ROW + 1ull) * WIDTH);
  cudaMemset(table + 1ull * ROW * WIDTH, 1, WIDTH);
  gather<<<1, 32>>>(table, ROW, WIDTH, out);
  cudaFree(table);
}

// Values of mixed types are packed into one buffer, with no padding.
// https://github.com/taichi-dev/taichi/pull/2863
__global__ void pack(char *buffer) {
  *(int *)buffer = 1;
  *(double *)(buffer + PICK(sizeof(int), alignof(double))) = 2;  //~ error: misaligned
}

// An atomic on 16 bits is built from one on the word around them, and the last word is only half allocated.
// https://github.com/PaddlePaddle/Paddle/pull/78454
__global__ void raise_to(unsigned short *cells, unsigned least) {
  unsigned *word = (unsigned *)cells + threadIdx.x / 2;
  unsigned shift = threadIdx.x % 2 * 16, seen = 0, expected;
  do {
    expected = seen;
    unsigned raised = max(expected >> shift & 0xffff, least);
    seen = atomicCAS(word, expected, expected & ~(0xffff << shift) | raised << shift);  //~ error: out-of-bounds
  } while (seen != expected);
}

void half_a_word() {
  unsigned short *cells;
  cudaMalloc(&cells, PICK(9, 10) * sizeof *cells);
  cudaMemset(cells, 0, PICK(9, 10) * sizeof *cells);
  raise_to<<<1, 9>>>(cells, 7);
  cudaFree(cells);
}

// With a `beta` of zero the caller need not set the output, but zero times a NaN is a NaN.
// https://github.com/flashinfer-ai/flashinfer/issues/4724
__global__ void blend(float *out, float fresh, float beta) {
  float kept = FIXED_FORM && beta == 0 ? 0 : beta * out[threadIdx.x];
  out[threadIdx.x] = fresh + kept;  //~ error: uninitialized-read
}

void zero_times_unset() {
  float *out;
  cudaMalloc(&out, 32 * sizeof *out);
  blend<<<1, 32>>>(out, 1, 0);
  cudaFree(out);
}

// A traversal's stack is sized for a balanced tree, and this one is a chain.
// https://github.com/ipc-sim/ipc-toolkit/pull/260
__global__ void descend(int depth, int *out) {
  int pending[PICK(8, 16)], count = 0;
  for (int node = 0; node < depth; node++) pending[count++] = node;  //~ error: out-of-bounds
  *out = pending[0];
}

// A full list drops further hits, but goes on counting them.
// https://github.com/NVIDIA/warp/issues/1747
__global__ void collect(int *out) {
  constexpr int CAPACITY = 20;
  __shared__ int hits[CAPACITY], count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int slot = atomicAdd(&count, 1);
  if (slot < CAPACITY) hits[slot] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x < PICK(count, min(count, CAPACITY))) out[threadIdx.x] = hits[threadIdx.x];  //~ error: out-of-bounds
}

// The memset is given the pointer's own address, as `cudaMalloc` was.
// https://github.com/BBuf/how-to-optim-algorithm-in-cuda/pull/6
void address_of_the_pointer(int *out) {
  cudaMemset(PICK(&out, out), 0, sizeof *out);  //~ error: wrong-space
}

// An object is built on the host and copied, so its table of virtual functions is the host's.
// https://kokkos.org/kokkos-core-wiki/ProgrammingGuide/Kokkos-and-Virtual-Functions.html
struct Shape {
  __host__ __device__ virtual int corners() const { return 4; }
};

__global__ void construct(Shape *shape) { new (shape) Shape; }
__global__ void count_corners(const Shape *shape, int *out) {
  *out = shape->corners();  //~ error: wrong-space //~ error: api-error
}

void host_object(int *out) {
  Shape original, *shape;
  cudaMalloc(&shape, sizeof *shape);
  cudaMemcpy(shape, &original, sizeof original, cudaMemcpyHostToDevice);
  FIX(construct<<<1, 1>>>(shape));
  count_corners<<<1, 1>>>(shape, out);
  cudaFree(shape);
}

int main() {
  int *out;
  cudaMalloc(&out, 32 * sizeof *out);
  offset_wraps((char *)out);
  pack<<<1, 1>>>((char *)out);
  half_a_word();
  zero_times_unset();
  descend<<<1, 1>>>(12, out);
  collect<<<1, 32>>>(out);
  address_of_the_pointer(out);
  host_object(out);
  cudaFree(out);
  puts("OK");
}
