//! What is mapped where, who may use it, and what has been unmapped.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{GRANULARITY, PhysicalOptions};
use crate::memory::Backed;
use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Allocation, DeviceId, Error, HostSite, MemoryId, MemoryKind, Result};

/// What a device may do to mapped memory, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MappedAccess {
    None,
    Read,
    ReadWrite,
}

/// All of one physical allocation, at some addresses of a reserved range.
#[derive(Clone, Debug)]
pub struct VirtualMapping {
    pub reservation: Arc<Allocation>,
    pub addresses: Range<u64>,
    pub memory: Arc<Allocation>,
    pub site: HostSite,
    pub handle: MemoryId,
    /// By device.
    pub protections: Vec<MappedAccess>,
}

impl VirtualMapping {
    pub fn widest_protection(&self) -> MappedAccess {
        self.protections.iter().copied().max().unwrap_or(MappedAccess::None)
    }
}

/// Addresses of one allocation that a device may use, all in the same way.
#[derive(Clone, Debug)]
pub struct Reach {
    pub addresses: Range<u64>,
    pub is_writable: bool,
}

pub(super) struct Physical {
    pub backed: Backed,
    pub options: PhysicalOptions,
    /// How often the program has yet to release its handle.
    pub references: u64,
    pub mappings: u64,
}

#[derive(Default)]
pub(crate) struct MappingTable {
    pub(super) physical: FxHashMap<MemoryId, Physical>,
    /// By their first address.
    live: BTreeMap<u64, VirtualMapping>,
    /// The call that last unmapped each granule, by its address.
    unmapped_by: BTreeMap<u64, HostSite>,
}

impl MappingTable {
    pub(super) fn physical(&mut self, handle: MemoryId) -> Result<&mut Physical> {
        self.physical.get_mut(&handle).ok_or_else(|| {
            Error::invalid("the handle was never created, or has been released")
                .help("pass a handle from `cuMemCreate`, and release it once")
        })
    }

    /// Gives the memory if it has neither a handle nor a mapping left.
    pub(super) fn take_if_unused(&mut self, handle: MemoryId) -> Option<Arc<Allocation>> {
        self.physical.get(&handle).filter(|physical| physical.references == 0 && physical.mappings == 0)?;
        self.physical.remove(&handle).map(|physical| physical.backed.allocation)
    }

    pub fn at(&self, address: u64) -> Option<&VirtualMapping> {
        let (_, mapping) = self.live.range(..=address).next_back()?;
        mapping.addresses.contains(&address).then_some(mapping)
    }

    pub(super) fn unmapped_by(&self, address: u64) -> Option<&HostSite> {
        self.unmapped_by.get(&(address - address % GRANULARITY))
    }

    /// The mappings that have some of these addresses, in order.
    pub(super) fn within(&self, addresses: Range<u64>) -> impl Iterator<Item = &VirtualMapping> {
        let start = self.at(addresses.start).map_or(addresses.start, |first| first.addresses.start);
        self.live.range(start..addresses.end).map(|(_, mapping)| mapping)
    }

    pub(super) fn insert(&mut self, mapping: VirtualMapping) {
        self.physical.entry(mapping.handle).and_modify(|physical| physical.mappings += 1);
        self.live.insert(mapping.addresses.start, mapping);
    }

    pub(super) fn end(&mut self, addresses: Range<u64>, site: &HostSite) -> Result<Vec<VirtualMapping>> {
        self.require_whole(&addresses)?;
        let ended: Vec<_> = self.within(addresses).cloned().collect();
        for mapping in &ended {
            self.live.remove(&mapping.addresses.start);
            self.physical.entry(mapping.handle).and_modify(|physical| physical.mappings -= 1);
            let granules = mapping.addresses.clone().step_by(GRANULARITY as usize);
            self.unmapped_by.extend(granules.map(|granule| (granule, site.clone())));
        }
        Ok(ended)
    }

    /// Gives the mappings that no device may use as one could before.
    pub(super) fn protect(
        &mut self,
        addresses: Range<u64>,
        wanted: &[(DeviceId, MappedAccess)],
    ) -> Result<Vec<VirtualMapping>> {
        self.require_whole(&addresses)?;
        let mapped: u64 = self.within(addresses.clone()).map(|mapping| mapping.memory.size).sum();
        if mapped < addresses.end - addresses.start {
            let error = Error::invalid("nothing is mapped at some of the addresses");
            return Err(error.help("call `cuMemMap` first, and set the access of the mapped part only"));
        }
        let mut narrowed = Vec::new();
        for (_, mapping) in self.live.range_mut(addresses) {
            let before = mapping.widest_protection();
            wanted.iter().for_each(|&(device, protection)| mapping.protections[device] = protection);
            narrowed.extend((mapping.widest_protection() < before).then(|| mapping.clone()));
        }
        Ok(narrowed)
    }

    /// Drops all that is known of a reserved range. False if something is mapped in it.
    pub(super) fn forget(&mut self, addresses: Range<u64>) -> bool {
        let is_empty = self.within(addresses.clone()).next().is_none();
        if is_empty {
            self.unmapped_by.retain(|granule, _| !addresses.contains(granule));
        }
        is_empty
    }

    fn require_whole(&self, addresses: &Range<u64>) -> Result<()> {
        let is_cut = |mapping: &&VirtualMapping| {
            mapping.addresses.start < addresses.start || addresses.end < mapping.addresses.end
        };
        let Some(cut) = self.within(addresses.clone()).find(is_cut) else { return Ok(()) };
        let error = Error::invalid(format!("the range holds only a part of the mapping of {}", cut.memory));
        Err(error.help("pass the address and the size that `cuMemMap` was given").about(&cut.memory))
    }

    fn reach(&self, device: DeviceId, address: u64) -> Option<Reach> {
        let mapping = self.at(address)?;
        let protection = Some(mapping.protections[device]).filter(|protection| *protection > MappedAccess::None)?;
        let alike = |address| self.at(address).filter(|other| other.protections[device] == protection);
        let mut addresses = mapping.addresses.clone();
        while let Some(before) = alike(addresses.start - 1) {
            addresses.start = before.addresses.start;
        }
        while let Some(after) = alike(addresses.end) {
            addresses.end = after.addresses.end;
        }
        Some(Reach { addresses, is_writable: protection == MappedAccess::ReadWrite })
    }
}

impl SharedPlatform {
    /// What work on the device may use of the allocation, around `address`. That is all of it or nothing, unless it
    /// is a reserved range.
    pub(crate) fn reach(&self, device: DeviceId, allocation: &Allocation, address: u64) -> Option<Reach> {
        if allocation.kind == MemoryKind::Reserved {
            return lock(&self.mappings).reach(device, address);
        }
        let is_writable = allocation.kind != MemoryKind::Constant;
        self.may_reach(device, allocation).then(|| Reach { addresses: allocation.range(), is_writable })
    }
}
