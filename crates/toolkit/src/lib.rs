//! NVIDIA's compiler, put to work for the virtual GPU: finds or installs nvcc, adapts its command lines, runs it and
//! `ptxas`, and keeps what they make in the user's cache.
//!
//! It knows nothing of execution, findings or terminals: the library inside the user's process uses it too.

#![forbid(unsafe_code)]

mod absent;
mod advice;
mod cache;
mod clients;
mod compile;
pub mod cupti;
mod error;
mod flags;
pub mod front_end;
#[cfg(fuzzing)]
pub mod fuzzing;
mod headers;
mod hook;
mod key;
mod library;
mod locate;
mod memo;
mod names;
mod nvcc;
pub mod nvrtc;
mod overlay;
mod pip;
mod process;
mod ptxas;
mod rerun;
mod source;
mod verdict;
mod wheels;

pub use absent::{Absent, AbsentLibrary};
pub use advice::missing_library_advice;
pub use cache::{Cache, WorkFolder};
pub use clients::{StandIns, kernel_caches, python_warnings};
pub use compile::Build;
pub use error::{Error, Result};
pub use flags::{CompileTarget, Purpose};
pub use headers::{HEADER_SETS, HeaderSet, Headers};
pub use hook::unpack_hook;
pub use key::CacheKey;
pub use library::UnpackedLibrary;
pub use locate::{Toolkit, ToolkitSource, host_compiler};
pub use memo::BuildProduct;
pub use nvcc::{Nvcc, NvccRun};
pub use overlay::{CUDA_12_MARK, Overlay, shell_word};
pub use pip::FetchObstacle;
pub use process::find_program;
pub use ptxas::skim::SMALL_MODULE;
pub use ptxas::spills::{Spill, SpillingBlock, kernel_spills};
pub use ptxas::{KernelResources, Resources, cubin, kernel_resources, kernel_resources_within};
pub use source::is_source;
pub use verdict::check_ptx;
pub use wheels::check_installable;

/// Hears of slow work. `()` hears nothing.
pub trait Progress: Sync {
    /// Something that the user must be told, such as what is being downloaded.
    fn notice(&self, _text: &str) {}
    /// The step now under way, which replaces the one before.
    fn working(&self, _step: &str) {}
}

impl Progress for () {}
