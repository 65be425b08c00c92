//! Gets a new CPU thread onto a core of its own.
//!
//! Linux may queue a new thread behind its busy parent, and take ten milliseconds to notice that another core is idle.
//! That is longer than many launches.

use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core(usize);

impl Core {
    pub fn current() -> Core {
        Core(sched_getcpu())
    }

    /// Moves the calling thread off this core, if it is there and may use another. It stays free to come back.
    pub fn leave(self) {
        if Core::current() != self {
            return;
        }
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let mut others = allowed;
        others.unset(self.0);
        // An empty set is refused.
        if sched_setaffinity(None, &others).is_ok() {
            _ = sched_setaffinity(None, &allowed);
        }
    }
}

#[cfg(test)]
mod tests {
    use rustix::thread::CpuSet;

    use super::*;

    #[test]
    fn a_thread_that_leaves_a_core_may_still_use_all_that_it_could() {
        let allowed = sched_getaffinity(None).unwrap();
        Core::current().leave();
        assert_eq!(sched_getaffinity(None).unwrap(), allowed);
    }

    #[test]
    fn a_pinned_thread_stays_where_it_is() {
        let pinned = std::thread::spawn(|| {
            let core = Core::current();
            let mut only = CpuSet::new();
            only.set(core.0);
            sched_setaffinity(None, &only).unwrap();
            core.leave();
            assert_eq!((Core::current(), sched_getaffinity(None).unwrap()), (core, only));
        });
        pinned.join().unwrap();
    }
}
