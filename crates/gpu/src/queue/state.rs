//! What a queue knows of its jobs and of the host.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Job, Operations};
use crate::OperationId;

pub(super) struct PendingJob {
    /// Taken when a worker starts it.
    pub job: Option<Job>,
    pub unfinished_dependencies: usize,
    pub dependents: Operations,
    /// A host thread sleeps until this finishes.
    pub watched: bool,
}

/// A job that has given up the turn.
pub(super) struct Paused {
    pub id: OperationId,
    pub until: Until,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    /// It only spins, and has seen memory after so many changes.
    Change(u64),
    /// It could go on, and lets the host go first. That had made so many calls.
    Call(u64),
}

/// Its times are those of the queue's [`Surroundings`](super::policy::Surroundings).
#[derive(Default)]
pub(super) struct QueueState {
    pub pending: FxHashMap<OperationId, PendingJob>,
    pub ready: BTreeSet<OperationId>,
    /// Device jobs that are executing and not paused.
    pub running: usize,
    pub callbacks: usize,
    pub callback_started: Duration,
    /// In the order in which they paused.
    pub paused: Vec<Paused>,
    /// Counts the moments at which memory may have changed.
    pub changes: u64,
    /// Counts the times that the host has submitted work, waited for it or asked about it.
    pub calls: u64,
    /// When it last left such a call, while a job was paused.
    pub host_left_at: Duration,
    /// When the queue was first seen to be stuck, since the last change or call.
    pub stuck_since: Option<Duration>,
    /// What each blocked host thread waits for.
    pub awaited: Vec<OperationId>,
    /// Host threads that wait only because the queue is serial.
    pub held_back: usize,
    /// Threads that sleep until `changed` is notified.
    pub listeners: usize,
    pub sleeping_workers: usize,
    /// Workers that will look at `ready` without being woken.
    pub searching_workers: usize,
}

impl QueueState {
    pub fn note_change(&mut self) {
        self.changes += 1;
        self.stuck_since = None;
    }

    /// The paused jobs that have got what they paused for.
    pub fn due(&self) -> impl Iterator<Item = OperationId> {
        let now = [Until::Change(self.changes), Until::Call(self.calls)];
        self.paused.iter().filter(move |paused| !now.contains(&paused.until)).map(|paused| paused.id)
    }

    /// The paused jobs that could go on even if nothing changed.
    pub fn yielding(&self) -> impl Iterator<Item = OperationId> {
        self.paused.iter().filter(|paused| matches!(paused.until, Until::Call(_))).map(|paused| paused.id)
    }

    /// Whether a device job is running, or is about to.
    pub fn is_busy(&self) -> bool {
        self.running > 0 || !self.ready.is_empty() || self.due().next().is_some()
    }

    /// The host threads that wait for unfinished work.
    pub fn blocked_threads(&self) -> u64 {
        self.awaited.iter().filter(|id| self.pending.contains_key(id)).count() as u64
    }

    /// Every kernel only spins, and the host waits for one.
    pub fn is_stuck(&self) -> bool {
        !self.is_busy() && self.callbacks == 0 && self.yielding().next().is_none() && self.blocked_threads() > 0
    }
}
