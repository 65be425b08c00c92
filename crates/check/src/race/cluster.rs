//! What the detector holds for one resident cluster, and how it takes that cluster's events.

use std::sync::Mutex;

use engine::{AccessKind, Arrival, At, KernelEvent, Lanes, Operand, Request, TextureRequest};
use gpu::sync::lock;
use ir::cluster::rank_of;
use ir::{Fence, FenceKind, MemoryScope, Space};
use report::Gap;
use rustc_hash::FxHashMap;

use super::clock::{AccessMoment, Time};
use super::copies::Completer;
use super::deferred::DeferredReads;
use super::footprint::RequestFootprint;
use super::history::{AccessClass, AccessHistory, HistoryEntry, IN_FLIGHT};
use super::judge::Judge;
use super::knowledge::{Knowledge, Releases};
use super::order::END_OF_TIME;
use super::origin::{AccessEffect, AccessOrigin, AccessOriginId, AccessStrength};
use super::resident::ResidentRaces;
use super::signals::alike;
use super::visits::{Absence, RemoteVisit};
use super::{Detector, RaceDetector};
use crate::allowance::{Allowance, Allowances};

pub struct ClusterRaces {
    /// By rank.
    pub(super) blocks: Vec<ResidentRaces>,
    /// Of all blocks' shared memory.
    pub(super) shared: AccessHistory,
    /// Only a block without peers has any.
    pub(super) deferred: DeferredReads,
    /// What its blocks have released for each other, and all that goes through `mbarrier`s.
    pub(super) releases: Releases,
    /// By its address, how many phases an `mbarrier` has ended.
    pub(super) phases: FxHashMap<u32, Time>,
    /// Whether it has released anything for other clusters.
    pub(super) has_released: bool,
    /// What has been brought to the cluster's barrier, and what it passed on when it last opened.
    pub(super) arriving: Knowledge,
    pub(super) opened: Option<Knowledge>,
    pub(super) seat: usize,
}

impl ClusterRaces {
    pub(super) fn new(seat: usize, budget: isize) -> ClusterRaces {
        ClusterRaces {
            blocks: Vec::new(),
            shared: AccessHistory::new(budget),
            deferred: DeferredReads::default(),
            releases: Releases::default(),
            phases: FxHashMap::default(),
            has_released: false,
            arriving: Knowledge::default(),
            opened: None,
            seat,
        }
    }

    pub(super) fn restart(&mut self, blocks: &[u64], threads: u32, allowances: Allowances) {
        self.blocks.resize_with(blocks.len(), ResidentRaces::default);
        for (resident, &block) in self.blocks.iter_mut().zip(blocks) {
            resident.restart(block as u32, threads, allowances);
        }
        self.shared.reset();
        self.deferred.forget();
        self.releases = Releases::default();
        self.phases.clear();
        self.has_released = false;
        self.arriving = Knowledge::default();
        self.opened = None;
    }

    pub(super) fn has_peers(&self) -> bool {
        self.blocks.len() > 1
    }

    pub(super) fn allows(&self, allowance: Allowance) -> bool {
        self.blocks[0].order.allowances.has(allowance)
    }

    pub(super) fn block(&mut self, at: &At) -> &mut ResidentRaces {
        &mut self.blocks[at.rank as usize]
    }

    /// Once the event has been answered.
    #[inline]
    pub fn hear(&mut self, detector: &RaceDetector, event: &KernelEvent<'_, '_>) {
        let detector = &detector.0;
        match *event {
            // See [`ClusterRaces::request`].
            KernelEvent::Requests { .. } => {}
            KernelEvent::Updated { at, request, found, stored } => {
                for (lanes, effect) in
                    [(at.lanes & stored, AccessEffect::Update), (at.lanes - stored, AccessEffect::Read)]
                {
                    if !lanes.is_empty() && matches!(request.space, Space::Global | Space::Shared) {
                        self.access(&mut lock(detector), &At { lanes, ..*at }, request, effect, found);
                    }
                }
            }
            KernelEvent::RequestsTexels { at, request, .. } => self.request_texels(&mut lock(detector), at, request),
            KernelEvent::Transfers { at, transfer, ref vetoed } => {
                self.transfer(&mut lock(detector), at, transfer, **vetoed)
            }
            KernelEvent::Multiplies { at, product, ref vetoed, .. } => {
                self.multiply(&mut lock(detector), at, if **vetoed { &[] } else { product.strips });
            }
            KernelEvent::OrdersAsync { at, op, operands } => self.order_async(&mut lock(detector), at, op, operands),
            KernelEvent::Fences { at, fence } => self.fence(at, fence),
            KernelEvent::Arrives { barrier, arrival: &Arrival { at, waits, .. } } => {
                if !waits {
                    self.block(&at).order.arrive(barrier, at.warp, at.lanes);
                }
            }
            KernelEvent::BarrierOpens { barrier, arrivals } => {
                self.open_barrier(&mut lock(detector), barrier, arrivals)
            }
            KernelEvent::WarpgroupMeets { arrivals } => {
                if let Some(first) = arrivals.first().filter(|_| self.allows(Allowance::WarpgroupMeeting)) {
                    self.block(&first.at).order.synchronise_warps(arrivals);
                }
            }
            KernelEvent::Collects { collective, groups, operands, .. } => {
                self.collect(collective, groups, &operands[0])
            }
            KernelEvent::ArrivesInCluster { at, releases } => {
                self.arrive(at.rank as usize, at.warp, at.lanes, releases)
            }
            KernelEvent::ClusterBarrierOpens => {
                lock(detector).launch.origins.note_barrier();
                self.open_cluster_barrier();
            }
            KernelEvent::LeavesClusterBarrier { at } => {
                let order = &mut self.blocks[at.rank as usize].order;
                if let Some(news) = &self.opened {
                    order.acquire(at.warp, at.lanes, news);
                }
            }
            KernelEvent::Exits { at } => self.block(at).departed.push((at.warp, at.lanes)),
            KernelEvent::BlockEnds { rank } => self.end_block(detector, rank as usize),
            KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::Enqueued { .. }
            | KernelEvent::BlockIsStuck { .. }
            | KernelEvent::Hook { .. } => {}
        }
    }

    /// Of the lanes that really touch memory.
    #[inline]
    pub fn request(&mut self, detector: &RaceDetector, at: &At, request: &Request<'_>) {
        if !matches!(request.space, Space::Global | Space::Shared) {
            return;
        }
        let detector = &mut *lock(&detector.0);
        if request.kind == AccessKind::Store && request.access.order.is_strong() && detector.roles().stores_release {
            self.fence(at, Fence { kind: FenceKind::Release, scope: MemoryScope::Device });
        }
        match request.kind {
            AccessKind::Load => {
                self.access(detector, &At { lanes: at.lanes & request.users, ..*at }, request, AccessEffect::Read, &[]);
            }
            AccessKind::Store => self.access(detector, at, request, AccessEffect::Write, &[]),
            AccessKind::Atomic => {}
        }
    }

    fn request_texels(&mut self, detector: &mut Detector, at: &At, texels: &TextureRequest<'_>) {
        let effect = if texels.kind == AccessKind::Store { AccessEffect::Write } else { AccessEffect::Read };
        if detector.launch.targets.concern(Some(texels.extent()), effect == AccessEffect::Write) {
            texels.each_request(|lanes, request| self.access(detector, &At { lanes, ..*at }, request, effect, &[]));
        }
    }

    /// Checks the lanes of `at` against the history, and adds them to it.
    fn access(
        &mut self,
        detector: &mut Detector,
        at: &At,
        request: &Request<'_>,
        effect: AccessEffect,
        found: &[Operand<'_>],
    ) {
        let Detector { global, launch, study, .. } = detector;
        let space = request.space;
        if space != Space::Shared && !launch.targets.concern(request.extent(), effect != AccessEffect::Read) {
            return;
        }
        let new_origin = || {
            AccessOrigin::new(
                at.user_site,
                effect,
                request,
                study.roles.at(at.site),
                self.has_peers(),
                study.allowances,
            )
        };
        let Some(id) = launch.origins.meet(at, effect, space, new_origin) else { return };
        let origin = launch.origins[id];
        let footprint = RequestFootprint::of(request);
        let now = self.block(at).order.stamp(at.warp);
        let resident = &self.blocks[at.rank as usize];
        launch.strong_may_conflict |= matches!(origin.strength, AccessStrength::Block | AccessStrength::Cluster);

        if now >= END_OF_TIME || resident.is_derailed {
            launch.gaps.add(if resident.is_derailed { Gap::DivergentBarrier } else { Gap::ManyBarriers });
        } else if footprint.pattern != 0 {
            let block = resident.order.number;
            let time = if origin.strength == AccessStrength::Copy { IN_FLIGHT } else { now };
            let pruner = resident.order.pruner(&launch.origins, &launch.reachable);
            if space == Space::Shared && !self.has_peers() && (origin.writes() || !origin.is_strong()) {
                // A read that needs a proxy fence outlasts a barrier.
                let is_plain_read = effect == AccessEffect::Read
                    && origin.strength == AccessStrength::Plain
                    && !origin.observes
                    && !(origin.needs_proxy_fence && study.roles.use_proxies);
                if is_plain_read && !request.access.order.is_strong() && self.deferred.can_take(request, &self.shared) {
                    return self.deferred.push(id, now, at.warp, at.lanes, footprint);
                }
                self.deferred.record(&mut self.shared, &pruner);
            }
            let history = if space == Space::Shared { &mut self.shared } else { global };
            let mut judge = Judge {
                at,
                request,
                footprint,
                id,
                origin,
                strong_may_conflict: launch.strong_may_conflict,
                found,
                origins: &launch.origins,
                blocks: &self.blocks,
                order: &resident.order,
                reachable: &launch.reachable,
                clashes: &mut launch.clashes,
                gaps: &mut launch.gaps,
                counted: Lanes::NONE,
            };
            let addresses = at.lanes.into_iter().map(|lane| request.addresses[lane]);
            history.prefetch(AccessClass::of(&origin), request.spread.lowest..request.spread.highest, addresses);
            for run in footprint.runs(at.lanes) {
                let mut line = history.line(run.line);
                judge.check(&run, &mut line);
                let entry =
                    HistoryEntry { bytes: run.bytes, block, time, origin: id, warp: at.warp as u8, owners: run.owners };
                line.record(entry, &pruner);
            }
        }
        if space == Space::Shared && self.has_peers() {
            self.note_visits(detector, at, request, id, now);
        }
        if origin.strength == AccessStrength::Copy {
            let oldest = self.block(at).copies.of(at.warp).start(at, space, id, footprint);
            if let Some(oldest) = oldest {
                detector.launch.gaps.add(Gap::ManyCopies);
                self.complete_copies(detector, at, &[oldest], Completer::Thread(now));
            }
        } else if request.atomic == Some(ir::Atomic::Arrive) && space == Space::Shared {
            self.arrive_at_mbarrier(&mut detector.launch, at, request, found[0]);
        } else if request.access.order.is_strong() {
            self.communicate(&mut detector.launch, at, request, &origin);
        }
    }

    /// Of the lanes that reach into other blocks.
    fn note_visits(&mut self, detector: &mut Detector, at: &At, request: &Request<'_>, id: AccessOriginId, time: Time) {
        let origin = detector.launch.origins[id];
        if origin.observes {
            self.block(at).visits.observe(request.spread.lowest, request.spread.highest);
        }
        let arrives = request.atomic == Some(ir::Atomic::Arrive);
        let owner_of = |lane: usize| rank_of(request.addresses[lane] as u32);
        let remote = at.lanes - Lanes::matching(|lane| owner_of(lane) == at.rank);
        for lanes in alike(remote, |lane| if arrives { request.addresses[lane] } else { owner_of(lane).into() }) {
            let address = request.addresses[lanes.first()] as u32;
            let visit = RemoteVisit {
                origin: id,
                moment: AccessMoment { block: at.block as u32, warp: at.warp as u8, time, is_read: !origin.writes() },
                lanes,
                thread: at.thread(lanes.first()),
                address,
                is_signal: origin.is_strong() && origin.writes() && !arrives,
                phase: arrives.then(|| self.signal(&mut detector.launch, at, address)).flatten(),
                stage: None,
            };
            self.visit(&mut detector.launch, at, visit);
        }
    }

    pub(super) fn visit(&mut self, launch: &mut super::LaunchState, at: &At, visit: RemoteVisit) {
        let rank = rank_of(visit.address);
        let may_have_heard = self.allows(Allowance::PeersHaveStarted) && self.block(at).has_observed;
        let has_started = rank == at.rank || self.opened.is_some() || may_have_heard;
        let Some(owner) = self.blocks.get_mut(rank as usize) else { return };
        match (has_started, owner.visits.has_ended) {
            (false, _) => launch.trespasses.add(visit, owner.order.number, Absence::NotStarted),
            (_, true) => launch.trespasses.add(visit, owner.order.number, Absence::Ended),
            _ => owner.visits.add(visit),
        }
    }

    fn end_block(&mut self, detector: &Mutex<Detector>, rank: usize) {
        let ResidentRaces { visits, order, .. } = &mut self.blocks[rank];
        let number = order.number;
        for mut visit in visits.end(|| order.known_to_any()) {
            let issuer = self.blocks.iter().find(|block| block.order.number == visit.moment.block);
            visit.stage = issuer.and_then(|issuer| issuer.actors.stage(visit.moment, visit.lanes.first()));
            lock(detector).launch.trespasses.add(visit, number, Absence::Ended);
        }
    }
}
