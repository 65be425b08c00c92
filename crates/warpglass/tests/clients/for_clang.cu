// The source of for_clang.ptx, which is kept so that the tests need no clang:
//     clang++-19 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -Xclang -target-feature \
//         -Xclang +ptx70 for_clang.cu -o for_clang.ptx
struct Pair {
  int low, high;
};

// Unoptimised code differs most from nvcc's.
__attribute__((device, noinline, optnone)) Pair split(int x) { return {x % 10, x / 10}; }

extern "C" __attribute__((global)) void digits(int *sum) {
  __attribute__((shared)) int tile[64];
  int t = __nvvm_read_ptx_sreg_tid_x();
  Pair pair = split(t);
  tile[t] = pair.low + pair.high;
  __syncthreads();
  __nvvm_atom_add_gen_i(sum, __nvvm_shfl_sync_bfly_i32(~0u, tile[63 - t], 1, 31) * t);
}
