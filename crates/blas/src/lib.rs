//! What cuBLAS and cuBLASLt compute, and which arguments they refuse.
//!
//! A call's pointers become [`BlasArray`]s and [`ScalarArgument`]s, whose constructors check the sizes. The functions of each
//! module turn those into a [`gpu::Routine`]. BLAS's many names come down to few routines, because an array knows
//! its own storage: `gemv`, `sbmv` and `tpmv` are one product of a matrix and a vector.
//!
//! Matrix products are summed in the call's compute type, and all else in `f64`. This crate knows no C type and no
//! stream, and keeps no state.

mod array;
mod dense;
mod gemm;
pub mod level1;
pub mod level2;
pub mod level3;
pub mod lt;
pub mod lu;
mod matrix;
mod parameter;
mod precision;
pub mod rotation;
mod scalar;
pub mod status;
mod types;

pub use array::{BatchAddressing, BlasArray};
pub use matrix::{Diagonal, Fill, Matrix, Op, Side};
pub use parameter::ScalarArgument;
pub use precision::{Compute, MathMode, Precision, TensorCoreSupport};
pub use types::DataType;

/// What a routine's body gives.
type RoutineResult<T = ()> = Result<T, gpu::OperandFault>;
