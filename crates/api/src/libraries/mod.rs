//! NVIDIA's libraries of ready-made kernels, as functions of our own under the usual names.

pub mod cublas;
pub mod curand;
mod left_out;
