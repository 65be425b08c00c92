//! The engine's half of a just-in-time compiler: what a compiler is given, and how its code is entered and left.
//! [`crate::protocol`] has the terms.

mod clearances;
mod formation;
mod handover;

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ir::analysis::{UniformityLevel, WarpShape};
use ir::{BlockId, FunctionId, Instruction, SharedLayout, Value};

pub(crate) use self::formation::{Breakup, Formation};
pub use crate::interpreter::code::{Control, ControlKind, Exit, Segment, StepSource, Variant};
use crate::interpreter::code::{DecodedKernel, Events, Installed};
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::MemorySpaces;
pub use crate::protocol::{BoundsGuard, Clearance, Followers, GuardKey, Guards, Handover, WaitingPath, WarpHeader};
pub use crate::protocol::{
    Helper, NOWHERE, Native, NativeEntry, NativeHost, Ramp, Ramps, SHORTEST_ROW, SegmentId, stop,
};
pub use crate::registers::{File, Slot, SlotForm};
pub use crate::trace::Header;
use crate::trace::TraceBuffer;
use crate::{PointId, Region, TracePoint};

pub trait JitCompiler: Send + Sync {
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
pub struct Listing(pub(crate) Arc<DecodedKernel>);

impl Listing {
    /// The IR that [`StepSource`] refers to, with its addresses fused.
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
        self.0.native().is_some()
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

    pub fn point(&self, id: PointId) -> TracePoint {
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
        self.0.functions[function].shapes[value] == UniformityLevel::Launch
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
    /// It must do what the steps of this listing do, and follow [`NativeEntry`].
    pub unsafe fn install(&self, native: Native) {
        self.0.installed.get_or_init(|| Installed { native, run_alone: handover::run_alone });
    }
}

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
    pub const LOCAL_BYTES: usize = MEMORY + offset_of!(MemorySpaces<'static>, local_bytes);
    /// `u64`: the address at which the running block's shared memory starts.
    pub const SHARED_START: usize = MEMORY + offset_of!(MemorySpaces<'static>, shared) + offset_of!(Region, start);
    /// A pointer to the running block's shared memory.
    pub const SHARED_DATA: usize = MEMORY + offset_of!(MemorySpaces<'static>, shared) + offset_of!(Region, data);
}
