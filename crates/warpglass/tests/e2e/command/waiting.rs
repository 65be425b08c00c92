//! Kernels that wait for the host, in ways that depend on who gets the turn.

use crate::support::{Finish, Project, trials};

trials![waits_end_and_deadlocks_are_told];

const PROGRAM: &str = r#"
#include <pthread.h>
#include <string.h>
#include <unistd.h>
__global__ void spin(volatile int* flag) { while (*flag == 0) {} }
__global__ void work(volatile int* flag, int* rounds) { while (*flag == 0) atomicAdd(rounds, 1); }
void* synchronise(void*) { return (void*)cudaDeviceSynchronize(); }
int main(int, char** arguments) {
    int *flag, *rounds;
    cudaStream_t streams[2];
    cudaMallocHost(&flag, 4);
    cudaMallocHost(&rounds, 8);
    *flag = rounds[0] = rounds[1] = 0;
    for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
    if (strcmp(arguments[1], "fill") == 0) {
        work<<<1, 64, 0, streams[0]>>>(flag, rounds);
        cudaMemsetAsync(flag, 1, 4, streams[1]);
    } else if (strcmp(arguments[1], "two") == 0) {
        for (int side = 0; side < 2; side++) work<<<1, 1, 0, streams[side]>>>(flag, rounds + side);
    } else {
        spin<<<1, 1>>>(flag);
    }
    if (strcmp(arguments[1], "never") == 0) {
        pthread_t other;
        pthread_create(&other, nullptr, synchronise, nullptr);
        synchronise(nullptr);
        return pthread_join(other, nullptr);
    }
    usleep(100000);
    *(volatile int*)flag = 1;
    cudaFreeHost(flag);
    cudaFreeHost(rounds);
}
"#;

fn waits_end_and_deadlocks_are_told() {
    let project = Project::new();
    project.write("waits.cu", PROGRAM).warpglass("nvcc -G -g waits.cu -o waits").finish().exits(0);
    for mode in ["run", "check", "profile"] {
        let run = |arguments: &str| project.warpglass(&format!("{mode} {arguments}")).finish();
        // The kernel sleeps while the host does.
        run("--max-instructions 1000 ./waits one").exits(0);
        // Each one's work is news to the other, and the host must still get its turn.
        run("./waits two").exits(0);
        // Both threads wait in a call, so there is nobody to give time to.
        run("./waits never").exits(1).says("error[deadlock]").never_says("other threads");
    }
    let [interpreted, compiled] = ["interpreter", "jit"].map(|engine| {
        project.warpglass(&format!("profile --json report.json --engine {engine} ./waits fill")).finish().exits(0);
        project.report()["launches"].clone()
    });
    assert_eq!(interpreted, compiled, "both engines give way after the same round");
}
