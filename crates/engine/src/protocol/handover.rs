//! The state that machine code runs on, and leaves for the interpreter.

use std::ptr::null_mut;

use super::{Clearance, NOWHERE, SegmentId};
use crate::registers::AlignedBytes;
use crate::{Fault, Lanes, WARP};

/// Why the inner loop of either engine returned, at the segment that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum LoopStop {
    /// The steps have run, and the exit needs the warp's control.
    Exit,
    Rejoined,
    /// At the head of a loop, after a poll or at the end of the turn.
    LoopHead,
    /// Machine code has ended all lanes of the path.
    Ended,
    /// Machine code has left the segment's later steps to the interpreter.
    Resume,
    /// Machine code has parted or ended some lanes, and then stopped. The handover says how.
    Parted,
}

/// What machine code knows of a warp. The heads of its ramps follow it in memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WarpHeader {
    /// The first four [`File`](crate::registers::File)s of its frame.
    pub files: [*mut u8; 4],
    /// Word `n` of each thread's local memory is in row `n`.
    pub local: *mut [u32; WARP],
    pub thread_indices: *const [[u32; WARP]; 3],
    /// Where it goes on. `NOWHERE` once it has ended.
    pub next: SegmentId,
    /// The segment that ends with the last barrier that it reached in formation.
    pub barrier: SegmentId,
    pub number: u32,
    pub live: Lanes,
}

/// Lanes that machine code has put aside.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct WaitingPath {
    pub segment: SegmentId,
    pub lanes: Lanes,
    pub rejoin: SegmentId,
}

/// The state that machine code runs on.
#[repr(C)]
pub struct Handover {
    pub warp: *mut WarpHeader,
    /// The first and the last warp of the formation, [`WarpHeader::stride`] apart. Null for a warp alone.
    pub first: *mut WarpHeader,
    pub last: *mut WarpHeader,
    pub unfinished: u32,
    /// Only traced code heeds these two. It gives each warp of the formation a turn of so many instructions, and goes
    /// on to another warp only while their count is below the end of the slice.
    pub turn: u64,
    pub slice_end: u64,
    pub followers: Followers,
    /// Of the active lanes.
    pub rejoin: SegmentId,
    pub waiting: u32,
    /// A branch adds at most two, and leaves fewer lanes active.
    pub paths: [WaitingPath; 2 * WARP],
    /// What [`LoopStop::Parted`] stands for.
    pub(crate) stop: LoopStop,
    /// For [`LoopStop::Resume`].
    pub(crate) step: u32,
    /// One for each of the code's guards.
    pub(crate) clearances: Vec<Clearance>,
    /// The header of a warp alone.
    pub(crate) alone: AlignedBytes,
    pub(crate) fault: Option<Box<Fault>>,
}

impl Default for Handover {
    fn default() -> Handover {
        Handover {
            warp: null_mut(),
            first: null_mut(),
            last: null_mut(),
            unfinished: 0,
            turn: 0,
            slice_end: 0,
            followers: Followers::default(),
            rejoin: NOWHERE,
            waiting: 0,
            paths: [WaitingPath::default(); _],
            stop: LoopStop::Exit,
            step: 0,
            clearances: Vec::new(),
            alone: AlignedBytes::default(),
            fault: None,
        }
    }
}

impl Handover {
    /// The stop for lanes that may no longer be those of the warp's top path.
    pub(crate) fn parted(&mut self, stop: LoopStop) -> LoopStop {
        self.stop = stop;
        if matches!(stop, LoopStop::Rejoined | LoopStop::Ended) { stop } else { LoopStop::Parted }
    }
}

impl WarpHeader {
    /// The bytes of a header with this many heads.
    pub const fn stride(heads: usize) -> usize {
        size_of::<WarpHeader>() + heads * size_of::<u64>()
    }
}

/// The next blocks in a row of the grid, which machine code may run in the same formation. For each it counts the
/// machine's block on, computes the block's prologue, and restarts the warps.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Followers {
    pub count: u64,
    /// None starts once the count of instructions is here.
    pub until: u64,
    /// That count when the running block started.
    pub started_at: u64,
    /// The instructions of the longest block before it.
    pub longest: u64,
    /// How many instructions a block gets before its loops give way.
    pub allowance: u64,
    pub last_lanes: Lanes,
}
