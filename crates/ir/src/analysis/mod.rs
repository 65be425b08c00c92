//! What can be known about a function without running it. Both engines work from these results.

mod cfg;
mod graph;

pub use cfg::Cfg;
