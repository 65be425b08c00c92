//! Listens to the host's side of a program, and puts launches, copies and migrations on one timeline.

mod annotations;
mod kernel;
mod objects;
mod routine;
mod transfers;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use gpu::sync::lock;
use gpu::{
    Allocation, Annotation, HostFault, HostObserver, HostThread, KernelSurvey, LaunchObserver, OperandUse, OperationId,
    Resume, Routine, Running, StreamId, StreamOperation, Work,
};
use hardware::DeviceModel;
use objects::Directory;
use report::{Costs, EventClock, Mode, Record, Recorder, Settings, SpanKind, Stop, TimelineSpan};
use rustc_hash::FxHashMap;

use crate::hints::transfer::SmallCopies;
use crate::launch::{LaunchLog, TraceBatch};
use crate::memory::Hierarchy;
use crate::ranges::Ranges;
use crate::timeline::{HardwareQueue, StreamClocks, TimedWork};

/// Each of the first operations is recorded at once, so that a crash loses nothing of a program of ordinary length.
/// Later ones are folded, and recorded this many at a time.
const OPERATIONS_PER_RECORD: u64 = 256;

/// Counts and models all that a platform does.
pub struct Profiler {
    device: Arc<DeviceModel>,
    /// None when the profiler only drives the model clock.
    recorder: Option<Arc<Recorder>>,
    has_clock: bool,
    state: Arc<Mutex<ProfilerState>>,
    threads: usize,
}

#[derive(Default)]
struct ProfilerState {
    directory: Directory,
    /// By device. A running launch takes its device's out.
    hierarchies: FxHashMap<u32, Hierarchy>,
    /// What the last launch has left for the next to use.
    batches: Vec<TraceBatch>,
    /// Of the launches that are under way.
    logs: Vec<Arc<Mutex<LaunchLog>>>,
    clocks: StreamClocks,
    streams: FxHashMap<StreamId, u32>,
    stream_names: FxHashMap<StreamId, Arc<str>>,
    ranges: Ranges,
    /// The thread that enqueued last. It waits in that call while a kernel's children run, so they are in its ranges.
    last_caller: Option<HostThread>,
    /// Launches and routines that have ended, until their operations finish.
    launches: FxHashMap<OperationId, TimedWork>,
    /// For those of them that waited for managed pages, how long.
    fault_seconds: FxHashMap<OperationId, f64>,
    copies: SmallCopies,
    costs: Costs,
    events: u64,
}

impl Profiler {
    /// A profiler for `warpglass profile` or for `--clock model`; none if the settings ask for neither.
    pub fn new(settings: &Settings, recorder: &Arc<Recorder>) -> Result<Option<Profiler>, Stop> {
        let reports = settings.mode == Mode::Profile;
        let has_clock = settings.clock == EventClock::Model;
        if !reports && !has_clock {
            return Ok(None);
        }
        let device = DeviceModel::load(&settings.gpu).map_err(|error| Stop::tool_error(error.to_string()))?;
        if has_clock && settings.kernel.is_some() {
            recorder.notice("on the model clock, a kernel that `--kernel` leaves out takes as long as an empty one");
        }
        let hierarchies = FxHashMap::from_iter([(0, Hierarchy::new(&device))]);
        let state = Arc::new(Mutex::new(ProfilerState { hierarchies, ..ProfilerState::default() }));
        let threads = settings.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Some(Profiler {
            device: Arc::new(device),
            recorder: reports.then(|| recorder.clone()),
            has_clock,
            state,
            threads,
        }))
    }

    fn state(&self) -> MutexGuard<'_, ProfilerState> {
        lock(&self.state)
    }

    /// The model of a launch lags behind it. So it catches up before anything else changes where memory is: a kernel
    /// may free some, or let the host and other work go on.
    fn settle(&self) {
        let logs = self.state().logs.clone();
        logs.iter().for_each(|log| lock(log).settle());
    }

    fn record_now_and_then(&self, state: &mut ProfilerState) {
        state.events += 1;
        if state.events < OPERATIONS_PER_RECORD || state.events.is_multiple_of(OPERATIONS_PER_RECORD) {
            self.record(state);
        }
    }

    fn record(&self, state: &mut ProfilerState) {
        let mut costs = std::mem::take(&mut state.costs);
        costs.timeline.nvtx = state.ranges.take();
        if let Some(recorder) = self.recorder.as_ref().filter(|_| !costs.is_empty()) {
            recorder.record(&Record::Costs(Box::new(costs)));
        }
    }

    /// What an operation asks of the device, and how the timeline shows it.
    fn job(&self, state: &mut ProfilerState, operation: &StreamOperation) -> Option<(TimedWork, SpanKind, String)> {
        Some(match &operation.task.work {
            Work::Launch(launch) => {
                // A kernel that `--kernel` leaves out is not modelled.
                let unobserved = TimedWork::new(
                    HardwareQueue::Compute(operation.device as u32),
                    self.device.timing.launch_us * 1e-6,
                );
                (
                    state.launches.remove(&operation.id).unwrap_or(unobserved),
                    SpanKind::Kernel,
                    launch.kernel.name().to_owned(),
                )
            }
            Work::Routine(_) => {
                (state.launches.remove(&operation.id)?, SpanKind::Library, operation.task.call.to_owned())
            }
            Work::Memcpy(copy) => self.copy(state, operation, copy),
            Work::Memset(fill) => self.fill(state, operation, fill),
            Work::Prefetch(prefetch) => self.prefetch(state, operation, prefetch)?,
            _ => return None,
        })
    }
}

impl HostObserver for Profiler {
    fn allocated(&self, allocation: &Arc<Allocation>) {
        self.state().directory.add(allocation);
    }

    fn freed(&self, allocation: &Arc<Allocation>) {
        self.settle();
        self.state().directory.remove(allocation);
    }

    fn enqueued(&self, operation: &StreamOperation) {
        let is_work = matches!(
            operation.task.work,
            Work::Launch(_) | Work::Routine(_) | Work::Memcpy(_) | Work::Memset(_) | Work::Prefetch(_)
        );
        let call_seconds = if is_work { self.device.timing.call_us * 1e-6 } else { 0.0 };
        let mut state = self.state();
        if operation.parent.is_some() {
            state.clocks.enqueue_on_device(operation.id.0);
        } else {
            state.clocks.enqueue(operation.id.0, call_seconds);
            state.last_caller = Some(HostThread::current());
        }
        if let Some(caller) = state.last_caller.filter(|_| is_work) {
            state.ranges.enqueued(operation.id, caller);
        }
    }

    fn started(&self, _: &StreamOperation) {
        self.settle();
    }

    fn children_finished(&self, parent: OperationId, children: &[OperationId]) {
        self.state().clocks.prolong(parent.0, children.iter().map(|child| child.0));
    }

    fn finished(&self, operation: &StreamOperation) {
        let state = &mut *self.state();
        let work = self.job(state, operation);
        let job = work.as_ref().map(|&(job, ..)| job).unwrap_or_default();
        let (start, end) = state.clocks.schedule(operation.id.0, operation.after.iter().map(|id| id.0), job);
        // The host stages pageable memory itself, so even an asynchronous call holds it up.
        if matches!(&operation.task.work, Work::Memcpy(copy) if transfers::is_pageable(copy)) {
            state.clocks.wait_for(operation.id.0);
        }
        state.ranges.scheduled(operation.id, work.is_some().then_some(start..end));
        if let Some((_, kind, name)) = work {
            // A kernel may have thousands of streams, so its children are shown in the host's stream.
            let shown = operation.parent.as_ref().map_or(operation.stream, |parent| parent.lineage.stream);
            let next = state.streams.len() as u32;
            let stream = Some(*state.streams.entry(shown).or_insert(next));
            state.pass_on_name(shown);
            let device = operation.device as u32;
            let fault_seconds = state.fault_seconds.remove(&operation.id).unwrap_or(0.0);
            state.costs.timeline.push(TimelineSpan { kind, name, device, stream, start, end, fault_seconds });
            self.record_now_and_then(state);
        }
    }

    fn routine_ran(&self, operation: &StreamOperation, routine: &Routine, uses: &[OperandUse], _: bool) {
        self.estimate_routine(operation, routine, uses);
    }

    fn waited(&self, _: HostThread, operations: &[OperationId]) {
        let mut state = self.state();
        operations.iter().for_each(|operation| state.clocks.wait_for(operation.0));
    }

    fn advised(&self, allocation: &Arc<Allocation>, addresses: Range<u64>, advice: gpu::Advice) {
        self.settle();
        self.state().directory.advise(allocation, addresses, advice);
    }

    fn annotated(&self, annotation: &Annotation) {
        let state = &mut *self.state();
        state.annotate(annotation);
        self.record_now_and_then(state);
    }

    fn exiting(&self, _: &[Arc<Allocation>], _: bool) {
        let state = &mut *self.state();
        state.ranges.close_all(state.clocks.host());
        self.record(state);
    }

    fn host_fault(&self, fault: &HostFault<'_>) -> Resume {
        self.settle();
        if fault.allocation.kind.is_managed() && self.serve_host_fault(fault) { Resume::Freely } else { Resume::No }
    }

    fn elapsed(&self, start: OperationId, end: OperationId) -> Option<f64> {
        let state = self.state();
        self.has_clock.then(|| state.clocks.time(end.0) - state.clocks.time(start.0))
    }

    fn survey(&self, _: &gpu::Kernel, code: &ir::Kernel) -> KernelSurvey {
        self.plan(code)
    }

    fn launch<'a>(&'a self, running: &'a Running<'a>) -> Option<Box<dyn LaunchObserver + 'a>> {
        Some(Box::new(self.observe(running)?))
    }
}
