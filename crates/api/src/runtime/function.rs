//! A kernel's attributes, parameters and occupancy.

use std::ffi::c_char;
use std::sync::Arc;

use gpu::{Call, Code, Error, Kernel, Result, require};

use super::cluster;
use crate::abi::{Address, Out, known_flags, ordinal};
use crate::entry::{calls, unreported};
use crate::registry::{self, RegisteredKernel};
use crate::release::IS_CUDA_12;

/// `cudaFuncAttributes`
#[repr(C)]
pub struct Attributes {
    pub shared_bytes: u64,
    pub constant_bytes: u64,
    pub local_bytes: u64,
    pub max_threads: u32,
    pub registers: u32,
    pub ptx_architecture: u32,
    pub binary_architecture: u32,
    pub caches_loads_by_option: u32,
    pub max_dynamic_shared_bytes: u32,
    pub preferred_carveout: i32,
    cluster_must_be_set: u32,
    required_cluster: [u32; 3],
    cluster_policy: u32,
    allows_non_portable_clusters: u32,
    reserve: [u32; 16],
}

/// Since CUDA 13 an address that is no kernel's is taken for a handle, and refused as one.
pub fn kernel(call: &Call, function: Address) -> Result<Arc<Kernel>> {
    registry::kernel(call, function).map_err(|error| {
        let is_handle = function != 0 && !*IS_CUDA_12 && RegisteredKernel::find(function).is_err();
        if is_handle { Error { code: Code::InvalidResourceHandle, ..error } } else { error }
    })
}

pub fn attributes(call: &Call, kernel: &Kernel) -> Attributes {
    let [cluster_must_be_set, width, height, depth, allows_non_portable_clusters, cluster_policy] =
        cluster::kernel_attributes(call, kernel);
    Attributes {
        shared_bytes: call.static_shared_bytes(kernel).into(),
        constant_bytes: kernel.module().constant_bytes(),
        local_bytes: kernel.resources().map_or(0, |resources| resources.stack_bytes.into()),
        max_threads: call.max_threads(kernel),
        registers: call.registers(kernel),
        ptx_architecture: kernel.ptx().architecture,
        binary_architecture: call.model().sm_version(),
        caches_loads_by_option: 0,
        max_dynamic_shared_bytes: call.max_dynamic_shared_bytes(kernel),
        preferred_carveout: call.kernel_options(kernel).preferred_carveout.map_or(-1, |percent| percent as i32),
        cluster_must_be_set,
        required_cluster: [width, height, depth],
        cluster_policy,
        allows_non_portable_clusters,
        reserve: [0; 16],
    }
}

pub fn set_attribute(call: &Call, kernel: &Kernel, attribute: u32, value: i32) -> Result<()> {
    let unsigned = u32::try_from(value).map_err(|_| Error::invalid("the value is negative"));
    match attribute {
        8 => call.set_max_dynamic_shared_bytes(kernel, unsigned?),
        9 if value == -1 => call.set_preferred_carveout(kernel, None),
        9 => call.set_preferred_carveout(kernel, Some(unsigned?)),
        11..=15 => cluster::set_kernel_attribute(call, kernel, attribute, unsigned?),
        // Triton asks for oversized shared memory to find out whether the device has any. No model does.
        17 if value >= 3 => Err(unreported(Error::invalid("the device has no oversized shared memory"))),
        16 | 17 => Err(Error::unsupported("a kernel's mode of shared memory")),
        _ => Err(Error::invalid("the attribute cannot be set")),
    }
}

/// On these devices a cache preference is another way to give a carve-out.
pub fn set_cache_preference(call: &Call, kernel: &Kernel, preference: u32) -> Result<()> {
    let carveout = [None, Some(100), Some(0), Some(50)].get(preference as usize).copied();
    call.set_preferred_carveout(kernel, carveout.ok_or_else(|| Error::invalid("there is no such cache preference"))?)
}

/// Programs count a kernel's parameters by asking until this fails.
fn parameter(kernel: &Kernel, index: usize, offset: Out<usize>, size: Out<usize>) -> Result<()> {
    let place = kernel
        .signature()
        .parameters
        .get(index)
        .ok_or_else(|| unreported(Error::invalid("there is no such parameter")))?;
    size.offer(place.len());
    offset.set(place.start as usize)
}

fn blocks_per_sm(call: &Call, function: Address, threads: i32, shared: u64) -> Result<i32> {
    require(threads > 0, "the block size is not positive")?;
    Ok(call.blocks_per_sm_unbounded(&*kernel(call, function)?, threads as u32, shared) as i32)
}

fn available_shared(call: &Call, function: Address, blocks: i32, threads: i32) -> Result<u64> {
    let fits = |shared| blocks_per_sm(call, function, threads, shared).map(|resident| resident >= blocks);
    require(blocks > 0 && fits(0)?, "that many blocks do not fit even without dynamic shared memory")?;
    let mut fitting = 0;
    let mut too_much = u64::from(call.model().shared_per_sm()) + 1;
    while too_much - fitting > 1 {
        let middle = fitting.midpoint(too_much);
        *(if fits(middle)? { &mut fitting } else { &mut too_much }) = middle;
    }
    // CUDA leaves out what each block reserves, so its answer may be too much for that many blocks.
    let most = call.max_dynamic_shared_bytes(&*kernel(call, function)?);
    Ok((fitting + u64::from(call.model().shared_reserved_bytes)).min(most.into()))
}

calls! {
    fn cudaFuncGetAttributes(call, out: Out<Attributes>, function: Address) {
        call.ensure_usable()?;
        out.set(attributes(call, &*kernel(call, function)?))
    }

    fn cudaFuncSetAttribute | cuFuncSetAttribute (call, function: Address, attribute: u32, value: i32) {
        set_attribute(call, &*kernel(call, function)?, attribute, value)
    }

    fn cudaKernelSetAttributeForDevice(call, function: Address, attribute: u32, value: i32, device: i32) {
        set_attribute(&call.on(ordinal(device))?, &*kernel(call, function)?, attribute, value)
    }

    fn cudaFuncSetCacheConfig | cuFuncSetCacheConfig (call, function: Address, preference: u32) {
        set_cache_preference(call, &*kernel(call, function)?, preference)
    }

    // Banks have had a fixed width since compute capability 5.0.
    fn cudaFuncSetSharedMemConfig | cuFuncSetSharedMemConfig (_, function: Address, bank_size: u32) {
        RegisteredKernel::find(function).and(require(bank_size <= 2, "there is no such bank size"))
    }

    fn cudaFuncGetName | cuFuncGetName | cuKernelGetName (_, out: Out<*const c_char>, function: Address) {
        out.set(RegisteredKernel::find(function)?.symbol.as_ptr())
    }

    fn cudaFuncGetParamCount | cuFuncGetParamCount | cuKernelGetParamCount (call, function: Address, out: Out<usize>) {
        out.set(kernel(call, function)?.signature().parameters.len())
    }

    fn cudaFuncGetParamInfo | cuFuncGetParamInfo | cuKernelGetParamInfo (
        call, function: Address, index: usize, offset: Out<usize>, size: Out<usize>,
    ) {
        parameter(&*kernel(call, function)?, index, offset, size)
    }

    fn cudaGetKernel | cudaGetFuncBySymbol | cuKernelGetFunction (_, out: Out<Address>, function: Address) {
        RegisteredKernel::find(function).and_then(|_| out.set(function))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessor (
        call, out: Out<i32>, function: Address, threads: i32, shared: u64,
    ) {
        out.set(blocks_per_sm(call, function, threads, shared)?)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags (
        call, out: Out<i32>, function: Address, threads: i32, shared: u64, flags: u32,
    ) {
        known_flags(flags, 1)?;
        out.set(blocks_per_sm(call, function, threads, shared)?)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock | cuOccupancyAvailableDynamicSMemPerBlock (
        call, out: Out<u64>, function: Address, blocks: i32, threads: i32,
    ) {
        out.set(available_shared(call, function, blocks, threads)?)
    }
}
