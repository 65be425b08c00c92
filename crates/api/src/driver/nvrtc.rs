//! Programs ask NVRTC for machine code, which we cannot run. It still has the PTX then, so they get that instead.
//!
//! These take the place of NVRTC's own two functions when this library is loaded before it.

use std::ffi::CStr;

use crate::abi::Address;

const INTERNAL_ERROR: i32 = 11;
const NAMES: [&CStr; 3] = [c"libnvrtc.so.13", c"libnvrtc.so.12", c"libnvrtc.so"];

fn forward(function: &CStr, program: Address, result: Address) -> i32 {
    // SAFETY: only a library that is loaded already is opened, and both of its functions take two pointers.
    unsafe {
        let libraries = NAMES.into_iter().map(|name| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        let mut found =
            libraries.filter(|library| !library.is_null()).map(|library| libc::dlsym(library, function.as_ptr()));
        found.find(|address| !address.is_null()).map_or(INTERNAL_ERROR, |address| {
            std::mem::transmute::<*mut libc::c_void, extern "C" fn(Address, Address) -> i32>(address)(program, result)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBINSize(program: Address, size: Address) -> i32 {
    forward(c"nvrtcGetPTXSize", program, size)
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBIN(program: Address, buffer: Address) -> i32 {
    forward(c"nvrtcGetPTX", program, buffer)
}
