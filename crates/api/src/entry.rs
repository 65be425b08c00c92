//! What every call goes through on its way in and out, and the state that CUDA keeps for each host thread.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use gpu::{Call, Code, DeviceId, Error, Result};

use crate::process::platform;

// None of these needs dropping, so they still work while a thread or the process ends.
thread_local! {
    pub static DEVICE: Cell<DeviceId> = const { Cell::new(0) };
    pub static LAST_ERROR: Cell<Option<Code>> = const { Cell::new(None) };
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    /// The failure of the current call has been reported as a launch's, or needs no report.
    static REPORTED: Cell<bool> = const { Cell::new(false) };
}

/// Defines functions of the runtime API, and lists their names as `CALLS`.
///
/// In `fn name | twin (call, arguments...) { body }` the twin is the form that `--default-stream per-thread` calls,
/// `call` is the [`Call`], and the body gives a [`Result`].
macro_rules! calls {
    ($(fn $name:ident $(| $twin:ident)? ($($signature:tt)*) $body:block)*) => {
        $($crate::entry::calls!(@one $name $($twin)?, ($($signature)*) $body);)*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$(stringify!($name), $(stringify!($twin),)?)*];
    };
    (@one $name:ident $($twin:ident)?, $signature:tt $body:block) => {
        $crate::entry::calls!(@export $name, $name, false, $signature $body);
        $($crate::entry::calls!(@export $twin, $name, true, $signature $body);)?
    };
    (@export $symbol:ident, $name:ident, $per_thread:literal,
     ($call:pat_param $(, $argument:ident: $type:ty)* $(,)?) $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($argument: $type),*) -> i32 {
            $crate::entry::runtime_call(stringify!($name), $per_thread, &mut |$call| $body)
        }
    };
}
pub(crate) use calls;

pub fn runtime_call(name: &'static str, per_thread: bool, body: &mut dyn FnMut(&Call) -> Result<()>) -> i32 {
    let Err(code) = attempt(name, per_thread, body) else { return 0 };
    if code != Code::NotReady {
        LAST_ERROR.set(Some(code));
    }
    code as i32
}

/// Runs the body of a call on the thread's current device, and reports its failure.
pub fn attempt(name: &'static str, per_thread: bool, body: &mut dyn FnMut(&Call) -> Result<()>) -> Result<(), Code> {
    let outcome = guard(|| {
        let call = platform().call(name).on(DEVICE.get()).map_err(|error| error.code)?;
        let call = if per_thread { call.per_thread() } else { call };
        let outcome = match IN_CALLBACK.get() {
            true => Err(Code::NotPermitted.because("a host function in a stream must not call CUDA")),
            false => body(&call),
        };
        outcome.map_err(|error| {
            if !REPORTED.take() {
                call.failed(&error);
            }
            error.code
        })
    });
    outcome.unwrap_or(Err(Code::Unknown))
}

/// Keeps a panic from crossing into C.
pub fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|panic| platform().report_panic(&*panic)).ok()
}

/// Reports the error as that of a launch of `kernel`, and hands it on.
pub fn failed_launch(call: &Call, kernel: &str, error: Error) -> Error {
    call.launch_failed(kernel, &error);
    unreported(error)
}

/// For calls that programs make to find something out, where an error is just an answer.
pub fn unreported(error: Error) -> Error {
    REPORTED.set(true);
    error
}

/// Runs the program's own code on a worker thread.
pub fn as_callback(function: impl FnOnce()) {
    IN_CALLBACK.set(true);
    function();
    IN_CALLBACK.set(false);
}
