// Each program runs the one measurement that its arguments name: NAME [NUMBER].
// Only costs matter here, so the data is zeros and the results are not checked.
#pragma once
#include <cstdlib>
#include <cstring>

struct Choice {
    const char *name;
    int number;

    Choice(int argc, char **argv) : name(argc > 1 ? argv[1] : ""), number(argc > 2 ? atoi(argv[2]) : 0) {}
    bool is(const char *other) const { return strcmp(name, other) == 0; }
};

// Device memory that is in no cache, as after Nsight Compute's flush.
template <class T> T *zeros(size_t count) {
    T *data;
    if (cudaMalloc(&data, count * sizeof(T)) || cudaMemset(data, 0, count * sizeof(T))) exit(1);
    return data;
}

inline int finish() { return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess; }
