// Lesson 11. A thread's variables live in registers. What cannot goes to local memory, which is as far as global.
//
//   warpglass profile   examples/11_registers.cu
//   warpglass occupancy examples/11_registers.cu many_registers --block 256
//
// Look at: the registers, the spills and the occupancy of each kernel.

#include "course.h"

// Keeps COUNT values alive at once. The loops are unrolled, so every index is a constant, and each element a register.
template <int COUNT>
__device__ void stir(float* data, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float values[COUNT], first = data[i], sum = 0;
#pragma unroll
    for (int k = 0; k < COUNT; k++) values[k] = first + k;
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < COUNT; k++) values[k] += values[(k + 1) % COUNT];
    }
#pragma unroll
    for (int k = 0; k < COUNT; k++) sum += values[k];
    data[i] = sum;
}

// An array is no problem.
__global__ void twenty_floats(float* data, int rounds) { stir<20>(data, rounds); }

// Slow: the same sums, but `step` is known only at run time. Registers have no addresses, so the array moves out.
__global__ void indexed(float* data, int rounds, int step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float values[20], first = data[i], sum = 0;
    for (int k = 0; k < 20; k++) values[k] = first + k;
    for (int round = 0; round < rounds; round++)
        for (int k = 0; k < 20; k++) values[k] += values[(k + step) % 20];
    for (int k = 0; k < 20; k++) sum += values[k];
    data[i] = sum;
}

// The threads of an SM share its 65,536 registers. The more each takes, the fewer warps there are to hide waiting.
__global__ void many_registers(float* data, int rounds) { stir<96>(data, rounds); }

// Slow: room for eight blocks on an SM leaves 32 registers a thread, and the compiler spills the rest.
__global__ void __launch_bounds__(256, 8) squeezed(float* data, int rounds) { stir<96>(data, rounds); }

int main() {
    const int n = 1 << 17, rounds = 4;
    std::vector<float> values = small_numbers(n);
    DeviceArray a(values), b(values), c(values), d(values);
    twenty_floats<<<n / 256, 256>>>(a, rounds);
    indexed<<<n / 256, 256>>>(b, rounds, 1);
    many_registers<<<n / 256, 256>>>(c, rounds);
    squeezed<<<n / 256, 256>>>(d, rounds);
    return verdict(a.to_host() == b.to_host() && c.to_host() == d.to_host());
}
