// A local array that is moved as one vector, as many published kernels do. Only optimisation hides its alignment.
//@ stderr: declare it with `alignas(16)`
#include <cstdio>

#include "support/fix.h"

__global__ void alternate(short *values) {
  short signs[] = {-1, 1, -1};
  FIX(alignas(16)) short pack[8];
  for (int i = 0; i < 8; i++) pack[i] = signs[i % 3];
  *(int4 *)values = *(int4 *)pack;  //~ error: misaligned
}

int main() {
  short *values;
  cudaMalloc(&values, sizeof(int4));
  alternate<<<1, 1>>>(values);
  cudaFree(values);
  puts("OK");
}
