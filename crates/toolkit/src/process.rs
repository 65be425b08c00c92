//! Finding and running other programs.

use std::env;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use crate::{Error, Result};

/// Where a shell would find `name`.
pub fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = Path::new(name.as_ref());
    let runnable = |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    let found = if name.components().count() > 1 {
        Some(name.to_owned()).filter(runnable)
    } else {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(runnable)
    };
    std::path::absolute(found?).ok()
}

/// How a tool ended, and all that it wrote.
pub(crate) struct Finished {
    pub status: ExitStatus,
    pub output: String,
}

pub(crate) fn capture(command: Command) -> Result<Finished> {
    follow(command, &|_| ())
}

/// Runs a tool with both its output streams merged in order, showing each line to `watch` as it comes.
pub(crate) fn follow(mut command: Command, watch: &dyn Fn(&str)) -> Result<Finished> {
    let program = PathBuf::from(command.get_program());
    let run = move || -> io::Result<Finished> {
        let (reader, writer) = io::pipe()?;
        let mut child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // The command holds the pipe's other end, which must close for the output to end.
        drop(command);
        let mut output = String::new();
        for line in BufReader::new(reader).split(b'\n').map_while(io::Result::ok) {
            let line = String::from_utf8_lossy(&line);
            watch(&line);
            output.extend([&line, "\n"]);
        }
        Ok(Finished { status: child.wait()?, output })
    };
    run().map_err(|cause| Error::Start { program, cause })
}
