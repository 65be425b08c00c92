// Reductions over part of a warp compare with values from absent lanes. That is a bug only if it reaches lane 0.
//@ stderr: a stored result depends on a value that was shuffled from an absent lane
#include <cstdio>

#include "support/fix.h"

constexpr int LANES = FIXED_FORM ? 16 : 12;
constexpr unsigned MASK = (1u << LANES) - 1;

__device__ int out[2];

// The 0 of an absent lane never wins here, so only the comparison depends on it.
__global__ void finds_the_largest() {
  int best = threadIdx.x * 5 % 16 + 1, place = threadIdx.x;
  for (int distance = 8; distance > 0; distance /= 2) {
    int other = __shfl_down_sync(MASK, best, distance);  //~ error: uninitialized-read
    int its_place = __shfl_down_sync(MASK, place, distance);
    if (other > best || (other == best && its_place < place)) {
      best = other;
      place = its_place;
    }
  }
  if (threadIdx.x == 0) out[0] = place;  //~ error: uninitialized-read
}

__device__ __noinline__ void note_smaller(int &count, int other, int own) {
  if (other < own) count = 1;
}

__global__ void chooses_through_a_reference() {
  int count = 0;
  int other = __shfl_down_sync(MASK, threadIdx.x + 1, 12);  //~ error: uninitialized-read
  note_smaller(count, other, 1);
  if (threadIdx.x == 0) out[1] = count;  //~ error: uninitialized-read
}

__global__ void decides_whether_to_store() {
  int other = __shfl_down_sync(MASK, threadIdx.x, 1, FIXED_FORM ? LANES : 32);  //~ error: uninitialized-read
  if (other > 100) out[1] = 1;                                              //~ error: uninitialized-read
}

int main() {
  finds_the_largest<<<1, LANES>>>();
  chooses_through_a_reference<<<1, LANES>>>();
  decides_whether_to_store<<<1, LANES>>>();
  puts(cudaDeviceSynchronize() == cudaSuccess ? "OK" : "WRONG");
}
