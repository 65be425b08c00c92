//! One device of the Rust library: what each request means, in calls of `gpu`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use embed::requests::*;
use embed::{BufferRows, EmbedResult, HostAddress, KernelOutput, LoadedModule, Memory, Parameter, Refusal, Replayed};
use gpu::sync::lock;
use gpu::{
    Allocation, BoxLayout, Call, CallKind, Config, Direction, Error, Extent, HostProcess, Kernel, MemoryKind, Mistake,
    Module,
};
use gpu::{CallForm, EventId, HostSite, Platform, PtxSource, Result, Side, StreamId};
use report::{Location, Recorder, Settings, Stop};

use super::output::{Direct, Kept};
use super::replay;

pub struct EmbeddedDevice {
    modules: Mutex<Vec<Arc<Module>>>,
    /// By module and symbol. A kernel is lowered once.
    kernels: Mutex<HashMap<(usize, String), Arc<Kernel>>>,
    output: Kept,
    platform: Platform,
}

impl Server for EmbeddedDevice {
    fn open(settings: Settings, keeps_output: bool) -> EmbedResult<EmbeddedDevice> {
        let refusal = |stop: Stop| Refusal::Because { message: stop.message, help: stop.help };
        // Nobody would read the records of a session whose process has ended.
        crate::heap::exhaustion::prepare(None);
        let recorder = Arc::new(Recorder::new(settings.records.as_deref()).addressing(settings.audience));
        let output = Kept::new(&recorder);
        let host: Box<dyn HostProcess> = if keeps_output { Box::new(output.clone()) } else { Box::new(Direct) };
        let observer = crate::startup::observer_for(&settings, &recorder).map_err(refusal)?;
        let compiler = crate::compiler::compiler_for(&settings, &recorder);
        let config = Config { settings, recorder: recorder.clone(), host, observer, compiler };
        let platform = Platform::new(config).map_err(refusal)?;
        crate::startup::attach_debugger(&platform, &recorder);
        Ok(EmbeddedDevice { modules: Mutex::default(), kernels: Mutex::default(), output, platform })
    }

    fn load(&self, site: Option<Location>, Load { ptx, build_options }: Load) -> EmbedResult<LoadedModule> {
        let module =
            self.serve(site, "call", CallKind::Other, |call| call.load(vec![PtxSource { ptx, build_options }]))?;
        let kernels = module.program().kernels().iter().map(|kernel| kernel.name.to_string()).collect();
        let variables = module.program().globals().iter().map(|global| global.name.to_string()).collect();
        let mut modules = lock(&self.modules);
        modules.push(module);
        Ok(LoadedModule { module: modules.len() - 1, kernels, variables })
    }

    fn describe(&self, site: Option<Location>, Describe { module, symbol }: Describe) -> EmbedResult<Vec<Parameter>> {
        self.serve(site, "call", CallKind::Other, |call| self.kernel(call, module, symbol)).map(|it| describe(&it))
    }

    fn find_variable(
        &self,
        site: Option<Location>,
        FindVariable { module, symbol }: FindVariable,
    ) -> EmbedResult<BufferRows> {
        self.serve(site, "call", CallKind::Other, |call| call.variable(&self.module(module), &symbol)).map(region)
    }

    fn allocate(&self, site: Option<Location>, Allocate { memory, bytes, name }: Allocate) -> EmbedResult<BufferRows> {
        let request = gpu::AllocationRequest { name, ..gpu::AllocationRequest::new(kind(memory), bytes) };
        self.serve(site, "call", CallKind::Other, |call| call.allocate(request)).map(region)
    }

    fn allocate_rows(
        &self,
        site: Option<Location>,
        AllocateRows { width, count }: AllocateRows,
    ) -> EmbedResult<BufferRows> {
        self.serve(site, "call", CallKind::Other, |call| call.allocate_pitched(width, count)).map(region)
    }

    fn free(&self, site: Option<Location>, Free { address }: Free) -> EmbedResult<()> {
        self.serve(site, "call", CallKind::Release, |call| call.free(address, |kind| !kind.is_variable()))
    }

    fn zero(&self, site: Option<Location>, Zero { region }: Zero) -> EmbedResult<()> {
        let (layout, extent) = shape(region);
        self.serve(site, "call", CallKind::Other, |call| {
            call.fill(call.plan_fill(layout, extent, 0, 1)?, CallForm::Synchronous)?;
            call.synchronize_stream(StreamId::DEFAULT)
        })
    }

    fn upload(&self, site: Option<Location>, Upload { region, from }: Upload) -> EmbedResult<()> {
        self.serve(site, "write", CallKind::Transfer, |call| self.exchange(call, region, from, Side::Device))
    }

    fn download(&self, site: Option<Location>, Download { region, to }: Download) -> EmbedResult<()> {
        self.serve(site, "read", CallKind::Transfer, |call| self.exchange(call, region, to, Side::Host))
    }

    fn copy(&self, site: Option<Location>, CopyBetween { to, from, stream }: CopyBetween) -> EmbedResult<()> {
        let (source, extent) = shape(from);
        self.serve(site, "copy", CallKind::Transfer, |call| {
            let is_ours = |region: BufferRows| call.allocation_at(region.address).is_some();
            gpu::require(is_ours(to) && is_ours(from), "a buffer has been freed")?;
            // SAFETY: neither side is the host's own memory.
            let copy = unsafe { call.plan_copy(shape(to).0, source, extent, Direction { from: None, to: None }) };
            call.copy(copy?, CallForm::In(StreamId(stream.0)))
        })
    }

    fn launch(&self, site: Option<Location>, request: StartKernel) -> EmbedResult<()> {
        let StartKernel { module, symbol, shape, parameters, stream } = request;
        let call = &self.call(site, "launch", CallKind::Launch);
        let kernel = self.kernel(call, module, symbol).map_err(|error| refusal(call, error))?;
        let launched = launch(call, &kernel, shape, parameters, stream.map_or(StreamId::DEFAULT, |it| StreamId(it.0)));
        let launched = launched.inspect_err(|error| call.launch_failed(kernel.name(), error));
        let wait = |()| if stream.is_none() { call.synchronize_stream(StreamId::DEFAULT) } else { Ok(()) };
        launched.and_then(wait).map_err(|_| Refusal::Recorded)
    }

    fn replay(&self, _: Option<Location>, Replay { path }: Replay) -> EmbedResult<Replayed> {
        let launch = replay::read(&path)?;
        self.serve(launch.launched_at.clone(), "launch", CallKind::Launch, |call| replay::run(call, launch))
    }

    fn take_output(&self, _: Option<Location>, _: TakeOutput) -> EmbedResult<KernelOutput> {
        Ok(self.output.take())
    }

    fn create_stream(&self, site: Option<Location>, request: CreateStream) -> EmbedResult<embed::StreamId> {
        let stream = self.serve(site, "stream", CallKind::Other, |call| call.create_stream(request.non_blocking, 0))?;
        Ok(embed::StreamId(stream.0))
    }

    fn destroy_stream(&self, site: Option<Location>, DestroyStream { stream }: DestroyStream) -> EmbedResult<()> {
        self.serve(site, "drop", CallKind::Release, |call| call.destroy_stream(StreamId(stream.0)))
    }

    fn synchronize(&self, site: Option<Location>, Synchronize { stream }: Synchronize) -> EmbedResult<()> {
        self.serve(site, "synchronize", CallKind::Other, |call| match stream {
            Some(stream) => call.synchronize_stream(StreamId(stream.0)),
            None => call.synchronize(),
        })
    }

    fn record_event(&self, site: Option<Location>, RecordEvent { stream }: RecordEvent) -> EmbedResult<embed::EventId> {
        self.serve(site, "record", CallKind::Other, |call| {
            let event = call.create_event(false)?;
            call.record_event(event, StreamId(stream.0), false)?;
            Ok(embed::EventId(event.0))
        })
    }

    fn await_event(&self, site: Option<Location>, AwaitEvent { stream, event }: AwaitEvent) -> EmbedResult<()> {
        self.serve(site, "wait", CallKind::Other, |call| call.wait_event(StreamId(stream.0), EventId(event.0), false))
    }

    fn destroy_event(&self, site: Option<Location>, DestroyEvent { event }: DestroyEvent) -> EmbedResult<()> {
        self.serve(site, "drop", CallKind::Release, |call| call.destroy_event(EventId(event.0)))
    }
}

impl EmbeddedDevice {
    fn call(&self, site: Option<Location>, name: &'static str, kind: CallKind) -> Call<'_> {
        self.platform.call(name).of_kind(kind).at(site.map(HostSite::at).unwrap_or_default())
    }

    fn serve<T>(
        &self,
        site: Option<Location>,
        name: &'static str,
        kind: CallKind,
        body: impl FnOnce(&Call) -> Result<T>,
    ) -> EmbedResult<T> {
        let call = self.call(site, name, kind);
        body(&call).map_err(|error| refusal(&call, error))
    }

    fn module(&self, module: usize) -> Arc<Module> {
        lock(&self.modules)[module].clone()
    }

    fn kernel(&self, call: &Call, module: usize, symbol: String) -> Result<Arc<Kernel>> {
        let mut kernels = lock(&self.kernels);
        let key = (module, symbol);
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = call.kernel(&self.module(module), &key.1)?;
        kernels.insert(key, kernel.clone());
        Ok(kernel)
    }

    /// Copies between a region and the host's own memory.
    ///
    /// Managed and pinned memory is touched as host code would touch it, so that pages migrate and no copy is counted.
    /// The observer is told, as it is of a system call's buffer: no page faults, so no signal handler is needed.
    fn exchange(&self, call: &Call, region: BufferRows, host: HostAddress, to: Side) -> Result<()> {
        let host = host.get();
        call.ensure_usable()?;
        let (layout, extent) = shape(region);
        if extent.bytes() == 0 {
            return Ok(());
        }
        if let Some(allocation) = call.allocation_at(region.address).filter(|it| it.kind.is_host_visible()) {
            let addresses = region.address..region.address + extent.bytes();
            gpu::require(addresses.end <= allocation.range().end, "the copy leaves its allocation")?;
            let bytes = self.platform.host_buffer(addresses, to == Side::Device) as usize;
            let (from, to) = if to == Side::Device { (host, bytes) } else { (bytes, host) };
            // SAFETY: one side lies in a live allocation, by a view that is never protected; the other is the caller's.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, extent.bytes() as usize) };
            return Ok(());
        }
        let packed = BoxLayout::packed(host as u64, extent);
        let (from, source, destination) =
            if to == Side::Device { (Side::Host, packed, layout) } else { (Side::Device, layout, packed) };
        // SAFETY: whoever made the address vouches for the host's side, and a synchronous copy is done with it on return.
        let copy = unsafe { call.plan_copy(destination, source, extent, Direction { from: Some(from), to: Some(to) }) };
        call.copy(copy?, CallForm::Synchronous)?;
        call.synchronize_stream(StreamId::DEFAULT)
    }
}

fn kind(memory: Memory) -> MemoryKind {
    match memory {
        Memory::Device => MemoryKind::Device,
        Memory::Managed => MemoryKind::Managed,
        Memory::Pinned => MemoryKind::Pinned,
    }
}

fn region(allocation: Arc<Allocation>) -> BufferRows {
    let whole = gpu::PitchedRows { width: allocation.size, pitch: allocation.size, count: 1 };
    let gpu::PitchedRows { width, pitch, count } = allocation.rows.unwrap_or(whole);
    BufferRows { address: allocation.address, width, pitch, count }
}

fn shape(BufferRows { address, width, pitch, count }: BufferRows) -> (BoxLayout, Extent) {
    (BoxLayout { address, pitch, slice_pitch: pitch * count }, Extent { width, height: count, depth: 1 })
}

fn launch(call: &Call, kernel: &Arc<Kernel>, shape: embed::Shape, parameters: Vec<u8>, stream: StreamId) -> Result<()> {
    let embed::Shape { grid, block, shared_bytes, cooperative } = shape;
    // There is no host code that could opt in to more than 48 KiB. Past the device's limit, the launch says what fits.
    if shared_bytes > call.max_dynamic_shared_bytes(kernel) {
        _ = call.set_max_dynamic_shared_bytes(kernel, shared_bytes);
    }
    let shape = gpu::LaunchShape {
        dynamic_shared_bytes: shared_bytes.into(),
        cooperative,
        ..gpu::LaunchShape::new(grid, block)
    };
    call.launch(kernel, shape, parameters, stream)
}

fn describe(kernel: &Kernel) -> Vec<Parameter> {
    let signature = kernel.signature();
    let program = kernel.module().program();
    let function = kernel.ptx().functions.iter().find(|it| it.is_defined() && it.name == *signature.name);
    let declared = function.iter().flat_map(|function| &function.signature.parameters);
    let describe = |(position, (variable, bytes)): (usize, (&ptx::Variable, &std::ops::Range<u32>))| Parameter {
        name: program.parameter_name(signature, position).unwrap_or(&variable.name).to_owned(),
        ptx_type: (variable.size == u64::from(variable.ty.bytes())).then(|| variable.ty.name().to_owned()),
        offset: bytes.start as usize,
        size: bytes.len(),
        alignment: variable.align as usize,
    };
    declared.zip(&signature.parameters).enumerate().map(describe).collect()
}

fn refusal(call: &Call, error: Error) -> Refusal {
    match (error.mistake(), &error.cause) {
        (Mistake::Sticky, _) => Refusal::Recorded,
        (Mistake::Unsupported, _) => {
            call.failed(&error);
            Refusal::Recorded
        }
        (_, Some(cause)) => Refusal::Because { message: cause.message.clone(), help: cause.help.clone() },
        (_, None) => Refusal::because(error.to_string()),
    }
}
