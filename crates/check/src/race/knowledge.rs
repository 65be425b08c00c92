//! What a thread has learnt of other threads' accesses, and what a word of memory passes on to those who read it.

use std::num::NonZeroU64;

use ir::Scope;
use rustc_hash::FxHashMap;

use super::clock::{Clock, Edition};

/// How far an access has been made visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// Only to those who meet its thread at a barrier.
    Unfenced,
    Block,
    Device,
}

impl Visibility {
    /// A cluster has one block, and the detector does not look beyond the device.
    pub fn of(scope: Scope) -> Visibility {
        if scope <= Scope::Cluster { Visibility::Block } else { Visibility::Device }
    }
}

/// For each [`Visibility`], the known accesses that have at least that. So each clock includes the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Knowledge([Clock; 3]);

impl Knowledge {
    pub fn of(clock: &Clock, visibility: Visibility) -> Knowledge {
        Knowledge([0, 1, 2].map(|level| if level <= visibility as usize { clock.clone() } else { Clock::default() }))
    }

    /// The accesses that are ordered before the thread's next.
    pub fn past(&self) -> &Clock {
        &self.0[0]
    }

    pub fn is_empty(&self) -> bool {
        self.past().is_empty()
    }

    /// Leaves out the accesses that are less visible.
    pub fn only(&self, visibility: Visibility) -> Knowledge {
        Knowledge([0, 1, 2].map(|level| self.0[level.max(visibility as usize)].clone()))
    }

    /// After a fence, which makes visible the thread's past and `more`.
    pub fn fenced(&self, more: &Clock, visibility: Visibility) -> Knowledge {
        let mut fenced = self.clone();
        fenced.0[..=visibility as usize].fill(self.past().join(more));
        fenced
    }

    pub fn join(&self, other: &Knowledge) -> Knowledge {
        self.join_as(other, None)
    }

    /// The edition is for the first clock, and for those that equal it.
    fn join_as(&self, other: &Knowledge, edition: Option<Edition>) -> Knowledge {
        let mut both = Knowledge([self.0[0].join_as(&other.0[0], edition), Clock::default(), Clock::default()]);
        for level in 1..3 {
            let repeats = [self, other].iter().all(|side| side.0[level] == side.0[level - 1]);
            both.0[level] = if repeats { both.0[level - 1].clone() } else { self.0[level].join(&other.0[level]) };
        }
        both
    }
}

/// A kernel with a lock or a flag for each element must not need a clock for each.
const MOST_WORDS: usize = 1 << 15;

/// What strong writes have released, by the word that they wrote. Any word may turn out to be a flag or a lock.
#[derive(Default)]
pub struct Releases {
    /// Each with the series of its editions.
    words: FxHashMap<u64, (Knowledge, NonZeroU64)>,
    /// There were too many words, and now they all count as one. That can only hide races.
    are_merged: bool,
}

fn next(count: &mut u64) -> NonZeroU64 {
    *count += 1;
    NonZeroU64::MIN.saturating_add(*count)
}

impl Releases {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn are_merged(&self) -> bool {
        self.are_merged
    }

    fn key(&self, word: u64) -> u64 {
        if self.are_merged { 0 } else { word }
    }

    /// `count` goes up with each release of the launch.
    pub fn add(&mut self, word: u64, released: &Knowledge, count: &mut u64) {
        if released.is_empty() {
            return;
        }
        if self.words.len() == MOST_WORDS {
            self.merge(count);
        }
        let fresh_series = next(count);
        let (held, series) = self.words.entry(self.key(word)).or_insert((Knowledge::default(), fresh_series));
        *held = released.join_as(held, Some(Edition { series: *series, number: *count }));
    }

    pub fn merge(&mut self, count: &mut u64) {
        if !std::mem::replace(&mut self.are_merged, true) {
            let words = std::mem::take(&mut self.words).into_values();
            self.words.insert(0, (words.fold(Knowledge::default(), |all, (held, _)| held.join(&all)), next(count)));
        }
    }

    pub fn overwrite(&mut self, word: u64) {
        if !self.are_merged {
            self.words.remove(&word);
        }
    }

    pub fn get(&self, word: u64) -> Option<&Knowledge> {
        self.words.get(&self.key(word)).map(|(held, _)| held)
    }
}
