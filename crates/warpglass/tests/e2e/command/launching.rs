//! `warpglass launch`. NumPy's own files, and the manual's examples, are tested in `python/tests/`.

use crate::support::{Finish, Outcome, Project, items, trials};

trials![
    kernels_run_on_every_sort_of_argument,
    a_template_is_instantiated_and_checked,
    ptx_needs_no_toolkit,
    what_does_not_fit_is_named,
    help_asks_for_no_host_code,
    mismatches_are_drawn_and_lead_to_the_debugger,
    the_debugger_is_asked_about_the_wrong_element_of_any_buffer,
];

const KERNELS: &str = r#"#include <cuda_fp16.h>
#include <cstdio>
__global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
__constant__ float factors[2];
struct Matrix { short width; float* elements; };
__global__ void scale(Matrix m, __half bias, const int* optional) {
    extern __shared__ float row[];
    row[threadIdx.x] = m.elements[blockIdx.y * m.width + threadIdx.x] * factors[blockIdx.y];
    m.elements[blockIdx.y * m.width + threadIdx.x] = row[threadIdx.x] + float(bias);
    if (!optional && blockIdx.y + threadIdx.x == 0) printf("null\n");
}
extern "C" __global__ void number(unsigned* out, size_t n) { if (threadIdx.x < n) out[threadIdx.x] = threadIdx.x; }
"#;

/// `spin` never ends. `fill` stores `value` at `out[threadIdx.x]`.
const PTX: &str = ".version 8.0\n.target sm_75\n.address_size 64
.entry spin() { .reg .b64 %n; mov.b64 %n, 0; again: add.s64 %n, %n, 1; bra again; }
.entry fill(.param .u64 out, .param .b32 value) {
    .reg .b32 %r; .reg .b64 %p;
    ld.param.u64 %p, [out]; mov.u32 %r, %tid.x; mad.wide.u32 %p, %r, 4, %p;
    ld.param.b32 %r, [value]; st.global.b32 [%p], %r; ret;
}";

fn launch(project: &Project, arguments: &str) -> Outcome {
    project.warpglass(&format!("launch {arguments} --json report.json")).finish()
}

fn kernels_run_on_every_sort_of_argument() {
    let project = Project::new();
    project.write("k.cu", KERNELS);
    let refusal = project.warpglass("run k.cu").finish();
    let suggested: Vec<_> = refusal.exits(125).stderr.split("warpglass launch ").skip(1).map(str::trim).collect();
    assert!(suggested[1].starts_with("k.cu scale --grid 2,2 --block 16,16 --shared "), "{suggested:?}");
    launch(&project, suggested[0]).exits(0).prints("y: f32[1024] = [0.");

    let saxpy = |rest: &str| launch(&project, &format!("k.cu saxpy --grid 4 --block 256 --arg 1e3 --arg -2 {rest}"));
    let outcome = saxpy("--arg f32[1000]=count --arg f32[1000]=1 --save y.npy");
    assert_eq!(
        outcome.exits(0).stdout,
        "y: f32[1000] = [1.0, -1.0, -3.0, -5.0, ..., -1991.0, -1993.0, -1995.0, -1997.0]\n"
    );
    saxpy("--arg f32[1000]=count --arg f32[1000]=1.001 --expect y.npy --atol 0.01").exits(0).says("`y` is as expected");
    saxpy("--arg f32[1000]=count --arg f32[1000]=1.001 --expect 3=y.npy").exits(1).says("y[0] is 1.001, not 1.0");
    assert_eq!(project.report()["status"], "program-failed");
    saxpy("--arg y.npy --arg @x --print 2").exits(0).prints("[-1.0, 1.0, 3.0, 5.0, 7.0,");
    saxpy("--arg f32[1000] --arg y.npy").exits(0).says("the kernel changed no buffer");
    let [once, again, other] =
        [1, 1, 2].map(|seed| saxpy(&format!("--arg f32[1000]=random --arg f32[1000] --seed {seed}")).stdout);
    assert!(once == again && once != other, "{once}{again}{other}");

    saxpy("--arg f32[1000000] --arg f32[1000] --profile --deny pageable-copy").exits(0);
    let report = project.report();
    assert_eq!(
        items(&report["launches"][0]["accesses"]).map(|access| access["sectors"].as_u64().unwrap()).sum::<u64>(),
        375
    );
    assert_eq!(items(&report["transfers"]).chain(items(&report["hints"])).count(), 0);

    let matrix = "--arg '{i16=2,f32[2,2]=count}' --arg 0.5 --arg null --variable factors=f32[2]=10,100";
    let outcome = launch(&project, &format!("k.cu scale --grid 1,2 --block 2 --shared 100K {matrix}"));
    assert_eq!(outcome.exits(0).stdout, "null\nm.1: f32[2,2] =\n[[0.5, 10.5],\n [200.5, 300.5]]\n");
    launch(&project, "k.cu number --block 4 --arg i32[4]=unset --arg 3").exits(0).prints("[0, 1, 2, -1]");

    saxpy("--arg f32[1000]").exits(125).says("`saxpy(int n, float a, float const* x, float* y)`");
    saxpy("--arg f32[1000] --arg f64[1000]").exits(125).says("`float* y` cannot take a buffer of f64");
    launch(&project, "k.cu number --block 1 --arg y.npy --arg 1").exits(125).says("'u32[]=FILE.npy' converts");
    launch(&project, "k.cu number --block 1 --arg 1 --arg 1").exits(125).says("number(unsigned* out, size_t n)");
    launch(&project, "k.cu --block 1").exits(125).says("name one of `saxpy`, `scale`, `number`");
}

fn a_template_is_instantiated_and_checked() {
    let project = Project::new();
    let source = "namespace lab { template <class T, unsigned N> __global__ void last(T* out, T* spare) {\n\
                  *out = N; // warpglass: allow same-value-race\n} }";
    project.write("my kernels/last.cuh", source);
    let command = "'my kernels/last.cuh' 'lab::last<short,7>' --block 64 --arg i16[1] --arg i16[8]=unset --check";
    let outcome = launch(&project, &format!("{command} --expect out=7"));
    outcome.exits(0).says("the kernel does not write all of `spare`").says("checked 1 launch: 1 warning, 1 allowed");
    launch(&project, &format!("{command} --no-allow --deny same-value-race")).exits(1).says("my kernels/last.cuh:2");
}

fn mismatches_are_drawn_and_lead_to_the_debugger() {
    let project = Project::new();
    project.write("k.ptx", PTX);
    let shape = "k.ptx fill --block 29 --arg 'i32[4,8]' --arg 'i32=7'";
    let outcome = launch(&project, &format!("{shape} --quiet --expect out=7 --html page.html"));
    let command = format!("warpglass debug -e 'why ((int*)out)[29]' launch {shape}");
    let drawing = "0-2  ........\n           3  .....###\n";
    outcome.exits(1).says("all in the last row of the last 3 columns").says(drawing).says(&format!("{command}\n"));

    let mismatch = &project.report()["mismatches"][0];
    assert_eq!((&mismatch["wrong"], &mismatch["first"]), (&3.into(), &29.into()));
    assert_eq!(mismatch["debug_command"], command);
    assert_eq!(mismatch["map"]["wrong"][3], serde_json::json!([0, 0, 0, 0, 0, 1, 1, 1]));
    assert!(std::fs::read_to_string(project.path("page.html")).unwrap().contains("why ((int*)out)[29]"));
}

fn the_debugger_is_asked_about_the_wrong_element_of_any_buffer() {
    let project = Project::new();
    let source = "struct Pair { float x, y; };
        __device__ float2 table[8];
        __global__ void scalars(float* __restrict__ out) { if (threadIdx.x == 3) out[9] = 7; }
        __global__ void vectors(float4* out) { if (threadIdx.x == 3) out[2].y = 7; }
        __global__ void structs(Pair* out) { if (threadIdx.x == 3) out[4].y = 7; }
        __global__ void rows(float (*out)[4]) { if (threadIdx.x == 3) out[2][1] = 7; }
        __global__ void variable() { if (threadIdx.x == 3) table[4].y = 7; }";
    project.write("k.cu", source).warpglass("nvcc -ptx k.cu").finish().exits(0);
    for (arguments, element) in [
        ("k.cu scalars --arg f32[16] --expect out=0", "out[9]"),
        ("k.cu vectors --arg f32[16] --expect out=0", "((float*)out)[9]"),
        ("k.cu structs --arg f32[16] --expect out=0", "((float*)out)[9]"),
        ("k.cu rows --arg f32[4,4] --expect out=0", "((float*)out)[9]"),
        ("k.cu variable --variable table=f32[16] --expect table=0", "((float*)&table)[9]"),
        ("k.ptx scalars --arg f32[16] --expect arg0=0", "((float*)arg0)[9]"),
    ] {
        launch(&project, &format!("{arguments} --block 4")).exits(1);
        let report = project.report();
        let command = report["mismatches"][0]["debug_command"].as_str().unwrap();
        let answer = project.warpglass(command.strip_prefix("warpglass ").unwrap()).finish();
        answer.prints(&format!("{element} = 7, stored at")).prints("by thread (3,0,0)");
    }
}

fn ptx_needs_no_toolkit() {
    let project = Project::new();
    project.write("k.ptx", format!("\u{feff}{}", PTX.replace('\n', "\r\n")));
    for mode in ["", "--check", "--profile"] {
        let mut command =
            project.warpglass(&format!("launch k.ptx fill --block 512 --arg f32[512] --arg f32=2 {mode}"));
        command.env_clear().env("PATH", "/nowhere").env("WARPGLASS_CACHE", project.path("cache"));
        command.finish().exits(0).prints("out: f32[512] = [2.0, 2.0,");
    }
}

fn what_does_not_fit_is_named() {
    let project = Project::new();
    project.write("k.ptx", PTX).write("bad.ptx", "__global__ void k() {}").write("k.txt", PTX);
    let fill = "k.ptx fill --block 1 --arg i32[1] --arg i32=1";
    for (arguments, exit, status, message) in [
        ("k.ptx fill --block 1 --arg i32[1] --arg 1", 125, "tool-error", "give the value a type"),
        ("k.ptx fill --block 1 --arg i32[2]=1,2,3 --arg i32=1", 125, "tool-error", "i32[2] was given 3 values"),
        ("k.ptx fill --block 1 --arg f64[1e15]=count --arg i32=1", 125, "tool-error", "does not fit the device"),
        ("k.ptx fill --block 1 --arg absent.npy --arg i32=1", 125, "tool-error", "absent.npy cannot be read"),
        ("k.ptx fill --block 1 --arg null --arg i32=1", 1, "findings", "null pointer"),
        ("k.ptx fill --block 1 --arg null --arg i32=1 --allow out-of-bounds", 1, "program-failed", "a launch failed"),
        (&format!("{fill} --expect in=1"), 125, "tool-error", "there is no buffer `in`"),
        (&format!("{fill} --expect 0.5"), 125, "tool-error", "which i32 cannot hold"),
        (&format!("{fill} --variable n=i32=1"), 125, "tool-error", "variable `n`"),
        (&format!("{fill} --shared 1M"), 1, "findings", "bytes of dynamic shared memory"),
        (&format!("{fill} --grid 100000 --cooperative"), 1, "findings", "blocks at once"),
        ("k.ptx full --block 1", 125, "tool-error", "there are `spin`, `fill`"),
        ("k.ptx spin --block 1 --max-instructions 1e5", 124, "timeout", "warp instructions"),
        ("k.ptx spin --block 1 --timeout 0.05", 124, "timeout", "did not end within"),
        ("bad.ptx --block 1", 125, "compile-error", "the PTX is not valid"),
        ("k.txt --block 1", 125, "tool-error", "neither CUDA source nor PTX"),
        ("absent.cu --block 1", 125, "tool-error", "absent.cu does not exist"),
    ] {
        launch(&project, arguments).exits(exit).says(message);
        assert_eq!(project.report()["status"], status, "{arguments}");
    }
    launch(&project, &format!("{fill} --save k.ptx")).exits(125).says("must end in .npy");
    project.warpglass("launch --json k.ptx fill --block 1").finish().exits(125).says("would overwrite a source");
    project.warpglass("run k.ptx").finish().exits(125).says("`warpglass launch`");
}

fn help_asks_for_no_host_code() {
    let source = "__constant__ int fixed;
        __global__ void twice(int* data) { *data *= 2; }
        __global__ void total(int* sum) { if (blockIdx.x) *sum = 0; else atomicAdd(sum, 1); }
        __global__ void stage() { extern __shared__ int tile[]; tile[threadIdx.x] = 1; }
        __global__ void hoard(int at) { char all[600000]; all[at] = 1; }
        __global__ void change() { *(volatile int*)&fixed = 1; }";
    let project = Project::new();
    project.write("k.cu", source);
    for (arguments, help) in [
        ("twice --block 1 --arg i32[1]=unset", "the buffer starts `unset`"),
        ("total --grid 2 --block 1 --arg i32[1]", "its first value with `--arg`"),
        ("stage --block 32 --shared 32", "with `--shared`"),
        ("stage --block 2000", "a smaller `--block`"),
        ("stage --block 32 --shared 128 --grid 100000 --cooperative", "a smaller `--grid`"),
        ("hoard --block 1 --arg 0", "pass a buffer instead"),
        ("change --block 1", "set it with `--variable`"),
    ] {
        launch(&project, &format!("k.cu {arguments} --check")).exits(1).says(help);
        let finding = &project.report()["findings"][0];
        assert!(!format!("{} {}", finding["help"], finding["notes"]).contains("`cuda"), "{finding}");
    }
}
