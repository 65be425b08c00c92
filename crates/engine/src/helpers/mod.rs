//! The CPU threads that help with launches. They outlast one, since many a launch is over before a new thread would start.

mod cores;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use self::cores::Core;
use crate::OwnThread;
use crate::sync::lock;

/// Launches tend to follow each other closely, so a thread looks out for so long before it sleeps.
const ALERT_FOR: Duration = Duration::from_millis(1);
/// After this it ends.
const ASLEEP_FOR: Duration = Duration::from_secs(1);

static POOL: Pool = Pool {
    state: Mutex::new(HelpersState { calls: Vec::new(), idle: 0 }),
    calls: AtomicUsize::new(0),
    has_calls: Condvar::new(),
};

struct Pool {
    state: Mutex<HelpersState>,
    /// How many there are, for those who look without the lock.
    calls: AtomicUsize,
    has_calls: Condvar,
}

struct HelpersState {
    /// Each is for one thread, with the core that it should keep off.
    calls: Vec<(HelperCall, Core)>,
    idle: usize,
}

enum HelperCall {
    To(Arc<Crew>),
    /// Nobody waits for it.
    Errand(Box<dyn FnOnce() + Send>),
}

type HelperWork<'a> = dyn Fn(&Arc<Crew>) + Sync + 'a;

/// The threads that do one piece of work.
pub struct Crew {
    work: &'static HelperWork<'static>,
    /// The helpers that have answered a call, and are not done.
    working: AtomicUsize,
    leader: thread::Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Whether it has come to hold soon.
fn look_out(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() && start.elapsed() < ALERT_FOR {
        thread::yield_now();
    }
    holds()
}

/// Runs `work` on this thread, and again on each helper that anyone calls in. Returns when all are done. A helper may
/// never come, so any one thread must be able to finish alone.
pub fn with_helpers(work: &HelperWork<'_>) {
    // SAFETY: no helper uses it once the loop below has ended.
    let work = unsafe { std::mem::transmute::<&HelperWork<'_>, &'static HelperWork<'static>>(work) };
    let crew =
        Arc::new(Crew { work, working: AtomicUsize::new(0), leader: thread::current(), panic: Mutex::default() });
    crew.take_part();
    loop {
        let mut state = lock(&POOL.state);
        state.calls.retain(|(call, _)| !matches!(call, HelperCall::To(other) if Arc::ptr_eq(other, &crew)));
        POOL.calls.store(state.calls.len(), SeqCst);
        if crew.working.load(SeqCst) == 0 {
            break;
        }
        drop(state);
        if !look_out(|| crew.working.load(SeqCst) == 0) {
            thread::park();
        }
    }
    if let Some(panic) = lock(&crew.panic).take() {
        panic::resume_unwind(panic);
    }
}

/// Has a helper do `work`, which must not panic. It may come late or never.
pub fn send_helper(work: impl FnOnce() + Send + 'static) {
    call_out(HelperCall::Errand(Box::new(work)));
}

fn call_out(call: HelperCall) {
    let mut state = lock(&POOL.state);
    state.calls.push((call, Core::current()));
    POOL.calls.store(state.calls.len(), SeqCst);
    if state.calls.len() <= state.idle {
        drop(state);
        POOL.has_calls.notify_one();
    } else {
        state.idle += 1;
        drop(state);
        // Without the thread the work is only slower.
        if thread::Builder::new().name("warpglass-blocks".into()).spawn(help).is_err() {
            lock(&POOL.state).idle -= 1;
        }
    }
    // A helper that is queued behind this thread must run in order to leave its core.
    thread::yield_now();
}

impl Crew {
    pub fn call_in_helper(self: &Arc<Crew>) {
        call_out(HelperCall::To(self.clone()));
    }

    fn take_part(self: &Arc<Crew>) {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(self))) {
            lock(&self.panic).get_or_insert(panic);
        }
    }
}

/// A helper's life. It starts as idle.
fn help() {
    let _own = OwnThread::enter();
    loop {
        look_out(|| POOL.calls.load(SeqCst) > 0);
        let waited = POOL.has_calls.wait_timeout_while(lock(&POOL.state), ASLEEP_FOR, |state| state.calls.is_empty());
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        let Some((call, core)) = state.calls.pop() else { return };
        POOL.calls.store(state.calls.len(), SeqCst);
        if let HelperCall::To(crew) = &call {
            crew.working.fetch_add(1, SeqCst);
        }
        drop(state);

        core.leave();
        match call {
            HelperCall::To(crew) => {
                crew.take_part();
                lock(&POOL.state).idle += 1;
                crew.working.fetch_sub(1, SeqCst);
                crew.leader.unpark();
            }
            HelperCall::Errand(work) => {
                work();
                lock(&POOL.state).idle += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_helper_that_has_come_is_done_when_the_leader_returns() {
        for round in 0..200 {
            let [started, ended] = [(); 2].map(|()| AtomicUsize::new(0));
            with_helpers(&|crew| {
                if started.fetch_add(1, SeqCst) < 3 {
                    crew.call_in_helper();
                }
                while round % 2 == 0 && started.load(SeqCst) < 4 {
                    thread::yield_now();
                }
                ended.fetch_add(1, SeqCst);
            });
            assert_eq!(started.into_inner(), ended.into_inner());
        }
    }

    #[test]
    fn a_helpers_panic_reaches_the_leader() {
        let started = AtomicUsize::new(0);
        let work = |crew: &Arc<Crew>| {
            assert_eq!(started.fetch_add(1, SeqCst), 0);
            crew.call_in_helper();
            while started.load(SeqCst) < 2 {
                thread::yield_now();
            }
        };
        assert!(panic::catch_unwind(AssertUnwindSafe(|| with_helpers(&work))).is_err());
    }
}
