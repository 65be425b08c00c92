//! What can be known about a function without running it. Both engines work from these results.

mod cfg;
mod facts;
pub(crate) mod graph;
mod liveness;
mod low_bits;
mod polls;
mod rejoin;
mod uniformity;
mod waits;
mod warp_shape;

pub use cfg::Cfg;
pub use facts::{Fact, trace};
pub use graph::between;
pub use liveness::Liveness;
pub use low_bits::LowBits;
pub use polls::{Loop, condition, polled_values};
pub use uniformity::{Fork, Uniformity, UniformityLevel};
pub use waits::endless_waits;
pub use warp_shape::WarpShape;
