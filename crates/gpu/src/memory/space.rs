//! The unified address space: which allocation lies where.
//!
//! Allocations are remembered after they are freed, so a stray or stale pointer can be traced to the object that it
//! came from.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::accounts::{Account, Accounts};
use super::allocation::{Allocation, AllocationRequest, Backed, MemoryKind};
use super::placement::{Placement, WIDEST_GAP, is_ours, is_vacant};
use super::storage::{Storage, has_room_for};
use crate::sync::lock;
use crate::{AllocationId, Code, DeviceId, HostSite, Result};

const REMEMBERED_FREES: usize = 1 << 14;
/// A quarter of the smaller range of addresses, so that new allocations still find room.
const REMEMBERED_BYTES: u64 = 2 << 40;
/// What allocations leave of the host's memory, so that a program which takes all that it can is refused in time, and
/// can go on. It is looked for again whenever they have grown by a step.
const HEADROOM: usize = 32 << 20;
const HEADROOM_STEP: u64 = 1 << 20;
/// More than the platform and an observer keep about an allocation.
const BOOKKEEPING_BYTES: u64 = 4096;

/// The windows of shared and local memory lie beyond.
const LAST_HOST_ADDRESS: u64 = 1 << 47;
/// A real GPU's allocations lie close together, so an address that is further than this from all is another's.
const NEAR_RESTORED: u64 = 1 << 20;

/// What `cudaMalloc` aligns and rounds to.
pub const ALIGNMENT: u64 = 512;

/// The same for `malloc` in a kernel.
pub(crate) const HEAP_GRAIN: u64 = 16;

pub(crate) struct AllocationEntry {
    pub allocation: Arc<Allocation>,
    pub live: bool,
    /// Gone once it is freed, unless a graph will bring it back.
    storage: Option<Arc<Storage>>,
}

impl AllocationEntry {
    pub fn backed(&self) -> Option<Backed> {
        Some(Backed { allocation: self.allocation.clone(), storage: self.storage.clone()? })
    }

    pub(super) fn end(&self) -> u64 {
        self.allocation.address + self.allocation.capacity
    }
}

pub(crate) struct AddressSpace {
    entries: BTreeMap<u64, AllocationEntry>,
    /// Freed allocations, oldest first. Their addresses are reused only after they are forgotten.
    freed: VecDeque<Arc<Allocation>>,
    freed_bytes: u64,
    next_id: u64,
    placement: Placement,
    pub accounts: Accounts,
    /// Up to this many bytes of allocations are known to leave the [`HEADROOM`].
    fitting: u64,
    observed: bool,
}

impl AddressSpace {
    pub fn new(observed: bool) -> AddressSpace {
        AddressSpace {
            entries: BTreeMap::new(),
            freed: VecDeque::new(),
            freed_bytes: 0,
            next_id: 0,
            placement: Placement::new(),
            accounts: Accounts::default(),
            fitting: HEADROOM_STEP,
            observed,
        }
    }

    /// Makes an allocation, zeroed unless it is in `recycled` storage of the same capacity.
    /// `budget` gives the limit of each account, if it has one.
    pub fn allocate(
        &mut self,
        request: AllocationRequest,
        device: DeviceId,
        site: HostSite,
        recycled: Option<Arc<Storage>>,
        budget: impl Fn(Account) -> Option<u64>,
    ) -> Result<Backed> {
        let no_room = || Code::MemoryAllocation.because(format!("this machine has no room for {} bytes", request.size));
        if let Some(addresses) = request.restores.clone() {
            return self.restore(request, addresses, device, site);
        }
        let grain = match request.kind {
            MemoryKind::Heap => HEAP_GRAIN,
            kind if kind.is_variable() => 256,
            _ => ALIGNMENT,
        };
        let capacity = request.size.max(1).checked_next_multiple_of(grain).ok_or_else(no_room)?;
        self.accounts.afford(request.kind, device, capacity, budget)?;
        let (storage, address) = self.place(request.kind, capacity, recycled).ok_or_else(no_room)?;
        if !self.leaves_headroom(capacity) {
            self.placement.vacate(request.kind);
            return Err(no_room());
        }
        Ok(self.insert(request, device, site, address, capacity, storage))
    }

    fn restore(
        &mut self,
        request: AllocationRequest,
        addresses: Range<u64>,
        device: DeviceId,
        site: HostSite,
    ) -> Result<Backed> {
        let capacity = addresses.end.saturating_sub(addresses.start);
        let is_taken =
            self.entries.range(..addresses.end).next_back().is_some_and(|(_, it)| it.end() > addresses.start);
        let is_possible = addresses.end < LAST_HOST_ADDRESS && request.size <= capacity && !is_taken;
        crate::require(is_possible, "a saved buffer lies where none can")?;
        let storage = Storage::aligned_as(addresses.start, capacity as usize);
        let storage =
            storage.ok_or_else(|| Code::MemoryAllocation.because("this machine has no room for the launch"))?;
        Ok(self.insert(request, device, site, addresses.start, capacity, storage.into()))
    }

    fn place(
        &mut self,
        kind: MemoryKind,
        capacity: u64,
        recycled: Option<Arc<Storage>>,
    ) -> Option<(Arc<Storage>, u64)> {
        if kind.is_host_visible() {
            let (storage, address) = self.placement.map_host_visible(&self.entries, capacity, self.observed)?;
            return Some((Arc::new(storage), address));
        }
        let storage = recycled.or_else(|| Storage::private(capacity as usize, !self.observed).map(Arc::new))?;
        Some((storage, self.placement.device_address(&self.entries, capacity, ALIGNMENT)?))
    }

    /// Whether the host has memory to spare, now that storage of this capacity has been made.
    fn leaves_headroom(&mut self, capacity: u64) -> bool {
        let bookkeeping = self.entries.len() as u64 * BOOKKEEPING_BYTES;
        let bytes = self.accounts.usage(Account::Total).current + bookkeeping + capacity;
        if bytes > self.fitting && has_room_for(HEADROOM) {
            self.fitting = bytes + HEADROOM_STEP;
        }
        bytes <= self.fitting
    }

    /// Makes a reserved range, at `wanted` if that touches no other allocation.
    pub fn reserve(
        &mut self,
        window: Storage,
        size: u64,
        alignment: u64,
        wanted: u64,
        device: DeviceId,
        site: HostSite,
    ) -> Option<Backed> {
        let address =
            match wanted.is_multiple_of(alignment) && is_vacant(&self.entries, wanted..wanted.checked_add(size)?) {
                true => wanted,
                false => self.placement.device_address(&self.entries, size, alignment)?,
            };
        Some(self.insert(
            AllocationRequest::new(MemoryKind::Reserved, size),
            device,
            site,
            address,
            size,
            window.into(),
        ))
    }

    /// Takes in a range of the program's own memory.
    pub fn register(
        &mut self,
        bytes: NonNull<u8>,
        request: AllocationRequest,
        device: DeviceId,
        site: HostSite,
    ) -> Result<Backed> {
        let address = bytes.as_ptr() as u64;
        let size = request.size;
        let mut below_end = self.entries.range(..address + size).map(|(_, entry)| entry);
        if let Some(other) = below_end.rfind(|entry| entry.live).filter(|entry| entry.end() > address) {
            let code = match other.allocation.kind {
                MemoryKind::Registered => Code::HostMemoryAlreadyRegistered,
                _ => Code::InvalidValue,
            };
            return Err(code.because(format!("the range overlaps {}", other.allocation)).about(&other.allocation));
        }
        Ok(self.insert(request, device, site, address, size, Storage::borrowed(bytes, size as usize).into()))
    }

    fn insert(
        &mut self,
        request: AllocationRequest,
        device: DeviceId,
        site: HostSite,
        address: u64,
        capacity: u64,
        storage: Arc<Storage>,
    ) -> Backed {
        let AllocationRequest { kind, size, rows, name, flags, accessible_from, restores } = request;
        let allocation = Arc::new(Allocation {
            id: AllocationId(self.next_id),
            kind,
            device,
            address,
            size,
            rows,
            name,
            flags,
            accessible_from,
            is_restored: restores.is_some(),
            site,
            capacity,
            tenancy: Mutex::new(None),
            freed_at: Mutex::new(None),
            storage: Arc::downgrade(&storage),
        });
        self.next_id += 1;
        self.accounts.charge(&allocation);
        self.entries.insert(
            address,
            AllocationEntry { allocation: allocation.clone(), live: true, storage: Some(storage.clone()) },
        );
        Backed { allocation, storage }
    }

    /// Whether addresses have started from the beginning again, since this was last asked.
    pub fn has_just_gone_round(&mut self) -> bool {
        std::mem::take(&mut self.placement.has_gone_round)
    }

    /// The id that the next allocation will get.
    pub fn next_id(&self) -> AllocationId {
        AllocationId(self.next_id)
    }

    /// Ends an allocation's life. False if it had ended already.
    pub fn release(&mut self, allocation: &Arc<Allocation>, site: &HostSite) -> bool {
        let Some(entry) = self.entry_of(allocation).filter(|entry| entry.live) else { return false };
        entry.live = false;
        *lock(&allocation.freed_at) = Some(site.clone());
        if allocation.kind != MemoryKind::Graph {
            entry.storage = None;
            if !allocation.is_restored {
                self.placement.vacate(allocation.kind);
            }
            self.remember(allocation);
        }
        self.accounts.refund(allocation);
        true
    }

    fn remember(&mut self, allocation: &Arc<Allocation>) {
        // Addresses that we did not choose go back to the program, which may use them for anything.
        if !is_ours(allocation.address) && !allocation.is_restored {
            self.entries.remove(&allocation.address);
            return;
        }
        self.freed.push_back(allocation.clone());
        self.freed_bytes += allocation.capacity;
        while (self.freed.len() > REMEMBERED_FREES || self.freed_bytes > REMEMBERED_BYTES)
            && let Some(oldest) = self.freed.pop_front()
        {
            self.freed_bytes -= oldest.capacity;
            if self.entry_of(&oldest).is_some() {
                self.entries.remove(&oldest.address);
            }
        }
    }

    /// Brings a graph's allocation back to life. False if it is alive.
    pub fn revive(&mut self, backed: &Backed) -> bool {
        let Some(entry) = self.entry_of(&backed.allocation).filter(|entry| !entry.live) else { return false };
        entry.live = true;
        entry.storage = Some(backed.storage.clone());
        *lock(&backed.allocation.freed_at) = None;
        self.accounts.charge(&backed.allocation);
        true
    }

    /// Lets go of the bytes of freed graph allocations that no graph can bring back.
    pub fn trim_graph_memory(&mut self) {
        for entry in self.entries.values_mut().filter(|entry| !entry.live) {
            entry.storage.take_if(|storage| Arc::strong_count(storage) == 1);
        }
    }

    fn entry_of(&mut self, allocation: &Allocation) -> Option<&mut AllocationEntry> {
        self.entries.get_mut(&allocation.address).filter(|entry| entry.allocation.id == allocation.id)
    }

    /// The allocation, live or freed, whose bytes or slack hold `address`.
    pub fn at(&self, address: u64) -> Option<&AllocationEntry> {
        self.entries.range(..=address).next_back().map(|(_, entry)| entry).filter(|entry| address < entry.end())
    }

    /// The allocation, live or freed, that a pointer with this value most likely came from.
    pub fn nearest(&self, address: u64) -> Option<&AllocationEntry> {
        let below =
            self.entries.range(..=address).next_back().map(|(_, entry)| (address.saturating_sub(entry.end()), entry));
        let above = self.entries.range(address..).next().map(|(start, entry)| (start - address, entry));
        let (distance, entry) = below.into_iter().chain(above).min_by_key(|(distance, _)| *distance)?;
        match address {
            _ if is_ours(address) => Some(entry).filter(|_| distance < WIDEST_GAP / 2),
            _ if entry.allocation.is_restored && distance < NEAR_RESTORED => self.at(address).or(Some(entry)),
            _ => self.at(address),
        }
    }

    /// The live allocations that the host can reach and that overlap these addresses, last first.
    pub fn host_visible_in(&self, addresses: Range<u64>) -> impl Iterator<Item = Backed> {
        let below_end = self.entries.range(..addresses.end).rev().map(|(_, entry)| entry);
        let overlapping = below_end.take_while(move |entry| entry.end() > addresses.start);
        overlapping
            .filter(|entry| entry.live && entry.allocation.kind.is_host_visible())
            .filter_map(AllocationEntry::backed)
    }

    /// The live allocations and those that are remembered, each with whether it is live.
    pub fn known(&self) -> impl Iterator<Item = (&Allocation, bool)> {
        self.entries.values().map(|entry| (&*entry.allocation, entry.live))
    }

    pub fn live(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        self.entries.values().filter(|entry| entry.live).map(|entry| &entry.allocation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocate(space: &mut AddressSpace, kind: MemoryKind, size: u64) -> Arc<Allocation> {
        space.allocate(AllocationRequest::new(kind, size), 0, HostSite::default(), None, |_| None).unwrap().allocation
    }

    #[test]
    fn a_stray_address_is_traced_to_its_object_even_after_the_free() {
        let mut space = AddressSpace::new(false);
        let [first, second] = [100, 4096].map(|size| allocate(&mut space, MemoryKind::Device, size));
        assert!(space.at(first.address + 511).is_some() && space.at(first.address + 512).is_none());
        assert!(space.release(&first, &HostSite::default()) && !space.release(&first, &HostSite::default()));
        assert_ne!(allocate(&mut space, MemoryKind::Device, 100).address, first.address);
        assert_eq!(space.nearest(first.address + (100 << 20)).unwrap().allocation.id, first.id);
        assert_eq!(space.nearest(second.address - 4).unwrap().allocation.id, second.id);
        assert!(space.nearest(0).is_none());
    }

    #[test]
    fn addresses_go_round_without_meeting_a_live_allocation() {
        let mut space = AddressSpace::new(false);
        let kept = allocate(&mut space, MemoryKind::Device, 64);
        space.placement.skip_to_the_end();
        let next = allocate(&mut space, MemoryKind::Device, 64);
        assert!(space.has_just_gone_round() && !space.has_just_gone_round());
        assert!(next.address > kept.address + (1 << 20) && next.address < kept.address + 4 * WIDEST_GAP);
    }

    #[test]
    fn the_spaces_of_one_process_make_room_for_each_other() {
        let mut spaces = [(); 3].map(|()| AddressSpace::new(true));
        for space in &mut spaces {
            let managed = allocate(space, MemoryKind::Managed, 64);
            assert_eq!(space.nearest(managed.address + (1 << 20)).unwrap().allocation.id, managed.id);
        }
    }

    #[test]
    fn more_pinned_allocations_fit_than_linux_has_mappings() {
        let mut space = AddressSpace::new(true);
        let all: Vec<_> = (0..70_000).map(|_| allocate(&mut space, MemoryKind::Pinned, 8)).collect();
        assert_eq!(space.accounts.usage(Account::Total).current, 512 * all.len() as u64);
    }

    #[test]
    fn a_budget_says_by_how_much_it_was_passed() {
        let mut space = AddressSpace::new(false);
        let budget = |account| (account == Account::Device(0)).then_some(2048);
        let mut ask = |size| {
            space.allocate(AllocationRequest::new(MemoryKind::Device, size), 0, HostSite::default(), None, budget)
        };
        ask(1000).unwrap();
        assert_eq!(ask(1025).unwrap_err().mistake(), crate::Mistake::Limit { asked: 1536, limit: 1024 });
        assert_eq!(ask(u64::MAX).unwrap_err().code, Code::MemoryAllocation);
    }
}
