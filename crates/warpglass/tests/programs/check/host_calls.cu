// Mistakes in copies, memsets, frees and launches, and in what the host does with pointers. One run finds them all.
//@ stderr: 1024 over the limit of 1024
//@ stderr: a kernel is called like a plain function
//@ stderr: 3 allocations, of 768 B in all, are never freed
//@ stderr: 4 of these 256 bytes, first those from 252 to 255
#include <cstdio>
#include <cstdlib>

#include "support/fix.h"

constexpr int N = 64, BYTES = N * sizeof(int);
constexpr cudaMemcpyKind UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;
static int host[4096];
static volatile int sink;
__device__ int limit;
__constant__ int table[4];

struct Padded {
  char tag;
  double value;
};
struct alignas(16) Point {
  float x, y, z;
};
struct Body {
  float mass;
  float4 position;
  float charge;
};

// Its memory has gone with the reset by the time that it is destroyed, as a GPU's has with the runtime.
static struct Global {
  int *data;
  Global() { cudaMalloc(&data, BYTES); }
  ~Global() { cudaFree(data); }
} global;

__global__ void fill(int *out) { out[threadIdx.x] = 1; }
__global__ void increment(int *data) { data[threadIdx.x]++; }
__global__ void fill_members(Padded *padded, Point *points) {
  int i = threadIdx.x;
  padded[i].tag = 1, padded[i].value = 2;
  points[i].x = points[i].y = points[i].z = 3;
}
__global__ void fill_body(Body *body) { body->mass = body->charge = 1, body->position = make_float4(1, 2, 3, 4); }
__global__ void fill_pairs(float2 *pairs) { pairs[threadIdx.x].x = pairs[threadIdx.x].y = 1; }

void bounds_and_spaces(int *data) {
  cudaMemcpy(data + 1, host, BYTES - PICK(3, 4), UP);  //~ error: out-of-bounds
  cudaMemset(data - PICK(1, 0), 0, BYTES);  //~ error: out-of-bounds
  cudaMemcpy(host, PICK(nullptr, data), BYTES, DOWN);  //~ error: out-of-bounds
  cudaMemcpyToSymbol(table, host, PICK(20, 16));  //~ error: out-of-bounds
  cudaMemcpy(data, host, BYTES, PICK(DOWN, UP));  //~ error: wrong-space
  cudaMemset(PICK(host, data), 0, BYTES);  //~ error: wrong-space
  PICK(sink = data[3], );  //~ error: wrong-space
  PICK(limit = 3, cudaMemcpyToSymbol(limit, host, sizeof limit));  //~ error: wrong-space
  PICK(sink = table[1], );  //~ error: wrong-space
}

void host_fills_device_memory() {
  int *data;
  cudaMalloc(&data, BYTES);
  PICK(for (int i = 0; i < N; i++) data[i] = i, cudaMemcpy(data, host, BYTES, UP));  //~ error: wrong-space
  increment<<<1, N>>>(data);
  cudaFree(data);
  FILE *zeros = fopen("/dev/zero", "r");
  cudaMalloc(&data, sizeof host);
  sink = fread(PICK(data, host), 1, sizeof host, zeros);  //~ error: wrong-space
  fclose(zeros);
  cudaFree(data);
}

void frees() {
  int *data, *pinned, *heap = (int *)malloc(BYTES);
  cudaMalloc(&data, BYTES);
  cudaMallocHost(&pinned, BYTES);
  PICK(cudaFree(data + 1), );  //~ error: invalid-free
  PICK(cudaFree(pinned), );  //~ error: invalid-free
  PICK(cudaFree, free)(heap);  //~ error: invalid-free
  cudaFree(data);  //~ error: use-after-free
  cudaFreeHost(pinned);
  PICK(cudaFree(data), cudaFree(nullptr));  //~ error: invalid-free
  PICK(cudaMemset(data, 0, BYTES), );  //~ error: use-after-free
  PICK(sink = pinned[0], );  //~ error: use-after-free
  for (int i = 0; i < 3; i++) {
    cudaMallocManaged(&data, BYTES);  //~ warning: leak
    PICK(, cudaFree(data));
  }
}

void late_frees() {
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 4, 4);
  cudaFreeArray(array);
  PICK(cudaFreeArray(array), );  //~ error: invalid-free

  int *data;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaMalloc(&data, BYTES);
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(data, 0, BYTES, cudaStreamPerThread);  //~ error: use-after-free
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphInstantiate(&executable, graph);
  PICK(cudaFree(data), );
  cudaGraphLaunch(executable, cudaStreamPerThread);
  PICK(, cudaFree(data));
}

void pitches() {
  char *image;
  size_t pitch, width = 512, height = 4;
  cudaMallocPitch(&image, &pitch, width, height);
  cudaMemset(image, 0, PICK(width, pitch) * height);  //~ error: pitch-padding
  cudaMemcpy2D(image, PICK(width, pitch), host, width, width, height, UP);  //~ error: pitch-padding
  cudaMemcpy(host, image, PICK(width, pitch) * height, DOWN);  //~ error: pitch-padding
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {image, cudaCreateChannelDesc<char>(), width, height, PICK(width, pitch)};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);  //~ error: pitch-padding
  cudaDestroyTextureObject(texture);
  cudaFree(image);
}

void outputs() {
  int *out;
  Padded *padded;
  Point *points;
  cudaMalloc(&out, BYTES), cudaMalloc(&padded, N * sizeof(Padded)), cudaMalloc(&points, N * sizeof(Point));
  fill<<<1, N - PICK(1, 0)>>>(out);
  cudaMemcpy(host, out, BYTES, DOWN);  //~ warning: unwritten-output
  fill_members<<<1, N>>>(padded, points);
  cudaMemcpy(host, padded, N * sizeof(Padded), DOWN);
  cudaMemcpy(host, points, N * sizeof(Point), DOWN);
  cudaMemcpy(host, points + 5, sizeof(Point), DOWN);
  cudaFree(out), cudaFree(padded), cudaFree(points);
}

// In a few bytes no pattern repeats, so only the stores tell padding from an element.
void small_outputs() {
  int *four;
  float2 *pairs;
  Body *body, *copy;
  cudaMalloc(&four, 4 * sizeof(int)), cudaMalloc(&pairs, 8 * sizeof(float2));
  cudaMalloc(&body, sizeof(Body)), cudaMalloc(&copy, sizeof(Body));
  fill<<<1, PICK(3, 4)>>>(four);
  cudaMemcpy(host, four, 4 * sizeof(int), DOWN);  //~ warning: unwritten-output
  fill_pairs<<<1, PICK(7, 8)>>>(pairs);
  cudaMemcpy(host, pairs, 8 * sizeof(float2), DOWN);  //~ warning: unwritten-output
  fill_body<<<1, 1>>>(body);
  cudaMemcpy(host, body, sizeof(Body), DOWN);
  cudaMemcpy(copy, body, sizeof(Body), cudaMemcpyDeviceToDevice);
  cudaMemcpy(host, copy, sizeof(Body), DOWN);
  cudaFree(four), cudaFree(pairs), cudaFree(body), cudaFree(copy);
}

void failures(int *data) {
  void *huge = nullptr;
  fill<<<PICK(0, 1), N>>>(data);  //~ warning: api-error
  cudaGetLastError();
  cudaMalloc(&huge, PICK(1ull << 50, 1));  //~ warning: api-error
  cudaFree(huge);
  void (*kernel)(int *) = fill;
  if (!FIXED_FORM) kernel(data);  //~ error: api-error
  cudaSetDevice(PICK(3, 0));  //~ error: api-error
  fill<<<1, PICK(2048, N)>>>(data);  //~ error: api-error
}

int main() {
  int *data;
  cudaDeviceReset();
  cudaMalloc(&data, BYTES);
  bounds_and_spaces(data);
  host_fills_device_memory();
  frees();
  late_frees();
  pitches();
  outputs();
  small_outputs();
  failures(data);
  cudaFree(data);
  puts("OK");
}
