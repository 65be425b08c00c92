//! The engine's half of a just-in-time compiler.
//!
//! Machine code stands in for the interpreter's inner loop and for nothing else. It works on the same slots, counts
//! the same instructions, and returns where that loop would: when lanes part or wait, and at the end of a turn. So
//! scheduling, faults and forward progress have one implementation, a warp can change engines between any two
//! segments, and whatever a compiler does not translate it leaves to the interpreter's step.

use std::mem::offset_of;
use std::sync::Arc;

use ir::analysis::WarpShape;
use ir::{FunctionId, Value};

use crate::interpreter::{Code, Events, Machine, Memory, REMEMBERED_REGIONS};
pub use crate::interpreter::{Control, ControlKind, Exit, File, Form, NOWHERE, Segment, SegmentId, Slot, Source};
use crate::{Region, RegionKind};

pub trait Compiler: Send + Sync {
    /// Called before code first runs. An error ends the launch as unsupported.
    fn prepare(&self, listing: Listing) -> Result<(), String>;

    /// Called once, in the middle of a launch, when code has run long enough to be worth compiling. It must not wait.
    fn is_hot(&self, listing: Listing);
}

/// A kernel as the interpreter runs it.
#[derive(Clone)]
pub struct Listing(pub(crate) Arc<Code>);

impl Listing {
    /// The IR that [`Source`] refers to, with its addresses fused.
    pub fn kernel(&self) -> &ir::Kernel {
        &self.0.kernel
    }

    pub fn warp_shape(&self) -> WarpShape {
        self.0.warp
    }

    /// If so, accesses and warp primitives must be left to the interpreter, which announces them.
    pub fn is_observed(&self) -> bool {
        self.0.events != Events::None
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0.segments
    }

    pub fn slot(&self, function: FunctionId, value: Value) -> Slot {
        self.0.functions[function].slots.of(value)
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
    /// Whatever keeps the machine code in memory.
    pub owner: Box<dyn Send + Sync>,
}

/// Runs the `active` lanes from the start of `segment`. If `is_partial`, other lanes wait at branches, and writes
/// must spare what they hold. A warp of several strands never gets here.
/// Each segment adds its cost to [`layout::EXECUTED`] before anything else.
/// Gives a segment in the low half, and one of [`stop`] in the high half.
pub type Entry = unsafe extern "C" fn(
    machine: *mut u8,
    host: *const Host,
    segment: SegmentId,
    rejoin: SegmentId,
    active: u32,
    is_partial: u32,
) -> u64;

/// Why machine code returned. In each case all values that are still needed are in their slots.
pub mod stop {
    /// The segment's steps are done, and the interpreter is to carry out its exit.
    pub const EXIT: u32 = 0;
    /// The segment is next, and is the rejoin point.
    pub const REJOINED: u32 = 1;
    /// The segment is next, is the head of a loop, and the count of instructions has reached the loop limit.
    pub const LOOP_HEAD: u32 = 2;
    pub const FAULT: u32 = 3;
    /// Plus the number of a step, from which the interpreter is to finish the segment.
    pub const RESUME: u32 = 4;
}

/// What machine code needs from outside. It contains no address of its own, so it can be cached.
#[repr(C)]
pub struct Host {
    /// Runs one step of the interpreter, whose operands must be in their slots. Not zero if it faulted.
    pub step: unsafe extern "C" fn(machine: *mut u8, host: *const Host, segment: SegmentId, step: u32) -> u32,
    /// For each byte of a mask, eight words that are all ones where it has a bit.
    pub lane_words: &'static [[u32; 8]; 256],
    pub(crate) code: *const Code,
}

/// Where machine code finds things: offsets into the machine, unless they say otherwise.
pub mod layout {
    use super::*;

    const MEMORY: usize = offset_of!(Machine<'static>, memory);

    /// The pointer to the start of a file.
    pub const fn file(file: File) -> usize {
        offset_of!(Machine<'static>, registers) + file as usize * size_of::<usize>()
    }

    /// `u64`
    pub const EXECUTED: usize = offset_of!(Machine<'static>, executed);
    /// `u64`
    pub const LOOP_LIMIT: usize = offset_of!(Machine<'static>, loop_limit);
    /// `u64`, which a store to global memory must raise.
    pub const EFFECTS: usize = offset_of!(Machine<'static>, effects);
    /// A pointer to the warp's 32 thread indices on each axis.
    pub const THREAD_INDICES: usize = offset_of!(Machine<'static>, thread_indices);
    /// A pointer to rows of 32 words: word `n` of each thread's local memory is in row `n`.
    pub const LOCAL_ROWS: usize = MEMORY + offset_of!(Memory<'static>, local);
    /// `u32`
    pub const LOCAL_BYTES: usize = MEMORY + offset_of!(Memory<'static>, local_bytes);
    /// A region that starts at 0.
    pub const SHARED_REGION: usize = MEMORY + offset_of!(Memory<'static>, shared);

    /// The region that the interpreter last found for accesses with this first operand. It may be empty.
    pub fn remembered_region(address: Value) -> usize {
        MEMORY + offset_of!(Memory<'static>, remembered) + address.index() % REMEMBERED_REGIONS * size_of::<Region>()
    }

    /// Offsets into a region: two `u64`, a pointer and a byte.
    pub const REGION_START: usize = offset_of!(Region, start);
    pub const REGION_BYTES: usize = offset_of!(Region, bytes);
    pub const REGION_DATA: usize = offset_of!(Region, data);
    pub const REGION_KIND: usize = offset_of!(Region, kind);
    pub const READ_ONLY_KIND: u8 = RegionKind::Constant as u8;
}
