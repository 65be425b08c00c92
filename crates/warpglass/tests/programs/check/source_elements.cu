// Findings name an element as the source does, through arrays, members and the pointers that the kernel has made.
//@ stderr: `tile[3][17]`
//@ stderr: `rows[0][-1]`
//@ stderr: `Kj[8]`
//@ stderr: `window[2][1]`
//@ stderr: `cells[1][1].counts[4]`
//@ stderr: `weights[4]`
//@ stderr: `single.counts[3]`
//@ stderr: `points[4].y`
//@ stderr: `row[4]`
//@ stderr: `job.input[16]`
//@ stderr: `values[16]`
//@ stderr: in shared memory: `histogram[1][2]`
//@ stderr: the first such read is of `stage[1][0]`
//@ stderr: the first such read is of `sums[1]`
#include <cstdio>

#include "support/fix.h"

struct Point {
  float x, y;
};
struct Counted {
  float weight;
  int counts[3];
};
struct Cell : Counted {};
__device__ int &count(Counted &counted, int index) { return counted.counts[index]; }
struct Job {
  int length;
  const float *input;
};

namespace grid {
__device__ Cell cells[2][2];
}
__constant__ float weights[4];
__device__ float sink[32];

constexpr int STEP = PICK(1, 0);

__global__ void in_arrays(int step) {
  __shared__ float tile[4][17], rows[2][8];
  float window[2][2] = {};
  __shared__ Counted single;
  int y = threadIdx.y;
  for (int x = 0; x < 17 + step * (y == 3); x++) tile[y][x] = 1;  //~ error: out-of-bounds
  if (y > 0) return;
  rows[y][y - step] = 2;                               //~ error: out-of-bounds
  window[1 + step][1] = 3;                             //~ error: out-of-bounds
  grid::cells[y + 1][y + 1].counts[2 + 2 * step] = 4;  //~ error: out-of-bounds
  sink[0] = weights[3 + step];                         //~ error: out-of-bounds
  count(single, 2 + step) = 5;                         //~ error: out-of-bounds
  sink[1] = tile[0][0] + window[0][0] + (step ? 0 : rows[0][0]);
}

__global__ void in_carved_memory(int width, int step) {
  extern __shared__ float sram[];
  float *Qi = sram;
  float *Kj = &sram[2 * width];
  for (int x = 0; x < width + step; x++) {
    Qi[x] = 0;
    Kj[width + x] = 0;  //~ error: out-of-bounds
  }
}

__global__ void through_parameters(Point *points, float *values, Job job, int step) {
  points[3 + step].y = 1;  //~ error: out-of-bounds
  float *row = values + (blockIdx.x + 3) * 4;
  row[3 + step] = 2;                               //~ error: out-of-bounds
  sink[0] = job.input[job.length - 1 + step];      //~ error: out-of-bounds
  atomicAdd(&values[job.length - 1 + step], 1.f);  //~ error: out-of-bounds
}

__global__ void racing() {
  __shared__ int histogram[2][4];
  if (!FIXED_FORM || threadIdx.x == 0) histogram[1][2] = threadIdx.x;  //~ error: data-race
  __syncthreads();
  sink[threadIdx.x] = histogram[1][2];
}

__global__ void unwritten(int step) {
  __shared__ int stage[2][2];
  int sums[2];
  stage[0][0] = sums[0] = 1;
  if (stage[step][0] > 0) sink[0] = 1;  //~ error: uninitialized-read
  if (sums[step] > 0) sink[1] = 1;      //~ error: uninitialized-read
}

int main() {
  Point *points;
  float *values, *input;
  cudaMalloc(&points, 4 * sizeof(Point));
  cudaMalloc(&values, 16 * sizeof(float));
  cudaMalloc(&input, 16 * sizeof(float));
  cudaMemset(values, 0, 16 * sizeof(float));
  cudaMemset(input, 0, 16 * sizeof(float));
  in_arrays<<<1, dim3(1, 4)>>>(STEP);
  in_carved_memory<<<1, 1, 16 * sizeof(float)>>>(4, STEP);
  through_parameters<<<1, 1>>>(points, values, Job{16, input}, STEP);
  racing<<<1, 2>>>();
  unwritten<<<1, 1>>>(STEP);
  cudaFree(points);
  cudaFree(values);
  cudaFree(input);
  puts("OK");
}
