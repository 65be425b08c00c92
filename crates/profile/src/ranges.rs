//! Gives each of the program's NVTX ranges the device work that was enqueued inside it.
//!
//! The host is usually far ahead of the device, so a range is complete only once that work has been scheduled too.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu::{HostThread, Label, OperationId};
use report::{Annotations, NamedRange, NvtxMark, RangeTotal};
use rustc_hash::{FxHashMap, FxHashSet};

/// A program that has more open than this has forgotten to close them. Further ones are only counted.
const MOST_OPEN: usize = 1024;

#[derive(Default)]
pub struct Ranges {
    /// By id, which is the order of opening.
    incomplete: BTreeMap<u64, Incomplete>,
    /// The ranges around each operation that has yet to be scheduled.
    around: FxHashMap<OperationId, Vec<u64>>,
    opened: usize,
    marks: usize,
    /// What has not been taken yet.
    totals: FxHashMap<Label, RangeTotal>,
    pub news: Annotations,
}

struct Incomplete {
    label: Label,
    /// None if it covers the work of all threads.
    thread: Option<HostThread>,
    range: NamedRange,
    is_listed: bool,
    is_open: bool,
    unscheduled: u64,
}

impl Incomplete {
    fn covers(&self, thread: Option<HostThread>) -> bool {
        self.is_open && (self.thread.is_none() || self.thread == thread)
    }
}

impl Ranges {
    pub fn open(&mut self, id: u64, label: &Label, thread: Option<HostThread>, now: f64) {
        self.total(label).count += 1;
        if self.incomplete.len() >= MOST_OPEN {
            self.news.omitted_ranges += 1;
            return;
        }
        let range = NamedRange {
            name: label.name.to_string(),
            domain: label.domain.to_string(),
            depth: self.incomplete.values().filter(|outer| outer.covers(thread)).count() as u32,
            start: now,
            end: now,
            ..NamedRange::default()
        };
        self.opened += 1;
        let is_listed = self.opened <= Annotations::MAX_ENTRIES;
        let label = label.clone();
        self.incomplete.insert(id, Incomplete { label, thread, range, is_listed, is_open: true, unscheduled: 0 });
    }

    pub fn close(&mut self, id: u64, now: f64) {
        let Some(closed) = self.incomplete.get_mut(&id) else { return };
        closed.is_open = false;
        if closed.range.operations == 0 {
            closed.range.end = now;
        }
        self.complete_if_due(id);
    }

    /// The program has ended, and what is still queued will never run.
    pub fn close_all(&mut self, now: f64) {
        self.around.clear();
        while let Some(mut first) = self.incomplete.first_entry() {
            first.get_mut().unscheduled = 0;
            let id = *first.key();
            self.close(id, now);
        }
    }

    pub fn mark(&mut self, label: &Label, time: f64) {
        self.marks += 1;
        if self.marks <= Annotations::MAX_ENTRIES {
            self.news.marks.push(NvtxMark { name: label.name.to_string(), domain: label.domain.to_string(), time });
        } else {
            self.news.omitted_marks += 1;
        }
    }

    pub fn enqueued(&mut self, operation: OperationId, thread: HostThread) {
        let mut ids = Vec::new();
        for (id, range) in self.incomplete.iter_mut().filter(|(_, range)| range.covers(Some(thread))) {
            range.unscheduled += 1;
            ids.push(*id);
        }
        if !ids.is_empty() {
            self.around.insert(operation, ids);
        }
    }

    /// `times` is none for an operation that had nothing to do.
    pub fn scheduled(&mut self, operation: OperationId, times: Option<Range<f64>>) {
        let mut labels = FxHashSet::default();
        for id in self.around.remove(&operation).unwrap_or_default() {
            let Some(Incomplete { label, range, unscheduled, .. }) = self.incomplete.get_mut(&id) else { continue };
            *unscheduled -= 1;
            if let Some(times) = &times {
                let is_first = range.operations == 0;
                range.start = if is_first { times.start } else { range.start.min(times.start) };
                range.end = if is_first { times.end } else { range.end.max(times.end) };
                range.operations += 1;
                range.device_seconds += times.end - times.start;
                labels.insert(label.clone());
            }
            self.complete_if_due(id);
        }
        let Some(times) = times else { return };
        for label in labels {
            let total = self.total(&label);
            total.operations += 1;
            total.device_seconds += times.end - times.start;
        }
    }

    /// What has been learnt since the last call.
    pub fn take(&mut self) -> Annotations {
        let totals = std::mem::take(&mut self.totals).into_values().collect();
        Annotations { totals, ..std::mem::take(&mut self.news) }
    }

    fn total(&mut self, label: &Label) -> &mut RangeTotal {
        self.totals.entry(label.clone()).or_insert_with(|| RangeTotal {
            name: label.name.to_string(),
            domain: label.domain.to_string(),
            ..RangeTotal::default()
        })
    }

    fn complete_if_due(&mut self, id: u64) {
        if self.incomplete.get(&id).is_some_and(|range| !range.is_open && range.unscheduled == 0) {
            match self.incomplete.remove(&id).filter(|range| range.is_listed) {
                Some(complete) => self.news.ranges.push(complete.range),
                None => self.news.omitted_ranges += 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(name: &str) -> Label {
        Label { name: name.into(), domain: "".into() }
    }

    #[test]
    fn a_range_waits_for_its_work_and_a_name_counts_that_once() {
        let thread = HostThread::current();
        let mut ranges = Ranges::default();
        for id in [1, 2] {
            ranges.open(id, &label("recursive"), Some(thread), 0.0);
        }
        ranges.enqueued(OperationId(0), thread);
        for id in [2, 1] {
            ranges.close(id, 1.0);
        }
        assert_eq!(ranges.news.ranges, []);

        ranges.scheduled(OperationId(0), Some(5.0..7.0));
        let Annotations { ranges, totals, .. } = ranges.take();
        let placed: Vec<_> = ranges.iter().map(|range| (range.depth, range.start, range.end)).collect();
        assert_eq!(placed, [(0, 5.0, 7.0), (1, 5.0, 7.0)]);
        assert_eq!((totals[0].count, totals[0].operations, totals[0].device_seconds), (2, 1, 2.0));
    }

    #[test]
    fn the_outermost_range_is_listed_however_many_it_holds() {
        let mut ranges = Ranges::default();
        ranges.open(0, &label("all"), None, 0.0);
        for id in 1..=3000 {
            ranges.open(id, &label("step"), None, 0.0);
            ranges.close(id, 0.0);
        }
        ranges.close_all(1.0);
        let news = ranges.take();
        assert_eq!((news.ranges.len(), news.omitted_ranges), (2000, 1001));
        assert_eq!(news.ranges.last().unwrap().name, "all");
    }
}
