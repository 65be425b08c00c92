// Lesson 9. Constant memory hands one value to all the lanes of a warp at once, and different values one by one.
//
//   warpglass profile examples/09_constant.cu
//
// Look at: the wavefronts of a request. Both tables are small and read-only, and only one belongs in constant memory.

#include "course.h"

constexpr int TERMS = 64;
__constant__ float constant_table[TERMS];

// A polynomial: at each step all lanes want the same coefficient. From global memory, that is a load each time.
__global__ void polynomial_global(float* data, const float* table) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = data[i] / TERMS, sum = 0;
    for (int k = 0; k < TERMS; k++) sum = sum * x + table[k];
    data[i] = sum;
}

// Fixed: from constant memory, it is an operand of the multiply-add.
__global__ void polynomial_constant(float* data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = data[i] / TERMS, sum = 0;
    for (int k = 0; k < TERMS; k++) sum = sum * x + constant_table[k];
    data[i] = sum;
}

// Slow: in a look-up, each lane wants an entry of its own.
__global__ void look_up_constant(float* data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = constant_table[(int)data[i]];
}

// Fixed: the L1 cache serves them together.
__global__ void look_up_global(float* data, const float* __restrict__ table) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = table[(int)data[i]];
}

int main() {
    const int n = 1 << 19;
    std::vector<float> table = small_numbers(TERMS), values(n);
    for (int i = 0; i < n; i++) values[i] = i % TERMS;
    CHECK(cudaMemcpyToSymbol(constant_table, table.data(), sizeof constant_table));

    DeviceArray global_table(table), a(values), b(values), c(values), d(values);
    polynomial_global<<<n / 256, 256>>>(a, global_table);
    polynomial_constant<<<n / 256, 256>>>(b);
    look_up_constant<<<n / 256, 256>>>(c);
    look_up_global<<<n / 256, 256>>>(d, global_table);
    return verdict(a.to_host() == b.to_host() && c.to_host() == d.to_host() && d.to_host()[TERMS + 5] == 5);
}
