//! The shadows of one allocation. A page that is wholly set, or was never written, costs next to nothing.

use std::ops::Range;

use engine::{Lanes, Request};
use rustc_hash::FxHashMap;

use crate::unset::cells::{ShadowCells, ShadowWords, byte_span, each_word_is_set, set_each_word, word_span};
use crate::unset::shadow::{FRESH, SET, UnsetShadow, is_plain};

const PAGE_BYTES: u64 = 4096;
const PAGE_WORDS: u64 = PAGE_BYTES / 4;

pub struct UnsetPages {
    size: u64,
    /// [`SET`] or [`FRESH`]: the shadow of every word in the pages that are not listed.
    rest: UnsetShadow,
    listed: FxHashMap<u64, ShadowWords>,
    /// The pages, listed or not, that are not wholly set.
    unset: u64,
}

impl UnsetPages {
    /// `rest` is [`SET`] or [`FRESH`].
    pub fn filled(size: u64, rest: UnsetShadow) -> UnsetPages {
        let unset = if rest == SET { 0 } else { size.div_ceil(PAGE_BYTES) };
        UnsetPages { size, rest, listed: FxHashMap::default(), unset }
    }

    pub fn is_wholly_set(&self) -> bool {
        self.unset == 0
    }

    /// See [`ShadowWords::mark`].
    pub fn mark(&mut self, bytes: Range<u64>, is_fresh: bool) {
        if bytes == (0..self.size) {
            *self = UnsetPages::filled(self.size, if is_fresh { FRESH } else { SET });
            return;
        }
        for (page, part) in parts(bytes) {
            match self.uniform(page) {
                Some(shadow) if shadow == if is_fresh { FRESH } else { SET } => {}
                // The last page is left to `change`, which knows what to do once all are set.
                Some(FRESH) if part == (0..PAGE_BYTES) && self.unset > 1 => {
                    self.listed.insert(page, ShadowWords::default());
                    self.unset -= 1;
                }
                _ => self.change(page, |words| words.mark(part, is_fresh)),
            }
        }
    }

    /// The runs of bytes that were never written, with [`FRESH`], and the words that have a record, in order.
    pub fn unset_runs(&self, bytes: Range<u64>) -> Vec<(Range<u64>, UnsetShadow)> {
        let mut runs: Vec<(Range<u64>, UnsetShadow)> = Vec::new();
        let mut add = |run: Range<u64>, shadow| match runs.last_mut() {
            Some((last, FRESH)) if shadow == FRESH && last.end == run.start => last.end = run.end,
            _ => runs.push((run, shadow)),
        };
        for (page, part) in parts(bytes.clone()).take_while(|_| !self.is_wholly_set()) {
            let part = page * PAGE_BYTES + part.start..page * PAGE_BYTES + part.end;
            match self.uniform(page) {
                Some(SET) => {}
                Some(_) => add(part, FRESH),
                None => {
                    for word in part.start / 4..part.end.div_ceil(4) {
                        let shadow = self.get(word, 0);
                        let start = 4 * word;
                        if is_plain(shadow) {
                            let fresh = (start..start + 4).filter(|at| shadow >> (at % 4) & 1 != 0);
                            fresh.filter(|at| part.contains(at)).for_each(|at| add(at..at + 1, FRESH));
                        } else if part.start <= start && start + 4 <= part.end {
                            add(start..start + 4, shadow);
                        }
                    }
                }
            }
        }
        runs
    }

    /// The shadow of all of a page's words, unless it keeps one for each.
    #[inline]
    fn uniform(&self, page: u64) -> Option<UnsetShadow> {
        self.listed.get(&page).map_or(Some(self.rest), |words| words.is_wholly_set().then_some(SET))
    }

    #[inline]
    fn change(&mut self, page: u64, change: impl FnOnce(&mut ShadowWords)) {
        let bytes = self.size.saturating_sub(page * PAGE_BYTES).min(PAGE_BYTES);
        let expanded = |shadow| {
            let mut words = ShadowWords::filled(bytes.div_ceil(4) as usize, shadow);
            words.mark(bytes..PAGE_BYTES, false);
            words
        };
        let words = self.listed.entry(page).or_insert_with(|| expanded(self.rest));
        let was_set = words.is_wholly_set();
        if was_set {
            *words = expanded(SET);
        }
        change(words);
        let is_set = words.is_wholly_set();
        if is_set {
            *words = ShadowWords::default();
        }
        self.unset = self.unset + u64::from(was_set) - u64::from(is_set);
        if self.unset == 0 {
            *self = UnsetPages::filled(self.size, SET);
        }
    }
}

/// Each page that `bytes` touch, and their offsets in it.
fn parts(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    (bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)).filter_map(move |page| {
        let start = page * PAGE_BYTES;
        let part = bytes.start.max(start) - start..bytes.end.min(start + PAGE_BYTES) - start;
        (!part.is_empty()).then_some((page, part))
    })
}

impl ShadowCells for UnsetPages {
    #[inline]
    fn get(&self, word: u64, _: usize) -> UnsetShadow {
        self.listed.get(&(word / PAGE_WORDS)).map_or(self.rest, |words| words.get(word % PAGE_WORDS, 0))
    }

    #[inline]
    fn put(&mut self, word: u64, _: usize, shadow: UnsetShadow) {
        if self.get(word, 0) != shadow {
            self.change(word / PAGE_WORDS, |words| words.put(word % PAGE_WORDS, 0, shadow));
        }
    }

    fn are_set(&self, request: &Request<'_>, lanes: Lanes, start: u64) -> bool {
        let span = word_span(request, start);
        let page = span.start / PAGE_WORDS;
        if (span.end - 1) / PAGE_WORDS != page {
            return each_word_is_set(self, request, lanes, start);
        }
        let listed = self.listed.get(&page);
        listed.map_or(self.rest == SET, |words| words.are_set(request, lanes, start + page * PAGE_BYTES))
    }

    fn set(&mut self, request: &Request<'_>, lanes: Lanes, start: u64) {
        if request.spread.is_dense {
            self.mark(byte_span(request, start), false);
        } else {
            set_each_word(self, request, lanes, start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_written_bytes_are_tracked_exactly() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..60 {
            let size = random.u64(1..20_000);
            let mut pages = UnsetPages::filled(size, FRESH);
            let mut fresh = vec![true; size as usize];
            for _ in 0..10 {
                let start = random.u64(..size);
                let longest = [4, 100, 12_000][random.usize(..3)];
                let end = size.min(start + random.u64(..longest));
                let is_fresh = random.u8(..4) == 0;
                pages.mark(start..end, is_fresh);
                fresh[start as usize..end as usize].fill(is_fresh);
            }
            let found = pages.unset_runs(0..size).into_iter().flat_map(|(run, _)| run);
            assert!(found.eq((0..size).filter(|&at| fresh[at as usize])));
        }
    }

    #[test]
    fn memory_that_is_set_piece_by_piece_ends_up_costing_nothing() {
        let mut pages = UnsetPages::filled(10_001, FRESH);
        (0..10_001).rev().for_each(|at| pages.mark(at..at + 1, false));
        assert!(pages.is_wholly_set() && pages.listed.is_empty());
    }
}
