//! `libcudart`, one file per subject. Where the driver has the same call under another name, that is here too.

pub mod cluster;
pub mod copy;
pub mod device;
pub mod error;
pub mod event;
pub mod function;
pub mod graph;
pub mod hint;
pub mod launch;
pub mod log;
pub mod managed;
pub mod memory;
pub mod memset;
pub mod other_codes;
pub mod pool;
pub mod properties;
mod registration;
pub mod revised;
pub mod stream;
pub mod texture;
pub mod unsupported;
