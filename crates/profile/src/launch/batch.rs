//! A stretch of a launch, and what each stage works out from it for the next.

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, At, Completion, Lanes, Texel, TracePoint};
use ir::{Arith, Atomic, BlockId, FunctionId, MemoryOrder, MemoryScope};
use report::{AsyncKind, Operation};

use super::clocks::Tick;
use super::overlap::AsyncStep;
use crate::memory::Itinerary;

#[derive(Default)]
pub struct TraceBatch {
    pub heard: Heard,
    pub work: CacheWork,
}

/// What the engine has told, in its order. Entries take their longer parts from the other lists, in turn.
#[derive(Default)]
pub struct Heard {
    pub entries: Vec<TraceEntry>,
    /// Records, and the heads of requests.
    pub words: Vec<u64>,
    pub texels: Vec<Texel>,
    /// Of addresses in global memory.
    pub runs: Vec<Range<u64>>,
    /// They come with a launch's first records.
    pub points: Option<Arc<[TracePoint]>>,
}

#[derive(Clone, Copy)]
pub enum TraceEntry {
    BlockBegins {
        block: u64,
        seat: u32,
    },
    BlockEnds {
        seat: u32,
    },
    Records {
        block: u64,
        seat: u32,
        words: u32,
    },
    Enters {
        at: At,
        function: FunctionId,
        block: BlockId,
    },
    Branches {
        at: At,
        taken: Lanes,
    },
    Requests {
        at: At,
        access: CountedAccess,
        heads: u8,
        spacing: i32,
    },
    RequestsTexels {
        at: At,
        op: Operation,
        texels: u32,
    },
    Transfers {
        at: At,
        transfer: CountedTransfer,
        runs: u32,
    },
    /// Reads so many bytes of shared memory.
    Multiplies {
        at: At,
        columns: u16,
        bytes: u32,
    },
    Overlaps {
        at: At,
        overlap: AsyncStep,
    },
    /// At a barrier.
    Arrives {
        at: At,
    },
    /// One of those for whom the next barrier opens.
    Meets {
        at: At,
        waits: bool,
    },
    BarrierOpens,
}

/// All that matters here of a load, a store or an atomic.
#[derive(Clone, Copy, Debug)]
pub struct CountedAccess {
    pub space: ir::Space,
    pub op: Operation,
    pub bytes: u8,
    /// If it loads from global memory.
    pub bypasses_l1: bool,
    pub is_strong: bool,
    /// Of an atomic.
    pub adds_floats: bool,
    pub compares: bool,
}

impl CountedAccess {
    pub fn plain(space: ir::Space, op: Operation, bytes: u8) -> CountedAccess {
        CountedAccess { space, op, bytes, bypasses_l1: false, is_strong: false, adds_floats: false, compares: false }
    }

    #[inline]
    pub fn new(kind: AccessKind, atomic: Option<Atomic>, access: &ir::MemoryAccess) -> CountedAccess {
        let stays_in_block = matches!(
            access.order,
            MemoryOrder::Plain
                | MemoryOrder::Async
                | MemoryOrder::Relaxed(MemoryScope::Block)
                | MemoryOrder::Acquire(MemoryScope::Block)
        );
        let adds_floats = matches!(
            atomic,
            Some(Atomic::Combine(Arith::FAdd(_) | Arith::AtomicAddF64 { .. }) | Atomic::CombineHalves(_))
        );
        CountedAccess {
            space: access.space,
            op: operation_of(kind),
            bytes: access.bytes() as u8,
            bypasses_l1: access.bypasses_l1 || !stays_in_block,
            is_strong: access.order.is_strong(),
            adds_floats,
            compares: atomic == Some(Atomic::CompareExchange),
        }
    }
}

pub fn operation_of(kind: AccessKind) -> Operation {
    match kind {
        AccessKind::Load => Operation::Load,
        AccessKind::Store => Operation::Store,
        AccessKind::Atomic => Operation::Atomic,
    }
}

/// The same of a bulk copy.
#[derive(Clone, Copy, Debug)]
pub struct CountedTransfer {
    pub kind: AsyncKind,
    pub bytes: u32,
    pub reads_shared: bool,
    pub writes_shared: bool,
    pub completion: Completion,
    /// An earlier one of the same multicast has read the source.
    pub is_repeat: bool,
}

/// What the counter leaves for the caches and the clocks.
#[derive(Default)]
pub struct CacheWork {
    /// Its flows are the tallies'.
    pub itinerary: Itinerary,
    pub ticks: Vec<Tick>,
    /// For the ticks that ask for one, with the seat of their cluster.
    pub overlaps: Vec<(u32, AsyncStep)>,
    /// What all of this took when it was made.
    pub bytes: usize,
}

impl Heard {
    #[inline]
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries) + size_of_val(&*self.words) + size_of_val(&*self.texels) + size_of_val(&*self.runs)
    }
}

impl TraceBatch {
    pub fn clear(&mut self) {
        let TraceBatch { heard, work } = self;
        heard.entries.clear();
        heard.words.clear();
        heard.texels.clear();
        heard.runs.clear();
        heard.points = None;
        work.itinerary.clear();
        work.ticks.clear();
        work.overlaps.clear();
    }
}
