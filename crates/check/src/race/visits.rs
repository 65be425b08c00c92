//! A block's shared memory exists only while the block does. Whatever reaches it from outside the block's own threads,
//! a peer or an asynchronous operation, has to come after the block's start and before its end.

use engine::{Lanes, Thread};
use report::Finding;
use rustc_hash::FxHashMap;

use super::actors::{Act, AsyncStage};
use super::clock::{AccessMoment, VectorClock};
use super::origin::{AccessOriginId, Origins};
use crate::allowance::Allowances;
use crate::scene::Scene;

#[derive(Clone, Copy, Debug)]
pub struct RemoteVisit {
    pub origin: AccessOriginId,
    pub moment: AccessMoment,
    pub lanes: Lanes,
    /// The first thread that made or started it, and where that pointed.
    pub thread: Thread,
    pub address: u32,
    /// A store to a flag, which is over for whoever reads the flag.
    pub is_signal: bool,
    /// An arrival at an `mbarrier` is also over when this phase is.
    pub phase: Option<Act>,
    pub stage: Option<AsyncStage>,
}

impl RemoteVisit {
    pub fn of_act(act: Act, origin: AccessOriginId, thread: Thread, address: u32, is_read: bool) -> RemoteVisit {
        RemoteVisit {
            origin,
            moment: act.moment(is_read),
            lanes: act.lanes,
            thread,
            address,
            is_signal: false,
            phase: None,
            stage: None,
        }
    }

    fn is_over(&self, known: &VectorClock) -> bool {
        let covers = |moment, lanes: Lanes| (lanes - known.covered(moment)).is_empty();
        covers(self.moment, self.lanes) || self.phase.is_some_and(|phase| covers(phase.moment(false), phase.lanes))
    }
}

/// The latest of each kind, which stands for the earlier ones.
#[derive(Default)]
pub struct Visits {
    latest: FxHashMap<(AccessOriginId, u32, u8, u32, Option<u32>), RemoteVisit>,
    pub has_ended: bool,
}

impl Visits {
    pub fn add(&mut self, visit: RemoteVisit) {
        let mbarrier = visit.phase.map(|_| visit.address);
        self.latest.insert((visit.origin, visit.moment.block, visit.moment.warp, visit.lanes.0, mbarrier), visit);
    }

    /// The block has looked at the words in this span.
    pub fn observe(&mut self, lowest: u64, highest: u64) {
        self.latest.retain(|_, visit| !(visit.is_signal && (lowest..=highest).contains(&visit.address.into())));
    }

    /// Gives those that the block does not know to be over, in an order that repeats.
    pub fn end(&mut self, known: impl FnOnce() -> VectorClock) -> Vec<RemoteVisit> {
        self.has_ended = true;
        let mut visits: Vec<_> = self.latest.drain().collect();
        if !visits.is_empty() {
            let known = known();
            visits.retain(|(_, visit)| !visit.is_over(&known));
            visits.sort_unstable_by_key(|&(key, _)| key);
        }
        visits.into_iter().map(|(_, visit)| visit).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    NotStarted,
    Ended,
}

/// A visit to a block that may not be there.
pub struct RemoteViolation {
    pub visit: RemoteVisit,
    pub owner: u64,
    pub absence: Absence,
    pub count: u64,
}

#[derive(Default)]
pub struct Trespasses(pub Vec<RemoteViolation>);

impl Trespasses {
    pub fn add(&mut self, visit: RemoteVisit, owner: u32, absence: Absence) {
        match self.0.iter_mut().find(|known| known.visit.origin == visit.origin && known.absence == absence) {
            Some(known) => known.count += 1,
            None => self.0.push(RemoteViolation { visit, owner: owner.into(), absence, count: 1 }),
        }
    }

    pub fn findings(&self, origins: &Origins, scene: &Scene<'_>, allowances: Allowances) -> Vec<Finding> {
        self.0.iter().map(|trespass| trespass.finding(&origins[trespass.visit.origin], scene, allowances)).collect()
    }
}
