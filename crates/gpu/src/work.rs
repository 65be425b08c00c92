//! What a stream or a graph can be asked to do, and one such request once it is enqueued.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::memory::Backed;
use crate::queue::Operations;
use crate::{
    Allocation, Code, DeviceId, EventId, HostSite, Launch, Memcpy, Memset, OperationId, Parent, Prefetch, Return,
    Routine, StreamId,
};

#[derive(Clone, Debug)]
pub enum Work {
    Launch(Arc<Launch>),
    Memcpy(Arc<Memcpy>),
    Memset(Arc<Memset>),
    Routine(Arc<Routine>),
    Prefetch(Prefetch),
    Callback(Callback),
    RecordEvent(EventId),
    /// The event's latest recording is among the operation's `after`.
    WaitEvent(EventId),
    /// The point in a stream or graph from which stream-ordered memory may be used.
    Allocate(Lease),
    /// The point at which it is freed.
    Free(Lease),
    /// Only joins its dependencies.
    Nothing,
}

/// Stream-ordered memory, kept by the operations that begin and end its life.
#[derive(Clone, Debug)]
pub struct Lease(pub(crate) Backed);

impl Lease {
    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.0.allocation
    }
}

/// Host code that runs in stream order.
#[derive(Clone)]
pub struct Callback {
    pub(crate) function: Arc<dyn Fn(Option<Code>) + Send + Sync>,
    /// Two words of the caller's choice, by which it can recognise a graph node's callback.
    pub tag: [usize; 2],
}

impl Callback {
    /// `function` is told the device's sticky error, if it has one.
    pub fn new(tag: [usize; 2], function: impl Fn(Option<Code>) + Send + Sync + 'static) -> Callback {
        Callback { function: Arc::new(function), tag }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Callback({:#x})", self.tag[0])
    }
}

/// Work, and the call that asked for it. In a graph that is the call that was captured, or that added the node.
#[derive(Clone, Debug)]
pub struct Task {
    pub work: Work,
    /// Such as `cudaMemcpyAsync`.
    pub call: &'static str,
    /// Always known to an observer. Otherwise only where a fault could come to need it.
    pub site: HostSite,
}

impl Task {
    /// For a launch of its graph. A copy's buffers may have gone since its node was made.
    pub(crate) fn as_of_now(&self) -> Task {
        let mut task = self.clone();
        if let Work::Memcpy(copy) = &mut task.work
            && let Some(bereft) = copy.without_lost_buffers()
        {
            *copy = Arc::new(bereft);
        }
        task
    }
}

/// A thread of the host program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostThread(u64);

impl HostThread {
    /// Unlike the standard library's ids, this works while a thread or the process is ending. Unlike the C library's,
    /// it is never given to a later thread.
    pub fn current() -> HostThread {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        thread_local! {
            static OWN: HostThread = HostThread(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        OWN.with(|own| *own)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// The default stream, unless each thread has its own.
    Legacy,
    /// It waits for the legacy stream, and holds it up.
    Blocking,
    NonBlocking,
}

#[derive(Debug)]
pub struct StreamOperation {
    pub id: OperationId,
    pub device: DeviceId,
    /// Never one of the names for a default stream: each of those has an id of its own.
    pub stream: StreamId,
    pub stream_kind: StreamKind,
    /// The operations that CUDA promises to finish first, by stream order, the legacy stream, events and graph edges.
    /// With [`crate::HostObserver::waited`] these are all the orderings that there are. Sharing a stream implies
    /// nothing more: the branches of a graph share one.
    pub after: Operations,
    /// Only for a programmatic dependent launch.
    pub overlap: Option<Box<LaunchOverlap>>,
    /// Only for what a kernel has enqueued.
    pub parent: Option<Parent>,
    /// Only for a graph's node: the call that launched the graph.
    pub graph_launch: Option<HostSite>,
    pub returns: Return,
    pub task: Task,
}

/// What a kernel's threads follow until they call `cudaGridDependencySynchronize`. Then they follow all that is in
/// [`StreamOperation::after`]. Nothing overlaps here, so this matters only to observers.
#[derive(Debug)]
pub struct LaunchOverlap {
    /// The kernels that may still run.
    pub kernels: Operations,
    /// The predecessors that have finished.
    pub finished: Operations,
}
