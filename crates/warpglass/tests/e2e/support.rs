//! Running the command and looking at what came of it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const WARPGLASS: &str = env!("CARGO_BIN_EXE_warpglass");

/// Defines `trials()` from test functions, which fail by panicking.
macro_rules! trials {
    ($($test:ident),+ $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().split_once("::").unwrap().1;
            let trial = |name, test: fn()| libtest_mimic::Trial::test(format!("{module}::{name}"), move || Ok(test()));
            vec![$(trial(stringify!($test), $test)),+]
        }
    };
}
pub(crate) use trials;

/// A kernel that stores far outside its allocation, on line 3. Every mode reports that.
pub const WILD_STORE: &str = "\
#include <cstdio>
__global__ void fill(int* data) {
\tdata[threadIdx.x + (1 << 26)] = 1;
}
int main() {
    int* data;
    cudaMalloc(&data, 4);
    fill<<<1, 1>>>(data);
    cudaDeviceSynchronize();
}
";

/// NVIDIA's nvcc, for tests that have a cache of their own and must not download another.
pub fn real_nvcc() -> PathBuf {
    let cache = toolkit::Cache::open().unwrap();
    toolkit::Toolkit::find_or_install(&cache, &()).unwrap().nvcc().to_owned()
}

/// Polls until `holds`. The limit is there to end a broken test, not to time a working one.
#[track_caller]
pub fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A temporary folder to work in.
pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn script(&self, name: &str, body: &str) -> &Self {
        // Another test's child could inherit a file that is open for writing here, and so make it unrunnable.
        let mut writer = self.command("/bin/sh");
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        writer.args(["-c", "mkdir -p \"$(dirname \"$0\")\" && cp script.txt \"$0\"", name]).finish().exits(0);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// A command in this folder, free of the settings of whoever runs the tests.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        for name in [
            "WARPGLASS_SETTINGS",
            "CUDA_LAUNCH_BLOCKING",
            "CUDA_VISIBLE_DEVICES",
            "WARPGLASS_BUILD",
            "CLICOLOR_FORCE",
            "NO_COLOR",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// `warpglass`, with arguments split as a shell would.
    pub fn warpglass(&self, arguments: &str) -> Command {
        let mut command = self.command(WARPGLASS);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// A shell script that stops at the first failure, and in which `$WARPGLASS` is the command under test.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("/bin/sh");
        command.args(["-ec", script]).env("WARPGLASS", WARPGLASS);
        command
    }

    /// The names in a folder; none if it is absent.
    pub fn listing(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// What `--json report.json` wrote.
    pub fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path("report.json")).expect("no report was written")).unwrap()
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    fn finish(&mut self) -> Outcome;
    /// Starts it in the background, for [`Outcome::of`].
    fn start(&mut self) -> Child;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        self.output().unwrap_or_else(|cause| panic!("cannot start {:?}: {cause}", self.get_program())).into()
    }

    fn start(&mut self) -> Child {
        self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

pub fn send(signal: i32, child: &Child) {
    // SAFETY: `kill` takes integers only, and a child that was not waited for keeps its id.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    pub fn transcript(&self) -> String {
        format!("status {:?}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: String) -> &Self {
        assert!(holds, "expected {what}\n{}", self.transcript());
        self
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        self.expect(self.status == Some(status), format!("status {status}"))
    }

    /// Standard output contains `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        self.expect(self.stdout.contains(text), format!("{text:?} on standard output"))
    }

    /// Standard error contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.expect(self.stderr.contains(text), format!("{text:?} on standard error"))
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.expect(!self.stderr.contains(text), format!("no {text:?} on standard error"))
    }
}

/// The elements of a JSON array; none if it is absent.
pub fn items(array: &Value) -> impl Iterator<Item = &Value> + Clone {
    array.as_array().into_iter().flatten()
}
