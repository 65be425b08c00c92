// What `wgmma` and bulk copies do to registers and to unwritten memory, and copies that `cuda::barrier` completes.
// The rules for their memory have a test each in the race detector.
//@ options: --gpu h100
//@ stderr: it is in no group yet
//@ stderr: put `wgmma.wait_group 0` before the use
//@ stderr: a warpgroup's first `wgmma` has no `wgmma.fence` before it
//@ stderr: a `wgmma` takes registers that were written since the last `wgmma.fence`
//@ stderr: a `wgmma` reads B past the end of `b`
#include <cstdint>
#include <cstdio>
#include <cuda/barrier>
#include <cuda_fp16.h>

#include "support/fix.h"

const int THREADS = 128, ROWS = 64, COLUMNS = 8, DEPTH = 16;

__device__ unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }

// Tiles of 8 rows by 8 elements lie side by side along the depth.
__device__ uint64_t describe(const __half* matrix) { return address(matrix) >> 4 | 8ull << 16 | 16ull << 32; }

#define PTX(text) asm volatile(text ";" ::: "memory")
#define FENCE() PTX("wgmma.fence.sync.aligned")
#define COMMIT() PTX("wgmma.commit_group.sync.aligned")
#define PIN(d) asm volatile("" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory")
#define WAIT(pending, d) do { PTX("wgmma.wait_group.sync.aligned " #pending); PIN(d); } while (0)
#define MULTIPLY(d, a, b)                                                                                      \
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;" \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(describe(a)), "l"(describe(b)) : "memory")

__device__ void fill(__half* matrix, int elements) {
    for (int i = threadIdx.x; i < elements; i += THREADS) matrix[i] = __float2half(1);
    PTX("fence.proxy.async");
    __syncthreads();
}

#define MATRICES()                                                         \
    __shared__ alignas(128) __half a[ROWS * DEPTH], b[COLUMNS * DEPTH]; \
    fill(a, ROWS * DEPTH);                                                 \
    fill(b, COLUMNS * DEPTH);                                              \
    float d[4] = {}

__global__ void uncommitted(float* out) {
    MATRICES();
    FENCE();
    MULTIPLY(d, a, b);
    if (FIXED_FORM) COMMIT();
    WAIT(0, d);
    out[threadIdx.x] = d[0];  //~ error: data-race
}

__global__ void one_group_behind(float* out) {
    MATRICES();
    float e[4] = {};
    FENCE();
    MULTIPLY(d, a, b);
    COMMIT();
    MULTIPLY(e, a, b);
    COMMIT();
    WAIT(1, d);
    const float first = d[0] / 2;
    if (FIXED_FORM) WAIT(0, e);
    const float second = e[0] / 2;  //~ error: data-race
    WAIT(0, e);
    out[threadIdx.x] = first + second;
}

__global__ void never_fenced(float* out) {
    MATRICES();
    if (FIXED_FORM) FENCE();
    MULTIPLY(d, a, b);  //~ error: data-race
    COMMIT();
    WAIT(0, d);
    out[threadIdx.x] = d[0];
}

// As attention does between two blocks of keys.
__global__ void rescaled(float* out, float scale) {
    MATRICES();
    FENCE();
    MULTIPLY(d, a, b);
    COMMIT();
    WAIT(0, d);
    for (float& sum : d) sum *= scale;
    PIN(d);
    if (FIXED_FORM) FENCE();
    MULTIPLY(d, a, b);  //~ error: data-race
    COMMIT();
    WAIT(0, d);
    out[threadIdx.x] = d[0];
}

__global__ void short_matrix(float* out) {
    __shared__ alignas(128) __half a[ROWS * DEPTH], b[FIXED_FORM ? COLUMNS * DEPTH : COLUMNS * DEPTH / 2];
    fill(a, ROWS * DEPTH);
    fill(b, sizeof b / sizeof *b);
    float d[4] = {};
    FENCE();
    MULTIPLY(d, a, b);  //~ error: out-of-bounds
    COMMIT();
    WAIT(0, d);
    out[threadIdx.x] = d[0];
}

// Only the rows that were written may be used.
__global__ void unwritten_rows(float* out) {
    __shared__ alignas(128) __half a[ROWS * DEPTH], b[COLUMNS * DEPTH];
    fill(a, (ROWS - 8) * DEPTH);
    fill(b, COLUMNS * DEPTH);
    float d[4] = {};
    FENCE();
    MULTIPLY(d, a, b);
    COMMIT();
    WAIT(0, d);
    out[threadIdx.x] = d[FIXED_FORM ? 0 : 2];  //~ error: uninitialized-read
}

__device__ void store_in_bulk(float* out, const float* tile) {
    PTX("fence.proxy.async");
    __syncthreads();
    if (threadIdx.x > 0) return;
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512;"  //~ error: uninitialized-read
                 ::"l"(out), "r"(address(tile)) : "memory");
    PTX("cp.async.bulk.commit_group");
    PTX("cp.async.bulk.wait_group 0");
}

// A bulk copy carries unwritten bytes along, in both directions.
template <int ALIGNMENT>
__global__ void doubled(const float* in, float* out, bool waits) {
    __shared__ alignas(16) float tile[THREADS];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> loaded;
    if (threadIdx.x == 0) init(&loaded, THREADS);
    __syncthreads();
    if (threadIdx.x == 0) cuda::memcpy_async(tile, in, cuda::aligned_size_t<ALIGNMENT>(sizeof tile), loaded);
    if (waits) loaded.arrive_and_wait();
    const float value = threadIdx.x == 0 || waits ? tile[threadIdx.x] : 8;  //~ error: data-race
    loaded.arrive_and_wait();
    tile[threadIdx.x] = 2 * value;
    store_in_bulk(out, tile);
}

bool holds(const float* out, float expected) {
    float found[THREADS];
    bool is_right = cudaMemcpy(found, out, sizeof found, cudaMemcpyDeviceToHost) == cudaSuccess;
    for (float value : found) is_right &= value == expected;
    return is_right;
}

int main() {
    float *in, *out, eights[THREADS];
    cudaMalloc(&in, sizeof eights);
    cudaMalloc(&out, sizeof eights);
    for (float& value : eights) value = 8;
    bool ok = true;
    for (auto kernel : {uncommitted, one_group_behind, never_fenced, short_matrix, unwritten_rows}) {
        kernel<<<1, THREADS>>>(out);
        ok &= holds(out, DEPTH);
    }
    rescaled<<<1, THREADS>>>(out, 2);
    ok &= holds(out, 3 * DEPTH);

    cudaMemcpy(in, eights, FIXED_FORM ? sizeof eights : sizeof eights / 2, cudaMemcpyHostToDevice);
    doubled<16><<<1, THREADS>>>(in, out, true);
    ok &= holds(out, 16);
    cudaMemcpy(in, eights, sizeof eights, cudaMemcpyHostToDevice);
    // Copies that are not aligned to 16 bytes are `cp.async`s.
    doubled<4><<<1, THREADS>>>(in, out, FIXED_FORM);
    ok &= holds(out, 16);
    cudaFree(in);
    cudaFree(out);
    puts(ok ? "OK" : "WRONG");
}
