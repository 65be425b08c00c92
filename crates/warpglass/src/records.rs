//! The file that a device, or the processes of a program, append their records to.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::{fs, io};

use report::Record;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Error, Result};

/// It is in memory and has no name of its own, so a full disk cannot cut it short and no kill can leave it behind.
pub struct RecordFile {
    path: PathBuf,
    _descriptor: OwnedFd,
}

impl RecordFile {
    /// An empty one, which goes when it is dropped.
    pub fn new() -> Result<Self> {
        let failure =
            |cause| Error::refused(format!("cannot make the file for findings: {cause}"), "is /proc mounted?");
        Self::create().map_err(failure)
    }

    fn create() -> io::Result<Self> {
        let descriptor = memfd_create("warpglass-records", MemfdFlags::CLOEXEC)?;
        // In a container, /proc may know this process by another number than its own.
        let path = fs::canonicalize("/proc/self/fd")?.join(descriptor.as_raw_fd().to_string());
        Ok(Self { path, _descriptor: descriptor })
    }

    /// By which any process of this user can open it.
    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    /// All that has been recorded so far.
    pub fn read(&self) -> impl Iterator<Item = Record> + use<> {
        report::read_records(&self.path)
    }
}
