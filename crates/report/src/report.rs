//! The whole report, in the shape of its JSON file.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    Finding, Hint, KernelComparison, Launch, LibraryCall, Mismatch, Mode, Peaks, RunComparison, Severity, Stop,
    Summary, Timeline, Transfer, Unchecked, json,
};

/// How a run ended. Later variants take precedence over earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Ok,
    ProgramFailed,
    /// There is a finding of severity `error`.
    Findings,
    Timeout,
    Unsupported,
    CompileError,
    ToolError,
}

impl Status {
    /// The exit status that overrides the program's own, if this status has one.
    pub fn exit_code(self) -> Option<i32> {
        match self {
            Status::Ok | Status::ProgramFailed | Status::Findings => None,
            Status::Timeout => Some(124),
            Status::Unsupported | Status::CompileError | Status::ToolError => Some(125),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub schema: u32,
    pub mode: Mode,
    pub gpu: String,
    /// Whether `check` made no allowances.
    pub strict: bool,
    /// What the command exits with.
    pub exit_code: i32,
    /// What the program exited with, if it ran to an end.
    pub program_exit_code: Option<i32>,
    pub launch_count: u64,
    /// The launches that were checked or profiled: all, unless `--kernel` left some out.
    pub observed_launch_count: u64,
    /// The calls of cuBLAS and its like that put work in a stream.
    pub library_call_count: u64,
    /// Findings and hints that were allowed.
    pub suppressed: u64,
    pub status: Status,
    pub compiler_output: String,
    pub stops: Vec<Stop>,
    pub notices: Vec<String>,
    /// What this run could not check.
    pub unchecked: Vec<Unchecked>,
    /// Errors first, then in source order.
    pub findings: Vec<Finding>,
    /// The buffers that `launch --expect` found wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mismatches: Vec<Mismatch>,
    /// In the order in which they first ran.
    pub launches: Vec<Launch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub library_calls: Vec<LibraryCall>,
    pub transfers: Vec<Transfer>,
    /// The one with the most time to gain first.
    pub hints: Vec<Hint>,
    #[serde(skip_serializing_if = "Timeline::is_empty")]
    pub timeline: Timeline,
    /// The kernels that `--baseline` also has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub baseline: Vec<KernelComparison>,
    /// The rest of the comparison with `--baseline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_run: Option<RunComparison>,
    /// Of the GPU of a profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peaks: Option<Peaks>,
}

impl Report {
    pub const SCHEMA: u32 = 1;
    /// Further findings are left out, warnings first.
    pub const MAX_FINDINGS: usize = 10_000;

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn write_json(&self, path: &Path) -> io::Result<()> {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            report: &'a Report,
            #[serde(skip_serializing_if = "Option::is_none")]
            summary: Option<Summary>,
        }
        let summary = (self.mode == Mode::Profile).then(|| self.summary());
        write_atomically(path, &json::text(&File { report: self, summary })?)
    }
}

/// Writes a file so that a reader sees the old contents or all of the new, whatever happens meanwhile.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    // `/dev/stdout` or a pipe must be written to, not replaced.
    if path.starts_with("/dev") && !path.starts_with("/dev/shm") || fs::metadata(path).is_ok_and(|m| !m.is_file()) {
        return fs::OpenOptions::new().append(true).open(path)?.write_all(contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    // Through the plain file, whose errors do not mention the temporary name.
    file.as_file_mut().write_all(contents)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
