//! A set of devices, from its start to its end.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock, RwLock};
use std::time::SystemTime;

use report::{Gap, Mode, Recorder, Settings, Stop, Unchecked};

use crate::device::DeviceState;
use crate::findings::FindingLedger;
use crate::handle::Handles;
use crate::host_buffer::{Doubts, Images};
use crate::memory::{Abandoned, AddressSpace, Hints, MappingTable, MemoryPools};
use crate::output::DeviceOutput;
use crate::queue::Queue;
use crate::queue::policy::{PATIENCE_AT_EXIT, PATIENCE_FOR_STOP, RealSurroundings};
use crate::site::HostSymbols;
use crate::stream::StreamOrder;
use crate::sync::read;
use crate::texture::Textures;
use crate::{Call, Code, Debugger, HostObserver, HostProcess, Kernel, LaunchKeeper};

pub struct Config {
    pub settings: Settings,
    pub recorder: Arc<Recorder>,
    pub host: Box<dyn HostProcess>,
    pub observer: Option<Box<dyn HostObserver>>,
    /// Without one, kernels are interpreted.
    pub compiler: Option<Arc<dyn engine::native::JitCompiler>>,
}

pub struct Platform {
    pub(crate) shared: Arc<SharedPlatform>,
}

/// What calls and workers share. Locks are taken in the order `ordering`, `memory`, then any one other.
pub(crate) struct SharedPlatform {
    pub settings: Settings,
    pub model: hardware::DeviceModel,
    pub cpu_threads: usize,
    pub observed_kernels: Option<regex_lite::Regex>,
    pub recorder: Arc<Recorder>,
    pub observer: Option<Box<dyn HostObserver>>,
    pub debugger: OnceLock<Box<dyn Debugger>>,
    /// Under `--save-launches`.
    pub keeper: Option<LaunchKeeper>,
    pub compiler: Option<Arc<dyn engine::native::JitCompiler>>,
    /// Of the launch that has a [`Snapshot`](crate::Snapshot).
    pub originals: engine::Originals,
    pub devices: Vec<DeviceState>,
    pub ordering: Mutex<StreamOrder>,
    pub memory: RwLock<AddressSpace>,
    pub pools: Mutex<MemoryPools>,
    pub mappings: Mutex<MappingTable>,
    pub hints: Mutex<Hints>,
    pub abandoned: Mutex<Abandoned>,
    pub textures: Mutex<Textures>,
    /// The kernels that other kernels have launched, which the host may never name.
    pub child_kernels: Mutex<Vec<Arc<Kernel>>>,
    pub ledger: Mutex<FindingLedger>,
    pub queue: Arc<Queue>,
    pub output: DeviceOutput,
    pub handles: Handles,
    pub symbols: Arc<HostSymbols>,
    pub images: Images,
    pub doubts: Doubts,
    /// Warp instructions run so far, counted only under `--max-instructions`.
    pub instructions: AtomicU64,
    pub timed_out: AtomicBool,
    pub has_registered_memory: AtomicBool,
    pub assumed_registers: Once,
    finished: AtomicBool,
}

impl Platform {
    pub fn new(config: Config) -> Result<Platform, Stop> {
        let Config { settings, recorder, host, observer, compiler } = config;
        let model = hardware::DeviceModel::load(&settings.gpu).map_err(|error| Stop::tool_error(error.to_string()))?;
        let observed_kernels = settings.kernel.as_deref().map(regex_lite::Regex::new).transpose();
        let observed_kernels = observed_kernels
            .map_err(|error| Stop::tool_error(format!("`--kernel` is no regular expression: {error}")))?;
        let count = settings.gpus.max(1) as usize;
        let handles = Handles::new();
        let shared = Arc::new(SharedPlatform {
            devices: (0..count).map(|_| DeviceState::new(&model)).collect(),
            model,
            cpu_threads: settings
                .threads
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
            observed_kernels,
            debugger: OnceLock::new(),
            keeper: LaunchKeeper::new(&settings, &recorder),
            recorder,
            ordering: Mutex::new(StreamOrder::new(count, &handles)),
            memory: RwLock::new(AddressSpace::new(observer.is_some())),
            pools: Mutex::new(MemoryPools::new(count, &handles)),
            mappings: Mutex::default(),
            hints: Mutex::default(),
            abandoned: Mutex::default(),
            textures: Mutex::default(),
            child_kernels: Mutex::default(),
            ledger: Mutex::default(),
            queue: Queue::new(observer.is_some(), RealSurroundings::default()),
            output: DeviceOutput::new(host),
            symbols: Arc::default(),
            images: Images::default(),
            doubts: Doubts::default(),
            instructions: AtomicU64::new(0),
            assumed_registers: Once::new(),
            timed_out: AtomicBool::new(false),
            has_registered_memory: AtomicBool::new(false),
            finished: AtomicBool::new(false),
            handles,
            observer,
            compiler,
            originals: engine::Originals::default(),
            settings,
        });
        if let Some(deadline) = shared.settings.deadline {
            watch(&shared, deadline).map_err(|cause| no_thread(&cause))?;
        }
        Ok(Platform { shared })
    }

    /// Begins a call on device 0. Findings use the `name`.
    pub fn call(&self, name: &'static str) -> Call<'_> {
        Call::new(&self.shared, name)
    }

    /// It hears of each launch that is observed. Only the first one counts.
    pub fn attach(&self, debugger: Box<dyn Debugger>) {
        _ = self.shared.debugger.set(debugger);
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// The program is ending. Dropping the platform does the same.
    pub fn finish(&self) {
        let shared = &self.shared;
        if shared.finished.load(Relaxed) {
            return;
        }
        if !shared.queue.drain(PATIENCE_AT_EXIT) {
            shared.recorder.notice("the program ended while the device was still at work, and the rest was not run");
        }
        if !shared.queue.is_empty() {
            shared.unchecked(Gap::UnfinishedWork, None);
        }
        shared.queue.stop();
        shared.queue.drain(PATIENCE_FOR_STOP);
        if let Some(debugger) = shared.debugger.get() {
            debugger.exiting();
        }
        if shared.output.discard_printed() {
            shared.recorder.notice(
                "what a kernel printed was lost, as on a GPU: call `cudaDeviceSynchronize()` before the program ends",
            );
        }
        let is_orderly = shared.devices.iter().all(|device| device.fault().is_none());
        shared.conclude(is_orderly);
        if let Some(compiler) = shared.compiler.as_ref().filter(|_| is_orderly && shared.settings.deadline.is_none()) {
            compiler.finish();
        }
    }
}

impl Drop for Platform {
    fn drop(&mut self) {
        self.finish();
    }
}

impl SharedPlatform {
    pub fn observe(&self, tell: impl FnOnce(&dyn HostObserver)) {
        if let Some(observer) = &self.observer
            && !self.finished.load(Relaxed)
        {
            tell(&**observer);
        }
    }

    /// Says what `check` has had to leave out. The other modes promise nothing of the kind.
    pub fn unchecked(&self, gap: Gap, place: Option<report::Location>) {
        if self.settings.mode == Mode::Check {
            self.recorder.unchecked(Unchecked::new(gap).at(place));
        }
    }

    /// Records all that was held back. Only the first call counts.
    pub fn conclude(&self, orderly: bool) {
        if self.finished.swap(true, Relaxed) {
            return;
        }
        self.output.flush();
        self.record_launches();
        if let Some(observer) = &self.observer {
            let mut live: Vec<_> = read(&self.memory).live().cloned().collect();
            live.sort_by_key(|allocation| allocation.id);
            observer.exiting(&live, orderly);
        }
    }

    /// A budget has run out, and the [`Stop`] that says so is recorded.
    pub fn give_up(&self) {
        for device in &self.devices {
            device.fail(Code::LaunchTimeout);
        }
        self.conclude(false);
        self.output.host.out_of_budget();
    }
}

pub(crate) fn no_thread(cause: &std::io::Error) -> Stop {
    Stop::tool_error(format!("Warpglass cannot start a thread: {cause}"))
        .help("raise the limit on memory (`ulimit -v`) or on processes (`ulimit -u`)")
}

/// Stops the platform at the deadline. A running kernel then says where its warps stand.
fn watch(shared: &Arc<SharedPlatform>, deadline: SystemTime) -> std::io::Result<()> {
    let shared = Arc::downgrade(shared);
    let watcher = move || {
        let _own = engine::OwnThread::enter();
        std::thread::sleep(deadline.duration_since(SystemTime::now()).unwrap_or_default());
        let Some(shared) = shared.upgrade().filter(|shared| !shared.finished.load(Relaxed)) else { return };
        shared.timed_out.store(true, Relaxed);
        shared.devices.iter().for_each(|device| device.fail(Code::LaunchTimeout));
        shared.queue.stop();
        shared.queue.drain(PATIENCE_FOR_STOP);
        shared.report_idle_timeout();
        shared.give_up();
    };
    std::thread::Builder::new().name("warpglass-watch".into()).spawn(watcher).map(drop)
}
