//! The numbers that cuRAND's host API gives: its generators, their order in memory, and its distributions.
//!
//! A [`Generator`] is what the host keeps. It plans each [`RandomBatch`] at once, and the batch takes its numbers when it is
//! filled, which may be later and more than once. The recurrences are the published ones. How their values are laid
//! out, and what a call leaves behind for the next, follows the manual and what an H100 was seen to do.
//!
//! This crate knows no C type, stream or device. It calls no mathematical library of the host, so its results are the
//! same on every machine.

#![forbid(unsafe_code)]

mod algorithm;
mod batch;
mod distribution;
mod generator;
mod interleaved;
mod inversion;
mod mrg32k3a;
mod mtgp32;
mod philox;
mod poisson;
mod sobol;
mod subsequence;
#[cfg(test)]
mod tests;
mod xorwow;

pub use algorithm::Algorithm;
pub use batch::RandomBatch;
pub use distribution::{Distribution, Moments};
pub use generator::{Generator, GeneratorRefusal, GeneratorSide, RandomOrdering};
pub use mtgp32::Mtgp32Parameters;
pub use poisson::{AliasTable, LARGEST_LAMBDA};
pub use sobol::{MOST_DIMENSIONS, direction_vectors};
