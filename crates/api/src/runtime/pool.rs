//! Stream-ordered allocation and its pools.

use gpu::{Call, Code, Error, PoolId, Processor, Result, StreamId, require};

use super::managed::CudaMemLocation;
use crate::abi::{Address, In, Out, ordinal};
use crate::entry::calls;

const PINNED: u32 = 1;
const READ_WRITE: u32 = 3;

/// `cudaMemPoolProps`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CudaPoolProps {
    allocation_type: u32,
    handle_types: u32,
    location: CudaMemLocation,
    security: Address,
    max_size: u64,
    reserved: [u64; 7],
}

/// `cudaMemAccessDesc`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CudaAccessDesc {
    location: CudaMemLocation,
    flags: u32,
}

impl CudaAccessDesc {
    pub fn granted_to(device: gpu::DeviceId) -> CudaAccessDesc {
        CudaAccessDesc { location: CudaMemLocation::of(Some(Processor::Device(device))), flags: READ_WRITE }
    }

    /// The device that it admits, if any.
    pub fn admitted(self, call: &Call) -> Result<Option<gpu::DeviceId>> {
        Ok(match self.location.processor(call)? {
            Processor::Device(device) if self.flags != 0 => Some(device),
            _ => None,
        })
    }
}

impl CudaPoolProps {
    pub fn on(device: gpu::DeviceId) -> CudaPoolProps {
        let location = CudaMemLocation::of(Some(Processor::Device(device)));
        CudaPoolProps { allocation_type: PINNED, handle_types: 0, location, security: 0, max_size: 0, reserved: [0; 7] }
    }

    fn home(self, call: &Call) -> Result<Processor> {
        if self.handle_types != 0 {
            return Err(Error::unsupported("a pool that other processes can share"));
        }
        home(call, self.location, self.allocation_type)
    }

    /// The call on the device that a graph's memory is to be on.
    pub fn owner<'a>(self, call: &Call<'a>) -> Result<Call<'a>> {
        match self.home(call)? {
            Processor::Device(device) => call.on(device),
            Processor::Host => Err(Code::NotSupported.because("a graph cannot allocate host memory")),
        }
    }
}

/// Where a pool's memory is. The host is one NUMA node.
fn home(call: &Call, location: CudaMemLocation, allocation_type: u32) -> Result<Processor> {
    const NUMA_NODE: u32 = 3;
    const CURRENT_NUMA_NODE: u32 = 4;
    require(allocation_type != 0, "the allocation type is not set")?;
    require(location.kind != CURRENT_NUMA_NODE, "a pool's NUMA node must be given by its number")?;
    require(location.kind != NUMA_NODE || location.id == 0, "there is no such NUMA node")?;
    let home = location.processor(call)?;
    if allocation_type == PINNED { Ok(home) } else { Err(Error::unsupported("a pool of managed memory")) }
}

fn on_device(call: &Call, device: i32) -> Result<Processor> {
    Ok(Processor::Device(call.on(ordinal(device))?.device()))
}

fn create(call: &Call, properties: CudaPoolProps) -> Result<PoolId> {
    let home = properties.home(call).map_err(|error| match error.code {
        Code::InvalidDevice => Error { code: Code::InvalidValue, ..error },
        _ => error,
    })?;
    Ok(call.create_pool(home, Some(properties.max_size).filter(|size| *size > 0)))
}

fn allocate(call: &Call, out: Out<Address>, size: u64, pool: Option<PoolId>, stream: StreamId) -> Result<()> {
    out.set(0)?;
    if size == 0 { call.stream(stream).map(drop) } else { out.set(call.allocate_async(size, pool, stream)?.address) }
}

fn free(call: &Call, address: Address, stream: StreamId) -> Result<()> {
    if address == 0 { call.stream(stream).map(drop) } else { call.free_async(address, stream) }
}

fn get_attribute(call: &Call, pool: PoolId, attribute: usize, out: Out<u64>) -> Result<()> {
    let state = call.pool(pool)?;
    let usage = call.pool_usage(Some(pool));
    let as_int = out.cast::<i32>();
    match attribute {
        1..=3 => as_int.set(state.settings.reuse[attribute - 1].into()),
        4 => out.set(state.settings.release_threshold),
        5 => out.set(call.pool_reserve(Some(pool)).current),
        6 => out.set(call.pool_reserve(Some(pool)).peak),
        7 => out.set(usage.current),
        8 => out.set(usage.peak),
        9 => as_int.set(PINNED as i32),
        10 | 14 => as_int.set(0),
        11 => as_int.set(CudaMemLocation::of(Some(state.home)).id),
        12 => as_int.set(CudaMemLocation::of(Some(state.home)).kind as i32),
        13 => out.set(state.max_size.unwrap_or(0)),
        _ => Err(Error::invalid("there is no such attribute")),
    }
}

fn set_attribute(call: &Call, pool: PoolId, attribute: usize, value: In<u64>) -> Result<()> {
    match attribute {
        1..=3 => {
            let allowed = value.cast::<i32>().get()? != 0;
            call.configure_pool(pool, |settings| settings.reuse[attribute - 1] = allowed)
        }
        4 => value
            .get()
            .and_then(|threshold| call.configure_pool(pool, |settings| settings.release_threshold = threshold)),
        6 | 8 => call.pool(pool).and_then(|_| reset_peak(call, Some(pool), attribute == 6, value)),
        _ => Err(Error::invalid("the attribute cannot be set")),
    }
}

fn reset_peak(call: &Call, pool: Option<PoolId>, of_reserve: bool, value: In<u64>) -> Result<()> {
    require(value.get()? == 0, "a high-water mark can only be set to 0")?;
    if of_reserve {
        call.reset_reserve_peak(pool)
    } else {
        call.reset_pool_peak(pool)
    }
    Ok(())
}

fn set_access(call: &Call, pool: PoolId, accesses: &[CudaAccessDesc]) -> Result<()> {
    let own = call.pool(pool)?.home;
    for access in accesses {
        let user = home(call, access.location, PINNED)?;
        if user == own && access.flags == 0 {
            return Err(Code::InvalidDevice.because("a pool cannot be closed to its own device"));
        }
        let device = match user {
            Processor::Device(device) => device,
            Processor::Host if own == Processor::Host => continue,
            Processor::Host => return Err(Code::NotSupported.because("the host cannot use a pool of device memory")),
        };
        call.configure_pool(pool, |settings| {
            settings.accessible_from.retain(|other| *other != device);
            settings.accessible_from.extend((access.flags != 0).then_some(device));
        })?;
    }
    Ok(())
}

calls! {
    fn cudaMallocAsync | cudaMallocAsync_ptsz | cuMemAllocAsync | cuMemAllocAsync_ptsz (
        call, out: Out<Address>, size: u64, stream: StreamId,
    ) {
        allocate(call, out, size, None, stream)
    }

    fn cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz | cuMemAllocFromPoolAsync
        | cuMemAllocFromPoolAsync_ptsz
    (call, out: Out<Address>, size: u64, pool: PoolId, stream: StreamId) {
        allocate(call, out, size, Some(pool), stream)
    }

    #[kind(Release)]
    fn cudaFreeAsync | cudaFreeAsync_ptsz | cuMemFreeAsync | cuMemFreeAsync_ptsz (
        call, address: Address, stream: StreamId,
    ) {
        free(call, address, stream)
    }

    fn cudaMemPoolCreate | cuMemPoolCreate (call, out: Out<PoolId>, properties: In<CudaPoolProps>) {
        out.set_with(|| create(call, properties.get()?))
    }

    #[kind(Release)]
    fn cudaMemPoolDestroy | cuMemPoolDestroy (call, pool: PoolId) {
        call.destroy_pool(pool)
    }

    fn cudaMemPoolTrimTo | cuMemPoolTrimTo (call, pool: PoolId, kept: u64) {
        call.pool(pool).map(|_| call.trim_pool(pool, kept))
    }

    fn cudaMemPoolGetAttribute | cuMemPoolGetAttribute (call, pool: PoolId, attribute: u32, out: Out<u64>) {
        get_attribute(call, pool, attribute as usize, out)
    }

    fn cudaMemPoolSetAttribute | cuMemPoolSetAttribute (call, pool: PoolId, attribute: u32, value: In<u64>) {
        set_attribute(call, pool, attribute as usize, value)
    }

    fn cudaMemPoolSetAccess | cuMemPoolSetAccess (call, pool: PoolId, accesses: In<CudaAccessDesc>, count: usize) {
        set_access(call, pool, &accesses.list(count)?)
    }

    fn cudaMemPoolGetAccess | cuMemPoolGetAccess (call, out: Out<u32>, pool: PoolId, location: In<CudaMemLocation>) {
        let state = call.pool(pool)?;
        let user = home(call, location.get()?, PINNED)?;
        let is_admitted = state.settings.accessible_from.iter().any(|device| Processor::Device(*device) == user);
        out.set(if state.home == user || is_admitted { READ_WRITE } else { 0 })
    }

    fn cudaDeviceGetDefaultMemPool | cuDeviceGetDefaultMemPool (call, out: Out<PoolId>, device: i32) {
        out.set(call.default_pool(on_device(call, device)?))
    }

    fn cudaDeviceGetMemPool | cuDeviceGetMemPool (call, out: Out<PoolId>, device: i32) {
        out.set(call.current_pool(on_device(call, device)?))
    }

    fn cudaDeviceSetMemPool | cuDeviceSetMemPool (call, device: i32, pool: PoolId) {
        call.set_current_pool(on_device(call, device)?, pool)
    }

    fn cudaMemGetDefaultMemPool | cuMemGetDefaultMemPool (
        call, out: Out<PoolId>, location: In<CudaMemLocation>, allocation_type: u32,
    ) {
        out.set(call.default_pool(home(call, location.get()?, allocation_type)?))
    }

    fn cudaMemGetMemPool | cuMemGetMemPool (call, out: Out<PoolId>, location: In<CudaMemLocation>, allocation_type: u32) {
        out.set(call.current_pool(home(call, location.get()?, allocation_type)?))
    }

    fn cudaMemSetMemPool | cuMemSetMemPool (call, location: In<CudaMemLocation>, allocation_type: u32, pool: PoolId) {
        call.set_current_pool(home(call, location.get()?, allocation_type)?, pool)
    }

    fn cudaDeviceGetGraphMemAttribute | cuDeviceGetGraphMemAttribute (
        call, device: i32, attribute: u32, out: Out<u64>,
    ) {
        require(attribute <= 3, "there is no such attribute")?;
        let call = call.on(ordinal(device))?;
        let usage = if attribute < 2 { call.pool_usage(None) } else { call.pool_reserve(None) };
        out.set(if attribute.is_multiple_of(2) { usage.current } else { usage.peak })
    }

    fn cudaDeviceSetGraphMemAttribute | cuDeviceSetGraphMemAttribute (
        call, device: i32, attribute: u32, value: In<u64>,
    ) {
        require(matches!(attribute, 1 | 3), "the attribute cannot be set")?;
        reset_peak(&call.on(ordinal(device))?, None, attribute == 3, value)
    }

    fn cudaDeviceGraphMemTrim | cuDeviceGraphMemTrim (call, device: i32) {
        call.on(ordinal(device)).map(|call| call.trim_graph_memory())
    }
}
