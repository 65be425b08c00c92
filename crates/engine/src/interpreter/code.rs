//! A kernel, decoded for the interpreter.

use ir::{BarrierKind, Collective, FunctionId, IndexVec, SiteId, Type};

use super::machine::Machine;
use super::registers::{FrameBytes, Slot};
use crate::{Fault, FaultKind};

pub type Outcome = Result<(), Box<Fault>>;

/// One instruction, with its operands and its code for this CPU already chosen.
pub type Step = Box<dyn Fn(&mut Machine<'_>) -> Outcome + Send + Sync>;

/// An index into [`Code::segments`].
pub type SegmentId = u32;

/// The rejoin point of lanes that have none.
pub const NOWHERE: SegmentId = SegmentId::MAX;

#[derive(Default)]
pub struct Code {
    pub segments: Vec<Segment>,
    pub functions: IndexVec<FunctionId, FunctionCode>,
    /// These fill the invariant file: the first once a launch, the second once a block.
    pub launch_prologue: Vec<Step>,
    pub block_prologue: Vec<Step>,
    pub invariant_bytes: usize,
    pub scratch_bytes: usize,
}

pub struct FunctionCode {
    pub entry: SegmentId,
    pub parameters: Vec<Slot>,
    pub signature: Signature,
    pub frame: FrameBytes,
    pub local_bytes: u32,
    pub local_align: u32,
}

/// The types of the arguments and of the results.
pub type Signature = [Vec<Type>; 2];

/// Steps that run without a pause. A basic block is cut after each instruction at which a warp may have to wait.
pub struct Segment {
    pub steps: Box<[Step]>,
    pub exit: Exit,
    /// Of the exit.
    pub site: SiteId,
    /// The instructions that it stands for.
    pub cost: u32,
    /// Lanes give way to others only here, where every cycle passes.
    pub is_loop_head: bool,
    /// After a wait or a call: the uniform values still needed. Strands can merge here if they agree on these.
    pub live_scalars: Box<[Slot]>,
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
    pub operands: Box<[Slot]>,
    pub results: Box<[Slot]>,
}

pub enum ControlKind {
    Barrier { kind: BarrierKind, aligned: bool },
    Collective(Collective),
    Call(FunctionId),
    CallIndirect(Signature),
    AllocateDynamic { align: u32 },
}

impl Code {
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
