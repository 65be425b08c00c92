//! How a launch is watched, by those who check or count.
//!
//! An [`Observer`] stands for the launch, and makes a [`ClusterObserver`] for each cluster. That one owns all that is
//! known of the cluster's threads and on-chip memory, travels with it, and hears its [`KernelEvent`]s. What clusters have in
//! common stays with the launch's observer, which any CPU thread may call. A launch without clusters has one for each
//! block.
//!
//! An observed launch runs on one CPU thread, in an order that depends on nothing but the program, unless it is an
//! [attempt](crate::speculation) on all cores.

mod asynchronous;
mod event;
mod request;
mod shadows;
mod texture;

pub use asynchronous::{AsyncTransfer, AsyncTransferKind, Completion, CopyPiece, SharedStrip, WgmmaProduct};
pub use event::{Arrival, At, KernelEvent, OnChip};
use ir::SharedLayout;
pub use request::Request;
pub use shadows::Shadows;
pub use texture::TextureRequest;

use crate::Launch;

pub trait Observer: Sync {
    /// Comes first. The answer says how to run the launch.
    fn begin(&mut self, kernel: &ir::Kernel, launch: &Launch<'_>, shared: &SharedLayout) -> Schedule;

    /// A cluster becomes resident. `blocks` has their numbers in the grid, by rank. The first of them sits in `seat`
    /// and the others after it; no other resident block has those seats, and they are the lowest such.
    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_>;
}

pub trait ClusterObserver: Send {
    /// An event comes before its effect, unless it says otherwise. Its `&mut` fields take the answer.
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>);

    /// All its blocks have ended. A launch that fails drops its observers without this.
    fn end(self: Box<Self>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// How many blocks take turns. More become resident only when these wait for them.
    pub interleaved_blocks: u32,
    /// The warp instructions after which a warp gives way at the next end of a loop.
    pub turn: u32,
    /// A block gives way to the next once one of its warps has had to, or it has run this many turns' instructions.
    pub turns_per_slice: u32,
    pub control_flow: bool,
    /// Whether what is frequent comes in a [trace](crate::trace), and not as events.
    pub is_traced: bool,
    /// For a run that takes up an earlier one: the cluster to start at. Each block then starts with cleared memory, and
    /// so does the same whichever ran before it.
    pub resumes_at: Option<u64>,
}

impl Schedule {
    /// One block after the other, which is the fastest.
    pub const SEQUENTIAL: Schedule = Schedule {
        interleaved_blocks: 1,
        turn: 1 << 14,
        turns_per_slice: 1,
        control_flow: false,
        is_traced: false,
        resumes_at: None,
    };
}
