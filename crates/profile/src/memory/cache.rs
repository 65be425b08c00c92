//! A set-associative cache of 128-byte lines whose four sectors are valid separately. It holds tags, never data.

use std::ops::Range;

use crate::request::{LINE, spread};

/// A line's number, then four dirty bits, then four valid bits. With no valid bit it is as good as empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry(u64);

impl Entry {
    const EMPTY: Entry = Entry(!0xff);

    pub fn line(self) -> u64 {
        self.0 >> 8
    }

    pub fn valid(self) -> u8 {
        self.0 as u8 & 0xf
    }

    pub fn dirty(self) -> u8 {
        self.0 as u8 >> 4
    }

    pub fn fill(&mut self, sectors: u8) {
        self.0 |= u64::from(sectors);
    }

    pub fn write(&mut self, sectors: u8) {
        self.0 |= u64::from(sectors << 4 | sectors);
    }
}

/// Each set is kept in order of use, latest first.
#[derive(Clone, Debug, Default)]
pub struct Cache<const WAYS: usize> {
    sets: Vec<[Entry; WAYS]>,
}

impl<const WAYS: usize> Cache<WAYS> {
    /// Empties it, and gives it a new size.
    pub fn reset(&mut self, bytes: u64) {
        self.sets.clear();
        self.sets.resize((bytes / LINE / WAYS as u64).max(1) as usize, [Entry::EMPTY; WAYS]);
    }

    /// Makes `line` the latest used, and gives its entry and the one that had to leave, which may be empty.
    #[inline]
    pub fn touch(&mut self, line: u64) -> (&mut Entry, Entry) {
        let set = self.set_of(line);
        let mut carried = set[0];
        if carried.line() == line {
            return (&mut set[0], Entry::EMPTY);
        }
        for way in 1..WAYS {
            carried = std::mem::replace(&mut set[way], carried);
            if carried.line() == line {
                set[0] = carried;
                return (&mut set[0], Entry::EMPTY);
            }
        }
        set[0] = Entry(line << 8);
        (&mut set[0], carried)
    }

    pub fn invalidate(&mut self, lines: Range<u64>) {
        let forget = |entry: &mut Entry| {
            if lines.contains(&entry.line()) {
                *entry = Entry(entry.0 & !0xff);
            }
        };
        if lines.end - lines.start < self.sets.len() as u64 {
            lines.clone().for_each(|line| self.set_of(line).iter_mut().for_each(forget));
        } else {
            self.sets.as_flattened_mut().iter_mut().for_each(forget);
        }
    }

    /// GPUs hash addresses to sets, so that no stride is unlucky.
    #[inline]
    fn set_of(&mut self, line: u64) -> &mut [Entry; WAYS] {
        let index = spread(line, self.sets.len());
        &mut self.sets[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hits of a second pass over `lines` lines that are `stride` apart, in a cache of 1024.
    fn second_pass_hits(lines: u64, stride: u64) -> usize {
        let mut cache = Cache::<16>::default();
        cache.reset(1024 * LINE);
        let mut visit = |n: &u64| {
            let (entry, _) = cache.touch(n * stride);
            let was_there = entry.valid() == 1;
            entry.fill(1);
            was_there
        };
        (0..lines).chain(0..lines).filter(&mut visit).count()
    }

    #[test]
    fn what_fits_stays_whatever_its_stride() {
        assert_eq!([1, 32, 64, 512, 1000].map(|stride| second_pass_hits(700, stride)), [700; 5]);
        assert_eq!(second_pass_hits(2048, 1), 0);
    }

    #[test]
    fn the_least_recently_used_line_leaves_with_its_dirty_sectors() {
        let mut cache = Cache::<2>::default();
        cache.reset(2 * LINE);
        cache.touch(1).0.fill(0b0001);
        cache.touch(2).0.write(0b0110);
        assert_eq!(cache.touch(1).0.valid(), 0b0001);
        let (_, left) = cache.touch(3);
        assert_eq!((left.line(), left.dirty()), (2, 0b0110));
        cache.invalidate(0..2);
        assert_eq!(cache.touch(1).0.valid(), 0);
    }
}
