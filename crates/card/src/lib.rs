//! A real GPU, through the few functions of NVIDIA's driver that Warpglass calls. The driver is found at run time.
//!
//! This crate knows nothing of the virtual GPU.

mod driver;
mod graph;
mod library;
mod run;
mod stopwatch;

pub use driver::{Driver, DriverHandle};
pub use graph::{CardGraphExec, Graph, KernelNode};
pub use library::DriverStatus;
pub use run::CardLaunch;
pub use stopwatch::Stopwatch;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no real GPU: NVIDIA's driver (libcuda.so.1) is not installed")]
    NoDriver,
    #[error("there is no real GPU in sight: libcuda.so.1 is Warpglass's own here, as it is after `warpglass env`")]
    Virtual,
    #[error("there is no real GPU: NVIDIA's driver sees none")]
    NoDevice,
    #[error("NVIDIA's driver has no `{0}`: it must be one for CUDA 12.5 or later")]
    OldDriver(&'static str),
    /// The driver's name for the error.
    #[error("the real GPU answers {0}")]
    Failed(String),
    #[error("the kernel was still running on the real GPU when the time ran out")]
    Timeout,
}
