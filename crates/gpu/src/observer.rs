//! What `check` and `profile` hear of the host's side of a program.
//!
//! With an observer a platform runs one operation at a time, in the order of enqueueing, and the call that enqueues
//! it returns only when it is done. So a program with one host thread gives the same events in every run, and
//! `enqueued`, `started` and `finished` follow each other at once. The exceptions are a kernel that waits for the host
//! or for another stream, and a callback that blocks: later calls then go ahead, and two launches may be under way
//! together, though never executing at the same moment.
//!
//! That is how things happen to run. What CUDA *promises* is in [`StreamOperation::after`] and [`HostObserver::waited`].

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use engine::Failure;

use crate::{
    Advice, Allocation, Annotation, CallKind, Error, HostBuffer, HostFault, HostSite, HostThread, Kernel, Module,
    OperandUse, OperationId, PoolChange, Resume, Routine, Running, Snapshot, StreamOperation, VirtualMapping,
    Withdrawal,
};

/// Methods are called from any thread and must not call the platform. `allocated` and `freed` also come in the middle
/// of a launch, for the device heap, so a [`LaunchObserver`] must not keep their lock between its events.
#[allow(unused_variables)]
pub trait HostObserver: Send + Sync {
    /// Comes before any use. Variables come when their module is first needed on a device, with their values set.
    fn allocated(&self, allocation: &Arc<Allocation>) {}

    /// Stream-ordered memory is freed between `started` and `finished` of its [`crate::Work::Free`].
    fn freed(&self, allocation: &Arc<Allocation>) {}

    /// Comes after `allocated`, if it is known where the registered range starts.
    fn registered(&self, call: &'static str, allocation: &Arc<Allocation>, buffer: &Arc<HostBuffer>) {}

    /// The object is about to go. Work that needs it must have been waited for, perhaps by this very call.
    fn destroying(&self, destruction: &Destruction<'_>) {}

    /// Whether to hear, by `waited`, of the waits that a GPU's driver makes and CUDA does not promise, as in `cudaFree`.
    fn counts_implicit_waits(&self) -> bool {
        true
    }

    fn mapped(&self, mapping: &VirtualMapping) {}

    /// It does not wait for the work that is queued. When memory is unmapped, this comes first.
    fn withdrawn(&self, withdrawal: &Withdrawal<'_>) {}

    fn unmapped(&self, mapping: &VirtualMapping) {}

    /// In the order of the ids. A graph's operations are enqueued at each launch, not when they are captured.
    fn enqueued(&self, operation: &StreamOperation) {}

    /// Before its effect. Once a kernel has failed, the operations that follow are dropped and never start.
    fn started(&self, operation: &StreamOperation) {}

    /// The operations that a kernel has enqueued are announced and run after this.
    fn finished(&self, operation: &StreamOperation) {}

    /// They have finished, with all their own. What follows the parent, or waits for it, does so for them too.
    fn children_finished(&self, parent: OperationId, children: &[OperationId]) {}

    /// Comes before `finished`, with the operands in the order of their use. If the routine is not complete, it has met
    /// one that it could not reach, and the platform makes that finding.
    fn routine_ran(&self, operation: &StreamOperation, routine: &Routine, uses: &[OperandUse], is_complete: bool) {}

    /// The parts of these addresses that hold no value, if the observer keeps track of that.
    fn uninitialised(&self, allocation: &Allocation, addresses: Range<u64>) -> Vec<Range<u64>> {
        Vec::new()
    }

    /// An operator that has just written these runs of addresses put no value there.
    fn left_uninitialised(&self, allocation: &Allocation, runs: &[Range<u64>]) {}

    /// A host thread has learnt, by waiting or by asking, that these operations and all before them have finished.
    fn waited(&self, thread: HostThread, operations: &[OperationId]) {}

    fn advised(&self, allocation: &Arc<Allocation>, addresses: Range<u64>, advice: Advice) {}

    fn annotated(&self, annotation: &Annotation) {}

    /// The program has described its own memory pool, by the `call` at this site.
    fn pool_changed(&self, call: &'static str, site: &HostSite, change: &PoolChange) {}

    /// The platform has made the finding already: for any call under `check`, and otherwise for launches.
    fn failed(&self, call: CallKind, error: &Error) {}

    /// The last event, unless a signal ends the program. `live` was never freed, and is in the order of allocation.
    /// `orderly` is false after a sticky error or a timeout, when leaks mean nothing.
    fn exiting(&self, live: &[Arc<Allocation>], orderly: bool) {}

    /// The host touched a page that [`Allocation::protect`] forbids, or is about to make a system call on memory that
    /// could be protected. Lift the protection to let the access happen. This runs on the thread that makes the
    /// access, mostly in a signal handler.
    fn host_fault(&self, fault: &HostFault<'_>) -> Resume {
        Resume::No
    }

    /// See [`Resume::ForOneInstruction`]. This runs on the same thread.
    fn host_stepped(&self) {}

    /// The host followed a pointer into device or freed memory. The platform has made the finding, and under `check`
    /// lets the host go on with a copy of the page.
    fn host_strayed(&self, allocation: &Arc<Allocation>) {}

    /// The seconds between two finished [`crate::Work::RecordEvent`] operations. `None` leaves it to the wall clock.
    fn elapsed(&self, start: OperationId, end: OperationId) -> Option<f64> {
        None
    }

    /// The unused bytes to leave before each `__shared__` variable.
    fn shared_gap(&self) -> u32 {
        0
    }

    /// Whether to hear even of the accesses to a thread's local variables that cannot be wrong.
    fn needs_every_access(&self) -> bool {
        true
    }

    /// Rewrites a kernel that would be observed, once, while it is still as the compiler wrote it. This may come at any
    /// time, and for a kernel that is never launched, so it must change nothing else.
    fn prepare(&self, kernel: &Kernel, code: &mut ir::Kernel) {}

    /// Looks at a kernel after inlining and folding. Like `prepare`, it must change nothing.
    fn survey(&self, kernel: &Kernel, code: &ir::Kernel) -> KernelSurvey {
        KernelSurvey::default()
    }

    /// Rewrites a kernel after inlining and folding, at the first launch that needs it.
    fn instrument(&self, kernel: &Kernel, code: &mut ir::Kernel) -> Instrumented {
        Instrumented::default()
    }

    /// May try a launch on all cores first. Gives the outcome of an attempt that stands, and must restore any other.
    fn attempt(&self, running: &Running<'_>, snapshot: &Snapshot<'_>) -> Option<Result<u64, Failure>> {
        None
    }

    /// Comes between `started` and `finished` of each launch whose kernel [`Kernel::is_observed`], if no attempt stands.
    fn launch<'a>(&'a self, running: &'a Running<'a>) -> Option<Box<dyn LaunchObserver + 'a>> {
        None
    }
}

pub struct Destruction<'a> {
    pub call: &'static str,
    pub site: HostSite,
    pub object: Doomed<'a>,
}

#[derive(Clone, Copy)]
pub enum Doomed<'a> {
    Memory(&'a Arc<Allocation>),
    Texture(u64),
    Surface(u64),
    Module(&'a Module),
}

#[derive(Default)]
pub struct KernelSurvey {
    /// The kernel keeps it, for [`Running::survey`].
    pub plan: Option<Box<dyn Any + Send + Sync>>,
    /// How the plain code will first be run, if it will. It is prepared for that ahead of its launch.
    pub first: Option<engine::Schedule>,
    /// What to run in place of the plain code. [`HostObserver::instrument`] still starts from that.
    pub amended: Option<ir::Kernel>,
}

#[derive(Default)]
pub struct Instrumented {
    /// The kernel keeps it, for [`Running::plan`]. Without one, the code counts as unchanged.
    pub plan: Option<Box<dyn Any + Send + Sync>>,
}

/// Listens to the inside of one launch.
pub trait LaunchObserver: engine::Observer {
    /// Comes before `end`, and is the time for a [`Running::rerun`].
    fn review(&self, _: &engine::Launch<'_>, _: Option<&Failure>) {}

    /// True if it has made a finding of the failure, so that the platform need not.
    fn end(self: Box<Self>, failure: Option<&Failure>) -> bool;
}
