//! One warp's access to memory, as an observer sees it.

use ir::{Atomic, MemoryAccess, Space};

use crate::{AccessKind, Lanes, Operand, Region, Spread, WARP};

/// A load, store or atomic. A generic one whose lanes point into several spaces makes one request for each.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: AccessKind,
    pub atomic: Option<Atomic>,
    pub access: &'a MemoryAccess,
    /// Never generic, and never the parameter space, whose loads are not announced.
    pub space: Space,
    /// Final addresses, not yet checked; offsets in local memory, and in shared memory with the owner's rank.
    pub addresses: &'a [u64; WARP],
    /// Whether all lanes are known to have the same address.
    pub is_uniform: bool,
    /// Of the lanes that the event names.
    pub spread: Spread,
    /// The operands after the address.
    pub values: &'a [Operand<'a>],
    /// The lanes that will use what they load, as far as [`ir::Annex::has_users`] tells.
    pub users: Lanes,
    /// The end of the local memory that these threads use now.
    pub local_bytes: u32,
    /// The memory that the first lane points into; empty for local memory and wild pointers.
    pub(crate) region: Region,
}

impl Request<'_> {
    /// The same request, made by only some of its lanes.
    pub fn of_lanes(&self, lanes: Lanes) -> Self {
        Request { spread: Spread::of(self.addresses, lanes, self.access.bytes()), ..*self }
    }

    /// The addresses of the memory that all lanes point into, if it is the same.
    #[inline]
    pub fn extent(&self) -> Option<std::ops::Range<u64>> {
        let extent = self.region.start..self.region.start + self.region.bytes;
        (extent.contains(&self.spread.lowest) && extent.contains(&self.spread.highest)).then_some(extent)
    }

    /// What a lane's element holds before the request, if it lies in the same region as the first lane's.
    pub fn current(&self, lane: usize, element: usize) -> Option<u64> {
        let bytes = usize::from(self.access.element_bytes);
        let address = self.addresses[lane].wrapping_add((element * bytes) as u64);
        let data = self.region.locate(address, bytes as u64)?;
        let mut value = [0; 8];
        // SAFETY: the region vouches for the bytes that it located.
        unsafe { data.copy_to_nonoverlapping(value.as_mut_ptr(), bytes) };
        Some(u64::from_le_bytes(value))
    }
}
