//! Listens to the host's side of a program: judges its copies, frees and waits, and has its launches watched.
//!
//! Calls that a GPU would refuse are not here. `gpu` has to decide on those anyway, and words them itself.

mod accesses;
mod attempt;
mod copies;
mod freed;
mod gather;
mod keeping;
mod leak;
mod mappings;
mod output;
mod padding;
pub mod parent;
mod pitch;
mod pools;
mod prologue;
mod routine;
pub mod sync;
#[cfg(test)]
pub mod tests;
mod watch;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use engine::Failure;
use gpu::sync::lock;
use gpu::{
    Allocation, CallKind, Destruction, Error, HostBuffer, HostFault, HostObserver, HostSite, HostThread,
    LaunchObserver, Memcpy, Mistake, OperandUse, OperationId, PoolChange, Resume, Routine, Running, Snapshot,
    StreamOperation, Task, TransferSpan, VirtualMapping, Withdrawal, Work,
};
use report::{EventClock, Finding, Gap, Recorder, Settings, Unchecked};

use crate::allowance::{Allowance, Allowances};
use crate::kernel::KernelChecker;
use crate::non_finite::watch::NonFiniteWatch;
use crate::screen::survey::ScreenSurvey;
use crate::screen::traced;
use keeping::SharedOriginals;
use mappings::AliasedMappings;
use output::Outputs;
pub use padding::Stores;
use sync::Synchronisation;
use watch::WatchedLaunch;

/// Checks all that a platform does.
pub struct Checker {
    recorder: Arc<Recorder>,
    kernels: KernelChecker,
    /// Signal handlers take this lock, so nothing may touch the program's memory while holding it.
    sync: Mutex<Synchronisation>,
    outputs: Mutex<Outputs>,
    mappings: Mutex<AliasedMappings>,
    originals: SharedOriginals,
    allowances: Allowances,
}

impl Checker {
    pub fn new(settings: &Settings, recorder: &Arc<Recorder>) -> Checker {
        if settings.clock == EventClock::Model {
            recorder.notice("`check` does not model time, so events measure the wall clock; `run` and `profile` can");
        }
        let allowances = Allowances::new(settings.strict);
        Checker {
            recorder: recorder.clone(),
            kernels: KernelChecker::new(recorder.clone(), settings.strict),
            sync: Mutex::new(Synchronisation::new(recorder.clone(), allowances)),
            outputs: Mutex::default(),
            mappings: Mutex::default(),
            originals: SharedOriginals::default(),
            allowances,
        }
    }

    fn note_what_the_code_hides(&self, running: &Running<'_>) {
        let kernel = &running.launch.kernel;
        if running.survey().is_some_and(|survey: &ScreenSurvey| survey.is_presumed_library) {
            self.recorder.unchecked(Unchecked::new(Gap::PresumedLibrary).in_kernel(kernel.name()));
        }
        // Triton has no build that is not optimised.
        if !kernel.ptx().debug && running.launch.language() == gpu::Language::Cuda {
            self.recorder.unchecked(Unchecked::new(Gap::Optimised).in_kernel(kernel.name()));
        }
    }

    /// Says whether there was anything to report.
    fn report(&self, finding: Option<Finding>) -> bool {
        let Some(finding) = finding else { return false };
        self.recorder.finding(finding);
        true
    }

    /// A copy that is not `in_order` has been reported, and may have run ahead of what writes its source.
    fn copied(&self, task: &Task, copy: &Memcpy, in_order: bool) {
        let objects = &self.kernels.objects;
        let Memcpy { source, destination, .. } = copy;
        let padding = pitch::check(task, destination, true).or_else(|| pitch::check(task, source, false));
        let is_misplaced = self.report(padding);
        if in_order && !is_misplaced {
            let unwritten = lock(&self.outputs).check(objects, copy, self.allowances);
            self.report(unwritten.map(|unwritten| unwritten.finding(task, self.recorder.audience())));
        }
        match (source.allocation(), destination.allocation()) {
            (Some(from), Some(to)) if in_order && !is_misplaced => {
                lock(&self.outputs).copied(from, to);
                for (read, written) in source.rows().zip(destination.rows()) {
                    let offsets = read.start - from.address..read.end - from.address;
                    objects.copy(from, offsets, to, written.start - to.address);
                }
            }
            _ => self.define(destination, is_misplaced),
        }
    }

    /// Data that `is_misplaced` has been reported, and the bytes that it missed should not be as well.
    fn define(&self, span: &TransferSpan, is_misplaced: bool) {
        let Some(allocation) = span.allocation() else { return };
        let define = |start, end| self.kernels.objects.define(allocation, start..end);
        match is_misplaced {
            true => define(0, allocation.size),
            false => span.rows().for_each(|row| define(row.start - allocation.address, row.end - allocation.address)),
        }
    }
}

impl HostObserver for Checker {
    fn allocated(&self, allocation: &Arc<Allocation>) {
        self.kernels.objects.allocated(allocation);
    }

    fn freed(&self, allocation: &Arc<Allocation>) {
        self.kernels.objects.freed(allocation);
        self.kernels.pools.freed(allocation);
        lock(&self.outputs).freed(allocation);
        lock(&self.mappings).freed(allocation);
        lock(&self.sync).freed(allocation);
    }

    fn registered(&self, call: &'static str, allocation: &Arc<Allocation>, buffer: &Arc<HostBuffer>) {
        if copies::is_meant(allocation, buffer) {
            self.report(copies::check_registration(call, allocation, buffer));
            lock(&self.sync).registered(allocation, buffer);
        }
    }

    fn destroying(&self, destruction: &Destruction<'_>) {
        lock(&self.sync).destroying(destruction);
    }

    fn counts_implicit_waits(&self) -> bool {
        self.allowances.has(Allowance::ImplicitWait)
    }

    fn mapped(&self, mapping: &VirtualMapping) {
        lock(&self.mappings).mapped(&self.kernels.objects, mapping);
    }

    fn withdrawn(&self, withdrawal: &Withdrawal<'_>) {
        lock(&self.sync).withdrawn(withdrawal);
    }

    fn unmapped(&self, mapping: &VirtualMapping) {
        lock(&self.mappings).unmapped(&self.kernels.objects, mapping);
    }

    fn enqueued(&self, operation: &StreamOperation) {
        if let Work::Memcpy(copy) = &operation.task.work {
            copies::check(operation, copy, self.allowances).into_iter().for_each(|it| _ = self.recorder.finding(it));
        }
        lock(&self.sync).enqueued(operation);
        self.kernels.pools.enqueued(operation.id);
    }

    fn started(&self, operation: &StreamOperation) {
        lock(&self.sync).started(operation);
        if lock(&self.mappings).allow_for_aliases(&self.kernels.objects) {
            self.recorder.unchecked(Unchecked::new(Gap::AliasedMemory));
        }
        // A kernel that `--kernel` leaves out may write anything, and others may run while it does.
        if let Work::Launch(launch) = &operation.task.work
            && !launch.kernel.is_observed()
        {
            let launched_at = operation.task.site.labelled("launched here");
            self.recorder.unchecked(Unchecked::new(Gap::KernelFilter).in_kernel(launch.kernel.name()).at(launched_at));
            self.kernels.objects.define_everything();
        }
    }

    fn finished(&self, operation: &StreamOperation) {
        let in_order = lock(&self.sync).finished(operation);
        let stray = freed::check(&self.kernels.objects, operation).or_else(|| self.transfer_in_pools(operation));
        let is_stray = self.report(stray);
        self.kernels.pools.finished(operation.id);
        match &operation.task.work {
            Work::Memcpy(copy) => self.copied(&operation.task, copy, in_order && !is_stray),
            Work::Memset(fill) => {
                let is_misplaced = self.report(pitch::check(&operation.task, &fill.destination, true));
                self.define(&fill.destination, is_misplaced);
            }
            // It may have allocated memory, too.
            Work::Launch(launch) if !launch.kernel.is_observed() => self.kernels.objects.define_everything(),
            _ => {}
        }
    }

    fn children_finished(&self, parent: OperationId, children: &[OperationId]) {
        lock(&self.sync).children_finished(parent, children);
    }

    fn routine_ran(&self, operation: &StreamOperation, _: &Routine, uses: &[OperandUse], is_complete: bool) {
        self.judge_routine(operation, uses, is_complete);
    }

    fn uninitialised(&self, allocation: &Allocation, addresses: Range<u64>) -> Vec<Range<u64>> {
        let start = allocation.address;
        let runs = self
            .kernels
            .objects
            .unset(allocation, addresses.start - start..(addresses.end - start).min(allocation.size));
        runs.into_iter().map(|run| start + run.start..start + run.end).collect()
    }

    fn left_uninitialised(&self, allocation: &Allocation, runs: &[Range<u64>]) {
        let start = allocation.address;
        self.kernels.objects.make_unwritten(allocation, runs.iter().map(|run| run.start - start..run.end - start));
    }

    fn waited(&self, _: HostThread, operations: &[OperationId]) {
        let mut sync = lock(&self.sync);
        sync.look_for_lost_buffers();
        sync.waited(operations);
    }

    fn pool_changed(&self, call: &'static str, site: &HostSite, change: &PoolChange) {
        let objection = self.kernels.pools.change(change, site, &self.kernels.objects).err();
        self.report(objection.map(|objection| objection.finding(call, site)));
    }

    /// What a refused launch or copy leaves unwritten follows from the refusal, and would bury it.
    fn failed(&self, call: CallKind, error: &Error) {
        if call.writes_memory() || error.mistake() == Mistake::Unsupported {
            if self.kernels.objects.has_unset() && error.mistake() != Mistake::Unsupported {
                self.recorder.unchecked(Unchecked::new(Gap::FailedCall));
            }
            self.kernels.objects.define_everything();
        }
    }

    fn exiting(&self, live: &[Arc<Allocation>], orderly: bool) {
        lock(&self.sync).end();
        if orderly {
            leak::findings(live).for_each(|finding| _ = self.recorder.finding(finding));
        }
    }

    fn host_fault(&self, fault: &HostFault<'_>) -> Resume {
        lock(&self.sync).host_fault(fault)
    }

    /// What the host meant to write is lost, which follows from the mistake and would bury it.
    fn host_strayed(&self, allocation: &Arc<Allocation>) {
        self.kernels.objects.define(allocation, 0..allocation.size);
    }

    fn host_stepped(&self) {
        lock(&self.sync).host_stepped();
    }

    fn shared_gap(&self) -> u32 {
        crate::kernel::SHARED_GAP
    }

    fn needs_every_access(&self) -> bool {
        false
    }

    fn prepare(&self, kernel: &gpu::Kernel, code: &mut ir::Kernel) {
        self.kernels.prepare(kernel, code);
    }

    fn survey(&self, _: &gpu::Kernel, code: &ir::Kernel) -> gpu::KernelSurvey {
        let watch = NonFiniteWatch::plan(code);
        let survey = ScreenSurvey::of(code, self.allowances, watch.is_some());
        let first = survey.traced.is_some().then_some(traced::SCHEDULE);
        // Only the traced screen runs the plain code.
        let amended = watch.filter(|_| first.is_some()).map(|watch| {
            let mut amended = code.clone();
            watch.add_to(&mut amended);
            amended
        });
        gpu::KernelSurvey { first, amended, plan: Some(Box::new(survey)) }
    }

    fn instrument(&self, kernel: &gpu::Kernel, code: &mut ir::Kernel) -> gpu::Instrumented {
        self.kernels.instrument(kernel, code)
    }

    fn attempt(&self, running: &Running<'_>, snapshot: &Snapshot<'_>) -> Option<Result<u64, Failure>> {
        self.note_what_the_code_hides(running);
        self.screen(running, snapshot)
    }

    fn launch<'a>(&'a self, running: &'a Running<'a>) -> Option<Box<dyn LaunchObserver + 'a>> {
        self.note_what_the_code_hides(running);
        Some(Box::new(WatchedLaunch::new(self, running, self.kernels.launch(running)?)))
    }
}
