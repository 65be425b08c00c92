//! Runs jobs on worker threads as their dependencies finish. It knows nothing of streams or of what a job does.
//!
//! A *concurrent* queue starts every job as soon as it is ready. A *serial* queue, which observed runs use, gives one
//! job the turn at a time, in the order of submission, and its host waits in [`Queue::settle`] after each: so what
//! happens does not depend on timing. A kernel that waits gives up its [`Turn`], as the [`policy`] says.

pub(crate) mod policy;
mod state;
#[cfg(test)]
mod tests;
mod turn;

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use engine::OwnThread;
use policy::{LOOK, Surroundings};
use smallvec::SmallVec;
use state::{PendingJob, QueueState};
pub(crate) use turn::Turn;

use crate::OperationId;
use crate::sync::lock;

/// The host is held back when it is this far ahead.
const MOST_PENDING: usize = 8192;
const MOST_RUNNING: usize = 16;
/// Waking a sleeping thread costs more than a small job, so threads look out for this long first.
const SPIN: Duration = Duration::from_micros(25);
const WORKER_STACK: usize = 8 << 20;

pub(crate) type Operations = SmallVec<[OperationId; 2]>;

pub(crate) enum Job {
    /// Work of the device.
    Device(Box<dyn FnOnce(&Turn) + Send>),
    /// The program's own code. It may block, so it does not take the turn.
    Callback(Box<dyn FnOnce() + Send>),
    /// The submitting thread will do the work, in [`Queue::run_here`].
    Here,
}

pub(crate) struct Queue {
    state: Mutex<QueueState>,
    work_ready: Condvar,
    changed: Condvar,
    /// Counters that spinning threads can watch without the lock.
    readied: AtomicU64,
    finished: AtomicU64,
    serial: bool,
    outside: Box<dyn Surroundings>,
    has_worker: AtomicBool,
    stopping: AtomicBool,
}

type Guard<'a> = MutexGuard<'a, QueueState>;

impl Queue {
    pub fn new(serial: bool, outside: impl Surroundings + 'static) -> Arc<Queue> {
        Arc::new(Queue {
            state: Mutex::default(),
            work_ready: Condvar::new(),
            changed: Condvar::new(),
            readied: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            serial,
            outside: Box::new(outside),
            has_worker: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
        })
    }

    /// Starts the first worker. A job that is submitted without one might never run.
    pub fn ensure_worker(self: &Arc<Queue>) -> io::Result<()> {
        if self.has_worker.load(Ordering::Relaxed) { Ok(()) } else { self.spawn_worker(&mut lock(&self.state)) }
    }

    pub fn submit(self: &Arc<Queue>, id: OperationId, after: &[OperationId], job: Job) {
        let mut state = lock(&self.state);
        let mut unfinished_dependencies = 0;
        for earlier in after {
            if let Some(earlier) = state.pending.get_mut(earlier) {
                earlier.dependents.push(id);
                unfinished_dependencies += 1;
            }
        }
        let is_for_a_worker = !matches!(job, Job::Here);
        if is_for_a_worker {
            self.note_call(&mut state);
        }
        let dependents = Operations::new();
        state.pending.insert(id, PendingJob { job: Some(job), unfinished_dependencies, dependents, watched: false });
        if is_for_a_worker && unfinished_dependencies == 0 {
            state.ready.insert(id);
            self.find_worker(&mut state);
        }
    }

    pub fn are_finished(&self, operations: &[OperationId]) -> bool {
        let state = lock(&self.state);
        !operations.iter().any(|id| state.pending.contains_key(id))
    }

    /// The host asks about work without waiting for it. Paused jobs get another look, as they do when it waits.
    pub fn nudge(&self) {
        self.note_interest(&mut lock(&self.state));
        self.settle_serial();
        // A host that asks in a loop should leave its core to the work that it asks about.
        std::thread::yield_now();
    }

    pub fn wait(&self, operations: &[OperationId]) {
        drop(self.wait_for(lock(&self.state), operations));
    }

    /// It is one call however many there are. Else a paused job's turns would depend on how soon the host woke.
    fn wait_for<'a>(&'a self, mut state: Guard<'a>, operations: &[OperationId]) -> Guard<'a> {
        if operations.iter().any(|id| state.pending.contains_key(id)) {
            self.note_interest(&mut state);
        }
        operations.iter().fold(state, |state, &id| self.block_on(state, id))
    }

    fn block_on<'a>(&'a self, mut state: Guard<'a>, id: OperationId) -> Guard<'a> {
        if !state.pending.contains_key(&id) {
            return state;
        }
        state.awaited.push(id);
        if !state.paused.is_empty() {
            self.announce(&state);
        }
        state = self.spin(state, &self.finished);
        while let Some(pending) = state.pending.get_mut(&id) {
            pending.watched = true;
            state = self.sleep(state);
        }
        if let Some(at) = state.awaited.iter().position(|awaited| *awaited == id) {
            state.awaited.swap_remove(at);
        }
        state
    }

    /// Does the work of a [`Job::Here`] on this thread, once `after` has finished.
    pub fn run_here(self: &Arc<Queue>, id: OperationId, after: &[OperationId], work: impl FnOnce()) {
        let mut state = lock(&self.state);
        state = self.wait_for(state, after);
        state.held_back += 1;
        while self.serial && state.running > 0 {
            state = self.sleep(state);
        }
        state.held_back -= 1;
        state.running += 1;
        drop(state);
        work();
        let mut state = lock(&self.state);
        state.running -= 1;
        self.note_call(&mut state);
        self.finish(&mut state, id);
        self.find_worker(&mut state);
    }

    /// What the host does after submitting `newest`: it waits if the queue is serial, or if it is far ahead.
    pub fn settle(&self, newest: OperationId) {
        self.settle_serial();
        let state = lock(&self.state);
        if state.pending.len() > MOST_PENDING {
            drop(self.wait_for(state, &[OperationId(newest.0.saturating_sub(MOST_PENDING as u64 / 2))]));
        }
    }

    /// In a serial queue, waits until no job can go on without the host.
    pub fn settle_serial(&self) {
        if self.serial {
            let mut state = lock(&self.state);
            state.held_back += 1;
            while state.is_busy() || policy::waits_for_callback(&state, &*self.outside) {
                state = if state.callbacks > 0 { self.sleep_at_most(state, LOOK) } else { self.sleep(state) };
            }
            state.held_back -= 1;
            self.note_departure(&mut state);
        }
    }

    /// Waits, no longer than `patience`, until no job can go on without the host. Says whether that came about.
    pub fn drain(&self, patience: Duration) -> bool {
        let deadline = self.outside.now() + patience;
        let mut state = lock(&self.state);
        self.note_interest(&mut state);
        while state.is_busy() || state.callbacks > 0 {
            if self.outside.now() >= deadline {
                return false;
            }
            state = self.sleep_at_most(state, LOOK);
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).pending.is_empty()
    }

    /// Asks every job to end early, and the workers to leave when none is left.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.note_interest(&mut lock(&self.state));
        self.changed.notify_all();
        self.work_ready.notify_all();
    }

    /// Whether a running job is holding the host up, as in a serial queue it always does.
    pub fn host_is_waiting(&self) -> bool {
        self.serial || lock(&self.state).blocked_threads() > 0
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Each call of the host's gives a turn to the kernels that work while they wait.
    fn note_call(&self, state: &mut QueueState) {
        state.calls += 1;
        state.stuck_since = None;
        self.note_departure(state);
        if !state.paused.is_empty() {
            self.announce(state);
        }
    }

    /// The host waits for work or asks about it, and may have set a flag just before.
    fn note_interest(&self, state: &mut QueueState) {
        state.note_change();
        self.note_call(state);
    }

    fn note_departure(&self, state: &mut QueueState) {
        if !state.paused.is_empty() {
            state.host_left_at = self.outside.now();
        }
    }

    fn may_start(&self, state: &QueueState) -> bool {
        !state.ready.is_empty() && state.running < if self.serial { 1 } else { MOST_RUNNING }
    }

    fn find_worker(self: &Arc<Queue>, state: &mut QueueState) {
        if !self.may_start(state) {
            return;
        }
        self.readied.fetch_add(1, Ordering::Relaxed);
        if state.searching_workers > 0 {
            return;
        }
        if state.sleeping_workers > 0 {
            self.work_ready.notify_one();
        } else {
            // Without a new thread the job waits for a busy worker, or for the next attempt.
            _ = self.spawn_worker(state);
        }
    }

    /// Tries again to start a worker, if work is ready that only a paused job's thread could ever take up.
    fn rescue_ready_work(self: &Arc<Queue>, state: &mut QueueState) -> io::Result<()> {
        let active = state.running + state.callbacks + state.searching_workers + state.sleeping_workers;
        // In a serial queue no paused job resumes before the ready ones have run.
        let one_resumes = !self.serial && state.due().next().is_some();
        if state.ready.is_empty() || active > 0 || one_resumes { Ok(()) } else { self.spawn_worker(state) }
    }

    fn spawn_worker(self: &Arc<Queue>, state: &mut QueueState) -> io::Result<()> {
        let queue = self.clone();
        std::thread::Builder::new().name("warpglass-queue".into()).stack_size(WORKER_STACK).spawn(|| queue.work())?;
        state.searching_workers += 1;
        self.has_worker.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn work(self: Arc<Queue>) {
        let _own = OwnThread::enter();
        let mut state = lock(&self.state);
        state.searching_workers -= 1;
        loop {
            if !self.may_start(&state) {
                state.searching_workers += 1;
                state = self.spin(state, &self.readied);
                state.searching_workers -= 1;
            }
            while !self.may_start(&state) {
                if self.is_stopping() {
                    return;
                }
                state.sleeping_workers += 1;
                state = self.work_ready.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleeping_workers -= 1;
            }
            state = self.run_next(state);
        }
    }

    fn run_next<'a>(self: &'a Arc<Queue>, mut state: Guard<'a>) -> Guard<'a> {
        let Some(id) = state.ready.pop_first() else { return state };
        match state.pending.get_mut(&id).and_then(|pending| pending.job.take()) {
            Some(Job::Device(job)) => {
                state.running += 1;
                let turn = Turn::new(self, id, &state);
                self.find_worker(&mut state);
                drop(state);
                job(&turn);
                state = lock(&self.state);
                state.running -= 1;
            }
            Some(Job::Callback(job)) => {
                state.callbacks += 1;
                state.callback_started = self.outside.now();
                self.announce(&state);
                self.find_worker(&mut state);
                drop(state);
                job();
                state = lock(&self.state);
                state.callbacks -= 1;
            }
            Some(Job::Here) | None => {}
        }
        self.finish(&mut state, id);
        state
    }

    fn finish(&self, state: &mut QueueState, id: OperationId) {
        let Some(finished) = state.pending.remove(&id) else { return };
        for dependent in finished.dependents {
            let Some(pending) = state.pending.get_mut(&dependent) else { continue };
            pending.unfinished_dependencies -= 1;
            if pending.unfinished_dependencies == 0 && !matches!(pending.job, Some(Job::Here)) {
                state.ready.insert(dependent);
            }
        }
        state.note_change();
        self.finished.fetch_add(1, Ordering::Relaxed);
        if finished.watched { self.changed.notify_all() } else { self.announce(state) }
    }

    /// Wakes those who wait for any change, if there are such threads: it takes a system call.
    fn announce(&self, state: &QueueState) {
        if state.listeners > 0 && (self.serial || !state.paused.is_empty()) {
            self.changed.notify_all();
        }
    }

    /// Lets go of the lock until `counter` moves, or for a moment.
    fn spin<'a>(&'a self, state: Guard<'a>, counter: &AtomicU64) -> Guard<'a> {
        let seen = counter.load(Ordering::Relaxed);
        let started = Instant::now();
        drop(state);
        while counter.load(Ordering::Relaxed) == seen && started.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        lock(&self.state)
    }

    fn sleep<'a>(&self, mut state: Guard<'a>) -> Guard<'a> {
        state.listeners += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.listeners -= 1;
        state
    }

    fn sleep_at_most<'a>(&self, mut state: Guard<'a>, time: Duration) -> Guard<'a> {
        state.listeners += 1;
        state = self.changed.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0;
        state.listeners -= 1;
        state
    }
}
