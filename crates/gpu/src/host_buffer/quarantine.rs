//! Holds freed blocks back for a while, so that a stale pointer leads to its own block and to no newer one.
//!
//! A large block first loses its pages, and only much later its addresses. Those are remembered even then, so that a
//! copy which may be a stale pointer's is known to be in doubt.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::blocks::{SMALL_BYTES, small_starts};

/// Blocks of three sizes are held apart, so that a flood of one does not push the others out.
const MOST_SMALL: usize = 1 << 14;
const MEDIUM_BYTES: u64 = 64 << 10;
const MOST_MEDIUM_BYTES: u64 = 32 << 20;
pub const MOST_HELD_BYTES: u64 = 64 << 20;
/// A block without its pages still costs the one at its edge, and perhaps a mapping.
const MOST_HOLLOW: usize = 4096;
pub const MOST_HOLLOW_BYTES: u64 = 2 << 30;

/// Oldest first.
struct QuarantineQueue {
    blocks: VecDeque<Range<u64>>,
    bytes: u64,
    most_blocks: usize,
    most_bytes: u64,
}

impl QuarantineQueue {
    const fn new(most_blocks: usize, most_bytes: u64) -> QuarantineQueue {
        QuarantineQueue { blocks: VecDeque::new(), bytes: 0, most_blocks, most_bytes }
    }

    /// A block that could never fit goes to the front, so that it pushes no other out.
    fn push(&mut self, block: Range<u64>) {
        self.bytes += size(&block);
        match size(&block) > self.most_bytes {
            true => self.blocks.push_front(block),
            false => self.blocks.push_back(block),
        }
    }

    fn pop_surplus(&mut self) -> Option<Range<u64>> {
        let is_too_long = self.blocks.len() > self.most_blocks || self.bytes > self.most_bytes;
        let oldest = is_too_long.then(|| self.blocks.pop_front())??;
        self.bytes -= size(&oldest);
        Some(oldest)
    }
}

fn size(block: &Range<u64>) -> u64 {
    block.end - block.start
}

pub struct Quarantine {
    small: QuarantineQueue,
    medium: QuarantineQueue,
    large: QuarantineQueue,
    hollow: QuarantineQueue,
    /// The end of the longest small block that has been let go, by its start.
    released_small: FxHashMap<u64, u64>,
    /// The same for the others. None lies within another, so the ends ascend too.
    released: BTreeMap<u64, u64>,
}

impl Quarantine {
    pub const fn new() -> Quarantine {
        Quarantine {
            small: QuarantineQueue::new(MOST_SMALL, u64::MAX),
            medium: QuarantineQueue::new(usize::MAX, MOST_MEDIUM_BYTES),
            large: QuarantineQueue::new(usize::MAX, MOST_HELD_BYTES),
            hollow: QuarantineQueue::new(MOST_HOLLOW, MOST_HOLLOW_BYTES),
            released_small: FxHashMap::with_hasher(FxBuildHasher),
            released: BTreeMap::new(),
        }
    }

    pub fn hold(&mut self, block: Range<u64>) {
        match size(&block) {
            ..=SMALL_BYTES => self.small.push(block),
            bytes if bytes <= MEDIUM_BYTES => self.medium.push(block),
            _ => self.large.push(block),
        }
    }

    /// Gives up the oldest block, if too much is held. `hollow_out` frees a block's pages, unless it says false.
    pub fn pop_surplus(&mut self, mut hollow_out: impl FnMut(&Range<u64>) -> bool) -> Option<Range<u64>> {
        while let Some(block) = self.large.pop_surplus() {
            if !hollow_out(&block) {
                return Some(block);
            }
            self.hollow.push(block);
        }
        [&mut self.small, &mut self.medium, &mut self.hollow].into_iter().find_map(QuarantineQueue::pop_surplus)
    }

    /// The allocator may hand these addresses out again.
    pub fn note_release(&mut self, block: Range<u64>) {
        if size(&block) <= SMALL_BYTES {
            let end = self.released_small.entry(block.start).or_default();
            *end = block.end.max(*end);
            return;
        }
        if self.has_released_large(&block) {
            return;
        }
        while let Some((&start, &end)) = self.released.range(block.start..).next()
            && end <= block.end
        {
            self.released.remove(&start);
        }
        self.released.insert(block.start, block.end);
    }

    /// Whether one block that is no longer held had all these addresses.
    pub fn has_released(&self, addresses: &Range<u64>) -> bool {
        let mut small_ends = small_starts(addresses.start).filter_map(|start| self.released_small.get(&start));
        small_ends.any(|&end| end >= addresses.end) || self.has_released_large(addresses)
    }

    fn has_released_large(&self, addresses: &Range<u64>) -> bool {
        self.released.range(..=addresses.start).next_back().is_some_and(|(_, &end)| end >= addresses.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_in_doubt_only_if_a_single_released_block_had_them() {
        for unit in [16, 2 * SMALL_BYTES] {
            let scaled = |range: Range<u64>| range.start * unit..range.end * unit;
            let mut quarantine = Quarantine::new();
            for block in [100..110, 120..130, 96..125, 100..104] {
                quarantine.note_release(scaled(block));
            }
            let asked = [96..125, 105..120, 122..130, 110..128, 90..100];
            assert_eq!(asked.map(|range| quarantine.has_released(&scaled(range))), [true, true, true, false, false]);
        }
    }
}
