//! A set of granules. Parts that are not touched cost next to nothing.

use std::ops::Range;

/// The granules of one word, which is called their *line*.
pub const LINE: u64 = 32;
pub const CHUNK_LINES: usize = 1024;
/// With one level of tables, a few bytes at the end of a huge allocation would cost as much as its size.
const TABLE_CHUNKS: usize = 128;

#[derive(Clone)]
pub struct Bitmap {
    lines: usize,
    /// Both levels grow as far as they are needed, and chunks that are not needed are empty.
    tables: Vec<Vec<Box<[u32]>>>,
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
        Bitmap { lines, tables: Vec::new() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, line: usize) -> u32 {
        self.chunk(line / CHUNK_LINES).get(line % CHUNK_LINES).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn add(&mut self, line: usize, bits: u32) {
        let number = line / CHUNK_LINES;
        if let Some(table) = self.tables.get_mut(number / TABLE_CHUNKS)
            && let Some(chunk) = table.get_mut(number % TABLE_CHUNKS)
            && let Some(word) = chunk.get_mut(line % CHUNK_LINES)
        {
            *word |= bits;
        } else {
            self.add_to_new_chunk(line, bits);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_new_chunk(&mut self, line: usize, bits: u32) {
        let number = line / CHUNK_LINES;
        let mut chunk = vec![0; CHUNK_LINES.min(self.lines - number * CHUNK_LINES)];
        chunk[line % CHUNK_LINES] = bits;
        *self.place_of(number) = chunk.into();
    }

    fn place_of(&mut self, number: usize) -> &mut Box<[u32]> {
        self.tables.resize_with(self.tables.len().max(number / TABLE_CHUNKS + 1), Vec::new);
        let table = &mut self.tables[number / TABLE_CHUNKS];
        table.resize_with(table.len().max(number % TABLE_CHUNKS + 1), Box::default);
        &mut table[number % TABLE_CHUNKS]
    }

    #[inline(always)]
    fn chunk(&self, number: usize) -> &[u32] {
        match self.tables.get(number / TABLE_CHUNKS) {
            Some(table) if number % TABLE_CHUNKS < table.len() => &table[number % TABLE_CHUNKS],
            _ => &[],
        }
    }

    /// Those that are not empty, in order and with their numbers.
    pub fn chunks(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let all = (0..).step_by(TABLE_CHUNKS).zip(&self.tables).flat_map(|(first, table)| (first..).zip(table));
        all.map(|(number, chunk)| (number, &**chunk)).filter(|(_, chunk)| !chunk.is_empty())
    }

    pub fn overlaps(&self, other: &Bitmap) -> bool {
        let common = |own: &[u32], others: &[u32]| own.iter().zip(others).fold(0, |common, (a, b)| common | a & b);
        !other.is_empty() && self.chunks().any(|(number, own)| common(own, other.chunk(number)) != 0)
    }

    pub fn absorb(&mut self, other: &Bitmap) {
        for (number, others) in other.chunks() {
            match self.place_of(number) {
                own if own.is_empty() => *own = others.into(),
                own => own.iter_mut().zip(others).for_each(|(own, others)| *own |= others),
            }
        }
    }

    /// Its granules, in order and in runs that lie apart.
    pub fn each_run(&self, mut visit: impl FnMut(Range<u64>)) {
        let mut run = 0..0;
        for (number, chunk) in self.chunks() {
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
        let edge = (TABLE_CHUNKS * CHUNK_LINES) as u64 * LINE;
        for _ in 0..200 {
            let [(mut a, model_a), (b, model_b)] = [(); 2].map(|()| {
                let mut bitmap = Bitmap::new(TABLE_CHUNKS * CHUNK_LINES + 20);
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
            a.absorb(&b);
            let mut runs = Vec::new();
            a.each_run(|run| runs.push(run));
            assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(runs.into_iter().flatten().eq(model_a.union(&model_b).copied()));
        }
    }
}
