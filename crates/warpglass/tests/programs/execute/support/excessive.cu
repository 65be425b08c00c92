// Goes to the limit that its first argument names, as far as its second says.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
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

// As `ulimit -v` would, at so many MiB above what the process has now.
static void leave_room(long mebibytes) {
    rlim_t pages;
    std::ifstream("/proc/self/statm") >> pages;
    rlim_t bytes = pages * getpagesize() + (mebibytes << 20);
    rlimit limit = {bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
}

static void allocate_all(size_t size) {
    static void* blocks[1 << 20];
    int count = 0;
    leave_room(64);
    while (cudaMalloc(&blocks[count], size) == cudaSuccess) count++;
    printf("%s, ", count ? cudaGetErrorName(cudaGetLastError()) : "none");
    while (count) cudaFree(blocks[--count]);
    printf("then %s\n", cudaGetErrorName(cudaMalloc(blocks, size)));
    recurse<<<1, 1>>>(1);
}

static void create_events_for_ever(long room) {
    recurse<<<0, 1>>>(0);
    printf("so far so good\n");
    leave_room(room);
    for (cudaEvent_t event;;) cudaEventCreate(&event);
}

__device__ volatile int flag;

__global__ void await_flag(int value) {
    while (flag < value) {}
}

__global__ void set_flag(int value) { flag = value; }

static std::atomic<bool> refuses_threads;

// A limit on memory would not do: a thread that has ended leaves its stack to the next.
int pthread_create(pthread_t* thread, const pthread_attr_t* options, void* (*start)(void*), void* data) noexcept {
    if (refuses_threads) return EAGAIN;
    return ((decltype(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, options, start, data);
}

// The first worker thread has started, and no second one can.
static void spin_without_second_thread() {
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
    await_flag<<<1, 1>>>(0);
    cudaDeviceSynchronize();
    refuses_threads = true;
    await_flag<<<1, 1, 0, streams[0]>>>(1);
    set_flag<<<1, 1, 0, streams[1]>>>(1);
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
    if (limit == "allocations") allocate_all(amount);
    if (limit == "events") create_events_for_ever(amount);
    if (limit == "threads") cudaFree(nullptr), refuses_threads = true, recurse<<<1, 1>>>(1);
    if (limit == "streams") spin_without_second_thread();
    cudaDeviceSynchronize();
}
