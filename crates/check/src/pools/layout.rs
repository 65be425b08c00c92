//! Which parts of the program's heaps are handed out at one moment, and which were.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpu::{Allocation, HostSite};

#[derive(Clone, Debug)]
pub struct PoolHeap {
    pub addresses: Range<u64>,
    pub name: Option<Arc<str>>,
    pub site: HostSite,
    /// None if the heap is not checked.
    pub allocation: Option<Arc<Allocation>>,
}

#[derive(Clone, Debug)]
pub struct PoolRegion {
    pub addresses: Range<u64>,
    pub name: Option<Arc<str>>,
    pub site: HostSite,
}

/// A part of an unregistered region that has not been handed out again.
#[derive(Clone, Debug)]
struct Remnant {
    end: u64,
    region: PoolRegion,
    unregistered_at: HostSite,
}

/// Why some bytes may not be used.
#[derive(Clone, Copy, Debug)]
pub enum PoolViolation<'a> {
    /// They start in this region and leave it, or lie in no region and nearest to this one.
    Outside(&'a PoolRegion),
    Unregistered(&'a PoolRegion, &'a HostSite),
    /// The heap has no region at all.
    Unassigned(&'a PoolHeap),
}

/// Each map is by first address, and its entries do not overlap.
#[derive(Clone, Debug, Default)]
pub struct PoolLayout {
    heaps: BTreeMap<u64, PoolHeap>,
    regions: BTreeMap<u64, PoolRegion>,
    remnants: BTreeMap<u64, Remnant>,
    /// How many regions of no bytes start at each address. They may share it with another.
    empty: BTreeMap<u64, u32>,
}

/// The entry that reaches furthest into `addresses`.
fn last_in<'a, T>(map: &'a BTreeMap<u64, T>, addresses: &Range<u64>, end: impl Fn(&T) -> u64) -> Option<&'a T> {
    map.range(..addresses.end).next_back().map(|(_, entry)| entry).filter(|entry| end(entry) > addresses.start)
}

fn byte(address: u64) -> Range<u64> {
    address..address.saturating_add(1)
}

impl PoolLayout {
    pub fn has_heaps(&self) -> bool {
        !self.heaps.is_empty()
    }

    pub fn heap_in(&self, addresses: &Range<u64>) -> Option<&PoolHeap> {
        last_in(&self.heaps, addresses, |heap| heap.addresses.end)
    }

    pub fn heap_at(&self, address: u64) -> Option<&PoolHeap> {
        self.heap_in(&byte(address))
    }

    pub fn region_in(&self, addresses: &Range<u64>) -> Option<&PoolRegion> {
        last_in(&self.regions, addresses, |region| region.addresses.end)
    }

    pub fn region_at(&self, address: u64) -> Option<&PoolRegion> {
        self.region_in(&byte(address))
    }

    /// Judges bytes that are used as one object.
    pub fn trespass(&self, addresses: &Range<u64>) -> Option<PoolViolation<'_>> {
        let start = addresses.start;
        if let Some(region) = self.region_at(start) {
            return (addresses.end > region.addresses.end).then_some(PoolViolation::Outside(region));
        }
        let heap = self.heap_at(start).or_else(|| self.heap_in(addresses)).filter(|heap| heap.allocation.is_some())?;
        if let Some(remnant) = last_in(&self.remnants, &byte(start), |remnant| remnant.end) {
            return Some(PoolViolation::Unregistered(&remnant.region, &remnant.unregistered_at));
        }
        let inside = start.max(heap.addresses.start);
        let before = self.regions.range(heap.addresses.start..inside).next_back();
        let after = self.regions.range(inside..heap.addresses.end).next();
        let distance =
            |region: &&PoolRegion| region.addresses.start.abs_diff(start).min(region.addresses.end.abs_diff(start));
        let nearest = before.into_iter().chain(after).map(|(_, region)| region).min_by_key(distance);
        Some(nearest.map_or(PoolViolation::Unassigned(heap), PoolViolation::Outside))
    }

    pub fn add_heap(&mut self, heap: PoolHeap) {
        self.heaps.insert(heap.addresses.start, heap);
    }

    /// Forgets its regions too.
    pub fn remove_heap(&mut self, start: u64) -> Option<PoolHeap> {
        let heap = self.heaps.remove(&start)?;
        self.regions.retain(|start, _| !heap.addresses.contains(start));
        self.remnants.retain(|start, _| !heap.addresses.contains(start));
        self.empty.retain(|start, _| !heap.addresses.contains(start));
        Some(heap)
    }

    pub fn reset_heap(&mut self, start: u64, site: &HostSite) {
        let Some(addresses) = self.heaps.get(&start).map(|heap| heap.addresses.clone()) else { return };
        self.empty.retain(|start, _| !addresses.contains(start));
        while let Some((&start, _)) = self.regions.range(addresses.clone()).next() {
            self.unregister(start, site);
        }
    }

    /// It must overlap no other.
    pub fn add_region(&mut self, region: PoolRegion) {
        let Range { start, end } = region.addresses;
        if start == end {
            *self.empty.entry(start).or_default() += 1;
            return;
        }
        while let Some((&first, old)) = self.remnants.range_mut(..end).next_back().filter(|(_, old)| old.end > start) {
            let tail = (old.end > end).then(|| old.clone());
            old.end = start;
            if first >= start {
                self.remnants.remove(&first);
            }
            self.remnants.extend(tail.map(|tail| (end, tail)));
        }
        self.regions.insert(start, region);
    }

    /// Takes a region out and leaves no trace. Of several at one address an empty one goes, which forbids nothing.
    pub fn take_region(&mut self, start: u64, site: &HostSite) -> Option<PoolRegion> {
        let Some(count) = self.empty.remove(&start) else { return self.regions.remove(&start) };
        if count > 1 {
            self.empty.insert(start, count - 1);
        }
        Some(PoolRegion { addresses: start..start, name: None, site: site.clone() })
    }

    /// Says whether there was such a region.
    pub fn unregister(&mut self, start: u64, site: &HostSite) -> bool {
        let Some(region) = self.take_region(start, site) else { return false };
        if !region.addresses.is_empty() {
            self.remnants.insert(start, Remnant { end: region.addresses.end, region, unregistered_at: site.clone() });
        }
        true
    }

    pub fn name_region(&mut self, start: u64, name: &Arc<str>) {
        if let Some(region) = self.regions.get_mut(&start) {
            region.name = Some(name.clone()).filter(|name| !name.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_remembers_the_last_region_that_held_it() {
        let mut random = fastrand::Rng::with_seed(3);
        let site = HostSite::default();
        let mut layout = PoolLayout::default();
        let mut last_holder = [None; 64];
        for _ in 0..500 {
            let start = random.u64(..64);
            let addresses = start..random.u64(start..=64.min(start + 20));
            layout.add_region(PoolRegion { addresses: addresses.clone(), name: None, site: site.clone() });
            assert!(layout.unregister(start, &site) && !layout.unregister(start, &site));
            last_holder[start as usize..addresses.end as usize].fill(Some(start));
            for (address, holder) in (0..).zip(last_holder) {
                let remnant = last_in(&layout.remnants, &byte(address), |remnant| remnant.end);
                assert_eq!(remnant.map(|remnant| remnant.region.addresses.start), holder);
            }
        }
    }
}
