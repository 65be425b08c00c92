//! Fetching nvcc on first use, against a stand-in for pip.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Finish, Outcome, Project, real_nvcc, send, trials, wait_until};

trials![
    two_first_runs_install_once,
    a_failed_or_killed_install_is_done_again,
    what_is_missing_is_named_before_any_download,
    an_nvcc_on_the_path_is_preferred_unless_too_old,
];

/// Writes half a toolkit, and then fails, hangs or finishes, as the files beside it say.
const PIP: &str = r#"
PATH=/usr/bin:/bin
[ "$3" = install ] || exit 0
while [ "$1" != --target ]; do shift; done
mkdir -p "$2/nvidia/cu13/bin"
ln -s "$REAL_NVCC" "$2/nvidia/cu13/bin/nvcc"
echo "$$ $*" >> installs
[ ! -e fail ] || { echo 'ERROR: the mirror is down'; exit 1; }
[ ! -e hang ] || exec sleep 1000
"#;

fn project() -> Project {
    let project = Project::new();
    project.script("bin/python3", PIP).write("a.c", "int main() {}");
    symlink(toolkit::host_compiler().unwrap(), project.path("bin/g++")).unwrap();
    project
}

fn warpglass(project: &Project, arguments: &str) -> Command {
    let mut command = project.warpglass(arguments);
    command.env_clear().env("HOME", project.path("")).env("PATH", project.path("bin")).env("REAL_NVCC", real_nvcc());
    command
}

fn installs(project: &Project) -> Vec<String> {
    fs::read_to_string(project.path("installs")).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn two_first_runs_install_once() {
    let project = project();
    warpglass(&project, "doctor").finish().exits(0).prints("none yet");
    let outcomes = [(); 2].map(|()| warpglass(&project, "doctor --install").start()).map(Outcome::of);
    for outcome in &outcomes {
        outcome.exits(0).prints("fetched by Warpglass");
    }
    assert_eq!(outcomes.iter().filter(|outcome| outcome.stderr.contains("licence: NVIDIA's")).count(), 1);
    assert!(matches!(&installs(&project)[..], [only] if only.contains("nvidia-cuda-nvcc==")));
}

fn a_failed_or_killed_install_is_done_again() {
    let project = project();
    project.write("fail", "");
    warpglass(&project, "run a.c").finish().exits(125).says("the mirror is down");
    fs::rename(project.path("fail"), project.path("hang")).unwrap();

    let child = warpglass(&project, "run a.c").start();
    wait_until(|| installs(&project).len() == 2);
    send(libc::SIGKILL, &child);
    let pip = installs(&project)[1].split(' ').next().unwrap().to_owned();
    project.shell(&format!("kill {pip} || true; rm hang")).finish().exits(0);
    Outcome::of(child);

    warpglass(&project, "doctor --install").finish().exits(0);
    assert_eq!((installs(&project).len(), project.listing(".cache/warpglass/staging")), (3, vec![]));
}

fn what_is_missing_is_named_before_any_download() {
    let project = project();
    warpglass(&project, "run a.c").env("WARPGLASS_NO_INSTALL", "1").finish().exits(125).says("WARPGLASS_NO_INSTALL");
    fs::rename(project.path("bin/g++"), project.path("g++")).unwrap();
    warpglass(&project, "run a.c").finish().exits(125).says("apt install g++");
    warpglass(&project, "doctor").finish().exits(125).prints("FAIL  host compiler");
    fs::rename(project.path("g++"), project.path("bin/g++")).unwrap();
    fs::remove_file(project.path("bin/python3")).unwrap();
    warpglass(&project, "run a.c").finish().exits(125).says("apt install python3-pip");
    assert_eq!(installs(&project), [""; 0]);
}

fn an_nvcc_on_the_path_is_preferred_unless_too_old() {
    let project = project();
    project.script("bin/nvcc", "echo 'Cuda compilation tools, release 12.4, V12.4.131'");
    warpglass(&project, "doctor --install").finish().exits(0).prints("12.4.131, found on PATH");
    project.script("bin/nvcc", "echo 'Cuda compilation tools, release 11.5, V11.5.119'");
    warpglass(&project, "run a.c").finish().exits(125).says("CUDA 11.5.119, which is too old").says("WARPGLASS_NVCC");
    assert_eq!(installs(&project), [""; 0]);
}
