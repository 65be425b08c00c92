//! The driver's allocations, memsets of wider elements, and questions about pointers.

use gpu::{Allocation, Call, CallForm, Code, Error, Extent, MemoryKind, Result, StreamId, require};

use super::mapping::access_flags;
use crate::abi::{Address, In, Out};
use crate::context::Context;
use crate::context::owners::{ContextObject, owner};
use crate::entry::{calls, unreported};
use crate::runtime::copy::rows;
use crate::runtime::memory::{allocate, allocate_managed, allocate_rows};

/// `width` counts elements.
fn fill<T: Into<u32>>(
    call: &Call,
    to: Address,
    pitch: u64,
    value: T,
    [width, height]: [u64; 2],
    order: CallForm,
) -> Result<()> {
    call.ensure_usable()?;
    let size = size_of::<T>() as u32;
    let extent = Extent { width: width.saturating_mul(size.into()), height, depth: 1 };
    call.fill(call.plan_fill_in(order, rows(to, pitch), extent, value.into(), size)?, order)
}

/// Without an allocation every attribute is zero.
fn pointer_attribute(call: &Call, out: Out<u64>, attribute: u32, address: Address) -> Result<()> {
    let allocation = call.allocation_at(address);
    let allocation = allocation.as_deref();
    let mapping = call.mapping_at(address);
    let mapping = mapping.as_ref();
    let wide = |of: &dyn Fn(&Allocation) -> u64| out.set(allocation.map_or(0, of));
    let narrow = |of: &dyn Fn(&Allocation) -> u32| out.cast().set(allocation.map_or(0, of));
    // The header calls these booleans, and programs pass a `bool` or a zeroed `int`.
    let flag = |of: &dyn Fn(&Allocation) -> bool| out.cast().set(allocation.is_some_and(of));
    match attribute {
        1 => wide(&|allocation| match allocation.kind {
            MemoryKind::Device | MemoryKind::Pinned | MemoryKind::Managed => {
                owner(ContextObject::Memory(allocation.address), allocation.device).0
            }
            _ => Context::owning(allocation.device).0,
        }),
        2 => narrow(&|allocation| if allocation.kind.is_host() { 1 } else { 2 }),
        3 => wide(&|_| address),
        4 => wide(&|allocation| if allocation.kind.is_host_visible() { address } else { 0 }),
        6 | 13 => flag(&|_| true),
        7 | 20 => wide(&|allocation| mapping.map_or(allocation, |mapping| &mapping.memory).id.0 + 1),
        8 => flag(&|allocation| allocation.kind.is_managed()),
        9 => narrow(&|allocation| mapping.map_or(allocation, |mapping| &mapping.memory).device as u32),
        10 | 15 | 21 => flag(&|_| false),
        11 => wide(&|allocation| allocation.address),
        12 => wide(&|allocation| allocation.size),
        14 => narrow(&|_| 0),
        16 => narrow(&|_| mapping.map_or(3, |mapping| access_flags(mapping.protections[call.device()]))),
        17 => wide(&|allocation| match allocation.kind {
            MemoryKind::Pooled(pool) | MemoryKind::HostPooled(pool) => pool.0,
            _ => 0,
        }),
        18 => wide(&|allocation| mapping.map_or(allocation.size, |mapping| mapping.memory.size)),
        19 => wide(&|allocation| mapping.map_or(allocation.address, |mapping| mapping.addresses.start)),
        // No memory is tied to a part of the device.
        22 => narrow(&|_| u32::MAX),
        _ => Err(Error::invalid("there is no such attribute")),
    }
}

fn allocation_at(call: &Call, address: Address) -> Result<std::sync::Arc<Allocation>> {
    call.allocation_at(address).ok_or_else(|| unreported(Error::invalid("the pointer is not into an allocation")))
}

macro_rules! memsets {
    (
        $($type:ty: $($linear:ident)|+, $($linear_async:ident)|+, $($pitched:ident)|+, $($pitched_async:ident)|+;)*
        {$($rest:tt)*}
    ) => {
        calls! {
            $(
                #[kind(Transfer)]
                fn $($linear)|+ (call, to: Address, value: $type, count: u64) {
                    fill(call, to, 0, value, [count, 1], CallForm::Synchronous)
                }

                #[kind(Transfer)]
                fn $($linear_async)|+ (call, to: Address, value: $type, count: u64, stream: StreamId) {
                    fill(call, to, 0, value, [count, 1], CallForm::In(stream))
                }

                #[kind(Transfer)]
                fn $($pitched)|+ (call, to: Address, pitch: u64, value: $type, width: u64, height: u64) {
                    fill(call, to, pitch, value, [width, height], CallForm::Synchronous)
                }

                #[kind(Transfer)]
                fn $($pitched_async)|+ (
                    call, to: Address, pitch: u64, value: $type, width: u64, height: u64, stream: StreamId,
                ) {
                    fill(call, to, pitch, value, [width, height], CallForm::In(stream))
                }
            )*
            $($rest)*
        }
    };
}

memsets! {
    u8: cuMemsetD8_v2 | cuMemsetD8_v2_ptds, cuMemsetD8Async | cuMemsetD8Async_ptsz,
        cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds, cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz;
    u16: cuMemsetD16_v2 | cuMemsetD16_v2_ptds, cuMemsetD16Async | cuMemsetD16Async_ptsz,
        cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds, cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz;
    u32: cuMemsetD32_v2 | cuMemsetD32_v2_ptds, cuMemsetD32Async | cuMemsetD32Async_ptsz,
        cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds, cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz;

    {
        fn cuMemAlloc_v2(call, out: Out<Address>, size: u64) {
            require(size > 0, "the size is 0")?;
            allocate(call, out, MemoryKind::Device, size, 0)
        }

        fn cuMemAllocManaged(call, out: Out<Address>, size: u64, flags: u32) {
            require(size > 0, "the size is 0")?;
            allocate_managed(call, out, size, flags)
        }

        fn cuMemAllocPitch_v2(call, out: Out<Address>, pitch_out: Out<u64>, width: u64, height: u64, element: u32) {
            require(width > 0 && height > 0, "the size is 0")?;
            require(matches!(element, 4 | 8 | 16), "the element size is not 4, 8 or 16")?;
            out.set(0).and(pitch_out.set(0))?;
            allocate_rows(call, width, height).and_then(|(address, pitch)| out.set(address).and(pitch_out.set(pitch)))
        }

        fn cuMemGetAddressRange_v2(call, start: Out<Address>, size: Out<u64>, address: Address) {
            let allocation = allocation_at(call, address).map_err(|error| Error { code: Code::SymbolNotFound, ..error })?;
            let range = call.mapping_at(address).map_or(allocation.range(), |mapping| mapping.addresses);
            start.offer(range.start);
            size.offer(range.end - range.start);
            Ok(())
        }

        fn cuPointerGetAttribute(call, out: Out<u64>, attribute: u32, address: Address) {
            const HOST_POINTER: u32 = 4;
            if !allocation_at(call, address)?.kind.is_host_visible() && attribute == HOST_POINTER {
                return Err(unreported(Error::invalid("the host has no pointer to this memory")));
            }
            pointer_attribute(call, out, attribute, address)
        }

        fn cuPointerGetAttributes(call, count: u32, attributes: In<u32>, outs: In<Out<u64>>, address: Address) {
            let mut wanted = attributes.list(count as usize)?.into_iter().zip(outs.list(count as usize)?);
            wanted.try_for_each(|(attribute, out)| pointer_attribute(call, out, attribute, address))
        }
    }
}
