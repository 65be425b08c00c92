// Ends in the way that its argument names.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void wild(int* data) { data[1 << 26] = 1; }

__global__ void spin(volatile int* data) {
    for (;;) data[0] += 1;
}

int main(int, char** argv) {
    std::string end = argv[1];
    int* data;
    cudaMalloc(&data, sizeof(int));
    if (end == "spin") {
        spin<<<1, 1>>>(data);
        FILE* file = fopen("pid", "w");
        fprintf(file, "%d\n", getpid());
        fclose(file);
        return cudaDeviceSynchronize();
    }
    wild<<<1, 1>>>(data);
    if (end == "leave-queued") return 0;
    cudaDeviceSynchronize();
    if (end == "crash") *(volatile int*)nullptr = 1;
    if (end == "abort") abort();
    if (end == "kill") raise(SIGKILL);
    if (end == "fork" && fork() != 0) wait(nullptr);
}
