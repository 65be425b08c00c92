//! One finding for each bug, however many threads meet it.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use report::Finding;
use rustc_hash::FxHashMap;

/// Findings in the order in which they were first met. `Key` says cheaply what counts as the same bug.
pub struct FindingTally<Key> {
    positions: FxHashMap<Key, usize>,
    findings: Vec<Finding>,
}

impl<Key> Default for FindingTally<Key> {
    fn default() -> Self {
        FindingTally { positions: FxHashMap::default(), findings: Vec::new() }
    }
}

impl<Key: Hash + Eq> FindingTally<Key> {
    /// Counts occurrences. Only the first for each key is worded.
    pub fn add(&mut self, key: Key, count: u64, word: impl FnOnce() -> Finding) -> &mut Finding {
        let position = match self.positions.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                self.findings.push(word().times(0));
                *place.insert(self.findings.len() - 1)
            }
        };
        self.findings[position].count += count;
        &mut self.findings[position]
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    /// Hands the findings over, and starts afresh.
    pub fn take(&mut self) -> Vec<Finding> {
        std::mem::take(self).findings
    }
}
