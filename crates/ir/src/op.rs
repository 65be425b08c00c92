//! The operations. Each acts on the active lanes of one warp.

use std::sync::Arc;

use numeric::Arith;
use numeric::matrix::{Mma, TileMove};

use crate::wgmma::Wgmma;
use crate::{
    Async, Atomic, Fence, FunctionId, GlobalId, HookId, LocalId, MemoryAccess, SharedId, Space, Stride, TextureOp,
};

/// In the comments, `(operands) -> results`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `() -> bits`
    Constant(u64),
    /// `() -> any`: a register that was never written, with the variable's name if known. It reads as zero.
    Undefined(Option<Arc<str>>),
    Arith(Arith),
    /// `(base: b64, index: b32) -> b64`. Only [`fuse_addresses`](crate::passes::fuse_addresses) makes it.
    Index(Stride),
    /// `() -> b32`, or `b64` where the register says so.
    Special(Special),
    /// `() -> b64`
    GlobalAddress(GlobalId),
    /// `() -> b32`
    SharedAddress(SharedId),
    /// `() -> b32`: the local address of an object of this function's frame, whose life starts here, unset.
    Allocate(LocalId),
    /// `(bytes: b32) -> b32`: `alloca`. The memory lasts until the function returns.
    AllocateDynamic {
        align: u32,
    },
    /// `(address: b64) -> pred`: whether a generic address points into the space.
    IsSpace(Space),

    /// `(address) -> elements`
    Load(MemoryAccess),
    /// `(address, elements) -> ()`
    Store(MemoryAccess),
    /// `(address, elements) -> old elements`
    Atomic(Atomic, MemoryAccess),
    /// `() -> ()`
    Fence(Fence),
    Bulk(crate::Bulk),
    Async(Async),
    Texture(TextureOp),

    /// `(barrier: b32, threads: b32[, vote: pred]) -> [outcome]`. With 0 `threads`, the whole block takes part.
    /// `aligned` is the promise of `__syncthreads`: all threads use the very same instruction.
    Barrier {
        kind: BarrierKind,
        aligned: bool,
    },
    /// `(members: b32, operands) -> results`: waits for the lanes that `members` names.
    Collective(Collective),
    /// `() -> b32`
    ActiveMask,

    /// `(arguments) -> results`
    Call(FunctionId),
    /// `(pointer: b64, arguments) -> results`
    CallIndirect,
    Service(Service),
    /// `(nanoseconds: b32) -> ()`
    Sleep,
    /// `(guards: b32, any) -> b32s`: calls the observer, for a pass that instruments a kernel. With guards, it is
    /// called only for the lanes in which one of them is not zero, and the results of the others are zero.
    Hook {
        id: HookId,
        guards: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIndex(Axis),
    BlockSize(Axis),
    BlockIndex(Axis),
    GridSize(Axis),
    /// In blocks.
    ClusterSize(Axis),
    /// The block's number in its cluster.
    ClusterRank,
    /// 1 if the launch or the kernel names a size of cluster, be that a single block.
    IsExplicitCluster,
    Lane,
    Warp,
    WarpsPerSm,
    Sm,
    SmCount,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// `b64`: the number of the launch.
    GridId,
    /// `b64`: the address that a cooperative launch passes in `%envreg1` (high half) and `%envreg2`.
    GridWorkspace,
    /// `b64`
    Cycles,
    /// `b64`
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierKind {
    Wait,
    /// Counts towards the barrier and goes on.
    Arrive,
    /// Waits for the four warps of the warpgroup, whatever the operands. It publishes no write.
    Warpgroup,
    /// Counts the warp towards its cluster's barrier and goes on, whatever the operands.
    ClusterArrive {
        releases: bool,
    },
    /// Waits until all threads of the cluster have done that.
    ClusterWait,
    /// Waits, and gives the number of true votes as `b32`.
    Count,
    /// Waits, and gives a `pred`.
    All,
    /// Waits, and gives a `pred`.
    Any,
}

/// Operands and results are given without the leading member mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `() -> ()`: `__syncwarp`, the only one that publishes writes.
    Sync,
    /// `(value: b32, lane: b32, clamp: b32) -> (b32, in range: pred)`, as `shfl.sync` defines them.
    Shuffle(Shuffle),
    /// `(pred) -> b32`: the members that voted true.
    Ballot,
    /// `(b32 or b64) -> b32`: the members that hold the same value.
    Match,
    /// `(b32) -> b32`: the members' values, folded.
    Reduce(Arith),
    /// `(fragments) -> fragments`: a matrix product over the whole warp.
    Matrix(Mma),
    /// `(b32s) -> b32s`: passes tiles of a matrix between the lanes.
    Tiles(TileMove),
    /// This warp's part of a warpgroup's product, which reads shared memory.
    Wgmma(Wgmma),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// The lane whose value `lane` gets, given its own operands; none if that is out of range.
    #[inline(always)]
    pub fn source(self, lane: usize, pick: u32, clamp: u32) -> Option<usize> {
        let own = lane as i32;
        let pick = pick as i32 & 31;
        let clamp = clamp as i32;
        let segment = clamp >> 8 & 31;
        let limit = own & segment | clamp & 31 & !segment;
        let source = match self {
            Shuffle::Up => own - pick,
            Shuffle::Down => own + pick,
            Shuffle::Butterfly => own ^ pick,
            Shuffle::Index => own & segment | pick & !segment,
        };
        let in_range = if self == Shuffle::Up { source >= limit } else { source <= limit };
        in_range.then_some(source as usize % 32)
    }
}

/// Functions that device code declares and the device supplies. Pointers are generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// `(format: b64, arguments: b64) -> b32`
    Printf,
    /// `(condition: b64, file: b64, line: b32, function: b64) -> ()`: ends the launch.
    AssertFailed,
    /// `(bytes: b64) -> b64`
    Malloc,
    /// `(pointer: b64) -> ()`
    Free,
    Runtime(crate::RuntimeCall),
}

impl Service {
    /// Whether memory that the thread could use before may be gone after it.
    pub fn frees(self) -> bool {
        matches!(self, Service::Free | Service::Runtime(crate::RuntimeCall::Free))
    }
}

impl Op {
    /// Whether the results follow from the operands and the thread alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        match self {
            Op::Constant(_) | Op::Arith(_) | Op::Index(_) | Op::IsSpace(_) => true,
            Op::GlobalAddress(_) | Op::SharedAddress(_) => true,
            Op::Special(special) => !matches!(special, Special::Cycles | Special::Nanoseconds),
            Op::Load(access) => access.space == Space::Parameter,
            _ => false,
        }
    }

    /// Whether it may go when nothing uses its results. Loads stay, since observers count and check them.
    pub fn is_removable(&self) -> bool {
        self.is_pure() || matches!(self, Op::Undefined(_) | Op::Allocate(_) | Op::Special(_) | Op::ActiveMask)
    }

    /// Whether it launches a kernel, or puts other work in a stream.
    pub fn enqueues(&self) -> bool {
        matches!(self, Op::Service(Service::Runtime(call)) if call.enqueues())
    }

    pub fn access(&self) -> Option<&MemoryAccess> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut MemoryAccess> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }
}
