// Asks NVRTC for machine code, as NVIDIA's samples do, and reads its log, as Jitify does.
#include <assert.h>
#include <cuda.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

static nvrtcProgram compiled(const char *source, nvrtcResult expected) {
  nvrtcProgram program;
  assert(!nvrtcCreateProgram(&program, source, "mine.cu", 0, NULL, NULL));
  assert(nvrtcCompileProgram(program, 1, (const char *[]){"-arch=sm_80"}) == expected);
  return program;
}

int main(void) {
  static char log[4096];
  nvrtcProgram program = compiled("\n#include \"absent.h\"", NVRTC_ERROR_COMPILATION);
  assert(!nvrtcGetProgramLog(program, log) && strstr(log, "mine.cu(2)") == log && !nvrtcDestroyProgram(&program));

  size_t size;
  program = compiled("extern \"C\" __global__ void k() { printf(\"%d\\n\", __dp4a(0x201, 0x403, 0)); }", NVRTC_SUCCESS);
  assert(!nvrtcGetCUBINSize(program, &size));
  char *image = malloc(size);
  assert(!nvrtcGetCUBIN(program, image) && !nvrtcDestroyProgram(&program));

  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  assert(!cuModuleLoadData(&module, image) && !cuModuleGetFunction(&kernel, module, "k"));
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) || cuCtxSynchronize();
}
