// Observed launches take turns, and must still be found to be deadlocked when each waits for the other.
//@ status: 1
__global__ void after(volatile int *theirs, int *mine) {
  while (*theirs == 0) {}  //~ error: deadlock
  *mine = 1;
}

int main() {
  int *flags;
  cudaStream_t streams[2];
  cudaMalloc(&flags, 2 * sizeof(int));
  cudaMemset(flags, 0, 2 * sizeof(int));
  for (int side = 0; side < 2; side++) {
    cudaStreamCreate(&streams[side]);
    after<<<1, 1, 0, streams[side]>>>(flags + 1 - side, flags + side);
  }
  return cudaDeviceSynchronize() == cudaErrorLaunchTimeout ? 0 : 2;
}
