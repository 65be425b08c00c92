//! The C ABI of `libcudart` and `libcuda`: thin wrappers that validate, convert and call `gpu`.
//!
//! This crate knows CUDA's C types and what a process keeps: its one platform, each thread's current device and last
//! error, and the kernels that it has registered. It wires in the observers. What a call means is decided in `gpu`.
//! It also serves the Rust library, whose devices are platforms of their own.
//! No panic leaves it, and it does nothing until the program calls it.

mod abi;
#[cfg(test)]
mod catalogue;
mod compiler;
mod context;
mod driver;
mod early;
mod embedded;
mod entry;
mod environment;
mod heap;
mod hidden;
mod image;
mod interpose;
mod libraries;
mod nvtx;
mod process;
mod registry;
mod release;
mod runtime;
mod signal;
mod startup;
mod torch;
