//@ options: --nvcc-flag=-lcuda
//@ also-under: check --threads 2
// `check` tries a launch on all cores, and undoes it if that will not do. The program must never be able to tell.
#include <atomic>
#include <thread>

#include "support/expect.h"
#include "support/mapping.h"

__global__ void count_then_take(int *counts, int *tickets) {
  counts[blockIdx.x * 32 + threadIdx.x] += 1;
  if (blockIdx.x == gridDim.x - 1) counts[blockIdx.x * 32 + threadIdx.x] += atomicAdd(tickets, 0);
}

__global__ void count_then_read(unsigned *counts, unsigned *steps) {
  if (threadIdx.x == 0) counts[blockIdx.x] = 0;
  __syncthreads();
  atomicAdd(&counts[blockIdx.x], 1);
  __syncthreads();
  unsigned taken = 0;
  while (taken < counts[blockIdx.x] - 1) taken++;
  if (threadIdx.x == 0) steps[blockIdx.x] = taken;
}

__global__ void add_beside_the_host(int *sum) {
  for (int round = 0; round < 100; round++) atomicAdd_system(sum, 1);
}

__global__ void add_and_read(int *one_way, int *other_way) {
  atomicAdd(one_way, 1);
  __syncthreads();
  if (threadIdx.x == 0) one_way[1] = *other_way;
}

int word_at(void *address) {
  int word = -1;
  WORKS(cudaMemcpy(&word, address, sizeof word, cudaMemcpyDeviceToHost));
  return word;
}

void stores_are_made_once(int *zeros) {
  count_then_take<<<200, 32>>>(zeros + 1, zeros);
  EQUAL(word_at(zeros + 1), 1);
  EQUAL(word_at(zeros + 200 * 32), 1);
}

void a_block_reads_its_own_atomics(int *words) {
  count_then_read<<<2, 32>>>((unsigned *)words, (unsigned *)words + 2);
  EQUAL(word_at(words + 3), 31);
}

void the_hosts_atomics_are_not_undone() {
  int *sum, added = 0;
  WORKS(cudaMallocHost(&sum, sizeof *sum));
  *sum = 0;
  std::atomic<bool> is_over{false};
  std::thread host([&] {
    for (; !is_over; added++) __atomic_fetch_add(sum, 1, __ATOMIC_RELAXED);
  });
  while (__atomic_load_n(sum, __ATOMIC_RELAXED) == 0) {}
  add_beside_the_host<<<8, 32>>>(sum);
  WORKS(cudaDeviceSynchronize());
  is_over = true;
  host.join();
  EQUAL(*sum - added, 8 * 32 * 100);
  WORKS(cudaFreeHost(sum));
}

void memory_is_one_at_two_addresses() {
  CUmemGenericAllocationHandle memory;
  CUdeviceptr ring;
  WORKS(cuMemCreate(&memory, GRANULE, &PROPERTIES, 0));
  WORKS(cuMemAddressReserve(&ring, 2 * GRANULE, 0, 0, 0));
  for (CUdeviceptr start : {ring, ring + GRANULE}) WORKS(cuMemMap(start, GRANULE, 0, memory, 0));
  WORKS(cuMemSetAccess(ring, 2 * GRANULE, &READ_WRITE, 1));
  WORKS(cudaMemset((void *)ring, 0, 8));
  add_and_read<<<1, 32>>>((int *)ring, (int *)(ring + GRANULE));
  EQUAL(word_at((int *)ring + 1), 32);
  WORKS(cuMemUnmap(ring, 2 * GRANULE));
  WORKS(cuMemRelease(memory));
  WORKS(cuMemAddressFree(ring, 2 * GRANULE));
}

int main() {
  int *words;
  WORKS(cudaMalloc(&words, 1 << 16));
  WORKS(cudaMemset(words, 0, 1 << 16));
  stores_are_made_once(words);
  a_block_reads_its_own_atomics(words);
  the_hosts_atomics_are_not_undone();
  memory_is_one_at_two_addresses();
  WORKS(cudaFree(words));
  return verdict();
}
