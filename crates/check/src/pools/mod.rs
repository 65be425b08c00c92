//! The program's own memory pools, as it describes them through NVTX. Each region has bounds and a life of its own.
//!
//! Annotations are host calls, and a stream-ordered allocator takes a region back while its last kernel is still
//! queued. So an operation is judged by the [`PoolLayout`] that held when it was enqueued.

mod layout;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu::sync::lock;
use gpu::{Allocation, HostSite, OperationId, PoolChange};
use layout::PoolHeap;
pub use layout::{PoolLayout, PoolRegion, PoolViolation};
use rustc_hash::FxHashMap;

use crate::objects::CheckedObjects;

/// What is wrong with an annotation. A site is where the other party was registered.
pub enum Objection {
    NotCudaMemory,
    HeapsOverlap(HostSite),
    RegionsOverlap(HostSite),
    OutsideHeap(HostSite),
    UnknownHeap,
    UnknownRegion,
}

#[derive(Default)]
pub struct DescribedPools {
    /// Spares the lock to programs without annotations.
    is_used: AtomicBool,
    state: Mutex<PoolsState>,
}

#[derive(Default)]
struct PoolsState {
    /// Copied only when it changes while an operation still needs it.
    layout: Arc<PoolLayout>,
    queued: FxHashMap<OperationId, Arc<PoolLayout>>,
}

impl DescribedPools {
    pub fn enqueued(&self, operation: OperationId) {
        if self.is_used.load(Relaxed) {
            let state = &mut *lock(&self.state);
            state.queued.insert(operation, state.layout.clone());
        }
    }

    /// None if there was no heap.
    pub fn layout_for(&self, operation: OperationId) -> Option<Arc<PoolLayout>> {
        let state = self.is_used.load(Relaxed).then(|| lock(&self.state))?;
        state.queued.get(&operation).filter(|layout| layout.has_heaps()).cloned()
    }

    pub fn finished(&self, operation: OperationId) {
        if self.is_used.load(Relaxed) {
            lock(&self.state).queued.remove(&operation);
        }
    }

    pub fn freed(&self, allocation: &Allocation) {
        if self.is_used.load(Relaxed) {
            let layout = &mut lock(&self.state).layout;
            while let Some(start) = layout.heap_in(&allocation.range()).map(|heap| heap.addresses.start) {
                Arc::make_mut(layout).remove_heap(start);
            }
        }
    }

    pub fn change(&self, change: &PoolChange, site: &HostSite, objects: &CheckedObjects) -> Result<(), Objection> {
        self.is_used.store(true, Relaxed);
        let state = &mut *lock(&self.state);
        let is_idle = state.queued.is_empty();
        let mut editor = Editor { layout: Arc::make_mut(&mut state.layout), objects, site, is_idle };
        match change {
            PoolChange::AddHeap { addresses, name } => editor.add_heap(addresses, name.clone())?,
            PoolChange::RemoveHeap(start) => drop(editor.layout.remove_heap(*start)),
            PoolChange::ResetHeap(start) => editor.layout.reset_heap(*start, site),
            PoolChange::AddRegion { heap, addresses } => {
                let region = PoolRegion { addresses: addresses.clone(), name: None, site: site.clone() };
                editor.add_region(*heap, region, addresses.start)?;
            }
            PoolChange::ResizeRegion(addresses) => editor.resize_region(addresses)?,
            PoolChange::RemoveRegion(start) => editor.remove_region(*start)?,
            PoolChange::NameRegion(start, name) => editor.layout.name_region(*start, name),
            PoolChange::Initialised(addresses) => {
                if let Some(allocation) = objects.holding(addresses) {
                    objects.define(&allocation, offsets(addresses, &allocation));
                }
            }
        }
        Ok(())
    }
}

/// Carries out one annotation.
struct Editor<'a> {
    layout: &'a mut PoolLayout,
    objects: &'a CheckedObjects,
    site: &'a HostSite,
    /// No work is queued.
    is_idle: bool,
}

impl Editor<'_> {
    fn add_heap(&mut self, addresses: &Range<u64>, name: Option<Arc<str>>) -> Result<(), Objection> {
        if addresses.is_empty() {
            return Ok(());
        }
        if let Some(other) = self.layout.heap_in(addresses).cloned() {
            self.give_up(other.addresses.start);
            return Err(Objection::HeapsOverlap(other.site));
        }
        let allocation = self.objects.holding(addresses);
        let outcome = if allocation.is_some() { Ok(()) } else { Err(Objection::NotCudaMemory) };
        self.layout.add_heap(PoolHeap { addresses: addresses.clone(), name, site: self.site.clone(), allocation });
        outcome
    }

    /// Its bytes from `new_from` on start unwritten, whatever their last owner left there.
    fn add_region(&mut self, heap: u64, region: PoolRegion, new_from: u64) -> Result<(), Objection> {
        let heap = self.layout.heap_at(heap).ok_or(Objection::UnknownHeap)?.clone();
        let Some(allocation) = &heap.allocation else { return Ok(()) };
        let Range { start, end } = region.addresses;
        if start < heap.addresses.start || end > heap.addresses.end {
            return Err(Objection::OutsideHeap(heap.site));
        }
        if let Some(other) = self.layout.region_in(&region.addresses).filter(|_| start < end).cloned() {
            self.give_up(heap.addresses.start);
            return Err(Objection::RegionsOverlap(other.site));
        }
        self.layout.add_region(region);
        // Queued work may yet read what the last owner wrote.
        if self.is_idle && new_from < end {
            self.objects.undefine(allocation, offsets(&(new_from..end), allocation));
        }
        Ok(())
    }

    fn resize_region(&mut self, addresses: &Range<u64>) -> Result<(), Objection> {
        let Some(old) = self.layout.take_region(addresses.start, self.site) else {
            return self.unknown_region(addresses.start);
        };
        let resized = PoolRegion { addresses: addresses.clone(), ..old.clone() };
        let outcome = self.add_region(addresses.start, resized, old.addresses.end);
        if let Err(Objection::OutsideHeap(_)) = outcome {
            self.layout.add_region(old);
        }
        outcome
    }

    fn remove_region(&mut self, start: u64) -> Result<(), Objection> {
        if self.layout.unregister(start, self.site) { Ok(()) } else { self.unknown_region(start) }
    }

    /// Outside the heaps that are checked, no region is kept.
    fn unknown_region(&self, start: u64) -> Result<(), Objection> {
        match self.layout.heap_at(start) {
            Some(PoolHeap { allocation: Some(_), .. }) => Err(Objection::UnknownRegion),
            _ => Ok(()),
        }
    }

    /// Annotations that contradict each other would blame right accesses.
    fn give_up(&mut self, heap: u64) {
        if let Some(heap) = self.layout.remove_heap(heap) {
            self.layout.add_heap(PoolHeap { allocation: None, ..heap });
        }
    }
}

fn offsets(addresses: &Range<u64>, allocation: &Allocation) -> Range<u64> {
    addresses.start - allocation.address..addresses.end - allocation.address
}
