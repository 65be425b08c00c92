//! Stream capture: while it lasts, work becomes nodes of a graph, and events become its edges.

use super::{EdgeKind, NodeAction};
use crate::handle::Handles;
use crate::stream::{Recording, StreamOrder};
use crate::{Call, Code, DeviceId, Error, EventId, GraphId, HostThread, NodeId, Result, StreamId, StreamInfo, Task};

/// Whose calls that cannot be captured, such as `cudaMalloc`, are refused meanwhile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

pub(crate) struct StreamCapture {
    pub origin: StreamId,
    graph: GraphId,
    /// The graph was made for this capture, and goes if it fails.
    owns_graph: bool,
    thread: HostThread,
    mode: CaptureMode,
    invalidated: bool,
}

/// A stream's, or an event's, place in a capture.
#[derive(Clone)]
pub(crate) struct CapturePosition {
    capture: u64,
    /// What the next node follows.
    frontier: Vec<NodeId>,
}

#[derive(Clone, Debug)]
pub struct CaptureInfo {
    pub id: u64,
    pub graph: GraphId,
    pub frontier: Vec<NodeId>,
    pub invalidated: bool,
}

impl StreamOrder {
    /// A capture is over for all its streams once it is gone from the table.
    fn capture_of(&self, stream: StreamId) -> Option<CaptureInfo> {
        let CapturePosition { capture: id, frontier } = self.streams.get(&stream)?.capturing.as_ref()?;
        let capture = self.graphs.captures.get(id)?;
        Some(CaptureInfo {
            id: *id,
            graph: capture.graph,
            frontier: frontier.clone(),
            invalidated: capture.invalidated,
        })
    }

    /// The capture that work for this stream goes to, or why the work is refused.
    fn active_capture(&mut self, stream: StreamInfo) -> Result<Option<CaptureInfo>> {
        if self.graphs.captures.is_empty() {
            return Ok(None);
        }
        if self.is_legacy(stream) {
            let blocking = self.captures_of_blocking_streams(stream.device);
            return self.refuse_for(&blocking, Code::StreamCaptureImplicit).map(|()| None);
        }
        match self.capture_of(stream.id) {
            Some(capture) if capture.invalidated => Err(Code::StreamCaptureInvalidated.into()),
            capture => Ok(capture),
        }
    }

    fn captures_where(&self, wanted: impl Fn(StreamInfo) -> bool) -> Vec<u64> {
        let streams = self.streams.values().filter(|stream| wanted(stream.info));
        streams.filter_map(|stream| Some(self.capture_of(stream.info.id)?.id)).collect()
    }

    fn captures_of_blocking_streams(&self, device: DeviceId) -> Vec<u64> {
        self.captures_where(|stream| stream.device == device && !stream.non_blocking)
    }

    /// Fails, and spoils them, if there are any such captures.
    fn refuse_for(&mut self, captures: &[u64], code: Code) -> Result<()> {
        for id in captures {
            self.graphs.captures.entry(*id).and_modify(|capture| capture.invalidated = true);
        }
        if captures.is_empty() { Ok(()) } else { Err(code.into()) }
    }

    fn move_to(&mut self, stream: StreamId, capture: u64, frontier: Vec<NodeId>) {
        self.streams.entry(stream).and_modify(|stream| stream.capturing = Some(CapturePosition { capture, frontier }));
    }

    /// Makes the task a node if the stream is being captured, and otherwise hands it back.
    pub fn capture(
        &mut self,
        stream: StreamInfo,
        task: Task,
        edge: EdgeKind,
        handles: &Handles,
    ) -> Result<Option<Task>> {
        let Some(capture) = self.active_capture(stream)? else { return Ok(Some(task)) };
        let node = self.graphs.add(handles, capture.graph, NodeAction::Task(task), &capture.frontier)?;
        if edge != EdgeKind::Full {
            let kernels = capture.frontier.iter().filter(|earlier| self.graphs.is_kernel(**earlier));
            self.graphs.node(node)?.edge_kinds = kernels.map(|earlier| (*earlier, edge)).collect();
        }
        self.move_to(stream.id, capture.id, vec![node]);
        Ok(None)
    }

    /// Whether a capture took the recording.
    pub fn capture_record(&mut self, stream: StreamInfo, event: EventId) -> Result<bool> {
        let Some(CaptureInfo { id, frontier, .. }) = self.active_capture(stream)? else { return Ok(false) };
        self.event(event)?.recording = Recording::Captured(CapturePosition { capture: id, frontier });
        Ok(true)
    }

    /// Whether a capture took the wait. A stream joins a capture by waiting for one of its events.
    pub fn capture_wait(&mut self, stream: StreamInfo, event: EventId) -> Result<bool> {
        let own = self.active_capture(stream)?;
        let recording = self.event(event)?.recording.clone();
        match (own, recording) {
            (own, Recording::Captured(theirs)) if self.graphs.captures.contains_key(&theirs.capture) => {
                if self.is_legacy(stream) {
                    self.refuse_for(&[theirs.capture], Code::StreamCaptureImplicit)?;
                }
                if let Some(own) = own.as_ref().filter(|own| own.id != theirs.capture) {
                    self.refuse_for(&[own.id, theirs.capture], Code::StreamCaptureMerge)?;
                }
                let frontier = own.map(|own| own.frontier).unwrap_or_default();
                self.move_to(stream.id, theirs.capture, merged(frontier, &theirs.frontier));
                Ok(true)
            }
            (Some(own), Recording::Enqueued(..)) => {
                self.refuse_for(&[own.id], Code::StreamCaptureIsolation).map(|()| true)
            }
            (own, _) => Ok(own.is_some()),
        }
    }

    /// A stream that is being captured has no work to wait for.
    pub fn forbid_stream_wait(&mut self, stream: StreamInfo) -> Result<()> {
        let capture = self.active_capture(stream)?.map(|capture| capture.id);
        self.refuse_for(capture.as_slice(), Code::StreamCaptureUnsupported)
    }

    /// Nor does an event that was last recorded in a capture stand for any.
    pub fn forbid_event_wait(&mut self, event: EventId) -> Result<()> {
        let Recording::Captured(CapturePosition { capture, .. }) = self.event(event)?.recording else { return Ok(()) };
        if self.graphs.captures.contains_key(&capture) {
            return self.refuse_for(&[capture], Code::CapturedEvent);
        }
        Err(Error::invalid("the event was last recorded in a capture").help("record it again, outside the capture"))
    }

    pub fn forbid_device_wait(&mut self, device: DeviceId) -> Result<()> {
        if self.graphs.captures.is_empty() {
            return Ok(());
        }
        let captures = self.captures_where(|stream| stream.device == device);
        self.refuse_for(&captures, Code::StreamCaptureUnsupported)
    }

    /// Whether every stream of the capture leads to the frontier of its origin.
    fn is_joined(&self, origin: &CaptureInfo) -> bool {
        let mut reached = rustc_hash::FxHashSet::default();
        let mut next = origin.frontier.clone();
        while let Some(id) = next.pop() {
            if let Some(node) = self.graphs.nodes.get(&id).filter(|_| reached.insert(id)) {
                next.extend(&node.after);
            }
        }
        let branches = self.streams.keys().filter_map(|stream| self.capture_of(*stream));
        branches
            .filter(|branch| branch.id == origin.id)
            .flat_map(|branch| branch.frontier)
            .all(|node| reached.contains(&node))
    }
}

fn merged(mut frontier: Vec<NodeId>, more: &[NodeId]) -> Vec<NodeId> {
    for node in more {
        if !frontier.contains(node) {
            frontier.push(*node);
        }
    }
    frontier
}

impl Call<'_> {
    /// Captures into a new graph, or into the given one after the given nodes.
    pub fn begin_capture(&self, stream: StreamId, mode: CaptureMode, into: Option<(GraphId, &[NodeId])>) -> Result<()> {
        self.ensure_usable()?;
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        if ordering.is_legacy(stream) {
            let error = Code::StreamCaptureUnsupported.because("the legacy default stream cannot be captured");
            return Err(error.help("capture a stream from `cudaStreamCreate`"));
        }
        if ordering.capture_of(stream.id).is_some() {
            return Err(Code::IllegalState.because("the stream is being captured already"));
        }
        let (graph, frontier) = into.unwrap_or_else(|| (ordering.graphs.create(&self.shared.handles), &[]));
        ordering.graphs.require_members(graph, frontier)?;
        let id = self.shared.handles.next();
        let thread = HostThread::current();
        let owns_graph = into.is_none();
        ordering
            .graphs
            .captures
            .insert(id, StreamCapture { origin: stream.id, graph, owns_graph, thread, mode, invalidated: false });
        ordering.move_to(stream.id, id, merged(Vec::new(), frontier));
        Ok(())
    }

    pub fn end_capture(&self, stream: StreamId) -> Result<GraphId> {
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?.id;
        let info = ordering.capture_of(stream).ok_or_else(not_capturing)?;
        let StreamCapture { origin, owns_graph, thread, mode, .. } = ordering.graphs.captures[&info.id];
        if origin != stream {
            ordering.refuse_for(&[info.id], Code::StreamCaptureUnmatched)?;
        }
        let outcome = if mode != CaptureMode::Relaxed && thread != HostThread::current() {
            Err(Code::StreamCaptureWrongThread.into())
        } else if info.invalidated {
            Err(Code::StreamCaptureInvalidated.into())
        } else if ordering.is_joined(&info) {
            Ok(info.graph)
        } else {
            Err(Code::StreamCaptureUnjoined
                .because("a stream that joined the capture was not joined back")
                .help("record an event in that stream, and make this one wait for it"))
        };
        ordering.graphs.captures.remove(&info.id);
        if outcome.is_err() && owns_graph {
            ordering.graphs.destroy(info.graph);
        }
        outcome
    }

    pub fn capture_of(&self, stream: StreamId) -> Result<Option<CaptureInfo>> {
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        Ok(ordering.capture_of(stream.id))
    }

    /// The same as the program is told: the legacy stream has no answer while a blocking stream is being captured.
    pub fn capture_status(&self, stream: StreamId) -> Result<Option<CaptureInfo>> {
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        let is_blocked = !ordering.graphs.captures.is_empty()
            && ordering.is_legacy(stream)
            && !ordering.captures_of_blocking_streams(stream.device).is_empty();
        if is_blocked { Err(Code::StreamCaptureImplicit.into()) } else { Ok(ordering.capture_of(stream.id)) }
    }

    /// Work for this stream was refused, so a graph that is being captured from it would lack a node.
    pub fn spoil_capture(&self, stream: StreamId) {
        if let Ok(Some(capture)) = self.capture_of(stream) {
            self.ordering().graphs.captures.entry(capture.id).and_modify(|capture| capture.invalidated = true);
        }
    }

    /// Makes the stream's next node follow `nodes`, as well as or instead of what it would have followed.
    pub fn update_capture_frontier(&self, stream: StreamId, nodes: &[NodeId], replace: bool) -> Result<()> {
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?.id;
        let capture = ordering.capture_of(stream).ok_or_else(not_capturing)?;
        ordering.graphs.require_members(capture.graph, nodes)?;
        ordering.move_to(stream, capture.id, merged(if replace { Vec::new() } else { capture.frontier }, nodes));
        Ok(())
    }

    /// Sets which captures refuse this thread's calls, and returns the former mode.
    pub fn exchange_capture_mode(&self, mode: CaptureMode) -> CaptureMode {
        self.ordering().graphs.capture_modes.insert(HostThread::current(), mode).unwrap_or_default()
    }

    /// For calls whose effect a graph would not repeat.
    pub fn forbid_during_capture(&self) -> Result<()> {
        let mut ordering = self.ordering();
        let thread = HostThread::current();
        let own_mode = ordering.graphs.capture_modes.get(&thread).copied().unwrap_or_default();
        let forbids = |capture: &StreamCapture| match (own_mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        };
        let captures = ordering.graphs.captures.iter().filter(|(_, capture)| forbids(capture));
        let captures: Vec<_> = captures.map(|(id, _)| *id).collect();
        ordering.refuse_for(&captures, Code::StreamCaptureUnsupported)
    }
}

fn not_capturing() -> Error {
    Code::IllegalState.because("the stream is not being captured")
}
