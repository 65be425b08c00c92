// A call that is not supported names itself and fails, and the program goes on.
//@ status: 125
//@ stdout: OK
//@ stderr: `cudaIpcGetMemHandle` is not supported
#include "support/expect.h"

int main() {
  cudaIpcMemHandle_t handle;
  FAILS(cudaIpcGetMemHandle(&handle, nullptr), cudaErrorNotSupported);  //~ stop: unsupported
  return verdict();
}
