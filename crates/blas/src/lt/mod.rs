//! cuBLASLt: a matrix product that descriptors spell out, with scales before it and an epilogue after.

pub mod descriptor;
mod epilogue;
mod matmul;
mod problem;

pub use matmul::MatmulArguments;
pub use problem::{PointerMode, Problem};
