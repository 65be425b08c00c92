//! The driver's error codes. They have the runtime's numbers, but there are fewer, and their names differ.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use gpu::Code;
use gpu::sync::lock;

use crate::abi::Out;
use crate::runtime::error::note_fetched;
use crate::runtime::other_codes::driver_name;

#[cfg(test)]
pub const CALLS: &[&str] = &["cuGetErrorName", "cuGetErrorString"];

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

fn spelling(code: Code) -> String {
    let name = code.to_string();
    let words = match code {
        Code::MemoryAllocation => "OutOfMemory",
        Code::InitializationError => "NotInitialized",
        Code::CudartUnloading => "Deinitialized",
        Code::DevicesUnavailable => "DeviceUnavailable",
        Code::InvalidKernelImage => "InvalidImage",
        Code::DeviceUninitialized => "InvalidContext",
        Code::NoKernelImageForDevice => "NoBinaryForGpu",
        Code::InvalidResourceHandle => "InvalidHandle",
        Code::SymbolNotFound => "NotFound",
        Code::SetOnActiveProcess => "PrimaryContextActive",
        Code::LaunchFailure => "LaunchFailed",
        _ => name.trim_start_matches("cudaError"),
    };
    let letters = words.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    format!("CUDA_ERROR{}", letters.collect::<String>().to_uppercase())
}

/// Each name is made once, and kept for the program to point at.
fn name(code: Code) -> *const c_char {
    static NAMES: Mutex<BTreeMap<i32, CString>> = Mutex::new(BTreeMap::new());
    lock(&NAMES).entry(code as i32).or_insert_with(|| CString::new(spelling(code)).unwrap_or_default()).as_ptr()
}

fn word(number: i32, out: Out<*const c_char>, success: &CStr, of: fn(Code) -> *const c_char) -> i32 {
    let code = Code::from_number(number).filter(|code| translated(*code) == *code).inspect(|code| note_fetched(*code));
    let text = if number == 0 {
        Some(success.as_ptr())
    } else {
        code.map(of).or_else(|| driver_name(number).map(CStr::as_ptr))
    };
    if out.set(text.unwrap_or(std::ptr::null())).is_ok() && text.is_some() { 0 } else { Code::InvalidValue as i32 }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: i32, out: Out<*const c_char>) -> i32 {
    word(error, out, c"CUDA_SUCCESS", name)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(error: i32, out: Out<*const c_char>) -> i32 {
    word(error, out, c"no error", |code| code.description().as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_spelt_as_in_the_drivers_header() {
        assert_eq!(spelling(Code::IllegalAddress), "CUDA_ERROR_ILLEGAL_ADDRESS");
        assert_eq!(spelling(Code::NoKernelImageForDevice), "CUDA_ERROR_NO_BINARY_FOR_GPU");
        assert_eq!(spelling(translated(Code::InvalidConfiguration)), "CUDA_ERROR_INVALID_VALUE");
    }
}
