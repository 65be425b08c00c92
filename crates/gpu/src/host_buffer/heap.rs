//! The blocks that the program has from `malloc`, with the sizes that it asked for.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;

use super::blocks::{HeapBlock, HeapBlocks, SMALL_BYTES};
use super::quarantine::{MOST_HELD_BYTES, Quarantine};
use super::{BufferKind, BufferLifetime, HostBuffer};
use crate::HostSite;
use crate::site::{HostSymbols, StackAddresses, current_stack};
use crate::sync::lock;

/// A stack costs as much as a hundred calls of `malloc`. So it is taken for this many blocks of each power of two.
const STACKS_PER_SIZE: u32 = 1024;

/// The allocator that the blocks come from.
pub trait Allocator {
    /// Really frees the block.
    fn release(&self, address: u64);

    /// Gives the whole pages of a block back to the system, and keeps its addresses. False if those are scarce too.
    fn hollow_out(&self, block: &Range<u64>) -> bool;
}

struct HeapTable {
    blocks: HeapBlocks,
    quarantine: Quarantine,
}

impl HeapTable {
    /// The blocks that are now to be really freed.
    fn take_surplus(&mut self, allocator: &impl Allocator) -> SmallVec<[u64; 4]> {
        let HeapTable { blocks, quarantine } = self;
        // A block has gone already if the program freed it twice.
        let is_held = |blocks: &mut HeapBlocks, block: &Range<u64>| {
            blocks.get_mut(block.start).is_some_and(|it| it.is_held && block.start + it.size == block.end)
        };
        let mut surplus = SmallVec::new();
        while let Some(block) = quarantine.pop_surplus(|block| is_held(blocks, block) && allocator.hollow_out(block)) {
            if is_held(blocks, &block) {
                blocks.remove(block.start);
                surplus.push(block.start);
                quarantine.note_release(block);
            }
        }
        surplus
    }
}

/// It is told of every call of the allocator, and so must not itself allocate by those calls.
pub struct HostHeap {
    table: Mutex<HeapTable>,
    stacks_taken: [AtomicU32; u64::BITS as usize + 1],
    may_take_stacks: AtomicBool,
}

impl HostHeap {
    #[expect(clippy::new_without_default, reason = "it is made only as a static")]
    pub const fn new() -> HostHeap {
        HostHeap {
            table: Mutex::new(HeapTable { blocks: HeapBlocks::new(), quarantine: Quarantine::new() }),
            stacks_taken: [const { AtomicU32::new(0) }; _],
            may_take_stacks: AtomicBool::new(true),
        }
    }

    /// For when the unwinder may itself call `malloc`.
    pub fn take_no_more_stacks(&self) {
        self.may_take_stacks.store(false, Relaxed);
    }

    /// For the child of a fork, which has no other thread to release the lock.
    pub fn is_locked(&self) -> bool {
        self.table.try_lock().is_err()
    }

    pub fn allocated(&self, address: u64, size: u64) {
        let taken = &self.stacks_taken[size.leading_zeros() as usize];
        let deserves_stack = taken.load(Relaxed) < STACKS_PER_SIZE && taken.fetch_add(1, Relaxed) < STACKS_PER_SIZE;
        let made_by = deserves_stack.then(|| Box::new(self.stack()));
        lock(&self.table).blocks.insert(address, HeapBlock::new(size, made_by));
    }

    /// The program has asked how large the block really is, and may use all of that.
    pub fn measured(&self, address: u64, size: u64) {
        let blocks = &mut lock(&self.table).blocks;
        if let Some(mut block) = blocks.remove(address) {
            block.size = size;
            blocks.insert(address, block);
        }
    }

    /// Whether `realloc` should copy a block with this much room, so that the old one can be held back. Growth by a
    /// half or more keeps the cost of all such copies in proportion to the last size, and a small block costs little.
    pub fn should_move(room: u64, size: u64) -> bool {
        let least_growth = if room <= SMALL_BYTES { 1 } else { room / 2 };
        (1..=MOST_HELD_BYTES).contains(&room) && size >= room + least_growth
    }

    /// Calls `reallocate`, which gives the block's new address, or 0 if it fails. `size` must not be 0.
    pub fn reallocated(&self, address: u64, size: u64, reallocate: impl FnOnce() -> u64) -> u64 {
        // Once the block has moved, another thread may be given its address.
        let former = lock(&self.table).blocks.remove(address);
        let moved_to = reallocate();
        match former {
            Some(mut block) if moved_to == 0 || moved_to == address => {
                if moved_to == address {
                    block.size = size;
                    block.is_held = false;
                }
                lock(&self.table).blocks.insert(address, block);
            }
            _ if moved_to == 0 => {}
            _ => {
                if let Some(block) = former {
                    lock(&self.table).quarantine.note_release(address..address + block.size);
                    if let Some(freed_by) = &block.freed_by {
                        freed_by.get_or_init(|| self.stack());
                    }
                }
                self.allocated(moved_to, size);
            }
        }
        moved_to
    }

    pub fn freed(&self, address: u64, allocator: &impl Allocator) {
        let mut table = lock(&self.table);
        let Some(block) = table.blocks.get_mut(address) else {
            drop(table);
            return allocator.release(address);
        };
        if block.is_held {
            // The C library shall see the second free, and deal with it as it would have.
            table.blocks.remove(address);
            drop(table);
            allocator.release(address);
            return allocator.release(address);
        }
        if block.made_by.is_some() {
            block.freed_by.get_or_insert_default();
        }
        block.is_held = true;
        let freed_by = block.freed_by.clone();
        let end = address + block.size;
        table.quarantine.hold(address..end);
        let surplus = table.take_surplus(allocator);
        drop(table);
        if let Some(freed_by) = freed_by {
            freed_by.get_or_init(|| self.stack());
        }
        surplus.into_iter().for_each(|address| allocator.release(address));
    }

    /// Whether these addresses were all in one block that has been freed, and is no longer held back.
    pub(super) fn has_released(&self, addresses: &Range<u64>) -> bool {
        lock(&self.table).quarantine.has_released(addresses)
    }

    pub(super) fn block_at(&self, address: u64, symbols: &Arc<HostSymbols>) -> Option<HostBuffer> {
        let blocks = &mut lock(&self.table).blocks;
        let start = blocks.start_of(address)?;
        let block = blocks.get_mut(start)?;
        let end = start + block.size;
        let first_answer = || Arc::new(if block.is_held { StackAddresses::new().into() } else { OnceLock::new() });
        let life = BufferLifetime::Block(block.freed_by.get_or_insert_with(first_answer).clone(), symbols.clone());
        let origin = block.made_by.as_ref().map(|stack| HostSite::of_stack(stack, symbols)).unwrap_or_default();
        Some(HostBuffer { origin, ..HostBuffer::new(BufferKind::Heap, start..end, life) })
    }

    /// The table's lock must not be held, since the unwinder may take the loader's.
    fn stack(&self) -> StackAddresses {
        if self.may_take_stacks.load(Relaxed) { current_stack() } else { StackAddresses::new() }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::super::quarantine::MOST_HOLLOW_BYTES;
    use super::*;

    #[derive(Default)]
    struct Log {
        has_addresses_to_spare: bool,
        released: RefCell<Vec<u64>>,
        hollowed: RefCell<Vec<u64>>,
    }

    impl Allocator for Log {
        fn release(&self, address: u64) {
            self.released.borrow_mut().push(address);
        }

        fn hollow_out(&self, block: &Range<u64>) -> bool {
            self.hollowed.borrow_mut().push(block.start);
            self.has_addresses_to_spare
        }
    }

    fn released_by_freeing(heap: &HostHeap, address: u64) -> Vec<u64> {
        let log = Log::default();
        heap.freed(address, &log);
        log.released.into_inner()
    }

    #[test]
    fn a_large_block_loses_its_pages_long_before_its_addresses() {
        let heap = HostHeap::new();
        let log = Log { has_addresses_to_spare: true, ..Log::default() };
        let [first, second, third] = [1, 2, 3].map(|place| place << 32);
        let allocate_and_free = |address| {
            heap.allocated(address, MOST_HOLLOW_BYTES / 2);
            heap.freed(address, &log);
        };
        [first, second].into_iter().for_each(allocate_and_free);
        assert_eq!(*log.hollowed.borrow(), [first, second]);
        assert!(heap.block_at(first, &Arc::default()).unwrap().ending().is_some());
        assert!(log.released.borrow().is_empty() && !heap.has_released(&(first..first + 8)));
        allocate_and_free(third);
        assert_eq!(*log.released.borrow(), [first]);
        assert!(heap.has_released(&(first..first + 8)) && !heap.has_released(&(second..second + 8)));
    }

    #[test]
    fn a_block_is_found_from_its_start_to_just_past_its_end() {
        let heap = HostHeap::new();
        heap.allocated(1600, 100);
        let found = |address| heap.block_at(address, &Arc::default()).map(|block| block.addresses);
        assert_eq!([1599, 1600, 1700, 1701].map(found), [None, Some(1600..1700), Some(1600..1700), None]);
        heap.allocated(1440, 500);
        assert_eq!(found(1650), Some(1440..1940), "a block that was freed unseen gives way");
    }

    #[test]
    fn freed_blocks_are_held_back_within_a_budget() {
        let heap = HostHeap::new();
        let [first, second, huge] = [1, 2, 3].map(|place| place << 32);
        heap.allocated(first, MOST_HELD_BYTES);
        heap.allocated(second, 1 << 20);
        heap.allocated(huge, 2 * MOST_HELD_BYTES);
        let known = heap.block_at(first, &Arc::default()).unwrap();
        assert!(known.ending().is_none());
        assert!(released_by_freeing(&heap, first).is_empty());
        assert_eq!(released_by_freeing(&heap, huge), [huge]);
        assert_eq!(released_by_freeing(&heap, second), [first]);
        assert_eq!(released_by_freeing(&heap, 64), [64]);
        heap.allocated(first, 8);
        assert!(known.ending().is_some(), "a newer block at its address does not bring it back");
        assert_eq!(released_by_freeing(&heap, second), [second, second]);
    }

    #[test]
    fn a_block_that_grows_in_place_lives_on() {
        let heap = HostHeap::new();
        heap.allocated(1600, 100);
        let known = heap.block_at(1600, &Arc::default()).unwrap();
        heap.reallocated(1600, 200, || 1600);
        heap.reallocated(1600, 300, || 0);
        assert!(known.ending().is_none());
        assert_eq!(heap.block_at(1600, &Arc::default()).unwrap().size(), 200);
        heap.reallocated(1600, 400, || 8000);
        assert!(known.ending().is_some() && heap.block_at(1600, &Arc::default()).is_none());
        assert!(heap.has_released(&(1600..1800)));
    }
}
