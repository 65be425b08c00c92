//! Choosing, configuring, awaiting and resetting devices.

use std::ffi::c_char;

use gpu::{Attribute, CUDA_VERSION, Call, Code, Error, FOUR_BYTE_BANKS, Result, STREAM_PRIORITIES, require};

use crate::abi::{In, Out, known_flags, ordinal};
use crate::context;
use crate::context::DEVICE;
use crate::entry::calls;

pub const MAP_HOST: u32 = 0x08;
const DEVICE_FLAGS: u64 = 0xff;

pub fn set_flags(call: &Call, flags: u32) -> Result<()> {
    known_flags(flags, DEVICE_FLAGS)?;
    require((flags & 7).count_ones() <= 1, "the flags name several ways to wait")?;
    call.options(|options| options.flags = flags);
    Ok(())
}

fn set_cache_preference(call: &Call, preference: u32) -> Result<()> {
    require(preference <= 3, "there is no such cache preference")?;
    call.options(|options| options.cache_preference = preference);
    Ok(())
}

fn bus_id(call: &Call) -> String {
    format!("0000:{:02X}:00.0", Attribute::PciBus.of(call))
}

fn device_on_bus(call: &Call, id: &str) -> Result<i32> {
    let bus = id.rsplit(':').nth(1).and_then(|bus| usize::from_str_radix(bus, 16).ok());
    let bus = bus.ok_or_else(|| Error::invalid("the bus id is not of the form domain:bus:device.function"))?;
    Ok(call.on(bus.wrapping_sub(1))?.device() as i32)
}

fn are_peers(call: &Call, device: i32, peer: i32) -> Result<bool> {
    Ok(call.on(ordinal(device))?.device() != call.on(ordinal(peer))?.device())
}

fn peer_attribute(call: &Call, attribute: u32, from: i32, to: i32) -> Result<i32> {
    if !are_peers(call, from, to)? {
        return Err(Code::InvalidDevice.because("a device is not its own peer"));
    }
    match attribute {
        // Its rank in speed, and whether only some atomics work.
        1 | 5 => Ok(0),
        // Access, atomics, and access to arrays.
        2..=4 => Ok(1),
        _ => Err(Error::invalid("there is no such attribute")),
    }
}

calls! {
    fn cudaDriverGetVersion | cuDriverGetVersion (_, out: Out<i32>) {
        out.set(CUDA_VERSION)
    }

    fn cudaRuntimeGetVersion(_, out: Out<i32>) {
        out.set(CUDA_VERSION)
    }

    fn cudaGetDeviceCount | cuDeviceGetCount (call, out: Out<i32>) {
        out.set(call.device_count() as i32)
    }

    #[kind(ThreadState)]
    fn cudaGetDevice(call, out: Out<i32>) {
        out.set(call.device() as i32)
    }

    #[kind(ThreadState)]
    fn cudaSetDevice(call, device: i32) {
        call.on(ordinal(device)).map(|call| context::bind_primary(call.device()))
    }

    fn cudaInitDevice(call, device: i32, device_flags: u32, flags: u32) {
        known_flags(flags, 1)?;
        let call = context::in_primary(call, device)?;
        if flags == 0 { Ok(()) } else { set_flags(&call, device_flags) }
    }

    // All devices are alike, so the first is as good a match as any.
    fn cudaChooseDevice(_, out: Out<i32>, wanted: In<u8>) {
        wanted.get().and_then(|_| out.set(0))
    }

    fn cudaSetValidDevices(call, devices: In<i32>, count: i32) {
        let devices = devices.list(ordinal(count))?.into_iter().map(|device| Ok(call.on(ordinal(device))?.device()));
        devices.collect::<Result<Vec<_>>>().map(|devices| DEVICE.set(devices.first().copied().unwrap_or(DEVICE.get())))
    }

    fn cudaSetDeviceFlags | cuCtxSetFlags (call, flags: u32) {
        set_flags(call, flags)
    }

    fn cudaGetDeviceFlags(call, out: Out<u32>) {
        out.set(call.options(|options| options.flags) | MAP_HOST)
    }

    fn cudaDeviceSynchronize(call) {
        call.synchronize()
    }

    fn cudaDeviceReset(call) {
        context::note_reset(call.device());
        call.reset()
    }

    fn cudaDeviceSetLimit | cuCtxSetLimit (call, which: u32, value: u64) {
        call.set_limit(which, value)
    }

    fn cudaDeviceGetLimit(call, out: Out<u64>, which: u32) {
        out.set(call.limit(which)?)
    }

    fn cudaDeviceSetCacheConfig | cuCtxSetCacheConfig (call, preference: u32) {
        set_cache_preference(call, preference)
    }

    fn cudaDeviceGetCacheConfig | cuCtxGetCacheConfig (call, out: Out<u32>) {
        out.set(call.options(|options| options.cache_preference))
    }

    // Banks have had a fixed width since compute capability 5.0.
    fn cudaDeviceSetSharedMemConfig | cuCtxSetSharedMemConfig (_, bank_size: u32) {
        require(bank_size <= 2, "there is no such bank size")
    }

    fn cudaDeviceGetSharedMemConfig | cuCtxGetSharedMemConfig (_, out: Out<u32>) {
        out.set(FOUR_BYTE_BANKS)
    }

    fn cudaDeviceGetStreamPriorityRange | cuCtxGetStreamPriorityRange (_, least: Out<i32>, greatest: Out<i32>) {
        least.offer(STREAM_PRIORITIES.0);
        greatest.offer(STREAM_PRIORITIES.1);
        Ok(())
    }

    fn cudaDeviceGetPCIBusId | cuDeviceGetPCIBusId (call, out: Out<c_char>, length: i32, device: i32) {
        let id = bus_id(&call.on(ordinal(device))?);
        out.set_text(&id, length.max(0) as usize)?;
        require(length as usize > id.len(), "the buffer is too short for the bus id")
    }

    fn cudaDeviceGetByPCIBusId | cuDeviceGetByPCIBusId (call, out: Out<i32>, id: In<c_char>) {
        out.set(device_on_bus(call, &id.text()?)?)
    }

    fn cudaDeviceCanAccessPeer | cuDeviceCanAccessPeer (call, out: Out<i32>, device: i32, peer: i32) {
        out.set(are_peers(call, device, peer)?.into())
    }

    fn cudaDeviceGetP2PAttribute | cuDeviceGetP2PAttribute (call, out: Out<i32>, attribute: u32, from: i32, to: i32) {
        out.set(peer_attribute(call, attribute, from, to)?)
    }

    fn cudaDeviceEnablePeerAccess(call, peer: i32, flags: u32) {
        known_flags(flags, 0)?;
        call.set_peer_access(ordinal(peer), true)
    }

    fn cudaDeviceDisablePeerAccess(call, peer: i32) {
        call.set_peer_access(ordinal(peer), false)
    }

    // No line persists in a cache that does not exist.
    fn cudaCtxResetPersistingL2Cache | cuCtxResetPersistingL2Cache (call) {
        call.ensure_usable()
    }

    // These speak to NVIDIA's profilers, and do nothing without one.
    fn cudaProfilerStart | cuProfilerStart (call) {
        call.ensure_usable()
    }

    fn cudaProfilerStop | cuProfilerStop (call) {
        call.ensure_usable()
    }
}
