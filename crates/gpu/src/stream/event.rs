//! Events: marks in a stream that others can wait for, and that tell the time.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::StreamOrder;
use crate::graph::CapturePosition;
use crate::{Call, Code, DeviceId, Error, EventId, OperationId, Result, StreamId, Work};

/// When a recording was reached.
pub(crate) type EventStamp = Arc<OnceLock<Instant>>;

pub(crate) struct StreamEvent {
    pub device: DeviceId,
    timed: bool,
    pub recording: Recording,
}

#[derive(Clone)]
pub(crate) enum Recording {
    Never,
    Enqueued(OperationId, EventStamp),
    Captured(CapturePosition),
}

impl StreamEvent {
    pub fn record(&mut self, operation: OperationId) -> EventStamp {
        let stamp = EventStamp::default();
        self.recording = Recording::Enqueued(operation, stamp.clone());
        stamp
    }

    pub fn operation(&self) -> Option<OperationId> {
        match self.recording {
            Recording::Enqueued(operation, _) => Some(operation),
            Recording::Never | Recording::Captured(_) => None,
        }
    }
}

impl StreamOrder {
    pub fn event(&mut self, event: EventId) -> Result<&mut StreamEvent> {
        self.events.get_mut(&event).ok_or_else(|| Error::stale("event"))
    }
}

impl Call<'_> {
    pub fn create_event(&self, timed: bool) -> Result<EventId> {
        self.ensure_usable()?;
        let event = EventId(self.shared.handles.next());
        self.ordering().events.insert(event, StreamEvent { device: self.device, timed, recording: Recording::Never });
        Ok(event)
    }

    pub fn destroy_event(&self, event: EventId) -> Result<()> {
        self.ordering().events.remove(&event).ok_or_else(|| Error::stale("event"))?;
        self.ensure_usable()
    }

    /// During capture an event only carries dependencies between the captured streams, unless it is `external`: then
    /// the graph gets a node that records it.
    pub fn record_event(&self, event: EventId, stream: StreamId, external: bool) -> Result<()> {
        let mut ordering = self.ordering();
        let info = self.resolve(&mut ordering, stream)?;
        let device = ordering.event(event)?.device;
        if device != info.device {
            let message = format!("the event belongs to device {device} and the stream to device {}", info.device);
            return Err(Code::InvalidResourceHandle.because(message).help("create the event on the stream's device"));
        }
        if !external && ordering.capture_record(info, event)? {
            return Ok(());
        }
        drop(ordering);
        self.enqueue(stream, Work::RecordEvent(event))
    }

    /// Makes the stream's later work follow the event's latest recording. See [`Call::record_event`] for `external`.
    pub fn wait_event(&self, stream: StreamId, event: EventId, external: bool) -> Result<()> {
        let mut ordering = self.ordering();
        let info = self.resolve(&mut ordering, stream)?;
        ordering.event(event)?;
        if !external && ordering.capture_wait(info, event)? {
            return Ok(());
        }
        drop(ordering);
        self.enqueue(stream, Work::WaitEvent(event))
    }

    /// Makes the later work of one stream follow all that another has been given.
    pub(crate) fn join(&self, follower: StreamId, leader: StreamId) -> Result<()> {
        let event = self.on(self.stream(leader)?.device)?.create_event(false)?;
        let joined = self.record_event(event, leader, false).and_then(|()| self.wait_event(follower, event, false));
        joined.and(self.destroy_event(event))
    }

    pub fn synchronize_event(&self, event: EventId) -> Result<()> {
        let (owner, recording) = self.recording_to_await(event)?;
        let operation = recording.map(|(operation, _)| operation);
        self.shared.queue.wait(operation.as_slice());
        owner.awaited(operation.as_slice())
    }

    /// Fails with [`Code::NotReady`] until the event's latest recording has been reached.
    pub fn query_event(&self, event: EventId) -> Result<()> {
        let (owner, recording) = self.recording_to_await(event)?;
        owner.query(recording.map(|(operation, _)| operation).as_slice())
    }

    /// The seconds between two recordings, on the observer's clock if it has one.
    pub fn elapsed(&self, start: EventId, end: EventId) -> Result<f64> {
        let reached = |event| {
            if !self.ordering().event(event)?.timed {
                return Err(Code::InvalidResourceHandle.because("an event was created with `cudaEventDisableTiming`"));
            }
            let (owner, recording) = self.recording(event)?;
            let (operation, stamp) =
                recording.ok_or_else(|| Code::InvalidResourceHandle.because("an event has not been recorded"))?;
            owner.query(&[operation])?;
            Ok((operation, *stamp.get().ok_or(Code::NotReady)?))
        };
        let (first, from) = reached(start)?;
        let (second, to) = reached(end)?;
        let modelled = self.shared.observer.as_ref().and_then(|observer| observer.elapsed(first, second));
        Ok(modelled.unwrap_or_else(|| (to - from).as_secs_f64() - (from - to).as_secs_f64()))
    }

    fn recording_to_await(&self, event: EventId) -> Result<(Call<'_>, Option<(OperationId, EventStamp)>)> {
        self.ordering().forbid_event_wait(event)?;
        self.forbid_during_capture()?;
        self.recording(event)
    }

    fn recording(&self, event: EventId) -> Result<(Call<'_>, Option<(OperationId, EventStamp)>)> {
        let mut ordering = self.ordering();
        let event = ordering.event(event)?;
        let recording = match &event.recording {
            Recording::Never => None,
            Recording::Enqueued(operation, stamp) => Some((*operation, stamp.clone())),
            Recording::Captured(_) => return Err(Code::CapturedEvent.into()),
        };
        Ok((self.on(event.device)?, recording))
    }
}
