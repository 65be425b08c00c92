//! A kernel, decoded for the interpreter.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use ir::analysis::{UniformityLevel, WarpShape};
use ir::{BarrierKind, BlockId, Collective, FunctionId, IndexVec, SiteId, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::annex::AnnexSlots;
use super::machine::Machine;
use super::step::Step;
use crate::protocol::{LoopStop, Native, SegmentId};
use crate::registers::Slots;
use crate::registers::{FrameBytes, Slot};
use crate::{Dim, Fault, FaultKind, Launch, PointId, Schedule, TracePoint};

/// How the code tells an observer what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Events {
    None,
    Traced,
    Announced,
}

impl Events {
    /// A record has no room for the calls that are under way.
    pub fn of(self, function: FunctionId) -> Events {
        if self == Events::Traced && function != ir::Kernel::ENTRY { Events::Announced } else { self }
    }
}

/// What code is specialised for. Blocks of different sizes can be the same variant.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Variant {
    block: Dim,
    pub(super) events: Events,
    pub(super) control_flow: bool,
    /// Whether clusters have several blocks, so that shared addresses differ from block to block.
    pub(super) has_ranks: bool,
}

impl Variant {
    /// For a launch without clusters. The `schedule` is the observer's, if there is one.
    pub fn new(block: Dim, schedule: Option<Schedule>) -> Variant {
        let events = match schedule {
            None => Events::None,
            Some(Schedule { is_traced: true, .. }) => Events::Traced,
            Some(Schedule { is_traced: false, .. }) => Events::Announced,
        };
        Variant {
            block,
            events,
            control_flow: schedule.is_some_and(|schedule| schedule.control_flow),
            has_ranks: false,
        }
    }

    pub(crate) fn of(launch: &Launch<'_>, schedule: Option<Schedule>) -> Variant {
        Variant { has_ranks: launch.cluster_blocks() > 1, ..Variant::new(launch.block, schedule) }
    }

    pub(super) fn warp(self) -> WarpShape {
        WarpShape::of_block(self.block)
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Variant) -> bool {
        let essence = |variant: &Variant| (variant.warp(), variant.events, variant.control_flow, variant.has_ranks);
        essence(self) == essence(other)
    }
}

pub struct DecodedKernel {
    pub kernel: ir::Kernel,
    /// See [`crate::Kernel::with_origin`].
    pub origin: Option<Arc<str>>,
    pub variant: Variant,
    pub warp: WarpShape,
    /// See [`ir::Kernel::shared_layout`].
    pub shared_gap: u32,
    pub events: Events,
    pub has_ranks: bool,
    pub segments: Vec<Segment>,
    pub functions: IndexVec<FunctionId, FunctionCode>,
    /// These fill the invariant file: the first once a launch, the second once a block.
    pub launch_prologue: Vec<Step>,
    pub block_prologue: Vec<Step>,
    /// The instructions of the second, each by its function, its block, and its position there.
    pub block_prologue_sources: Vec<(FunctionId, BlockId, usize)>,
    pub invariant_bytes: usize,
    pub scratch_bytes: usize,
    /// How many regions its pointers remember.
    pub memos: usize,
    /// Empty unless it is traced.
    pub points: Arc<[TracePoint]>,
    /// The most records that one segment writes.
    pub most_records: usize,
    pub has_plain_barrier: bool,
    pub has_cluster_barrier: bool,
    pub installed: OnceLock<Installed>,
    /// The warp instructions that all its launches have run.
    pub executed: AtomicU64,
}

/// Machine code for the same segments, which is all that the interpreter knows of a compiler.
pub struct Installed {
    pub native: Native,
    pub run_alone: RunAlone,
}

/// Runs the active lanes from one segment to another at most. None if their values do not suit the code.
pub type RunAlone = fn(
    &mut Machine<'_>,
    &DecodedKernel,
    &Native,
    SegmentId,
    SegmentId,
) -> Result<Option<(SegmentId, LoopStop)>, Box<Fault>>;

pub struct FunctionCode {
    pub entry: SegmentId,
    pub slots: Slots,
    pub shapes: IndexVec<Value, UniformityLevel>,
    pub mixed_by: FxHashMap<Value, Vec<Value>>,
    /// Where the accesses with each first operand remember their region.
    pub memos: FxHashMap<Value, usize>,
    pub polled: FxHashSet<Value>,
    pub parameters: Vec<Slot>,
    pub signature: CallTypes,
    pub frame: FrameBytes,
    pub local_bytes: u32,
    pub local_align: u32,
}

/// The types of the arguments and of the results.
pub type CallTypes = [Vec<Type>; 2];

/// Steps that run without a pause. A basic block is cut after each instruction at which a warp may have to wait.
pub struct Segment {
    pub function: FunctionId,
    pub block: BlockId,
    /// The edge of the block's terminator whose arguments it passes on, by its last steps.
    pub edge: Option<usize>,
    pub(crate) steps: Box<[Step]>,
    /// What each step does.
    pub sources: Box<[StepSource]>,
    /// The steps that write a record of the trace, in order.
    pub points: Box<[(u32, PointId)]>,
    pub exit: Exit,
    /// Of the exit.
    pub site: SiteId,
    /// The instructions that it stands for.
    pub cost: u32,
    /// Lanes give way to others only here, where every cycle passes.
    pub is_loop_head: bool,
    /// After a wait or a call: the uniform values still needed. Strands can merge here if they agree on these.
    pub(crate) live_scalars: Box<[Slot]>,
    /// If the exit is a plain `__syncthreads`, the segment after it.
    pub after_barrier: Option<SegmentId>,
}

#[derive(Clone, Copy, Debug)]
pub enum StepSource {
    /// By its block, and its position there.
    Instruction(BlockId, usize),
    Copy {
        to: Slot,
        from: Slot,
    },
    /// An event for the observer, which may read a slot.
    Event(Option<Slot>),
    /// Nothing but its record, whose values are those of the exit's first operand if it has any.
    Record,
}

pub enum Exit {
    Jump(SegmentId),
    UniformBranch {
        condition: Slot,
        targets: [SegmentId; 2],
    },
    /// If the lanes disagree, those of `targets[first]` run first.
    Fork {
        condition: Slot,
        targets: [SegmentId; 2],
        first: usize,
        rejoin: SegmentId,
    },
    /// An instruction that the warp's control carries out, and the segment that follows it.
    Then(Box<Control>, SegmentId),
    Return(Box<[Slot]>),
    End,
    Fail(Box<FaultKind>),
}

pub struct Control {
    pub kind: ControlKind,
    /// Its block, and its position there.
    pub instruction: (BlockId, usize),
    pub operands: Box<[Slot]>,
    pub results: Box<[Slot]>,
    pub annex: AnnexSlots,
}

pub enum ControlKind {
    Barrier { kind: BarrierKind, aligned: bool },
    Collective(Collective),
    Call(FunctionId),
    CallIndirect(CallTypes),
    AllocateDynamic { align: u32 },
}

impl DecodedKernel {
    #[inline(always)]
    pub fn native(&self) -> Option<&Native> {
        self.installed.get().map(|installed| &installed.native)
    }

    #[inline(always)]
    pub fn segment(&self, id: SegmentId) -> &Segment {
        &self.segments[id as usize]
    }

    /// The instruction that ends a segment at which lanes wait, and the segment after it.
    #[inline]
    pub fn control(&self, id: SegmentId) -> (&Control, SegmentId) {
        match &self.segment(id).exit {
            Exit::Then(control, next) => (control, *next),
            _ => unreachable!("lanes wait only at control instructions"),
        }
    }
}
