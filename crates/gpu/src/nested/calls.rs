//! A thread's call of the device runtime, from its arguments to its answer.

use engine::{DeviceServices, Dim, RuntimeReply, Thread, Trail};
use ir::RuntimeCall;
use rustc_hash::FxHashMap;

use super::buffers::Buffers;
use super::children::{Child, Children};
use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Call, CallKind, Code, Error, EventId, MemoryKind, Result, Running, StreamId, Task, Work, require};

const NON_BLOCKING: u64 = 1;
const BLOCKING_SYNC: u64 = 1;
const DISABLE_TIMING: u64 = 2;
/// What `cudaRuntimeGetVersion` gives in a kernel, even with CUDA 13.
const VERSION: u32 = 6000;

/// What the device runtime keeps for one grid.
#[derive(Default)]
pub(crate) struct DeviceRuntime {
    pub(super) children: Children,
    pub(super) buffers: Buffers,
    last_errors: FxHashMap<Thread, Code>,
}

impl DeviceRuntime {
    pub fn has_children(&self) -> bool {
        self.children.count() > 0
    }

    /// The grid's threads have ended.
    pub fn end(&mut self, shared: &SharedPlatform) -> Vec<Child> {
        self.buffers.release(shared);
        self.children.take()
    }
}

/// A call's arguments, from the first on. Those that are left out are zero.
pub(super) struct RuntimeArguments<'a>(std::slice::Iter<'a, u64>);

impl RuntimeArguments<'_> {
    pub fn scalar(&mut self) -> u64 {
        self.0.next().copied().unwrap_or(0)
    }

    /// A 64-bit member of a structure that is passed by value.
    pub fn member(&mut self) -> u64 {
        self.scalar() | self.scalar() << 32
    }

    pub fn dim(&mut self) -> Dim {
        [(); 3].map(|()| self.scalar() as u32)
    }
}

pub(super) struct Caller<'a> {
    pub running: &'a Running<'a>,
    pub runtime: &'a mut DeviceRuntime,
    pub call: Call<'a>,
    pub arguments: RuntimeArguments<'a>,
    thread: Thread,
    trail: &'a Trail,
    /// The kernel that the call launches, once that is known.
    pub launched: Option<String>,
}

impl Running<'_> {
    /// Whether the kernel reaches this address on the runtime's behalf, as when it lays out a child's arguments.
    pub fn is_for_runtime(&self, address: u64) -> bool {
        self.may_enqueue() && self.nearest(address).is_some_and(|(it, _)| it.kind == MemoryKind::Internal)
    }

    pub(crate) fn serve(
        &self,
        function: RuntimeCall,
        arguments: &[u64],
        thread: Thread,
        trail: &Trail,
    ) -> RuntimeReply {
        let kind = if function.enqueues() { CallKind::Launch } else { CallKind::Other };
        let call = Call::new(self.shared, function.name()).of_kind(kind).at(self.site_of(trail));
        let mut caller = Caller {
            running: self,
            runtime: &mut lock(&self.runtime),
            call: call.on(self.launch.device).unwrap_or(call),
            arguments: RuntimeArguments(arguments.iter()),
            thread,
            trail,
            launched: None,
        };
        caller.answer(function).unwrap_or_else(|error| {
            match &caller.launched {
                Some(kernel) => caller.call.launch_failed(kernel, &error),
                None => caller.call.failed(&error),
            }
            caller.runtime.last_errors.insert(thread, error.code);
            let gives_buffer = matches!(function, RuntimeCall::GetParameterBuffer | RuntimeCall::GetParameterBufferV2);
            RuntimeReply::of(&[if gives_buffer { 0 } else { error.code as u64 }])
        })
    }
}

/// Success, and what the call stores.
pub(super) fn giving(value: impl Into<u64>) -> RuntimeReply {
    RuntimeReply::of(&[0, value.into()])
}

impl Caller<'_> {
    fn answer(&mut self, function: RuntimeCall) -> Result<RuntimeReply> {
        use RuntimeCall::*;
        require(function.answers().is_empty() || self.arguments.scalar() != 0, "the pointer for the answer is null")?;
        match function {
            GetParameterBuffer => self.plain_buffer(),
            GetParameterBufferV2 => self.buffer_for_launch(),
            LaunchDevice => self.launch_as_told(),
            LaunchDeviceV2 => self.launch_as_planned(),
            StreamCreate => self.create_stream(),
            StreamDestroy => done(self.runtime.children.destroy_stream(StreamId(self.arguments.scalar()))),
            StreamWaitEvent => done(self.wait_event()),
            EventCreate => self.create_event(),
            EventRecord => done(self.record_event()),
            EventDestroy => done(self.runtime.children.destroy_event(EventId(self.arguments.scalar()))),
            Malloc => self.allocate(),
            Free => done(self.free()),
            Memcpy => self.copy_linear(),
            Memcpy2D => self.copy_rows(),
            Memcpy3D => self.copy_volume(),
            Memset => self.fill_linear(),
            Memset2D => self.fill_rows(),
            Memset3D => self.fill_volume(),
            GetLastError => Ok(self.last_error(true)),
            PeekAtLastError => Ok(self.last_error(false)),
            GetErrorName => self.error_text(c"cudaSuccess", Code::name),
            GetErrorString => self.error_text(c"no error", Code::description),
            GetDevice => Ok(giving(self.call.device as u64)),
            GetDeviceCount => Ok(giving(self.call.device_count() as u64)),
            GetAttribute => self.attribute(),
            GetLimit => self.call.limit(self.arguments.scalar() as u32).map(giving),
            GetCacheConfig => Ok(giving(self.call.options(|options| options.cache_preference))),
            GetSharedMemConfig => Ok(giving(crate::FOUR_BYTE_BANKS)),
            GetVersion => Ok(giving(VERSION)),
            GetKernelAttributes => self.kernel_attributes(),
            GetOccupancy => self.occupancy(),
        }
    }

    /// The call's next argument is the stream.
    pub fn enqueue(&mut self, work: Work) -> Result<RuntimeReply> {
        let stream = StreamId(self.arguments.scalar());
        self.keep_to_pending_limit()?;
        let task = Task { work, call: self.call.name, site: self.call.site() };
        let number = self.runtime.children.add(task, stream, self.thread.block, &self.call.shared.handles)?;
        Ok(RuntimeReply { enqueued: Some(number), ..RuntimeReply::default() })
    }

    fn create_stream(&mut self) -> Result<RuntimeReply> {
        require(self.arguments.scalar() & !NON_BLOCKING == 0, "the flags are not `cudaStreamNonBlocking`")?;
        Ok(giving(self.runtime.children.create_stream(&self.call.shared.handles).0))
    }

    fn create_event(&mut self) -> Result<RuntimeReply> {
        if self.arguments.scalar() & !BLOCKING_SYNC != DISABLE_TIMING {
            return Err(Error::invalid("a kernel's event must be created with `cudaEventDisableTiming`"));
        }
        Ok(giving(self.runtime.children.create_event(&self.call.shared.handles).0))
    }

    fn record_event(&mut self) -> Result<()> {
        let event = EventId(self.arguments.scalar());
        let stream = StreamId(self.arguments.scalar());
        self.runtime.children.record_event(event, stream, self.thread.block, &self.call.shared.handles)
    }

    fn wait_event(&mut self) -> Result<()> {
        let stream = StreamId(self.arguments.scalar());
        let event = EventId(self.arguments.scalar());
        self.runtime.children.wait_event(stream, event, self.thread.block, &self.call.shared.handles)
    }

    /// From the same heap as a kernel's `malloc`.
    fn allocate(&mut self) -> Result<RuntimeReply> {
        let bytes = self.arguments.scalar();
        require(bytes > 0, "the size is 0")?;
        match self.running.allocate(bytes, self.thread, self.trail) {
            0 => Err(Code::MemoryAllocation
                .because(format!("the device heap has no room for {bytes} bytes"))
                .help("raise `cudaLimitMallocHeapSize` with `cudaDeviceSetLimit`")),
            address => Ok(giving(address)),
        }
    }

    fn free(&mut self) -> Result<()> {
        match self.arguments.scalar() {
            0 => Ok(()),
            pointer => self.running.free_block(pointer, self.call.name, self.trail),
        }
    }

    fn last_error(&mut self, resets: bool) -> RuntimeReply {
        let errors = &mut self.runtime.last_errors;
        let code = if resets { errors.remove(&self.thread) } else { errors.get(&self.thread).copied() };
        if let Some(code) = &code {
            self.call.error_fetched(*code);
        }
        RuntimeReply::of(&[code.map_or(0, |code| code as u64)])
    }
}

fn done(outcome: Result<()>) -> Result<RuntimeReply> {
    outcome.map(|()| RuntimeReply::default())
}
