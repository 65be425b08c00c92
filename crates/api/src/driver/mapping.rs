//! Virtual memory management.

use gpu::{Call, Error, GRANULARITY, MappedAccess, MemoryId, PhysicalOptions, Processor, Result, require};

use crate::abi::{Address, In, Out, known_flags};
use crate::entry::{calls, unreported};
use crate::runtime::managed::CudaMemLocation;

const PINNED: u32 = 1;
const FILE_DESCRIPTOR: u32 = 1;
const FABRIC: u32 = 8;

/// `CUmemAllocationProp`
#[derive(Clone, Copy)]
#[repr(C)]
struct CuAllocationProp {
    kind: u32,
    handle_types: u32,
    location: CudaMemLocation,
    windows_metadata: u64,
    flags: u64,
}

/// `CUmemAccessDesc`
#[derive(Clone, Copy)]
#[repr(C)]
struct CuAccessDesc {
    location: CudaMemLocation,
    flags: u32,
}

pub fn access_flags(protection: MappedAccess) -> u32 {
    match protection {
        MappedAccess::None => 0,
        MappedAccess::Read => 1,
        MappedAccess::ReadWrite => 3,
    }
}

fn device_at(call: &Call, location: CudaMemLocation) -> Result<gpu::DeviceId> {
    match location.processor(call)? {
        Processor::Device(device) => Ok(device),
        Processor::Host => Err(Error::unsupported("virtual memory management for the host")),
    }
}

impl CuAllocationProp {
    /// A program may ask for a file descriptor that it never exports.
    fn options(self, call: &Call) -> Result<PhysicalOptions> {
        require(self.kind == PINNED, "the type is not `CU_MEM_ALLOCATION_TYPE_PINNED`")?;
        if self.handle_types & FABRIC != 0 {
            // Programs try this first, and then a file descriptor.
            return Err(unreported(gpu::Code::NotPermitted.because("the machine has no fabric")));
        }
        require(self.handle_types & !FILE_DESCRIPTOR == 0, "Linux has no such type of handle")?;
        Ok(PhysicalOptions {
            device: device_at(call, self.location)?,
            handle_types: self.handle_types,
            flags: self.flags,
        })
    }

    fn of(options: PhysicalOptions) -> CuAllocationProp {
        let PhysicalOptions { device, handle_types, flags } = options;
        let location = CudaMemLocation::of(Some(Processor::Device(device)));
        CuAllocationProp { kind: PINNED, handle_types, location, windows_metadata: 0, flags }
    }
}

impl CuAccessDesc {
    fn wanted(self, call: &Call) -> Result<(gpu::DeviceId, MappedAccess)> {
        let all = [MappedAccess::None, MappedAccess::Read, MappedAccess::ReadWrite];
        let protection = all.into_iter().find(|protection| access_flags(*protection) == self.flags);
        let device = device_at(call, self.location).map_err(|error| match error.code {
            gpu::Code::InvalidDevice => Error { code: gpu::Code::InvalidValue, ..error },
            _ => error,
        })?;
        Ok((device, protection.ok_or_else(|| Error::invalid("there is no such access"))?))
    }
}

calls! {
    fn cuMemGetAllocationGranularity(_, out: Out<u64>, properties: In<CuAllocationProp>, recommended: u32) {
        properties.get().and(known_flags(recommended, 1))?;
        out.set(GRANULARITY)
    }

    fn cuMemAddressReserve(call, out: Out<Address>, size: u64, alignment: u64, wanted: Address, flags: u64) {
        known_flags(flags, 0)?;
        out.set_with(|| call.reserve_addresses(size, alignment, wanted))
    }

    #[kind(Release)]
    fn cuMemAddressFree(call, address: Address, size: u64) {
        call.free_addresses(address, size)
    }

    fn cuMemCreate(call, out: Out<MemoryId>, size: u64, properties: In<CuAllocationProp>, flags: u64) {
        known_flags(flags, 0)?;
        out.set_with(|| call.create_physical(size, properties.get()?.options(call)?))
    }

    #[kind(Release)]
    fn cuMemRelease(call, handle: MemoryId) {
        call.release_physical(handle)
    }

    fn cuMemGetAllocationPropertiesFromHandle(call, out: Out<CuAllocationProp>, handle: MemoryId) {
        out.set(CuAllocationProp::of(call.physical_options(handle)?))
    }

    // Programs ask this to find out what sort of memory a pointer leads to.
    fn cuMemRetainAllocationHandle(call, out: Out<MemoryId>, address: Address) {
        out.set_with(|| call.retain_physical(address).map_err(unreported))
    }

    fn cuMemMap(call, address: Address, size: u64, offset: u64, handle: MemoryId, flags: u64) {
        known_flags(flags, 0)?;
        call.map(address, size, offset, handle)
    }

    #[kind(Release)]
    fn cuMemUnmap(call, address: Address, size: u64) {
        call.unmap(address, size)
    }

    fn cuMemSetAccess(call, address: Address, size: u64, accesses: In<CuAccessDesc>, count: usize) {
        let wanted = accesses.list(count)?.into_iter().map(|access| access.wanted(call));
        call.set_protection(address, size, &wanted.collect::<Result<Vec<_>>>()?)
    }

    fn cuMemGetAccess(call, out: Out<u64>, location: In<CudaMemLocation>, address: Address) {
        let device = device_at(call, location.get()?)?;
        call.allocation_at(address).ok_or_else(|| unreported(Error::invalid("nothing is mapped at the address")))?;
        let protection = call.mapping_at(address).map_or(MappedAccess::None, |mapping| mapping.protections[device]);
        out.set(access_flags(protection).into())
    }
}
