//! What `check` says that it could not judge, on the host's side and between grids.

use crate::support::{Finish, Project, items, trials};

trials![each_limit_is_listed_only_where_it_is_reached];

const PROGRAM: &str = r#"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
__global__ void child() {}
__global__ void parent(int* data, int rounds) {
    for (int round = 0; round < rounds; round++) data[threadIdx.x] = round;
    if (threadIdx.x == 0) child<<<1, 1>>>();
}
__global__ void endless(int* unwritten) {
    for (int value = *unwritten; ; value++) __match_any_sync(~0u, value + threadIdx.x);
}
int* device;
void upload(const void* from, size_t bytes) { cudaMemcpy(device, from, bytes, cudaMemcpyHostToDevice); }
void* freed(size_t bytes) { void* volatile block = malloc(bytes); free(block); return block; }
void from_heap(size_t bytes) { void* block = malloc(bytes); upload(block, 64); free(block); }
int main(int, char** arguments) {
    auto is = [&](const char* name) { return strcmp(arguments[1], name) == 0; };
    int scalar = 0, array[16] = {};
    cudaMalloc(&device, 4096);
    if (is("ordinary")) {
        upload(&scalar, sizeof scalar);
        upload("a literal", 10);
        for (int round = 0; round < 20; round++) from_heap(40 << 20);
        parent<<<1, 32>>>(device, 1);
    }
    if (is("array")) upload(array, sizeof array);
    if (is("literal")) upload("a literal", 12);
    if (is("mapped")) upload(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 64);
    if (is("stale")) {
        void* first = freed(1 << 20);
        for (int round = 0; round < 20; round++) freed(40 << 20);
        upload(first, 64);
    }
    if (is("flood")) {
        void* first = freed(64);
        for (int round = 0; round < 16384; round++) freed(32);
        void* newer = malloc(64);
        upload(first, 64);
        free(newer);
    }
    if (is("parent")) parent<<<1, 1024>>>(device, 4097);
    if (is("endless")) endless<<<1, 32>>>(device);
    for (int round = 0; is("allocations") && round < 1100; round++) {
        void* large;
        cudaMalloc(&large, 15ull << 30);
        cudaFree(large);
    }
    cudaFree(device);
}
"#;

fn each_limit_is_listed_only_where_it_is_reached() {
    let project = Project::new();
    project.write("limits.cu", PROGRAM).warpglass("nvcc -G -rdc=true limits.cu -o limits").finish().exits(0);
    let cases = [
        ("./limits ordinary", 0, ""),
        ("--strict ./limits ordinary", 0, "undescribed-frame"),
        ("./limits array", 0, "undescribed-frame"),
        ("./limits literal", 0, "unknown-buffer"),
        ("./limits mapped", 0, "unknown-buffer"),
        ("./limits stale", 1, ""),
        ("./limits flood", 0, "reused-host-memory"),
        ("./limits parent", 0, "long-parent"),
        ("--timeout 2 --engine interpreter ./limits endless", 124, "timeout undecided-launch"),
        ("./limits allocations", 0, "reused-addresses"),
    ];
    for (command, status, expected) in cases {
        project.warpglass(&format!("check --json report.json {command}")).finish().exits(status);
        let report = project.report();
        let reasons: Vec<_> = items(&report["unchecked"]).filter_map(|gap| gap["reason"].as_str()).collect();
        assert_eq!(reasons.join(" "), expected, "{command}");
    }
}
