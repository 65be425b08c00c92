//! Other people's libraries, unmodified and with no variable set by hand. The programs are in `tests/clients/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Finish, Outcome, Project, items, real_nvcc, trials};

trials![
    cudarc_runs,
    cudarc_is_checked,
    tinygrad_runs,
    tinygrad_is_checked,
    cuda_core_runs,
    cuda_core_is_checked,
    numba_runs,
    numba_is_checked,
    a_program_linked_to_nvrtc_runs_by_itself,
    nvrtc_is_found_where_the_linker_has_dropped_it,
    a_program_from_cuda_12_runs_ptx_from_clang,
];

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// A Python environment with pinned packages, which are installed once for each build folder.
fn environment(name: &str, requirements: &str) -> PathBuf {
    let home = Path::new(SCRATCH).join(name);
    let wanted = home.join("wanted.txt");
    let installed = home.join("installed.txt");
    let lock = fs::File::create(home.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !fs::read_to_string(&installed).is_ok_and(|found| found == requirements) {
        Command::new("python3").args(["-m", "venv", "--clear", "--without-pip"]).arg(&home).finish().exits(0);
        fs::write(&wanted, requirements).unwrap();
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "--python"]).arg(home.join("bin/python"));
        pip.args(["install", "--no-deps", "--no-compile", "-r"]).arg(&wanted).finish().exits(0);
        fs::rename(wanted, installed).unwrap();
    }
    home
}

/// How a client ended, and what was found.
fn under(mode: &str, client: impl FnOnce(&mut Command) -> &mut Command) -> (Outcome, Vec<Value>) {
    // The clients use the toolkit's NVRTC and NVVM.
    real_nvcc();
    let project = Project::new();
    let outcome = client(&mut project.warpglass(&format!("{mode} --json report.json"))).finish();
    (outcome, items(&project.report()["findings"]).cloned().collect())
}

fn python(mode: &str, client: &str, arguments: &[&str]) -> (Outcome, Vec<Value>) {
    let python = environment("clients", include_str!("../../clients/requirements.txt")).join("bin/python");
    under(mode, |command| command.arg(python).arg(format!("{PROGRAMS}/with_{client}.py")).args(arguments))
}

fn cargo_test(mode: &str, test: &str) -> (Outcome, Vec<Value>) {
    let manifest = format!("{PROGRAMS}/cudarc/Cargo.toml");
    let target = format!("{SCRATCH}/cudarc");
    let arguments = ["cargo", "test", "--locked", "--manifest-path", &manifest, "--target-dir", &target, test];
    under(mode, |command| command.args(arguments))
}

/// There is one finding, of this kind, and among its places is a line with each of the texts.
#[track_caller]
fn finds((outcome, findings): &(Outcome, Vec<Value>), kind: &str, texts: &[&str]) {
    assert_eq!(findings.iter().map(|finding| &finding["kind"]).collect::<Vec<_>>(), [kind], "{}", outcome.transcript());
    let line = |place: &Value| {
        let source = fs::read_to_string(place["file"].as_str()?).ok()?;
        Some(source.lines().nth(place["line"].as_u64()? as usize - 1)?.to_owned())
    };
    let lines: Vec<_> = items(&findings[0]["locations"]).filter_map(line).collect();
    assert!(texts.iter().all(|text| lines.iter().any(|line| line.contains(text))), "{}", outcome.transcript());
    outcome.exits(1);
}

fn cudarc_runs() {
    cargo_test("run", "right").0.exits(0).prints("1 passed");
}

fn cudarc_is_checked() {
    finds(&cargo_test("check", "buggy"), "out-of-bounds", &["// the bug", "alloc_zeros"]);
}

fn tinygrad_runs() {
    assert_eq!(python("run", "tinygrad", &[]).0.exits(0).prints("OK").stderr, "");
}

fn tinygrad_is_checked() {
    finds(&python("check", "tinygrad", &["buggy"]), "uninitialized-read", &["*3.0f", "Tensor.empty"]);
}

fn cuda_core_runs() {
    assert_eq!(python("run", "cuda_core", &[]).0.exits(0).prints("OK").stderr, "");
}

fn cuda_core_is_checked() {
    finds(&python("check", "cuda_core", &["buggy"]), "out-of-bounds", &["// the bug", "device.allocate"]);
}

/// nvJitLink is installed beside it, and would make machine code if it were found.
fn numba_runs() {
    assert_eq!(python("run", "numba", &[]).0.exits(0).prints("OK").stderr, "");
}

fn numba_is_checked() {
    let result = python("check", "numba", &["buggy"]);
    finds(&result, "data-race", &["# the bug"]);
    result.0.says("__main__::reverse<<<(128,1,1), (64,1,1)>>>, launched at with_numba.py:");
}

fn a_program_linked_to_nvrtc_runs_by_itself() {
    let script = r#"eval "$("$WARPGLASS" env)"; gcc "$SOURCE" $LDFLAGS -lnvrtc -lcuda"#;
    let project = Project::new();
    project.shell(script).env("SOURCE", format!("{PROGRAMS}/with_nvrtc.c")).finish().exits(0);
    project.command(project.path("a.out")).finish().exits(0).prints("11");
    project.warpglass("check ./a.out").finish().exits(0).prints("11").says("no findings");
}

/// The program calls only those of its functions that we stand in front of.
fn nvrtc_is_found_where_the_linker_has_dropped_it() {
    let source = format!("{}/tests/hardware/compiled.cu", env!("CARGO_MANIFEST_DIR"));
    let project = Project::new();
    for way in ["ptx", "cubin", "link"] {
        let outcome = project.warpglass("check -lcuda -lnvrtc").args([&source, "--", way]).finish();
        outcome.exits(1).prints("OK").says("error[out-of-bounds]").says("values[threadIdx.x] = 5;");
    }
}

/// CUDA 12 has no wheel of nvcc, so the program is plain C.
fn a_program_from_cuda_12_runs_ptx_from_clang() {
    let script = r#"eval "$("$WARPGLASS" env)"; old=$(echo "$OLD"/lib/python*/site-packages/nvidia/cuda_runtime)
        gcc -w -c -I"$old/include" "$PROGRAMS/with_cuda_12.c"
        gcc with_cuda_12.o "$old/lib/libcudart.so.12" -Wl,-rpath,"$old/lib" -o elsewhere
        gcc with_cuda_12.o -lcudart -Wl,-rpath,"$PWD/root" -o here"#;
    let project = Project::new();
    let old = environment("cuda-12", "nvidia-cuda-runtime-cu12==12.9.79");
    project.shell(script).env("OLD", old).env("PROGRAMS", PROGRAMS).finish().exits(0);
    // As in the CUDA root that is made for an nvcc of that release.
    project.write(Path::new("root").join(toolkit::CUDA_12_MARK), "");
    for program in ["./elsewhere", "./here"] {
        let outcome = project.warpglass("check").args([program, &format!("{PROGRAMS}/for_clang.ptx")]).finish();
        outcome.exits(0).prints("OK").says("checked 1 launch: no findings");
    }
    // Some of its error codes differ too.
    let mut refused = project.warpglass("run ./elsewhere");
    refused.arg(format!("{PROGRAMS}/for_clang.ptx")).env("REFUSALS", "1").finish().exits(0).prints("OK");
}
