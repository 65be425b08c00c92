//! Follows the program's calls, and keeps what a capture will need of them.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock};

use card::{Driver, DriverHandle, DriverStatus};
use gpu::sync::lock;
use gpu::{LaunchKeeper, SiteTaker};
use report::{Gap, Mode, Recorder, Settings, Stop, Unchecked};
use saved::{SavedMemory, SavedRows, TensorMap};

use crate::allocations::{Allocation, Allocations};
use crate::calls::{
    Allocating, AllocatingRows, CompletingLink, DriverCall, FunctionKind, Instantiating, Launching, Linking, Loading,
};
use crate::code::{CapturedCode, CapturedUnit, CodeOwner, Kernel};
use crate::compiled;
use crate::graphs::CapturedGraphs;
use crate::idle::Waiter;
use crate::image::{CapturedImage, cubin_at};
use crate::launch::PendingLaunch;
use crate::spent::Spent;
use crate::tensor_maps::{Replacing, TensorMaps};

const LAUNCH_BATCH: u64 = 4096;

thread_local! {
    /// What the entry of this thread's call has left for its exit. Neither has a destructor, since static destructors
    /// make calls after those of threads have run.
    static LAUNCH: Cell<Option<ManuallyDrop<PendingLaunch>>> = const { Cell::new(None) };
    static OLD_MAP: Cell<Option<TensorMap>> = const { Cell::new(None) };
}

pub struct DriverWatcher {
    pub driver: Driver,
    pub keeper: LaunchKeeper,
    pub stacks: SiteTaker,
    pub waiter: Waiter,
    pub allocations: Mutex<Allocations>,
    pub tensor_maps: Mutex<TensorMaps>,
    /// Held from the entry of a launch that is captured to its exit.
    pub capturing: Mutex<()>,
    pub code: Mutex<CapturedCode>,
    pub graphs: Mutex<CapturedGraphs>,
    pub heeds_substitutes: OnceLock<bool>,
    /// Of each kernel.
    pub most_launches: u32,
    spent: Spent,
    recorder: Arc<Recorder>,
    architecture: u32,
    mode: Mode,
    /// Whether its launches may come to be checked.
    pads: bool,
    /// While a stream is being captured as a graph, a wait for the context would break that.
    open_graphs: AtomicU32,
    graph_gap: Once,
    /// Those that were not captured. A replay counts its own.
    unrecorded_launches: AtomicU64,
}

impl DriverWatcher {
    pub fn new(settings: &Settings, recorder: &Arc<Recorder>) -> Result<DriverWatcher, String> {
        Ok(DriverWatcher {
            driver: Driver::find().map_err(|error| error.to_string())?,
            keeper: LaunchKeeper::new(settings, recorder).ok_or("nobody has asked for it")?,
            stacks: SiteTaker::default(),
            waiter: Waiter::default(),
            allocations: Mutex::default(),
            tensor_maps: Mutex::default(),
            capturing: Mutex::default(),
            code: Mutex::default(),
            graphs: Mutex::default(),
            heeds_substitutes: OnceLock::new(),
            most_launches: settings.capture.as_ref().map_or(0, |capture| capture.launches),
            spent: Spent::new(),
            recorder: recorder.clone(),
            architecture: hardware::DeviceModel::load(&settings.gpu).map_err(|error| error.to_string())?.sm_version(),
            mode: settings.mode,
            pads: settings.mode == Mode::Check || settings.capture.as_ref().is_some_and(|capture| capture.is_kept),
            open_graphs: AtomicU32::new(0),
            graph_gap: Once::new(),
            unrecorded_launches: AtomicU64::new(0),
        })
    }

    pub fn entering(&'static self, mut call: DriverCall<'_>) {
        match call.function.kind {
            FunctionKind::Launch | FunctionKind::LaunchCooperative | FunctionKind::LaunchEx => {
                let is_spent = call.kernel().is_some_and(|kernel| self.spent.contains(kernel));
                *call.note = is_spent.into();
                if !is_spent {
                    LAUNCH.set(self.try_to_capture(&mut call).map(ManuallyDrop::new));
                }
            }
            FunctionKind::LaunchGraph => self.entering_graph(&mut call),
            FunctionKind::DestroyGraph | FunctionKind::ChangeGraph => {
                // SAFETY: it is these functions' first argument.
                lock(&self.graphs).forget(unsafe { *call.arguments() })
            }
            // SAFETY: as above.
            FunctionKind::DestroyLink => compiled::drop_link(unsafe { *call.arguments() }),
            FunctionKind::BeginGraph => {
                let _after_any_capture = lock(&self.capturing);
                self.open_graphs.fetch_add(1, Relaxed);
            }
            // Once the driver has the address back, another thread may get it.
            // SAFETY: it is these functions' first argument.
            FunctionKind::Free => lock(&self.allocations).free(unsafe { *call.arguments() }),
            // SAFETY: as above.
            FunctionKind::Forget => lock(&self.allocations).forget(unsafe { *call.arguments() }),
            FunctionKind::Allocate | FunctionKind::AllocateManaged | FunctionKind::AllocatePinned => {
                // SAFETY: those are these functions' first arguments.
                let bytes = &mut unsafe { call.arguments::<Allocating>() }.bytes;
                let asked = *bytes;
                if self.pads && asked > 0 {
                    *bytes = asked.saturating_add(lock(&self.allocations).padding());
                }
                *call.note = asked;
            }
            FunctionKind::ReplaceAddress => {
                // SAFETY: those are its arguments, and the driver is about to read the map.
                let old = unsafe { call.arguments::<Replacing>().map.as_ref() };
                OLD_MAP.set(old.and_then(|bytes| lock(&self.tensor_maps).get(bytes)));
            }
            _ => {}
        }
    }

    pub fn leaving(&'static self, call: DriverCall<'_>, status: DriverStatus) {
        let is_spent = call.kernel().is_some() && *call.note != 0;
        if !is_spent || self.is_recording_a_graph() {
            self.follow(call, status);
        } else if status.ok().is_some() {
            self.count_launches(1);
        }
    }

    fn follow(&'static self, mut call: DriverCall<'_>, status: DriverStatus) {
        let kind = call.function.kind;
        let pending = LAUNCH.take().map(ManuallyDrop::into_inner);
        if kind == FunctionKind::LaunchGraph {
            self.leaving_graph();
        }
        // An end counts even if it fails.
        if kind == FunctionKind::EndGraph || (kind == FunctionKind::BeginGraph && status.ok().is_none()) {
            _ = self.open_graphs.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        }
        if status.ok().is_none() {
            return;
        }
        // SAFETY: each function's arguments are read as its own. It has succeeded, so their pointers are good.
        unsafe {
            match kind {
                FunctionKind::Launch | FunctionKind::LaunchCooperative | FunctionKind::LaunchEx => {
                    if !self.is_recorded(&mut call) {
                        self.launched(pending);
                    }
                }
                FunctionKind::LaunchGraph
                | FunctionKind::BeginGraph
                | FunctionKind::EndGraph
                | FunctionKind::ChangeGraph
                | FunctionKind::DestroyGraph => {}
                FunctionKind::Free | FunctionKind::Forget | FunctionKind::DestroyLink => {}
                FunctionKind::InstantiateGraph => {
                    let Instantiating { executable, graph } = *call.arguments();
                    lock(&self.graphs).follow(&self.driver, *executable, graph);
                }
                FunctionKind::UpdateGraph => {
                    let [executable, graph] = *call.arguments();
                    lock(&self.graphs).follow(&self.driver, executable, graph);
                }
                FunctionKind::SetKernelOfGraph => lock(&self.graphs).set_kernel(call.arguments()),
                FunctionKind::AddToLink => {
                    let Linking { link, source, bytes, .. } = *call.arguments();
                    let image = std::slice::from_raw_parts(source.cast(), bytes);
                    compiled::add_to_link(link, CapturedImage::of(image, None, self.architecture));
                }
                FunctionKind::AddFileToLink => {
                    let Linking { link, source, .. } = *call.arguments();
                    compiled::add_to_link(link, self.image(source, true));
                }
                FunctionKind::CompleteLink => {
                    let CompletingLink { link, cubin } = *call.arguments();
                    compiled::complete_link(link, cubin_at(*cubin).unwrap_or_default());
                }
                FunctionKind::LoadModule
                | FunctionKind::LoadModuleFile
                | FunctionKind::LoadLibrary
                | FunctionKind::LoadLibraryFile => self.loaded(kind, call.arguments()),
                FunctionKind::Unload => lock(&self.code).unloaded(*call.arguments::<DriverHandle>()),
                FunctionKind::Allocate => self.allocated(&mut call, SavedMemory::Device),
                FunctionKind::AllocateManaged => self.allocated(&mut call, SavedMemory::Managed),
                FunctionKind::AllocatePinned => self.allocated(&mut call, SavedMemory::Pinned),
                FunctionKind::AllocateRows => {
                    let AllocatingRows { address, pitch, width, rows } = *call.arguments();
                    let mut allocation =
                        Allocation::new(*address, *pitch * rows, SavedMemory::Device, self.stacks.native());
                    allocation.buffer.rows = Some(SavedRows { width, pitch: *pitch });
                    self.add(allocation);
                }
                FunctionKind::Register | FunctionKind::Map => {
                    let [address, bytes] = *call.arguments::<[u64; 2]>();
                    let is_mapping = kind == FunctionKind::Map;
                    let memory = if is_mapping { SavedMemory::Device } else { SavedMemory::Pinned };
                    self.add(Allocation {
                        is_mapping,
                        ..Allocation::new(address, bytes, memory, self.stacks.native())
                    });
                }
                FunctionKind::EncodeTiled | FunctionKind::EncodeIm2col => lock(&self.tensor_maps).encoded(&mut call),
                FunctionKind::ReplaceAddress => {
                    let Replacing { map, address } = *call.arguments();
                    if let Some(old) = OLD_MAP.take() {
                        lock(&self.tensor_maps).add(*map, TensorMap { address, ..old });
                    }
                }
            }
        }
    }

    fn try_to_capture(&'static self, call: &mut DriverCall<'_>) -> Option<PendingLaunch> {
        if self.is_recorded(call) {
            return None;
        }
        let launching = call.launching()?;
        let kernel = lock(&self.code).kernel(launching.kernel, call.symbol()?);
        if kernel.refusal.get().is_some() {
            self.spent.insert(launching.kernel);
        }
        // SAFETY: the call is under way.
        unsafe { self.capture(&launching, call.context, &kernel) }
    }

    /// Whether the launch only adds a node to a graph.
    fn is_recorded(&self, call: &mut DriverCall<'_>) -> bool {
        self.is_recording_a_graph() && call.launching().is_some_and(|it| self.driver.is_recording(it.stream))
    }

    /// None if no more launches of the kernel are captured. The report then says why.
    pub fn wanted_unit(&self, handle: DriverHandle, kernel: &Kernel) -> Option<Arc<CapturedUnit>> {
        if kernel.refusal.get().is_some() {
            return None;
        }
        let unit = match self.keeper.refusal(&kernel.symbol, &kernel.name) {
            Some(reason) => Err(reason),
            None => lock(&self.code).unit(&self.driver, handle, &kernel.symbol, self.architecture).ok_or(Gap::NoPtx),
        };
        unit.inspect_err(|&reason| self.keeper.leave_out(&kernel.name, *kernel.refusal.get_or_init(|| reason))).ok()
    }

    /// # Safety
    /// The launch's arguments must be those of this kernel, and still be in place.
    pub unsafe fn capture(
        &'static self,
        launching: &Launching,
        context: DriverHandle,
        kernel: &Kernel,
    ) -> Option<PendingLaunch> {
        let unit = self.wanted_unit(launching.kernel, kernel)?;
        // SAFETY: as the caller promises, and the unit is the kernel's.
        let pending = unsafe { self.begin(launching, context, kernel, &unit) };
        if let Err(Some(reason)) = pending {
            self.keeper.leave_out(&kernel.name, reason);
        }
        pending.ok()
    }

    pub fn launched(&'static self, pending: Option<PendingLaunch>) {
        let is_captured = pending.is_some_and(|pending| self.finish(pending));
        if !is_captured || self.mode == Mode::Run {
            self.count_launches(1);
        }
    }

    pub fn count_launches(&self, count: u64) {
        if self.unrecorded_launches.fetch_add(count, Relaxed) >= LAUNCH_BATCH {
            self.record_launches();
        }
    }

    pub fn record_launches(&self) {
        self.recorder.launched(false, self.unrecorded_launches.swap(0, Relaxed));
    }

    pub fn is_recording_a_graph(&self) -> bool {
        self.open_graphs.load(Relaxed) > 0
    }

    pub fn note_graph(&self) {
        self.graph_gap.call_once(|| self.recorder.unchecked(Unchecked::new(Gap::GraphLaunch)));
    }

    /// # Safety
    /// The call must have succeeded.
    unsafe fn loaded(&self, kind: FunctionKind, loading: &Loading) {
        let is_file = matches!(kind, FunctionKind::LoadModuleFile | FunctionKind::LoadLibraryFile);
        // SAFETY: the driver has read the source, and written the handle.
        let handle = unsafe { *loading.handle };
        // SAFETY: as above.
        let image = unsafe { self.image(loading.source, is_file) };
        self.spent.clear();
        let is_module = matches!(kind, FunctionKind::LoadModule | FunctionKind::LoadModuleFile);
        lock(&self.code).loaded(if is_module { CodeOwner::Module(handle) } else { CodeOwner::Library(handle) }, image);
    }

    /// # Safety
    /// The driver must have just read it.
    unsafe fn image(&self, source: *const c_char, is_file: bool) -> Option<CapturedImage> {
        // SAFETY: as the caller promises.
        unsafe {
            match is_file {
                true => CapturedImage::in_file(
                    OsStr::from_bytes(CStr::from_ptr(source).to_bytes()).as_ref(),
                    self.architecture,
                ),
                false => CapturedImage::at(source, self.architecture),
            }
        }
    }

    /// # Safety
    /// The call must have succeeded, and its arguments start as [`Allocating`].
    unsafe fn allocated(&self, call: &mut DriverCall<'_>, memory: SavedMemory) {
        // SAFETY: as the caller promises.
        let address = unsafe { *call.arguments::<Allocating>().address };
        if address != 0 {
            self.add(Allocation::new(address, *call.note, memory, self.stacks.native()));
        }
    }

    fn add(&self, allocation: Allocation) {
        lock(&self.allocations).add(allocation);
    }

    pub fn report_panic(&self) {
        self.recorder.stop(Stop::tool_error("internal error in the capture of launches").help("please report it"));
    }
}
