//! What every call goes through on its way in and out, and the state that CUDA keeps for each host thread.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use gpu::{Call, Code, DeviceId, Error, Result};

use crate::abi::Address;
use crate::driver::context;
use crate::driver::error::translated;
use crate::process::{is_forked, platform};
use crate::registry::Function;

// None of these needs dropping, so they still work while a thread or the process ends.
thread_local! {
    pub static DEVICE: Cell<DeviceId> = const { Cell::new(0) };
    pub static LAST_ERROR: Cell<Option<Code>> = const { Cell::new(None) };
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    static FAILURE: Cell<Failure> = const { Cell::new(Failure::OfCall) };
}

/// How to report the error that the current call is about to return.
#[derive(Clone, Copy, Default)]
enum Failure {
    #[default]
    OfCall,
    OfLaunch(Address),
    Answer,
}

/// Defines functions of the C API, and lists their symbols as `CALLS`.
///
/// In `fn one | other (call, arguments...) { body }` each symbol gets the same body, `call` is the [`Call`], and the
/// body gives a [`Result`]. A symbol's spelling says the rest: see [`Entry`].
macro_rules! calls {
    ($(fn $($symbol:ident)|+ ($($signature:tt)*) $body:block)*) => {
        $($crate::entry::calls!(@define [$($symbol)+] ($($signature)*) ($($signature)*) $body);)*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$($(stringify!($symbol),)+)*];
    };
    (@define [$($symbol:ident)+] ($call:pat_param $(, $argument:ident: $type:ty)* $(,)?) $signature:tt $body:block) => {
        const _: () = {
            #[allow(clippy::too_many_arguments, reason = "CUDA chose them")]
            fn body($call: &gpu::Call $(, $argument: $type)*) -> gpu::Result<()> $body

            $($crate::entry::calls!(@export $symbol body $signature);)+
        };
    };
    (@export $symbol:ident $body:ident ($call:pat_param $(, $argument:ident: $type:ty)* $(,)?)) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($argument: $type),*) -> i32 {
            const { $crate::entry::Entry::of(stringify!($symbol)) }.run(&|call| $body(call $(, $argument)*))
        }
    };
}
pub(crate) use calls;

/// Defines functions that name themselves and fail. C callers clean up their own arguments, so none is declared.
macro_rules! unsupported {
    ($($symbol:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol() -> i32 {
                $crate::entry::refuse(stringify!($symbol))
            }
        )*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$(stringify!($symbol),)*];
    };
}
pub(crate) use unsupported;

pub fn refuse(symbol: &'static str) -> i32 {
    let entry = Entry::of(symbol);
    // An old form of a function may be missing where the present one is not.
    let name = if entry.is_driver { symbol } else { entry.name };
    entry.run(&|_| Err(Error::unsupported(format!("`{name}`")).help("docs/calls.md lists the calls that are")))
}

/// What a symbol such as `cuMemcpyHtoD_v2_ptds` says about its function.
#[derive(Clone, Copy)]
pub struct Entry {
    /// As the program's source has it.
    pub name: &'static str,
    pub is_driver: bool,
    /// It is the form that `--default-stream per-thread` calls.
    per_thread: bool,
}

impl Entry {
    pub const fn of(symbol: &'static str) -> Entry {
        let (stem, per_thread) = match symbol.as_bytes() {
            [stem @ .., b'_', b'p', b't', _, _] => (stem, true),
            stem => (stem, false),
        };
        let length = if let [name @ .., b'_', b'v', _] = stem { name.len() } else { stem.len() };
        Entry { name: symbol.split_at(length).0, is_driver: matches!(stem, [b'c', b'u', b'A'..=b'Z', ..]), per_thread }
    }

    /// Runs the body on the thread's current device, and gives what the function returns.
    pub fn run(self, body: &dyn Fn(&Call) -> Result<()>) -> i32 {
        let Err(code) = guard(|| self.attempt(body)).unwrap_or(Err(Code::Unknown)) else { return 0 };
        if !self.is_driver && code != Code::NotReady {
            LAST_ERROR.set(Some(code));
        }
        code as i32
    }

    fn attempt(self, body: &dyn Fn(&Call) -> Result<()>) -> Result<(), Code> {
        if is_forked() {
            return Err(Code::InitializationError);
        }
        let call = platform().call(self.name).noting_python().on(DEVICE.get()).map_err(|error| error.code)?;
        let call = if self.per_thread { call.per_thread() } else { call };
        let outcome = if IN_CALLBACK.get() {
            Err(Code::NotPermitted.because("a host function in a stream must not call CUDA"))
        } else if self.is_driver {
            context::ensure_initialised(self.name).and_then(|()| body(&call))
        } else {
            context::note_runtime_call();
            body(&call)
        };
        outcome.map_err(|error| {
            let error = if self.is_driver { Error { code: translated(error.code), ..error } } else { error };
            match FAILURE.take() {
                Failure::OfCall => call.failed(&error),
                Failure::OfLaunch(function) => call.launch_failed(&Function::name(function), &error),
                Failure::Answer => {}
            }
            error.code
        })
    }
}

/// Keeps a panic from crossing into C.
pub fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|panic| platform().report_panic(&*panic)).ok()
}

/// Marks the error as that of a launch of `function`.
pub fn failed_launch(function: Address, error: Error) -> Error {
    FAILURE.set(Failure::OfLaunch(function));
    error
}

/// For calls that programs make to find something out, where an error is just an answer.
pub fn unreported(error: Error) -> Error {
    FAILURE.set(Failure::Answer);
    error
}

/// Runs the program's own code on a worker thread.
pub fn as_callback(function: impl FnOnce()) {
    IN_CALLBACK.set(true);
    function();
    IN_CALLBACK.set(false);
}
