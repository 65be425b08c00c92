//! The interpreter, which defines what a kernel does. [`compile()`] decodes a kernel once into closures, each a few
//! vector instructions for the CPU at hand. A [`Machine`] runs them for one warp at a time, in [turns](turn).

mod annex;
mod call;
pub mod code;
pub mod collective;
mod compile;
pub mod machine;
pub mod memory;
pub mod run;
mod segments;
mod spot;
pub mod step;
mod steps;
mod texture_unit;
pub mod turn;
pub mod warp;

pub use code::{DecodedKernel, Events, Variant};
pub use compile::compile;
pub use machine::{Grid, Machine};
pub use steps::simd::{prefetch, vectorised};
