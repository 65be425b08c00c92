//! What happens when the host has no more memory to give us.
//!
//! Rust would abort, and that looks like a crash of the program. An allocator can neither unwind nor fail one call, so
//! the process still ends, also where the Rust library has loaded us: but with the cause, and with status 125.
//! What the program asks for, as by `cudaMalloc`, does not come through here, and is simply refused.

use std::cell::Cell;
use std::io::Write;
use std::sync::{Arc, Mutex, Once, OnceLock};

use gpu::sync::lock;
use report::{Recorder, Stop};

use crate::process::{CANNOT_DO_THE_JOB, leave};

const MESSAGE: &str = "Warpglass ran out of host memory";
const RESERVE_BYTES: usize = 2 << 20;

/// Never touched, and given back so that the message can be worded. Whoever holds the lock for good ends the process.
static RESERVE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static RECORDER: OnceLock<Arc<Recorder>> = OnceLock::new();

thread_local! {
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

/// Sets memory aside for the message, which goes to standard error unless a `recorder` has been given.
pub fn prepare(recorder: Option<&Arc<Recorder>>) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Made before the lock is taken, since a failure takes it too.
        let reserve = Vec::with_capacity(RESERVE_BYTES);
        *lock(&RESERVE) = reserve;
    });
    if let Some(recorder) = recorder {
        _ = RECORDER.set(recorder.clone());
    }
}

/// Whether this thread is writing the message. It may hold any lock meanwhile, and so must take none.
pub fn is_reporting() -> bool {
    IS_REPORTING.get()
}

#[cold]
pub(super) fn exhausted(bytes: usize) -> ! {
    if IS_REPORTING.replace(true) {
        // Another thread has taken the reserve, or there was none.
        _ = writeln!(std::io::stderr(), "error: {MESSAGE}");
        leave(CANNOT_DO_THE_JOB);
    }
    let mut reserve = lock(&RESERVE);
    *reserve = Vec::new();
    let stop = Stop::tool_error(MESSAGE)
        .note(format!("the system refused it {} more", report::text::bytes(bytes as u64)))
        .help("raise `ulimit -v`, or give the program less work; `check` needs several times the memory of `run`");
    match RECORDER.get() {
        Some(recorder) => recorder.stop(stop),
        None => Recorder::new(None).stop(stop),
    }
    leave(CANNOT_DO_THE_JOB)
}
