//! The one platform of this process: how it starts, where its output goes, and how it ends.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use gpu::{Config, HostHeap, HostObserver, HostProcess, Platform};
use report::{Mode, Recorder, Settings, Stop};

use crate::heap;
use crate::process::{CANNOT_DO_THE_JOB, PLATFORM, forked, is_forked, leave, started_platform, stdout};

const OUT_OF_BUDGET: c_int = 124;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Starts it on first use, so that a process that only loads the library pays nothing.
pub fn platform() -> &'static Platform {
    PLATFORM.get_or_init(start)
}

/// Keeps a panic from crossing into C.
pub fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|panic| platform().report_panic(&*panic)).ok()
}

fn start() -> Platform {
    let settings = Settings::from_env().map_err(|error| Stop::tool_error(error.to_string()));
    let recorder = Arc::new(Recorder::new(settings.as_ref().ok().and_then(|settings| settings.records.as_deref())));
    crate::heap::exhaustion::prepare(Some(&recorder));
    let platform = settings.and_then(|mut settings| {
        crate::environment::hide_devices(&mut settings, &recorder);
        let observer = observer_for(&settings, &recorder)?;
        let compiler = crate::compiler::compiler_for(&settings, &recorder);
        Platform::new(Config { settings, recorder: recorder.clone(), host: Box::new(ThisProcess), observer, compiler })
    });
    let platform = platform.unwrap_or_else(|stop| {
        recorder.stop(stop);
        leave(CANNOT_DO_THE_JOB)
    });
    attach_debugger(&platform, &recorder);
    watch_exit();
    heap::watch_if_checked();
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    crate::signal::install(&platform);
    crate::early::catch_up(&platform);
    crate::registry::load_if_small(&platform.call("cuModuleLoad"));
    platform
}

pub fn observer_for(settings: &Settings, recorder: &Arc<Recorder>) -> Result<Option<Box<dyn HostObserver>>, Stop> {
    if settings.mode == Mode::Check {
        return Ok(Some(Box::new(check::Checker::new(settings, recorder))));
    }
    Ok(profile::Profiler::new(settings, recorder)?.map(|profiler| Box::new(profiler) as _))
}

/// If the process runs under `warpglass debug`.
pub fn attach_debugger(platform: &Platform, recorder: &Arc<Recorder>) {
    if let Some(debugger) = debugger::ReplayDebugger::from_env(recorder) {
        platform.attach(Box::new(debugger));
    }
}

/// Exit handlers run last to first. Called before the program's constructors, this comes after its destructors,
/// which may still free memory.
pub fn watch_exit() {
    static ONCE: Once = Once::new();
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    ONCE.call_once(|| _ = unsafe { on_exit(exiting, std::ptr::null_mut()) });
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let Some(platform) = started_platform().filter(|_| !is_forked()) else { return };
    guard(|| platform.finish());
    // With a record file the command settles the status, and must learn the program's own.
    if platform.has_stopped() && platform.settings().records.is_none() && status != CANNOT_DO_THE_JOB {
        leave(CANNOT_DO_THE_JOB);
    }
}

struct ThisProcess;

impl HostProcess for ThisProcess {
    /// Through the program's own buffer, so that it keeps its place among the host's `printf`s.
    fn print(&self, text: &[u8]) {
        // SAFETY: the bytes are those of a slice, and `stdout` is the C library's own stream.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }

    fn complain(&self, text: &[u8]) {
        // With standard error closed there is nobody to tell.
        let _ = std::io::stderr().write_all(text);
    }

    fn out_of_budget(&self) {
        leave(OUT_OF_BUDGET);
    }

    fn watched_heap(&self) -> Option<&HostHeap> {
        heap::watched()
    }
}

#[cfg(test)]
mod tests {
    use report::{EventClock, Record, read_records};

    use super::*;

    #[test]
    fn check_says_once_that_it_has_no_model_clock() {
        let records = tempfile::NamedTempFile::new().unwrap();
        let settings = Settings { mode: Mode::Check, clock: EventClock::Model, ..Settings::default() };
        observer_for(&settings, &Arc::new(Recorder::new(Some(records.path())))).unwrap();
        assert_eq!(read_records(records.path()).filter(|record| matches!(record, Record::Notice(_))).count(), 1);
    }
}
