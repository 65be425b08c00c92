//! Atomics whose results are dropped, put off and then applied in the order of their clusters.
//!
//! So a sum of floats has the same bits on any number of CPU threads, and those threads do not fight over a histogram.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use ir::{Arith, Atomic, Type};

use crate::atomic::combine;
use crate::sync::lock;

/// A CPU thread waits for the earlier clusters once it has this many, or once four times as many are waiting.
const MOST_UPDATES: usize = 1 << 19;

/// Those of some clusters, in order.
#[derive(Default)]
pub struct Updates {
    /// What the next so many do, and to elements of how many bytes.
    kinds: Vec<(Atomic, u8, usize)>,
    all: Vec<Update>,
}

struct Update {
    element: *mut u8,
    operand: u64,
}

// SAFETY: any CPU thread may use a region's bytes, until its launch ends.
unsafe impl Send for Update {}

impl Updates {
    /// # Safety
    /// Each element must have these `bytes` in a region that may be written, and be aligned to them.
    #[inline(always)]
    pub unsafe fn extend(&mut self, atomic: Atomic, bytes: u8, updates: impl Iterator<Item = (*mut u8, u64)>) {
        let before = self.all.len();
        self.all.extend(updates.map(|(element, operand)| Update { element, operand }));
        let added = self.all.len() - before;
        match self.kinds.last_mut() {
            Some((last, width, count)) if (*last, *width) == (atomic, bytes) => *count += added,
            _ => self.kinds.push((atomic, bytes, added)),
        }
    }

    pub fn are_many(&self) -> bool {
        self.all.len() >= MOST_UPDATES
    }

    fn apply(&mut self) {
        let mut rest = &self.all[..];
        for (atomic, bytes, count) in self.kinds.drain(..) {
            let updates = rest.split_off(..count).expect("the kinds count all updates");
            let combined = |old, operand| combine(atomic, old, operand);
            match (atomic, bytes) {
                (Atomic::Combine(Arith::Add(Type::B32)), 4) => apply::<4>(updates, u64::wrapping_add),
                (_, 2) => apply::<2>(updates, combined),
                (_, 4) => apply::<4>(updates, combined),
                _ => apply::<8>(updates, combined),
            }
        }
        self.all.clear();
    }
}

#[inline(always)]
fn apply<const BYTES: usize>(updates: &[Update], combine: impl Fn(u64, u64) -> u64) {
    for &Update { element, operand } in updates {
        let mut old = [0; 8];
        // SAFETY: as `extend` demands. One CPU thread at a time applies updates, and an attempt in which anything else
        // touches their bytes is undone.
        unsafe {
            element.copy_to_nonoverlapping(old.as_mut_ptr(), BYTES);
            element.copy_from_nonoverlapping(combine(u64::from_le_bytes(old), operand).to_le_bytes().as_ptr(), BYTES);
        }
    }
}

/// Puts the updates of a launch in order.
#[derive(Default)]
pub struct Sequencer {
    state: Mutex<UpdatesState>,
    has_moved_on: Condvar,
}

#[derive(Default)]
struct UpdatesState {
    /// The updates of all clusters before this one have been applied.
    next: u64,
    /// By their first cluster, with the one after their last.
    waiting: BTreeMap<u64, (u64, Updates)>,
    waiting_updates: usize,
    sleepers: u32,
    is_abandoned: bool,
    /// Empty, and with room.
    spare: Vec<Updates>,
}

impl Sequencer {
    fn state(&self) -> MutexGuard<'_, UpdatesState> {
        lock(&self.state)
    }

    /// Takes the updates of clusters that have finished.
    pub fn hand_in(&self, clusters: Range<u64>, updates: &mut Updates) {
        let mut state = self.state();
        if state.next != clusters.start && (updates.all.is_empty() || state.waiting_updates < 4 * MOST_UPDATES) {
            state.waiting_updates += updates.all.len();
            let spare = state.spare.pop().unwrap_or_default();
            state.waiting.insert(clusters.start, (clusters.end, std::mem::replace(updates, spare)));
            return;
        }
        drop(state);
        if !self.apply_in_order(clusters.start, updates) {
            return;
        }
        let mut next = clusters.end;
        let mut state = self.state();
        while let Some((end, mut later)) = state.waiting.remove(&next) {
            state.waiting_updates -= later.all.len();
            drop(state);
            later.apply();
            next = end;
            state = self.state();
            state.spare.push(later);
        }
        state.next = next;
        if state.sleepers > 0 {
            self.has_moved_on.notify_all();
        }
    }

    /// Waits until those of all clusters before `first` have been applied. False if they never will be.
    pub fn apply_in_order(&self, first: u64, updates: &mut Updates) -> bool {
        let mut state = self.state();
        state.sleepers += 1;
        let must_wait = |state: &mut UpdatesState| state.next != first && !state.is_abandoned;
        state = self.has_moved_on.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        let is_next = state.next == first;
        drop(state);
        if is_next {
            updates.apply();
        }
        is_next
    }

    pub fn abandon(&self) {
        self.state().is_abandoned = true;
        self.has_moved_on.notify_all();
    }
}
