//! Why the device cannot use an address.

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, BadAccess};
use hardware::MAX_CLUSTER_BLOCKS;
use ir::Space;
use ir::cluster::{RANK_SHIFT, offset_of, rank_of};

use crate::memory::{MappingObstacle, is_mapped};
use crate::platform::SharedPlatform;
use crate::sync::read;
use crate::{Allocation, DeviceId, Running};

/// A null pointer with an index is still below this.
const NEAR_NULL: u64 = 1 << 32;

/// What lies at a global address.
pub(crate) enum Stray {
    Pageable,
    /// It points to shared or local memory.
    Window,
    Null,
    Wild,
    Obstructed(MappingObstacle),
    At(Arc<Allocation>, StrayFlaw),
}

/// What is wrong with the use of the nearest allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StrayFlaw {
    Freed,
    StartsOutside,
    Overruns,
    OtherDevice,
    /// The memory is there, but not for this kind of access.
    WrongUse,
}

impl SharedPlatform {
    pub(crate) fn stray(&self, addresses: Range<u64>, device: DeviceId, is_write: bool) -> Stray {
        let address = addresses.start;
        let nearest = read(&self.memory).nearest(address).map(|entry| (entry.allocation.clone(), entry.live));
        let Some((allocation, is_live)) = nearest else {
            return match address {
                _ if is_mapped(address, 1) => Stray::Pageable,
                _ if Space::of_window(address).is_some() => Stray::Window,
                ..NEAR_NULL => Stray::Null,
                _ => Stray::Wild,
            };
        };
        let flaw = if !is_live {
            StrayFlaw::Freed
        } else if let Some(obstacle) = self.obstacle(&allocation, addresses.clone(), Some(device), is_write) {
            return Stray::Obstructed(obstacle);
        } else if !allocation.range().contains(&address) {
            StrayFlaw::StartsOutside
        } else if addresses.end > allocation.range().end {
            StrayFlaw::Overruns
        } else if !self.may_reach(device, &allocation) {
            StrayFlaw::OtherDevice
        } else {
            StrayFlaw::WrongUse
        };
        Stray::At(allocation, flaw)
    }
}

impl Running<'_> {
    pub(crate) fn stray(&self, access: BadAccess) -> Stray {
        let addresses = access.address..access.address.saturating_add(access.bytes.into());
        self.shared.stray(addresses, self.launch.device, access.kind != AccessKind::Load)
    }

    /// The distance of a stray shared address from the start of the block's memory.
    pub(crate) fn shared_offset(&self, address: u32) -> i32 {
        let has_ranks = self.launch.cluster.is_some_and(|size| size != [1; 3]);
        let unused_bits = if has_ranks { 32 - RANK_SHIFT } else { 0 };
        (address as i32) << unused_bits >> unused_bits
    }

    /// Whether a stray shared address is one that `mapa` would give for another block.
    pub(crate) fn looks_mapped(&self, address: u32) -> bool {
        (1..MAX_CLUSTER_BLOCKS).contains(&rank_of(address))
            && offset_of(address) < self.shared_layout().bytes
            && self.model().has_clusters()
    }

    /// A launch that was given memory of the `owner`, and none of its own device, was most likely meant for the owner.
    pub(crate) fn is_meant_for(&self, owner: DeviceId) -> bool {
        let words = self.launch.parameters.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let given = words.filter_map(|word| self.nearest(word)).filter(|(it, _)| !it.kind.is_host_visible());
        let devices: Vec<_> = given.map(|(allocation, _)| allocation.device).collect();
        devices.contains(&owner) && !devices.contains(&self.launch.device)
    }
}
