//! What the detector knows of order, for those who judge a launch against other launches.

use engine::{At, Lanes};

use super::ClusterRaces;
use super::clock::{AccessMoment, VectorClock};
use super::knowledge::{Knowledge, Visibility};

/// The kernels that a launch overlaps are taken for one more block of it. A thread that has waited for them has learnt
/// of that block, and passes that on as it would anything else.
const PREREQUISITES: AccessMoment = AccessMoment { block: u32::MAX, warp: 0, time: 0, is_read: false };

/// The accesses of a launch that were ordered before one of its threads, at some point.
#[derive(Clone)]
pub struct OrderedAccesses(VectorClock);

impl OrderedAccesses {
    pub fn includes(&self, moment: AccessMoment, lane: usize) -> bool {
        self.0.covered(moment).contains(lane)
    }
}

impl ClusterRaces {
    /// Of an access that the lanes make now.
    pub fn moment(&mut self, at: &At, is_read: bool) -> AccessMoment {
        let order = &mut self.blocks[at.rank as usize].order;
        AccessMoment { block: order.number, warp: at.warp as u8, time: order.stamp(at.warp), is_read }
    }

    /// Of the one thread that `at` names.
    pub fn past(&mut self, at: &At) -> OrderedAccesses {
        OrderedAccesses(self.blocks[at.rank as usize].order.past(at.warp, at.lanes))
    }

    pub fn await_prerequisites(&mut self, at: &At) {
        let finished = VectorClock::of_block(PREREQUISITES.block, PREREQUISITES.time + 1);
        self.blocks[at.rank as usize].order.learn(at.warp, at.lanes, &Knowledge::of(&finished, Visibility::Device));
    }

    /// The lanes that have neither waited for the kernels before, nor synchronised with a thread that has.
    pub fn ahead_of_prerequisites(&self, at: &At) -> Lanes {
        let groups = self.blocks[at.rank as usize].order.known(PREREQUISITES, at.warp, at.lanes);
        groups.filter(|(_, known)| known.is_empty()).fold(Lanes::NONE, |ahead, (group, _)| ahead | group)
    }
}
