//! The file that the program's processes append their records to.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;

use report::Record;
use toolkit::QUOTE_IN_PATH;

use crate::{Failure, Result};

/// It is in memory and has no name of its own, so a full disk cannot cut it short and no kill can leave it behind.
pub struct RecordFile {
    path: PathBuf,
    _descriptor: OwnedFd,
}

impl RecordFile {
    pub fn new() -> Result<Self> {
        let failure = |cause| Failure::new(format!("cannot make the file for findings: {cause}"), "is /proc mounted?");
        Self::create().map_err(failure)
    }

    fn create() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = match unsafe { libc::memfd_create(c"warpglass-records".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so it has no other owner.
            descriptor => unsafe { OwnedFd::from_raw_fd(descriptor) },
        };
        // In a container, /proc may know this process by another number than its own.
        let path = fs::canonicalize("/proc/self/fd")?.join(descriptor.as_raw_fd().to_string());
        Ok(Self { path, _descriptor: descriptor })
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    /// The records, with file names as they really are. Call it once nothing writes any more.
    pub fn read(&self) -> impl Iterator<Item = Record> {
        // A long run's records are many megabytes, so they are held whole only in the rare case that needs it.
        let mut lines =
            File::open(&self.path).into_iter().flat_map(|file| BufReader::new(file).lines().map_while(io::Result::ok));
        if lines.any(|line| line.contains(QUOTE_IN_PATH))
            && let Ok(text) = fs::read_to_string(&self.path)
        {
            // Should this fail, a name keeps its look-alike.
            let _ = fs::write(&self.path, text.replace(QUOTE_IN_PATH, "\\\""));
        }
        report::read_records(&self.path)
    }
}
