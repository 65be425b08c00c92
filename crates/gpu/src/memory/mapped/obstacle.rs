//! Why some addresses of a reserved range cannot be used.

use std::ops::Range;
use std::sync::Arc;

use super::{MappedAccess, VirtualMapping};
use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Allocation, DeviceId, HostSite, MemoryKind};

pub(crate) struct MappingObstacle {
    pub reservation: Arc<Allocation>,
    pub address: u64,
    pub cause: Barred,
}

/// With the call that mapped or unmapped the memory.
pub(crate) enum Barred {
    ReadOnly(HostSite),
    NoAccess(HostSite),
    Unmapped(HostSite),
    NeverMapped,
}

impl SharedPlatform {
    /// The first thing that keeps the device from these addresses, if the allocation is a reserved range. Without a
    /// device, the access of any will do.
    pub(crate) fn obstacle(
        &self,
        allocation: &Arc<Allocation>,
        addresses: Range<u64>,
        device: Option<DeviceId>,
        is_write: bool,
    ) -> Option<MappingObstacle> {
        if allocation.kind != MemoryKind::Reserved {
            return None;
        }
        let needed = if is_write { MappedAccess::ReadWrite } else { MappedAccess::Read };
        let given =
            |mapping: &VirtualMapping| device.map_or(mapping.widest_protection(), |device| mapping.protections[device]);
        let mappings = lock(&self.mappings);
        let mut address = addresses.start;
        while let Some(usable) = mappings.at(address).filter(|mapping| given(mapping) >= needed) {
            address = usable.addresses.end;
        }
        if address >= addresses.end {
            return None;
        }
        let cause = match (mappings.at(address), mappings.unmapped_by(address)) {
            (Some(mapping), _) if given(mapping) == MappedAccess::Read => Barred::ReadOnly(mapping.site.clone()),
            (Some(mapping), _) => Barred::NoAccess(mapping.site.clone()),
            (None, Some(site)) => Barred::Unmapped(site.clone()),
            (None, None) => Barred::NeverMapped,
        };
        Some(MappingObstacle { reservation: allocation.clone(), address, cause })
    }
}
