//! How a cluster takes its fences, barriers and warp primitives.

use engine::{Arrival, At, Lanes, WARP};
use ir::{Collective, Fence, MemoryScope, Proxy};

use super::Detector;
use super::cluster::ClusterRaces;
use super::history::IN_FLIGHT;
use super::knowledge::{Knowledge, Visibility};
use super::resident::ResidentRaces;
use crate::allowance::Allowance;
use crate::barrier;

impl ClusterRaces {
    pub(super) fn fence(&mut self, at: &At, fence: Fence) {
        let visibility = Visibility::of(fence.scope, self.has_peers());
        self.block(at).order.fence(at.warp, at.lanes, fence, visibility);
    }

    pub(super) fn collect(&mut self, collective: Collective, groups: &[At], members: &[u32; WARP]) {
        let Some(at) = groups.first() else { return };
        if collective != Collective::Sync && !self.allows(Allowance::ShuffleOrdersReads) {
            return;
        }
        let mut rest = groups.iter().fold(Lanes::NONE, |lanes, group| lanes | group.lanes);
        let present = if self.allows(Allowance::EndedThreads) { Lanes::ALL } else { rest };
        let order = &mut self.block(at).order;
        while !rest.is_empty() {
            let named = Lanes(members[rest.first()]) | Lanes::only(rest.first());
            order.synchronise_lanes(at.warp, named & present, collective == Collective::Sync);
            rest -= named;
        }
    }

    pub(super) fn open_barrier(&mut self, detector: &mut Detector, barrier: u32, arrivals: &[Arrival]) {
        let Some(first) = arrivals.first() else { return };
        let is_for_whole_block = |arrival: &Arrival| {
            arrival.waits && (arrival.threads == 0 || arrival.threads >= detector.launch.block_threads)
        };
        let count = || arrivals.iter().map(|arrival| arrival.at.lanes.len()).sum::<u32>();
        let are_all_present = self.allows(Allowance::EndedThreads) || count() == detector.launch.block_threads;
        let resident = self.block(&first.at);
        resident.is_derailed |= barrier::diverges(barrier, arrivals);
        if !are_all_present || !arrivals.iter().all(is_for_whole_block) {
            return resident.order.open(barrier, arrivals);
        }
        resident.order.synchronise_block();
        if !self.has_peers() {
            detector.launch.origins.note_barrier();
            self.forget_the_past(detector);
        }
    }

    /// After a barrier of a block that has no peers, only what is asynchronous can meet what it did in shared memory.
    fn forget_the_past(&mut self, detector: &Detector) {
        let ResidentRaces { order, copies, actors, .. } = &self.blocks[0];
        let uses_proxies = detector.roles().use_proxies;
        self.deferred.forget();
        if copies.are_complete() && actors.are_idle() && !uses_proxies {
            return self.shared.clear();
        }
        self.shared.retain(|entry| {
            let origin = &detector.launch.origins[entry.origin];
            let moment = entry.moment(!origin.writes());
            let is_among = |lanes| entry.owners.are_among(lanes) || (entry.owners.of(entry.bytes) - lanes).is_empty();
            entry.time == IN_FLIGHT
                || !moment.is_of_threads() && !is_among(order.past_of(moment, 0, 0))
                || uses_proxies
                    && origin.needs_proxy_fence
                    && !is_among(order.before_fence(moment, 0, 0, Proxy::Shared))
        });
    }

    /// A relaxed arrival brings what has been fenced. Like a shuffle, it also comes after the lanes' reads.
    pub(super) fn arrive(&mut self, rank: usize, warp: u32, lanes: Lanes, releases: bool) {
        let visibility = Visibility::of(MemoryScope::Cluster, self.has_peers());
        let orders_reads = !releases && self.allows(Allowance::ShuffleOrdersReads);
        let order = &mut self.blocks[rank].order;
        if orders_reads {
            self.arriving = self.arriving.join(&Knowledge::of(&order.reads(warp, lanes), Visibility::Unfenced));
        }
        let brought = if releases { order.released(warp, lanes, visibility) } else { order.signalled(warp, lanes) };
        self.arriving = self.arriving.join(&brought.only(visibility));
    }

    /// Threads that have ended count as present.
    pub(super) fn open_cluster_barrier(&mut self) {
        for rank in 0..self.blocks.len() {
            for (warp, lanes) in std::mem::take(&mut self.blocks[rank].departed) {
                if self.allows(Allowance::EndedThreads) {
                    self.arrive(rank, warp, lanes, true);
                }
            }
        }
        self.opened = Some(self.arriving.clone());
    }
}
