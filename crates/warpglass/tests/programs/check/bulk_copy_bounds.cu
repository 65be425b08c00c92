//@ options: --gpu h100 -lcuda
//@ stderr: a tensor copy writes past the end of `tile`
//@ stderr: each row of a box takes the whole width of its swizzle
//@ stderr: the map describes a tensor of 32 x 9 u32 with a stride of 128 bytes, which ends 128 bytes past its allocation
//@ stderr: by a stale map
//@ stderr: `globalStrides[0]` is 100 bytes, not a multiple of 16
// Bulk and tensor copies that leave their memory, outlive it, or overtake another stream. All of them still complete.
#include <cstdio>

#include "../execute/support/tma.h"
#include "support/fix.h"

#define PREPARE(words, bytes)              \
  __shared__ __align__(1024) int tile[words]; \
  __shared__ uint64_t loaded;              \
  for (int &word : tile) word = 0;         \
  init(&loaded, 1);                        \
  expect_bytes(&loaded, bytes)

using Map = const CUtensorMap;

__global__ void small_buffer(__grid_constant__ Map map) {
  PREPARE(PICK(24, 32), 128);
  LOAD_TILE(tile, &map, 0, 0, &loaded);  //~ error: out-of-bounds
  wait(&loaded, 0);
}

__global__ void narrow_rows(__grid_constant__ Map swizzled) {
  PREPARE(PICK(32, 128), 128);
  LOAD_TILE(tile, &swizzled, 0, 0, &loaded);  //~ error: out-of-bounds
  wait(&loaded, 0);
}

__global__ void last_rows(__grid_constant__ Map too_tall) {
  PREPARE(32, 128);
  LOAD_TILE(tile, &too_tall, 0, 6, &loaded);  //~ error: out-of-bounds
  wait(&loaded, 0);
}

__global__ void first_rows(__grid_constant__ Map too_tall) {
  PREPARE(32, 128);
  LOAD_TILE(tile, &too_tall, 0, 0, &loaded);  //~ warning: out-of-bounds
  wait(&loaded, 0);
}

__global__ void stale(__grid_constant__ Map map) {
  PREPARE(32, 0);
  STORE_TILE(&map, 0, 0, tile);  //~ error: use-after-free
  finish_stores();
}

__global__ void plain(int *data, int *freed) {
  PREPARE(32, 128);
  STORE_BYTES(freed, tile, 16);  //~ error: use-after-free
  STORE_BYTES(data, tile + 16, PICK(128, 64));  //~ error: out-of-bounds
  finish_stores();
  LOAD_BYTES(tile, data + PICK(228, 224), 128, &loaded);  //~ error: out-of-bounds
  wait(&loaded, 0);
}

__global__ void produce(__grid_constant__ Map map) {
  PREPARE(32, 0);
  STORE_TILE(&map, 8, 0, tile);
  finish_stores();
}

__global__ void consume(__grid_constant__ Map map, int x) {
  PREPARE(32, 128);
  LOAD_TILE(tile, &map, x, 0, &loaded);
  wait(&loaded, 0);
}

int main() {
  int *data, *freed;
  cudaMalloc(&data, 1024);
  cudaMalloc(&freed, 1024);
  cudaMemset(data, 0, 1024);
  Tensor tensor;
  tensor.address = data;
  Tensor swizzled = tensor, too_tall = tensor, gone = tensor, unpadded = tensor;
  swizzled.swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  too_tall.sizes[1] = PICK(9, 8);
  gone.address = freed;
  unpadded.strides[0] = PICK(100, 112);
  CUtensorMap map = gone.map();
  cudaFree(freed);
  FIX(cuTensorMapReplaceAddress(&map, data));

  small_buffer<<<1, 1>>>(tensor.map());
  narrow_rows<<<1, 1>>>(swizzled.map());
  last_rows<<<1, 1>>>(too_tall.map());
  first_rows<<<1, 1>>>(too_tall.map());
  stale<<<1, 1>>>(map);
  plain<<<1, 1>>>(data, PICK(freed, data + 64));
  cudaDeviceSynchronize();

  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
  produce<<<1, 1, 0, streams[0]>>>(tensor.map());
  consume<<<1, 1, 0, streams[1]>>>(tensor.map(), 16);  // beside the other's box
  FIX(cudaStreamSynchronize(streams[0]));
  consume<<<1, 1, 0, streams[1]>>>(tensor.map(), 12);  //~ error: missing-sync
  cudaDeviceSynchronize();
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);

  const cuuint64_t *strides = unpadded.strides;
  cuTensorMapEncodeTiled(&map, tensor.type, 2, data, tensor.sizes, strides, tensor.box, tensor.steps, {}, {}, {}, {});  //~ error: api-error
  cudaFree(data);
  puts("OK");
}
