//! Streams: putting work in them, and waiting for it.

mod event;
mod execute;
mod order;

use std::sync::{Arc, MutexGuard};

pub(crate) use event::Recording;
pub use order::StreamInfo;
pub(crate) use order::StreamOrder;

use crate::platform::no_thread;
use crate::queue::{Job, Operations};
use crate::sync::lock;
use crate::{
    Call, Code, EdgeKind, Error, HostSite, HostThread, Launch, LaunchOverlap, OperationId, Result, StreamId,
    StreamOperation, Task, Work,
};
use execute::PreparedOperation;

/// From the least to the greatest; lower numbers come first on a GPU. Here they change nothing.
pub const STREAM_PRIORITIES: (i32, i32) = (0, -5);

/// The architecture from which a kernel can start before the last has ended.
const FIRST_TO_OVERLAP: u32 = 90;

/// A transfer this small is quicker done than handed to a worker.
const SMALL_TRANSFER: u64 = 256 << 10;

/// When a call that enqueues work returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Return {
    AtOnce,
    /// The same, although the call is the synchronous form.
    Early,
    /// The same as far as CUDA promises, but we do the work first if nothing holds it up.
    AtOnceOrDone,
    /// Once a copy's pageable source has been read.
    WhenStaged,
    /// The same, but after earlier work in the stream. We finish the copy too, which CUDA does not promise.
    AfterEarlierWork,
    WhenDone,
}

impl Return {
    /// Whether the call is done with the host's memory when it returns.
    pub fn is_blocking(self) -> bool {
        matches!(self, Return::WhenStaged | Return::AfterEarlierWork | Return::WhenDone)
    }

    /// Whether the call looks as if it waited for its work, and does not.
    pub fn only_looks_synchronous(self) -> bool {
        matches!(self, Return::Early | Return::AtOnceOrDone | Return::AfterEarlierWork)
    }
}

impl Call<'_> {
    pub fn create_stream(&self, non_blocking: bool, priority: i32) -> Result<StreamId> {
        self.ensure_usable()?;
        let priority = priority.clamp(STREAM_PRIORITIES.1, STREAM_PRIORITIES.0);
        Ok(self.ordering().add_stream(&self.shared.handles, self.device, non_blocking, priority))
    }

    /// Its queued work still runs.
    pub fn destroy_stream(&self, stream: StreamId) -> Result<()> {
        let mut ordering = self.ordering();
        let info = ordering.streams.get(&stream).map(|stream| stream.info);
        info.filter(|info| !ordering.is_legacy(*info)).ok_or_else(|| Error::stale("stream"))?;
        ordering.streams.remove(&stream);
        ordering.graphs.captures.retain(|_, capture| capture.origin != stream);
        drop(ordering);
        self.ensure_usable()
    }

    pub fn stream(&self, stream: StreamId) -> Result<StreamInfo> {
        self.ensure_usable()?;
        self.resolve(&mut self.ordering(), stream)
    }

    pub(crate) fn ordering(&self) -> MutexGuard<'_, StreamOrder> {
        lock(&self.shared.ordering)
    }

    pub(crate) fn resolve(&self, ordering: &mut StreamOrder, stream: StreamId) -> Result<StreamInfo> {
        let name = if stream == StreamId::DEFAULT { self.default_stream } else { stream };
        if self.lacks_context && matches!(name, StreamId::LEGACY | StreamId::PER_THREAD) {
            return Err(Error::no_context());
        }
        Ok(ordering.resolve(name, self.device, &self.shared.handles)?.info)
    }

    /// Adds work to a stream, or to the graph that the stream is being captured into.
    pub fn enqueue(&self, stream: StreamId, work: Work) -> Result<()> {
        self.enqueue_returning(stream, work, Return::AtOnce)
    }

    /// A programmatic dependent launch, which may start before the stream's last kernel has ended.
    pub fn enqueue_early(&self, stream: StreamId, launch: Arc<Launch>) -> Result<()> {
        let can_overlap = self.model().sm_version() >= FIRST_TO_OVERLAP;
        let edge = if can_overlap { EdgeKind::Programmatic } else { EdgeKind::Full };
        self.enqueue_after(edge, stream, Work::Launch(launch), Return::AtOnce)
    }

    pub(crate) fn enqueue_returning(&self, stream: StreamId, work: Work, returns: Return) -> Result<()> {
        self.enqueue_after(EdgeKind::Full, stream, work, returns)
    }

    fn enqueue_after(&self, edge: EdgeKind, stream: StreamId, work: Work, returns: Return) -> Result<()> {
        self.ensure_usable()?;
        let task = self.task(work);
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        if let Work::Launch(launch) = &task.work
            && launch.device != stream.device
        {
            return Err(Code::InvalidResourceHandle
                .because(format!("the stream belongs to device {}, but {} is current", stream.device, launch.device))
                .help("call `cudaSetDevice` before the launch"));
        }
        let Some(task) = ordering.capture(stream, task, edge, &self.shared.handles)? else { return Ok(()) };
        let after = ordering.predecessors(stream);
        let overlap = edge.overlaps().then(|| ordering.overlap(stream)).flatten();
        let prepared = self.prepare(&mut ordering, stream, task, after, overlap, returns)?;
        let id = prepared.operation.id;
        let after = prepared.operation.after.clone();
        ordering.advance(stream, id, &prepared.operation.task.work);

        let waits = matches!(returns, Return::AfterEarlierWork | Return::WhenDone);
        let is_quick =
            matches!(returns, Return::AtOnceOrDone | Return::WhenStaged) || is_quick(&prepared.operation.task.work);
        let queue = &self.shared.queue;
        if waits || (is_quick && queue.are_finished(&after)) {
            queue.submit(id, &after, Job::Here);
            drop(ordering);
            queue.run_here(id, &after, || {
                if returns == Return::AfterEarlierWork {
                    self.shared.observe(|observer| observer.waited(HostThread::current(), &after));
                }
                prepared.execute(self.shared, None);
            });
        } else {
            if let (Return::WhenStaged, Work::Memcpy(copy)) = (returns, &prepared.operation.task.work) {
                copy.stage();
            }
            queue.submit(id, &after, prepared.into_job(self.shared));
            drop(ordering);
        }
        queue.settle(id);
        match returns {
            Return::AtOnce | Return::Early | Return::AtOnceOrDone | Return::WhenStaged => Ok(()),
            Return::AfterEarlierWork => self.on(stream.device)?.awaited(&[]),
            Return::WhenDone => self.on(stream.device)?.awaited(&[id]),
        }
    }

    /// Taking a stack costs more than an empty launch, so without an observer it is done only where a fault may ask.
    pub(crate) fn task(&self, work: Work) -> Task {
        let wanted = match &work {
            _ if self.shared.observer.is_some() => true,
            Work::Launch(launch) => launch.kernel.deserves_site(),
            Work::Routine(_) | Work::Free(_) => true,
            _ => false,
        };
        Task { work, call: self.name, site: if wanted { self.site() } else { HostSite::default() } }
    }

    /// Numbers an operation, ties it to the event that it records or waits for, and announces it.
    pub(crate) fn prepare(
        &self,
        ordering: &mut StreamOrder,
        stream: StreamInfo,
        task: Task,
        mut after: Operations,
        overlap: Option<Box<LaunchOverlap>>,
        returns: Return,
    ) -> Result<PreparedOperation> {
        self.shared.queue.ensure_worker().map_err(|cause| self.without_worker(&cause))?;
        if let Work::WaitEvent(event) = task.work {
            after.extend(ordering.event(event)?.operation());
        }
        ordering.graphs.follow_memory(&task.work);
        let id = self.shared.handles.take_operation();
        let stamp = match task.work {
            Work::RecordEvent(event) => Some(ordering.event(event)?.record(id)),
            _ => None,
        };
        let device = if let Work::Launch(launch) = &task.work { launch.device } else { stream.device };
        let stream_kind = ordering.kind(stream);
        let stream = stream.id;
        let graph_launch = (self.launches_graph && self.shared.observer.is_some()).then(|| self.site());
        let operation = StreamOperation {
            id,
            device,
            stream,
            stream_kind,
            after,
            overlap,
            parent: None,
            graph_launch,
            returns,
            task,
        };
        self.shared.observe(|observer| observer.enqueued(&operation));
        self.shared.count(&operation.task.work);
        Ok(PreparedOperation { operation, stamp })
    }

    /// Nothing can run, so the device fails.
    fn without_worker(&self, cause: &std::io::Error) -> Error {
        self.shared.stop(no_thread(cause));
        let device = &self.shared.devices[self.device];
        device.fail(Code::LaunchFailure);
        device.reveal_fault();
        Error::sticky(Code::LaunchFailure)
    }

    /// Waits for all work on the device.
    pub fn synchronize(&self) -> Result<()> {
        self.ordering().forbid_device_wait(self.device)?;
        self.wait_for_device(true)
    }

    /// The same where a GPU's driver does so before it destroys something, though CUDA does not promise it.
    pub(crate) fn synchronize_implicitly(&self) -> Result<()> {
        self.forbid_during_capture()?;
        self.wait_for_device(self.shared.observer.as_ref().is_none_or(|observer| observer.counts_implicit_waits()))
    }

    fn wait_for_device(&self, is_counted: bool) -> Result<()> {
        let operations = self.ordering().unawaited(self.device);
        self.shared.queue.wait(&operations);
        if !is_counted {
            return self.awaited(&[]);
        }
        let outcome = self.awaited(&operations);
        self.ordering().mark_awaited(self.device, &operations);
        outcome
    }

    pub fn synchronize_stream(&self, stream: StreamId) -> Result<()> {
        let (owner, operations) = self.outstanding(stream)?;
        self.shared.queue.wait(&operations);
        owner.awaited(&operations)
    }

    /// Waits for a launch, as under `CUDA_LAUNCH_BLOCKING`. The program cannot rely on that, so it orders nothing.
    pub fn await_launch(&self, stream: StreamId) -> Result<()> {
        if self.capture_of(stream)?.is_some() {
            return Ok(());
        }
        let stream = self.stream(stream)?;
        let operations = self.ordering().outstanding(stream);
        self.shared.queue.wait(&operations);
        self.on(stream.device)?.awaited(&[])
    }

    /// Fails with [`Code::NotReady`] while the stream has unfinished work.
    pub fn query_stream(&self, stream: StreamId) -> Result<()> {
        let (owner, operations) = self.outstanding(stream)?;
        owner.query(&operations)
    }

    fn outstanding(&self, stream: StreamId) -> Result<(Call<'_>, Operations)> {
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        ordering.forbid_stream_wait(stream)?;
        let operations = ordering.outstanding(stream);
        drop(ordering);
        self.forbid_during_capture()?;
        Ok((self.on(stream.device)?, operations))
    }

    fn query(&self, operations: &[OperationId]) -> Result<()> {
        if self.shared.queue.are_finished(operations) {
            return self.awaited(operations);
        }
        self.shared.queue.nudge();
        Err(Code::NotReady.into())
    }

    /// The host has seen these operations finish: it gets the device's output, and learns of a fault.
    fn awaited(&self, operations: &[OperationId]) -> Result<()> {
        if !operations.is_empty() {
            self.shared.observe(|observer| observer.waited(HostThread::current(), operations));
        }
        self.shared.output.flush();
        self.shared.devices[self.device].reveal_fault();
        self.ensure_usable()
    }
}

fn is_quick(work: &Work) -> bool {
    match work {
        Work::Launch(_) | Work::Callback(_) => false,
        Work::Routine(routine) => routine.is_done,
        Work::Memcpy(copy) => copy.source.extent.bytes() <= SMALL_TRANSFER,
        Work::Memset(fill) => fill.destination.extent.bytes() <= SMALL_TRANSFER,
        _ => true,
    }
}
