//! The four stages of a launch. Each has state of its own, and needs only what the stages before it have worked out.

use std::mem::take;
use std::sync::{Mutex, MutexGuard};

use gpu::sync::lock;

use super::batch::{Batch, Work};
use super::clocks::Clocks;
use super::{Counter, Setup};
use crate::memory::{Flow, Hierarchy, L1, L2};
use crate::pipeline::Stages;
use crate::request::Memo;

pub struct Chain {
    counter: Mutex<Counter>,
    l1: Mutex<L1>,
    l2: Mutex<L2>,
    clocks: Mutex<Clocks>,
}

impl Chain {
    pub fn new(setup: Setup, Hierarchy { mut l1, l2 }: Hierarchy, memo: Memo) -> Chain {
        l1.begin_launch(setup.blocks() as usize, setup.occupancy.l1_bytes);
        Chain {
            clocks: Mutex::new(Clocks::new(&setup)),
            counter: Mutex::new(Counter::new(setup, memo)),
            l1: Mutex::new(l1),
            l2: Mutex::new(l2),
        }
    }

    /// Gives the counter, with what the other stages have found, and the caches.
    pub fn finish(&self) -> (MutexGuard<'_, Counter>, Hierarchy) {
        let mut counter = lock(&self.counter);
        let mut hierarchy = Hierarchy { l1: take(&mut lock(&self.l1)), l2: take(&mut lock(&self.l2)) };
        let clocks = lock(&self.clocks);
        counter.times = clocks.times;
        let flows = hierarchy.l1.flows.drain(..).zip(hierarchy.l2.flows.drain(..));
        for (index, ((in_l1, in_l2), &stall_cycles)) in flows.zip(&clocks.stall_cycles).enumerate() {
            let tally = counter.tallies.get_mut(index);
            tally.stall_cycles = stall_cycles;
            tally.flow += in_l2;
            // A bulk copy does not even look.
            if tally.asynchronous.is_none() {
                tally.flow += in_l1;
            }
        }
        (counter, hierarchy)
    }

    #[inline(always)]
    fn serve_in_l1(&self, work: &mut Work) {
        let l1 = &mut *lock(&self.l1);
        l1.flows.resize(work.tallies, Flow::default());
        let mut served = 0;
        let mut onward = 0;
        let mut last = work.visits.len();
        for end in work.replaced.iter_mut().map(|(position, _)| position).chain([&mut last]) {
            let count = l1.serve(&mut work.visits[served..*end], &work.trips);
            if onward < served {
                work.visits.copy_within(served..served + count, onward);
            }
            onward += count;
            served = std::mem::replace(end, onward);
        }
        work.visits.truncate(onward);
    }

    #[inline(always)]
    fn serve_in_l2(&self, work: &mut Work) {
        let l2 = &mut *lock(&self.l2);
        l2.flows.resize(work.tallies, Flow::default());
        let mut served = 0;
        for (end, replaced) in work.replaced.drain(..).chain([(work.visits.len(), 0..0)]) {
            l2.serve(&work.visits[served..end], &mut work.trips);
            l2.invalidate(replaced);
            served = end;
        }
    }
}

impl Stages for Chain {
    const COUNT: usize = 4;
    type Batch = Box<Batch>;

    fn run(&self, stage: usize, batch: &mut Box<Batch>) {
        match stage {
            0 => lock(&self.counter).count(batch),
            1 => engine::vectorised(
                #[inline(always)]
                || self.serve_in_l1(&mut batch.work),
            ),
            2 => engine::vectorised(
                #[inline(always)]
                || self.serve_in_l2(&mut batch.work),
            ),
            _ => lock(&self.clocks).advance(&batch.work),
        }
    }
}
