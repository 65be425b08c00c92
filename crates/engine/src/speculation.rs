//! An attempt to run an observed launch on all cores, in the hope that its clusters have nothing to do with each other.
//!
//! If none reads or writes what another writes, each does the same in any order, and the result is that of one CPU
//! thread. It is for a [`Screen`] to find out whether that is so. Meanwhile the engine keeps the [`Originals`] of what
//! is written, so that the attempt can be undone, and puts off the [`Updates`] of atomics whose results are dropped.
//! Any other atomic on global memory ends the attempt, as does a fault or a cluster that seems to wait.
//!
//! Whether an attempt succeeds depends on the program alone, and not on timing, on the engine or on the number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::block::{Cluster, SliceEnd};
use crate::helpers::{Crew, with_helpers};
use crate::interpreter::{DecodedKernel, Grid, Machine};
use crate::journal::{Journal, Originals, PageKeeper, Sequencer, Updates};
use crate::schedule::WorkDone;
use crate::sync::lock;
use crate::{Failure, Observer, Standing};

/// A cluster that runs more warp instructions than this may be waiting for one that has not started, or for the host.
const LONGEST_CLUSTER: u64 = 1 << 27;
/// From this many on, it is watched for a few slices. If it comes back to an earlier state, it would only get there.
const LONG_CLUSTER: u64 = 1 << 20;
const WATCHED_SLICES: u32 = 4;
/// A CPU thread takes clusters for about this many at once, and reports to the device after them.
const BATCH: u64 = 1 << 16;
/// Another thread is called in only if there are this many for it.
const WORTH_A_THREAD: u64 = 1 << 12;

/// The observer of an attempt. Its clusters begin on any CPU thread, and each such thread keeps to one seat.
pub trait Screen: Observer {
    /// Whether it has seen anything for which the launch must be run again. It is asked between slices.
    fn has_doubts(&self) -> bool;
}

pub struct Attempt<'a, 'c> {
    pub grid: &'a Grid<'a>,
    pub code: &'c DecodedKernel,
    pub turn: u32,
    pub screen: &'a dyn Screen,
    pub originals: &'a Originals,
    pub note_work: &'c (dyn Fn(WorkDone) + Sync),
}

#[derive(Default)]
struct SharedAttempt {
    next_cluster: AtomicU64,
    /// Those that have been called in, and the threads that have come.
    helpers: AtomicU32,
    seats: AtomicU32,
    longest_cycles: AtomicU64,
    is_over: StopFlag,
    /// If the device has stopped the launch: the lowest cluster that was under way, and where its threads stood.
    stopped: Mutex<Option<(u64, Vec<Standing>)>>,
    sequencer: Sequencer,
}

/// All threads read it all the time, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct StopFlag(AtomicBool);

impl SharedAttempt {
    fn end(&self) {
        self.is_over.0.store(true, Relaxed);
        self.sequencer.abandon();
    }
}

impl Attempt<'_, '_> {
    /// None if it has been given up. The only failure is that the device has stopped it.
    pub fn run(&self) -> Option<Result<u64, Failure>> {
        let shared = SharedAttempt::default();
        with_helpers(&|crew| AttemptWorker::new(self, &shared, crew).work());
        match shared.stopped.into_inner().unwrap_or_else(PoisonError::into_inner) {
            _ if self.screen.has_doubts() => None,
            Some((_, standings)) => Some(Err(Failure::Stopped(standings))),
            None => (!shared.is_over.0.into_inner()).then(|| Ok(shared.longest_cycles.into_inner())),
        }
    }
}

/// One CPU thread.
struct AttemptWorker<'s, 'a> {
    attempt: &'s Attempt<'a, 's>,
    shared: &'s SharedAttempt,
    crew: &'s Arc<Crew>,
    machine: Machine<'a>,
    seat: u32,
    reported: u64,
    /// The warp instructions of a cluster, as far as it has seen.
    cluster_cost: u64,
}

/// Ends the attempt when it is dropped, so that no thread waits for one that has given up or panicked.
struct GiveUp<'s>(&'s SharedAttempt);

impl Drop for GiveUp<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl<'s, 'a> AttemptWorker<'s, 'a> {
    fn new(attempt: &'s Attempt<'a, 's>, shared: &'s SharedAttempt, crew: &'s Arc<Crew>) -> Self {
        let mut machine = Machine::new(attempt.grid, attempt.code);
        let keeper = PageKeeper::new(attempt.originals, attempt.grid.device);
        machine.journal = Some(Journal { keeper, updates: Updates::default() });
        let seat = shared.seats.fetch_add(1, Relaxed);
        AttemptWorker { attempt, shared, crew, machine, seat, reported: 0, cluster_cost: 0 }
    }

    fn work(mut self) {
        let give_up = GiveUp(self.shared);
        if self.run_batches().is_some() {
            std::mem::forget(give_up);
        }
    }

    fn run_batches(&mut self) -> Option<()> {
        let launch = self.attempt.grid.launch;
        let warps = self.unstarted_clusters().saturating_mul((launch.cluster_blocks() * launch.block_warps()).into());
        let size: u64 = self.attempt.code.segments.iter().map(|segment| u64::from(segment.cost)).sum();
        // Until a cluster has run, each warp is taken to pass through the code once.
        self.call_in_helpers(
            (warps.saturating_mul(size) / WORTH_A_THREAD).min(self.unstarted_clusters().saturating_sub(1)),
        );
        let mut cluster = Cluster::new(&mut self.machine, self.attempt.code).ok()?;
        while let Some(batch) = self.take() {
            let before = self.machine.executed;
            let mut longest_cycles = 0;
            for number in batch.clone() {
                self.run_cluster(&mut cluster, number, batch.start)?;
                longest_cycles = longest_cycles.max(cluster.cycles);
            }
            self.shared.longest_cycles.fetch_max(longest_cycles, Relaxed);
            self.cluster_cost = (self.machine.executed - before).div_ceil(batch.end - batch.start);
            self.shared.sequencer.hand_in(batch, &mut self.machine.journal.as_mut()?.updates);
            self.report(&cluster)?;
        }
        Some(())
    }

    fn unstarted_clusters(&self) -> u64 {
        self.attempt.grid.launch.clusters().saturating_sub(self.shared.next_cluster.load(Relaxed))
    }

    /// Batches shrink towards the end, so that all threads finish together.
    fn take(&self) -> Option<Range<u64>> {
        let share = self.unstarted_clusters() / (2 * self.attempt.grid.launch.cpu_threads.max(1) as u64);
        let count = BATCH.checked_div(self.cluster_cost).unwrap_or(1).min(share).max(1);
        let first = self.shared.next_cluster.fetch_add(count, Relaxed);
        Some(first..self.attempt.grid.launch.clusters().min(first + count)).filter(|batch| !batch.is_empty())
    }

    fn run_cluster(&mut self, cluster: &mut Cluster, number: u64, first_of_batch: u64) -> Option<()> {
        let &Attempt { code, turn, screen, .. } = self.attempt;
        let before = self.machine.executed;
        let mut slice = cluster.start(&mut self.machine, code, Some(screen), (number, self.seat), turn).ok()?;
        let mut earlier_state = None;
        let mut watched_slices = 0;
        loop {
            let cost = self.machine.executed - before;
            if slice == SliceEnd::Finished {
                self.machine.observer.take()?.end();
            }
            if cost > LONGEST_CLUSTER || screen.has_doubts() || self.shared.is_over.0.load(Relaxed) {
                return None;
            }
            let updates = &mut self.machine.journal.as_mut()?.updates;
            if updates.are_many() {
                self.shared.sequencer.apply_in_order(first_of_batch, updates).then_some(())?;
            }
            match slice {
                SliceEnd::Finished => return Some(()),
                SliceEnd::Idle | SliceEnd::Stuck => return None,
                SliceEnd::Busy => self.cluster_cost = self.cluster_cost.max(cost),
            }
            self.report(cluster)?;
            let effects = self.machine.effects;
            slice = cluster.run(&mut self.machine, code, turn).ok()?;
            let is_suspect = cost > LONG_CLUSTER && self.machine.effects == effects && watched_slices < WATCHED_SLICES;
            watched_slices += u32::from(is_suspect);
            let state = is_suspect.then(|| cluster.fingerprint());
            if is_suspect && state == earlier_state {
                return None;
            }
            earlier_state = state;
        }
    }

    /// None if the device stops the launch.
    fn report(&mut self, cluster: &Cluster) -> Option<()> {
        let since_last = self.machine.executed - std::mem::replace(&mut self.reported, self.machine.executed);
        let unstarted = self.unstarted_clusters();
        let forecast = self.cluster_cost.saturating_mul(unstarted);
        self.call_in_helpers(unstarted.min(forecast / WORTH_A_THREAD));
        (self.attempt.note_work)(WorkDone { since_last, forecast });
        if self.attempt.grid.device.proceed(since_last) {
            return Some(());
        }
        let mut stopped = lock(&self.shared.stopped);
        if stopped.as_ref().is_none_or(|(number, _)| cluster.number < *number) {
            *stopped = Some((cluster.number, cluster.standings(self.attempt.code)));
        }
        None
    }

    /// Each thread calls two at most, which spreads the cost of waking many.
    fn call_in_helpers(&self, useful: u64) {
        let wanted = useful.min(self.attempt.grid.launch.cpu_threads.saturating_sub(1) as u64) as u32;
        let admit = |helpers: u32| (helpers < wanted).then_some(helpers + 1);
        for _ in (0..2).map_while(|_| self.shared.helpers.fetch_update(Relaxed, Relaxed, admit).ok()) {
            self.crew.call_in_helper();
        }
    }
}
