// Goes to the limit that its first argument names, as far as its second says.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

__device__ __noinline__ unsigned descend(int depth, volatile unsigned* one) {
    if (depth == 0) return 0;
    unsigned below = descend(depth - 1, one);
    return below + *one;
}

__device__ unsigned one = 1;

__global__ void recurse(int depth) { printf("returned from %u calls\n", descend(depth, &one)); }

__global__ void pad(int width) { printf("%*d", width, 1); }

__global__ void chatter() {
    for (;;) printf("and so on\n");
}

static void run_ptx(const std::string& body) {
    std::string ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() {" + body + "}";
    CUmodule module;
    CUfunction kernel;
    cudaFree(nullptr);
    if (cuModuleLoadData(&module, ptx.c_str()) || cuModuleGetFunction(&kernel, module, "k")) return;
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}

int main(int, char** argv) {
    std::string limit = argv[1], text = argv[2];
    long amount = atol(argv[2]);
    if (limit == "calls") recurse<<<1, 1>>>(amount);
    if (limit == "field") pad<<<1, 1>>>(amount);
    if (limit == "output") chatter<<<1, 32>>>();
    if (limit == "scopes") run_ptx(std::string(amount, '{') + std::string(amount, '}'));
    if (limit == "brackets") run_ptx(".reg .b32 x; mov.u32 x, " + std::string(amount, '(') + "1;");
    if (limit == "local") run_ptx(".local .b8 array[" + text + "]; st.local.u8 [array], 1;");
    cudaDeviceSynchronize();
}
