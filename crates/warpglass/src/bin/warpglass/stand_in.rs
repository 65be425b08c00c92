//! Lets the command clean up and report even after `SIGKILL`, which is how many graders and CI runners end a job.
//!
//! The process that the user started stays behind as a stand-in, which only passes signals on and the exit status
//! back. Its child does the work, and hears from the kernel when the stand-in dies.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::{io, mem, ptr};

use libc::{SIGCHLD, c_int, pid_t, sigset_t};

use crate::supervisor::exit_code;

/// What the worker receives when the stand-in has been killed.
pub const ORPHANED: c_int = libc::SIGUSR2;

/// Returns in the worker only, with what `listen` gives. No signal is lost before that has set up its handlers.
///
/// Call it before any other thread exists.
pub fn leave_behind<T>(signals: &[c_int], listen: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    // SAFETY: zero is a valid `sigset_t`, every pointer is to a live one, and the other arguments are integers.
    // With one thread, the child of `fork` may do anything.
    unsafe {
        let mut held: sigset_t = mem::zeroed();
        let mut usual: sigset_t = mem::zeroed();
        libc::sigemptyset(&mut held);
        for &signal in signals.iter().chain(&[SIGCHLD]) {
            libc::sigaddset(&mut held, signal);
        }
        // Were it ignored, the kernel would discard every child's exit status.
        libc::signal(SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &held, &mut usual);
        let stand_in = libc::getpid();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let listener = listen();
                libc::prctl(libc::PR_SET_PDEATHSIG, ORPHANED);
                if libc::getppid() != stand_in {
                    libc::raise(ORPHANED);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &usual, ptr::null_mut());
                listener
            }
            worker => process::exit(exit_code(relay(&held, worker))),
        }
    }
}

/// Passes signals on until the worker ends.
fn relay(signals: &sigset_t, worker: pid_t) -> ExitStatus {
    let mut signal = 0;
    let mut status = 0;
    // SAFETY: the pointers are to live values, and a child that was not waited for keeps its id.
    unsafe {
        while libc::waitpid(worker, &mut status, libc::WNOHANG) == 0 {
            if libc::sigwait(signals, &mut signal) == 0 && signal != SIGCHLD {
                libc::kill(worker, signal);
            }
        }
    }
    ExitStatus::from_raw(status)
}
