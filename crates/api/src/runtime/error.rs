//! Fetching and naming errors.

use std::ffi::{CStr, c_char};

use gpu::Code;

use super::other_codes::{self, ErrorTexts};
use crate::context::DEVICE;
use crate::entry::LAST_ERROR;
use crate::environment;
use crate::process::started_platform;
use crate::release::IS_CUDA_12;
use crate::startup::guard;

#[cfg(test)]
pub const CALLS: &[&str] = &["cudaGetLastError", "cudaPeekAtLastError", "cudaGetErrorName", "cudaGetErrorString"];

const UNRECOGNISED: &CStr = c"unrecognized error code";

/// Fetching clears even a sticky error, until the next call fails with it. For CUDA 12 it stays, and hides any other.
/// The reason why CUDA could not start stays too.
fn fetch(last: Option<Code>) -> i32 {
    let sticky = started_platform().and_then(|platform| platform.call("").on(DEVICE.get()).ok()?.sticky_error());
    let sticky = sticky.filter(|_| *IS_CUDA_12);
    environment::failure().or(sticky).or(last).inspect(|code| note_fetched(*code)).map_or(0, |code| code as i32)
}

pub fn note_fetched(code: Code) {
    guard(|| started_platform().map(|platform| platform.call("").error_fetched(code)));
}

/// A program that puts an error into words has seen it.
fn wording(number: i32) -> ErrorTexts {
    match Code::from_number(number).inspect(|code| note_fetched(*code)) {
        Some(code) => ErrorTexts { name: code.name(), description: code.description() },
        None if number == 0 => ErrorTexts { name: c"cudaSuccess", description: c"no error" },
        None => other_codes::in_runtime(number).unwrap_or(ErrorTexts { name: UNRECOGNISED, description: UNRECOGNISED }),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    fetch(LAST_ERROR.take())
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> i32 {
    fetch(LAST_ERROR.get())
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(error: i32) -> *const c_char {
    wording(error).name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(error: i32) -> *const c_char {
    wording(error).description.as_ptr()
}
