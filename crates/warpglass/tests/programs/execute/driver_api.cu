// The driver API: contexts, linking, libraries, launches, copies, textures, and one device shared with the runtime.
//@ options: -lcuda -DCUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cstring>
#include "support/expect.h"

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"
static char caller[] = HEADER R"(
.extern .func (.param .b32 result) triple(.param .b32 value);
.visible .global .u32 bias = 5;
.visible .entry fill(.param .u64 out, .param .u32 start) {
  .reg .b32 %r<5>; .reg .b64 %rd<3>;
  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [start];
  mov.u32 %r1, %tid.x; add.u32 %r0, %r0, %r1;
  { .param .b32 value; .param .b32 result;
    st.param.b32 [value], %r0; call (result), triple, (value); ld.param.b32 %r2, [result]; }
  ld.global.u32 %r3, [bias]; add.u32 %r2, %r2, %r3;
  mad.wide.u32 %rd1, %r1, 4, %rd0; st.global.u32 [%rd1], %r2;
  ret;
})";
static char callee[] = HEADER R"(
.visible .func (.param .b32 result) triple(.param .b32 value) {
  .reg .b32 %r;
  ld.param.b32 %r, [value]; mul.lo.u32 %r, %r, 3; st.param.b32 [result], %r;
  ret;
})";

__global__ void sample(cudaTextureObject_t texture, int *out) { *out = 255 * tex2D<float>(texture, 1.5f, 1.5f) + 0.5f; }

static void code(CUdeviceptr cells) {
  CUlinkState link;
  CUmodule module;
  CUlibrary library;
  CUfunction fill;
  CUkernel kernel;
  CUdeviceptr bias;
  void *image;
  size_t size;
  int got[4], start = 10, threads, grid;
  char log[200];
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log}, *arguments[] = {&cells, &start};
  EQUAL(cuModuleLoadDataEx(&module, HEADER ".entry {", 2, options, values), CUDA_ERROR_INVALID_PTX);
  EQUAL(strstr(log, "PTX") != nullptr, true);
  EQUAL(cuModuleLoad(&module, "no such file"), CUDA_ERROR_FILE_NOT_FOUND);
  WORKS(cuLinkCreate(0, nullptr, nullptr, &link));
  for (char *ptx : {caller, callee}) WORKS(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, 0, 0, 0, 0));
  WORKS(cuLinkComplete(link, &image, &size));
  WORKS(cuModuleLoadData(&module, image)), WORKS(cuLibraryLoadData(&library, image, 0, 0, 0, 0, 0, 0));
  WORKS(cuLinkDestroy(link));
  EQUAL(cuModuleGetFunction(&fill, module, "absent"), CUDA_ERROR_NOT_FOUND);
  WORKS(cuModuleGetFunction(&fill, module, "fill")), WORKS(cuLibraryGetKernel(&kernel, library, "fill"));
  WORKS(cuModuleGetGlobal(&bias, &size, module, "bias")), EQUAL(size, 4), WORKS(cuMemsetD32(bias, 1000, 1));
  WORKS(cuFuncSetBlockShape(fill, 1, 1, 1)), EQUAL(cuFuncSetBlockShape(fill, 0, 1, 1), CUDA_ERROR_INVALID_VALUE);
  WORKS(cuLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr));
  WORKS(cuMemcpyDtoH(got, cells, sizeof got)), EQUAL(got[3], 1039);

  struct { CUdeviceptr out; int start; } packed = {cells, 20};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &(size = 12), 0};
  CUlaunchConfig shape = {1, 1, 1, 4, 1, 1};
  WORKS(cuLaunchKernelEx(&shape, (CUfunction)kernel, nullptr, extra));
  WORKS(cudaMemcpy(got, (void *)cells, sizeof got, cudaMemcpyDeviceToHost)), EQUAL(got[3], 74);
  WORKS(cuOccupancyMaxPotentialBlockSize(&grid, &threads, fill, nullptr, 0, 0)), EQUAL(grid * threads, 108 * 2048);
  WORKS(cuModuleUnload(module)), WORKS(cuLibraryUnload(library));
  EQUAL(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_NUM_REGS, fill), CUDA_ERROR_INVALID_HANDLE);
  WORKS(cudaGetLastError());  // the driver's errors are not the runtime's
}

static void texture(CUdeviceptr cells) {
  unsigned char texels[2][2] = {{1, 2}, {3, 200}};
  CUDA_ARRAY_DESCRIPTOR shape = {2, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUDA_MEMCPY2D copy = {};
  CUDA_RESOURCE_DESC resource = {};
  CUDA_TEXTURE_DESC sampling = {};
  CUtexObject object;
  int got;
  WORKS(cuArrayCreate(&copy.dstArray, &shape));
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = texels, copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcPitch = copy.WidthInBytes = copy.Height = 2, resource.res.array.hArray = copy.dstArray;
  WORKS(cuMemcpy2D(&copy)), WORKS(cuTexObjectCreate(&object, &resource, &sampling, nullptr));
  sample<<<1, 1>>>(object, (int *)cells);
  WORKS(cuMemcpyDtoH(&got, cells, sizeof got)), EQUAL(got, 200);
  WORKS(cuTexObjectDestroy(object)), WORKS(cuArrayDestroy(copy.dstArray));
}

int main() {
  CUcontext primary, own, current;
  CUdeviceptr cells, start;
  const char *name;
  void *function;
  int count;
  EQUAL(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED), WORKS(cuInit(0));
  EQUAL(cuMemAlloc(&cells, 16), CUDA_ERROR_INVALID_CONTEXT);
  WORKS(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name)), EQUAL(strcmp(name, "CUDA_ERROR_OUT_OF_MEMORY"), 0);
  WORKS(cuGetProcAddress("cuMemAlloc", &function, CUDA_VERSION, 0, nullptr)), EQUAL(function, cuMemAlloc_v2);
  WORKS(cuGetProcAddress("cuNothing", &function, CUDA_VERSION, 0, nullptr)), EQUAL(function, nullptr);

  WORKS(cuCtxCreate(&own, nullptr, 0, 0)), WORKS(cuCtxAttach(&current, 0)), EQUAL(current, own);
  WORKS(cuCtxDetach(own)), WORKS(cuCtxSynchronize());
  WORKS(cuCtxDetach(own)), EQUAL(cuCtxSynchronize(), CUDA_ERROR_INVALID_CONTEXT);
  WORKS(cuCtxCreate(&own, nullptr, 0, 0)), WORKS(cuMemAlloc(&cells, 16));
  WORKS(cuCtxDestroy(own)), WORKS(cuCtxGetCurrent(&current)), EQUAL(current, nullptr);
  WORKS(cuDevicePrimaryCtxRetain(&primary, 0)), WORKS(cuCtxPushCurrent(primary));
  EQUAL(cuMemFree(cells), CUDA_ERROR_INVALID_VALUE);  // it went with its context
  EQUAL(cuCtxPushCurrent(own), CUDA_ERROR_INVALID_CONTEXT);
  WORKS(cuMemAlloc(&cells, 16));
  WORKS(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, cells + 9)), EQUAL(start, cells);
  code(cells), texture(cells);
  WORKS(cudaFree((void *)cells));
  WORKS(cuCtxCreate(&own, nullptr, 0, 0)), WORKS(cuMemAlloc(&cells, 16));
  WORKS(cudaSetDevice(0)), WORKS(cuCtxPopCurrent(&current)), EQUAL(current, primary);
  WORKS(cuCtxDestroy(own)), EQUAL(cuMemFree(cells), CUDA_ERROR_INVALID_VALUE);  // though another context lives
  WORKS(cuCtxPopCurrent(&current)), EQUAL(current, primary), WORKS(cuDevicePrimaryCtxRelease(0));
  return verdict();
}
