//! The engine's half of a just-in-time compiler.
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

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ir::analysis::{Shape, WarpShape};
use ir::{BlockId, FunctionId, Instruction, SharedLayout, Value};

pub use crate::interpreter::{Clearance, Followers, Guard, Guards, Handover, Key, Variant, WaitingPath, WarpHeader};
use crate::interpreter::{Code, Events, Machine, Memory};
pub use crate::interpreter::{Control, ControlKind, Exit, File, Form, NOWHERE, Segment, SegmentId, Slot, Source};
pub use crate::trace::Header;
use crate::trace::TraceBuffer;
use crate::{Lanes, Point, PointId, Region, WARP};

pub trait Compiler: Send + Sync {
    /// Called before code first runs, and perhaps also long before. An error ends the launch as unsupported.
    fn prepare(&self, listing: Listing) -> Result<(), String>;

    /// Called once, in the middle of a launch, when code has run long enough to be worth compiling. It must not wait.
    fn is_hot(&self, listing: Listing);

    /// Called for code that may never run. It must not wait either.
    fn expect(&self, listing: Listing);

    /// Called when a program shows signs that code will get hot. Nor must this wait.
    fn warm_up(&self);

    /// The kernels of an [origin](crate::Kernel::with_origin) for which earlier runs have left machine code.
    fn remembered(&self, origin: &str) -> Vec<(String, Variant)>;

    /// Called when a program has come to its end in good order, to leave something for the next run. It may wait briefly.
    fn finish(&self);
}

/// A kernel as the interpreter runs it.
#[derive(Clone)]
pub struct Listing(pub(crate) Arc<Code>);

impl Listing {
    /// The IR that [`Source`] refers to, with its addresses fused.
    pub fn kernel(&self) -> &ir::Kernel {
        &self.0.kernel
    }

    pub fn origin(&self) -> Option<&str> {
        self.0.origin.as_deref()
    }

    pub fn variant(&self) -> Variant {
        self.0.variant
    }

    /// A measure of what it costs to compile.
    pub fn steps(&self) -> usize {
        self.segments().iter().map(|segment| segment.sources.len()).sum()
    }

    /// The warp instructions that it has run so far.
    pub fn executed(&self) -> u64 {
        self.0.executed.load(Ordering::Relaxed)
    }

    pub fn is_installed(&self) -> bool {
        self.0.native.get().is_some()
    }

    /// The instructions that are computed once for each block, in order. None if anything observes the blocks.
    pub fn block_prologue(&self) -> Option<impl Iterator<Item = (FunctionId, &Instruction)>> {
        let find = |&(function, block, position): &(FunctionId, BlockId, usize)| {
            (function, &self.0.kernel.functions[function].blocks[block].instructions[position])
        };
        (self.0.events == Events::None).then(|| self.0.block_prologue_sources.iter().map(find))
    }

    pub fn warp_shape(&self) -> WarpShape {
        self.0.warp
    }

    /// If so, its accesses, waits and exits must be left to the interpreter, which announces them.
    pub fn is_announced(&self, function: FunctionId) -> bool {
        self.0.events.of(function) == Events::Announced
    }

    /// If so, a formation must keep to the interpreter's turns and slices: see [`Handover::turn`].
    pub fn is_traced(&self) -> bool {
        self.0.events == Events::Traced
    }

    pub fn point(&self, id: PointId) -> Point {
        self.0.points[id as usize]
    }

    /// Whether shared addresses start with a block's [rank](ir::cluster).
    pub fn has_ranks(&self) -> bool {
        self.0.has_ranks
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0.segments
    }

    pub fn slot(&self, function: FunctionId, value: Value) -> Slot {
        self.0.functions[function].slots.of(value)
    }

    /// See [`ir::analysis::Uniformity::mixed_by`].
    pub fn mixed_by(&self, function: FunctionId, value: Value) -> &[Value] {
        self.0.functions[function].mixed_by.get(&value).map_or(&[], Vec::as_slice)
    }

    /// See [`ir::analysis::polled_values`].
    pub fn is_polled(&self, function: FunctionId, value: Value) -> bool {
        self.0.functions[function].polled.contains(&value)
    }

    /// Whether any value is.
    pub fn may_poll(&self) -> bool {
        self.0.functions.iter().any(|function| !function.polled.is_empty())
    }

    /// Whether a value is computed once for the whole launch.
    pub fn lasts_the_launch(&self, function: FunctionId, value: Value) -> bool {
        self.0.functions[function].shapes[value] == Shape::Launch
    }

    /// Without the dynamic bytes, on which no variable's start depends.
    pub fn shared_layout(&self) -> SharedLayout {
        self.0.kernel.shared_layout(0, self.0.shared_gap)
    }

    /// Where the interpreter remembers the region of the accesses with this first operand.
    pub fn memo(&self, function: FunctionId, address: Value) -> usize {
        self.0.functions[function].memos[&address]
    }

    /// From now on warps run `native`, even those of launches under way.
    ///
    /// # Safety
    /// It must do what the steps of this listing do, and follow [`Entry`].
    pub unsafe fn install(&self, native: Native) {
        self.0.native.get_or_init(|| native);
    }
}

pub struct Native {
    pub entry: Entry,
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
/// several strands never gets here. Each segment adds its cost to [`layout::EXECUTED`] before anything else.
/// Gives a segment in the low half, and one of [`stop`] in the high half.
pub type Entry = unsafe extern "C" fn(machine: *mut u8, host: *const Host) -> u64;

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
pub struct Host {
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
    pub(crate) code: *const Code,
}

pub type Helper = unsafe extern "C" fn(machine: *mut u8, host: *const Host, segment: SegmentId, step: u32) -> u32;

/// Where machine code finds things: offsets into the machine, unless they say otherwise.
pub mod layout {
    use super::*;

    const MEMORY: usize = offset_of!(Machine<'static>, memory);

    pub const HANDOVER: usize = offset_of!(Machine<'static>, handover);
    /// `u32`
    pub const ACTIVE: usize = offset_of!(Machine<'static>, active);
    /// `u64`
    pub const EXECUTED: usize = offset_of!(Machine<'static>, executed);
    /// `u64`, which is 0 after a poll.
    pub const LOOP_LIMIT: usize = offset_of!(Machine<'static>, loop_limit);
    /// `u64`, which a store to global memory must raise, and an atomic that changes something.
    pub const EFFECTS: usize = offset_of!(Machine<'static>, effects);
    /// Where the next record of the trace goes. A segment that writes any must first make room, if this is above the limit.
    pub const TRACE_CURSOR: usize = offset_of!(Machine<'static>, trace) + offset_of!(TraceBuffer, cursor);
    pub const TRACE_LIMIT: usize = offset_of!(Machine<'static>, trace) + offset_of!(TraceBuffer, limit);
    /// `u64`: the running block's number.
    pub const BLOCK: usize = offset_of!(Machine<'static>, block);
    /// Three `u32`
    pub const BLOCK_INDEX: usize = offset_of!(Machine<'static>, block_index);
    /// `u32`
    pub const LOCAL_BYTES: usize = MEMORY + offset_of!(Memory<'static>, local_bytes);
    /// `u64`: the address at which the running block's shared memory starts.
    pub const SHARED_START: usize = MEMORY + offset_of!(Memory<'static>, shared) + offset_of!(Region, start);
    /// A pointer to the running block's shared memory.
    pub const SHARED_DATA: usize = MEMORY + offset_of!(Memory<'static>, shared) + offset_of!(Region, data);
}
