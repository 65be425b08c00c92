//! CUDA arrays, textures and surfaces.

pub mod array;
pub mod copy;
pub mod format;
pub mod object;
