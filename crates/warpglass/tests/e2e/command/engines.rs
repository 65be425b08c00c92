//! The choice of engine, LLVM's absence, and the cache of machine code.

use std::fs;
use std::process::Command;

use crate::support::{Finish, Project, real_nvcc, trials};

trials![machine_code_is_cached_and_not_needed, a_short_program_has_machine_code_after_its_second_run];

/// Two hot kernels, and on request a wild store on line 7 or an endless loop on line 8.
const HOT: &str = r#"#include <cstdio>
template <int N> __global__ void sum(int* data, char mode) {
    __shared__ int tile[64];
    int total = 0, t = threadIdx.x;
    for (int i = 0; i < 300; i++) { tile[t] = i * N; __syncthreads(); if (t % 3) total += tile[63 - t]; __syncthreads(); }
    data[blockIdx.x * 64 + t] = total;
    if (mode == 'w' && blockIdx.x == 9) data[t + (1 << 26)] = 1;
    while (mode == 'e') data[t] += total;
}
int main(int count, char** arguments) {
    int* data;
    cudaMallocManaged(&data, 200 * 64 * sizeof(int));
    sum<1><<<200, 64>>>(data, count > 1 ? arguments[1][0] : 0);
    sum<2><<<200, 64>>>(data, 0);
    if (cudaDeviceSynchronize() == cudaSuccess) printf("total=%d\n", data[200 * 64 - 2]);
    cudaFree(data);
}
"#;

fn machine_code_is_cached_and_not_needed() {
    let project = Project::new();
    project.write("hot.cu", HOT);
    let run = |options: &str| -> Command {
        let mut command = project.warpglass(&format!("run hot.cu {options}"));
        command.env("WARPGLASS_CACHE", project.path("cache")).env("WARPGLASS_NVCC", real_nvcc());
        command
    };
    let without_llvm = |options| run(options).env("WARPGLASS_LLVM", "none").finish();
    without_llvm("--engine jit").exits(125).says("--engine jit").says("WARPGLASS_LLVM");
    without_llvm("--engine interpreter").exits(0).prints("total=89700").never_says("interpreted");
    let endless = without_llvm("--timeout 1 -- endless");
    assert_eq!(endless.exits(124).stderr.matches("kernels are interpreted").count(), 1);

    let before = project.listing("cache/entries");
    run("--engine jit").finish().exits(0).prints("total=89700");
    without_llvm("--timeout 1 -- endless").exits(124).never_says("interpreted");
    let added: Vec<_> = project.listing("cache/entries").into_iter().filter(|name| !before.contains(name)).collect();
    // Two kernels, and the note that names them.
    assert_eq!(added.len(), 3);
    for path in added.iter().map(|name| project.path("cache/entries").join(name)) {
        let mut bytes = fs::read(&path).unwrap();
        bytes[100] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    without_llvm("--timeout 1 -- endless").exits(124).says("interpreted");
    run("--engine jit").finish().exits(0).prints("total=89700");

    run("--engine jit -- wild").finish().exits(1).says("out-of-bounds").says("hot.cu:7").says("block (9,0,0)");
    run("--engine jit --timeout 1 -- endless").finish().exits(124).says("hot.cu:8");
    run("--engine jit --max-instructions 1e5").finish().exits(124);
}

/// The argument is the number of blocks. One is far from making the kernel hot.
const SHORT: &str = r#"#include <cstdlib>
__global__ void unused(int* data) { *data = 1; }
__global__ void sum(int* data) {
    #pragma unroll 1
    for (int i = 0; i < 100; i++) data[blockIdx.x * blockDim.x + threadIdx.x] += i % 7 * threadIdx.x;
}
int main(int, char** arguments) {
    int* data;
    cudaMalloc(&data, 1 << 20);
    sum<<<atoi(arguments[1]), 256>>>(data);
    return cudaDeviceSynchronize();
}
"#;

fn a_short_program_has_machine_code_after_its_second_run() {
    let project = Project::new();
    project.write("short.cu", SHORT);
    let run = |blocks: u32| {
        let mut command = project.warpglass(&format!("run short.cu -- {blocks}"));
        command.env("WARPGLASS_CACHE", project.path("cache")).env("WARPGLASS_NVCC", real_nvcc());
        command
    };
    let starts_in_machine_code = |folder: &str| {
        run(1).env("WARPGLASS_LLVM", "none").env("WARPGLASS_DUMP_LLVM", project.path(folder)).finish().exits(0);
        project.path(folder).exists()
    };
    assert!(!starts_in_machine_code("first"));
    run(400).finish().exits(0);
    run(400).finish().exits(0);
    assert!(starts_in_machine_code("last"));
    assert_eq!(project.listing("last").len(), 1);
}
