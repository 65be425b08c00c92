//! Programs ask NVRTC for machine code, which we cannot run. It still has the PTX then, so they get that instead.

use nvrtc::{INTERNAL_ERROR, INVALID_INPUT, NvrtcProgram, SUCCESS};

use crate::abi::Out;
use crate::startup::guard;

/// Hands `deliver` the program's PTX, with its NUL.
fn with_ptx(program: NvrtcProgram, deliver: impl FnOnce(&[u8]) -> gpu::Result<()>) -> i32 {
    // SAFETY: the handle is the caller's, who would have given it to NVRTC.
    let fetch = || match unsafe { nvrtc::ptx(program) } {
        Ok(ptx) => deliver(&ptx).map_or(INVALID_INPUT, |()| SUCCESS),
        Err(status) => status,
    };
    guard(fetch).unwrap_or(INTERNAL_ERROR)
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetPTXSize(program: NvrtcProgram, size: Out<usize>) -> i32 {
    with_ptx(program, |ptx| size.set(ptx.len()))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetPTX(program: NvrtcProgram, buffer: Out<u8>) -> i32 {
    with_ptx(program, |ptx| buffer.set_bytes(ptx))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBINSize(program: NvrtcProgram, size: Out<usize>) -> i32 {
    with_ptx(program, |ptx| size.set(ptx.len()))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBIN(program: NvrtcProgram, buffer: Out<u8>) -> i32 {
    with_ptx(program, |ptx| buffer.set_bytes(ptx))
}
