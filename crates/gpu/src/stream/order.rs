//! The ordering that CUDA promises: which earlier operations a new one follows, and which a wait covers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::event::StreamEvent;
use crate::graph::{CapturePosition, Graphs};
use crate::handle::Handles;
use crate::queue::Operations;
use crate::{DeviceId, Error, EventId, HostThread, LaunchOverlap, OperationId, Result, StreamId, StreamKind, Work};

impl StreamId {
    /// The null stream: the legacy or the per-thread one, as the call's form says.
    pub const DEFAULT: StreamId = StreamId(0);
    pub const LEGACY: StreamId = StreamId(1);
    pub const PER_THREAD: StreamId = StreamId(2);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamInfo {
    pub id: StreamId,
    pub device: DeviceId,
    /// It neither waits for the legacy stream nor holds it up.
    pub non_blocking: bool,
    pub priority: i32,
}

pub(crate) struct Stream {
    pub info: StreamInfo,
    pub capturing: Option<CapturePosition>,
    tail: Option<OperationId>,
    /// Its last kernel, if only recordings of events have come since.
    last_kernel: Option<OperationId>,
}

#[derive(Default)]
struct DeviceOrder {
    legacy: StreamId,
    per_thread: FxHashMap<HostThread, StreamId>,
    /// The last operation of each blocking stream that the legacy stream does not follow yet.
    ahead_of_legacy: BTreeMap<StreamId, OperationId>,
    /// The last operation of each stream, destroyed or not, that the whole device has not been waited for since.
    unawaited: BTreeMap<StreamId, OperationId>,
}

/// All that decides what follows what. One lock guards it, so operations get their ids in the order they are queued.
pub(crate) struct StreamOrder {
    pub streams: FxHashMap<StreamId, Stream>,
    pub events: FxHashMap<EventId, StreamEvent>,
    pub graphs: Graphs,
    devices: Vec<DeviceOrder>,
}

impl StreamOrder {
    pub fn new(devices: usize, handles: &Handles) -> StreamOrder {
        let mut ordering = StreamOrder {
            streams: Default::default(),
            events: Default::default(),
            graphs: Default::default(),
            devices: Vec::new(),
        };
        for device in 0..devices {
            let legacy = ordering.add_stream(handles, device, false, 0);
            ordering.devices.push(DeviceOrder { legacy, ..DeviceOrder::default() });
        }
        ordering
    }

    pub fn add_stream(&mut self, handles: &Handles, device: DeviceId, non_blocking: bool, priority: i32) -> StreamId {
        let info = StreamInfo { id: StreamId(handles.next()), device, non_blocking, priority };
        self.streams.insert(info.id, Stream { info, capturing: None, tail: None, last_kernel: None });
        info.id
    }

    /// The stream that this thread means by `name` while `device` is current.
    pub fn resolve(&mut self, name: StreamId, device: DeviceId, handles: &Handles) -> Result<&mut Stream> {
        let id = match name {
            StreamId::LEGACY => self.devices[device].legacy,
            StreamId::PER_THREAD => match self.devices[device].per_thread.get(&HostThread::current()) {
                Some(&id) => id,
                None => {
                    let id = self.add_stream(handles, device, false, 0);
                    self.devices[device].per_thread.insert(HostThread::current(), id);
                    id
                }
            },
            id => id,
        };
        self.streams.get_mut(&id).ok_or_else(|| Error::stale("stream"))
    }

    pub fn is_legacy(&self, stream: StreamInfo) -> bool {
        self.devices[stream.device].legacy == stream.id
    }

    pub fn kind(&self, stream: StreamInfo) -> StreamKind {
        match stream.non_blocking {
            true => StreamKind::NonBlocking,
            false if self.is_legacy(stream) => StreamKind::Legacy,
            false => StreamKind::Blocking,
        }
    }

    fn tail(&self, stream: StreamId) -> Option<OperationId> {
        self.streams.get(&stream)?.tail
    }

    /// What a wait for the stream covers.
    pub fn outstanding(&self, stream: StreamInfo) -> Operations {
        let mut operations: Operations = self.tail(stream.id).into_iter().collect();
        if self.is_legacy(stream) {
            operations.extend(self.devices[stream.device].ahead_of_legacy.values().copied());
        }
        operations
    }

    /// What the stream's next operation follows.
    pub fn predecessors(&self, stream: StreamInfo) -> Operations {
        let mut operations = self.outstanding(stream);
        let legacy = self.tail(self.devices[stream.device].legacy);
        if !stream.non_blocking && legacy > self.tail(stream.id) {
            operations.extend(legacy);
        }
        operations
    }

    /// What the stream's next kernel need not wait for, if it may start early.
    pub fn overlap(&self, stream: StreamInfo) -> Option<Box<LaunchOverlap>> {
        let kernel = self.streams.get(&stream.id)?.last_kernel?;
        let mut finished = self.predecessors(stream);
        finished.retain(|earlier| Some(*earlier) != self.tail(stream.id));
        Some(Box::new(LaunchOverlap { kernels: Operations::from_slice(&[kernel]), finished }))
    }

    /// Makes `id`, which follows the stream's [`StreamOrder::predecessors`], its last operation.
    pub fn advance(&mut self, stream: StreamInfo, id: OperationId, work: &Work) {
        self.streams.entry(stream.id).and_modify(|stream| {
            stream.tail = Some(id);
            stream.last_kernel = match work {
                Work::Launch(_) => Some(id),
                Work::RecordEvent(_) => stream.last_kernel,
                _ => None,
            };
        });
        let device = &mut self.devices[stream.device];
        device.unawaited.insert(stream.id, id);
        if device.legacy == stream.id {
            device.ahead_of_legacy.clear();
        } else if !stream.non_blocking {
            device.ahead_of_legacy.insert(stream.id, id);
        }
    }

    /// What a wait for the whole device covers.
    pub fn unawaited(&self, device: DeviceId) -> Operations {
        self.devices[device].unawaited.values().copied().collect()
    }

    pub fn mark_awaited(&mut self, device: DeviceId, operations: &[OperationId]) {
        let newest = operations.iter().max().copied();
        self.devices[device].unawaited.retain(|_, tail| Some(*tail) > newest);
    }

    /// Destroys the streams and events that the program made on a device.
    pub fn reset(&mut self, device: DeviceId) {
        let order = &mut self.devices[device];
        order.per_thread.clear();
        self.streams.retain(|id, stream| stream.info.device != device || *id == order.legacy);
        self.events.retain(|_, event| event.device != device);
        self.graphs.captures.retain(|_, capture| self.streams.contains_key(&capture.origin));
    }
}
