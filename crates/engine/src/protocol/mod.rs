//! The terms between the interpreter and machine code, as plain data. [`crate::native`] carries them out.
//!
//! Machine code stands in for the interpreter's inner loop. It works on the same slots, counts the same instructions,
//! and parts and rejoins lanes in the same order. It hands back all that involves waiting, a fault or a call, so those
//! have one implementation and a warp can change engines between any two segments. Whatever a compiler does not
//! translate, it leaves to the interpreter's step.
//!
//! It departs from the interpreter's state in three ways, which are undone whenever it returns:
//!
//! - A [`Ramp`] is kept as one scalar for each row of lanes, and not in its slot.
//! - Lanes that it parts wait on a stack of its own, in the [`Handover`].
//! - In *formation* it has all warps of a block, and itself goes on to the next when one ends or reaches a plain
//!   `__syncthreads`. At the block's end it may go on to the [`Followers`].
//!
//! It never looks up a region. It names [`Guards`], and the engine keeps a [`Clearance`] up to date for each.

mod guard;
mod handover;

pub use guard::{BoundsGuard, Clearance, GuardKey, Guards};
pub use handover::{Followers, Handover, LoopStop, WaitingPath, WarpHeader};

use crate::registers::Slot;
use crate::{Lanes, WARP};

/// A segment's place among all of its kernel's.
pub type SegmentId = u32;

/// The rejoin point of lanes that have none.
pub const NOWHERE: SegmentId = SegmentId::MAX;

pub struct Native {
    pub entry: NativeEntry,
    pub ramps: Ramps,
    pub guards: Guards,
    /// By segment: whether the code takes for granted that all 32 lanes are active, and so that none wait.
    pub needs_all_lanes: Vec<bool>,
    /// Whatever keeps the machine code in memory.
    pub owner: Box<dyn Send + Sync>,
}

impl Native {
    #[inline(always)]
    pub(crate) fn admits(&self, segment: SegmentId, active: Lanes) -> bool {
        active == Lanes::ALL || !self.needs_all_lanes[segment as usize]
    }
}

pub const SHORTEST_ROW: usize = 8;

/// A value that rises evenly from lane to lane within each row of a warp.
pub struct Ramp {
    pub slot: Slot,
    /// A power of two of lanes, from [`SHORTEST_ROW`] up.
    pub row: usize,
    /// How far each lane's value lies from its row's *head*, the value of the row's first lane.
    pub offsets: [u64; WARP],
    /// Where the heads start, among the `u64` that follow a [`WarpHeader`].
    pub first_head: usize,
}

#[derive(Default)]
pub struct Ramps {
    pub all: Vec<Ramp>,
    /// How many heads they have together.
    pub heads: usize,
    /// By segment: for its start, and each other step before which the code can return, the ramps that are still
    /// needed there. The exit counts as one more step.
    pub live: Vec<Vec<(u32, Vec<usize>)>>,
}

/// Runs the machine's active lanes, of the warp that the [`Handover`] names, from that warp's next segment. A warp of
/// several strands never gets here. Each segment adds its cost to [`EXECUTED`](crate::native::layout::EXECUTED) before anything else.
/// Gives a segment in the low half, and one of [`stop`] in the high half.
pub type NativeEntry = unsafe extern "C" fn(machine: *mut u8, host: *const NativeHost) -> u64;

/// Why machine code returned. In each case all values that are still needed are in their slots, or are ramps.
pub mod stop {
    /// The segment's steps are done, and the interpreter is to carry out its exit.
    pub const EXIT: u32 = 0;
    /// The segment is next, and is the rejoin point with which the code was entered.
    pub const REJOINED: u32 = 1;
    /// The segment is next, is the head of a loop, and the count of instructions has reached the loop limit.
    pub const LOOP_HEAD: u32 = 2;
    /// No lane of the warp is left to run.
    pub const ENDED: u32 = 3;
    /// All warps of the formation have ended.
    pub const FINISHED: u32 = 4;
    pub const FAULT: u32 = 5;
    /// Plus the number of a step, from which the interpreter is to finish the segment.
    pub const RESUME: u32 = 6;
}

/// What machine code needs from outside. It contains no address of its own, so it can be cached.
#[repr(C)]
pub struct NativeHost {
    /// Runs one step of the interpreter, whose operands must be in their slots. Not zero if it faulted.
    pub step: Helper,
    /// The same for the warp primitive that ends a segment. Not zero if the lanes have to wait for others first.
    pub collective: Helper,
    /// Makes room in the trace.
    pub flush: Helper,
    /// Must come between the record of a traced store to global memory, and that store. Not zero if it has failed.
    pub keep: unsafe extern "C" fn(machine: *mut u8, record: *const u64) -> u32,
    /// The files that all warps share. A [`WarpHeader`] has the others.
    pub scratch: *mut u8,
    pub invariant: *mut u8,
    /// One for each of the [`Guards`]. A helper may change them.
    pub clearances: *mut Clearance,
    /// The decoded kernel, for the helpers.
    pub(crate) code: *const (),
}

pub type Helper = unsafe extern "C" fn(machine: *mut u8, host: *const NativeHost, segment: SegmentId, step: u32) -> u32;
