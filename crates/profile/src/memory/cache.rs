//! Set-associative caches of 128-byte lines whose four sectors are valid separately. They hold tags, never data.

use std::alloc::{Layout, handle_alloc_error};
use std::ops::Range;

use engine::Lanes;
use memmap2::{Advice, MmapMut};

use crate::pipeline::Apart;
use crate::request::{LINE, spread};

const WAYS: usize = 16;
const HUGE_PAGE: usize = 2 << 20;
/// A line is known by its set and by this many low bits of its number. Lines 2 GiB apart fall in different sets.
pub const TAG_BITS: u32 = 24;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;

/// A tag, then four dirty bits, then four valid bits. With no valid bit it is as good as empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry(u32);

impl Entry {
    const STATE: u32 = 0xff;

    #[inline(always)]
    pub fn new(line: u32, sectors: u8, is_dirty: bool) -> Entry {
        Entry(line << 8 | u32::from(if is_dirty { sectors << 4 | sectors } else { sectors }))
    }

    #[inline(always)]
    pub fn tag(self) -> u32 {
        self.0 >> 8
    }

    #[inline(always)]
    pub fn valid(self) -> u8 {
        self.0 as u8 & 0xf
    }

    #[inline(always)]
    pub fn dirty(self) -> u8 {
        self.0 as u8 >> 4
    }
}

/// Its entries, the latest used first. They fill one line of the CPU's cache, and move as two of its vectors.
type Set = [u32; WAYS];

const EMPTY: Set = [!Entry::STATE; WAYS];

/// By way: all ones for that way and for those before it.
static UP_TO: Apart<[Set; WAYS]> = {
    let mut masks = [[0; WAYS]; WAYS];
    let mut cell = 0;
    while cell < WAYS * WAYS {
        masks[cell / WAYS][cell % WAYS] = if cell % WAYS <= cell / WAYS { u32::MAX } else { 0 };
        cell += 1;
    }
    Apart(masks)
};

/// One bit for each way that has the entry's tag.
#[inline(always)]
fn find(set: &Set, entry: Entry) -> u32 {
    Lanes::matching(|way| way < WAYS && set[way] ^ entry.0 <= Entry::STATE).0
}

#[inline(always)]
fn touch(set: &mut Set, wanted: Entry) -> Touched {
    if set[0] ^ wanted.0 <= Entry::STATE {
        let before = Entry(set[0]);
        set[0] |= wanted.0;
        return Touched { before, evicted: Entry::default() };
    }
    // Hits and misses may come at random, so nothing branches on them.
    let found = find(set, wanted);
    let way = (found | 1 << (WAYS - 1)).trailing_zeros() as usize;
    let is_hit = u32::from(found != 0).wrapping_neg();
    let leaving = set[way];
    // Were it known that one entry is at hand, the vectors would be put together piece by piece.
    let old = *std::hint::black_box(&*set);
    let mut shifted = [wanted.0 | leaving & is_hit; WAYS];
    shifted[1..].copy_from_slice(&old[..WAYS - 1]);
    for (position, moves) in UP_TO.0[way].into_iter().enumerate() {
        set[position] = shifted[position] & moves | old[position] & !moves;
    }
    Touched { before: Entry(leaving & is_hit), evicted: Entry(leaving & !is_hit) }
}

/// Either may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Touched {
    /// The line as it was.
    pub before: Entry,
    pub evicted: Entry,
}

/// Some caches of one size.
#[derive(Debug, Default)]
pub struct Caches {
    /// Sets are picked at random, so on small pages the CPU would spend its time on translating their addresses.
    memory: Option<MmapMut>,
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
        let length = (count * size * size_of::<Set>()).next_multiple_of(HUGE_PAGE) + HUGE_PAGE;
        let memory = MmapMut::map_anon(length).unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; HUGE_PAGE]>()));
        _ = memory.advise(Advice::HugePage);
        let mut caches = Caches { memory: Some(memory), count, size, first_size: size };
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
        let bytes = self.memory.as_deref_mut().unwrap_or_default();
        let start = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let sets = bytemuck::cast_slice_mut(&mut bytes[start..][..self.count * self.size * size_of::<Set>()]);
        OpenCaches { sets, size: self.size }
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
    #[inline(always)]
    pub fn touch(&mut self, cache: usize, line: u32, sectors: u8, is_dirty: bool) -> Touched {
        touch(&mut self.sets[self.set_of(cache, line)], Entry::new(line, sectors, is_dirty))
    }

    /// Only makes a later touch quicker.
    #[inline(always)]
    pub fn expect(&self, cache: usize, line: u32) {
        engine::prefetch(self.sets.as_ptr().wrapping_add(self.set_of(cache, line)));
    }

    fn invalidate_line(&mut self, cache: usize, line: u32) {
        let index = self.set_of(cache, line);
        let set = &mut self.sets[index];
        Lanes(find(set, Entry::new(line, 0, false))).into_iter().for_each(|way| set[way] &= !Entry::STATE);
    }

    fn invalidate_in_set(&mut self, cache: usize, set: usize, lines: &Range<u64>) {
        let size = self.size;
        for entry in self.sets[cache * size + set].iter_mut().filter(|entry| Entry(**entry).valid() != 0) {
            let first = lines.start + u64::from(Entry(*entry).tag().wrapping_sub(lines.start as u32) & TAG_MASK);
            let mut with_its_tag = (first..lines.end).step_by(1 << TAG_BITS);
            if with_its_tag.any(|line| spread((line as u32).into(), size) == set) {
                *entry &= !Entry::STATE;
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
        lines.filter(|&line| cache.open().touch(0, line, 1, false).before.valid() == 1).count()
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
            let Touched { before, evicted } = cache.open().touch(1, line, 0b0110, true);
            assert_eq!(before.dirty(), if known.is_some() { 0b0110 } else { 0 });
            assert_eq!((evicted.dirty() != 0).then(|| evicted.tag()), (list.len() > WAYS).then(|| list.remove(0)));
        }
        cache.invalidate(list[0].into()..u64::from(list[0]) + 1);
        assert_eq!([0, 1].map(|age| cache.open().touch(1, list[age], 0, false).before.valid()), [0, 0b0110]);
    }
}
