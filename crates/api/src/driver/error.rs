//! The driver's error codes. They have the runtime's numbers, but there are fewer, and their names differ.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use gpu::Code;
use gpu::sync::lock;

use crate::abi::Out;
use crate::entry::translated;
use crate::runtime::error::note_fetched;
use crate::runtime::other_codes::{self, ErrorTexts};

#[cfg(test)]
pub const CALLS: &[&str] = &["cuGetErrorName", "cuGetErrorString"];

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
fn name(code: Code) -> &'static CStr {
    static NAMES: Mutex<BTreeMap<i32, &CStr>> = Mutex::new(BTreeMap::new());
    let make = || &*Box::leak(CString::new(spelling(code)).unwrap_or_default().into_boxed_c_str());
    lock(&NAMES).entry(code as i32).or_insert_with(make)
}

fn wording(number: i32) -> Option<ErrorTexts> {
    match Code::from_number(number).filter(|code| translated(*code) == *code).inspect(|code| note_fetched(*code)) {
        Some(code) => Some(ErrorTexts { name: name(code), description: code.description() }),
        None if number == 0 => Some(ErrorTexts { name: c"CUDA_SUCCESS", description: c"no error" }),
        None => other_codes::in_driver(number),
    }
}

fn answer(out: Out<*const c_char>, text: Option<&'static CStr>) -> i32 {
    let is_given = out.set(text.map_or(std::ptr::null(), CStr::as_ptr)).is_ok();
    if is_given && text.is_some() { 0 } else { Code::InvalidValue as i32 }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: i32, out: Out<*const c_char>) -> i32 {
    answer(out, wording(error).map(|words| words.name))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(error: i32, out: Out<*const c_char>) -> i32 {
    answer(out, wording(error).map(|words| words.description))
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
