//! What every call goes through on its way in and out, and the state that CUDA keeps for each host thread.

use std::cell::Cell;

use gpu::{Call, CallKind, Code, Error, LibraryStatus, Result};

use crate::abi::Address;
use crate::context::{self, Context, DEVICE};
use crate::environment::require_device;
use crate::process::is_forked;
use crate::registry::RegisteredKernel;
use crate::release::IS_CUDA_12;
use crate::startup::{guard, platform};
use crate::torch::placed;

// None of these needs dropping, so they still work while a thread or the process ends.
thread_local! {
    pub static LAST_ERROR: Cell<Option<Code>> = const { Cell::new(None) };
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    static FAILURE: Cell<FailureReport> = const { Cell::new(FailureReport::OfCall) };
}

/// How to report the error that the current call is about to return.
#[derive(Clone, Copy, Default)]
enum FailureReport {
    #[default]
    OfCall,
    OfLaunch(Address),
    Answer,
}

/// Defines functions of the C API, and lists their symbols as `CALLS`.
///
/// In `fn one | other (call, arguments...) { body }` each symbol gets the same body, `call` is the [`Call`], and the
/// body gives a [`Result`]. `#[kind(Launch)]` before a function gives its [`CallKind`], and `#![library(NAME)]` before
/// them all their [`CudaLibrary`]. A symbol's spelling says the rest: see [`ApiFunction::of`].
macro_rules! calls {
    (@define $library:tt [$($kind:ident)?] [$($symbol:ident)+] $signature:tt
        ($call:pat_param $(, $argument:ident: $type:ty)* $(,)?) $body:block
    ) => {
        const _: () = {
            const KIND: gpu::CallKind = [$(gpu::CallKind::$kind,)? gpu::CallKind::Other][0];

            #[allow(clippy::too_many_arguments, reason = "CUDA chose them")]
            fn body($call: &gpu::Call $(, $argument: $type)*) -> gpu::Result<()> $body

            $($crate::entry::calls!(@export $library KIND $symbol body $signature);)+
        };
    };
    (@export [$($library:path)?] $kind:ident $symbol:ident $body:ident
        ($call:pat_param $(, $argument:ident: $type:ty)* $(,)?)
    ) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($argument: $type),*) -> i32 {
            const { $crate::entry::ApiFunction::of(stringify!($symbol)).of_kind($kind) $(.in_library(&$library))? }
                .run(&|call| $body(call $(, $argument)*))
        }
    };
    (@all $library:tt $($(#[kind($kind:ident)])? fn $($symbol:ident)|+ ($($signature:tt)*) $body:block)*) => {
        $($crate::entry::calls!(@define $library [$($kind)?] [$($symbol)+] ($($signature)*) ($($signature)*) $body);)*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$($(stringify!($symbol),)+)*];
    };
    (#![library($library:path)] $($functions:tt)*) => {
        $crate::entry::calls!(@all [$library] $($functions)*);
    };
    ($($functions:tt)*) => {
        $crate::entry::calls!(@all [] $($functions)*);
    };
}
pub(crate) use calls;

/// Defines functions that name themselves and fail. C callers clean up their own arguments, so none is declared.
macro_rules! unsupported {
    (@all $library:expr; $($symbol:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol() -> i32 {
                $crate::entry::refuse(stringify!($symbol), $library)
            }
        )*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$(stringify!($symbol),)*];
    };
    (#![library($library:path)] $($symbol:ident)*) => {
        $crate::entry::unsupported!(@all Some(&$library); $($symbol)*);
    };
    ($($symbol:ident)*) => {
        $crate::entry::unsupported!(@all None; $($symbol)*);
    };
}
pub(crate) use unsupported;

pub fn refuse(symbol: &'static str, library: Option<&'static CudaLibrary>) -> i32 {
    let entry = ApiFunction { library, ..ApiFunction::of(symbol) };
    // An old form of a function may be missing where the present one is not.
    let name = if entry.is_driver { symbol } else { entry.name };
    let help = library.map_or("docs/reference/calls.md lists the calls that are", |library| library.alternative);
    entry.run(&|_| Err(Error::unsupported(format!("`{name}`")).help(help)))
}

/// What the calls of one library have in common. `calls!` and `unsupported!` take one as `#![library(NAME)]`.
pub struct CudaLibrary {
    /// What a function returns for an error that names no [`LibraryStatus`] itself: a null pointer, a stale stream, a sticky
    /// fault, or something that we do not support.
    pub status_of: fn(&Error) -> &'static LibraryStatus,
    /// What it returns when it cannot even begin, as in a forked child.
    pub broken: &'static LibraryStatus,
    /// The help for a function that is not supported.
    pub alternative: &'static str,
}

/// What is known of a function before it runs.
#[derive(Clone, Copy)]
pub struct ApiFunction {
    /// As the program's source has it.
    pub name: &'static str,
    pub is_driver: bool,
    /// It is the form that `--default-stream per-thread` calls.
    per_thread: bool,
    kind: CallKind,
    /// None for the runtime and the driver.
    library: Option<&'static CudaLibrary>,
}

impl ApiFunction {
    /// Reads a symbol such as `cuMemcpyHtoD_v2_ptds`, by the rules that CUDA's headers spell them with.
    pub const fn of(symbol: &'static str) -> ApiFunction {
        let (stem, per_thread) = match symbol.as_bytes() {
            [stem @ .., b'_', b'p', b't', _, _] => (stem, true),
            stem => (stem, false),
        };
        let length = match stem {
            [name @ .., b'_', b'v', _] | [name @ .., b'_', b'v', b'2', b'_', b'6', b'4'] => name.len(),
            _ => stem.len(),
        };
        let is_driver = matches!(stem, [b'c', b'u', b'A'..=b'Z', ..]);
        ApiFunction { name: symbol.split_at(length).0, is_driver, per_thread, kind: CallKind::Other, library: None }
    }

    pub const fn of_kind(self, kind: CallKind) -> ApiFunction {
        ApiFunction { kind, ..self }
    }

    pub const fn in_library(self, library: &'static CudaLibrary) -> ApiFunction {
        ApiFunction { library: Some(library), ..self }
    }

    /// Runs the body on the thread's current device, and gives what the function returns.
    pub fn run(self, body: &dyn Fn(&Call) -> Result<()>) -> i32 {
        let Err(error) = guard(|| self.attempt(body)).unwrap_or(Err(Code::Unknown.into())) else { return 0 };
        if let Some(library) = self.library {
            return error.status.unwrap_or(library.broken).number;
        }
        if !self.is_driver && error.code != Code::NotReady {
            LAST_ERROR.set(Some(error.code));
        }
        error.code as i32
    }

    fn attempt(self, body: &dyn Fn(&Call) -> Result<()>) -> Result<()> {
        if is_forked() {
            return Err(Code::InitializationError.into());
        }
        // PyTorch asks for the device several times in each operator, and a line of Python costs more than the answer.
        let is_placed_late = self.kind == CallKind::ThreadState;
        let call = platform().call(self.name).of_kind(self.kind).on(DEVICE.get())?;
        let call = call.in_context(Context::current_if_created().unwrap_or_default().0);
        let call = if is_placed_late { call } else { placed(call) };
        let call = if self.per_thread { call.per_thread() } else { call };
        let call = if self.is_driver && context::is_missing() { call.without_context() } else { call };
        let outcome = if IN_CALLBACK.get() {
            Err(Code::NotPermitted.because("a host function in a stream must not call CUDA"))
        } else {
            self.prepare().and_then(|()| body(&call))
        };
        outcome.map_err(|error| self.in_own_codes(error)).inspect_err(|error| match FAILURE.take() {
            FailureReport::OfCall if is_placed_late => placed(call.clone()).failed(error),
            FailureReport::OfCall => call.failed(error),
            FailureReport::OfLaunch(function) => call.launch_failed(&RegisteredKernel::name(function), error),
            FailureReport::Answer => {}
        })
    }

    fn prepare(self) -> Result<()> {
        if !self.is_driver {
            context::note_runtime_call();
        }
        // The user has hidden the devices on purpose, so that is no finding.
        require_device(self.name, self.is_driver).map_err(unreported)?;
        if self.is_driver { context::ensure_ready(self.name) } else { Ok(()) }
    }

    fn in_own_codes(self, error: Error) -> Error {
        match self.library {
            Some(library) => Error { status: error.status.or_else(|| Some((library.status_of)(&error))), ..error },
            None if self.is_driver => Error { code: translated(error.code), ..error },
            // Since CUDA 13 the runtime leaves the shape of a launch to the driver, which has no code for it.
            None if error.code == Code::InvalidConfiguration && !*IS_CUDA_12 => {
                Error { code: Code::InvalidValue, ..error }
            }
            None => error,
        }
    }
}

/// The code that the driver has for the same mistake.
pub fn translated(code: Code) -> Code {
    match code {
        Code::InvalidSymbol => Code::SymbolNotFound,
        Code::InvalidDeviceFunction => Code::InvalidResourceHandle,
        Code::DevicesUnavailable => code,
        _ if (5..100).contains(&(code as i32)) => Code::InvalidValue,
        _ => code,
    }
}

/// Marks the error as that of a launch of `function`.
pub fn failed_launch(function: Address, error: Error) -> Error {
    FAILURE.set(FailureReport::OfLaunch(function));
    error
}

/// For calls that programs make to find something out, where an error is just an answer.
pub fn unreported(error: Error) -> Error {
    FAILURE.set(FailureReport::Answer);
    error
}

/// Runs the program's own code on a worker thread.
pub fn as_callback(function: impl FnOnce()) {
    IN_CALLBACK.set(true);
    function();
    IN_CALLBACK.set(false);
}
