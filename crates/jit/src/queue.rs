//! A thread with a [`CachingCompiler`], and the jobs that wait for it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use engine::OwnThread;
use engine::sync::lock;

use crate::caching::CachingCompiler;

/// LLVM takes about this long to load and to compile a small kernel. A program that ends sooner would only lose a core
/// to it, on every run.
const SERVER_DELAY: Duration = Duration::from_millis(60);
/// A program may load modules without end.
const MOST_OFFERS: usize = 64;

type CompileJob = Box<dyn FnOnce(&mut CachingCompiler) + Send>;

pub struct CompileQueue(Arc<SharedQueue>);

struct SharedQueue {
    state: Mutex<CompileQueueState>,
    has_changed: Condvar,
}

#[derive(Default)]
struct CompileQueueState {
    /// Until the thread starts.
    compiler: Option<CachingCompiler>,
    /// The latest comes first, since the program is most likely to be still at it.
    submitted: Vec<CompileJob>,
    offered: VecDeque<CompileJob>,
    /// Whether the program has shown that it is no short one.
    is_hurried: bool,
    is_closed: bool,
}

impl CompileQueue {
    pub fn new(compiler: CachingCompiler) -> CompileQueue {
        let state = Mutex::new(CompileQueueState { compiler: Some(compiler), ..CompileQueueState::default() });
        CompileQueue(Arc::new(SharedQueue { state, has_changed: Condvar::new() }))
    }

    /// If there is no thread to do it, the job is dropped.
    pub fn submit(&self, job: impl FnOnce(&mut CachingCompiler) + Send + 'static) {
        self.change(|state| state.submitted.push(Box::new(job)));
    }

    /// The job is done only once LLVM is worth its start, and there is nothing else to do.
    pub fn offer(&self, job: impl FnOnce(&mut CachingCompiler) + Send + 'static) {
        self.change(|state| {
            if state.offered.len() == MOST_OFFERS {
                state.offered.pop_front();
            }
            state.offered.push_back(Box::new(job));
        });
    }

    /// From now on LLVM is worth its start.
    pub fn hurry(&self) {
        self.change(|state| state.is_hurried = true);
    }

    fn change(&self, change: impl FnOnce(&mut CompileQueueState)) {
        let mut state = self.0.lock();
        change(&mut state);
        if let Some(compiler) = state.has_work().then(|| state.compiler.take()).flatten() {
            let shared = self.0.clone();
            let thread = std::thread::Builder::new().name("warpglass-jit".into());
            state.is_closed = thread.spawn(move || shared.work(compiler)).is_err();
        }
        if state.is_closed {
            state.submitted.clear();
            state.offered.clear();
        }
        self.0.has_changed.notify_one();
    }
}

impl Drop for CompileQueue {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl CompileQueueState {
    fn has_work(&self) -> bool {
        !self.submitted.is_empty() || self.is_hurried && !self.offered.is_empty()
    }
}

impl SharedQueue {
    fn lock(&self) -> MutexGuard<'_, CompileQueueState> {
        lock(&self.state)
    }

    fn close(&self) {
        *self.lock() = CompileQueueState { is_closed: true, ..CompileQueueState::default() };
        self.has_changed.notify_one();
    }

    fn work(self: Arc<SharedQueue>, mut compiler: CachingCompiler) {
        let _own = OwnThread::enter();
        // After a panic, nobody must wait for this thread.
        let queue = CompileQueue(self);
        while let Some(job) = queue.0.next(&mut compiler) {
            job(&mut compiler);
        }
    }

    fn next(&self, compiler: &mut CachingCompiler) -> Option<CompileJob> {
        let mut state = self.lock();
        state.is_hurried |= compiler.has_server();
        let must_wait = |state: &mut CompileQueueState| !state.has_work() && !state.is_closed;
        let mut state = self.has_changed.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        compiler.server_delay = if state.is_hurried { Duration::ZERO } else { SERVER_DELAY };
        state.submitted.pop().or_else(|| state.offered.pop_front())
    }
}
