//! `libcuda`: the calls that differ from the runtime's. Those that do not are further names of the runtime's own.

pub mod context;
pub mod copy;
pub mod device;
pub mod error;
pub mod kernel;
pub mod link;
pub mod lookup;
pub mod mapping;
pub mod memory;
pub mod module;
mod nvrtc;
mod static_runtime;
pub mod tensor_map;
mod text;
pub mod texture;
pub mod unsupported;
