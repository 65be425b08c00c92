//! Asynchronous operations are no part of the thread that starts them. They are made by *actors*, which have clocks of
//! their own and stand where a warp would in an [`AccessMoment`]. No barrier orders an actor: a thread comes after one only by
//! waiting for it, or by coming after a thread that has.
//!
//! Operations that complete together and in order share an actor:
//!
//! | Actor | Its time |
//! |---|---|
//! | a thread's bulk copies that use groups | how many groups it has committed |
//! | a warpgroup's products | the same |
//! | all that a block has complete on one `mbarrier` | how many phases that has ended |

use engine::{Lanes, WARP, WARPGROUP};
use rustc_hash::FxHashMap;

use super::clock::{AccessMoment, Horizon, Time, VectorClock};
use super::footprint::Owners;

const OF_WARPS: u8 = 64;
const OF_WARPGROUPS: u8 = OF_WARPS + 32;
const OF_BARRIERS: u8 = OF_WARPGROUPS + 8;
/// Beyond this many barriers, each further one takes another lane.
const BARRIER_WARPS: usize = (u8::MAX - OF_BARRIERS) as usize;

#[inline]
pub fn is_actor(warp: u8) -> bool {
    (OF_WARPS..u8::MAX).contains(&warp)
}

/// The warp whose lanes have this actor to themselves.
pub fn warp_of(actor: u8) -> Option<u32> {
    (OF_WARPS..OF_WARPGROUPS).contains(&actor).then(|| u32::from(actor - OF_WARPS))
}

/// An actor, at the time of one of its operations.
#[derive(Clone, Copy, Debug)]
pub struct Act {
    pub block: u32,
    pub actor: u8,
    pub lanes: Lanes,
    pub time: Time,
}

impl Act {
    pub fn owners(self) -> Owners {
        Owners::all(self.lanes)
    }

    pub fn moment(self, is_read: bool) -> AccessMoment {
        AccessMoment { block: self.block, warp: self.actor, time: self.time, is_read }
    }

    /// This operation and all before it.
    pub fn completed(self) -> VectorClock {
        VectorClock::of_lanes(self.block, self.actor, self.lanes, Horizon::at(self.time.saturating_add(1)))
    }
}

/// How far an operation had come when something met it. That tells which instruction is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsyncStage {
    Uncommitted,
    Unawaited,
    /// A wait has covered its reads, and not its writes.
    AwaitedForReads,
    /// By some thread, though not by the one that met it.
    Awaited,
    /// It completes on the `mbarrier` at this address.
    Signals(u32),
}

#[derive(Clone, Copy, Default)]
struct CommitGroups {
    committed: Time,
    awaited: Horizon,
}

impl CommitGroups {
    fn wait(&mut self, pending: u32, reads_only: bool) -> Horizon {
        let time = self.committed.saturating_sub(pending);
        self.awaited = self.awaited.join(if reads_only { Horizon::of_reads(time) } else { Horizon::at(time) });
        self.awaited
    }

    fn stage(self, moment: AccessMoment) -> AsyncStage {
        match moment.time {
            _ if self.awaited.covers(moment) => AsyncStage::Awaited,
            time if time < self.awaited.reads => AsyncStage::AwaitedForReads,
            time if time < self.committed => AsyncStage::Unawaited,
            _ => AsyncStage::Uncommitted,
        }
    }
}

/// Those of one block.
#[derive(Default)]
pub struct Actors {
    block: u32,
    /// By warp and lane. A thread that has issued no copy has nothing to count.
    bulk: FxHashMap<u32, (Lanes, [CommitGroups; WARP])>,
    /// By warp. Those of a warpgroup commit together, and each waits for all.
    products: FxHashMap<u32, CommitGroups>,
    /// The number of each by its address.
    barriers: FxHashMap<u32, usize>,
}

impl Actors {
    pub fn of_block(block: u32) -> Actors {
        Actors { block, ..Actors::default() }
    }

    pub fn are_idle(&self) -> bool {
        self.bulk.is_empty() && self.products.is_empty() && self.barriers.is_empty()
    }

    pub fn bulk_copy(&mut self, warp: u32, lane: usize) -> Act {
        let (issuers, groups) = self.bulk.entry(warp).or_default();
        *issuers |= Lanes::only(lane);
        Act { block: self.block, actor: OF_WARPS + warp as u8, lanes: Lanes::only(lane), time: groups[lane].committed }
    }

    pub fn commit_bulk(&mut self, warp: u32, lanes: Lanes) {
        if let Some((issuers, groups)) = self.bulk.get_mut(&warp) {
            (*issuers & lanes).into_iter().for_each(|lane| groups[lane].committed += 1);
        }
    }

    /// Gives each lane that has copies what it then knows to be complete.
    pub fn await_bulk(&mut self, warp: u32, lanes: Lanes, pending: u32, reads_only: bool) -> Vec<(Lanes, Horizon)> {
        let Some((issuers, groups)) = self.bulk.get_mut(&warp) else { return Vec::new() };
        (*issuers & lanes).into_iter().map(|lane| (Lanes::only(lane), groups[lane].wait(pending, reads_only))).collect()
    }

    pub fn bulk_clock(&self, warp: u32, lanes: Lanes, horizon: Horizon) -> VectorClock {
        VectorClock::of_lanes(self.block, OF_WARPS + warp as u8, lanes, horizon)
    }

    pub fn product(&mut self, warp: u32) -> Act {
        let time = self.products.entry(warp).or_default().committed;
        Act { block: self.block, actor: OF_WARPGROUPS + (warp / WARPGROUP) as u8, lanes: Lanes::ALL, time }
    }

    pub fn commit_products(&mut self, warp: u32) {
        self.products.entry(warp).or_default().committed += 1;
    }

    pub fn await_products(&mut self, warp: u32, pending: u32) -> VectorClock {
        let horizon = self.products.entry(warp).or_default().wait(pending, false);
        VectorClock::of_lanes(self.block, self.product(warp).actor, Lanes::ALL, horizon)
    }

    /// None once the block has signalled more barriers than can be told apart.
    pub fn signal(&mut self, barrier: u32, phase: Time) -> Option<Act> {
        let next = self.barriers.len();
        let number = *self.barriers.entry(barrier).or_insert(next);
        let lane = Some(number / BARRIER_WARPS).filter(|&lane| lane < WARP)?;
        let actor = OF_BARRIERS + (number % BARRIER_WARPS) as u8;
        Some(Act { block: self.block, actor, lanes: Lanes::only(lane), time: phase })
    }

    /// Of an operation of one of these actors.
    pub fn stage(&self, moment: AccessMoment, lane: usize) -> Option<AsyncStage> {
        if let Some(warp) = warp_of(moment.warp) {
            return Some(self.bulk.get(&warp)?.1[lane].stage(moment));
        }
        if let Some(first) = moment.warp.checked_sub(OF_BARRIERS) {
            let number = lane * BARRIER_WARPS + usize::from(first);
            return self
                .barriers
                .iter()
                .find(|&(_, &other)| other == number)
                .map(|(&address, _)| AsyncStage::Signals(address));
        }
        let warpgroup = u32::from(moment.warp.checked_sub(OF_WARPGROUPS)?);
        let warps = self.products.iter().filter(|(warp, _)| *warp / WARPGROUP == warpgroup);
        let furthest = warps.map(|(_, groups)| groups).max_by_key(|groups| (groups.awaited.all, groups.committed));
        Some(furthest?.stage(moment))
    }
}
