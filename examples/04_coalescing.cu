// Lesson 4. Global memory moves in aligned sectors of 32 bytes. A warp pays for each sector that its lanes touch.
//
//   warpglass profile examples/04_coalescing.cu
//
// Look at: what a request costs beside its ideal. All three kernels load one float a thread.

#include "course.h"

struct Particle {
    float x, y, z, vx, vy, vz, mass, charge;
};

// Slow: in an array of structs, the masses lie 32 bytes apart, so each lane has a sector to itself.
__global__ void from_structs(const Particle* particles, float* weights) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    weights[i] = 10 * particles[i].mass;
}

// Fixed: with an array for each field, 32 lanes fill four sectors.
__global__ void from_array(const float* masses, float* weights) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    weights[i] = 10 * masses[i];
}

// Nearly as good: one float further on, they reach into a fifth.
__global__ void shifted(const float* masses, float* weights) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    weights[i] = 10 * masses[i + 1];
}

int main() {
    const int n = 1 << 20, fields = sizeof(Particle) / sizeof(float);
    std::vector<float> masses = small_numbers(n), structs(fields * n), padded(n + 1), expected(n);
    for (int i = 0; i < n; i++) {
        structs[fields * i + offsetof(Particle, mass) / sizeof(float)] = padded[i + 1] = masses[i];
        expected[i] = 10 * masses[i];
    }

    DeviceArray in_structs(structs), in_array(masses), in_padded(padded), a(n), b(n), c(n);
    from_structs<<<n / 256, 256>>>((Particle*)(float*)in_structs, a);
    from_array<<<n / 256, 256>>>(in_array, b);
    shifted<<<n / 256, 256>>>(in_padded, c);
    return verdict(a.to_host() == expected && b.to_host() == expected && c.to_host() == expected);
}
