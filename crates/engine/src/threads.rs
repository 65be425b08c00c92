//! Tells Warpglass's threads from the program's, by counting.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static STARTED: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// Held by each of Warpglass's own threads while it runs.
pub struct OwnThread(());

impl OwnThread {
    #[must_use]
    pub fn enter() -> OwnThread {
        STARTED.fetch_add(1, SeqCst);
        OwnThread(())
    }

    /// How many of the process's threads are not ours, at most, given a way to count them all.
    pub fn others(count_all: impl FnOnce() -> Option<u64>) -> Option<u64> {
        // In this order, one of ours that starts or ends meanwhile can only make the answer larger.
        let started = STARTED.load(SeqCst);
        let all = count_all()?;
        (all + ENDED.load(SeqCst)).checked_sub(started)
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        ENDED.fetch_add(1, SeqCst);
    }
}
