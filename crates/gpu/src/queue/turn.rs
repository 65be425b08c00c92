//! How a running kernel lets others go on, and learns whether anyone is left who could end its wait.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::policy::{self, Deadlock, LOOK, PolledWord, SLOW_LOOK};
use super::state::{Paused, QueueState, Until};
use super::{Guard, Queue};
use crate::OperationId;
use crate::sync::lock;

/// A device job's hold on the queue. One of the job's threads at a time may pause it.
pub(crate) struct Turn {
    queue: Arc<Queue>,
    id: OperationId,
    /// The queue's count when the job last started or resumed.
    changes_seen: AtomicU64,
    /// The queue's count when the job last gave way. No job is submitted without a call, so it starts below that.
    calls_answered: AtomicU64,
    has_paused: AtomicBool,
    starvation: OnceLock<io::Error>,
}

impl Turn {
    pub(super) fn new(queue: &Arc<Queue>, id: OperationId, state: &QueueState) -> Turn {
        Turn {
            queue: queue.clone(),
            id,
            changes_seen: AtomicU64::new(state.changes),
            calls_answered: AtomicU64::new(0),
            has_paused: AtomicBool::new(false),
            starvation: OnceLock::new(),
        }
    }

    /// Why no thread could be started for the work that the job may be waiting for. The job must then end.
    pub fn starvation(&self) -> Option<&io::Error> {
        self.starvation.get()
    }

    pub fn has_paused(&self) -> bool {
        self.has_paused.load(Relaxed)
    }

    /// The job has written memory, which a paused one may be waiting for.
    pub fn share_progress(&self) {
        let mut state = lock(&self.queue.state);
        let is_up_to_date = self.changes_seen.load(Relaxed) == state.changes;
        state.note_change();
        if is_up_to_date {
            self.changes_seen.store(state.changes, Relaxed);
        }
        if !state.paused.is_empty() {
            self.queue.announce(&state);
        }
    }

    /// The kernel only spins. Blocks until memory may have changed, or says that it never will. `has_changed` looks at
    /// what the queue does not hear of.
    pub fn await_change(&self, flag: PolledWord, has_changed: Option<&dyn Fn() -> bool>) -> Option<Deadlock> {
        let queue = &self.queue;
        let mut state = self.pause(lock(&queue.state), Until::Change(self.changes_seen.load(Relaxed)));
        let mut is_changed = false;
        // Beside a kernel that keeps writing, it would otherwise never rest.
        let mut has_rested = queue.serial;
        let deadlock = loop {
            if self.is_next(&state) && (has_rested || state.running == 0) || self.starves(&mut state) {
                break None;
            }
            if let Some(deadlock) = policy::deadlock(&mut state, flag, &*queue.outside) {
                break Some(deadlock);
            }
            if is_changed && self.turn_is_free(&state) {
                break None;
            }
            state = queue.sleep_at_most(state, if has_changed.is_some() || !has_rested { LOOK } else { SLOW_LOOK });
            has_rested = true;
            if let Some(has_changed) = has_changed {
                drop(state);
                is_changed = has_changed();
                state = lock(&queue.state);
            }
        };
        self.resume(state);
        deadlock
    }

    /// The kernel could go on, but may be waiting. Lets the host and other streams go first, and says whether any wanted
    /// to. Only a serial queue holds them back.
    pub fn give_way(&self) -> bool {
        let queue = &self.queue;
        let state = lock(&queue.state);
        let calls = state.calls;
        let host_wants_it = self.calls_answered.swap(calls, Relaxed) != calls || state.held_back > 0;
        let job_wants_it = !state.ready.is_empty() || state.due().chain(state.yielding()).next().is_some();
        if !queue.serial || !(host_wants_it || job_wants_it) {
            return false;
        }
        let mut state = self.pause(state, Until::Call(calls));
        while !self.is_next(&state) && !self.starves(&mut state) {
            let is_first = !state.is_busy() && state.yielding().next() == Some(self.id);
            if is_first && policy::has_been_courteous(&state, &*queue.outside) {
                break;
            }
            state = queue.sleep_at_most(state, SLOW_LOOK);
        }
        self.resume(state);
        true
    }

    fn pause<'a>(&self, mut state: Guard<'a>, until: Until) -> Guard<'a> {
        self.has_paused.store(true, Relaxed);
        state.running -= 1;
        state.paused.push(Paused { id: self.id, until });
        self.queue.find_worker(&mut state);
        self.queue.announce(&state);
        state
    }

    fn resume(&self, mut state: Guard<'_>) {
        state.paused.retain(|paused| paused.id != self.id);
        state.running += 1;
        self.changes_seen.store(state.changes, Relaxed);
    }

    fn starves(&self, state: &mut QueueState) -> bool {
        self.queue.rescue_ready_work(state).map_err(|cause| self.starvation.get_or_init(|| cause)).is_err()
    }

    fn turn_is_free(&self, state: &QueueState) -> bool {
        !self.queue.serial || (state.running == 0 && state.ready.is_empty())
    }

    /// In a serial queue, jobs that are due resume in the order in which they paused.
    fn is_next(&self, state: &QueueState) -> bool {
        let mut due = state.due();
        let is_due = if self.queue.serial { due.next() == Some(self.id) } else { due.any(|id| id == self.id) };
        is_due && self.turn_is_free(state)
    }
}
