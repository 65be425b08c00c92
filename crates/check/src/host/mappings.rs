//! Carries what is known of unwritten bytes along when physical memory is unmapped and mapped elsewhere.
//!
//! Shadows and histories go by address. So memory that is mapped twice at once counts as written as soon as any work
//! runs, and two accesses to it meet only if they use the same address.

use std::ops::Range;

use gpu::{Allocation, AllocationId, VirtualMapping};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::objects::CheckedObjects;

#[derive(Default)]
pub struct AliasedMappings {
    /// By their physical allocation.
    memories: FxHashMap<AllocationId, PhysicalMemory>,
    /// Those that have several mappings.
    aliased: FxHashSet<AllocationId>,
}

struct PhysicalMemory {
    mappings: Vec<VirtualMapping>,
    /// Offsets, as of the end of its last mapping.
    unwritten: Vec<Range<u64>>,
}

/// Of the mapping, in its reserved range.
fn offsets(mapping: &VirtualMapping) -> Range<u64> {
    let start = mapping.addresses.start - mapping.reservation.address;
    start..start + mapping.memory.size
}

/// As offsets into the physical memory.
fn unwritten(objects: &CheckedObjects, mapping: &VirtualMapping) -> Vec<Range<u64>> {
    let start = offsets(mapping).start;
    let runs = objects.unwritten(&mapping.reservation, offsets(mapping));
    runs.into_iter().map(|run| run.start - start..run.end - start).collect()
}

impl AliasedMappings {
    pub fn has_aliases(&self) -> bool {
        !self.aliased.is_empty()
    }

    pub fn mapped(&mut self, objects: &CheckedObjects, mapping: &VirtualMapping) {
        let fresh =
            || PhysicalMemory { mappings: Vec::new(), unwritten: std::iter::once(0..mapping.memory.size).collect() };
        let memory = self.memories.entry(mapping.memory.id).or_insert_with(fresh);
        if let Some(other) = memory.mappings.first() {
            memory.unwritten = unwritten(objects, other);
            self.aliased.insert(mapping.memory.id);
        }
        memory.mappings.push(mapping.clone());

        let Range { start, end } = offsets(mapping);
        let mut written_from = start;
        for run in &memory.unwritten {
            objects.define(&mapping.reservation, written_from..start + run.start);
            objects.undefine(&mapping.reservation, start + run.start..start + run.end);
            written_from = start + run.end;
        }
        objects.define(&mapping.reservation, written_from..end);
    }

    pub fn unmapped(&mut self, objects: &CheckedObjects, mapping: &VirtualMapping) {
        let Some(memory) = self.memories.get_mut(&mapping.memory.id) else { return };
        memory.unwritten = unwritten(objects, mapping);
        memory.mappings.retain(|other| other.addresses != mapping.addresses);
        if memory.mappings.len() < 2 {
            self.aliased.remove(&mapping.memory.id);
        }
    }

    pub fn freed(&mut self, allocation: &Allocation) {
        self.memories.remove(&allocation.id);
    }

    /// Comes before work that may use any address. Says whether some memory has several.
    pub fn allow_for_aliases(&self, objects: &CheckedObjects) -> bool {
        for mapping in self.aliased.iter().flat_map(|id| &self.memories[id].mappings) {
            objects.define(&mapping.reservation, offsets(mapping));
        }
        !self.aliased.is_empty()
    }
}
