//! Puts the program's NVTX ranges, marks and stream names on the timeline.

use gpu::{Annotation, StreamId};

use super::ProfilerState;

impl ProfilerState {
    pub(super) fn annotate(&mut self, annotation: &Annotation) {
        let now = self.clocks.host();
        match annotation {
            Annotation::RangeBegins { id, label, thread } => self.ranges.open(*id, label, *thread, now),
            Annotation::RangeEnds { id } => self.ranges.close(*id, now),
            Annotation::Mark(label) => self.ranges.mark(label, now),
            Annotation::StreamName { stream, name } => {
                self.stream_names.insert(*stream, name.clone());
                self.pass_on_name(*stream);
            }
        }
    }

    /// A name waits until its stream is used, and so has a number.
    pub(super) fn pass_on_name(&mut self, stream: StreamId) {
        if let Some(&number) = self.streams.get(&stream)
            && let Some(name) = self.stream_names.remove(&stream)
        {
            self.ranges.news.stream_names.insert(number, name.to_string());
        }
    }
}
