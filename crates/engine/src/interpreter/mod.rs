//! The interpreter. [`compile`] decodes a kernel once into closures, each a few vector instructions for the CPU at
//! hand; a [`Cluster`] holds the state of its blocks and their warps, and a [`Machine`] runs them.

mod annex;
mod block;
mod call;
mod cluster;
mod code;
mod collective;
mod compile;
mod formation;
mod guard;
mod handover;
mod machine;
mod memory;
mod registers;
mod run;
mod segments;
mod slots;
mod spot;
mod steps;
mod turn;
mod warp;

pub use block::Slice;
pub use cluster::Cluster;
pub use code::{Code, Control, ControlKind, Events, Exit, NOWHERE, Segment, SegmentId, Source, Variant};
pub use compile::compile;
pub use formation::Followers;
pub use guard::{Clearance, Guard, Guards, Key};
pub use handover::{Handover, WaitingPath, WarpHeader};
pub use machine::{Grid, Machine};
pub use memory::Memory;
pub use registers::{File, Form, Slot};
pub use steps::combine;
pub use steps::simd::{prefetch, vectorised};
