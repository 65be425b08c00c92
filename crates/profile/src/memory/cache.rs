//! Set-associative caches of 128-byte lines whose four sectors are valid separately. They hold tags, never data.

use std::ops::Range;

use super::set::{CacheEntry, EMPTY, Set, TAG_BITS, TAG_MASK, WAYS, touch};
use crate::request::{LINE, spread};

const HUGE_PAGE: usize = 2 << 20;

/// Some caches of one size.
#[derive(Debug, Default)]
pub struct Caches {
    /// The sets start at its first huge page.
    memory: Vec<u8>,
    count: usize,
    /// The sets of each.
    size: usize,
    first_size: usize,
}

fn sets_in(bytes: u64) -> usize {
    (bytes / LINE / WAYS as u64).max(1) as usize
}

impl Caches {
    pub fn new(count: usize, bytes: u64) -> Caches {
        let size = sets_in(bytes);
        let length = (count * size * size_of::<Set>()).next_multiple_of(HUGE_PAGE);
        let mut caches = Caches { memory: vec![0; length + HUGE_PAGE], count, size, first_size: size };
        // Sets are picked at random, so on small pages the CPU would spend its time on translating their addresses.
        // SAFETY: the range lies in the vector, and this advice does not change its contents.
        unsafe { libc::madvise(caches.bytes().as_mut_ptr().cast(), length, libc::MADV_HUGEPAGE) };
        caches.reset(count, bytes);
        caches
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives them a size no larger than their first, and empties those that will be `used`.
    pub fn reset(&mut self, used: usize, bytes: u64) {
        self.size = sets_in(bytes).min(self.first_size);
        let sets = used.min(self.count) * self.size;
        self.open().sets[..sets].fill(EMPTY);
    }

    #[inline(always)]
    pub fn open(&mut self) -> OpenCaches<'_> {
        let Caches { count, size, .. } = *self;
        OpenCaches { sets: bytemuck::cast_slice_mut(&mut self.bytes()[..count * size * size_of::<Set>()]), size }
    }

    #[inline(always)]
    fn bytes(&mut self) -> &mut [u8] {
        let start = self.memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        &mut self.memory[start..]
    }

    /// In all of them.
    pub fn invalidate(&mut self, lines: Range<u64>) {
        for cache in 0..self.count {
            let mut all = self.open();
            if lines.end - lines.start < (all.size * WAYS / 4) as u64 {
                lines.clone().for_each(|line| all.invalidate_line(cache, line as u32));
            } else {
                (0..all.size).for_each(|set| all.invalidate_in_set(cache, set, &lines));
            }
        }
    }
}

/// The same, as a loop can keep them in registers.
pub struct OpenCaches<'a> {
    sets: &'a mut [Set],
    size: usize,
}

impl OpenCaches<'_> {
    /// Makes a line the latest used in one of the caches, with these sectors among its valid or dirty ones.
    /// Gives the line as it was.
    #[inline(always)]
    pub fn touch(&mut self, cache: usize, line: u32, sectors: u8, is_dirty: bool) -> CacheEntry {
        touch(&mut self.sets[self.set_of(cache, line)], CacheEntry::new(line, sectors, is_dirty))
    }

    /// Only makes a later touch quicker.
    #[inline(always)]
    pub fn expect(&self, cache: usize, line: u32) {
        engine::prefetch(self.sets.as_ptr().wrapping_add(self.set_of(cache, line)));
    }

    fn invalidate_line(&mut self, cache: usize, line: u32) {
        let index = self.set_of(cache, line);
        for entry in &mut self.sets[index] {
            *entry &= if CacheEntry(*entry).has_tag_of(CacheEntry::new(line, 0, false)) {
                !CacheEntry::STATE
            } else {
                u32::MAX
            };
        }
    }

    fn invalidate_in_set(&mut self, cache: usize, set: usize, lines: &Range<u64>) {
        let size = self.size;
        for entry in self.sets[cache * size + set].iter_mut().filter(|entry| CacheEntry(**entry).valid() != 0) {
            let first = lines.start + u64::from(CacheEntry(*entry).tag().wrapping_sub(lines.start as u32) & TAG_MASK);
            let mut with_its_tag = (first..lines.end).step_by(1 << TAG_BITS);
            if with_its_tag.any(|line| spread((line as u32).into(), size) == set) {
                *entry &= !CacheEntry::STATE;
            }
        }
    }

    /// GPUs hash addresses to sets, so that no stride is unlucky.
    #[inline(always)]
    fn set_of(&self, cache: usize, line: u32) -> usize {
        cache * self.size + spread(line.into(), self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hits(cache: &mut Caches, lines: impl Iterator<Item = u32>) -> usize {
        lines.filter(|&line| cache.open().touch(0, line, 1, false).valid() == 1).count()
    }

    /// The hits of a second pass over `lines` lines that are `stride` apart, in a cache of 1024.
    fn second_pass_hits(lines: u32, stride: u32) -> usize {
        hits(&mut Caches::new(1, 1024 * LINE), (0..lines).chain(0..lines).map(|line| line * stride))
    }

    #[test]
    fn what_fits_stays_whatever_its_stride() {
        assert_eq!([1, 32, 64, 512, 1000].map(|stride| second_pass_hits(700, stride)), [700; 5]);
        assert_eq!(second_pass_hits(2048, 1), 0);
    }

    #[test]
    fn lines_with_one_tag_are_told_apart() {
        let mut cache = Caches::new(1, 4 << 20);
        let far_apart = || (0..200).map(|step| 7 + (step << TAG_BITS));
        assert_eq!(hits(&mut cache, far_apart()), 0);
        cache.invalidate(8..50 << TAG_BITS);
        assert_eq!(hits(&mut cache, far_apart()), 151);
    }

    #[test]
    fn a_set_behaves_as_a_list_in_order_of_use() {
        let mut cache = Caches::new(2, 1024 * LINE);
        let mut list = Vec::new();
        let mut random = fastrand::Rng::with_seed(3);
        cache.reset(2, WAYS as u64 * LINE);
        for _ in 0..5000 {
            let line = random.u32(..24) * 977;
            let known = list.iter().position(|&other| other == line).map(|position| list.remove(position));
            list.push(line);
            let before = cache.open().touch(1, line, 0b0110, true);
            assert_eq!(before.dirty(), if known.is_some() { 0b0110 } else { 0 });
            list.drain(..list.len().saturating_sub(WAYS));
        }
        cache.invalidate(list[0].into()..u64::from(list[0]) + 1);
        assert_eq!([0, 1].map(|age| cache.open().touch(1, list[age], 0, false).valid()), [0, 0b0110]);
    }
}
