//! The `cp.async`s of one block that have not been waited for. Each thread has groups of its own.

use engine::{At, Lanes, WARP};
use ir::Space;

use super::actors::Act;
use super::by_lane::ByLane;
use super::clock::{Time, VectorClock};
use super::footprint::RequestFootprint;
use super::history::{AccessClass, AccessHistory, HistoryEntry, IN_FLIGHT};
use super::origin::AccessOriginId;
use super::prune::Pruner;

/// A warp that goes on copying and never waits has its oldest copies taken as complete.
const MOST_IN_FLIGHT: usize = 1024;

/// One half of a copy: its read of global memory, or its write to shared memory.
#[derive(Clone)]
pub struct AsyncCopy {
    pub space: Space,
    origin: AccessOriginId,
    lanes: Lanes,
    addresses: [u64; WARP],
    pattern: u32,
    /// For each lane, how many groups it has committed since.
    age: [u32; WARP],
}

/// As what a copy counts once it is complete.
#[derive(Clone, Copy)]
pub enum Completer {
    /// An ordinary access of its own thread, made at this time.
    Thread(Time),
    Actor(Act),
}

impl AsyncCopy {
    pub fn complete(&self, warp: u32, completer: Completer, history: &mut AccessHistory, pruner: &Pruner<'_>) {
        let class = AccessClass::of(&pruner.origins[self.origin]);
        for run in (RequestFootprint { addresses: &self.addresses, pattern: self.pattern }).runs(self.lanes) {
            let in_flight = HistoryEntry {
                bytes: run.bytes,
                block: pruner.block,
                time: IN_FLIGHT,
                origin: self.origin,
                warp: warp as u8,
                owners: run.owners,
            };
            let mut line = history.line(run.line);
            if let Some(list) = line.overlapping(class, run.bytes) {
                let is_this = |entry: &&mut HistoryEntry| {
                    (entry.time, entry.origin) == (IN_FLIGHT, self.origin)
                        && (entry.block, entry.warp) == (in_flight.block, in_flight.warp)
                };
                list.entries.iter_mut().filter(is_this).for_each(|entry| entry.bytes &= !run.bytes);
                list.drop_empty_entries();
            }
            let entry = match completer {
                Completer::Thread(time) => HistoryEntry { time, ..in_flight },
                Completer::Actor(act) => {
                    HistoryEntry { time: act.time, warp: act.actor, owners: act.owners(), ..in_flight }
                }
            };
            line.record(entry, pruner);
        }
    }
}

/// By warp.
#[derive(Default)]
pub struct CopiesInFlight(Vec<WarpCopies>);

#[derive(Default)]
pub struct WarpCopies {
    /// Oldest first.
    in_flight: Vec<AsyncCopy>,
    /// Those that were handed to an `mbarrier`. Waiting for a group covers them too.
    pub signalled: ByLane<VectorClock>,
}

impl CopiesInFlight {
    pub fn are_complete(&self) -> bool {
        self.0.iter().all(|warp| warp.in_flight.is_empty())
    }

    pub fn of(&mut self, warp: u32) -> &mut WarpCopies {
        self.0.resize_with(self.0.len().max(warp as usize + 1), WarpCopies::default);
        &mut self.0[warp as usize]
    }
}

impl WarpCopies {
    /// Gives the copy that has to make way, if any.
    pub fn start(
        &mut self,
        at: &At,
        space: Space,
        origin: AccessOriginId,
        footprint: RequestFootprint<'_>,
    ) -> Option<AsyncCopy> {
        let RequestFootprint { addresses, pattern } = footprint;
        self.in_flight.push(AsyncCopy {
            space,
            origin,
            lanes: at.lanes,
            addresses: *addresses,
            pattern,
            age: [0; WARP],
        });
        (self.in_flight.len() > MOST_IN_FLIGHT).then(|| self.in_flight.remove(0))
    }

    pub fn commit(&mut self, lanes: Lanes) {
        for copy in &mut self.in_flight {
            for (lane, age) in copy.age.iter_mut().enumerate() {
                *age = age.saturating_add(lanes.contains(lane).into());
            }
        }
    }

    /// Takes out the copies of these lanes that have been committed at least `age` times.
    pub fn take(&mut self, lanes: Lanes, age: u32) -> Vec<AsyncCopy> {
        let mut taken = Vec::new();
        self.in_flight.retain_mut(|copy| {
            let lanes = copy.lanes & lanes & Lanes::matching(|lane| copy.age[lane] >= age);
            if !lanes.is_empty() {
                taken.push(AsyncCopy { lanes, ..copy.clone() });
                copy.lanes -= lanes;
            }
            !copy.lanes.is_empty()
        });
        taken
    }
}
