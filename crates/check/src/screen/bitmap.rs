//! A set of granules that all CPU threads add to. Parts that nobody touches cost next to nothing.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use engine::{Lanes, WARP, each_lane};

/// The granules of one word, which is called their *line*.
pub const LINE: u64 = 32;
pub const CHUNK_LINES: usize = 2048;

pub struct Bitmap {
    lines: usize,
    chunks: Box<[OnceLock<Box<[AtomicU32]>>]>,
}

/// Each line of some granules, with their bits in it.
#[inline(always)]
pub fn lines_of(mut granules: Range<u64>) -> impl Iterator<Item = (usize, u32)> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let first = Some(granules.start).filter(|&first| first < granules.end)?;
            let count = (granules.end - first).min(LINE - first % LINE);
            granules.start += count;
            Some(((first / LINE) as usize, u32::MAX >> (LINE - count) << (first % LINE)))
        },
    )
}

impl Bitmap {
    pub fn new(lines: usize) -> Bitmap {
        Bitmap { lines, chunks: (0..lines.div_ceil(CHUNK_LINES)).map(|_| OnceLock::new()).collect() }
    }

    #[inline(always)]
    pub fn word(&self, line: usize) -> &AtomicU32 {
        let number = line / CHUNK_LINES;
        match self.chunk(number) {
            Some(chunk) => &chunk[line % CHUNK_LINES],
            None => &self.new_chunk(number)[line % CHUNK_LINES],
        }
    }

    #[cold]
    #[inline(never)]
    fn new_chunk(&self, number: usize) -> &[AtomicU32] {
        let lines = CHUNK_LINES.min(self.lines - number * CHUNK_LINES);
        self.chunks[number].get_or_init(|| (0..lines).map(|_| AtomicU32::new(0)).collect())
    }

    /// It only reads a word that has the bits already, so that the CPU threads can share its cache line.
    #[inline(always)]
    pub fn add(&self, line: usize, bits: u32) {
        let word = self.word(line);
        if word.load(Ordering::Relaxed) & bits != bits {
            word.fetch_or(bits, Ordering::Relaxed);
        }
    }

    /// Adds `count` granules from each lane's on, which lie in one line.
    #[inline(always)]
    pub fn add_by_lane(&self, granules: &[u64; WARP], lanes: Lanes, count: u32) {
        let line = |lane: usize| (granules[lane] / LINE) as usize;
        let bits = each_lane(|lane| u32::MAX >> (u32::BITS - count) << (granules[lane] % LINE));
        // An atomic waits for its word, but loads do so side by side.
        let mut lacking = Lanes::NONE;
        for lane in lanes {
            lacking.0 |= u32::from(bits[lane] & !self.word(line(lane)).load(Ordering::Relaxed) != 0) << lane;
        }
        let mut pending = 0;
        let mut rest = lacking;
        for lane in lacking {
            rest -= Lanes::only(lane);
            pending |= bits[lane];
            if rest.is_empty() || line(rest.first()) != line(lane) {
                self.word(line(lane)).fetch_or(std::mem::take(&mut pending), Ordering::Relaxed);
            }
        }
    }

    #[inline(always)]
    pub fn chunk(&self, number: usize) -> Option<&[AtomicU32]> {
        self.chunks[number].get().map(|chunk| &**chunk)
    }

    pub fn overlaps(&self, other: &Bitmap) -> bool {
        let shares_a_bit =
            |(a, b): (&AtomicU32, &AtomicU32)| a.load(Ordering::Relaxed) & b.load(Ordering::Relaxed) != 0;
        let mut pairs = (0..self.chunks.len()).filter_map(|number| self.chunk(number).zip(other.chunk(number)));
        pairs.any(|(own, others)| own.iter().zip(others).any(shares_a_bit))
    }

    /// Its granules, in order and in runs that lie apart.
    pub fn each_run(&self, mut visit: impl FnMut(Range<u64>)) {
        let mut run = 0..0;
        for (number, chunk) in (0..self.chunks.len()).filter_map(|number| Some((number, self.chunk(number)?))) {
            for (line, word) in ((number * CHUNK_LINES) as u64..).zip(chunk) {
                let mut bits = word.load(Ordering::Relaxed);
                while bits != 0 {
                    let skipped = bits.trailing_zeros();
                    let count = (bits >> skipped).trailing_ones();
                    let start = line * LINE + u64::from(skipped);
                    if start != run.end {
                        Some(std::mem::replace(&mut run, start..start)).filter(|run| !run.is_empty()).map(&mut visit);
                    }
                    run.end += u64::from(count);
                    bits &= u32::MAX.unbounded_shl(skipped + count);
                }
            }
        }
        if !run.is_empty() {
            visit(run);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edge = CHUNK_LINES as u64 * LINE;
        for _ in 0..200 {
            let [(a, model_a), (b, model_b)] = [(); 2].map(|()| {
                let (bitmap, mut model) = (Bitmap::new(CHUNK_LINES + 20), BTreeSet::new());
                for _ in 0..rng.usize(..5) {
                    let start = rng.u64(edge - 300..edge + 300);
                    let run = start..start + rng.u64(1..80);
                    lines_of(run.clone()).for_each(|(line, bits)| bitmap.add(line, bits));
                    model.extend(run);
                }
                (bitmap, model)
            });
            let mut runs = Vec::new();
            a.each_run(|run| runs.push(run));
            assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(runs.into_iter().flatten().eq(model_a.iter().copied()));
            assert_eq!(a.overlaps(&b), !model_a.is_disjoint(&model_b));
        }
    }
}
