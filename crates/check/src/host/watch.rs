//! Watches a launch for both halves of the checker: its inside, and the bytes by which it meets other work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{ClusterObserver, Failure, KernelEvent, Launch, Observer, Schedule};
use gpu::sync::{into_inner, lock};
use gpu::{LaunchObserver, Running};
use ir::{Async, SharedLayout, Space};
use report::{Gap, Unchecked};

use super::Checker;
use super::gather::Gatherer;
use super::keeping::Keeping;
use super::parent::ParentLog;
use super::prologue::LaunchPrologue;
use super::sync::LaunchTrigger;
use crate::kernel::{CheckedCluster, CheckedLaunch};
use crate::non_finite::Ended;
use crate::non_finite::watch::NonFiniteAlarm;
use crate::screen::survey::ScreenSurvey;

pub struct WatchedLaunch<'a> {
    checker: &'a Checker,
    running: &'a Running<'a>,
    inside: CheckedLaunch<'a>,
    gatherer: Mutex<Gatherer<'a>>,
    /// Only if it may start while other kernels run.
    prologue: Option<Mutex<LaunchPrologue<'a>>>,
    /// Only if it can launch kernels.
    log: Option<Mutex<ParentLog>>,
    /// A thread has let the next kernel start.
    has_triggered: AtomicBool,
    alarm: NonFiniteAlarm,
    /// Only if it may have to run again, for a value that is not finite.
    keeping: Option<Keeping<'a>>,
}

struct WatchedCluster<'l, 'a> {
    inside: CheckedCluster<'l>,
    launch: &'l WatchedLaunch<'a>,
}

impl<'a> WatchedLaunch<'a> {
    pub fn new(checker: &'a Checker, running: &'a Running<'a>, inside: CheckedLaunch<'a>) -> WatchedLaunch<'a> {
        let overlaps = !lock(&checker.sync).overlapped(running.operation).is_empty();
        let may_run_again = running.survey().is_some_and(|survey: &ScreenSurvey| survey.non_finite.is_some());
        WatchedLaunch {
            checker,
            running,
            inside,
            gatherer: Mutex::new(Gatherer::new(checker, running, running.sites())),
            prologue: overlaps.then(|| Mutex::new(LaunchPrologue::new(running))),
            log: running.may_enqueue().then(Mutex::default),
            has_triggered: AtomicBool::new(false),
            alarm: NonFiniteAlarm::default(),
            keeping: may_run_again.then(|| checker.originals.lend(running)).flatten(),
        }
    }
}

impl Observer for WatchedLaunch<'_> {
    fn begin(&mut self, _: &ir::Kernel, launch: &Launch<'_>, _: &SharedLayout) -> Schedule {
        self.inside.begin(launch)
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        Box::new(WatchedCluster { inside: CheckedCluster::new(&self.inside, blocks, seat), launch: self })
    }
}

impl LaunchObserver for WatchedLaunch<'_> {
    fn review(&self, launch: &Launch<'_>, failure: Option<&Failure>) {
        let Some(ScreenSurvey { non_finite: Some(non_finite), study, .. }) = self.running.survey() else { return };
        // What comes of a stray load or an unset value would only bury that finding.
        if matches!(failure, None | Some(Failure::Fault(_))) && self.inside.has_sound_values() {
            let ended = Ended {
                running: self.running,
                launch,
                schedule: study.schedule(),
                alarm: &self.alarm,
                originals: self.keeping.as_ref().map(Keeping::originals),
                has_failed: failure.is_some(),
            };
            non_finite.review(&ended, &self.checker.recorder);
        }
    }

    fn end(self: Box<Self>, failure: Option<&Failure>) -> bool {
        let WatchedLaunch { checker, running, .. } = *self;
        let operation = running.operation;
        let kernel = &running.launch.kernel;
        let mut handover = LaunchTrigger { is_triggered: self.has_triggered.into_inner(), overlapped: Vec::new() };
        if let Some(prologue) = self.prologue.map(into_inner) {
            if !prologue.holds_the_next_back() {
                handover.overlapped = lock(&checker.sync).overlapped(operation);
            }
            let waits = prologue.has_a_wait();
            let touches = prologue.touches();
            lock(&checker.sync).started_early(operation, kernel, touches, waits);
        }
        lock(&checker.sync).hands_over(operation.id, handover);
        into_inner(self.gatherer).finish();
        if let Some(log) = self.log.map(into_inner) {
            let is_full = log.is_full();
            if let Some(record) = log.finish(running) {
                lock(&checker.sync).families.add_parent(operation, record);
                if is_full {
                    checker.recorder.unchecked(Unchecked::new(Gap::LongParent).in_kernel(kernel.name()));
                }
            }
        }
        self.inside.end(failure)
    }
}

impl ClusterObserver for WatchedCluster<'_, '_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let launch = self.launch;
        if launch.alarm.hears(event) {
            return;
        }
        self.inside.hear(event);
        if let Some(keeping) = &launch.keeping {
            keeping.hear(event);
        }
        if let Some(prologue) = &launch.prologue {
            lock(prologue).hear(event, &mut self.inside.races);
        }
        if let Some(log) = &launch.log {
            lock(log).hear(event, &mut self.inside.races);
        }
        match event {
            KernelEvent::Requests { at, request, vetoed, .. } => {
                if matches!(request.space, Space::Global | Space::Constant) {
                    let mut gatherer = lock(&launch.gatherer);
                    gatherer.request(at, request, **vetoed);
                    while let Some(addresses) = gatherer.freed.pop() {
                        launch.inside.races.forget_freed(addresses);
                    }
                }
            }
            KernelEvent::RequestsTexels { at, request, .. } => lock(&launch.gatherer).texels(at, request),
            KernelEvent::OrdersAsync { op: Async::ReleaseDependents, .. } => launch.has_triggered.store(true, Relaxed),
            KernelEvent::Fences { at, fence } if fence.releases() => lock(&launch.gatherer).fence(at, fence.scope),
            KernelEvent::Transfers { at, transfer, vetoed: false } => lock(&launch.gatherer).transfer(at, transfer),
            KernelEvent::Transfers { .. }
            | KernelEvent::Fences { .. }
            | KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::Exits { .. }
            | KernelEvent::Enqueued { .. }
            | KernelEvent::BlockEnds { .. }
            | KernelEvent::Updated { .. }
            | KernelEvent::Multiplies { .. }
            | KernelEvent::OrdersAsync { .. }
            | KernelEvent::Arrives { .. }
            | KernelEvent::BarrierOpens { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::ArrivesInCluster { .. }
            | KernelEvent::ClusterBarrierOpens
            | KernelEvent::LeavesClusterBarrier { .. }
            | KernelEvent::Collects { .. }
            | KernelEvent::BlockIsStuck { .. }
            | KernelEvent::Hook { .. } => {}
        }
    }

    fn end(self: Box<Self>) {
        self.inside.end();
    }
}
