//! What can be known about a function without running it. Both engines work from these results.

mod cfg;
pub(crate) mod graph;
mod liveness;
mod polls;
mod rejoin;
mod uniformity;

pub use cfg::Cfg;
pub use liveness::Liveness;
pub use polls::polled_values;
pub use rejoin::Rejoins;
pub use uniformity::{Fork, Shape, Uniformity, WarpShape};
