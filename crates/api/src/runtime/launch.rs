//! Launching kernels, by `<<<>>>` and by the functions.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use gpu::{Call, Code, Error, EventId, Kernel, Launch, LaunchShape, Result, StreamId, Work};
use smallvec::SmallVec;

use super::cluster::clustered;
use super::function::kernel;
use super::hint::AttributeValue;
use crate::abi::{Address, In, Out};
use crate::entry::{ApiFunction, calls, failed_launch};
use crate::environment::LAUNCHES_BLOCK;
use crate::torch;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dim3(pub u32, pub u32, pub u32);

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Dim3 {
        Dim3(x, y, z)
    }
}

pub fn shape(grid: Dim3, block: Dim3, dynamic_shared_bytes: u64) -> LaunchShape {
    LaunchShape { dynamic_shared_bytes, ..LaunchShape::new([grid.0, grid.1, grid.2], [block.0, block.1, block.2]) }
}

/// `cudaLaunchConfig_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CudaLaunchConfig {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u64,
    stream: StreamId,
    pub attributes: In<Attribute>,
    pub attribute_count: u32,
}

/// `cudaLaunchAttribute`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Attribute {
    pub id: u32,
    padding: u32,
    pub value: AttributeValue,
}

/// The two ways to pass a kernel's arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelArguments {
    /// A pointer to each.
    pub each: In<In<u8>>,
    /// Pairs of a key and a value, which give one buffer of them all.
    pub extra: In<In<u8>>,
}

impl KernelArguments {
    fn listed(each: In<In<u8>>) -> KernelArguments {
        KernelArguments { each, extra: In::NULL }
    }

    fn gather(self, call: &Call, kernel: &Kernel) -> Result<Vec<u8>> {
        let mut space = vec![0; kernel.signature().parameter_bytes as usize];
        if !self.extra.is_null() && self.extra.get()?.address() != 0 {
            gpu::require(self.each.is_null(), "the arguments are given both one by one and in `extra`")?;
            let buffer = self.buffer()?;
            let needed = kernel.signature().parameters.last().map_or(0, |last| last.end as usize);
            if buffer.len() > needed {
                let error =
                    Error::limit(Code::LaunchOutOfResources, "bytes of arguments", buffer.len() as u64, needed as u64);
                return Err(error.help("end the buffer with the last argument: `sizeof` counts padding too"));
            }
            if buffer.len() < needed {
                call.tolerate(&Error::invalid("the buffer is smaller than the kernel's parameters"));
            }
            space[..buffer.len()].copy_from_slice(buffer);
            return Ok(space);
        }
        for (index, place) in kernel.signature().parameters.iter().enumerate() {
            space[place.start as usize..place.end as usize]
                .copy_from_slice(self.each.get_at(index)?.bytes(place.len())?);
        }
        Ok(space)
    }

    fn buffer<'a>(self) -> Result<&'a [u8]> {
        let mut buffer = In::NULL;
        let mut size = 0;
        for key in (0..).step_by(2) {
            match self.extra.get_at(key)?.address() {
                0 => break,
                1 => buffer = self.extra.get_at(key + 1)?,
                2 => size = self.extra.get_at(key + 1)?.cast::<usize>().get()?,
                _ => return Err(Error::invalid("`extra` has an unknown key")),
            }
        }
        if size == 0 { Ok(&[]) } else { buffer.bytes(size) }
    }
}

pub fn plan(call: &Call, function: Address, shape: LaunchShape, arguments: KernelArguments) -> Result<Arc<Launch>> {
    let kernel = kernel(call, function)?;
    let parameters = arguments.gather(call, &kernel)?;
    call.plan_launch_on(torch::tensors::of_launch(call, &parameters), &kernel, shape, parameters)
}

pub fn plan_for_node(
    call: &Call,
    function: Address,
    shape: LaunchShape,
    arguments: KernelArguments,
) -> Result<Arc<Launch>> {
    let kernel = kernel(call, function)?;
    let parameters = arguments.gather(call, &kernel)?;
    call.plan_node_launch(torch::tensors::of_launch(call, &parameters), &kernel, shape, parameters)
}

pub fn launch(
    call: &Call,
    function: Address,
    shape: LaunchShape,
    arguments: KernelArguments,
    stream: StreamId,
) -> Result<()> {
    let launched = plan(call, function, shape, arguments).and_then(|launch| call.enqueue(stream, Work::Launch(launch)));
    conclude(call, function, stream, launched)
}

fn conclude(call: &Call, function: Address, stream: StreamId, launched: Result<()>) -> Result<()> {
    launched.inspect_err(|_| call.spoil_capture(stream)).map_err(|error| failed_launch(function, error))?;
    if *LAUNCHES_BLOCK { call.await_launch(stream) } else { Ok(()) }
}

/// What a `cudaSharedMemoryMode` allows a block, unless it leaves that to the kernel.
fn shared_limit(call: &Call, mode: u32) -> Result<Option<u32>> {
    match mode {
        0 => Ok(None),
        1 => Ok(Some(hardware::DEFAULT_SHARED_PER_BLOCK)),
        2 => Ok(Some(call.model().shared_per_block_optin())),
        _ => Err(Error::invalid("the device has no oversized shared memory")),
    }
}

/// Attributes that are not named here are hints. Events are recorded when the kernel has ended.
pub fn launch_with(
    call: &Call,
    function: Address,
    shape: LaunchShape,
    arguments: KernelArguments,
    stream: StreamId,
    attributes: &[Attribute],
) -> Result<()> {
    const COOPERATIVE: u32 = 2;
    const STARTS_EARLY: u32 = 6;
    const PROGRAMMATIC_EVENT: u32 = 7;
    const COMPLETION_EVENT: u32 = 12;
    const SHARED_MEMORY_MODE: u32 = 18;
    let mut limit = None;
    let mut shape = clustered(shape, attributes)?;
    let mut starts_early = false;
    let mut events = Vec::new();
    for Attribute { id, value, .. } in attributes {
        match *id {
            COOPERATIVE => shape.cooperative = value[0] != 0,
            STARTS_EARLY => starts_early = value[0] != 0,
            SHARED_MEMORY_MODE => limit = shared_limit(call, value[0])?,
            PROGRAMMATIC_EVENT | COMPLETION_EVENT => {
                events.push(EventId(u64::from(value[1]) << 32 | u64::from(value[0])))
            }
            _ => {}
        }
    }
    let enqueue = |launch| match starts_early {
        true => call.enqueue_early(stream, launch),
        false => call.enqueue(stream, Work::Launch(launch)),
    };
    let launched = plan(&call.with_shared_limit(limit), function, shape, arguments).and_then(enqueue);
    conclude(call, function, stream, launched)?;
    events.into_iter().try_for_each(|event| call.record_event(event, stream, false))
}

type Pushed = (Dim3, Dim3, u64, StreamId);

thread_local! {
    /// A stack, since a launch's arguments may launch too. Never dropped, so that destructors can launch.
    static PUSHED: ManuallyDrop<RefCell<SmallVec<[Pushed; 4]>>> = ManuallyDrop::default();
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared: u64, stream: StreamId) -> u32 {
    PUSHED.with(|pushed| pushed.borrow_mut().push((grid, block, shared, stream)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPopCallConfiguration(
    grid: Out<Dim3>,
    block: Out<Dim3>,
    shared: Out<u64>,
    stream: Out<StreamId>,
) -> i32 {
    let Some(pushed) = PUSHED.with(|pushed| pushed.borrow_mut().pop()) else {
        return ApiFunction::of("cudaLaunchKernel").run(&|_| {
            let error = Code::MissingConfiguration.because("a kernel is called like a plain function");
            Err(error.help("launch it with `<<<blocks, threads>>>`, also through a pointer or a template's argument"))
        });
    };
    grid.offer(pushed.0);
    block.offer(pushed.1);
    shared.offer(pushed.2);
    stream.offer(pushed.3);
    0
}

calls! {
    // A kernel's handle is the address of its host function, so either serves wherever one is asked for.
    fn __cudaGetKernel(_, out: Out<Address>, function: Address) {
        out.set(function)
    }

    #[kind(Launch)]
    fn __cudaLaunchKernel | __cudaLaunchKernel_ptsz (
        call, function: Address, grid: Dim3, block: Dim3, arguments: In<In<u8>>, shared: u64, stream: StreamId,
    ) {
        launch(call, function, shape(grid, block, shared), KernelArguments::listed(arguments), stream)
    }

    #[kind(Launch)]
    fn cudaLaunchKernel | cudaLaunchKernel_ptsz (
        call, function: Address, grid: Dim3, block: Dim3, arguments: In<In<u8>>, shared: u64, stream: StreamId,
    ) {
        launch(call, function, shape(grid, block, shared), KernelArguments::listed(arguments), stream)
    }

    #[kind(Launch)]
    fn cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz (
        call, function: Address, grid: Dim3, block: Dim3, arguments: In<In<u8>>, shared: u64, stream: StreamId,
    ) {
        let shape = LaunchShape { cooperative: true, ..shape(grid, block, shared) };
        launch(call, function, shape, KernelArguments::listed(arguments), stream)
    }

    #[kind(Launch)]
    fn cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz (
        call, configuration: In<CudaLaunchConfig>, function: Address, arguments: In<In<u8>>,
    ) {
        let CudaLaunchConfig { grid, block, shared, stream, attributes, attribute_count } = configuration.get()?;
        let attributes = attributes.list(attribute_count as usize)?;
        launch_with(call, function, shape(grid, block, shared), KernelArguments::listed(arguments), stream, &attributes)
    }
}
