// What the lessons share: error checking, copies, and a verdict. Lesson 2 spells these out.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// Ends the program, naming the line, if a CUDA call fails.
#define CHECK(call)                                                                      \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status));      \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

// Whether the program was started as `warpglass ... FILE -- name`.
inline bool asked_for(const char* name, int argc, char** argv) { return argc > 1 && strcmp(argv[1], name) == 0; }

// Small whole numbers, whose sums are exact in any order.
inline std::vector<float> small_numbers(size_t count) {
    std::vector<float> numbers(count);
    float* next = numbers.data();
    for (size_t i = 0; i < count; i++) *next++ = i % 7;
    return numbers;
}

// An array of floats in device memory, which is freed when it goes out of scope. A kernel takes it as a pointer.
// Its copies go through pinned memory, for the reason that lesson 15 gives.
class DeviceArray {
public:
    explicit DeviceArray(size_t count) : count(count) { CHECK(cudaMalloc(&data, bytes())); }
    explicit DeviceArray(const std::vector<float>& values) : DeviceArray(values.size()) {
        copy(data, values.data(), values.data());
    }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data); }

    operator float*() const { return data; }

    // Waits for the kernels, and fetches the values.
    std::vector<float> to_host() const {
        CHECK(cudaGetLastError());
        std::vector<float> values(count);
        copy(values.data(), data, values.data());
        return values;
    }

private:
    size_t bytes() const { return count * sizeof(float); }

    void copy(float* to, const float* from, const float* host) const {
        CHECK(cudaHostRegister(const_cast<float*>(host), bytes(), cudaHostRegisterDefault));
        CHECK(cudaMemcpy(to, from, bytes(), cudaMemcpyDefault));
        CHECK(cudaHostUnregister(const_cast<float*>(host)));
    }

    float* data;
    size_t count;
};

// Prints how long some work takes. Under `warpglass profile` that is an estimate for the modelled GPU.
template <class Work>
void timed(const char* name, Work work) {
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    work();
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    printf("%-28s %6.0f µs\n", name, 1000 * milliseconds);
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
}

// The last line of output, and the exit status.
inline int verdict(bool is_right) {
    puts(is_right ? "OK" : "WRONG");
    return !is_right;
}
