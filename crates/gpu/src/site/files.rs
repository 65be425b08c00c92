//! Questions about files that a signal handler may ask. The standard library's answers would call `malloc`.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags, open};

/// As [`Path::canonicalize`] gives it.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let file = open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

pub fn names_in(folder: &Path) -> Option<impl Iterator<Item = OsString>> {
    let folder = open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).and_then(Dir::new).ok()?;
    Some(folder.map_while(Result::ok).map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned()))
}
