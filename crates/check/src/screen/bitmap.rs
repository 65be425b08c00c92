//! A set of granules. Parts that are not touched cost next to nothing.

use std::ops::Range;

/// The granules of one word, which is called their *line*.
pub const LINE: u64 = 32;
pub const CHUNK_LINES: usize = 1024;

pub struct Bitmap {
    lines: usize,
    /// It grows as far as it is needed, and those that are not needed are empty.
    chunks: Vec<Box<[u32]>>,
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
        Bitmap { lines, chunks: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&self, line: usize) -> u32 {
        self.chunk(line / CHUNK_LINES).get(line % CHUNK_LINES).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn add(&mut self, line: usize, bits: u32) {
        match self.chunks.get_mut(line / CHUNK_LINES).and_then(|chunk| chunk.get_mut(line % CHUNK_LINES)) {
            Some(word) => *word |= bits,
            None => self.add_to_new_chunk(line, bits),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_new_chunk(&mut self, line: usize, bits: u32) {
        let number = line / CHUNK_LINES;
        self.chunks.resize_with(self.chunks.len().max(number + 1), Box::default);
        self.chunks[number] = vec![0; CHUNK_LINES.min(self.lines - number * CHUNK_LINES)].into();
        self.chunks[number][line % CHUNK_LINES] = bits;
    }

    /// None from this number on has a bit.
    pub fn chunks(&self) -> usize {
        self.chunks.len()
    }

    #[inline(always)]
    pub fn chunk(&self, number: usize) -> &[u32] {
        self.chunks.get(number).map_or(&[], |chunk| chunk)
    }

    pub fn overlaps(&self, other: &Bitmap) -> bool {
        let common = |own: &[u32], others: &[u32]| own.iter().zip(others).fold(0, |common, (a, b)| common | a & b);
        self.chunks.iter().zip(&other.chunks).any(|(own, others)| common(own, others) != 0)
    }

    pub fn absorb(&mut self, other: Bitmap) {
        self.chunks.resize_with(self.chunks.len().max(other.chunks.len()), Box::default);
        for (own, others) in self.chunks.iter_mut().zip(other.chunks) {
            if own.is_empty() {
                *own = others;
            } else {
                own.iter_mut().zip(&others).for_each(|(own, others)| *own |= others);
            }
        }
    }

    /// Its granules, in order and in runs that lie apart.
    pub fn each_run(&self, mut visit: impl FnMut(Range<u64>)) {
        let mut run = 0..0;
        for (number, chunk) in self.chunks.iter().enumerate() {
            for (line, mut bits) in ((number * CHUNK_LINES) as u64..).zip(chunk.iter().copied()) {
                while bits != 0 {
                    let skipped = bits.trailing_zeros();
                    let count = (bits >> skipped).trailing_ones();
                    let start = line * LINE + u64::from(skipped);
                    if start != run.end {
                        if !run.is_empty() {
                            visit(run);
                        }
                        run = start..start;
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
            let [(mut a, model_a), (b, model_b)] = [(); 2].map(|()| {
                let mut bitmap = Bitmap::new(CHUNK_LINES + 20);
                let mut model = BTreeSet::new();
                for _ in 0..rng.usize(..5) {
                    let start = rng.u64(edge - 300..edge + 300);
                    let run = start..start + rng.u64(1..80);
                    lines_of(run.clone()).for_each(|(line, bits)| bitmap.add(line, bits));
                    model.extend(run);
                }
                (bitmap, model)
            });
            assert_eq!(a.overlaps(&b), !model_a.is_disjoint(&model_b));
            a.absorb(b);
            let mut runs = Vec::new();
            a.each_run(|run| runs.push(run));
            assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(runs.into_iter().flatten().eq(model_a.union(&model_b).copied()));
        }
    }
}
