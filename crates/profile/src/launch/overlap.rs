//! When asynchronous work ends, on the clocks of the warps. A warp goes on beside it, and loses time only where it
//! waits: for a group, at an mbarrier, or at its cluster's barrier.

use std::collections::VecDeque;

use engine::Completion;
use hardware::{SCHEDULERS_PER_SM, Timing};
use ir::AsyncGroup;
use rustc_hash::FxHashMap;

use super::clocks::{WarpClock, later};

/// The depth of every `wgmma` costs as much as that of 16 half-precision floats, and a warp has 16 rows.
const WORK_PER_COLUMN: f64 = 16.0 * 16.0;

/// A warp starts such work, or waits for it.
#[derive(Clone, Copy, Debug)]
pub enum AsyncStep {
    Copy {
        source: CopyDistance,
        bytes: u32,
        completion: Completion,
    },
    Multiply {
        columns: u16,
    },
    Commit(AsyncGroup),
    /// All but the latest that may be `pending`.
    AwaitGroups {
        group: AsyncGroup,
        pending: u32,
    },
    /// At the mbarrier with this address.
    Signal(u32),
    AwaitSignal(u32),
    ArriveInCluster {
        releases: bool,
    },
    OpenCluster,
    LeaveCluster,
}

/// What a copy's latency depends on.
#[derive(Clone, Copy, Debug)]
pub enum CopyDistance {
    Global {
        trip: u32,
    },
    Cluster,
    /// A further block gets the copy before it.
    Multicast,
}

/// One kind of a warp's operations that are waited for by groups.
#[derive(Clone, Debug, Default)]
struct TimedGroups {
    /// When all that has been issued will be done.
    latest: f64,
    /// The same as of each commit, oldest first.
    committed: VecDeque<f64>,
}

impl TimedGroups {
    /// No wait leaves as many pending, and a warp that never waits must not pile them up.
    const MOST: usize = 64;

    fn add(&mut self, done: f64) {
        self.latest = self.latest.max(done);
    }

    fn commit(&mut self) {
        if self.committed.len() == TimedGroups::MOST {
            self.committed.pop_front();
        }
        self.committed.push_back(self.latest);
    }

    /// When all but the latest `pending` groups are done.
    fn settle(&mut self, pending: u32) -> f64 {
        let settled = self.committed.len().saturating_sub(pending as usize);
        self.committed.drain(..settled).next_back().unwrap_or(0.0)
    }
}

/// What the warps of one cluster wait for together.
#[derive(Debug, Default)]
struct Signals {
    /// By an mbarrier's address, its latest arrival or completion. The next phase seldom has any before a wait ends.
    mbarriers: FxHashMap<u32, f64>,
    /// At the cluster's barrier: the latest arrival, and that of the phase that opened last.
    arrived: f64,
    opened: f64,
    /// Of the last copy, for the further blocks of a multicast.
    copy_latency: f64,
}

impl Signals {
    fn signal(&mut self, mbarrier: u32, cycle: f64) {
        let latest = self.mbarriers.entry(mbarrier).or_default();
        *latest = latest.max(cycle);
    }

    fn signalled(&self, mbarrier: u32) -> f64 {
        self.mbarriers.get(&mbarrier).copied().unwrap_or(0.0)
    }
}

/// The units of a block's SM that work asynchronously, and its warps' groups.
#[derive(Debug, Default)]
struct AsyncUnits {
    /// Until when they are taken.
    copy_engine: f64,
    tensor_cores: [f64; SCHEDULERS_PER_SM as usize],
    /// By warp, for copies and for products. `cp.async` has none here: it counts among the loads.
    groups: Vec<[TimedGroups; 2]>,
}

/// Takes a unit for so many cycles, and says when they are over.
fn occupy(taken_until: &mut f64, now: f64, cycles: f64) -> f64 {
    *taken_until = later(*taken_until, now) + cycles;
    *taken_until
}

/// Only the resident blocks and clusters that have done any of this are here, by their seats.
#[derive(Debug)]
pub struct Overlaps {
    block_warps: u32,
    blocks: FxHashMap<u32, AsyncUnits>,
    clusters: FxHashMap<u32, Signals>,
}

impl Overlaps {
    pub fn new(block_warps: u32) -> Overlaps {
        Overlaps { block_warps, blocks: FxHashMap::default(), clusters: FxHashMap::default() }
    }

    pub fn begin_block(&mut self, seat: u32) {
        self.blocks.remove(&seat);
        self.clusters.remove(&seat);
    }

    /// `warp` counts over all resident blocks. `latency` is that of a trip.
    #[inline(never)]
    pub fn follow(
        &mut self,
        overlap: AsyncStep,
        cluster: u32,
        warp: u32,
        clock: &mut WarpClock,
        timing: &Timing,
        latency: &dyn Fn(u32) -> f32,
    ) {
        let signals = self.clusters.entry(cluster).or_default();
        let block = self.blocks.entry(warp / self.block_warps).or_default();
        block.groups.resize_with(self.block_warps as usize, Default::default);
        let warp = (warp % self.block_warps) as usize;
        let [copies, products] = &mut block.groups[warp];
        match overlap {
            AsyncStep::Copy { source, bytes, completion } => {
                let busy = match source {
                    CopyDistance::Global { trip } => {
                        signals.copy_latency = f64::from(latency(trip)) + timing.bulk_latency_cycles;
                        f64::from(bytes) / timing.bulk_bytes_per_sm
                    }
                    CopyDistance::Cluster => {
                        signals.copy_latency = timing.remote_latency_cycles;
                        f64::from(bytes) / timing.remote_bytes_per_sm
                    }
                    CopyDistance::Multicast => 0.0,
                };
                let done = occupy(&mut block.copy_engine, clock.now, busy) + signals.copy_latency;
                match completion {
                    Completion::Barrier { address, .. } => signals.signal(address, done),
                    Completion::Group => copies.add(done),
                }
            }
            AsyncStep::Multiply { columns } => {
                let rate = timing.tensor_fma_per_sm / f64::from(SCHEDULERS_PER_SM);
                let core = &mut block.tensor_cores[warp % SCHEDULERS_PER_SM as usize];
                let done = occupy(core, clock.now, f64::from(columns) * WORK_PER_COLUMN / rate);
                products.add(done + timing.shared_latency_cycles);
            }
            AsyncStep::Commit(AsyncGroup::Products) => products.commit(),
            AsyncStep::Commit(_) => copies.commit(),
            AsyncStep::AwaitGroups { group: AsyncGroup::Products, pending } => {
                clock.wait_until(products.settle(pending))
            }
            AsyncStep::AwaitGroups { pending, .. } => clock.wait_until(copies.settle(pending)),
            AsyncStep::Signal(address) => signals.signal(address, clock.now),
            AsyncStep::AwaitSignal(address) => clock.wait_until(signals.signalled(address)),
            AsyncStep::ArriveInCluster { releases } => {
                clock.now += if releases { timing.cluster_release_cycles } else { 0.0 };
                signals.arrived = signals.arrived.max(clock.now);
            }
            AsyncStep::OpenCluster => signals.opened = signals.arrived,
            AsyncStep::LeaveCluster => clock.wait_until(signals.opened + timing.remote_latency_cycles),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_leaves_the_latest_groups_running() {
        let mut groups = TimedGroups::default();
        for done in [100.0, 250.0, 400.0] {
            groups.add(done);
            groups.commit();
        }
        assert_eq!([3, 1, 1, 0].map(|pending| groups.settle(pending)), [0.0, 250.0, 0.0, 400.0]);
    }
}
