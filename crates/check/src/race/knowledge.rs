//! What a thread has learnt of other threads' accesses, and what a word of memory passes on to those who read it.

use ir::Scope;
use rustc_hash::FxHashMap;

use super::clock::Clock;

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
        let mut both = Knowledge::default();
        for level in 0..3 {
            let repeats = level > 0 && [self, other].iter().all(|side| side.0[level] == side.0[level - 1]);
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
    words: FxHashMap<u64, Knowledge>,
    /// Stands for the words that there was no room for. Every reader gets it, which can only hide races.
    overflow: Knowledge,
}

impl Releases {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.overflow.is_empty()
    }

    pub fn add(&mut self, word: u64, released: &Knowledge) {
        if released.is_empty() {
            return;
        }
        if self.words.len() == MOST_WORDS {
            self.overflow = self.words.drain().fold(self.overflow.clone(), |all, (_, held)| all.join(&held));
        }
        let held = self.words.entry(word).or_default();
        *held = held.join(released);
    }

    pub fn overwrite(&mut self, word: u64) {
        self.words.remove(&word);
    }

    pub fn get(&self, word: u64) -> Knowledge {
        self.words.get(&word).map_or_else(|| self.overflow.clone(), |held| held.join(&self.overflow))
    }
}
