//! The work that one grid has enqueued, and the streams and events that order it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::handle::Handles;
use crate::{Code, Error, EventId, Result, StreamId, Task};

const TAIL_LAUNCH: StreamId = StreamId(3);
const FIRE_AND_FORGET: StreamId = StreamId(4);

/// Places among a grid's children outside the tail stream.
type Siblings = SmallVec<[usize; 2]>;

pub(crate) struct Child {
    pub task: Task,
    /// No two streams have the same, whatever their names.
    pub stream: StreamId,
    pub after: Siblings,
    pub number: u32,
    pub is_tail: bool,
}

struct ChildStream {
    id: StreamId,
    /// What its next operation follows.
    frontier: Siblings,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ChildStreamId {
    Created(StreamId),
    /// The null stream, which each block has for itself.
    OfBlock(u64),
    Tail,
}

#[derive(Default)]
pub(super) struct Children {
    ordinary: Vec<Child>,
    tail: Vec<Child>,
    streams: FxHashMap<ChildStreamId, ChildStream>,
    events: FxHashMap<EventId, Siblings>,
}

fn foreign(what: &str) -> Error {
    Code::InvalidResourceHandle.because(format!("the {what} was not created by this grid, or has been destroyed")).help(
        format!("create the {what} in the kernel that uses it: those of the host and of other grids do not count"),
    )
}

impl Children {
    pub fn count(&self) -> usize {
        self.ordinary.len() + self.tail.len()
    }

    pub fn count_in_tail(&self) -> usize {
        self.tail.len()
    }

    /// In an order in which they can run.
    pub fn take(&mut self) -> Vec<Child> {
        self.ordinary.drain(..).chain(self.tail.drain(..)).collect()
    }

    /// Gives the child's number.
    pub fn add(&mut self, task: Task, stream: StreamId, block: u64, handles: &Handles) -> Result<u32> {
        let number = self.count() as u32;
        let is_tail = stream == TAIL_LAUNCH;
        let place = self.ordinary.len();
        let (stream, after) = match stream {
            FIRE_AND_FORGET => (StreamId(handles.next()), Siblings::new()),
            TAIL_LAUNCH => (self.implicit_stream(ChildStreamId::Tail, handles).id, Siblings::new()),
            _ => {
                let stream = self.stream(stream, block, handles)?;
                (stream.id, std::mem::replace(&mut stream.frontier, Siblings::from_slice(&[place])))
            }
        };
        let list = if is_tail { &mut self.tail } else { &mut self.ordinary };
        list.push(Child { task, stream, after, number, is_tail });
        Ok(number)
    }

    pub fn create_stream(&mut self, handles: &Handles) -> StreamId {
        let id = StreamId(handles.next());
        self.streams.insert(ChildStreamId::Created(id), ChildStream { id, frontier: Siblings::new() });
        id
    }

    pub fn destroy_stream(&mut self, stream: StreamId) -> Result<()> {
        crate::require(stream > FIRE_AND_FORGET, "a predefined stream cannot be destroyed")?;
        self.streams.remove(&ChildStreamId::Created(stream)).map(drop).ok_or_else(|| foreign("stream"))
    }

    pub fn create_event(&mut self, handles: &Handles) -> EventId {
        let event = EventId(handles.next());
        self.events.insert(event, Siblings::new());
        event
    }

    pub fn destroy_event(&mut self, event: EventId) -> Result<()> {
        self.events.remove(&event).map(drop).ok_or_else(|| foreign("event"))
    }

    pub fn record_event(&mut self, event: EventId, stream: StreamId, block: u64, handles: &Handles) -> Result<()> {
        let frontier = self.stream(stream, block, handles)?.frontier.clone();
        *self.events.get_mut(&event).ok_or_else(|| foreign("event"))? = frontier;
        Ok(())
    }

    pub fn wait_event(&mut self, stream: StreamId, event: EventId, block: u64, handles: &Handles) -> Result<()> {
        let recorded = self.events.get(&event).ok_or_else(|| foreign("event"))?.clone();
        let frontier = &mut self.stream(stream, block, handles)?.frontier;
        frontier.extend(recorded);
        frontier.sort_unstable();
        frontier.dedup();
        Ok(())
    }

    fn stream(&mut self, stream: StreamId, block: u64, handles: &Handles) -> Result<&mut ChildStream> {
        match stream {
            StreamId::DEFAULT | StreamId::LEGACY | StreamId::PER_THREAD => {
                Ok(self.implicit_stream(ChildStreamId::OfBlock(block), handles))
            }
            TAIL_LAUNCH | FIRE_AND_FORGET => Err(Error::invalid("this stream takes no events")
                .help("use a stream from `cudaStreamCreateWithFlags`, or the null stream")),
            _ => self.streams.get_mut(&ChildStreamId::Created(stream)).ok_or_else(|| foreign("stream")),
        }
    }

    fn implicit_stream(&mut self, name: ChildStreamId, handles: &Handles) -> &mut ChildStream {
        self.streams
            .entry(name)
            .or_insert_with(|| ChildStream { id: StreamId(handles.next()), frontier: Siblings::new() })
    }
}
