//! Calls answer as they did on a real H100, but for the lines that `differences.txt` lists.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::{Finish, Project, trials};

trials![calls_answer_as_on_an_h100, devices_can_be_hidden, a_blocking_launch_gives_its_own_fault];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/api")
}

fn observations(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.rsplit_once(": "))
}

/// One line for each observation of the recording that the program does not repeat.
fn differences(source: &Path, left_open: &Regex) -> String {
    let text = fs::read_to_string(source).unwrap();
    let flags = text.lines().find_map(|line| line.strip_prefix("//@ flags:")).unwrap_or_default();
    let outcome = Project::new().warpglass(&format!("run --gpu h100 {flags}")).arg(source).finish();
    let ours: BTreeMap<_, _> = observations(&outcome.stdout).collect();
    assert!(!ours.is_empty(), "{}", outcome.transcript());
    let name = source.file_stem().unwrap().display();
    let recording = fs::read_to_string(source.with_extension("h100.txt")).unwrap();
    observations(&recording)
        .filter(|(key, theirs)| !left_open.is_match(key) && ours.get(key) != Some(theirs))
        .map(|(key, theirs)| format!("{name}: {key}: {}, not {theirs}\n", ours.get(key).unwrap_or(&"no line")))
        .collect()
}

fn calls_answer_as_on_an_h100() {
    let rules = fs::read_to_string(folder().join("open.txt")).unwrap();
    let rules: Vec<_> = rules.lines().filter(|rule| !rule.is_empty() && !rule.starts_with('#')).collect();
    let left_open = Regex::new(&rules.join("|")).unwrap();
    let mut sources: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    sources.sort();
    let found: String = sources.iter().map(|source| differences(source, &left_open)).collect();
    expect_test::expect_file![folder().join("differences.txt")].assert_eq(&found);
}

fn devices_can_be_hidden() {
    let project = Project::new();
    project.write(
        "count.cu",
        "#include <cstdio>
        int main() {
            int count = -1;
            const char* counted = cudaGetErrorName(cudaGetDeviceCount(&count));
            printf(\"%d %s %s\", count, counted, cudaGetErrorName(cudaFree(nullptr)));
        }",
    );
    let run = |list| project.warpglass("run --gpus 4 count.cu").env("CUDA_VISIBLE_DEVICES", list).finish();
    run("3,1").exits(0).prints("2 cudaSuccess cudaSuccess");
    run("").exits(0).prints("0 cudaErrorNoDevice cudaErrorNoDevice").says("0 of 4 devices");
}

fn a_blocking_launch_gives_its_own_fault() {
    let project = Project::new();
    project.write(
        "fault.cu",
        "#include <cstdio>
        __global__ void store(int* to) { *to = 1; }
        int main() {
            store<<<1, 1>>>(nullptr);
            puts(cudaGetErrorName(cudaGetLastError()));
        }",
    );
    let run = |value| project.warpglass("run fault.cu").env("CUDA_LAUNCH_BLOCKING", value).finish();
    run("0").prints("cudaSuccess");
    run("1").prints("cudaErrorIllegalAddress");
}
