//! The program's allocations, with the sizes that it asked for.

use std::collections::{BTreeMap, VecDeque};

use gpu::HostSite;
use saved::{SavedBuffer, SavedMemory};

/// A kernel's use of one of these is told from a stray pointer.
const REMEMBERED_FREES: usize = 1024;
/// While there are so few, each gets the wide padding.
const FEW: usize = 256;
const WIDE_PADDING: u64 = 1 << 20;
const NARROW_PADDING: u64 = 4096;

#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<u64, Allocation>,
    freed: VecDeque<u64>,
}

pub struct Allocation {
    pub buffer: SavedBuffer,
    pub site: HostSite,
    /// By `cuMemMap`. An array may go on from one mapping to the next.
    pub is_mapping: bool,
}

impl Allocations {
    /// What to add to the next one. A GPU packs them, so an overrun would land in a neighbour unseen.
    pub fn padding(&self) -> u64 {
        let mut live = self.by_address.values().filter(|allocation| !allocation.buffer.is_freed);
        if live.nth(FEW).is_none() { WIDE_PADDING } else { NARROW_PADDING }
    }

    /// It takes the place of any that it overlaps: a reset of the device frees them with no call of their own.
    pub fn add(&mut self, allocation: Allocation) {
        let new = &allocation.buffer;
        let below_end = self.by_address.range(..new.end()).rev().map(|(_, old)| &old.buffer);
        let stale: Vec<u64> = below_end.take_while(|old| old.end() > new.address).map(|old| old.address).collect();
        stale.iter().for_each(|address| _ = self.by_address.remove(address));
        self.by_address.insert(new.address, allocation);
    }

    pub fn free(&mut self, address: u64) {
        let Some(allocation) = self.by_address.get_mut(&address) else { return };
        allocation.buffer.is_freed = true;
        self.freed.push_back(address);
        if self.freed.len() > REMEMBERED_FREES
            && let Some(oldest) = self.freed.pop_front()
            && self.by_address.get(&oldest).is_some_and(|allocation| allocation.buffer.is_freed)
        {
            self.forget(oldest);
        }
    }

    pub fn forget(&mut self, address: u64) {
        self.by_address.remove(&address);
    }

    pub fn site(&self, address: u64) -> Option<HostSite> {
        Some(self.by_address.get(&address)?.site.clone())
    }

    /// All of them and the `variables`, without overlaps.
    pub fn buffers(&self, variables: Vec<SavedBuffer>) -> Vec<SavedBuffer> {
        let mut buffers: Vec<SavedBuffer> = Vec::new();
        let mut follows_a_mapping = false;
        for Allocation { buffer, is_mapping, .. } in self.by_address.values() {
            let joins = |last: &&mut SavedBuffer| *is_mapping && follows_a_mapping && last.end() == buffer.address;
            match buffers.last_mut().filter(joins) {
                Some(last) => last.size += buffer.size,
                None => buffers.push(buffer.clone()),
            }
            follows_a_mapping = *is_mapping;
        }
        buffers.retain(|old| variables.iter().all(|new| new.end() <= old.address || old.end() <= new.address));
        buffers.extend(variables);
        buffers
    }
}

impl Allocation {
    pub fn new(address: u64, bytes: u64, memory: SavedMemory, site: HostSite) -> Allocation {
        Allocation { buffer: SavedBuffer::new(address, bytes, memory), site, is_mapping: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_allocation_replaces_the_freed_ones_under_it_and_mappings_join() {
        let device = |address, bytes| Allocation::new(address, bytes, SavedMemory::Device, HostSite::default());
        let mut all = Allocations::default();
        for address in [100, 200, 300] {
            all.add(device(address, 100));
            all.free(address);
        }
        all.add(device(150, 60));
        [400, 500].into_iter().for_each(|address| all.add(Allocation { is_mapping: true, ..device(address, 100) }));
        let buffers: Vec<_> = all.buffers(Vec::new()).iter().map(|it| (it.address, it.size, it.is_freed)).collect();
        assert_eq!(buffers, [(150, 60, false), (300, 100, true), (400, 200, false)]);
    }
}
