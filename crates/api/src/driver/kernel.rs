//! The driver's launches, and its questions about kernels.

use gpu::{Call, Error, ExecutableId, GraphId, LaunchShape, Result, StreamId};
use hardware::WARP_SIZE;

use crate::abi::{Address, In, Out, ordinal};
use crate::context::Context;
use crate::entry::calls;
use crate::registry::{RegisteredKernel, kernel};
use crate::runtime::cluster::{clustered, kernel_attributes};
use crate::runtime::function::{attributes, set_attribute, set_cache_preference};
use crate::runtime::launch::{Attribute, Dim3, KernelArguments, launch, launch_with, shape};

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
struct CuLaunchConfig {
    grid: Dim3,
    block: Dim3,
    shared: u32,
    stream: StreamId,
    attributes: In<Attribute>,
    attribute_count: u32,
}

impl CuLaunchConfig {
    fn with_clusters(self) -> Result<LaunchShape> {
        let attributes = self.attributes.list(self.attribute_count as usize)?;
        clustered(shape(self.grid, self.block, self.shared.into()), &attributes)
    }
}

type SharedForBlock = Option<extern "C" fn(i32) -> u64>;

fn attribute(call: &Call, which: u32, function: Address) -> Result<i32> {
    let kernel = kernel(call, function)?;
    // These need no `ptxas`, which a client that compiles at run time may be far from.
    match which {
        1 => return Ok(call.static_shared_bytes(&kernel) as i32),
        8 => return Ok(call.max_dynamic_shared_bytes(&kernel) as i32),
        10..=15 => return Ok(kernel_attributes(call, &kernel)[which as usize - 10] as i32),
        7 | 16 | 17 => return Ok(0),
        _ => {}
    }
    let all = attributes(call, &kernel);
    match which {
        0 => Ok(all.max_threads as i32),
        2 => Ok(all.constant_bytes as i32),
        3 => Ok(all.local_bytes as i32),
        4 => Ok(all.registers as i32),
        5 => Ok(all.ptx_architecture as i32),
        6 => Ok(all.binary_architecture as i32),
        9 => Ok(all.preferred_carveout),
        _ => Err(Error::invalid("there is no such attribute")),
    }
}

/// The smallest grid that fills the device, and the largest block with which the most threads are resident.
fn best_block(call: &Call, function: Address, shared: impl Fn(u32) -> u64, limit: i32) -> Result<(u32, u32)> {
    let kernel = kernel(call, function)?;
    let most = call.max_threads(&kernel).min(u32::try_from(limit).ok().filter(|limit| *limit > 0).unwrap_or(u32::MAX));
    let sizes = (1..=most.div_ceil(WARP_SIZE)).map(|warps| most.min(warps * WARP_SIZE));
    let options = sizes.map(|threads| (call.blocks_per_sm(&kernel, threads, shared(threads)), threads));
    let best = options.filter(|(blocks, _)| *blocks > 0).max_by_key(|(blocks, threads)| blocks * threads);
    Ok(best.map_or((0, 0), |(blocks, threads)| (blocks * call.model().sms, threads)))
}

calls! {
    #[kind(Launch)]
    fn cuLaunchKernel | cuLaunchKernel_ptsz (
        call, function: Address, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
        stream: StreamId, each: In<In<u8>>, extra: In<In<u8>>,
    ) {
        Context::current()?;
        let shape = shape(Dim3(grid_x, grid_y, grid_z), Dim3(x, y, z), shared.into());
        launch(call, function, shape, KernelArguments { each, extra }, stream)
    }

    #[kind(Launch)]
    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz (
        call, function: Address, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
        stream: StreamId, each: In<In<u8>>,
    ) {
        Context::current()?;
        let shape = LaunchShape { cooperative: true, ..shape(Dim3(grid_x, grid_y, grid_z), Dim3(x, y, z), shared.into()) };
        launch(call, function, shape, KernelArguments { each, extra: In::NULL }, stream)
    }

    #[kind(Launch)]
    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz (
        call, configuration: In<CuLaunchConfig>, function: Address, each: In<In<u8>>, extra: In<In<u8>>,
    ) {
        let CuLaunchConfig { grid, block, shared, stream, attributes, attribute_count } = configuration.get()?;
        let attributes = attributes.list(attribute_count as usize)?;
        launch_with(call, function, shape(grid, block, shared.into()), KernelArguments { each, extra }, stream, &attributes)
    }

    fn cuFuncGetAttribute(call, out: Out<i32>, which: u32, function: Address) {
        out.set(attribute(call, which, function)?)
    }

    fn cuKernelGetAttribute(call, out: Out<i32>, which: u32, function: Address, device: i32) {
        out.set(attribute(&call.on(ordinal(device))?, which, function)?)
    }

    fn cuKernelSetAttribute(call, which: u32, value: i32, function: Address, device: i32) {
        set_attribute(&call.on(ordinal(device))?, &*kernel(call, function)?, which, value)
    }

    fn cuKernelSetCacheConfig(call, function: Address, preference: u32, device: i32) {
        set_cache_preference(&call.on(ordinal(device))?, &*kernel(call, function)?, preference)
    }

    fn cuFuncLoad(call, function: Address) {
        kernel(call, function).map(drop)
    }

    // Only `cuLaunch` and its kin would use the shape, and they are not supported. PyCUDA sets it all the same.
    fn cuFuncSetBlockShape(call, function: Address, x: i32, y: i32, z: i32) {
        kernel(call, function).and_then(|_| gpu::require(x > 0 && y > 0 && z > 0, "the block is empty"))
    }

    fn cuFuncIsLoaded(_, out: Out<u32>, function: Address) {
        RegisteredKernel::find(function).and_then(|_| out.set(1))
    }

    fn cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags (
        call, grid: Out<u32>, block: Out<u32>, function: Address, shared_for: SharedForBlock, shared: u64,
        limit: i32,
    ) {
        let best = best_block(call, function, |threads| shared_for.map_or(shared, |ask| ask(threads as i32)), limit)?;
        grid.set(best.0).and(block.set(best.1))
    }

    fn cuOccupancyMaxActiveClusters(call, out: Out<u32>, function: Address, configuration: In<CuLaunchConfig>) {
        out.set(call.active_clusters(&*kernel(call, function)?, configuration.get()?.with_clusters()?)?)
    }

    fn cuOccupancyMaxPotentialClusterSize(call, out: Out<u32>, function: Address, configuration: In<CuLaunchConfig>) {
        out.set(call.largest_cluster(&*kernel(call, function)?, configuration.get()?.with_clusters()?)?)
    }

    // The arguments that follow are for a log of errors.
    fn cuGraphInstantiate | cuGraphInstantiate_v2 (call, out: Out<ExecutableId>, graph: GraphId) {
        out.set_with(|| call.instantiate(graph, 0))
    }
}
