//! Fixes the paths in the debug information of host code that has been through nvcc.
//!
//! nvcc writes each byte of a path that is not printable ASCII as three octal digits, and forgets the backslash:
//! `求.cu` becomes `346261202.cu`. A name may have digits of its own, so only the folder can tell what was meant.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The file that `path` stands for, or `path` itself.
pub fn restored(path: &str) -> String {
    let has_digits = path.as_bytes().windows(3).any(|three| three.iter().all(u8::is_ascii_digit));
    if !has_digits || Path::new(path).exists() {
        return path.to_owned();
    }
    let mut real = PathBuf::new();
    for name in Path::new(path) {
        match original(&real, name) {
            Some(name) => real.push(name),
            None => return path.to_owned(),
        }
    }
    real.to_string_lossy().into_owned()
}

fn original(folder: &Path, name: &OsStr) -> Option<OsString> {
    if folder.join(name).exists() {
        return Some(name.to_owned());
    }
    super::files::names_in(&folder.join("."))?.find(|entry| *name == *garbled(entry))
}

fn garbled(name: &OsStr) -> String {
    let written = |&byte: &u8| match byte {
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("{byte:03o}"),
    };
    name.as_bytes().iter().map(written).collect()
}
