//! The observer of one cluster, which deals each event out to those who judge it.

use std::sync::atomic::Ordering::Relaxed;

use engine::{At, KernelEvent, Lanes, Operand, Request, Shadows, WARP};
use gpu::sync::lock;
use ir::{HookId, MemoryOrder, Space};

use super::global::RecentObjects;
use super::inspection::Inspection;
use super::launch::CheckedLaunch;
use super::mbarriers::Mbarriers;
use super::on_chip::BlockShadows;
use crate::race::ClusterRaces;
use crate::unset::accumulators::marks;
use crate::unset::shadow::unset_lanes;
use crate::unset::{Carrier, Formula, UnsetHook, UnsetUse, shuffles_from_absent_lanes};

/// After this many branches on omitted loads, a cluster is taken to be in a loop that only real data would end.
const MOST_BLIND_BRANCHES: u32 = 1 << 16;

pub struct CheckedCluster<'a> {
    launch: &'a CheckedLaunch<'a>,
    room: Box<ClusterStorage>,
    blind_branches: u32,
    pub races: Box<ClusterRaces>,
}

/// What a cluster needs, and leaves to the next when it ends.
#[derive(Default)]
pub struct ClusterStorage {
    /// By rank.
    seats: Vec<BlockShadows>,
    recent: RecentObjects,
    mbarriers: Mbarriers,
}

impl<'a> CheckedCluster<'a> {
    pub fn new(launch: &'a CheckedLaunch<'a>, blocks: &[u64], seat: u32) -> CheckedCluster<'a> {
        let mut room = lock(&launch.spare_rooms).pop().unwrap_or_default();
        let warps = launch.running.launch.shape.block_threads().div_ceil(WARP as u64);
        room.seats.resize_with(blocks.len(), || BlockShadows::new(&launch.scene, warps));
        room.mbarriers.clear();
        room.seats.iter_mut().for_each(|seat| seat.clear(&launch.scene, launch.plan));
        CheckedCluster { launch, room, blind_branches: 0, races: launch.races.cluster_begins(blocks, seat) }
    }

    #[inline]
    fn inspection<'r, 's>(&'r mut self, shadows: &'r mut Shadows<'s>) -> Inspection<'r, 's> {
        let CheckedLaunch { checker, running, plan, scene, mistakes, tracker, screened, .. } = self.launch;
        let ClusterStorage { seats, recent, .. } = &mut *self.room;
        let carrier = Carrier::new(tracker, shadows);
        Inspection { checker, running, plan, scene, mistakes, screened: screened.as_ref(), recent, seats, carrier }
    }

    /// Gives the lanes to veto.
    #[inline]
    fn request(&mut self, at: &At, request: &Request<'_>, shadows: &mut Shadows<'_>) -> Lanes {
        let launch = self.launch;
        // Leaving out stray loads can keep a loop from ending, as in a search for a sentinel that is not there. The
        // launch then ends as on a GPU, by a fault.
        let is_lost = self.blind_branches >= MOST_BLIND_BRANCHES;
        let mut inspection = self.inspection(shadows);
        inspection.carrier.begin_request(&launch.scene, at);
        if request.space != Space::Local {
            inspection.check_use(at, inspection.carrier.shadows.operands);
        }
        let stray_lanes = inspection.request(at, request);
        let excused = inspection.carrier.excused();
        if !stray_lanes.is_empty() && !is_lost {
            inspection.carrier.omit(request, stray_lanes);
        }
        if request.access.is_mbarrier {
            self.room.mbarriers.request(launch, &At { lanes: at.lanes - stray_lanes, ..*at }, request);
        }
        if let Some(views) = launch.views.as_ref().filter(|_| request.space == Space::Global) {
            lock(views).request(&launch.scene, at, request, stray_lanes | excused);
        }
        if matches!(request.space, Space::Global | Space::Shared) {
            // Where an unset address lands is chance, and so is whom it meets there. Strong accesses may order others.
            let by_chance = if request.access.order == MemoryOrder::Plain { excused } else { Lanes::NONE };
            let lanes = at.lanes - stray_lanes - by_chance;
            if lanes == at.lanes {
                self.races.request(&launch.races, at, request);
            } else if !lanes.is_empty() {
                self.races.request(&launch.races, &At { lanes, ..*at }, &request.of_lanes(lanes));
            }
        }
        if is_lost && !stray_lanes.is_empty() {
            launch.has_lost_a_cluster.store(true, Relaxed);
            return Lanes::NONE;
        }
        stray_lanes
    }

    /// For the address and the values of a request that it is not to hear of.
    #[inline]
    pub fn are_set(&mut self, at: &At, shadows: &[Operand<'_>]) -> bool {
        if !shadows.is_empty() {
            self.inspection(&mut Shadows::none()).check_use(at, shadows);
        }
        (unset_lanes(shadows) & at.lanes).is_empty()
    }

    #[inline]
    fn hook(&mut self, at: &At, id: HookId, shadows: &mut Shadows<'_>) {
        let CheckedLaunch { plan, scene, tracker, .. } = self.launch;
        let seat = &mut self.room.seats[at.rank as usize];
        let operands = shadows.operands;
        match plan.hooks[id] {
            UnsetHook::Formula(ref formula) => self.evaluate(at, formula, shadows),
            UnsetHook::Chosen(bits) => tracker.choose(at, bits, shadows),
            UnsetHook::Uses(usage) => {
                let is_blind =
                    tracker.uses(scene, at, usage, operands) && matches!(usage, UnsetUse::Branch | UnsetUse::Choice);
                self.blind_branches = self.blind_branches.saturating_add(is_blind.into());
            }
            UnsetHook::Begins(object) => seat.local_begins(plan, at, object, operands[0]),
            UnsetHook::BeginsDynamic => seat.dynamic_local_begins(at, operands[0], operands[1]),
        }
    }

    fn evaluate(&mut self, at: &At, formula: &Formula, shadows: &mut Shadows<'_>) {
        let inputs = &shadows.operands[..formula.shadowed];
        let Some(mark) = marks(at, inputs).next().filter(|_| unset_lanes(inputs).is_empty()) else {
            return self.launch.tracker.evaluate(&self.launch.scene, at, formula, shadows);
        };
        if formula.may_only_move() {
            return shadows.results()[0].fill(mark.shadow());
        }
        self.inspection(&mut Shadows::none()).check_use(at, inputs);
        let computed = self.room.seats[at.rank as usize].products[at.warp as usize].computed();
        shadows.results()[0].fill(computed.shadow());
    }

    #[inline]
    pub fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let launch = self.launch;
        match event {
            KernelEvent::Requests { at, request, shadows, vetoed } => {
                return **vetoed = self.request(at, request, shadows);
            }
            KernelEvent::Hook { at, id, shadows, .. } => return self.hook(at, *id, shadows),
            KernelEvent::RequestsTexels { at, request, shadows } => {
                self.inspection(shadows).texture_request(at, request)
            }
            KernelEvent::Collects { collective, groups, operands, shadows } => {
                self.inspection(&mut Shadows::none()).check_use(&groups[0], shadows.operands);
                launch.tracker.exchange(&launch.scene, *collective, groups, operands, shadows);
                launch.barriers.check_masks(groups, &operands[0]);
                // Where lanes have missed each other, that has been reported.
                let strays = shuffles_from_absent_lanes(*collective, groups, operands);
                if !strays.is_empty() && !launch.barriers.has_findings() {
                    launch.tracker.leave_undefined(&launch.scene, groups, strays, shadows);
                }
            }
            KernelEvent::BarrierOpens { barrier, arrivals } => launch.barriers.check_opening(*barrier, arrivals),
            KernelEvent::BlockIsStuck { standings, goes_on } => **goes_on = launch.barriers.explains(standings),
            KernelEvent::Transfers { at, transfer, vetoed } => {
                **vetoed = launch.transfer_is_invalid(at, transfer);
                self.inspection(&mut Shadows::none()).follow_transfer(at, transfer, **vetoed);
                self.room.mbarriers.transfer(launch, at, transfer);
            }
            KernelEvent::Multiplies { at, product, shadows, vetoed } => {
                **vetoed = self.inspection(shadows).product(at, product);
            }
            KernelEvent::OrdersAsync { at, op, .. } => {
                self.room.seats[at.rank as usize].products[at.warp as usize].hear(*op)
            }
            KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::Exits { .. }
            | KernelEvent::BlockEnds { .. }
            | KernelEvent::Enqueued { .. }
            | KernelEvent::Updated { .. }
            | KernelEvent::Fences { .. }
            | KernelEvent::Arrives { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::ArrivesInCluster { .. }
            | KernelEvent::ClusterBarrierOpens
            | KernelEvent::LeavesClusterBarrier { .. } => {}
        }
        self.races.hear(&launch.races, event);
    }

    pub fn end(self) {
        self.launch.races.cluster_ends(self.races);
        lock(&self.launch.spare_rooms).push(self.room);
    }
}
