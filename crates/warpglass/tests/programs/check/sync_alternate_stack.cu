// A handler on an alternate stack as small as Rust's catches stack overflows, while CUDA memory is still watched.
//@ stdout: OK
//@ also-under: run
//@ also-under: profile
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "support/fix.h"

static thread_local sigjmp_buf recovery;
static thread_local bool was_on_alternate_stack;

static void recover(int) {
    stack_t stack;
    sigaltstack(nullptr, &stack);
    was_on_alternate_stack = stack.ss_flags & SS_ONSTACK;
    siglongjmp(recovery, 1);
}

static void set_handler(int flags) {
    struct sigaction action = {};
    action.sa_handler = recover;
    action.sa_flags = flags;
    sigaction(SIGSEGV, &action, nullptr);
}

// It has room for the kernel's frame and 4 KiB more, above a page that catches an overrun.
static void set_alternate_stack() {
    size_t frame = getauxval(AT_MINSIGSTKSZ), bytes = (frame ? frame : 4096) + 4096;
    char* pages = (char*)mmap(nullptr, 4096 + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, 4096, PROT_NONE);
    stack_t stack = {pages + 4096, 0, bytes};
    if (sigaltstack(&stack, nullptr) != 0) exit(2);
}

static int descend(int depth) {
    volatile char frame[1024];
    frame[0] = depth;
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

__global__ void bump(int* value) { ++*value; }  //~ error: missing-sync

static void* work(void*) {
    set_alternate_stack();
    int* value;
    cudaMallocManaged(&value, sizeof(int));
    *value = 1;
    bump<<<1, 1>>>(value);
    FIX(cudaDeviceSynchronize();)
    volatile int seen = *value;  //~ error: missing-sync
    cudaFree(value);
    if (FIXED_FORM && seen != 2) exit(3);
    if (!sigsetjmp(recovery, 1)) descend(0);
    if (!was_on_alternate_stack) exit(4);
    return nullptr;
}

static void work_on_two_threads() {
    work(nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    pthread_join(thread, nullptr);
}

int main() {
    // The loader binds a function at its first call, which takes more stack than the handler has.
    if (!sigsetjmp(recovery, 1)) recover(0);
    set_handler(SA_ONSTACK);
    work_on_two_threads();

    set_handler(0);
    if (!sigsetjmp(recovery, 1)) *(volatile int*)8 = 1;
    if (was_on_alternate_stack) return 5;

    set_handler(SA_ONSTACK);
    work_on_two_threads();
    puts("OK");
}
