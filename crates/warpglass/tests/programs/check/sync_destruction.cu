// Things that go while queued work needs them, and a launch from a thread that has not chosen its device.
//@ stderr: `cudaDestroyTextureObject` destroys a texture object while kernel `fetch` may still be using it
//@ stderr: call `cudaFreeAsync` in the stream that uses it
//@ stderr: a block of the host's heap is freed while `cudaMemcpyAsync` may still be reading it
//@ stderr: the local variable `result` goes out of scope while `cudaMemcpyAsync` may still be writing it
//@ stderr: call `cudaSetDevice(1)` before the launch, in the thread that makes it
//@ stderr: part of a page, a read-only range or a stack
//@ options: -lcuda --gpus 2
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support/fix.h"

constexpr int BYTES = 4 * 4096;
int *device;
cudaStream_t stream;
volatile int sink;

__global__ void fetch(cudaTextureObject_t texture, int *out) { *out = tex2D<int>(texture, 0, 0); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(1, surface, 0, 0); }
__global__ void set(int *out) { *out = 1; }
__global__ void set_elsewhere(int *out) { *out = 1; }  //~ error: wrong-space

void textures() {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaMallocArray(&resource.res.array.array, &format, 1, 1, cudaArraySurfaceLoadStore);
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture, unused;
  cudaSurfaceObject_t surface;
  cudaCreateSurfaceObject(&surface, &resource);
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  cudaCreateTextureObject(&unused, &resource, &sampling, nullptr);
  paint<<<1, 1, 0, stream>>>(surface);
  FIX(cudaStreamSynchronize(stream));
  cudaDestroySurfaceObject(surface);  //~ error: missing-sync
  fetch<<<1, 1, 0, stream>>>(texture, device);
  cudaDestroyTextureObject(unused);
  FIX(cudaFreeArray(resource.res.array.array));
  cudaDestroyTextureObject(texture);  //~ error: missing-sync
  PICK(cudaFreeArray(resource.res.array.array), );
}

void pool_memory() {
  int *pooled, *managed;
  cudaMallocAsync(&pooled, 4, stream);
  set<<<1, 1, 0, stream>>>(pooled);
  PICK(cudaFree(pooled), cudaFreeAsync(pooled, stream));  //~ error: missing-sync

  cudaMallocManaged(&managed, 4);
  cudaMallocAsync(&pooled, 4, stream);
  cudaDeviceSynchronize();
  set<<<1, 1>>>(managed);
  cudaFree(pooled);
  FIX(cudaDeviceSynchronize());
  sink = *managed;  //~ error: missing-sync
  cudaFree(managed);
}

void *download_to_the_stack() {
  char result[BYTES];
  cudaHostRegister(result, BYTES, 0);
  cudaMemcpyAsync(result, device, BYTES, cudaMemcpyDeviceToHost, stream);  //~ error: missing-sync
  FIX(cudaStreamSynchronize(stream));
  void *volatile registered = result;
  return registered;
}

void registered_memory() {
  void *input = calloc(BYTES, 1);
  cudaHostRegister(input, BYTES, 0);
  cudaMemcpyAsync(device, input, BYTES, cudaMemcpyHostToDevice, stream);
  FIX(cudaStreamSynchronize(stream));
  free(input);  //~ error: missing-sync
  cudaHostUnregister(input);
  cudaHostUnregister(download_to_the_stack());
}

void module_of_a_graph() {
  CUmodule module;
  CUfunction nothing;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.entry nothing() { ret; }");
  cuModuleGetFunction(&nothing, module, "nothing");
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  PICK(cuModuleUnload(module), );
  cudaGraphLaunch(executable, stream);  //~ error: use-after-free
  cudaGraphExecDestroy(executable);
  FIX(cuModuleUnload(module));
}

// A GPU keeps each of these until its work is done.
void destroyed_early_and_rightly() {
  int *pinned;
  cudaStream_t brief;
  cudaEvent_t event;
  cudaMemPool_t pool;
  cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
  cudaMemPoolCreate(&pool, &properties);
  cudaMallocHost(&pinned, 4);
  cudaStreamCreate(&brief);
  cudaEventCreate(&event);
  int *pooled;
  cudaMallocFromPoolAsync(&pooled, 4, pool, brief);
  set<<<1, 1, 0, brief>>>(pooled);
  set<<<1, 1, 0, brief>>>(pinned);
  cudaFreeAsync(pooled, brief);
  cudaEventRecord(event, brief);
  cudaMemPoolDestroy(pool);
  cudaEventDestroy(event);
  cudaStreamDestroy(brief);
  cudaFreeHost(pinned);
}

void worker_on_device_zero() {
  int *out;
  cudaSetDevice(1);
  cudaMalloc(&out, 4);
  std::thread([=] {
    FIX(cudaSetDevice(1));
    set_elsewhere<<<1, 1>>>(out);
    cudaDeviceSynchronize();
  }).join();
  cudaFree(out);
  cudaSetDevice(0);
}

int main() {
  cudaMalloc(&device, BYTES);
  cudaMemset(device, 0, BYTES);
  cudaStreamCreate(&stream);
  for (auto part : {textures, pool_memory, registered_memory, module_of_a_graph, destroyed_early_and_rightly,
                    worker_on_device_zero}) {
    part();
    cudaDeviceSynchronize();
  }
  cudaFree(device);
  puts(cudaGetLastError() == cudaSuccess ? "OK" : "WRONG");
}
