//! Runs a grid's clusters on CPU threads. In a launch without clusters, each block is one.
//!
//! Clusters start in index order, and a CPU thread normally finishes one before it starts the next. But a cluster may wait
//! for another, as in a grid-wide barrier. So one that only polls is put aside and more are made resident, up to the
//! device's limit. A launch is deadlocked when no more fit and every resident cluster is proved to repeat itself.
//! Before that the device hears that it is [`Waiting`](crate::Waiting), since the host or another launch may yet help.

mod queue;
mod resident;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use queue::{ClusterQueue, ClusterWork};
use resident::{Proof, ResidentCluster, SliceOutcome};

use crate::block::{Cluster, SliceEnd};
use crate::helpers::{Crew, with_helpers};
use crate::interpreter::{DecodedKernel, Events, Grid, Machine};
use crate::sync::lock;
use crate::{Certainty, Failure, Observer, Schedule};

/// A CPU thread reports to the device, and calls in another, after this many warp instructions. That is long enough
/// to be worth waking one, so small launches stay on the calling thread.
const REPORT_INTERVAL: u64 = 1 << 14;
/// Machine code does about this many times as much in the same time.
const NATIVE_SPEED: u64 = 8;

/// In warp instructions.
pub struct WorkDone {
    pub since_last: u64,
    /// How many the clusters that have not started will take, if they are like the finished ones.
    pub forecast: u64,
}

/// Gives the cycles of the slowest cluster. `note_work` hears of the warp instructions as they are run.
pub fn run<'a>(
    grid: &'a Grid<'a>,
    code: &DecodedKernel,
    schedule: Schedule,
    observer: Option<&'a dyn Observer>,
    note_work: &(dyn Fn(WorkDone) + Sync),
) -> Result<u64, Failure> {
    let threads = if observer.is_some() { 1 } else { grid.launch.cpu_threads };
    let launch = SharedSchedule {
        grid,
        code,
        observer,
        note_work,
        turn: schedule.turn,
        turns_per_slice: schedule.turns_per_slice,
        clears_blocks: schedule.resumes_at.is_some(),
        queue: Mutex::new(ClusterQueue::new(grid.launch, schedule, threads)),
    };
    with_helpers(&|crew| ScheduleWorker::new(&launch).work(crew));
    launch.queue.into_inner().unwrap_or_else(PoisonError::into_inner).outcome(code)
}

struct SharedSchedule<'a, 'c> {
    grid: &'a Grid<'a>,
    code: &'c DecodedKernel,
    observer: Option<&'a dyn Observer>,
    note_work: &'c (dyn Fn(WorkDone) + Sync),
    turn: u32,
    turns_per_slice: u32,
    clears_blocks: bool,
    queue: Mutex<ClusterQueue<'a>>,
}

impl<'a> SharedSchedule<'a, '_> {
    fn queue(&self) -> MutexGuard<'_, ClusterQueue<'a>> {
        lock(&self.queue)
    }

    fn take(&self, batch: u64) -> Option<ClusterWork<'a>> {
        self.queue().take(batch)
    }

    fn report_interval(&self) -> u64 {
        let is_native = self.code.native().is_some() && self.code.events != Events::Announced;
        REPORT_INTERVAL * if is_native { NATIVE_SPEED } else { 1 }
    }
}

/// One CPU thread.
struct ScheduleWorker<'s, 'a> {
    launch: &'s SharedSchedule<'a, 's>,
    machine: Machine<'a>,
    reported: u64,
    /// How many clusters it takes at once: enough to last until its next report, if they are like the last ones.
    batch: u64,
    /// The warp instructions of each of those.
    cluster_cost: u64,
    /// The state of the last cluster that it finished, still in this core's cache.
    spare: Option<Box<Cluster>>,
}

impl<'s, 'a> ScheduleWorker<'s, 'a> {
    fn new(launch: &'s SharedSchedule<'a, 's>) -> Self {
        let mut machine = Machine::new(launch.grid, launch.code);
        machine.turns_per_slice = launch.turns_per_slice.into();
        machine.clears_blocks = launch.clears_blocks;
        ScheduleWorker { launch, machine, reported: 0, batch: 1, cluster_cost: 0, spare: None }
    }

    fn work(mut self, crew: &Arc<Crew>) {
        let launch = self.launch;
        while let Some(work) = launch.take(self.batch) {
            let outcome = match work {
                ClusterWork::Start { numbers, seat } => self.start(numbers, seat),
                ClusterWork::Resume(resident) => self.resume(resident),
            };
            if let Err(failure) = outcome {
                launch.queue().fail(failure);
            }
            if self.machine.executed - self.reported >= launch.report_interval() {
                self.report();
                if launch.queue().wants_a_thread() {
                    crew.call_in_helper();
                }
            }
        }
        self.report();
    }

    fn forecast(&self) -> u64 {
        self.cluster_cost.saturating_mul(self.launch.queue().unstarted_clusters())
    }

    fn report(&mut self) {
        let instructions = self.machine.executed - std::mem::replace(&mut self.reported, self.machine.executed);
        (self.launch.note_work)(WorkDone { since_last: instructions, forecast: self.forecast() });
        if !self.launch.grid.device.proceed(instructions) {
            self.launch.queue().stop();
        }
    }

    /// Runs fresh clusters for as long as each finishes in its first slice.
    fn start(&mut self, mut numbers: Range<u64>, seat: u32) -> Result<(), Failure> {
        let launch = self.launch;
        let machine = &mut self.machine;
        let interval = self.launch.report_interval();
        let mut cluster =
            self.spare.take().map_or_else(|| Cluster::new(machine, launch.code), Ok).map_err(Failure::Fault)?;
        let first = numbers.start;
        let before = machine.executed;
        let mut longest = None;
        let mut unfinished = None;
        let limits = (launch.turn, before + 4 * interval);
        while !numbers.is_empty() {
            let mark = SliceStart::of(machine);
            let slice = cluster.start_some(machine, launch.code, launch.observer, (&mut numbers, seat), limits)?;
            if slice != SliceEnd::Finished {
                unfinished = Some(mark.outcome(machine, slice, None));
                break;
            }
            machine.rereads.restart();
            longest = longest.max(Some(cluster.cycles));
            if machine.executed - before > 4 * interval {
                break;
            }
        }
        self.cluster_cost = (machine.executed - before).div_ceil(numbers.start - first);
        // An observer's clusters take turns, each in a seat of its own.
        if machine.observer.is_none() {
            self.batch = interval.div_ceil(self.cluster_cost.max(1));
        }
        let mut queue = launch.queue();
        queue.give_back(numbers);
        longest.into_iter().for_each(|cycles| queue.note_finished(cycles));
        drop(queue);
        match unfinished {
            None => self.retire(cluster),
            Some(outcome) => self.put_back(ResidentCluster::new(cluster), outcome),
        }
        Ok(())
    }

    /// Runs a cluster for one more slice.
    fn resume(&mut self, mut resident: ResidentCluster<'a>) -> Result<(), Failure> {
        self.machine.observer = resident.observer.take();
        let mark = SliceStart::of(&self.machine);
        let (slice, proof) = match resident.conduct.is_to_be_probed {
            true => resident.probe(&mut self.machine, self.launch.code)?,
            false => (resident.cluster.run(&mut self.machine, self.launch.code, self.launch.turn)?, None),
        };
        if slice == SliceEnd::Finished {
            self.machine.rereads.restart();
            self.launch.queue().note_finished(resident.cluster.cycles);
            self.retire(resident.cluster);
        } else {
            self.put_back(resident, mark.outcome(&self.machine, slice, proof));
        }
        Ok(())
    }

    fn retire(&mut self, cluster: Box<Cluster>) {
        if let Some(observer) = self.machine.observer.take() {
            observer.end();
        }
        self.launch.queue().vacate(cluster.seat);
        self.spare = Some(cluster);
    }

    fn put_back(&mut self, mut resident: ResidentCluster<'a>, outcome: SliceOutcome) {
        resident.observer = self.machine.observer.take();
        self.machine.rereads.advance(outcome.instructions);
        let is_idle = outcome.is_idle;
        let mut queue = self.launch.queue();
        queue.put_back(resident, outcome);
        let Some(waiting) = queue.waiting(&mut self.machine.rereads) else { return };
        drop(queue);
        let is_stuck = !matches!(waiting.certainty, Certainty::Suspected(_));
        if is_stuck {
            // The launch may be out of its budget, or have been told to stop while it last waited.
            self.report();
        } else if is_idle && self.launch.observer.is_none() {
            // The cluster that this one waits for may be on a thread that has no core.
            thread::yield_now();
        }
        let may_be_helped = self.launch.grid.device.wait(&waiting);
        self.launch.queue().answer(may_be_helped);
    }
}

/// A machine's counts before a slice.
struct SliceStart {
    effects: u64,
    executed: u64,
}

impl SliceStart {
    fn of(machine: &Machine<'_>) -> SliceStart {
        SliceStart { effects: machine.effects, executed: machine.executed }
    }

    fn outcome(self, machine: &Machine<'_>, slice: SliceEnd, proof: Option<Proof>) -> SliceOutcome {
        SliceOutcome {
            is_idle: slice == SliceEnd::Idle,
            had_effect: machine.effects != self.effects,
            instructions: machine.executed - self.executed,
            proof,
        }
    }
}
