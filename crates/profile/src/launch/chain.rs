//! The four stages of a launch. Each has state of its own, and needs only what the stages before it have worked out.

use std::mem::take;
use std::sync::{Mutex, MutexGuard};

use gpu::sync::lock;

use super::batch::TraceBatch;
use super::clocks::WarpClocks;
use super::{LaunchCounter, Setup};
use crate::memory::{Hierarchy, L1, L2};
use crate::pipeline::{Apart, Stages};

pub struct StageChain {
    counter: Apart<Mutex<LaunchCounter>>,
    l1: Apart<Mutex<L1>>,
    l2: Apart<Mutex<L2>>,
    clocks: Apart<Mutex<WarpClocks>>,
}

impl StageChain {
    pub fn new(setup: Setup, mut hierarchy: Hierarchy) -> StageChain {
        hierarchy.begin_launch(setup.blocks() as usize, setup.occupancy.l1_bytes);
        StageChain {
            clocks: Apart(Mutex::new(WarpClocks::new(&setup))),
            counter: Apart(Mutex::new(LaunchCounter::new(setup))),
            l1: Apart(Mutex::new(hierarchy.l1)),
            l2: Apart(Mutex::new(hierarchy.l2)),
        }
    }

    /// Gives the counter, with what the other stages have found, and the caches.
    pub fn finish(&self) -> (MutexGuard<'_, LaunchCounter>, Hierarchy) {
        let mut counter = lock(&self.counter.0);
        let hierarchy = Hierarchy { l1: take(&mut lock(&self.l1.0)), l2: take(&mut lock(&self.l2.0)) };
        let clocks = lock(&self.clocks.0);
        counter.times = clocks.times;
        counter.tallies.close();
        for (index, &Apart(stall_cycles)) in clocks.stall_cycles.iter().enumerate() {
            let tally = counter.tallies.get_mut(index);
            tally.stall_cycles = stall_cycles;
            tally.flow += hierarchy.l2.flow(index);
            // A bulk copy does not even look.
            if tally.asynchronous.is_none() {
                tally.flow += hierarchy.l1.flow(index);
            }
        }
        counter.crowd_local_memory();
        counter.join_stores();
        (counter, hierarchy)
    }
}

impl Stages for StageChain {
    const COUNT: usize = 4;
    type Batch = TraceBatch;

    fn run(&self, stage: usize, batch: &mut TraceBatch) {
        match stage {
            0 => lock(&self.counter.0).count(batch),
            1 => lock(&self.l1.0).serve(&mut batch.work.itinerary),
            2 => lock(&self.l2.0).serve(&mut batch.work.itinerary),
            _ => lock(&self.clocks.0).advance(&batch.work),
        }
    }
}
