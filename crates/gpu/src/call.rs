//! One call of the program into the platform. Each subject's module adds its own methods.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::platform::SharedPlatform;
use crate::site::Script;
use crate::{Code, Destruction, DeviceId, Doomed, Error, HostSite, Result, StreamId};

/// What a call is for. Its name is only for messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallKind {
    /// It runs a kernel, a graph or a host function.
    Launch,
    /// It copies memory, or puts a copy or a memset in a graph.
    Transfer,
    /// It sets memory to one value.
    Fill,
    /// It runs a library's [`crate::Routine`].
    Routine,
    /// It frees memory or destroys an object.
    Release,
    /// It only reads or sets the thread's own state, so that nothing needs its site unless it fails.
    ThreadState,
    #[default]
    Other,
}

impl CallKind {
    pub fn writes_memory(self) -> bool {
        matches!(self, CallKind::Launch | CallKind::Transfer | CallKind::Fill | CallKind::Routine)
    }
}

#[derive(Clone)]
pub struct Call<'a> {
    pub(crate) shared: &'a Arc<SharedPlatform>,
    pub(crate) name: &'static str,
    pub(crate) kind: CallKind,
    /// The current device, which exists.
    pub(crate) device: DeviceId,
    /// The context whose options count. One that the device does not know is its primary context.
    pub(crate) context: u64,
    /// What [`StreamId::DEFAULT`] means.
    pub(crate) default_stream: StreamId,
    /// What it enqueues is a graph's.
    pub(crate) launches_graph: bool,
    /// The thread has no context, and so no default stream.
    pub(crate) lacks_context: bool,
    /// The shared memory that a block of its launch may have, in place of what the kernel has opted in to.
    pub(crate) shared_limit: Option<u32>,
    script: Option<Script>,
    site: OnceCell<HostSite>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(shared: &'a Arc<SharedPlatform>, name: &'static str) -> Call<'a> {
        Call {
            shared,
            name,
            kind: CallKind::Other,
            device: 0,
            context: 0,
            default_stream: StreamId::LEGACY,
            launches_graph: false,
            lacks_context: false,
            shared_limit: None,
            script: None,
            site: OnceCell::new(),
        }
    }

    pub fn of_kind(self, kind: CallKind) -> Call<'a> {
        Call { kind, ..self }
    }

    /// The same call with another current device.
    pub fn on(&self, device: DeviceId) -> Result<Call<'a>> {
        let count = self.device_count();
        if device >= count {
            let message = format!("there is no device {} among the {count}", device as isize);
            return Err(Code::InvalidDevice.because(message).help("devices count from 0; `--gpus N` gives more"));
        }
        Ok(Call { device, ..self.clone() })
    }

    pub fn in_context(self, context: u64) -> Call<'a> {
        Call { context, ..self }
    }

    /// Makes the null stream the calling thread's own, as `--default-stream per-thread` does.
    pub fn per_thread(self) -> Call<'a> {
        Call { default_stream: StreamId::PER_THREAD, ..self }
    }

    /// For a call of the driver from a thread that has no current context.
    pub fn without_context(self) -> Call<'a> {
        Call { lacks_context: true, ..self }
    }

    /// For a launch that sets its own limit on a block's static and dynamic shared memory.
    pub fn with_shared_limit(&self, bytes: Option<u32>) -> Call<'a> {
        Call { shared_limit: bytes, ..self.clone() }
    }

    pub fn is_per_thread(&self) -> bool {
        self.default_stream == StreamId::PER_THREAD
    }

    /// For callers that know where they were called from, so that no stack is taken.
    pub fn at(self, site: HostSite) -> Call<'a> {
        Call { site: site.into(), ..self }
    }

    /// Under an observer, notes the line of Python if that is the caller. This must come before any lock is taken.
    pub fn noting_python(self) -> Call<'a> {
        Call { script: self.shared.observer.as_ref().and_then(|_| Script::current()), ..self }
    }

    /// The same without the native stack, for calls that a framework makes by the million.
    pub fn noting_only_python(self) -> Call<'a> {
        let site = self.shared.observer.as_ref().map(|_| HostSite::capture_only_python(&self.shared.symbols));
        self.at(site.unwrap_or_default())
    }

    pub fn device(&self) -> DeviceId {
        self.device
    }

    pub fn device_count(&self) -> usize {
        self.shared.devices.len()
    }

    pub fn model(&self) -> &'a hardware::DeviceModel {
        &self.shared.model
    }

    pub fn site(&self) -> HostSite {
        self.site.get_or_init(|| HostSite::capture_under(self.script.clone(), &self.shared.symbols)).clone()
    }

    pub(crate) fn announce_destruction(&self, object: Doomed<'_>) {
        self.shared
            .observe(|observer| observer.destroying(&Destruction { call: self.name, site: self.site(), object }));
    }

    /// The error with which every call that needs the device fails since the host learnt of a kernel's fault.
    pub fn sticky_error(&self) -> Option<Code> {
        self.shared.devices[self.device].revealed_fault()
    }

    pub fn ensure_usable(&self) -> Result<()> {
        self.sticky_error().map_or(Ok(()), |code| Err(Error::sticky(code)))
    }
}
