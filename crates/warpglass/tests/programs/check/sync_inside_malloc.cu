// The host touches managed memory too early, from inside its own allocator. Our handler must not call that again.
//@ stdout: OK
#include <cstdio>
#include <cstdlib>

extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void*);
}

static thread_local bool is_inside;
static thread_local volatile int* statistics;

struct Lock {
  Lock() {
    if (is_inside) {
      is_inside = false;
      abort();
    }
    is_inside = true;
    if (statistics) *statistics += 1;  //~ error: missing-sync
  }
  ~Lock() { is_inside = false; }
};

#ifndef __CUDA_ARCH__
extern "C" {
void* malloc(size_t bytes) noexcept { return Lock(), __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) noexcept { return Lock(), __libc_calloc(count, bytes); }
void* realloc(void* block, size_t bytes) noexcept { return Lock(), __libc_realloc(block, bytes); }
void* memalign(size_t alignment, size_t bytes) noexcept { return Lock(), __libc_memalign(alignment, bytes); }
void free(void* block) noexcept { Lock(), __libc_free(block); }
}
#endif

__global__ void clear(int* count) { *count = 0; }

int main() {
  int* count;
  cudaMallocManaged(&count, sizeof(int));
  clear<<<1, 1>>>(count);
  statistics = count;
  void* volatile block = malloc(1);
  statistics = nullptr;
  free(block);
  cudaFree(count);
  puts("OK");
}
