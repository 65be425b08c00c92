//! The file through which processes report: one JSON record a line, appended as things happen.
//!
//! Each record is a single `write` to a file opened for appending, so processes can share the file without a lock,
//! and what was written survives a crash or a kill.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::terminal::Terminal;
use crate::{Audience, Costs, Finding, FindingKey, Severity, Stop, Unchecked};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    /// A process loaded the library; holds its command line.
    Process(String),
    /// Kernels were launched. They are not `observed` when `--kernel` left them out, or when nothing listens.
    Launched {
        observed: bool,
        count: u64,
    },
    /// So many more routines of cuBLAS and its like were enqueued.
    LibraryCalls(u64),
    Finding(Box<Finding>),
    /// A recorded finding happened `count` more times.
    Again {
        key: FindingKey,
        severity: Severity,
        count: u64,
    },
    /// The program was seen to deal with one occurrence. A finding that was always dealt with is only a warning.
    Handled(FindingKey),
    Stop(Box<Stop>),
    Unchecked(Box<Unchecked>),
    /// Something that the user should know and that is nobody's fault.
    Notice(String),
    /// What the profiler learnt since its last record.
    Costs(Box<Costs>),
}

/// The library's end of the record file. One per process, shared by its threads.
#[derive(Debug)]
pub struct Recorder {
    path: Option<PathBuf>,
    command: String,
    audience: Audience,
    recorded: Mutex<HashSet<FindingKey>>,
    /// Those that nobody has taken yet, once somebody has begun to.
    fresh: Mutex<Option<Vec<Finding>>>,
    gaps: Mutex<HashSet<Unchecked>>,
    failed: AtomicBool,
}

impl Recorder {
    /// Appends to `path`. With none, findings, stops and notices are printed to standard error as they come.
    pub fn new(path: Option<&Path>) -> Self {
        let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let recorder = Recorder {
            path: path.map(Path::to_owned),
            command: words.join(" "),
            audience: Audience::default(),
            recorded: Mutex::default(),
            fresh: Mutex::default(),
            gaps: Mutex::default(),
            failed: AtomicBool::new(false),
        };
        recorder.record(&Record::Process(recorder.command.clone()));
        recorder
    }

    pub fn addressing(self, audience: Audience) -> Self {
        Recorder { audience, ..self }
    }

    pub fn audience(&self) -> Audience {
        self.audience
    }

    /// Records a finding. Calling this again for the same bug adds to its count.
    pub fn finding(&self, mut finding: Finding) -> FindingKey {
        let key = finding.key();
        // Held while writing, so that no thread's repeat comes before the finding itself.
        let mut recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        if recorded.insert(key) {
            finding.command.clone_from(&self.command);
            finding.address_to(self.audience);
            if let Some(fresh) = &mut *self.fresh.lock().unwrap_or_else(PoisonError::into_inner) {
                fresh.push(finding.clone());
            }
            self.record(&Record::Finding(Box::new(finding)));
        } else {
            self.record(&Record::Again { key, severity: finding.severity, count: finding.count });
        }
        key
    }

    /// The findings that have been recorded for the first time since the last call of this.
    pub fn take_fresh_findings(&self) -> Vec<Finding> {
        self.fresh.lock().unwrap_or_else(PoisonError::into_inner).replace(Vec::new()).unwrap_or_default()
    }

    /// Adds to the count of a recorded finding, without wording it again.
    pub fn again(&self, key: FindingKey, count: u64) {
        self.record(&Record::Again { key, severity: Severity::Hint, count });
    }

    /// See [`Record::Handled`].
    pub fn handled(&self, key: FindingKey) {
        self.record(&Record::Handled(key));
    }

    pub fn launched(&self, observed: bool, count: u64) {
        self.record(&Record::Launched { observed, count });
    }

    pub fn stop(&self, stop: Stop) {
        self.record(&Record::Stop(Box::new(stop)));
    }

    /// Records that something was not checked, unless the very same has been.
    pub fn unchecked(&self, unchecked: Unchecked) {
        let mut gaps = self.gaps.lock().unwrap_or_else(PoisonError::into_inner);
        if !gaps.contains(&unchecked) {
            self.record(&Record::Unchecked(Box::new(unchecked.clone())));
            gaps.insert(unchecked);
        }
    }

    pub fn notice(&self, notice: impl Into<String>) {
        self.record(&Record::Notice(notice.into()));
    }

    pub fn record(&self, record: &Record) {
        let Some(path) = &self.path else {
            return print(record);
        };
        if let Err(error) = append(path, record) {
            if !self.failed.swap(true, Ordering::Relaxed) {
                print(&Record::Notice(format!("the report is incomplete: cannot write {}: {error}", path.display())));
            }
            print(record);
        }
    }
}

/// Opens the file anew each time: the program may close descriptors that it does not know.
fn append(path: &Path, record: &Record) -> io::Result<()> {
    // The line break comes first, so that a record that was cut short does not spoil the next.
    let mut bytes = vec![b'\n'];
    serde_json::to_writer(&mut bytes, record)?;
    OpenOptions::new().append(true).create(true).open(path)?.write_all(&bytes)
}

fn print(record: &Record) {
    let mut terminal = Terminal::for_stderr();
    let text = match record {
        Record::Finding(finding) => terminal.finding(finding),
        Record::Stop(stop) => terminal.stop(stop),
        Record::Unchecked(unchecked) => terminal.unchecked(unchecked),
        Record::Notice(notice) => terminal.notice(notice),
        _ => return,
    };
    // With standard error closed too, there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The records of a file, read as they are asked for, with file names as they really are.
///
/// A missing file has none; a damaged line becomes a stop.
pub fn read_records(path: &Path) -> impl Iterator<Item = Record> + use<> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.filter(|line| !line.is_empty()).map(|line| {
        serde_json::from_str(&String::from_utf8_lossy(&line)).unwrap_or_else(|_| {
            let stop = Stop::tool_error("the report is incomplete: a record was cut short");
            Record::Stop(Box::new(stop.help("a process was killed as it wrote, or passed the limit of `ulimit -f`")))
        })
    })
}
