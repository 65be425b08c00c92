//! A folder of launches, to which several processes may add at once.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{EXTENSION, Launch, is_launch_file};

const LONGEST_NAME: usize = 60;

/// Writes the launch as `0001-name.launch`, with the folder's next number. The file appears whole, and replaces none.
pub fn keep(launch: &Launch, folder: &Path) -> io::Result<PathBuf> {
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    launch.write(BufWriter::new(Bounded { file: &mut draft, room: file_limit() }))?;
    let name = plain_name(&launch.kernel);
    let mut number = listing(folder).iter().filter_map(|path| number_of(path)).max().unwrap_or(0);
    loop {
        number += 1;
        let path = folder.join(format!("{number:04}-{name}.{EXTENSION}"));
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(failed) => return Err(failed.error),
        }
    }
}

/// A write past `ulimit -f` would kill the program.
struct Bounded<W> {
    file: W,
    room: u64,
}

impl<W: Write> Write for Bounded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn file_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// The folder's launches, oldest first.
pub fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| is_launch_file(path)).collect();
    paths.sort_by_cached_key(|path| (number_of(path), path.clone()));
    paths
}

fn number_of(path: &Path) -> Option<u64> {
    let number: u32 = path.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?;
    Some(number.into())
}

fn plain_name(symbol: &str) -> String {
    let name = report::kernel_name(symbol);
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(LONGEST_NAME).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_are_numbered_and_named_for_their_kernels() {
        let folder = tempfile::tempdir().unwrap();
        for kernel in ["_Z6reduceIfEvPT_", "../add", "../add"] {
            keep(&Launch { kernel: kernel.to_owned(), ..Launch::default() }, folder.path()).unwrap();
        }
        let expected = ["0001-reduce-float.launch", "0002-add.launch", "0003-add.launch"];
        assert_eq!(listing(folder.path()), expected.map(|name| folder.path().join(name)));
    }
}
