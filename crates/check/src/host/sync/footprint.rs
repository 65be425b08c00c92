//! The bytes that one operation touches, and how.

use std::ops::Range;
use std::sync::Arc;

use gpu::{Allocation, HostAccess, TransferSpan};
use report::Location;
use rustc_hash::FxHashMap;

use super::bytes::{BLOCK, TouchedBytes, blocks};
use crate::prefetch::{is_worth_prefetching, prefetch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TouchMode {
    Read,
    Write,
    /// An atomic update. Other kernels may make theirs at the same time, but the result is only there at the end.
    Update,
    /// A volatile or atomic load: the kernel expects the value to change under it.
    Poll,
    /// A store that others are meant to see while the kernel runs.
    Signal,
}

impl TouchMode {
    pub fn writes(self) -> bool {
        !matches!(self, TouchMode::Read | TouchMode::Poll)
    }

    pub fn is_plain(self) -> bool {
        matches!(self, TouchMode::Read | TouchMode::Write)
    }

    pub fn is_flag(self) -> bool {
        matches!(self, TouchMode::Poll | TouchMode::Signal)
    }

    /// What the host can do to such bytes without our needing to know.
    pub fn leaves_the_host(self) -> HostAccess {
        match self {
            TouchMode::Poll => HostAccess::ReadWrite,
            TouchMode::Read => HostAccess::Read,
            TouchMode::Write | TouchMode::Update | TouchMode::Signal => HostAccess::None,
        }
    }
}

/// What an operation does to one allocation in one mode.
pub struct AllocationTouch {
    pub allocation: Arc<Allocation>,
    pub mode: TouchMode,
    /// The kernel's line, if one line did it all.
    pub line: Option<Location>,
    /// By the block's number, in order.
    pub blocks: Vec<(u64, TouchedBytes)>,
}

impl AllocationTouch {
    /// `runs` must be in order.
    pub fn new(
        allocation: &Arc<Allocation>,
        mode: TouchMode,
        runs: impl IntoIterator<Item = Range<u64>>,
    ) -> AllocationTouch {
        let mut all: Vec<(u64, TouchedBytes)> = Vec::new();
        for (block, run) in runs.into_iter().flat_map(blocks) {
            match all.last_mut() {
                Some((last, bytes)) if *last == block => bytes.insert(run),
                _ => all.push((block, TouchedBytes::Run(run))),
            }
        }
        AllocationTouch { allocation: allocation.clone(), mode, line: None, blocks: all }
    }

    /// None for pageable memory, with which a call is done when it returns, and for a buffer that had gone before.
    pub fn of_span(span: &TransferSpan, mode: TouchMode) -> Option<AllocationTouch> {
        Some(AllocationTouch::new(span.allocation().filter(|_| span.ending.is_none())?, mode, span.rows()))
    }
}

/// Gathers addresses that come in any order, but mostly near the last.
#[derive(Default)]
pub struct Gathered {
    blocks: Vec<(u64, TouchedBytes)>,
    /// Has all blocks, once there are several.
    index: FxHashMap<u64, usize>,
    last: usize,
    compact: Vec<(u64, TouchedBytes)>,
}

impl Gathered {
    /// Adds compact blocks that it does not have yet. Nothing may be inserted after that.
    pub fn append(&mut self, mut blocks: Vec<(u64, TouchedBytes)>) {
        self.compact.append(&mut blocks);
    }

    #[inline(always)]
    pub fn insert(&mut self, addresses: Range<u64>) {
        let block = addresses.start / BLOCK;
        if addresses.is_empty() || (addresses.end - 1) / BLOCK != block {
            return self.insert_across_blocks(addresses);
        }
        self.insert_in(block, (addresses.start % BLOCK) as u16..(addresses.end - block * BLOCK) as u16);
    }

    #[inline(never)]
    fn insert_across_blocks(&mut self, addresses: Range<u64>) {
        blocks(addresses).for_each(|(block, run)| self.insert_in(block, run));
    }

    #[inline(always)]
    fn insert_in(&mut self, block: u64, run: Range<u16>) {
        if self.blocks.get(self.last).is_none_or(|(last, _)| *last != block) {
            self.turn_to(block);
        }
        self.blocks[self.last].1.insert(run);
    }

    /// Makes it quicker to insert these addresses of a request, which lie in `span`.
    #[inline]
    pub fn prefetch(&self, span: Range<u64>, addresses: impl Iterator<Item = u64>) {
        if is_worth_prefetching(span, self.blocks.len()) {
            let find = |address: u64| Some((&self.blocks[*self.index.get(&(address / BLOCK))?].1, address % BLOCK));
            prefetch(addresses.filter_map(find), |(bytes, offset)| bytes.word(offset as usize / 64));
        }
    }

    fn turn_to(&mut self, block: u64) {
        if let [(only, _)] = self.blocks[..] {
            self.index.insert(only, 0);
        }
        let next = self.blocks.len();
        self.last = if next == 0 { 0 } else { *self.index.entry(block).or_insert(next) };
        if self.last == next {
            self.blocks.push((block, TouchedBytes::NONE));
        }
    }

    pub fn finish(mut self) -> Vec<(u64, TouchedBytes)> {
        self.blocks.iter_mut().for_each(|(_, bytes)| bytes.compact());
        self.compact.append(&mut self.blocks);
        self.compact.sort_unstable_by_key(|(block, _)| *block);
        self.compact
    }
}
