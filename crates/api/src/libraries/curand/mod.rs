//! cuRAND's host API. The numbers themselves are `random`'s business.

pub mod generate;
pub mod generator;
mod status;
pub mod tables;

use gpu::{Error, Mistake};

use crate::entry::CudaLibrary;

static CURAND: CudaLibrary = CudaLibrary {
    status_of: |error| match error.mistake() {
        Mistake::Unsupported => &status::ARCH_MISMATCH,
        _ if error.code == gpu::Code::InvalidValue => &status::NOT_INITIALIZED,
        _ if error.code == gpu::Code::MemoryAllocation => &status::ALLOCATION_FAILED,
        _ => &status::LAUNCH_FAILURE,
    },
    broken: &status::INITIALIZATION_FAILED,
    alternative: "docs/reference/curand.md says what is",
};

/// For what would need numbers that only NVIDIA's library has. Other numbers would do harm silently.
fn refused(what: &str, instead: &str) -> Error {
    Error::unsupported(what).help(format!("Warpglass cannot give NVIDIA's numbers for it; use {instead}"))
}

pub mod unsupported {
    crate::entry::unsupported! {
        #![library(super::CURAND)]
        curandGenerateBinomial curandGenerateBinomialMethod curandGeneratePoissonMethod
        curandGetScrambleConstants32 curandGetScrambleConstants64
    }
}
