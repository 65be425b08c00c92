//! Takes batches through a row of stages, on as many threads as care to help.
//!
//! Each stage gets the batches one at a time and in the order in which they were made. So what the stages work out
//! does not depend on the number of threads, or on which of them did what. Whoever makes the batches works too when it
//! is too far ahead, which bounds memory, and does all the work if nobody helps.

mod crew;

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub use crew::Crew;
use gpu::sync::lock;

/// How often a thread looks for work before it sleeps. Waking it takes about as long as a batch does.
const LOOKS: u32 = 500;

pub trait Stages: Sync {
    const COUNT: usize;
    type Batch: Default + Send;

    fn run(&self, stage: usize, batch: &mut Self::Batch);
}

pub struct Pipeline<S: Stages> {
    pub stages: S,
    /// The most batches that may be under way while another is being filled.
    depth: u64,
    state: Mutex<State<S::Batch>>,
    /// Counts changes of the state, for those who watch it without the lock.
    changes: AtomicU64,
    changed: Condvar,
}

struct State<Batch> {
    /// By stage.
    queues: Vec<Queue<Batch>>,
    spare: Vec<Batch>,
    submitted: u64,
    finished: u64,
    is_closed: bool,
    /// Of a stage, until the maker of the batches takes it over.
    panic: Option<Box<dyn Any + Send>>,
    /// Threads that have nothing to do, awake and asleep.
    watchers: u32,
    sleepers: u32,
    /// Threads that wait for a batch to finish.
    waiters: u32,
}

#[derive(Default)]
struct Queue<Batch> {
    batches: VecDeque<Batch>,
    is_busy: bool,
}

impl<Batch> State<Batch> {
    /// The last one that has work, so that a batch goes on while it is in this core's cache.
    fn ready_stage(&self) -> Option<usize> {
        self.queues.iter().rposition(|queue| !queue.is_busy && !queue.batches.is_empty())
    }
}

type Guard<'a, S> = MutexGuard<'a, State<<S as Stages>::Batch>>;

impl<S: Stages> Pipeline<S> {
    /// `spare` batches are used before new ones are made.
    pub fn new(stages: S, helpers: usize, spare: Vec<S::Batch>) -> Self {
        let state = State {
            queues: (0..S::COUNT).map(|_| Queue::default()).collect(),
            spare,
            submitted: 0,
            finished: 0,
            is_closed: false,
            panic: None,
            watchers: 0,
            sleepers: 0,
            waiters: 0,
        };
        Pipeline {
            stages,
            depth: if helpers == 0 { 0 } else { 2 * helpers as u64 + 2 },
            state: Mutex::new(state),
            changes: AtomicU64::new(0),
            changed: Condvar::new(),
        }
    }

    /// Sends a batch on its way, and puts in its place one that has been through, or a new one.
    pub fn submit(&self, batch: &mut S::Batch) {
        self.exchange(batch, self.depth);
    }

    /// The same, but returns only when that batch has been through all stages.
    pub fn settle(&self, batch: &mut S::Batch) {
        self.exchange(batch, 0);
    }

    /// Works until the pipeline is closed.
    pub fn help(&self) {
        let mut state = lock(&self.state);
        while !state.is_closed {
            state = self.work_or_wait(state, false);
        }
    }

    /// Sends the helpers away, and gives the spare batches.
    pub fn close(&self) -> Vec<S::Batch> {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.tell_all(&state);
        std::mem::take(&mut state.spare)
    }

    fn exchange(&self, batch: &mut S::Batch, most_under_way: u64) {
        let mut state = lock(&self.state);
        state.queues[0].batches.push_back(std::mem::take(batch));
        state.submitted += 1;
        state.waiters += 1;
        while state.submitted - state.finished > most_under_way && !state.is_closed {
            state = self.work_or_wait(state, true);
        }
        state.waiters -= 1;
        if let Some(panic) = state.panic.take() {
            panic::resume_unwind(panic);
        }
        self.offer_work(&state);
        *batch = state.spare.pop().unwrap_or_default();
    }

    fn work_or_wait<'a>(&'a self, mut state: Guard<'a, S>, is_waiter: bool) -> Guard<'a, S> {
        let ready = state.ready_stage().and_then(|stage| Some((stage, state.queues[stage].batches.pop_front()?)));
        let Some((stage, mut batch)) = ready else { return self.wait(state, is_waiter) };
        state.queues[stage].is_busy = true;
        self.offer_work(&state);
        drop(state);

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.stages.run(stage, &mut batch)));

        let mut state = lock(&self.state);
        state.queues[stage].is_busy = false;
        if let Err(panic) = outcome {
            state.panic = Some(panic);
            state.is_closed = true;
            self.tell_all(&state);
        } else if let Some(next) = state.queues.get_mut(stage + 1) {
            next.batches.push_back(batch);
        } else {
            state.spare.push(batch);
            state.finished += 1;
            if state.waiters > u32::from(is_waiter) {
                self.tell_all(&state);
            }
        }
        state
    }

    /// One idle helper stays awake for a while, and the others sleep at once.
    fn wait<'a>(&'a self, mut state: Guard<'a, S>, is_waiter: bool) -> Guard<'a, S> {
        let seen = self.changes.load(Relaxed);
        let is_unchanged = || self.changes.load(Relaxed) == seen;
        if is_waiter || state.watchers == 0 {
            state.watchers += 1;
            drop(state);
            (0..LOOKS).take_while(|_| is_unchanged()).for_each(|_| std::thread::yield_now());
            state = lock(&self.state);
            state.watchers -= 1;
        }
        if is_unchanged() {
            state.sleepers += 1;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
        }
        state
    }

    fn offer_work(&self, state: &State<S::Batch>) {
        if state.ready_stage().is_some() {
            self.changes.fetch_add(1, Relaxed);
            if state.watchers == 0 && state.sleepers > 0 {
                self.changed.notify_one();
            }
        }
    }

    fn tell_all(&self, state: &State<S::Batch>) {
        self.changes.fetch_add(1, Relaxed);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stage lists the batches that it has seen, and adds 1000 to their numbers. The second cannot bear 1313.
    #[derive(Default)]
    struct Lists([Mutex<Vec<u32>>; 3]);

    impl Stages for Lists {
        const COUNT: usize = 3;
        type Batch = u32;

        fn run(&self, stage: usize, batch: &mut u32) {
            assert_ne!(*batch, 1313);
            self.0[stage].try_lock().unwrap().push(*batch);
            *batch += 1000;
        }
    }

    fn run(helpers: usize, batches: u32) -> (std::thread::Result<()>, Pipeline<Lists>) {
        let pipeline = Pipeline::new(Lists::default(), helpers, Vec::new());
        let outcome = std::thread::scope(|scope| {
            (0..helpers).for_each(|_| _ = scope.spawn(|| pipeline.help()));
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
                for mut number in 0..batches - 1 {
                    pipeline.submit(&mut number);
                }
                pipeline.settle(&mut (batches - 1));
            }));
            assert!(pipeline.close().len() as u64 <= pipeline.depth + 1);
            outcome
        });
        (outcome, pipeline)
    }

    #[test]
    fn each_stage_sees_every_batch_in_order_with_any_number_of_helpers() {
        for helpers in [0, 1, 6] {
            let (outcome, pipeline) = run(helpers, 300);
            assert!(outcome.is_ok());
            for (first, seen) in (0..).step_by(1000).zip(&pipeline.stages.0) {
                assert_eq!(*lock(seen), Vec::from_iter(first..first + 300));
            }
        }
    }

    #[test]
    fn a_stage_that_panics_ends_the_maker_and_hangs_nobody() {
        assert!([0, 3].into_iter().all(|helpers| run(helpers, 400).0.is_err()));
    }
}
