//! What a terminal sees of slow work.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::{null, null_mut};

use super::processes::unruly;
use crate::support::{Finish, Project, send, trials};

trials![slow_work_shows_a_line_that_is_erased];

/// Runs `command` with a terminal as standard error until that shows `awaited`; then stops it, and returns the rest.
fn after_seeing(awaited: &str, mut command: Command) -> String {
    let mut ours = 0;
    let mut theirs = 0;
    // SAFETY: `openpty` fills in two new descriptors, which then have no other owner.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
        for descriptor in [ours, theirs] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let mut child = command.env("TERM", "xterm").stderr(terminal).spawn().unwrap();
    drop(command);
    let mut seen = Vec::new();
    let mut byte = [0];
    while !seen.ends_with(awaited.as_bytes()) {
        assert!(screen.read_exact(&mut byte).is_ok(), "no {awaited:?} in {:?}", String::from_utf8_lossy(&seen));
        seen.push(byte[0]);
    }
    send(libc::SIGINT, &child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let mut rest = Vec::new();
    // A terminal whose other side has closed ends with an error.
    let _ = screen.read_to_end(&mut rest);
    String::from_utf8_lossy(&rest).rsplit("\x1b8").next().unwrap().to_owned()
}

fn slow_work_shows_a_line_that_is_erased() {
    let project = Project::new();
    project.write("a.c", "int main() {}").script("g++", "case \"$*\" in *a.c*) exec sleep 120;; esac; exec g++ \"$@\"");
    let mut compile = project.warpglass("run a.c");
    compile.env("NVCC_CCBIN", project.path("g++"));
    assert!(after_seeing("s] compiling a.c", compile).starts_with("\x1b[K"));

    let spin = |timeout| {
        project.warpglass(&format!("run --timeout {timeout} {} -- spin", shlex::try_quote(&unruly()).unwrap()))
    };
    assert!(after_seeing("s] kernel spin<<<", spin(120)).starts_with("\x1b[K"));
    spin(2).finish().exits(124).never_says("\x1b");
}
