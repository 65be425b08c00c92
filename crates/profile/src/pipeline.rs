//! Takes batches through a row of stages, on as many threads as care to help.
//!
//! Each stage gets the batches one at a time and in the order in which they were made. So what the stages work out
//! does not depend on the number of threads, or on which of them did what.
//!
//! A stage's state is slow to move between cores, so each stage has a helper of its own as far as they go round. Whoever
//! makes the batches works too when it is too far ahead, which bounds memory: on the first stage, and on any whose
//! helper is not there. So it does all the work if nobody helps.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use gpu::sync::lock;

/// How often a thread looks for work before it sleeps. Waking it takes about as long as a batch does.
const LOOKS: u32 = 500;
/// With helpers, so many batches may be under way while another is being filled.
const DEPTH: u64 = 6;

/// Keeps what one thread writes out of the lines of the CPU's cache that others use.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Apart<T>(pub T);

pub trait Stages: Send + Sync + 'static {
    const COUNT: usize;
    type Batch: Default + Send;

    fn run(&self, stage: usize, batch: &mut Self::Batch);
}

pub struct Pipeline<S: Stages> {
    pub stages: S,
    helpers: usize,
    state: Mutex<PipelineState<S::Batch>>,
    /// Counts changes of the state, for those who watch it without the lock.
    changes: Apart<AtomicU64>,
    changed: Condvar,
}

struct PipelineState<Batch> {
    /// By stage.
    queues: Vec<BatchQueue<Batch>>,
    spare: Vec<Batch>,
    submitted: u64,
    finished: u64,
    is_closed: bool,
    /// Of a stage, until the maker of the batches takes it over.
    panic: Option<Box<dyn Any + Send>>,
    /// One bit for each helper that is at work or looking for some.
    awake: u32,
    sleepers: u32,
}

#[derive(Default)]
struct BatchQueue<Batch> {
    batches: VecDeque<Batch>,
    is_busy: bool,
}

impl<Batch> PipelineState<Batch> {
    fn is_ready(&self, stage: usize) -> bool {
        !self.queues[stage].is_busy && !self.queues[stage].batches.is_empty()
    }
}

type PipelineLock<'a, S> = MutexGuard<'a, PipelineState<<S as Stages>::Batch>>;

impl<S: Stages> Pipeline<S> {
    /// One of the `threads` makes the batches, and each stage has use for one more. `spare` batches are used first.
    pub fn new(stages: S, threads: usize, spare: Vec<S::Batch>) -> Self {
        let state = PipelineState {
            queues: (0..S::COUNT).map(|_| BatchQueue::default()).collect(),
            spare,
            submitted: 0,
            finished: 0,
            is_closed: false,
            panic: None,
            awake: 0,
            sleepers: 0,
        };
        Pipeline {
            stages,
            helpers: threads.saturating_sub(1).min(S::COUNT),
            state: Mutex::new(state),
            changes: Apart::default(),
            changed: Condvar::new(),
        }
    }

    /// Sends a batch on its way, and puts in its place one that has been through, or a new one.
    pub fn submit(&self, batch: &mut S::Batch) {
        self.exchange(batch, if self.helpers == 0 { 0 } else { DEPTH });
    }

    /// The same, but returns only when that batch has been through all stages.
    pub fn settle(&self, batch: &mut S::Batch) {
        self.exchange(batch, 0);
    }

    /// They work until the pipeline is closed. Without them it is only slower.
    pub fn call_helpers(self: &Arc<Self>) {
        for number in 0..self.helpers {
            let pipeline = self.clone();
            engine::send_helper(move || pipeline.help(number));
        }
    }

    fn help(&self, number: usize) {
        let mut state = lock(&self.state);
        state.awake |= 1 << number;
        while !state.is_closed {
            // The last stage first, so that a batch goes on while it is in this core's cache.
            state = match (0..S::COUNT).rfind(|&stage| self.helper_of(stage) == number && state.is_ready(stage)) {
                Some(stage) => self.work(state, stage),
                None => self.wait(state, 1 << number),
            };
        }
    }

    /// Sends the helpers away, and gives the spare batches.
    pub fn close(&self) -> Vec<S::Batch> {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.tell_all(&state);
        std::mem::take(&mut state.spare)
    }

    fn helper_of(&self, stage: usize) -> usize {
        stage.min(self.helpers.saturating_sub(1))
    }

    fn exchange(&self, batch: &mut S::Batch, most_under_way: u64) {
        let mut state = lock(&self.state);
        state.queues[0].batches.push_back(std::mem::take(batch));
        state.submitted += 1;
        self.tell_all(&state);
        let mut has_first_stage = false;
        while !state.is_closed {
            // Now that the first stage is on this core, it may as well catch up here.
            let goes_on = has_first_stage && state.is_ready(0);
            if !goes_on && state.submitted - state.finished <= most_under_way {
                break;
            }
            let is_left_alone = |&stage: &usize| stage == 0 || state.awake & 1 << self.helper_of(stage) == 0;
            let stage = (0..S::COUNT).filter(is_left_alone).find(|&stage| state.is_ready(stage));
            has_first_stage = stage == Some(0);
            state = match stage {
                Some(stage) => self.work(state, stage),
                None => self.wait(state, 0),
            };
        }
        if let Some(panic) = state.panic.take() {
            panic::resume_unwind(panic);
        }
        *batch = state.spare.pop().unwrap_or_default();
    }

    fn work<'a>(&'a self, mut state: PipelineLock<'a, S>, stage: usize) -> PipelineLock<'a, S> {
        let Some(mut batch) = state.queues[stage].batches.pop_front() else { return state };
        state.queues[stage].is_busy = true;
        drop(state);

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.stages.run(stage, &mut batch)));

        let mut state = lock(&self.state);
        state.queues[stage].is_busy = false;
        if let Err(panic) = outcome {
            state.panic = Some(panic);
            state.is_closed = true;
        } else if let Some(next) = state.queues.get_mut(stage + 1) {
            next.batches.push_back(batch);
        } else {
            state.spare.push(batch);
            state.finished += 1;
        }
        self.tell_all(&state);
        state
    }

    /// Until the state changes. `bit` is the waiter's among the helpers, if it is one.
    fn wait<'a>(&'a self, state: PipelineLock<'a, S>, bit: u32) -> PipelineLock<'a, S> {
        let seen = self.changes.0.load(Relaxed);
        let is_unchanged = || self.changes.0.load(Relaxed) == seen;
        drop(state);
        (0..LOOKS).take_while(|_| is_unchanged()).for_each(|_| std::thread::yield_now());
        let mut state = lock(&self.state);
        if is_unchanged() {
            state.awake &= !bit;
            state.sleepers += 1;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
            state.awake |= bit;
        }
        state
    }

    fn tell_all(&self, state: &PipelineState<S::Batch>) {
        self.changes.0.fetch_add(1, Relaxed);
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

    fn run(threads: usize, calls_helpers: bool, batches: u32) -> (std::thread::Result<()>, Arc<Pipeline<Lists>>) {
        let pipeline = Arc::new(Pipeline::new(Lists::default(), threads, Vec::new()));
        if calls_helpers {
            pipeline.call_helpers();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            (0..batches - 1).for_each(|mut number| pipeline.submit(&mut number));
            pipeline.settle(&mut (batches - 1));
        }));
        assert!(pipeline.close().len() as u64 <= DEPTH + 1);
        (outcome, pipeline)
    }

    #[test]
    fn each_stage_sees_every_batch_in_order_with_any_number_of_helpers() {
        for (threads, calls_helpers) in [(1, true), (2, true), (3, true), (7, true), (7, false)] {
            let (outcome, pipeline) = run(threads, calls_helpers, 300);
            assert!(outcome.is_ok());
            for (first, seen) in (0..).step_by(1000).zip(&pipeline.stages.0) {
                assert_eq!(*lock(seen), Vec::from_iter(first..first + 300));
            }
        }
    }

    #[test]
    fn a_stage_that_panics_ends_the_maker_and_hangs_nobody() {
        assert!([1, 4].into_iter().all(|threads| run(threads, true, 400).0.is_err()));
    }
}
