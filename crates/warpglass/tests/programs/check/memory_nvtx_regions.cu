// The regions of a pool have their own bounds and lifetimes. On an H100, Compute Sanitizer 2025.3 also reports a
// kernel that leaves all regions, or reads a new one. It passes copies, and an overrun into a neighbour.
//@ stderr: a thread writes past the end of region `weights`
//@ stderr: registered here; it has 256 bytes
//@ stderr: the access lands in region `bias`
//@ stderr: a part of `weights` that was never written
//@ stderr: a part of a heap that is in no region
//@ options: -lcurand
//@ also-under: run
//@ also-under: profile
#include <cstdio>
#include <curand.h>

#include "support/fix.h"
#include "support/pool.h"

__global__ void fill(int* data) { data[threadIdx.x] = 1; }
__global__ void into_gap(int* data) { data[threadIdx.x] = 1; }        //~ error: out-of-bounds
__global__ void into_neighbour(int* data) { data[threadIdx.x] = 1; }  //~ error: out-of-bounds
__global__ void from_first(int* data) { data[threadIdx.x] = 1; }      //~ warning: out-of-bounds
__global__ void before(int* data, int at) { data[at] = 1; }           //~ error: out-of-bounds
__global__ void shrunk(int* data) { data[threadIdx.x] = 1; }          //~ error: out-of-bounds
__global__ void through(int** table) { (*table)[threadIdx.x] = 1; }   //~ error: out-of-bounds
__global__ void stale(int* data) { data[threadIdx.x] = 1; }           //~ error: use-after-free
__global__ void after_reset(int* data) { data[threadIdx.x] = 1; }     //~ error: use-after-free
__global__ void fresh(int* data) { if (data[0] > 0) data[1] = 1; }    //~ error: uninitialized-read
__global__ void grown(int* data) { if (data[70] > 0) data[1] = 1; }   //~ error: uninitialized-read

int main() {
    int *pool, **table, host[128] = {};
    cudaMalloc(&pool, 8192);
    cudaMalloc(&table, sizeof(int*));
    cudaMemset(pool, 0, 8192);
    auto heap = add_heap(pool, 8192);
    int *first = pool, *weights = pool + 64, *bias = pool + 128, *lone = pool + 1024;

    FIX(if (false))
    cudaMemset(pool, 0, 256);  //~ error: out-of-bounds
    ADD_REGION(heap, first, 256);
    ADD_REGION(heap, weights, 256);  //~ error: out-of-bounds //~ error: uninitialized-read
    ADD_REGION(heap, bias, 256);
    ADD_REGION(heap, lone, 256);  //~ error: out-of-bounds //~ error: use-after-free
    name_region(weights, "weights");
    name_region(bias, "bias");

    FIX(fill<<<1, 64>>>(weights);)
    fresh<<<1, 1>>>(weights);
    into_gap<<<1, PICK(65, 64)>>>(lone);
    into_neighbour<<<1, PICK(65, 64)>>>(weights);
    from_first<<<1, PICK(65, 64)>>>(first);
    before<<<1, 1>>>(lone, PICK(-1, 0));
    cudaMemcpy(table, &lone, sizeof(int*), cudaMemcpyHostToDevice);
    through<<<1, PICK(65, 64)>>>(table);
    cudaMemcpy(weights, host, PICK(260, 256), cudaMemcpyHostToDevice);  //~ error: out-of-bounds
    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
    curandGenerate(generator, (unsigned*)weights, PICK(65, 64));  //~ error: out-of-bounds
    curandDestroyGenerator(generator);

    resize_region(lone, 512);
    FIX(fill<<<1, 128>>>(lone);)
    grown<<<1, 1>>>(lone);
    resize_region(lone, 128);
    shrunk<<<1, PICK(33, 32)>>>(lone);

    REMOVE_REGION(lone);  //~ error: use-after-free
    FIX(ADD_REGION(heap, lone, 128);)
    stale<<<1, 32>>>(lone);
    cudaMemcpy(host, lone, 128, cudaMemcpyDeviceToHost);  //~ error: use-after-free

    nvtxMemHeapReset(nullptr, heap);  //~ error: use-after-free
    FIX(ADD_REGION(heap, bias, 256);)
    after_reset<<<1, 64>>>(bias);

    nvtxMemHeapUnregister(nullptr, heap);
    cudaFree(pool);
    cudaFree(table);
    puts("OK");
}
