//! What each pure operation computes: the one definition that constant folding, the interpreter and the JIT share.
//!
//! This crate knows bits and numbers. It knows nothing of PTX's syntax, of memory or of threads, and it calls no
//! mathematical library of the host, so its results are the same on every machine.

#![forbid(unsafe_code)]

pub mod approx;
mod arith;
mod display;
mod encoding;
mod eval;
mod exact;
pub mod half;
pub mod lane;
pub mod matrix;
mod native;
mod real;
mod rounded;
mod types;

pub use arith::{ApproximateFunction, Arith};
pub use native::{double, single};
pub use real::{LookupTable, Real, Short, Word};
pub use types::{Float, FloatMode, FloatRelation, Int, Relation, Rounding, Type};
