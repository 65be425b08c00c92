//! Allocating and freeing device, pinned and managed memory, and asking about pointers.

use gpu::{Allocation, AllocationRequest, Call, Error, Extent, MemoryKind, Result, require};

use crate::abi::{Address, Out, known_flags};
use crate::context::owners;
use crate::entry::{calls, unreported};
use crate::registry;

const HOST_MAPPED: u32 = 0x02;
const HOST_READ_ONLY: u32 = 0x08;
const HOST_ALLOC_FLAGS: u64 = 0x07;
const HOST_REGISTER_FLAGS: u64 = 0x0f;
const INVALID_DEVICE: i32 = -2;

/// `cudaPitchedPtr`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PitchedPointer {
    pub address: Address,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

/// `cudaExtent`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Size3 {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl From<Size3> for Extent {
    fn from(Size3 { width, height, depth }: Size3) -> Extent {
        Extent { width, height, depth }
    }
}

/// The part of `cudaPointerAttributes` that all releases have.
#[repr(C)]
struct PointerAttributes {
    memory_type: u32,
    device: i32,
    on_device: Address,
    on_host: Address,
}

/// Gives null for no bytes, and on failure.
pub fn allocate(call: &Call, out: Out<Address>, kind: MemoryKind, size: u64, flags: u32) -> Result<()> {
    out.set(0)?;
    if size == 0 {
        return call.ensure_usable();
    }
    let address = call.allocate(AllocationRequest { flags, ..AllocationRequest::new(kind, size) })?.address;
    owners::adopt(owners::ContextObject::Memory(address));
    out.set(address)
}

fn allocate_host(call: &Call, out: Out<Address>, size: u64, flags: u32) -> Result<()> {
    known_flags(flags, HOST_ALLOC_FLAGS)?;
    allocate(call, out, MemoryKind::Pinned, size, flags)
}

pub fn allocate_managed(call: &Call, out: Out<Address>, size: u64, flags: u32) -> Result<()> {
    require(matches!(flags, 1 | 2), "the flags are neither `cudaMemAttachGlobal` nor `cudaMemAttachHost`")?;
    allocate(call, out, MemoryKind::Managed, size, flags)
}

/// The address and the pitch.
pub fn allocate_rows(call: &Call, width: u64, count: u64) -> Result<(Address, u64)> {
    if width == 0 || count == 0 {
        return call.ensure_usable().map(|()| (0, 0));
    }
    let allocation = call.allocate_pitched(width, count)?;
    owners::adopt(owners::ContextObject::Memory(allocation.address));
    Ok((allocation.address, allocation.size / count))
}

fn free(call: &Call, address: Address) -> Result<()> {
    if address == 0 {
        call.forbid_during_capture()?;
    }
    release(call, address, |kind| matches!(kind, MemoryKind::Device | MemoryKind::Managed) || kind.is_stream_ordered())
}

fn free_host(call: &Call, address: Address) -> Result<()> {
    release(call, address, |kind| kind == MemoryKind::Pinned)
}

fn release(call: &Call, address: Address, frees: impl Fn(MemoryKind) -> bool) -> Result<()> {
    if address == 0 {
        return call.ensure_usable();
    }
    call.free(address, frees).map(|()| owners::forget(owners::ContextObject::Memory(address)))
}

fn register(call: &Call, address: Address, size: u64, flags: u32) -> Result<()> {
    known_flags(flags, HOST_REGISTER_FLAGS)?;
    // SAFETY: CUDA asks the same of the program.
    unsafe { call.register(address as *mut u8, size, flags) }
}

/// With unified addressing all page-locked memory is mapped, at its own address.
fn host_flags(call: &Call, address: Address) -> Result<u32> {
    let allocation = call.allocation_at(address).filter(|allocation| allocation.kind.is_host_visible());
    let allocation =
        allocation.ok_or_else(|| unreported(Error::invalid("the memory is neither pinned nor registered")))?;
    Ok(allocation.flags & !HOST_READ_ONLY | HOST_MAPPED)
}

fn pointer_attributes(call: &Call, address: Address) -> PointerAttributes {
    // On a GPU a tensor is part of a larger allocation, and so has no slack to point into.
    let holds =
        |allocation: &Allocation| allocation.kind == MemoryKind::Tensor || allocation.range().contains(&address);
    let Some(allocation) = call.allocation_at(address).filter(|allocation| holds(allocation)) else {
        return PointerAttributes { memory_type: 0, device: INVALID_DEVICE, on_device: 0, on_host: address };
    };
    let (memory_type, on_host) = match allocation.kind {
        kind if kind.is_host() => (1, address),
        kind if kind.is_managed() => (3, address),
        _ => (2, 0),
    };
    let device = call.mapping_at(address).map_or(allocation.device, |mapping| mapping.memory.device);
    let is_closed = matches!(allocation.kind, MemoryKind::HostPooled(pool) if !call.is_admitted_to(pool));
    PointerAttributes { memory_type, device: device as i32, on_device: if is_closed { 0 } else { address }, on_host }
}

calls! {
    fn cudaMalloc(call, out: Out<Address>, size: u64) {
        allocate(call, out, MemoryKind::Device, size, 0)
    }

    fn cudaMallocPitch(call, out: Out<Address>, pitch_out: Out<u64>, width: u64, height: u64) {
        out.set(0).and(pitch_out.set(0))?;
        let (address, pitch) =
            allocate_rows(call, width, height).inspect_err(|_| pitch_out.offer(call.pitch_for(width).unwrap_or(0)))?;
        out.set(address).and(pitch_out.set(pitch))
    }

    fn cudaMalloc3D(call, out: Out<PitchedPointer>, size: Size3) {
        out.set(PitchedPointer::default())?;
        let (address, pitch) = allocate_rows(call, size.width, size.height.saturating_mul(size.depth))?;
        out.set(PitchedPointer { address, pitch, width: size.width, height: size.height })
    }

    fn cudaMallocManaged(call, out: Out<Address>, size: u64, flags: u32) {
        allocate_managed(call, out, size, flags)
    }

    fn cudaMallocHost | cuMemAllocHost_v2 (call, out: Out<Address>, size: u64) {
        allocate_host(call, out, size, 0)
    }

    fn cudaHostAlloc | cuMemHostAlloc (call, out: Out<Address>, size: u64, flags: u32) {
        allocate_host(call, out, size, flags)
    }

    #[kind(Release)]
    fn cudaFree | cuMemFree_v2 (call, address: Address) {
        free(call, address)
    }

    #[kind(Release)]
    fn cudaFreeHost | cuMemFreeHost (call, address: Address) {
        free_host(call, address)
    }

    fn cudaHostRegister | cuMemHostRegister | cuMemHostRegister_v2 (call, address: Address, size: u64, flags: u32) {
        register(call, address, size, flags)
    }

    #[kind(Release)]
    fn cudaHostUnregister | cuMemHostUnregister (call, address: Address) {
        call.unregister(address)
    }

    fn cudaHostGetDevicePointer | cuMemHostGetDevicePointer_v2 (call, out: Out<Address>, address: Address, flags: u32) {
        known_flags(flags, 0)?;
        host_flags(call, address).and_then(|_| out.set(address))
    }

    fn cudaHostGetFlags | cuMemHostGetFlags (call, out: Out<u32>, address: Address) {
        out.set(host_flags(call, address)?)
    }

    fn cudaPointerGetAttributes(call, out: Out<PointerAttributes>, address: Address) {
        out.set(pointer_attributes(call, address))
    }

    fn cudaMemGetInfo | cuMemGetInfo_v2 (call, free: Out<u64>, total: Out<u64>) {
        free.offer(call.free_memory()?);
        total.offer(call.total_memory());
        Ok(())
    }

    fn cudaGetSymbolAddress(call, out: Out<Address>, symbol: Address) {
        out.set(registry::variable(call, symbol)?.address)
    }

    fn cudaGetSymbolSize(call, out: Out<u64>, symbol: Address) {
        out.set(registry::variable(call, symbol)?.size)
    }
}
