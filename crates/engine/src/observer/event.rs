//! All that a cluster's observer can hear. There is one event for a warp, not one for each thread.

use ir::{Async, BlockId, Collective, Fence, FunctionId, HookId, SiteId};

use super::{AsyncTransfer, Request, Shadows, WgmmaProduct};
use crate::{Lanes, Operand, Records, Standing, TextureRequest, Thread, WARP};

/// Each is whole: none needs another before or after it to be understood. Match it without a wildcard, so that a new
/// kind cannot go unheard.
pub enum KernelEvent<'a, 's> {
    /// What one block has done since the last event. Sent only if [`Schedule::is_traced`](super::Schedule).
    Traced {
        block: u64,
        rank: u32,
        seat: u32,
        records: Records<'a>,
    },

    /// Lanes start on a basic block. Sent only if [`Schedule::control_flow`](super::Schedule) asks for it.
    Enters {
        at: &'a At,
        function: FunctionId,
        block: BlockId,
    },
    /// A conditional branch of the program, sent on the same condition.
    Branches {
        at: &'a At,
        taken: Lanes,
    },
    /// The lanes end.
    Exits {
        at: &'a At,
    },
    /// The last thread of a block has ended.
    BlockEnds {
        rank: u32,
    },

    /// A load, store or atomic. `vetoed` lanes touch no memory, cause no fault, and read zero.
    /// The operands' shadows are those of the address and of each value.
    Requests {
        at: &'a At,
        request: &'a Request<'a>,
        shadows: &'a mut Shadows<'s>,
        vetoed: &'a mut Lanes,
    },
    /// After an atomic, with the elements that it `found`. A lane whose compare-and-swap failed has not `stored`.
    Updated {
        at: &'a At,
        request: &'a Request<'a>,
        found: &'a [Operand<'a>],
        stored: Lanes,
    },
    /// A texture or surface instruction that touches memory, once for each object that its lanes name.
    RequestsTexels {
        at: &'a At,
        request: &'a TextureRequest<'a>,
        shadows: &'a mut Shadows<'s>,
    },
    /// One thread starts a bulk copy or an asynchronous store. If it is `vetoed`, it moves nothing and still completes.
    Transfers {
        at: &'a At,
        transfer: &'a AsyncTransfer<'a>,
        vetoed: &'a mut bool,
    },
    /// A warp starts its quarter of a `wgmma`. If it is `vetoed`, it reads zeros.
    Multiplies {
        at: &'a At,
        product: &'a WgmmaProduct<'a>,
        shadows: &'a mut Shadows<'s>,
        vetoed: &'a mut bool,
    },

    Fences {
        at: &'a At,
        fence: Fence,
    },
    /// An [`ir::Op::Async`].
    OrdersAsync {
        at: &'a At,
        op: Async,
        operands: &'a [Operand<'a>],
    },
    /// Lanes reach one of their block's numbered barriers.
    Arrives {
        barrier: u32,
        arrival: &'a Arrival,
    },
    /// Those who only arrived have gone on since their event; the others go on now.
    BarrierOpens {
        barrier: u32,
        arrivals: &'a [Arrival],
    },
    /// The warps of a warpgroup have met, at a fence or a commit of their products.
    WarpgroupMeets {
        arrivals: &'a [Arrival],
    },
    /// `barrier.cluster.arrive`, which `releases` unless it is `.relaxed`.
    ArrivesInCluster {
        at: &'a At,
        releases: bool,
    },
    /// Every thread of the cluster has arrived at its barrier, or has ended.
    ClusterBarrierOpens,
    /// Lanes go on from `barrier.cluster.wait`, for the phase that opened last.
    LeavesClusterBarrier {
        at: &'a At,
    },
    /// A warp primitive completes. `groups` has the lanes by where they stand. Each lane's `operands` and their
    /// shadows come from its own instruction; the first is its mask, and only a shuffle's others are given.
    Collects {
        collective: Collective,
        groups: &'a [At],
        operands: &'a [[u32; WARP]],
        shadows: &'a mut Shadows<'s>,
    },
    /// Every thread of a block waits at a barrier or a warp primitive that cannot complete. Unless it `goes_on` with
    /// whoever is there, the launch ends in a deadlock.
    BlockIsStuck {
        standings: &'a [Standing],
        goes_on: &'a mut bool,
    },

    /// One thread has launched a kernel, or put other work in a stream. `number` counts these in the launch.
    Enqueued {
        at: &'a At,
        number: u32,
    },

    /// An [`ir::Op::Hook`], with all its operands and results.
    Hook {
        at: &'a At,
        id: HookId,
        shadows: &'a mut Shadows<'s>,
        memory: OnChip<'a>,
    },
}

/// The memory of a warp and its block.
#[derive(Clone, Copy)]
pub struct OnChip<'a> {
    pub shared: &'a [u8],
    /// For each word of local memory, what the lanes have there.
    pub local: &'a [[u32; WARP]],
}

impl KernelEvent<'_, '_> {
    /// Whether a traced launch does without it.
    pub(crate) fn is_left_to_the_trace(&self) -> bool {
        matches!(self, KernelEvent::Exits { .. } | KernelEvent::Arrives { .. } | KernelEvent::BarrierOpens { .. })
    }
}

/// Who causes an event, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    pub block: u64,
    /// Of the block in its cluster.
    pub rank: u32,
    pub seat: u32,
    pub warp: u32,
    pub lanes: Lanes,
    /// The instruction's own site.
    pub site: SiteId,
    /// The same, unless it is library code in a function that was not inlined: then the call from the user's code.
    /// With [`ir::Sites::follows_calls`] it may be a route, and so no index of a table of the code's sites.
    pub user_site: SiteId,
}

impl At {
    pub fn thread(&self, lane: usize) -> Thread {
        Thread { block: self.block, thread: self.warp * WARP as u32 + lane as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub at: At,
    pub waits: bool,
    /// The instruction promises that all threads use it, as `__syncthreads` does.
    pub aligned: bool,
    /// The number of threads that the instruction names, or 0 for the whole block.
    pub threads: u32,
}
