//! Handles and their modes, and what the library says of itself.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use blas::{MathMode, status};
use gpu::sync::lock;
use gpu::{CUDA_VERSION, Call, Result, StreamId, require};

use super::{CUBLAS, VERSION, VERSION_NUMBER};
use crate::abi::{Address, Out};
use crate::entry::calls;

/// All three interfaces have the same handles, since one of cuBLAS may be passed to cuBLASLt.
#[derive(Clone, Copy, Default)]
pub struct HandleSettings {
    pub stream: StreamId,
    pub pointers_are_on_device: bool,
    pub math: MathMode,
    /// The rest only choose among a GPU's kernels.
    allows_atomics: bool,
    sm_count_target: i32,
    pub(super) block_size: i32,
    pub(super) pins_memory: bool,
}

static HANDLES: Mutex<BTreeMap<Address, HandleSettings>> = Mutex::new(BTreeMap::new());

pub fn with<T>(handle: Address, act: impl FnOnce(&mut HandleSettings) -> T) -> Result<T> {
    lock(&HANDLES).get_mut(&handle).map(act).ok_or_else(|| {
        status::NOT_INITIALIZED
            .because("the handle was never created, or has been destroyed")
            .help("call `cublasCreate` first")
    })
}

fn create(call: &Call, out: Out<Address>) -> Result<()> {
    // Never reused, so that a stale one is known.
    static NEXT: AtomicU64 = AtomicU64::new(0xb1a5_0000);
    const XT_BLOCK_SIZE: i32 = 1024;
    call.ensure_usable().map_err(|error| error.returning(&status::NOT_INITIALIZED))?;
    out.set_with(|| {
        let handle = NEXT.fetch_add(16, Relaxed);
        lock(&HANDLES).insert(handle, HandleSettings { block_size: XT_BLOCK_SIZE, ..HandleSettings::default() });
        Ok(handle)
    })
}

pub(super) fn switch(value: i32, what: &str) -> Result<bool> {
    require(matches!(value, 0 | 1), &format!("{value} is no {what}")).map(|()| value == 1)
}

calls! {
    #![library(CUBLAS)]

    fn cublasCreate_v2 | cublasLtCreate | cublasXtCreate (call, out: Out<Address>) {
        create(call, out)
    }

    // The manual says that these wait for the device. A fault that comes to light is for the next call to return.
    #[kind(Release)]
    fn cublasDestroy_v2 | cublasLtDestroy | cublasXtDestroy (call, handle: Address) {
        with(handle, |_| ())?;
        lock(&HANDLES).remove(&handle);
        _ = call.synchronize();
        Ok(())
    }

    fn cublasSetStream_v2(_, handle: Address, stream: StreamId) {
        with(handle, |settings| settings.stream = stream)
    }

    fn cublasGetStream_v2(_, handle: Address, out: Out<StreamId>) {
        out.set(with(handle, |settings| settings.stream)?)
    }

    fn cublasSetPointerMode_v2(_, handle: Address, mode: i32) {
        with(handle, |settings| switch(mode, "pointer mode").map(|is_on| settings.pointers_are_on_device = is_on))?
    }

    fn cublasGetPointerMode_v2(_, handle: Address, out: Out<i32>) {
        out.set(with(handle, |settings| settings.pointers_are_on_device.into())?)
    }

    fn cublasSetMathMode(_, handle: Address, mode: i32) {
        with(handle, |settings| MathMode::new(mode).map(|mode| settings.math = mode))?
    }

    fn cublasGetMathMode(_, handle: Address, out: Out<i32>) {
        out.set(with(handle, |settings| settings.math.bits())?)
    }

    fn cublasSetAtomicsMode(_, handle: Address, mode: i32) {
        with(handle, |settings| switch(mode, "atomics mode").map(|is_on| settings.allows_atomics = is_on))?
    }

    fn cublasGetAtomicsMode(_, handle: Address, out: Out<i32>) {
        out.set(with(handle, |settings| settings.allows_atomics.into())?)
    }

    fn cublasSetSmCountTarget(call, handle: Address, count: i32) {
        require((0..=call.model().sms as i32).contains(&count), "the device does not have so many SMs")?;
        with(handle, |settings| settings.sm_count_target = count)
    }

    fn cublasGetSmCountTarget(_, handle: Address, out: Out<i32>) {
        out.set(with(handle, |settings| settings.sm_count_target)?)
    }

    // Our routines need none.
    fn cublasSetWorkspace_v2(_, handle: Address, _workspace: Address, _bytes: usize) {
        with(handle, |_| ())
    }

    fn cublasGetVersion_v2(_, _handle: Address, out: Out<i32>) {
        out.set(VERSION_NUMBER)
    }

    fn cublasGetProperty | cublasLtGetProperty (_, property: i32, out: Out<i32>) {
        out.set(*VERSION.get(property as usize).ok_or_else(|| status::invalid("there is no such property"))?)
    }
}

/// Functions that return no status.
macro_rules! answers {
    ($($symbol:ident $signature:tt -> $type:ty = $value:expr;)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol $signature -> $type {
                $value
            }
        )*

        #[cfg(test)]
        pub const ANSWERS: &[&str] = &[$(stringify!($symbol),)*];
    };
}

answers! {
    cublasGetStatusName(number: i32) -> *const c_char = status::words(number).0.as_ptr();
    cublasGetStatusString(number: i32) -> *const c_char = status::words(number).1.as_ptr();
    cublasGetCudartVersion() -> usize = CUDA_VERSION as usize;
    cublasLtGetStatusName(number: i32) -> *const c_char = cublasGetStatusName(number);
    cublasLtGetStatusString(number: i32) -> *const c_char = cublasGetStatusString(number);
    cublasLtGetCudartVersion() -> usize = cublasGetCudartVersion();
    cublasLtGetVersion() -> usize = VERSION_NUMBER as usize;
}
