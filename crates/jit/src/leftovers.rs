//! What becomes of the kernels that a program is too short to have compiled.
//!
//! Left alone, they would be interpreted in every run. So the first run notes which would have gained. A program that
//! is run twice is taken to be run often, and the second run waits at its end until they are in the cache.

use std::time::{Duration, Instant};

use engine::native::Listing;

use crate::Jit;
use crate::notes::CompileStatus;

/// Machine code saves more than it takes to load, if a kernel runs this many warp instructions and the second number
/// more for each step.
const WORTH_LOADING: (u64, u64) = (20_000, 200);
/// Such kernels must have run this many together, which is some milliseconds.
const WORTH_WAITING: u64 = 1_000_000;
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// More would hardly be done by then.
const MOST_STEPS: usize = 1000;

fn is_worth_loading(listing: &Listing) -> bool {
    listing.executed() >= WORTH_LOADING.0 + WORTH_LOADING.1 * listing.steps() as u64
}

impl Jit {
    pub(crate) fn settle(&self, launched: Vec<Listing>) {
        let (compiled, missed): (Vec<_>, Vec<_>) =
            launched.into_iter().filter(is_worth_loading).partition(Listing::is_installed);
        let is_worth_waiting = missed.iter().map(Listing::executed).sum::<u64>() >= WORTH_WAITING;
        let mut missed_again = Vec::new();
        let mut notes = self.store.notes();
        compiled.iter().for_each(|listing| notes.set(listing, Some(CompileStatus::Cached)));
        for listing in missed.into_iter().filter(|listing| is_worth_waiting && listing.steps() <= MOST_STEPS) {
            match notes.standing(&listing) {
                None => notes.set(&listing, Some(CompileStatus::Missed)),
                Some(CompileStatus::Missed) => {
                    notes.set(&listing, Some(CompileStatus::Abandoned));
                    missed_again.push(listing);
                }
                Some(CompileStatus::Abandoned | CompileStatus::Cached) => {}
            }
        }
        drop(notes);
        self.wait_for(missed_again);
    }

    fn wait_for(&self, listings: Vec<Listing>) {
        let end = Instant::now() + LONGEST_WAIT;
        // The last to be submitted is the first to be done.
        let outcomes: Vec<_> = listings.into_iter().rev().map(|listing| self.compile_at_once(listing)).collect();
        for outcome in outcomes {
            // Nobody needs the code now, so a failure is not worth a word.
            _ = outcome.recv_timeout(end.saturating_duration_since(Instant::now()));
        }
    }
}
