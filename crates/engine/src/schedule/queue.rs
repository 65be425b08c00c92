//! The scheduler's decisions: which cluster runs next, when to admit another, and when to give up.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::ops::Range;

use super::resident::{Conduct, ResidentCluster, SliceOutcome};
use crate::interpreter::DecodedKernel;
use crate::waiting::{PolledWords, SUSPICION_INTERVAL};
use crate::{Certainty, Failure, Launch, Schedule, Suspicion, Waiting};

/// A cluster may be waiting for another in a loop that does not look like polling. After this many instructions of
/// each of its warps, another cluster is admitted, and the cluster is probed if the launch has had no effect meanwhile.
const PATIENCE: u64 = 1 << 21;

pub enum ClusterWork<'a> {
    /// One cluster after the other, in the same seat.
    Start {
        numbers: Range<u64>,
        seat: u32,
    },
    Resume(ResidentCluster<'a>),
}

enum GridEnding {
    Failed(Failure),
    Stopped,
    Deadlocked,
}

/// A stretch in which no cluster has had an effect. The proof that one repeats itself holds until its end.
#[derive(Default)]
struct Lull {
    number: u64,
    instructions: u64,
    /// The resident clusters that are proved to repeat themselves, and what those proofs say.
    repeating: u32,
    addresses: BTreeSet<u64>,
    reads_clock: bool,
    /// The device has said that nothing outside can help. It may have helped just before, so all is proved again.
    is_last_chance: bool,
}

pub struct ClusterQueue<'a> {
    clusters: u64,
    next_cluster: u64,
    /// Clusters before that one which a CPU thread took and did not start.
    returned: BinaryHeap<Reverse<u64>>,
    /// The most clusters that are taken at once is what is left, over this. None once a cluster has waited.
    shares: Option<u64>,
    capacity: u32,
    interleaved: u32,
    /// Busy slices that make up [`PATIENCE`].
    patience: u64,
    threads_left: usize,

    paused: VecDeque<ResidentCluster<'a>>,
    resident: u32,
    free_seats: BinaryHeap<Reverse<u32>>,
    wants_a_cluster: bool,
    longest_cycles: u64,

    lull: Lull,
    /// Warp instructions since a cluster last ended, and since the device last heard of a wait.
    unfinished_for: u64,
    untold_for: u64,
    has_progressed: bool,
    /// What a CPU thread is telling the device.
    telling: Option<Certainty>,
    ending: Option<GridEnding>,
}

impl<'a> ClusterQueue<'a> {
    pub fn new(launch: &Launch<'_>, schedule: Schedule, threads: usize) -> Self {
        let size = launch.cluster_blocks();
        ClusterQueue {
            clusters: launch.clusters(),
            next_cluster: schedule.resumes_at.unwrap_or(0).min(launch.clusters()),
            returned: BinaryHeap::new(),
            shares: Some(2 * threads.max(1) as u64),
            capacity: (launch.resident_blocks / size).max(1),
            interleaved: (schedule.interleaved_blocks / size).max(1),
            patience: (PATIENCE / u64::from(schedule.turn.max(1))).max(1),
            threads_left: threads.saturating_sub(1),
            paused: VecDeque::new(),
            resident: 0,
            free_seats: BinaryHeap::new(),
            wants_a_cluster: false,
            longest_cycles: 0,
            lull: Lull::default(),
            unfinished_for: 0,
            untold_for: 0,
            // A grid that launched this one may have.
            has_progressed: true,
            telling: None,
            ending: None,
        }
    }

    fn can_admit(&self) -> bool {
        self.unstarted_clusters() > 0 && self.resident < self.capacity
    }

    pub fn unstarted_clusters(&self) -> u64 {
        self.clusters - self.next_cluster + self.returned.len() as u64
    }

    /// None when there is nothing left for this CPU thread, which can do with up to `batch` fresh clusters.
    pub fn take(&mut self, batch: u64) -> Option<ClusterWork<'a>> {
        if self.ending.is_some() {
            return None;
        }
        if matches!(self.telling, Some(Certainty::Presumed | Certainty::Proved)) {
            // The thread that tells the device will go on, and can call in another.
            self.threads_left += 1;
            return None;
        }
        let wants_a_cluster = std::mem::take(&mut self.wants_a_cluster) || self.resident < self.interleaved;
        if self.can_admit() && (wants_a_cluster || self.paused.is_empty()) {
            let seat = self.free_seats.pop().map_or(self.resident, |Reverse(seat)| seat);
            self.resident += 1;
            let numbers = self.returned.pop().map(|Reverse(number)| number..number + 1).unwrap_or_else(|| {
                let share = self.shares.map_or(1, |shares| (self.clusters - self.next_cluster) / shares);
                let start = self.next_cluster;
                self.next_cluster += batch.min(share).max(1);
                start..self.next_cluster
            });
            return Some(ClusterWork::Start { numbers, seat });
        }
        self.paused.pop_front().map(ClusterWork::Resume)
    }

    pub fn wants_a_thread(&mut self) -> bool {
        let is_wanted = self.threads_left > 0 && (self.can_admit() || !self.paused.is_empty());
        self.threads_left -= usize::from(is_wanted);
        is_wanted
    }

    /// Hears that clusters have finished, the slowest after this many cycles.
    pub fn note_finished(&mut self, cycles: u64) {
        self.longest_cycles = self.longest_cycles.max(cycles);
        self.unfinished_for = 0;
        self.note_effect();
    }

    fn note_effect(&mut self) {
        self.has_progressed = true;
        self.begin_lull(false);
    }

    fn begin_lull(&mut self, is_last_chance: bool) {
        self.lull = Lull { number: self.lull.number + 1, is_last_chance, ..Lull::default() };
    }

    pub fn vacate(&mut self, seat: u32) {
        self.resident -= 1;
        self.free_seats.push(Reverse(seat));
    }

    pub fn give_back(&mut self, unstarted: Range<u64>) {
        self.returned.extend(unstarted.map(Reverse));
    }

    /// Takes back a cluster that has not ended.
    pub fn put_back(&mut self, mut resident: ResidentCluster<'a>, outcome: SliceOutcome) {
        self.unfinished_for += outcome.instructions;
        self.untold_for += outcome.instructions;
        self.lull.instructions += outcome.instructions;
        if outcome.had_effect {
            self.note_effect();
        }

        let conduct = &mut resident.conduct;
        if conduct.lull != self.lull.number {
            *conduct = Conduct::in_lull(self.lull.number);
        } else if let Some(proof) = outcome.proof {
            conduct.repeats = true;
            self.lull.repeating += 1;
            self.lull.addresses.extend(proof.addresses);
            self.lull.reads_clock |= proof.reads_clock;
        }

        let is_idle = outcome.is_idle || conduct.repeats;
        resident.busy_slices += u64::from(!is_idle);
        if is_idle || resident.busy_slices.is_multiple_of(self.patience) {
            self.make_room();
        }
        let deserves_probe = conduct.note(is_idle, resident.cluster.cycles, self.patience);
        conduct.is_to_be_probed = deserves_probe && !(is_idle && self.can_admit());
        self.paused.push_back(resident);
    }

    /// A cluster may be waiting for one that has not started.
    fn make_room(&mut self) {
        self.wants_a_cluster = true;
        // If that is its neighbour, it would wait for a whole batch.
        self.shares = None;
    }

    fn is_stuck(&self) -> bool {
        self.lull.repeating == self.resident && self.paused.len() == self.resident as usize && !self.can_admit()
    }

    /// What the device should hear now, after a cluster has been put back. It must be followed by [`ClusterQueue::answer`].
    pub fn waiting(&mut self, rereads: &mut PolledWords) -> Option<Waiting> {
        let is_suspected = self.unfinished_for.min(self.untold_for) >= SUSPICION_INTERVAL;
        if self.telling.is_some() || !(is_suspected || self.is_stuck()) {
            return None;
        }
        let elapsed = std::mem::take(&mut self.untold_for);
        let (on, certainty) = if self.is_stuck() {
            let certainty = if self.lull.reads_clock { Certainty::Presumed } else { Certainty::Proved };
            (self.lull.addresses.iter().copied().collect(), certainty)
        } else {
            let (words, unchanged_for) = rereads.take();
            let quiet_for = if self.can_admit() { 0 } else { self.lull.instructions };
            let suspicion = Suspicion { elapsed, unchanged_for, quiet_for, unfinished_for: self.unfinished_for };
            (words, Certainty::Suspected(suspicion))
        };
        self.telling = Some(certainty);
        Some(Waiting { on, certainty, has_progressed: std::mem::take(&mut self.has_progressed) })
    }

    pub fn answer(&mut self, may_be_helped: bool) {
        if let Some(Certainty::Suspected(_)) = self.telling.take() {
            return;
        }
        if !may_be_helped && self.lull.is_last_chance {
            self.ending.get_or_insert(GridEnding::Deadlocked);
        }
        self.begin_lull(!may_be_helped);
    }

    /// Even a launch that has just finished ends so. Otherwise a budget's verdict would depend on when it was asked.
    pub fn stop(&mut self) {
        self.ending.get_or_insert(GridEnding::Stopped);
    }

    pub fn fail(&mut self, failure: Failure) {
        self.ending.get_or_insert(GridEnding::Failed(failure));
    }

    pub fn outcome(mut self, code: &DecodedKernel) -> Result<u64, Failure> {
        self.paused.make_contiguous().sort_by_key(|resident| resident.cluster.number);
        let standings = || self.paused.iter().flat_map(|resident| resident.cluster.standings(code)).collect();
        match self.ending {
            None => Ok(self.longest_cycles),
            Some(GridEnding::Failed(failure)) => Err(failure),
            Some(GridEnding::Stopped) => Err(Failure::Stopped(standings())),
            Some(GridEnding::Deadlocked) => Err(Failure::Deadlock(standings())),
        }
    }
}
