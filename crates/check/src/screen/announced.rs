//! The screen for kernels of every other kind. Each CPU thread has a full checker of its own, which hears of all but
//! global memory, and whatever that would report is a doubt.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{
    AccessKind, Arrival, AsyncTransfer, At, ClusterObserver, KernelEvent, LaneRows, Lanes, Launch, Observer, Request,
};
use engine::{AsyncTransferKind, Schedule, Screen, WARP, vectorised};
use gpu::Running;
use ir::{Async, Collective, MemoryAccess, MemoryScope, SharedLayout, SiteId, Space, TensorMap};
use rustc_hash::FxHashMap;

use super::global::{BlockState, GlobalAccess, GlobalScreen};
use super::seats::{Seated, Seats};
use super::territory::{AllClaims, Territory};
use super::{Doubt, ScreenResult, require};
use crate::kernel::{CheckedCluster, CheckedLaunch, KernelChecker};
use crate::non_finite::watch::NonFiniteAlarm;

pub struct AnnouncedScreen<'a> {
    checker: &'a KernelChecker,
    running: &'a Running<'a>,
    launch: &'a Launch<'a>,
    territory: &'a Territory<'a>,
    alarm: &'a NonFiniteAlarm,
    schedule: Schedule,
    /// By seat.
    checkers: Vec<OnceLock<Option<CheckedLaunch<'a>>>>,
    outsides: Seats<GlobalView<'a>>,
    has_doubts: AtomicBool,
}

/// What one CPU thread knows of global memory.
struct GlobalView<'a> {
    global: GlobalScreen<'a>,
    pointers: FxHashMap<(SiteId, AccessKind, MemoryAccess), Option<GlobalAccess>>,
    /// By rank.
    blocks: Vec<BlockState>,
}

impl<'a> AnnouncedScreen<'a> {
    pub fn new(
        checker: &'a KernelChecker,
        running: &'a Running<'a>,
        launch: &'a Launch<'a>,
        territory: &'a Territory<'a>,
        schedule: Schedule,
        alarm: &'a NonFiniteAlarm,
    ) -> Self {
        AnnouncedScreen {
            checker,
            running,
            launch,
            territory,
            alarm,
            schedule,
            checkers: (0..launch.cpu_threads.max(1)).map(|_| OnceLock::new()).collect(),
            outsides: Seats::new(launch.cpu_threads),
            has_doubts: AtomicBool::new(false),
        }
    }

    pub fn into_claims(self) -> AllClaims {
        self.checkers.into_iter().filter_map(|checker| checker.into_inner()?).for_each(CheckedLaunch::discard);
        AllClaims::of(self.outsides.into_all().map(|outside| outside.global.with_unfinished(outside.blocks)))
    }

    fn note(&self, verdict: ScreenResult) {
        if verdict.is_err() {
            self.has_doubts.store(true, Relaxed);
        }
    }
}

impl Observer for AnnouncedScreen<'_> {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>, _: &SharedLayout) -> Schedule {
        self.schedule
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        let seat = seat as usize / blocks.len();
        let new_checker = || self.checker.launch(self.running).map(|checker| checker.for_a_screen(self.launch));
        let checker = self.checkers[seat].get_or_init(new_checker).as_ref().expect("the kernel is instrumented");
        let mut outside = self.outsides.take(seat, || GlobalView {
            global: GlobalScreen::new(self.territory),
            pointers: FxHashMap::default(),
            blocks: blocks.iter().map(|_| BlockState::default()).collect(),
        });
        outside.global.cluster = blocks[0];
        outside.blocks.iter_mut().for_each(|block| block.timeline_mut().block_begins());
        Box::new(ScreenedCluster { screen: self, checker, inside: CheckedCluster::new(checker, blocks, 0), outside })
    }
}

impl Screen for AnnouncedScreen<'_> {
    fn has_doubts(&self) -> bool {
        self.has_doubts.load(Relaxed)
    }
}

struct ScreenedCluster<'s, 'a> {
    screen: &'s AnnouncedScreen<'a>,
    checker: &'s CheckedLaunch<'s>,
    inside: CheckedCluster<'s>,
    outside: Seated<'s, GlobalView<'a>>,
}

fn is_outside(request: &Request<'_>) -> bool {
    matches!(request.space, Space::Global | Space::Constant)
}

impl ScreenedCluster<'_, '_> {
    fn follow(&mut self, event: &mut KernelEvent<'_, '_>) -> ScreenResult {
        match event {
            KernelEvent::Requests { at, request, shadows, .. } if is_outside(request) => {
                require(self.inside.are_set(at, shadows.operands))?;
                return self.outside.request(at, request);
            }
            KernelEvent::Updated { request, .. } if is_outside(request) => return Ok(()),
            KernelEvent::RequestsTexels { at, request, .. } => {
                return self.outside.global.texels(at.user_site, request);
            }
            _ => self.inside.hear(event),
        }
        match *event {
            KernelEvent::Transfers { at, transfer, .. } => self.outside.transfer(at, transfer)?,
            KernelEvent::Fences { fence, .. } => require(fence.scope < MemoryScope::Device)?,
            KernelEvent::OrdersAsync { op: Async::ReleaseDependents, .. } | KernelEvent::Enqueued { .. } => {
                return Err(Doubt);
            }
            KernelEvent::BlockIsStuck { .. } => return Err(Doubt),
            KernelEvent::BarrierOpens { arrivals, .. } => {
                self.outside.barrier_opens(arrivals, self.screen.launch.block_threads())
            }
            KernelEvent::Collects { collective: Collective::Sync, groups: [at], operands, .. } => {
                if at.lanes == Lanes::ALL && operands[0] == [Lanes::ALL.0; WARP] {
                    self.outside.blocks[at.rank as usize].timeline_mut().warp_synchronises(at.warp);
                }
            }
            KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::Exits { .. }
            | KernelEvent::BlockEnds { .. }
            | KernelEvent::Requests { .. }
            | KernelEvent::Updated { .. }
            | KernelEvent::RequestsTexels { .. }
            | KernelEvent::Multiplies { .. }
            | KernelEvent::OrdersAsync { .. }
            | KernelEvent::Arrives { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::ArrivesInCluster { .. }
            | KernelEvent::ClusterBarrierOpens
            | KernelEvent::LeavesClusterBarrier { .. }
            | KernelEvent::Collects { .. }
            | KernelEvent::Hook { .. } => {}
        }
        Ok(())
    }
}

impl ClusterObserver for ScreenedCluster<'_, '_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        if self.screen.alarm.hears(event) {
            return;
        }
        let verdict = self.follow(event);
        self.screen.note(verdict);
        // The slice runs on for a while, and must give the host no signal that is then taken back.
        match event {
            _ if !self.screen.has_doubts() => {}
            KernelEvent::Requests { at, request, vetoed, .. } if is_outside(request) => **vetoed = at.lanes,
            KernelEvent::Transfers { vetoed, .. } => **vetoed = true,
            _ => {}
        }
    }

    fn end(mut self: Box<Self>) {
        self.inside.end();
        self.screen.note(require(self.checker.is_clean()));
        self.checker.races.forget_global_memory();
        let GlobalView { global, blocks, .. } = &mut *self.outside;
        self.screen.note(blocks.iter_mut().try_for_each(|block| global.block_ends(block)));
    }
}

impl GlobalView<'_> {
    fn request(&mut self, at: &At, request: &Request<'_>) -> ScreenResult {
        let Request { kind, access, .. } = *request;
        let new_pointer = || GlobalAccess::of_access(at.user_site, kind, access);
        let pointer =
            self.pointers.entry((at.user_site, kind, *access)).or_insert_with(new_pointer).as_mut().ok_or(Doubt)?;
        let block = &mut self.blocks[at.rank as usize];
        vectorised(
            #[inline(always)]
            || self.global.access(pointer, block, at.warp, at.lanes, LaneRows::of(request.addresses, at.lanes, &mut 0)),
        )
    }

    fn transfer(&mut self, at: &At, transfer: &AsyncTransfer<'_>) -> ScreenResult {
        let map = transfer.map.filter(|&address| Space::of_window(address).is_none());
        self.global.unordered(
            at.user_site,
            AccessKind::Load,
            map.map(|map| (map, TensorMap::BYTES as u32)).into_iter(),
        )?;
        let pieces = transfer.pieces.iter().filter(|piece| piece.bytes > 0);
        if transfer.to == Space::Global {
            require(transfer.kind == AsyncTransferKind::Copy)?;
            self.global.unordered(at.user_site, AccessKind::Store, pieces.map(|piece| (piece.to, piece.bytes)))
        } else if transfer.from == Some(Space::Global) && !transfer.is_repeat {
            let sources = pieces.filter_map(|piece| Some((piece.from?, piece.bytes)));
            self.global.unordered(at.user_site, AccessKind::Load, sources)
        } else {
            Ok(())
        }
    }

    /// Only a barrier of the whole block counts.
    fn barrier_opens(&mut self, arrivals: &[Arrival], block_threads: u32) {
        let is_for_all =
            |arrival: &Arrival| arrival.waits && (arrival.threads == 0 || arrival.threads >= block_threads);
        let Some(first) = arrivals.first().filter(|_| arrivals.iter().all(is_for_all)) else { return };
        let mut arrived = [Lanes::NONE; WARP];
        arrivals.iter().for_each(|Arrival { at, .. }| arrived[at.warp as usize] |= at.lanes);
        self.blocks[first.at.rank as usize].timeline_mut().barrier_opens(&arrived);
    }
}
