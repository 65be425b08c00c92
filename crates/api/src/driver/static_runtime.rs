//! Recognises a program that has NVIDIA's own runtime linked in, and says how to rebuild it.

use std::ffi::c_void;

use gpu::{Code, Error, LoadedAt};

use crate::abi::{Address, Out};
use crate::startup::guard;
use crate::startup::platform;

/// Whether the code that called into this library has kernels of its own, and is not one of NVIDIA's compilers.
fn caller_has_kernels() -> Option<bool> {
    const SECTION: &[u8] = b".nvFatBinSegment";
    let mut frames = [std::ptr::null_mut(); 8];
    // SAFETY: the array has the room that is claimed for it.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) } as usize;
    let own = LoadedAt::at((caller_has_kernels as *const c_void).addr()).file;
    let mut files = frames[..count].iter().map(|frame| LoadedAt::at(frame.addr()).file);
    let caller = files.find(|file| *file != own)??.to_str().ok()?;
    if report::text::file_name(caller).starts_with("libnv") {
        return Some(false);
    }
    // The program itself goes by the name that it was started with, which need not be a path.
    let file = std::fs::read(if caller.contains(".so") { caller } else { "/proc/self/exe" }).ok()?;
    Some(file.windows(SECTION.len()).rev().any(|window| window == SECTION))
}

/// NVIDIA's own libraries ask for undocumented tables. NVRTC goes on without them, but a static runtime cannot.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(out: Out<Address>, _table: Address) -> i32 {
    out.offer(0);
    if guard(caller_has_kernels).flatten() == Some(true) {
        let error = Error::unsupported("a statically linked CUDA runtime");
        guard(|| {
            platform().call("cudart").failed(&error.help("rebuild with `-cudart shared`, or with `warpglass nvcc`"))
        });
    }
    Code::NotSupported as i32
}
