//! Asynchronous operations: their start, which is judged as an access, and the waits that complete them.

use std::ops::Range;

use engine::{AsyncTransfer, AsyncTransferKind, At, Completion, Operand, SharedStrip};
use ir::{Async, AsyncGroup, Proxy, Space};
use report::Gap;

use super::Detector;
use super::actors::{Act, AsyncStage};
use super::async_judge::AsyncJudge;
use super::clock::Horizon;
use super::cluster::ClusterRaces;
use super::copies::{AsyncCopy, Completer};
use super::footprint::each_line;
use super::history::HistoryEntry;
use super::knowledge::{Knowledge, Visibility};
use super::origin::{AccessEffect, AccessOrigin, AccessOriginId, Agent};
use super::resident::ResidentRaces;
use super::signals::alike;
use super::visits::RemoteVisit;

const TENSOR_MAP_BYTES: u64 = 128;
const MBARRIER_BYTES: u64 = 8;

/// What an operation does in one memory.
#[derive(Clone, Copy)]
struct MemoryUse {
    agent: Agent,
    effect: AccessEffect,
    space: Space,
    /// The fence that must lie between it and an ordinary write.
    proxy: Option<Proxy>,
    /// None if it has only to come after earlier accesses, and later ones need not come after it.
    act: Option<Act>,
    stage: Option<AsyncStage>,
}

impl ClusterRaces {
    /// One that is vetoed touches nothing, and completes all the same.
    pub(super) fn transfer(&mut self, detector: &mut Detector, at: &At, transfer: &AsyncTransfer<'_>, is_vetoed: bool) {
        let lane = at.lanes.first();
        let (act, stage) = match transfer.completion {
            Completion::Group => (Some(self.block(at).actors.bulk_copy(at.warp, lane)), None),
            Completion::Barrier { address, .. } => {
                (self.signal(&mut detector.launch, at, address), Some(AsyncStage::Signals(address)))
            }
        };
        if let Some(act) = act.filter(|_| !is_vetoed) {
            self.judge_transfer(detector, at, transfer, act, stage);
        }
        if let Completion::Barrier { address, ends_phase: true } = transfer.completion {
            self.end_phase(&mut detector.launch.releases, address);
        }
    }

    fn judge_transfer(
        &mut self,
        detector: &mut Detector,
        at: &At,
        transfer: &AsyncTransfer<'_>,
        act: Act,
        stage: Option<AsyncStage>,
    ) {
        let agent = if transfer.from.is_some() { Agent::BulkCopy } else { Agent::AsyncStore };
        let glance = |effect, space, proxy| MemoryUse { agent, effect, space, proxy, act: None, stage };
        if let Some(map) = transfer.map.filter(|&map| Space::of_window(map).is_none()) {
            let read = glance(AccessEffect::Read, Space::Global, Some(Proxy::TensorMapAcquire));
            self.judge(detector, at, read, std::iter::once(map..map + TENSOR_MAP_BYTES));
        }
        if let Completion::Barrier { address, .. } = transfer.completion {
            let mbarrier = u64::from(address)..u64::from(address) + MBARRIER_BYTES;
            self.judge(detector, at, glance(AccessEffect::Update, Space::Shared, None), std::iter::once(mbarrier));
        }
        let effect =
            if transfer.kind == AsyncTransferKind::Reduce { AccessEffect::Update } else { AccessEffect::Write };
        let source = transfer.from.filter(|_| !transfer.is_repeat).map(|space| (AccessEffect::Read, space));
        for (effect, space) in source.into_iter().chain([(effect, transfer.to)]) {
            let ranges = || {
                transfer.pieces.iter().filter_map(|piece| {
                    let start = if effect == AccessEffect::Read { piece.from? } else { piece.to };
                    Some(start..start + u64::from(piece.bytes))
                })
            };
            let proxy = if space == Space::Shared { Proxy::Shared } else { Proxy::Global };
            let usage =
                MemoryUse { act: Some(act), ..glance(effect, space, Some(proxy).filter(|_| agent == Agent::BulkCopy)) };
            let origin = self.judge(detector, at, usage, ranges());
            if let (Some(origin), Some(first), Space::Shared) = (origin, ranges().next(), space) {
                let thread = at.thread(at.lanes.first());
                let visit = RemoteVisit::of_act(act, origin, thread, first.start as u32, effect == AccessEffect::Read);
                self.visit(&mut detector.launch, at, visit);
            }
        }
    }

    /// The lanes of a warp meet at a product, so any one of them stands for all.
    pub(super) fn multiply(&mut self, detector: &mut Detector, at: &At, strips: &[SharedStrip]) {
        let block = self.block(at);
        block.order.synchronise_lanes(at.warp, at.lanes, true);
        let usage = MemoryUse {
            agent: Agent::Product,
            effect: AccessEffect::Read,
            space: Space::Shared,
            proxy: Some(Proxy::Shared),
            act: Some(block.actors.product(at.warp)),
            stage: None,
        };
        let ranges = strips.iter().map(|strip| strip.address.into()..u64::from(strip.address + strip.bytes));
        self.judge(detector, at, usage, ranges);
    }

    /// Holds these addresses to the history, as the first lane of `at` knows it, and adds them to it.
    fn judge(
        &mut self,
        detector: &mut Detector,
        at: &At,
        usage: MemoryUse,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Option<AccessOriginId> {
        let MemoryUse { agent, effect, space, proxy, act, stage } = usage;
        let Detector { global, launch, .. } = detector;
        let id = launch.origins.meet(at, effect, space, || AccessOrigin::of_agent(agent, at.user_site, effect))?;
        let ResidentRaces { order, is_derailed: false, .. } = &self.blocks[at.rank as usize] else {
            launch.gaps.add(Gap::DivergentBarrier);
            return None;
        };
        let pruner = order.pruner(&launch.origins, &launch.reachable);
        self.deferred.record(&mut self.shared, &pruner);
        let history = if space == Space::Shared { &mut self.shared } else { global };
        let mut judge = AsyncJudge {
            at,
            id,
            space,
            proxy,
            stage,
            origins: &launch.origins,
            blocks: &self.blocks,
            reachable: &launch.reachable,
            clashes: &mut launch.clashes,
            gaps: &mut launch.gaps,
            latest: None,
            is_counted: false,
        };
        each_line(ranges, |number, bytes| {
            let mut line = history.line(number);
            judge.check(number, bytes, &mut line);
            if let Some(act) = act {
                let Act { block, time, actor, .. } = act;
                line.record(
                    HistoryEntry { bytes, block, time, origin: id, warp: actor, owners: act.owners() },
                    &pruner,
                );
            }
        });
        Some(id)
    }

    pub(super) fn order_async(&mut self, detector: &mut Detector, at: &At, op: Async, operands: &[Operand<'_>]) {
        let block = self.block(at);
        match op {
            Async::ProxyFence(proxy) => block.order.proxy_fence(at.warp, at.lanes, proxy),
            Async::ProductFence | Async::AwaitPrerequisites | Async::ReleaseDependents => {}
            Async::Commit(AsyncGroup::Copies) => block.copies.of(at.warp).commit(at.lanes),
            Async::Commit(AsyncGroup::Bulk) => block.actors.commit_bulk(at.warp, at.lanes),
            Async::Commit(AsyncGroup::Products) => block.actors.commit_products(at.warp),
            Async::Await { group: AsyncGroup::Copies, pending, .. } => {
                let copies = block.copies.of(at.warp);
                for (lanes, signalled) in copies.signalled.among(at.lanes) {
                    block.order.learn(at.warp, lanes, &Knowledge::of(signalled, Visibility::Unfenced));
                }
                let completed = copies.take(at.lanes, pending.saturating_add(1));
                let now = block.order.stamp(at.warp);
                self.complete_copies(detector, at, &completed, Completer::Thread(now));
            }
            // A read that is over needs no fence to be over for everybody.
            Async::Await { group: AsyncGroup::Bulk, pending, reads_only } => {
                for (lane, horizon) in block.actors.await_bulk(at.warp, at.lanes, pending, reads_only) {
                    let all = block.actors.bulk_clock(at.warp, lane, horizon);
                    let reads = block.actors.bulk_clock(at.warp, lane, Horizon::of_reads(horizon.reads));
                    let news =
                        Knowledge::of(&all, Visibility::Unfenced).join(&Knowledge::of(&reads, Visibility::Cluster));
                    block.order.learn(at.warp, lane, &news);
                }
            }
            Async::Await { group: AsyncGroup::Products, pending, .. } => {
                let news = Knowledge::of(&block.actors.await_products(at.warp, pending), Visibility::Cluster);
                block.order.learn(at.warp, at.lanes, &news);
            }
            Async::SignalCopies => {
                for lanes in alike(at.lanes, |lane| operands[0].lane(lane)) {
                    self.signal_copies(detector, &At { lanes, ..*at }, operands[0].lane(lanes.first()) as u32);
                }
            }
        }
    }

    fn signal_copies(&mut self, detector: &mut Detector, at: &At, mbarrier: u32) {
        let Some(act) = self.signal(&mut detector.launch, at, mbarrier) else { return };
        let copies = self.block(at).copies.of(at.warp);
        let completed = act.completed();
        copies.signalled.update(at.lanes, |earlier| earlier.join(&completed));
        let signalled = copies.take(at.lanes, 0);
        self.complete_copies(detector, at, &signalled, Completer::Actor(act));
    }

    pub(super) fn complete_copies(&mut self, detector: &mut Detector, at: &At, copies: &[AsyncCopy], by: Completer) {
        let pruner = self.blocks[at.rank as usize].order.pruner(&detector.launch.origins, &detector.launch.reachable);
        for copy in copies {
            let history = if copy.space == Space::Shared { &mut self.shared } else { &mut detector.global };
            copy.complete(at.warp, by, history, &pruner);
        }
    }
}
