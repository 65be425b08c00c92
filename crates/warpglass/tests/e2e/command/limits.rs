//! What `docs/reference/limits.md` promises, under caps on memory and CPU time that a missing limit would run into.

use std::process::{Command, Stdio};

use crate::support::{Finish, Project, trials};

trials![
    limits_are_met_and_then_refused,
    freed_heap_blocks_cost_the_checker_nothing,
    a_report_that_does_not_fit_leaves_the_old_one
];

fn limits_are_met_and_then_refused() {
    let project = Project::new();
    let source = format!("{}/tests/programs/execute/support/excessive.cu", env!("CARGO_MANIFEST_DIR"));
    // Compiled first, since the caps are not meant for nvcc.
    project.warpglass("run -lcuda").args([&source, "--", "nothing", "0"]).finish().exits(0);
    let capped = |arguments: &str| -> Command {
        let script = format!("ulimit -v 2000000; ulimit -t 30; exec \"$WARPGLASS\" run -lcuda \"$0\" -- {arguments}");
        let mut shell = project.shell(&script);
        shell.arg(&source);
        shell
    };
    capped("calls 60000").finish().exits(0).prints("returned from 60000 calls");
    capped("calls 2000000000").finish().exits(1).says("overflowed a thread's stack");
    capped("local 524288").finish().exits(0);
    capped("local 4000000000").finish().exits(1).says("bytes of local memory per thread").says("limit of 524288");
    capped("scopes 100").finish().exits(0);
    for nesting in ["scopes 1000000", "brackets 1000000"] {
        capped(nesting).finish().exits(125).says("nesting is deeper than the limit of 128");
    }
    assert_eq!(capped("field 2000000000").finish().exits(0).stdout.len(), 1 << 20);
    for size in [1, 65536, 1 << 20] {
        let outcome = capped(&format!("allocations {size}")).finish();
        outcome.exits(0).prints("cudaErrorMemoryAllocation, then cudaSuccess").prints("returned from 1 calls");
    }
    let exhausted = capped("events 8").finish();
    exhausted.exits(125).says("ran out of host memory").says("is empty").prints("so far so good");
    capped("threads 0").finish().exits(125).says("cannot start a thread");
    for mode in ["run", "profile"] {
        let mut command = project.warpglass(&format!("{mode} --timeout 60 -lcuda"));
        let outcome = command.args([&source, "--", "streams", "0"]).finish();
        outcome.exits(125).says("cannot start a thread").says("await_flag").never_says("deadlock");
    }
    // Endless output is handed over as it comes, so it meets the closed pipe and does not fill the memory.
    let closed = Stdio::from(std::io::pipe().unwrap().1);
    capped("output 0").stdout(closed).finish().exits(141);
}

/// A page of history for each block would be more than the limit.
fn freed_heap_blocks_cost_the_checker_nothing() {
    let project = Project::new();
    let source = "__global__ void scratch() { int *own = new int(1); *own += *own; delete own; }\n\
                  int main(int count, char **) { scratch<<<count > 1 ? 1024 : 1, 256>>>(); return cudaDeviceSynchronize(); }";
    project.write("heap.cu", source);
    project.warpglass("check heap.cu").finish().exits(0);
    let capped = "ulimit -v 800000; exec \"$WARPGLASS\" check --engine interpreter heap.cu -- many";
    project.shell(capped).finish().exits(0).says("no findings");
}

/// A limit on file sizes stands in for a disk that fills up.
fn a_report_that_does_not_fit_leaves_the_old_one() {
    let project = Project::new();
    project.warpglass("run true").finish().exits(0);
    project.write("report.html", "old");
    let outcome = project.shell("ulimit -f 4; exec \"$WARPGLASS\" run --html report.html true").finish();
    outcome.exits(125).says("cannot write the report to report.html");
    assert_eq!(project.listing("."), ["report.html"]);
    assert_eq!(std::fs::read_to_string(project.path("report.html")).unwrap(), "old");
}
