//! From a lane's address to its bytes. Every access of the interpreter is checked here or against a [`Region`].

use std::collections::BTreeSet;

use ir::Space;
use ir::cluster::{OFFSET_MASK, rank_of};

use super::spot::CheckedAccess;
use crate::{AccessKind, BadAccess, DeviceServices, FaultKind, OnChip, Region, RegionKind, RemoteFault, WARP};

/// One word of local memory for each lane. Threads' words are interleaved as on a GPU, so that an access at a
/// uniform address is one vector move.
pub type LocalRow = [u32; WARP];

/// The memo of accesses that have none of their own.
pub const COMMON_MEMO: usize = 0;

pub struct MemorySpaces<'a> {
    device: &'a dyn DeviceServices,
    /// That of the running block. Its addresses start with the block's [rank](ir::cluster).
    pub shared: Region,
    /// That of each block of its cluster, by rank. Empty if the block is alone.
    peers: Vec<Region>,
    parameters: Region,
    pub local: *mut LocalRow,
    pub local_bytes: u32,
    /// By *memo*: each pointer in the code remembers its latest region.
    pub remembered: Vec<Region>,
    /// Since machine code's guards were last refreshed.
    pub changed: Changed,
    /// The latest regions that the device gave, which spares asking it again.
    recent: [Region; 16],
    /// While they are listed: the start of each region that the device has given.
    listed: Option<BTreeSet<u64>>,
}

/// Of the remembered regions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Changed {
    None,
    One(usize),
    All,
}

/// The space that an access reaches, short of telling constant from global, and its address there.
#[inline(always)]
pub fn resolve_space(space: Space, address: u64) -> (Space, u64) {
    let space = if space == Space::Generic { Space::of_window(address).unwrap_or(Space::Global) } else { space };
    (space, if space.window().is_some() { address as u32 as u64 } else { address })
}

impl<'a> MemorySpaces<'a> {
    pub fn new(device: &'a dyn DeviceServices, parameters: &'a [u8], memos: usize) -> MemorySpaces<'a> {
        let data = parameters.as_ptr().cast_mut();
        MemorySpaces {
            device,
            shared: Region::EMPTY,
            peers: Vec::new(),
            parameters: Region { start: 0, bytes: parameters.len() as u64, data, kind: RegionKind::Constant },
            local: std::ptr::null_mut(),
            local_bytes: 0,
            remembered: vec![Region::EMPTY; memos],
            changed: Changed::None,
            recent: [Region::EMPTY; _],
            listed: None,
        }
    }

    pub fn attach_peers(&mut self, regions: impl Iterator<Item = Region>) {
        self.peers.clear();
        self.peers.extend(regions);
    }

    #[inline]
    pub fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    /// The fault for an access outside the memory of its space.
    #[cold]
    pub fn stray(&self, access: BadAccess) -> FaultKind {
        // A negative index borrows from the rank.
        let meant = rank_of((access.address as u32).wrapping_add(OFFSET_MASK / 2));
        if access.space != Space::Shared || !self.has_peers() || meant == rank_of(self.shared.start as u32) {
            return FaultKind::IllegalAddress(access);
        }
        let exists = (meant as usize) < self.peers.len();
        FaultKind::Remote(if exists { RemoteFault::OutOfBounds } else { RemoteFault::NoSuchBlock }, access)
    }

    /// # Safety
    /// The rows must stay in place while lanes run.
    #[inline]
    pub unsafe fn attach_local(&mut self, rows: &mut [LocalRow], bytes: u32) {
        self.local = rows[..bytes.div_ceil(4) as usize].as_mut_ptr();
        self.local_bytes = bytes;
    }

    /// That of the running lanes.
    #[inline]
    pub fn on_chip(&self) -> OnChip<'_> {
        /// # Safety
        /// Unless there are none, the items must be in place for as long as the slice lives.
        unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
            // SAFETY: as the caller promises.
            if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
        }
        // SAFETY: both are attached while lanes run, and only this CPU thread writes them.
        unsafe {
            let shared = slice(self.shared.data, self.shared.bytes as usize);
            OnChip { shared, local: slice(self.local, self.local_bytes.div_ceil(4) as usize) }
        }
    }

    /// The shared memory of the block that a shared address names. Empty if the cluster has no such block.
    #[inline]
    pub fn shared_at(&self, address: u32) -> Region {
        if rank_of(address) == rank_of(self.shared.start as u32) {
            return self.shared;
        }
        self.peers.get(rank_of(address) as usize).copied().unwrap_or(Region::EMPTY)
    }

    /// The memory that an address of any space but the local one points into, or some that it does not.
    pub fn region_in(&mut self, space: Space, address: u64) -> Region {
        match space {
            Space::Shared => self.shared_at(address as u32),
            Space::Parameter => self.parameters,
            _ => self.region(COMMON_MEMO, address),
        }
    }

    pub fn forget_regions(&mut self) {
        self.remembered.fill(Region::EMPTY);
        self.recent = [Region::EMPTY; _];
        self.changed = Changed::All;
    }

    /// Of those that are used from now on.
    pub fn begin_to_list_regions(&mut self) {
        self.forget_regions();
        self.listed = Some(BTreeSet::new());
    }

    /// Ends the list.
    pub fn listed_regions(&mut self) -> Vec<u64> {
        self.listed.take().into_iter().flatten().collect()
    }

    /// The device's region that holds `address`, or one that does not.
    #[inline(always)]
    pub fn region(&mut self, memo: usize, address: u64) -> Region {
        if address.wrapping_sub(self.remembered[memo].start) >= self.remembered[memo].bytes {
            self.look_up(memo, address);
        }
        self.remembered[memo]
    }

    #[cold]
    fn look_up(&mut self, memo: usize, address: u64) {
        let known = self.recent.iter().find(|region| region.locate(address, 1).is_some()).copied();
        let region = known.unwrap_or_else(|| {
            self.recent.rotate_right(1);
            self.recent[0] = self.device.region(address).unwrap_or(Region::EMPTY);
            self.recent[0]
        });
        if let Some(listed) = &mut self.listed {
            listed.insert(region.start);
        }
        self.remembered[memo] = region;
        self.changed =
            if [Changed::None, Changed::One(memo)].contains(&self.changed) { Changed::One(memo) } else { Changed::All };
    }

    /// The first row of an aligned access of whole words that lies in the threads' frames.
    #[inline(always)]
    pub fn local_rows(&self, address: u32, bytes: u32) -> Option<*mut LocalRow> {
        let fits = address & (bytes - 1) == 0 && address < self.local_bytes.saturating_sub(bytes - 1);
        fits.then(|| self.local.wrapping_add(address as usize / 4))
    }

    /// Checks one lane's access, whose size is a power of two up to 32.
    #[inline]
    pub fn spot(&mut self, access: BadAccess, lane: usize, memo: usize) -> Result<CheckedAccess, FaultKind> {
        let BadAccess { kind, bytes, .. } = access;
        let (space, address) = resolve_space(access.space, access.address);
        let inside = |region: Region| {
            let is_allowed = kind == AccessKind::Load || region.kind != RegionKind::Constant;
            region.locate(address, bytes.into()).filter(|_| is_allowed)
        };
        let data = match space {
            Space::Shared => inside(self.shared_at(address as u32)),
            Space::Parameter => inside(self.parameters),
            Space::Local => (address + u64::from(bytes) <= self.local_bytes.into()).then(|| {
                let row = self.local.wrapping_add(address as usize / 4).cast::<u8>();
                row.wrapping_add(lane % WARP * 4 + address as usize % 4)
            }),
            _ => inside(self.region(memo, address)),
        };
        let access = BadAccess { space, address, ..access };
        match data {
            None => Err(self.stray(access)),
            Some(_) if address & u64::from(bytes - 1) != 0 => Err(FaultKind::Misaligned(access)),
            // SAFETY: the bytes were just found in bounds, and aligned.
            Some(data) => Ok(unsafe { CheckedAccess::new(space, data, bytes as usize) }),
        }
    }
}
