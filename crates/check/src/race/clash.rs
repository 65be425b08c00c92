//! The races of one launch as they are met: a count and an example for each pair of instructions.

use engine::{Thread, WARP};
use ir::{Proxy, Space};
use rustc_hash::FxHashMap;

use super::actors::{AsyncStage, is_actor, warp_of};
use super::history::HistoryEntry;
use super::origin::{AccessOriginId, Distance};

/// Two instructions, in the order in which they happened to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    pub earlier: AccessOriginId,
    pub later: AccessOriginId,
    pub is_same_value: bool,
    pub cause: RaceCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RaceCause {
    Unordered,
    /// The earlier is a `cp.async` that had not been waited for.
    CopyInFlight,
    /// They are in order, but with no such fence between them.
    NoProxyFence(Proxy),
    /// One is a load that need not see the other, in whatever order they are.
    Stale,
    /// Both are strong, and one is a `volatile` access to data.
    Volatile,
}

/// How near two threads came to being ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NearMiss {
    /// The later has seen the signal, and has no fence after that.
    Unacquired,
    /// The later comes after other lanes of the earlier's warp.
    OtherLane,
}

/// Who made an access, as far as the history remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    Thread(Thread),
    Block(u64),
    SomeBlock,
}

impl Party {
    pub fn of(entry: &HistoryEntry, lane: usize) -> Party {
        let block = entry.block.into();
        let warp = if is_actor(entry.warp) { warp_of(entry.warp) } else { Some(entry.warp.into()) };
        match warp.filter(|_| !entry.has_lost_its_thread()) {
            _ if entry.block == HistoryEntry::SOME_BLOCK => Party::SomeBlock,
            Some(warp) => Party::Thread(Thread { block, thread: warp * WARP as u32 + lane as u32 }),
            None => Party::Block(block),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RaceWitness {
    pub distance: Distance,
    pub earlier: Party,
    pub later: Thread,
    pub space: Space,
    /// The first byte that both touch.
    pub address: u64,
    /// The later one's block had looked at a flag, a lock or a counter, so it may have meant to wait for the other.
    pub has_observed: bool,
    /// The two are in different turns of a loop.
    pub loop_has_turned: bool,
    pub near_miss: Option<NearMiss>,
    /// Of each that is an asynchronous operation, as far as is known.
    pub stages: [Option<AsyncStage>; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Clash {
    pub pair: Pair,
    pub count: u64,
    /// The first of those whose threads are furthest apart, since what orders them orders the rest.
    pub witness: RaceWitness,
}

#[derive(Default)]
pub struct Clashes {
    positions: FxHashMap<Pair, usize>,
    /// In the order in which they were first met.
    pub all: Vec<Clash>,
}

impl Clashes {
    pub fn add(&mut self, pair: Pair, count: u64, witness: RaceWitness) {
        let position = *self.positions.entry(pair).or_insert(self.all.len());
        let Some(clash) = self.all.get_mut(position) else { return self.all.push(Clash { pair, count, witness }) };
        clash.count += count;
        if witness.distance > clash.witness.distance {
            clash.witness = witness;
        }
    }
}
