//! `unwritten-output`: the host copies back device memory of which whole elements were never written.

use std::sync::Arc;

use gpu::{Allocation, AllocationId, HostBuffer, Memcpy, TransferSpan};
use rustc_hash::FxHashMap;

use super::padding::{Stores, is_padding};
use crate::allowance::{Allowance, Allowances};
use crate::objects::CheckedObjects;
use crate::wording::memory::Unwritten;

#[derive(Default)]
pub struct Outputs {
    stores: FxHashMap<AllocationId, Stores>,
}

impl Outputs {
    pub fn stored(&mut self, allocation: &Allocation, stores: Stores) {
        self.stores.entry(allocation.id).or_default().add(stores);
    }

    /// Padding stays padding when it is copied within the device.
    pub fn copied(&mut self, from: &Allocation, to: &Allocation) {
        if let Some(&stores) = self.stores.get(&from.id) {
            self.stored(to, stores);
        }
    }

    pub fn freed(&mut self, allocation: &Allocation) {
        self.stores.remove(&allocation.id);
    }

    pub fn check<'a>(
        &self,
        objects: &CheckedObjects,
        copy: &'a Memcpy,
        allowances: Allowances,
    ) -> Option<Unwritten<'a>> {
        let source = &copy.source;
        let reaches_host = copy.destination.kind().is_none_or(|kind| kind.is_host());
        let allocation = source.allocation().filter(|_| source.is_device_only() && reaches_host)?;
        let stores = self.stores.get(&allocation.id).copied().unwrap_or(Stores::UNKNOWN);
        let mut first = None;
        let mut missing = 0;
        for row in source.rows().map(|row| row.start - allocation.address..row.end - allocation.address) {
            let mut holes = objects.unwritten(allocation, row.clone());
            if !(allowances.has(Allowance::StructPadding) && is_padding(&holes, &row, stores)) {
                holes.retain(|hole| hole.start < row.end - known_padding(&copy.destination));
                first = first.or(holes.first().cloned());
                missing += holes.iter().map(|hole| hole.end - hole.start).sum::<u64>();
            }
        }
        Some(Unwritten { allocation, first: first?, missing, copied: source.extent.bytes() })
    }
}

/// The last bytes of a plain copy, if the type of the variable that takes them shows that they are no member's.
fn known_padding(destination: &TransferSpan) -> u64 {
    let is_filled = |buffer: &&Arc<HostBuffer>| {
        buffer.addresses == destination.bounds() && buffer.size() == destination.extent.width
    };
    destination.buffer.as_ref().filter(is_filled).map_or(0, |buffer| buffer.tail_padding)
}
