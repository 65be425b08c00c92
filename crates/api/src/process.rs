//! What any code may ask of this process, a signal handler too. Nothing here starts the platform.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gpu::Platform;

pub const CANNOT_DO_THE_JOB: c_int = 125;

pub static PLATFORM: OnceLock<Platform> = OnceLock::new();
/// This is a child of the process that made the platform, and has none of its threads.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    pub static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
}

pub fn started_platform() -> Option<&'static Platform> {
    PLATFORM.get()
}

pub fn is_forked() -> bool {
    IS_FORKED.load(Ordering::Relaxed)
}

pub extern "C" fn forked() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

/// Ends the process without running its handlers, but with what it has printed.
pub fn leave(status: c_int) -> ! {
    // SAFETY: `stdout` is the C library's own stream. Another thread may hold its lock for ever, hence the attempt.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
        }
        libc::_exit(status)
    }
}
