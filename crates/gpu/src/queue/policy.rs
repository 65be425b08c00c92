//! What is done about a kernel that waits. Every threshold and every use of the wall clock for that is here.
//!
//! The engine says whether a launch is [`Waiting`](engine::Waiting). When that makes it give way is counted in
//! instructions, and when it goes on again in calls and finished jobs. So a run repeats for as long as the host keeps
//! calling. A host thread that is outside our library may compute, sleep, or wait for the very kernel, and nothing tells
//! which. Only for such a thread is there a clock.

use std::time::{Duration, Instant};

use engine::{OwnThread, Suspicion};

use super::state::QueueState;

/// How often a paused job looks at the clock, and at memory that the host can write without a call.
pub(super) const LOOK: Duration = Duration::from_micros(500);
/// The same if it has no such memory.
pub(super) const SLOW_LOOK: Duration = Duration::from_millis(20);
/// How long a kernel that could go on leaves to a host that makes no call.
const COURTESY: Duration = Duration::from_millis(100);
/// How long a serial queue's host waits for a callback, which may itself be waiting for the host.
const CALLBACK_PATIENCE: Duration = Duration::from_millis(200);
/// While one host thread waits, another may yet submit the work or set the flag that a kernel spins on.
const GRACE_FOR_WORK: Duration = Duration::from_secs(5);
const GRACE_FOR_FLAG: Duration = Duration::from_secs(30);
/// How long work that is still queued when the program ends may go on, so that its faults are reported.
pub const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);
/// How long a kernel may take to notice that it must stop.
pub const PATIENCE_FOR_STOP: Duration = Duration::from_secs(1);

/// For how many warp instructions a sign of waiting must last before a kernel gives way.
struct Patience {
    first: u64,
    /// Once it has given way, each call of the host's costs it only a short turn.
    later: u64,
}

const ON_HOST_FLAG: Patience = Patience { first: 1 << 20, later: 1 << 14 };
/// Flags in device memory are mostly the kernel's own.
const ON_DEVICE_FLAG: Patience = Patience { first: 1 << 22, later: 1 << 14 };
/// It may poll by plain loads.
const WITHOUT_EFFECT: Patience = Patience { first: 1 << 26, later: 1 << 22 };
/// It may wait in a way that looks like work.
const WITHOUT_END: Patience = Patience { first: 1 << 29, later: 1 << 29 };

/// Where a polled word lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PolledWord {
    Device,
    Host,
}

/// Whether a kernel that is only suspected of waiting should let others go on. `turn` is the number of its warp
/// instructions since it last did, if it has.
pub fn should_give_way(suspicion: &Suspicion, flag: Option<PolledWord>, turn: Option<u64>) -> bool {
    let outlasts = |sign: u64, patience: Patience| match turn {
        None => sign >= patience.first,
        Some(turn) => sign.min(turn) >= patience.later,
    };
    let on_flag = flag.map(|flag| if flag == PolledWord::Host { ON_HOST_FLAG } else { ON_DEVICE_FLAG });
    on_flag.is_some_and(|patience| outlasts(suspicion.unchanged_for, patience))
        || outlasts(suspicion.quiet_for, WITHOUT_EFFECT)
        || outlasts(suspicion.unfinished_for, WITHOUT_END)
}

/// Whether a kernel that gave way, and could go on, has left the host enough room.
pub(super) fn has_been_courteous(state: &QueueState, outside: &dyn Surroundings) -> bool {
    state.blocked_threads() > 0 || state.held_back == 0 && outside.now() >= state.host_left_at + COURTESY
}

pub(super) fn waits_for_callback(state: &QueueState, outside: &dyn Surroundings) -> bool {
    state.callbacks > 0 && outside.now() < state.callback_started + CALLBACK_PATIENCE
}

/// Nobody will end the kernels' waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadlock {
    /// The time that the program's other threads were given. None if it has no others, and then this is certain.
    pub grace: Option<Duration>,
}

pub(super) fn deadlock(state: &mut QueueState, flag: PolledWord, outside: &dyn Surroundings) -> Option<Deadlock> {
    if !state.is_stuck() {
        return None;
    }
    if outside.host_threads().is_some_and(|threads| threads <= state.blocked_threads()) {
        return Some(Deadlock { grace: None });
    }
    let now = outside.now();
    let grace = if flag == PolledWord::Host { GRACE_FOR_FLAG } else { GRACE_FOR_WORK };
    (now >= *state.stuck_since.get_or_insert(now) + grace).then_some(Deadlock { grace: Some(grace) })
}

/// All that the policy knows of the world beyond the queue.
pub trait Surroundings: Send + Sync {
    /// Since any fixed moment.
    fn now(&self) -> Duration;

    /// How many threads the program has at most, if that can be told.
    fn host_threads(&self) -> Option<u64>;
}

/// The real one.
pub struct RealSurroundings(Instant);

impl Default for RealSurroundings {
    fn default() -> RealSurroundings {
        RealSurroundings(Instant::now())
    }
}

impl Surroundings for RealSurroundings {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn host_threads(&self) -> Option<u64> {
        OwnThread::others(|| {
            let status = std::fs::read("/proc/self/status").ok()?;
            let status = String::from_utf8_lossy(&status);
            status.lines().find_map(|line| line.strip_prefix("Threads:"))?.trim().parse().ok()
        })
    }
}
