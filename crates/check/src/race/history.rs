//! The accesses that later ones may race with, by line. Memory that nobody touches costs nothing, not even to clear.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clock::{AccessMoment, Time};
use super::footprint::{ByteMask, LINE, Owners};
use super::order::Reachable;
use super::origin::{AccessOrigin, AccessOriginId};
use super::prune::Pruner;
use crate::prefetch::{is_worth_prefetching, prefetch};

/// The time of an asynchronous copy that nobody has waited for. Nothing comes after it.
pub const IN_FLIGHT: Time = Time::MAX;

/// What is left of a run. It is 32 bytes, for up to 128 of the program's.
#[derive(Clone, Copy, Debug)]
pub struct HistoryEntry {
    pub bytes: ByteMask,
    pub block: u32,
    pub time: Time,
    pub origin: AccessOriginId,
    pub warp: u8,
    pub owners: Owners,
}

impl HistoryEntry {
    /// The warp of entries that were merged to save memory, and their block if they had several.
    pub const SOME_WARP: u8 = u8::MAX;
    pub const SOME_BLOCK: u32 = u32::MAX;
    /// The warp of what is left of accesses that were [pruned](super::prune) with none to stand for them.
    pub const TRACE: u8 = 63;

    #[inline]
    pub fn is_trace(&self) -> bool {
        self.warp == HistoryEntry::TRACE
    }

    #[inline]
    pub fn has_lost_its_thread(&self) -> bool {
        self.is_trace() || self.warp == HistoryEntry::SOME_WARP
    }

    /// Whether too little is left of it to say that anything races with it.
    #[inline]
    pub fn is_vague(&self, reachable: &Reachable) -> bool {
        self.is_trace() || self.warp == HistoryEntry::SOME_WARP && reachable.contains(self.block)
    }

    #[inline]
    pub fn moment(&self, is_read: bool) -> AccessMoment {
        AccessMoment { block: self.block, warp: self.warp, time: self.time, is_read }
    }

    #[inline]
    pub fn threads(&self) -> (u32, u8, Owners) {
        (self.block, self.warp, self.owners)
    }
}

/// Each line has a list for each class, so that a read need not look through reads, nor an atomic through atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessClass {
    Read,
    Write,
    Strong,
}

impl AccessClass {
    #[inline]
    pub fn of(origin: &AccessOrigin) -> AccessClass {
        match (origin.is_strong(), origin.writes()) {
            (true, _) => AccessClass::Strong,
            (false, true) => AccessClass::Write,
            (false, false) => AccessClass::Read,
        }
    }
}

#[derive(Default)]
pub struct EntryList {
    /// Has at least the bytes of all entries.
    pub bytes: ByteMask,
    /// Oldest first.
    pub entries: SmallVec<[HistoryEntry; 1]>,
}

impl EntryList {
    /// How far back to look for an entry that a new one only repeats or continues.
    const LOOK_BACK: usize = 4;

    /// How many entries are traces. They come first.
    pub fn traces(&self) -> usize {
        self.entries.partition_point(HistoryEntry::is_trace)
    }

    pub fn drop_empty_entries(&mut self) {
        self.entries.retain(|entry| entry.bytes != 0);
    }

    /// A write has taken the place of all accesses to these bytes.
    pub fn forget(&mut self, bytes: ByteMask) {
        self.bytes &= !bytes;
        self.entries.iter_mut().for_each(|entry| entry.bytes &= !bytes);
        self.drop_empty_entries();
    }

    /// Whether the entry has found a place in an earlier one. If not, it may still have replaced one.
    #[inline]
    fn absorb(&mut self, entry: &HistoryEntry, origin: &AccessOrigin) -> bool {
        let count = self.entries.len();
        let is_alike = |&index: &usize| {
            let earlier = &self.entries[index];
            earlier.origin == entry.origin && earlier.threads() == entry.threads()
        };
        let Some(index) = (count.saturating_sub(EntryList::LOOK_BACK)..count).rfind(is_alike) else { return false };
        let earlier = &mut self.entries[index];
        // Among strong accesses the order tells who has seen whom.
        if earlier.time == entry.time && (!origin.is_strong() || index == count - 1) {
            earlier.bytes |= entry.bytes;
            return true;
        }
        if earlier.time == entry.time || (origin.writes() || !origin.observes) && earlier.time != IN_FLIGHT {
            earlier.bytes &= !entry.bytes;
            if earlier.bytes == 0 {
                self.entries.remove(index);
            }
        }
        false
    }
}

const PAGE_LINES: usize = 32;

/// The lists of 4 KiB of the program's memory.
#[derive(Default)]
struct HistoryPage {
    number: u64,
    classes: [Option<Box<[EntryList; PAGE_LINES]>>; 3],
    /// For each class, one bit for each line whose list is in use.
    used: [u32; 3],
}

impl HistoryPage {
    fn clear_line(&mut self, index: usize) {
        for (lists, used) in self.classes.iter_mut().zip(&mut self.used) {
            if let Some(lists) = lists {
                lists[index] = EntryList::default();
            }
            *used &= !(1 << index);
        }
    }

    fn each_used_list(&mut self, mut visit: impl FnMut(&mut EntryList)) {
        for (lists, used) in self.classes.iter_mut().zip(self.used) {
            let Some(lists) = lists else { continue };
            engine::Lanes(used).into_iter().for_each(|line| visit(&mut lists[line]));
        }
    }
}

/// The lists of one line.
pub struct LineHistory<'a> {
    page: &'a mut HistoryPage,
    index: usize,
    room: &'a mut isize,
}

impl LineHistory<'_> {
    /// The list of a class, if it may have any of `bytes`.
    #[inline]
    pub fn overlapping(&mut self, class: AccessClass, bytes: ByteMask) -> Option<&mut EntryList> {
        if self.page.used[class as usize] >> self.index & 1 == 0 {
            return None;
        }
        Some(&mut self.page.classes[class as usize].as_mut()?[self.index]).filter(|list| list.bytes & bytes != 0)
    }

    #[inline]
    pub fn record(&mut self, entry: HistoryEntry, pruner: &Pruner<'_>) {
        let origin = &pruner.origins[entry.origin];
        let class = AccessClass::of(origin) as usize;
        self.page.used[class] |= 1 << self.index;
        let list = &mut self.page.classes[class].get_or_insert_default()[self.index];
        list.bytes |= entry.bytes;
        if !list.absorb(&entry, origin) {
            if list.entries.len() == list.entries.capacity() {
                pruner.make_room(list, self.room);
            }
            list.entries.push(entry);
        }
    }
}

/// The history of global memory, or of one block's shared memory.
pub struct AccessHistory {
    /// The first `positions.len()` are in use, and the rest are spare.
    pages: Vec<HistoryPage>,
    positions: FxHashMap<u64, usize>,
    /// The page that was asked for last, and its position.
    last: Option<(u64, usize)>,
    /// The bytes that lists may still grow by before they must give up detail.
    room: isize,
    budget: isize,
}

impl AccessHistory {
    /// A history with more pages than this is not kept for reuse.
    const MOST_SPARE_PAGES: usize = 2048;

    pub fn new(budget: isize) -> AccessHistory {
        AccessHistory { pages: Vec::new(), positions: FxHashMap::default(), last: None, room: budget, budget }
    }

    #[inline(always)]
    pub fn line(&mut self, line: u64) -> LineHistory<'_> {
        let number = line / PAGE_LINES as u64;
        let index = line as usize % PAGE_LINES;
        let position = match self.last {
            Some((last, position)) if last == number => position,
            _ => self.open_page(number),
        };
        LineHistory { page: &mut self.pages[position], index, room: &mut self.room }
    }

    /// Whether the lines of these addresses have nothing that a plain read could race with.
    #[inline]
    pub fn has_only_reads(&self, addresses: RangeInclusive<u64>) -> bool {
        const LINES: u64 = PAGE_LINES as u64;
        let [first, last] = [addresses.start(), addresses.end()].map(|address| address / LINE);
        (first / LINES..=last / LINES).all(|number| {
            let Some(&position) = self.positions.get(&number) else { return true };
            let [from, to] = [first, last].map(|line| line.saturating_sub(number * LINES).min(LINES - 1));
            let lines = (u32::MAX << from) & (u32::MAX >> (LINES - 1 - to));
            let used = self.pages[position].used;
            (used[AccessClass::Write as usize] | used[AccessClass::Strong as usize]) & lines == 0
        })
    }

    /// Makes it quicker to record accesses of one class at these addresses of a request, which lie in `span`.
    #[inline]
    pub fn prefetch(&self, class: AccessClass, span: Range<u64>, addresses: impl Iterator<Item = u64>) {
        if is_worth_prefetching(span, self.positions.len()) {
            let list = |line: u64| {
                let page = &self.pages[*self.positions.get(&(line / PAGE_LINES as u64))?];
                Some(&page.classes[class as usize].as_ref()?[line as usize % PAGE_LINES])
            };
            prefetch(addresses.filter_map(|address| list(address / LINE)), |list| {
                let latest = list.entries.iter().rev().take(EntryList::LOOK_BACK);
                latest.fold(list.bytes as u64, |all, entry| all ^ u64::from(entry.time))
            });
        }
    }

    fn open_page(&mut self, number: u64) -> usize {
        let next = self.positions.len();
        let position = *self.positions.entry(number).or_insert(next);
        if position == self.pages.len() {
            self.pages.push(HistoryPage::default());
        }
        self.pages[position].number = number;
        self.last = Some((number, position));
        position
    }

    /// Forgets the lines of memory that has been freed. A page that has no others becomes spare.
    pub fn forget(&mut self, addresses: Range<u64>) {
        for line in addresses.start / LINE..addresses.end.div_ceil(LINE) {
            let number = line / PAGE_LINES as u64;
            let Some(&position) = self.positions.get(&number) else { continue };
            let page = &mut self.pages[position];
            page.clear_line(line as usize % PAGE_LINES);
            if page.used == [0; 3] {
                let last = self.positions.len() - 1;
                self.pages.swap(position, last);
                self.positions.insert(self.pages[position].number, position);
                self.positions.remove(&number);
                self.last = None;
            }
        }
    }

    /// Forgets everything, in time that follows what was recorded.
    pub fn clear(&mut self) {
        for page in &mut self.pages[..self.positions.len()] {
            page.each_used_list(|list| {
                list.bytes = 0;
                list.entries.clear();
            });
            page.used = [0; 3];
        }
        self.positions.clear();
        self.last = None;
    }

    /// The same between launches, when what one needed must not be kept from the next.
    pub fn reset(&mut self) {
        if self.pages.len() > AccessHistory::MOST_SPARE_PAGES || self.room < self.budget / 2 {
            *self = AccessHistory::new(self.budget);
        }
        self.clear();
    }

    pub fn retain(&mut self, keep: impl Fn(&HistoryEntry) -> bool) {
        for page in &mut self.pages[..self.positions.len()] {
            for (lists, used) in page.classes.iter_mut().zip(&mut page.used) {
                let Some(lists) = lists else { continue };
                for line in engine::Lanes(*used) {
                    let list = &mut lists[line];
                    list.entries.retain(|entry| keep(entry));
                    list.bytes = list.entries.iter().fold(0, |bytes, entry| bytes | entry.bytes);
                    *used &= !(u32::from(list.bytes == 0) << line);
                }
            }
        }
    }
}
