//! Prefetching managed memory, advice about it, and reading both back.

use gpu::{Advice, Call, Error, Processor, Result, StreamId, require};

use crate::abi::{Address, In, Out, known_flags, ordinal};
use crate::entry::calls;

const CPU: i32 = -1;
const NOWHERE: i32 = -2;

/// `cudaMemLocation`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CudaMemLocation {
    pub kind: u32,
    pub id: i32,
}

impl CudaMemLocation {
    /// As calls before CUDA 13 give it.
    pub fn numbered(device: i32) -> CudaMemLocation {
        CudaMemLocation::of(Some(if device == CPU { Processor::Host } else { Processor::Device(ordinal(device)) }))
    }

    pub fn of(processor: Option<Processor>) -> CudaMemLocation {
        match processor {
            Some(Processor::Device(device)) => CudaMemLocation { kind: 1, id: device as i32 },
            Some(Processor::Host) => CudaMemLocation { kind: 2, id: CPU },
            None => CudaMemLocation { kind: 0, id: NOWHERE },
        }
    }

    pub fn processor(self, call: &Call) -> Result<Processor> {
        match self.kind {
            1 => Ok(Processor::Device(call.on(ordinal(self.id))?.device())),
            2..=4 => Ok(Processor::Host),
            _ => Err(Error::invalid("the location's type is neither device nor host")),
        }
    }
}

pub fn advise(call: &Call, address: Address, count: u64, advice: u32, location: CudaMemLocation) -> Result<()> {
    let advice = match advice {
        1 | 2 => Advice::ReadMostly(advice == 1),
        3 => Advice::PreferredLocation(Some(location.processor(call)?)),
        4 => Advice::PreferredLocation(None),
        5 | 6 => Advice::AccessedBy(location.processor(call)?, advice == 5),
        _ => return Err(Error::invalid("there is no such advice")),
    };
    call.advise(address, count, advice)
}

pub fn prefetch(
    call: &Call,
    address: Address,
    count: u64,
    to: CudaMemLocation,
    flags: u32,
    stream: StreamId,
) -> Result<()> {
    known_flags(flags, 0)?;
    call.prefetch(address, count, to.processor(call)?, stream)
}

fn range_attribute(
    call: &Call,
    out: Out<i32>,
    size: usize,
    attribute: u32,
    address: Address,
    count: u64,
) -> Result<()> {
    let hints = call.range_hints(address, count)?;
    let preferred = CudaMemLocation::of(hints.preferred_location);
    let prefetched = CudaMemLocation::of(hints.last_prefetch);
    if attribute == 3 {
        require(size > 0 && size.is_multiple_of(4), "the result's size is not a multiple of 4")?;
        let id = |index| CudaMemLocation::of(hints.accessed_by.get(index).copied()).id;
        return (0..size / 4).try_for_each(|index| out.set_at(index, id(index)));
    }
    require(size == 4, "the result's size is not 4")?;
    out.set(match attribute {
        1 => hints.read_mostly.into(),
        2 | 6 => preferred.id,
        4 | 8 => prefetched.id,
        5 => preferred.kind as i32,
        7 => prefetched.kind as i32,
        _ => return Err(Error::invalid("there is no such attribute")),
    })
}

/// The host may use managed memory at any time on these devices, so attaching it to a stream changes nothing.
fn attach(call: &Call, stream: StreamId, address: Address, length: u64, flags: u32) -> Result<()> {
    call.stream(stream)?;
    require(matches!(flags, 1 | 2 | 4), "the flags are not valid")?;
    let is_legacy = stream == StreamId::LEGACY || (stream == StreamId::DEFAULT && !call.is_per_thread());
    require(flags != 4 || !is_legacy, "memory cannot be attached to the legacy stream alone")?;
    call.range_hints(address, length.max(1))?;
    let is_whole = length == 0 || call.allocation_at(address).is_some_and(|allocation| allocation.size == length);
    require(is_whole, "the length is neither 0 nor that of the whole allocation")
}

calls! {
    fn cudaMemPrefetchAsync_v2 | cudaMemPrefetchAsync_v2_ptsz | cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz (
        call, address: Address, count: u64, to: CudaMemLocation, flags: u32, stream: StreamId,
    ) {
        prefetch(call, address, count, to, flags, stream)
    }

    // Each location holds from its index in `firsts` on.
    fn cudaMemPrefetchBatchAsync | cudaMemPrefetchBatchAsync_ptsz | cuMemPrefetchBatchAsync
        | cuMemPrefetchBatchAsync_ptsz
    (
        call, addresses: In<Address>, sizes: In<u64>, count: usize, locations: In<CudaMemLocation>, firsts: In<usize>,
        location_count: usize, flags: u64, stream: StreamId,
    ) {
        known_flags(flags, 0)?;
        let locations = locations.list(location_count)?;
        let firsts = firsts.list(location_count)?;
        require(firsts.first() == Some(&0) && firsts.is_sorted(), "the locations' indices do not rise from 0")?;
        for (index, (address, size)) in addresses.list(count)?.into_iter().zip(sizes.list(count)?).enumerate() {
            prefetch(call, address, size, locations[firsts.partition_point(|first| *first <= index) - 1], 0, stream)?;
        }
        Ok(())
    }

    fn cudaMemAdvise_v2 | cuMemAdvise_v2 (call, address: Address, count: u64, advice: u32, location: CudaMemLocation) {
        advise(call, address, count, advice, location)
    }

    fn cudaMemRangeGetAttribute | cuMemRangeGetAttribute (
        call, out: Out<i32>, size: usize, attribute: u32, address: Address, count: u64,
    ) {
        range_attribute(call, out, size, attribute, address, count)
    }

    fn cudaMemRangeGetAttributes | cuMemRangeGetAttributes (
        call, outs: In<Out<i32>>, sizes: In<usize>, attributes: In<u32>, number: usize, address: Address, count: u64,
    ) {
        let results = outs.list(number)?.into_iter().zip(sizes.list(number)?);
        for ((out, size), attribute) in results.zip(attributes.list(number)?) {
            range_attribute(call, out, size, attribute, address, count)?;
        }
        Ok(())
    }

    fn cudaStreamAttachMemAsync | cudaStreamAttachMemAsync_ptsz | cuStreamAttachMemAsync
        | cuStreamAttachMemAsync_ptsz
    (call, stream: StreamId, address: Address, length: u64, flags: u32) {
        attach(call, stream, address, length, flags)
    }
}
