//! The shadows of memory, one for each aligned word of four bytes.

use std::ops::Range;

use engine::{Lanes, Request, WARP};

use super::shadow::{FRESH, GAP, SET, UnsetShadow, is_plain};

/// Some memory's shadows. Words are numbered from the start of that memory; only in local memory does the lane matter.
pub trait ShadowCells {
    fn get(&self, word: u64, lane: usize) -> UnsetShadow;

    fn put(&mut self, word: u64, lane: usize, shadow: UnsetShadow);

    /// Whether every word that the lanes touch is wholly set. The memory starts at address `start`.
    fn are_set(&self, request: &Request<'_>, lanes: Lanes, start: u64) -> bool {
        each_word_is_set(self, request, lanes, start)
    }

    /// Sets the bytes of a request that writes whole words, or is dense and not local.
    fn set(&mut self, request: &Request<'_>, lanes: Lanes, start: u64) {
        set_each_word(self, request, lanes, start);
    }
}

/// The words that one lane touches.
#[inline]
pub fn words_of(request: &Request<'_>, lane: usize, start: u64) -> Range<u64> {
    let first = (request.addresses[lane] - start) / 4;
    first..first + u64::from(request.access.bytes().div_ceil(4))
}

/// The bytes from the first that any lane touches to the last.
#[inline]
pub fn byte_span(request: &Request<'_>, start: u64) -> Range<u64> {
    request.spread.lowest - start..request.spread.highest - start + u64::from(request.access.bytes())
}

#[inline]
pub fn word_span(request: &Request<'_>, start: u64) -> Range<u64> {
    let bytes = byte_span(request, start);
    bytes.start / 4..bytes.end.div_ceil(4)
}

#[inline]
pub fn each_word_is_set<C: ShadowCells + ?Sized>(cells: &C, request: &Request<'_>, lanes: Lanes, start: u64) -> bool {
    lanes.into_iter().all(|lane| words_of(request, lane, start).all(|word| cells.get(word, lane) == SET))
}

#[inline]
pub fn set_each_word<C: ShadowCells + ?Sized>(cells: &mut C, request: &Request<'_>, lanes: Lanes, start: u64) {
    for lane in lanes {
        words_of(request, lane, start).for_each(|word| cells.put(word, lane, SET));
    }
}

/// Consecutive words, with a count of those that are not wholly set. Words beyond its end are set.
#[derive(Clone, Default)]
pub struct ShadowWords {
    shadows: Vec<UnsetShadow>,
    unset: usize,
}

impl ShadowWords {
    pub fn filled(count: usize, shadow: UnsetShadow) -> ShadowWords {
        ShadowWords { shadows: vec![shadow; count], unset: if shadow == SET { 0 } else { count } }
    }

    #[inline]
    pub fn is_wholly_set(&self) -> bool {
        self.unset == 0
    }

    pub fn are_all_set(&self, bytes: Range<u64>) -> bool {
        let words = self.shadows.iter().take(bytes.end.div_ceil(4) as usize).skip(bytes.start as usize / 4);
        self.is_wholly_set() || words.fold(SET, |any, shadow| any | shadow) == SET
    }

    /// Makes bytes never written, or set. A word that is partly covered forgets any record, and is otherwise set.
    pub fn mark(&mut self, bytes: Range<u64>, is_fresh: bool) {
        let start = bytes.start;
        let end = bytes.end.min(4 * self.shadows.len() as u64);
        if start >= end {
            return;
        }
        for word in [start / 4, (end - 1) / 4].into_iter().filter(|_| !(start | end).is_multiple_of(4)) {
            let below = |limit: u64| (1 << limit.saturating_sub(4 * word).min(4)) - 1;
            let covered = below(end) & !below(start);
            let old = self.get(word, 0);
            let others = if is_plain(old) { old & !covered } else { SET };
            self.put(word, 0, if is_fresh { others | covered } else { others });
        }
        if let Some(whole) = self.shadows.get_mut(start.div_ceil(4) as usize..(end / 4) as usize) {
            self.unset -= whole.iter().filter(|&&shadow| shadow != SET).count();
            self.unset += if is_fresh { whole.len() } else { 0 };
            whole.fill(if is_fresh { FRESH } else { SET });
        }
    }
}

impl ShadowCells for ShadowWords {
    #[inline]
    fn get(&self, word: u64, _: usize) -> UnsetShadow {
        self.shadows.get(word as usize).copied().unwrap_or(SET)
    }

    #[inline]
    fn put(&mut self, word: u64, _: usize, shadow: UnsetShadow) {
        if let Some(cell) = self.shadows.get_mut(word as usize) {
            self.unset = self.unset + usize::from(shadow != SET) - usize::from(*cell != SET);
            *cell = shadow;
        }
    }

    #[inline]
    fn are_set(&self, request: &Request<'_>, lanes: Lanes, start: u64) -> bool {
        /// Up to here, scanning all words in between is quicker than asking for each lane.
        const SHORT_SPAN: usize = 4 * WARP;
        let span = word_span(request, start);
        let between = self.shadows.get(span.start as usize..span.end as usize).filter(|span| span.len() <= SHORT_SPAN);
        self.is_wholly_set()
            || between.is_some_and(|shadows| shadows.iter().fold(SET, |any, shadow| any | shadow) == SET)
            || each_word_is_set(self, request, lanes, start)
    }

    #[inline]
    fn set(&mut self, request: &Request<'_>, lanes: Lanes, start: u64) {
        if request.spread.is_dense && !self.is_wholly_set() {
            self.mark(byte_span(request, start), false);
        } else if !self.is_wholly_set() {
            set_each_word(self, request, lanes, start);
        }
    }
}

/// The local memory of one warp. Words beyond its end are set.
#[derive(Default)]
pub struct LocalShadows(Vec<[UnsetShadow; WARP]>);

impl LocalShadows {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The shadow that these lanes have in a word, if all have the same.
    #[inline]
    pub fn common(&self, word: u64, lanes: Lanes) -> Option<UnsetShadow> {
        let row = self.0.get(word as usize)?;
        let first = row[lanes.first()];
        (lanes - Lanes::matching(|lane| row[lane] == first)).is_empty().then_some(first)
    }

    /// Whether any lane touches a word between two variables.
    #[inline]
    pub fn meet_gap(&self, request: &Request<'_>, lanes: Lanes) -> bool {
        let meets = |lane| words_of(request, lane, 0).any(|word| self.get(word, lane) == GAP);
        !self.are_set(request, lanes, 0) && lanes.into_iter().any(meets)
    }

    #[inline]
    pub fn fill(&mut self, words: Range<u32>, lanes: Lanes, shadow: UnsetShadow) {
        if words.is_empty() || shadow == SET && self.0.len() <= words.start as usize {
            return;
        }
        if shadow != SET && self.0.len() < words.end as usize {
            self.0.resize(words.end as usize, [SET; WARP]);
        }
        let kept: [UnsetShadow; WARP] =
            std::array::from_fn(|lane| if lanes.contains(lane) { 0 } else { UnsetShadow::MAX });
        for row in self.0.iter_mut().take(words.end as usize).skip(words.start as usize) {
            row.iter_mut().zip(kept).for_each(|(cell, kept)| *cell = *cell & kept | shadow & !kept);
        }
    }
}

impl ShadowCells for LocalShadows {
    #[inline]
    fn get(&self, word: u64, lane: usize) -> UnsetShadow {
        self.0.get(word as usize).map_or(SET, |row| row[lane % WARP])
    }

    #[inline]
    fn put(&mut self, word: u64, lane: usize, shadow: UnsetShadow) {
        if shadow != SET && self.0.len() <= word as usize {
            self.0.resize(word as usize + 1, [SET; WARP]);
        }
        self.0.get_mut(word as usize).into_iter().for_each(|row| row[lane % WARP] = shadow);
    }

    #[inline]
    fn are_set(&self, request: &Request<'_>, lanes: Lanes, start: u64) -> bool {
        let span = word_span(request, start);
        if span.start >= self.0.len() as u64 {
            return true;
        }
        if request.spread.lowest != request.spread.highest {
            return each_word_is_set(self, request, lanes, start);
        }
        let mut rows = self.0.iter().take(span.end as usize).skip(span.start as usize);
        rows.all(|row| *row == [SET; WARP] || (Lanes::matching(|lane| row[lane] != SET) & lanes).is_empty())
    }

    #[inline]
    fn set(&mut self, request: &Request<'_>, lanes: Lanes, start: u64) {
        if request.spread.lowest == request.spread.highest {
            let span = word_span(request, start);
            self.fill(span.start as u32..span.end as u32, lanes, SET);
        } else {
            set_each_word(self, request, lanes, start);
        }
    }
}
