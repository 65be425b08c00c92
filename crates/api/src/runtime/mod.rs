//! `libcudart`, one file per subject.

pub mod attribute;
#[cfg(test)]
mod catalogue;
pub mod copy;
pub mod device;
pub mod error;
pub mod event;
pub mod function;
pub mod graph;
pub mod launch;
pub mod managed;
pub mod memory;
mod memset;
pub mod pool;
pub mod properties;
mod registration;
pub mod stream;
pub mod texture;
mod unsupported;
