//! What unfinished operations have done to one block of addresses.
//!
//! A mark gives up the bytes that a later operation in order covers at least as strictly. So a block holds about one
//! mark for each unordered operation, however long the streams are. Those may be many, as when thousands of streams
//! read one table. Marks are therefore kept by their [`Sort`], and a read never looks through the reads.

use std::sync::Arc;

use gpu::HostAccess;
use smallvec::SmallVec;

use super::bytes::TouchedBytes;
use super::footprint::TouchMode;
use super::history::{PendingUse, UseRole};
use super::order::{HappensBefore, OrderPoint};

/// A new mark is set against this many of the latest of its own sort, and against all when their number has doubled.
const LOOK_BACK: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub mode: TouchMode,
    /// An update by a kernel that shows no sign of synchronising with others.
    only_counts: bool,
}

impl Sort {
    pub fn of(by: &PendingUse) -> Sort {
        let is_aloof = matches!(by.actor.role, UseRole::Kernel { publishes: false, .. }) && !by.actor.gave_way;
        Sort { mode: by.mode, only_counts: by.mode == TouchMode::Update && is_aloof }
    }

    /// Whether two such uses of a byte can conflict, or synchronise.
    pub fn concerns(self, other: Sort) -> bool {
        (self.mode.writes() || other.mode.writes()) && !(self.only_counts && other.only_counts)
    }
}

pub struct UseMark {
    pub by: Arc<PendingUse>,
    pub bytes: TouchedBytes,
}

#[derive(Default)]
pub struct UseMarks(SmallVec<[MarkGroup; 1]>);

struct MarkGroup {
    sort: Sort,
    /// Oldest first.
    marks: SmallVec<[UseMark; 1]>,
    /// How many were left when all were last looked at.
    swept: u32,
}

impl UseMarks {
    pub fn of_sorts(&self, wanted: impl Fn(Sort) -> bool) -> impl Iterator<Item = &UseMark> {
        self.0.iter().filter(move |group| wanted(group.sort)).flat_map(|group| &group.marks)
    }

    pub fn record(&mut self, order: &HappensBefore, point: &OrderPoint, by: &Arc<PendingUse>, bytes: TouchedBytes) {
        let stays = |mark: &mut UseMark| {
            let is_own = mark.by.actor.id == by.actor.id;
            if (by.mode == mark.by.mode || !is_own) && point.follows(mark.by.actor.stamp) {
                mark.bytes.remove(&bytes);
            }
            !mark.bytes.is_empty() && mark.by.is_pending(order)
        };
        for group in self.0.iter_mut().filter(|group| by.mode == TouchMode::Write || by.mode == group.sort.mode) {
            if by.mode == TouchMode::Write || group.marks.len() >= 2 * group.swept as usize {
                group.marks.retain(stays);
                group.swept = group.marks.len() as u32;
            } else {
                group.sift_latest(stays);
            }
        }
        let sort = Sort::of(by);
        let mark = UseMark { by: by.clone(), bytes };
        match self.0.iter_mut().find(|group| group.sort == sort) {
            Some(group) => group.marks.push(mark),
            None => {
                self.0.retain(|group| !group.marks.is_empty());
                self.0.push(MarkGroup { sort, marks: SmallVec::from_buf([mark]), swept: 0 });
            }
        }
    }

    /// What the host may do to the block unseen. Marks that no longer matter are dropped on the way.
    pub fn host_access(&mut self, order: &HappensBefore) -> HostAccess {
        for group in &mut self.0 {
            let last_pending = group.marks.iter().rposition(|mark| mark.by.is_pending(order));
            group.marks.truncate(last_pending.map_or(0, |last| last + 1));
        }
        self.0.retain(|group| !group.marks.is_empty());
        self.0.iter().map(|group| group.sort.mode.leaves_the_host()).fold(HostAccess::ReadWrite, HostAccess::min)
    }
}

impl MarkGroup {
    fn sift_latest(&mut self, mut stays: impl FnMut(&mut UseMark) -> bool) {
        for at in (self.marks.len().saturating_sub(LOOK_BACK)..self.marks.len()).rev() {
            if !stays(&mut self.marks[at]) {
                self.marks.remove(at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use gpu::{HostSite, OperationId, Return, StreamId, StreamKind};

    use super::super::history::Actor;
    use super::*;

    /// Each stream's operations follow each other, and no other stream's.
    fn after_reads(count: u64, streams: u64) -> UseMarks {
        let mut order = HappensBefore::default();
        let mut marks = UseMarks::default();
        for number in 0..count {
            let id = OperationId(number);
            let stream = StreamId(number % streams);
            order.enqueue(id, number.checked_sub(streams).map(OperationId).as_slice());
            order.start(id, stream);
            let point = order.point(id).unwrap();
            let actor = Actor {
                id,
                stamp: point.stamp,
                role: UseRole::Routine,
                call: "",
                returns: Return::AtOnce,
                site: HostSite::default(),
                stream,
                stream_kind: StreamKind::NonBlocking,
                lineage: None,
                launch: None,
                gave_way: false,
            };
            marks.record(
                &order,
                point,
                &PendingUse::new(&Arc::new(actor), TouchMode::Read, None),
                TouchedBytes::Run(0..8),
            );
        }
        marks
    }

    fn met_by(marks: &UseMarks, mode: TouchMode) -> usize {
        marks.of_sorts(|sort| sort.concerns(Sort { mode, only_counts: false })).count()
    }

    #[test]
    fn a_write_meets_every_unordered_read_and_a_read_none() {
        let marks = after_reads(1000, 1000);
        assert_eq!([TouchMode::Write, TouchMode::Read].map(|mode| met_by(&marks, mode)), [1000, 0]);
    }

    #[test]
    fn a_read_takes_the_place_of_its_streams_last() {
        assert_eq!(met_by(&after_reads(1000, 8), TouchMode::Write), 8);
    }
}
