//! A launch while it runs: the device as the engine sees it, and the launch as an observer sees it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use engine::{Dim, Region, RegionKind, RuntimeReply, Thread, Trail, Waiting};
use ir::{SiteId, Sites};
use report::terminal::ProgressLine;
use report::text::{counted, dimensions};
use report::{Finding, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use super::waiting::Waits;
use super::{Debugger, KeptLaunch};
use crate::memory::{HEAP_GRAIN, Storage};
use crate::nested::{Child, DeviceRuntime};
use crate::platform::{SharedPlatform, no_thread};
use crate::queue::Turn;
use crate::sync::{into_inner, lock, read};
use crate::{
    Allocation, AllocationRequest, Code, Error, HostObserver, HostSite, Launch, MemoryKind, Reach, Snapshot,
    StreamOperation,
};

/// What the device clock advances by between two launches.
const LAUNCH_CYCLES: u64 = 4000;
/// A size and a barrier counter, with room to spare.
const GRID_WORKSPACE_BYTES: u64 = 256;

pub struct Running<'a> {
    pub operation: &'a StreamOperation,
    pub launch: &'a Arc<Launch>,
    pub(crate) shared: &'a Arc<SharedPlatform>,
    turn: &'a Turn,
    /// On a terminal: the progress line, and the warp instructions to show on it.
    progress: Option<Mutex<(ProgressLine, u64)>>,
    waits: Mutex<Waits>,
    /// The engine uses regions until the launch ends, whatever is freed meanwhile. By the address of their bytes.
    held: Mutex<FxHashMap<usize, Arc<Storage>>>,
    /// Heap blocks that the launch has freed, by capacity. They are held, so its next blocks had better use them.
    recyclable: Mutex<FxHashMap<u64, Vec<Arc<Storage>>>>,
    /// The texture and surface objects that it has used, under an observer.
    textures: Mutex<FxHashSet<u64>>,
    pub(crate) refused_free: Mutex<Option<Error>>,
    pub(crate) runtime: Mutex<DeviceRuntime>,
    /// Of the lines that have allocated, freed or launched. Each block of the heap keeps two.
    calling_sites: Mutex<FxHashMap<SiteId, HostSite>>,
    /// Under a debugger.
    kept: OnceLock<Arc<KeptLaunch>>,
}

impl SharedPlatform {
    /// Gives the work that the kernel has enqueued.
    pub(crate) fn run_launch(
        self: &Arc<SharedPlatform>,
        operation: &StreamOperation,
        launch: &Arc<Launch>,
        turn: &Turn,
    ) -> Vec<Child> {
        let progress = ProgressLine::start().map(|line| Mutex::new((line, 0)));
        let running = Running {
            operation,
            launch,
            shared: self,
            turn,
            progress,
            waits: Mutex::default(),
            held: Mutex::default(),
            recyclable: Mutex::default(),
            textures: Mutex::default(),
            refused_free: Mutex::default(),
            runtime: Mutex::default(),
            calling_sites: Mutex::default(),
            kept: OnceLock::new(),
        };
        if let Some(keeper) = &self.keeper {
            running.save(keeper);
        }
        self.print_ir_if_asked(&launch.kernel);
        if launch.shape.cooperative {
            running.run_with_workspace();
        } else {
            running.run(0);
        }
        into_inner(running.runtime).end(self)
    }
}

impl Running<'_> {
    fn run_with_workspace(&self) {
        let request = AllocationRequest::new(MemoryKind::Internal, GRID_WORKSPACE_BYTES);
        match self.shared.allocate(request, self.launch.device, HostSite::default()) {
            Ok(workspace) => {
                self.run(workspace.allocation.address);
                self.shared.release(&workspace.allocation, &HostSite::default());
            }
            Err(_) => self.shared.devices[self.launch.device].fail(Code::LaunchFailure),
        }
    }

    fn run(&self, grid_workspace: u64) {
        let launch = self.launch;
        let model = &self.shared.model;
        let clock = &self.shared.devices[self.launch.device].cycle;
        let plan = engine::Launch {
            grid: launch.shape.grid,
            block: launch.shape.block,
            cluster: launch.cluster.unwrap_or([1; 3]),
            is_explicit_cluster: launch.cluster.is_some(),
            most_blocks: launch.blocks_to_run(self.shared.settings.blocks.filter(|_| self.operation.parent.is_none())),
            dynamic_shared_bytes: launch.shape.dynamic_shared_bytes as u32,
            parameters: &launch.parameters,
            globals: &launch.instance.addresses,
            cpu_threads: if self.may_enqueue() { 1 } else { self.shared.cpu_threads },
            resident_blocks: launch.resident_blocks,
            sm_count: model.sms,
            warps_per_sm: model.warps_per_sm(),
            // Frames in PTX are not those of machine code, so the program's stack limit would not mean the same.
            stack_bytes: hardware::MAX_LOCAL_PER_THREAD,
            grid_id: self.operation.id.0 + 1,
            grid_workspace,
            clock_mhz: model.clock_mhz,
            start_cycle: clock.fetch_add(LAUNCH_CYCLES, Relaxed) + LAUNCH_CYCLES,
        };
        if let Some(debugger) = self.shared.debugger.get().filter(|_| launch.kernel.is_observed()) {
            debugger.launching(self.kept.get_or_init(|| Arc::new(KeptLaunch::new(self, launch, &plan))));
        }
        let host_observer = self.shared.observer.as_deref().filter(|_| launch.kernel.is_observed());
        // A budget would be charged for attempts that are undone.
        let may_attempt = self.shared.settings.max_instructions.is_none() && !self.may_enqueue();
        let attempt = |observer: &dyn HostObserver| observer.attempt(self, &Snapshot::take(self, &plan));
        let attempted = host_observer.filter(|_| may_attempt).and_then(attempt);
        let mut observer = host_observer.filter(|_| attempted.is_none()).and_then(|observer| observer.launch(self));
        let outcome = attempted.unwrap_or_else(|| {
            let observer = observer.as_mut().map(|observer| &mut **observer as &mut dyn engine::Observer);
            self.instrumented().run(&plan, self, observer)
        });
        if let Some(observer) = &observer {
            observer.review(&plan, outcome.as_ref().err());
        }
        if let Some(progress) = &self.progress {
            lock(progress).0.erase();
        }
        if let Some(cause) = self.turn.starvation() {
            self.shared.stop(no_thread(cause).note(format!("{} waits for work that needs it", self.context())));
            self.shared.devices[launch.device].fail(Code::LaunchFailure);
        }
        let is_reported = observer.is_some_and(|observer| observer.end(outcome.as_ref().err()));
        match outcome {
            Ok(cycles) => _ = clock.fetch_add(cycles, Relaxed),
            Err(failure) => self.fail(&failure, is_reported),
        }
        if let Some((debugger, kept)) = self.debugger() {
            debugger.launched(kept);
        }
    }

    fn debugger(&self) -> Option<(&dyn Debugger, &Arc<KeptLaunch>)> {
        Some((&**self.shared.debugger.get()?, self.kept.get()?))
    }

    pub fn model(&self) -> &hardware::DeviceModel {
        &self.shared.model
    }

    /// The code that runs, after [`crate::HostObserver::instrument`].
    pub fn code(&self) -> &ir::Kernel {
        self.instrumented().ir()
    }

    /// The same, ready to launch.
    pub fn instrumented(&self) -> &engine::Kernel {
        self.shared.code(&self.launch.kernel)
    }

    /// What [`crate::HostObserver::instrument`] has worked out for the kernel.
    pub fn plan<Plan: 'static>(&self) -> Option<&Plan> {
        self.instrumented();
        self.launch.kernel.plan()?.downcast_ref()
    }

    /// The code without instruments, other than those of [`crate::KernelSurvey::amended`].
    pub fn plain(&self) -> &engine::Kernel {
        self.shared.plain(&self.launch.kernel)
    }

    /// What [`crate::HostObserver::survey`] has worked out for the kernel.
    pub fn survey<Plan: 'static>(&self) -> Option<&Plan> {
        self.shared.lowered(&self.launch.kernel).survey.plan.as_ref()?.downcast_ref()
    }

    /// Whether the kernel has code that launches, copies or fills.
    pub fn may_enqueue(&self) -> bool {
        self.shared.lowered(&self.launch.kernel).enqueues
    }

    pub fn shared_layout(&self) -> ir::SharedLayout {
        self.plain().shared_layout(self.launch.shape.dynamic_shared_bytes as u32)
    }

    pub fn sites(&self) -> &Sites {
        &self.code().sites
    }

    /// Of a `__device__`, `__constant__` or `__managed__` variable.
    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        let id = self.launch.kernel.module().program().find_global(symbol)?;
        self.launch.instance.addresses.get(id.index()).copied()
    }

    /// The line to show for a site of the kernel.
    pub fn location(&self, site: SiteId) -> Option<Location> {
        crate::device_location(self.sites(), site)
    }

    /// Puts the launching line first if the guilty one is a library's, as in Thrust's own kernels.
    pub fn on_users_line(&self, mut finding: Finding) -> Finding {
        if finding.locations.first().is_some_and(|guilty| self.sites().is_library_file(&guilty.file)) {
            finding.locations.splice(..0, self.operation.task.site.labelled("in a library's kernel, launched here"));
        }
        finding
    }

    /// For [`report::Finding::context`]: "kernel sum<<<(4,1,1), (256,1,1)>>>, launched at sum.cu:31".
    pub fn context(&self) -> String {
        let site = &self.operation.task.site;
        let own = match (site.location(), self.launch.tensors.as_ref().and_then(|_| site.python_caller())) {
            (Some(line), Some(caller)) => format!("kernel {}, launched at {line}, called from {caller}", self.launch),
            (Some(line), None) => format!("kernel {}, launched at {line}", self.launch),
            (None, _) => format!("kernel {}", self.launch),
        };
        match &self.operation.parent {
            Some(parent) => format!("{own} by {}", parent.lineage),
            None => own,
        }
    }

    /// The same, with the line of the launch as data.
    pub fn placed_context(&self) -> report::FindingContext {
        report::FindingContext { text: self.context(), launched_at: self.operation.task.site.location() }
    }

    /// "thread (3,0,0) of block (0,0,0)"
    pub fn thread(&self, thread: Thread) -> String {
        let [block, thread] = self.coordinates(thread).map(dimensions);
        format!("thread {thread} of block {block}")
    }

    /// Of the block, then of the thread.
    pub(crate) fn coordinates(&self, thread: Thread) -> [Dim; 2] {
        let shape = self.launch.shape;
        [engine::coordinates(thread.block, shape.grid), engine::coordinates(thread.thread.into(), shape.block)]
    }

    /// The allocation that a pointer with this value most likely came from, and whether it is still live.
    pub fn nearest(&self, address: u64) -> Option<(Arc<Allocation>, bool)> {
        read(&self.shared.memory).nearest(address).map(|entry| (entry.allocation.clone(), entry.live))
    }

    /// Whether this device's kernels may use the allocation, as far as peer access goes.
    pub fn may_reach(&self, allocation: &Allocation) -> bool {
        self.shared.may_reach(self.launch.device, allocation)
    }

    /// What the kernel may use of the allocation, around `address`.
    pub fn reach(&self, allocation: &Allocation, address: u64) -> Option<Reach> {
        self.shared.reach(self.launch.device, allocation, address)
    }

    /// Whether the launch has let the host go on before its end.
    pub fn has_given_way(&self) -> bool {
        self.turn.has_paused()
    }

    /// The handles of the texture and surface objects that it has used so far.
    pub fn textures_used(&self) -> Vec<u64> {
        lock(&self.textures).iter().copied().collect()
    }

    /// The time that other host threads were given to end its deadlock, if it had to rest on that.
    pub(crate) fn grace(&self) -> Option<Duration> {
        lock(&self.waits).deadlock?.grace
    }

    pub(super) fn must_stop(&self) -> bool {
        self.shared.queue.is_stopping() || self.turn.starvation().is_some()
    }

    pub(super) fn show_progress(&self, instructions: u64) {
        if let Some((debugger, kept)) = self.debugger() {
            return debugger.proceeding(kept, instructions);
        }
        let Some(progress) = &self.progress else { return };
        let (line, total) = &mut *lock(progress);
        *total += instructions;
        // A host that is not waiting may be writing to the same terminal.
        if line.is_due() && self.shared.queue.host_is_waiting() {
            line.show(&format!("kernel {}: {}", self.launch, counted(*total, "warp instruction")));
        }
    }

    /// Frees a block of the device heap, for the function with this name.
    pub(crate) fn free_block(&self, pointer: u64, name: &str, trail: &Trail) -> crate::Result<()> {
        // The lock makes the test and the release one step, so that of two racing frees one fails.
        let mut recyclable = lock(&self.recyclable);
        let backed = self.shared.to_free(pointer, name, |kind| kind == MemoryKind::Heap)?;
        self.shared.release(&backed.allocation, &self.site_of(trail));
        recyclable.entry(backed.allocation.capacity).or_default().push(backed.storage);
        Ok(())
    }

    pub(crate) fn site_of(&self, trail: &Trail) -> HostSite {
        let site = trail.user_site(self.sites());
        let describe = || self.location(site).map(HostSite::at).unwrap_or_default();
        lock(&self.calling_sites).entry(site).or_insert_with(describe).clone()
    }
}

impl engine::DeviceServices for Running<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        if let Some(kept) = self.kept.get() {
            kept.original(address);
        }
        let backed = read(&self.shared.memory).at(address).filter(|entry| entry.live)?.backed()?;
        let allocation = &*backed.allocation;
        let Reach { addresses, is_writable } = self.reach(allocation, address)?;
        let kind = match allocation.kind {
            _ if !is_writable => RegionKind::Constant,
            kind if kind.is_host_visible() => RegionKind::HostVisible,
            _ => RegionKind::Global,
        };
        let length = addresses.end - addresses.start + (allocation.capacity - allocation.size);
        let bytes = backed.pointer(addresses.start);
        lock(&self.held).insert(backed.storage.bytes() as usize, backed.storage);
        // SAFETY: the storage has `capacity` bytes and is held until the launch ends. It is either at the allocation's
        // own address or, like that address, aligned to more than 16 bytes.
        Some(unsafe { Region::new(addresses.start, length, bytes, kind) })
    }

    fn texture(&self, handle: u64) -> Option<Arc<dyn engine::Texture>> {
        let texture = self.shared.texture(handle, self.launch.device, self.operation.root())?;
        if self.shared.observer.is_some() {
            lock(&self.textures).insert(handle);
        }
        if let Some(kept) = self.kept.get() {
            kept.texture(handle);
        }
        Some(texture)
    }

    fn print(&self, text: &[u8]) {
        self.shared.output.print(text);
    }

    fn allocate(&self, bytes: u64, _: Thread, trail: &Trail) -> u64 {
        let capacity = bytes.max(1).checked_next_multiple_of(HEAP_GRAIN);
        let recycled = capacity.and_then(|capacity| lock(&self.recyclable).get_mut(&capacity)?.pop());
        let request = AllocationRequest::new(MemoryKind::Heap, bytes);
        let Ok(backed) = self.shared.allocate_unannounced(recycled, request, self.launch.device, self.site_of(trail))
        else {
            return 0;
        };
        self.shared.observe(|observer| observer.allocated(&backed.allocation));
        backed.allocation.address
    }

    fn free(&self, pointer: u64, _: Thread, trail: &Trail) -> bool {
        let Err(error) = self.free_block(pointer, "free", trail) else { return true };
        lock(&self.refused_free).get_or_insert(error);
        false
    }

    fn call_runtime(
        &self,
        call: ir::RuntimeCall,
        arguments: &[u64],
        thread: Thread,
        trail: &Trail,
    ) -> Option<RuntimeReply> {
        Some(self.serve(call, arguments, thread, trail))
    }

    fn proceed(&self, instructions: u64) -> bool {
        self.show_progress(instructions);
        let shared = self.shared;
        if let Some(limit) = shared.settings.max_instructions
            && shared.instructions.fetch_add(instructions, Relaxed) + instructions > limit
        {
            return false;
        }
        !self.must_stop()
    }

    fn wait(&self, waiting: &Waiting) -> bool {
        self.must_stop() || lock(&self.waits).hear(waiting, self.shared, self.turn)
    }
}
