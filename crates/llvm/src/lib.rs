//! Turns LLVM's textual IR into an object file for this CPU, in this process or in a child.
//!
//! This crate knows where LLVM may be found and how to call it. It knows nothing of kernels.

mod library;
pub mod server;

use std::path::PathBuf;

pub use library::Llvm;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the JIT needs an x86-64 CPU with AVX2 and FMA")]
    Cpu,
    #[error(
        "no LLVM 15 or later was found: install one (`apt install libllvm19`), or name its library in WARPGLASS_LLVM"
    )]
    NoLlvm,
    #[error("WARPGLASS_LLVM is {0:?}, which is not the shared library of LLVM 15 or later")]
    BadSetting(PathBuf),
    #[error("LLVM refused the generated code, which is a bug in Warpglass: {0}")]
    Refused(String),
    #[error(
        "cannot compile through {command:?} ({cause}): start the program with `warpglass run`, or put that on PATH"
    )]
    Server { command: PathBuf, cause: std::io::Error },
    /// One of the others, in the server's words.
    #[error("{0}")]
    Remote(String),
}

/// Generated code calls no library, so the CPU must have instructions for all that it does.
pub fn check_cpu() -> Result<(), Error> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return Ok(());
    }
    Err(Error::Cpu)
}
