//! Virtual memory management: addresses and memory are got apart, and the program maps one to the other.
//!
//! A reserved range is one allocation, whatever is mapped into it, so adjacent mappings are one run of bytes for
//! kernels, copies and libraries alike. The host's own page tables do the mapping. What keeps work out of the holes
//! is the [`MappingTable`] table.

mod obstacle;
mod table;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use obstacle::{Barred, MappingObstacle};
pub(crate) use table::MappingTable;
pub use table::{MappedAccess, Reach, VirtualMapping};

use super::{Allocation, AllocationRequest, Backed, MemoryKind, Storage};
use crate::sync::{lock, read, write};
use crate::{Call, Code, DeviceId, Error, MemoryId, Mistake, Result, require};
use table::Physical;

/// What sizes and addresses are multiples of.
pub const GRANULARITY: u64 = 2 << 20;

/// What `cuMemCreate` was asked for. Only the device changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhysicalOptions {
    pub device: DeviceId,
    pub handle_types: u32,
    pub flags: u64,
}

/// Work may do less to these addresses than it could before.
pub struct Withdrawal<'a> {
    pub call: &'static str,
    pub site: &'a crate::HostSite,
    pub reservation: &'a Arc<Allocation>,
    pub addresses: Range<u64>,
    /// What is still allowed.
    pub left: MappedAccess,
}

fn require_granular(what: &str, number: u64) -> Result<()> {
    if number.is_multiple_of(GRANULARITY) {
        return Ok(());
    }
    let error = Error::invalid(format!("{what} is not a multiple of the granularity, {GRANULARITY} bytes"));
    Err(error.help("round it up to what `cuMemGetAllocationGranularity` gives"))
}

fn require_size(size: u64) -> Result<()> {
    require(size > 0, "the size is 0").and(require_granular("the size", size))
}

fn no_room(size: u64) -> Error {
    Code::MemoryAllocation.because(format!("this machine has no room for {size} bytes"))
}

impl Call<'_> {
    /// The range starts at `wanted` only if that keeps it clear of other allocations.
    pub fn reserve_addresses(&self, size: u64, alignment: u64, wanted: u64) -> Result<u64> {
        self.ensure_usable()?;
        require_size(size)?;
        require_granular("the wanted address", wanted)?;
        require(alignment == 0 || alignment.is_power_of_two(), "the alignment is not a power of two")?;
        let storage = Storage::window(size as usize).ok_or_else(|| no_room(size))?;
        let alignment = alignment.max(GRANULARITY);
        let reserved = write(&self.shared.memory).reserve(storage, size, alignment, wanted, self.device, self.site());
        let reservation = reserved.ok_or_else(|| no_room(size))?.allocation;
        self.shared.observe(|observer| observer.allocated(&reservation));
        Ok(reservation.address)
    }

    pub fn free_addresses(&self, address: u64, size: u64) -> Result<()> {
        let reservation = self.shared.to_free(address, self.name, |kind| kind == MemoryKind::Reserved)?.allocation;
        let refuse = |message: String, help: &str| {
            Err(Error::new(Code::InvalidValue, Mistake::InvalidFree, message).help(help).about(&reservation))
        };
        if size != reservation.size {
            return refuse(format!("it frees {size} bytes of {reservation}"), "pass the size that was reserved");
        }
        if !lock(&self.shared.mappings).forget(reservation.range()) {
            return refuse(format!("memory is still mapped in {reservation}"), "call `cuMemUnmap` first");
        }
        self.shared.release(&reservation, &self.site());
        Ok(())
    }

    pub fn create_physical(&self, size: u64, options: PhysicalOptions) -> Result<MemoryId> {
        self.on(options.device)?.ensure_usable()?;
        require_size(size)?;
        let storage = Storage::mappable(size as usize).ok_or_else(|| no_room(size))?;
        let request = AllocationRequest::new(MemoryKind::Physical, size);
        let backed = self.shared.allocate_unannounced(Some(storage.into()), request, options.device, self.site())?;
        self.shared.observe(|observer| observer.allocated(&backed.allocation));
        let handle = MemoryId(self.shared.handles.next());
        lock(&self.shared.mappings).physical.insert(handle, Physical { backed, options, references: 1, mappings: 0 });
        Ok(handle)
    }

    pub fn physical_options(&self, handle: MemoryId) -> Result<PhysicalOptions> {
        Ok(lock(&self.shared.mappings).physical(handle)?.options)
    }

    /// The handle of the memory that is mapped at `address`. It must be released once more.
    pub fn retain_physical(&self, address: u64) -> Result<MemoryId> {
        let mut mappings = lock(&self.shared.mappings);
        let handle = mappings.at(address).ok_or_else(|| Error::invalid("nothing is mapped at the address"))?.handle;
        mappings.physical(handle)?.references += 1;
        Ok(handle)
    }

    /// The memory lasts for as long as it is mapped.
    pub fn release_physical(&self, handle: MemoryId) -> Result<()> {
        let mut mappings = lock(&self.shared.mappings);
        let physical = mappings.physical(handle).map_err(Error::in_freeing)?;
        physical.references = physical.references.checked_sub(1).ok_or_else(|| {
            let error = Error::invalid("the handle has been released already").in_freeing();
            error.help("release it once, and once more for each `cuMemRetainAllocationHandle`")
        })?;
        let unused = mappings.take_if_unused(handle);
        drop(mappings);
        if let Some(memory) = &unused {
            self.shared.release(memory, &self.site());
        }
        Ok(())
    }

    /// No device has access until it is given some.
    pub fn map(&self, address: u64, size: u64, offset: u64, handle: MemoryId) -> Result<()> {
        self.ensure_usable()?;
        require(size > 0, "the size is 0")?;
        let memory = lock(&self.shared.mappings).physical(handle)?.backed.clone();
        if offset != 0 || size != memory.allocation.size {
            let message = format!("it maps {size} bytes from byte {offset} of {}", memory.allocation);
            let help = "a handle is mapped whole, from offset 0: create one for each piece";
            return Err(Code::NotSupported.because(message).help(help).about(&memory.allocation));
        }
        let (reservation, addresses) = self.reserved(address, size)?;
        let mut mappings = lock(&self.shared.mappings);
        if mappings.within(addresses.clone()).next().is_some() {
            let error = Error::invalid("memory is mapped at some of the addresses already");
            return Err(error.help("call `cuMemUnmap` first").about(&reservation.allocation));
        }
        mappings.physical(handle)?;
        if !reservation.storage.show(&memory.storage, (address - reservation.allocation.address) as usize) {
            return Err(no_room(size));
        }
        let mapping = VirtualMapping {
            reservation: reservation.allocation,
            addresses,
            memory: memory.allocation,
            site: self.site(),
            handle,
            protections: vec![MappedAccess::None; self.device_count()],
        };
        mappings.insert(mapping.clone());
        drop(mappings);
        self.shared.observe(|observer| observer.mapped(&mapping));
        Ok(())
    }

    /// Ends all mappings in the range. As on a GPU, it does not wait for the work that uses them.
    pub fn unmap(&self, address: u64, size: u64) -> Result<()> {
        let (reservation, addresses) = self.reserved(address, size)?;
        let ended = lock(&self.shared.mappings).end(addresses, &self.site())?;
        for mapping in ended {
            let start = (mapping.addresses.start - reservation.allocation.address) as usize;
            reservation.storage.blank(start..start + mapping.memory.size as usize);
            self.withdraw(&mapping, MappedAccess::None);
            self.shared.observe(|observer| observer.unmapped(&mapping));
            let unused = lock(&self.shared.mappings).take_if_unused(mapping.handle);
            if let Some(memory) = &unused {
                self.shared.release(memory, &self.site());
            }
        }
        Ok(())
    }

    /// The range must consist of whole mappings.
    pub fn set_protection(&self, address: u64, size: u64, wanted: &[(DeviceId, MappedAccess)]) -> Result<()> {
        self.ensure_usable()?;
        require(!wanted.is_empty(), "no access is described")?;
        require(wanted.iter().all(|(device, _)| *device < self.device_count()), "there is no such device")?;
        let (_, addresses) = self.reserved(address, size)?;
        let narrowed = lock(&self.shared.mappings).protect(addresses, wanted)?;
        narrowed.iter().for_each(|mapping| self.withdraw(mapping, mapping.widest_protection()));
        Ok(())
    }

    pub fn mapping_at(&self, address: u64) -> Option<VirtualMapping> {
        lock(&self.shared.mappings).at(address).cloned()
    }

    fn withdraw(&self, mapping: &VirtualMapping, left: MappedAccess) {
        let VirtualMapping { reservation, addresses, .. } = mapping;
        self.shared.observe(|observer| {
            let site = &self.site();
            observer.withdrawn(&Withdrawal { call: self.name, site, reservation, addresses: addresses.clone(), left });
        });
    }

    /// The reservation that holds all these addresses.
    fn reserved(&self, address: u64, size: u64) -> Result<(Backed, Range<u64>)> {
        require_size(size)?;
        require_granular("the address", address)?;
        let found = read(&self.shared.memory).at(address).and_then(|entry| entry.backed());
        let Some(backed) = found.filter(|backed| backed.allocation.kind == MemoryKind::Reserved) else {
            let error = Error::invalid("the address is in no reserved range");
            return Err(error.help("pass an address in a range from `cuMemAddressReserve` that has not been freed"));
        };
        if size > backed.allocation.range().end - address {
            let message = format!("{size} bytes do not fit {}", backed.allocation.relate(address));
            let error = Error::new(Code::InvalidValue, Mistake::OutOfBounds, message);
            return Err(error.help("reserve a larger range").about(&backed.allocation));
        }
        Ok((backed, address..address + size))
    }
}
