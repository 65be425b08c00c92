//! A table of heap blocks that is quick to change, since a program may allocate millions and copy few.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::site::StackAddresses;

/// Blocks up to this size are hashed, and an address inside one is found by trying each start that it could have.
pub const SMALL_BYTES: u64 = 1024;
const ALIGNMENT: u64 = 16;

/// Where a small block that reaches this address could start.
pub fn small_starts(address: u64) -> impl Iterator<Item = u64> {
    (address.saturating_sub(SMALL_BYTES) / ALIGNMENT..=address / ALIGNMENT).map(|at| at * ALIGNMENT)
}

pub struct HeapBlock {
    pub size: u64,
    pub made_by: Option<Box<StackAddresses>>,
    /// Made when somebody first cares for the block's end.
    pub freed_by: Option<Arc<OnceLock<StackAddresses>>>,
    /// It has been freed, and is in the quarantine.
    pub is_held: bool,
    /// A block can be freed unseen, as by a library that binds straight to the C library. Then a newer one covers it.
    number: u64,
}

impl HeapBlock {
    pub fn new(size: u64, made_by: Option<Box<StackAddresses>>) -> HeapBlock {
        HeapBlock { size, made_by, freed_by: None, is_held: false, number: 0 }
    }
}

/// By their address.
pub struct HeapBlocks {
    small: FxHashMap<u64, HeapBlock>,
    large: BTreeMap<u64, HeapBlock>,
    count: u64,
}

impl HeapBlocks {
    pub const fn new() -> HeapBlocks {
        HeapBlocks { small: FxHashMap::with_hasher(FxBuildHasher), large: BTreeMap::new(), count: 0 }
    }

    pub fn insert(&mut self, address: u64, mut block: HeapBlock) {
        self.count += 1;
        block.number = self.count;
        if block.size <= SMALL_BYTES {
            self.small.insert(address, block);
            return;
        }
        self.small.remove(&address);
        while let Some((&start, stale)) = self.large.range(..=address + block.size).next_back()
            && start + stale.size >= address
        {
            self.large.remove(&start);
        }
        self.large.insert(address, block);
    }

    pub fn get_mut(&mut self, address: u64) -> Option<&mut HeapBlock> {
        self.small.get_mut(&address).or_else(|| self.large.get_mut(&address))
    }

    pub fn remove(&mut self, address: u64) -> Option<HeapBlock> {
        self.small.remove(&address).or_else(|| self.large.remove(&address))
    }

    /// The start of the block that holds `address` or ends there. The C library keeps a header between any two.
    pub fn start_of(&self, address: u64) -> Option<u64> {
        let small = small_starts(address).filter_map(|start| self.small.get_key_value(&start));
        let near = small.chain(self.large.range(..=address).next_back());
        let holders = near.filter(|(start, block)| address <= *start + block.size);
        holders.max_by_key(|(_, block)| block.number).map(|(start, _)| *start)
    }
}
