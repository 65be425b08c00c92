//! What unfinished operations have done to one allocation, block by block.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu::{HostAccess, HostSite, Launch, Lineage, OperationId, Return, StreamId, StreamKind};
use report::Location;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bytes::{BLOCK, TouchedBytes};
use super::footprint::TouchMode;
use super::marks::{Sort, UseMarks};
use super::order::{HappensBefore, OrderPoint, OrderStamp};

/// What is kept of an operation for as long as a mark names it.
pub struct Actor {
    pub id: OperationId,
    pub stamp: OrderStamp,
    pub role: UseRole,
    pub call: &'static str,
    pub returns: Return,
    pub site: HostSite,
    pub stream: StreamId,
    pub stream_kind: StreamKind,
    /// Only what a kernel has enqueued.
    pub lineage: Option<Arc<Lineage>>,
    /// Only a launch that knows its tensors.
    pub launch: Option<Arc<Launch>>,
    /// Later work started while it ran, which happens only if it waited for that.
    pub gave_way: bool,
}

pub enum UseRole {
    /// It `publishes` if it ran a fence, a release or an atomic of the sort that kernels synchronise by.
    Kernel {
        kernel: Arc<gpu::Kernel>,
        publishes: bool,
    },
    Copy {
        bytes: u64,
    },
    Memset {
        bytes: u64,
    },
    Routine,
    Allocation,
    Free,
}

/// One [`super::AllocationTouch`], once its bytes are spread over the blocks.
pub struct PendingUse {
    pub actor: Arc<Actor>,
    pub mode: TouchMode,
    pub line: Option<Box<Location>>,
    /// One finding is enough: what else meets these bytes lacks the same synchronisation.
    is_reported: AtomicBool,
}

impl PendingUse {
    pub fn new(actor: &Arc<Actor>, mode: TouchMode, line: Option<Location>) -> Arc<PendingUse> {
        Arc::new(PendingUse {
            actor: actor.clone(),
            mode,
            line: line.map(Box::new),
            is_reported: AtomicBool::new(false),
        })
    }

    pub fn mark_reported(&self) {
        self.is_reported.store(true, Relaxed);
    }

    pub fn is_pending(&self, order: &HappensBefore) -> bool {
        !self.is_reported.load(Relaxed) && !order.is_awaited(self.actor.stamp)
    }
}

/// A pending use, and the first address at which something else met it.
pub type UseMeeting = (Arc<PendingUse>, u64);

/// Marks by the number of their block. Most small allocations have only one, and a table would treble their cost.
#[derive(Default)]
struct MarksByBlock {
    first: Option<(u64, UseMarks)>,
    others: FxHashMap<u64, UseMarks>,
}

impl MarksByBlock {
    fn numbers(&self) -> impl Iterator<Item = u64> {
        self.first.iter().map(|(number, _)| number).chain(self.others.keys()).copied()
    }

    fn get(&self, block: u64) -> Option<&UseMarks> {
        match &self.first {
            Some((first, marks)) if *first == block => Some(marks),
            _ => self.others.get(&block),
        }
    }

    fn get_mut(&mut self, block: u64) -> Option<&mut UseMarks> {
        match &mut self.first {
            Some((first, marks)) if *first == block => Some(marks),
            _ => self.others.get_mut(&block),
        }
    }

    fn get_or_add(&mut self, block: u64) -> &mut UseMarks {
        let (first, marks) = self.first.get_or_insert((block, UseMarks::default()));
        if *first == block { marks } else { self.others.entry(block).or_default() }
    }
}

#[derive(Default)]
pub struct UseHistory {
    /// The stream-ordered allocation, which every use must follow.
    pub birth: Option<Arc<PendingUse>>,
    blocks: MarksByBlock,
    /// Every mark is by one of these, or by what one of them follows. It stops growing beyond [`WIDEST_FRONT`].
    front: SmallVec<[OrderStamp; 1]>,
}

/// With more streams than this at one allocation, each operation is set against all its blocks.
const WIDEST_FRONT: usize = 8;

impl UseHistory {
    /// Whether it is plain that every pending use comes before this point.
    pub fn is_before(&self, order: &HappensBefore, point: &OrderPoint) -> bool {
        self.front.len() <= WIDEST_FRONT
            && self.front.iter().all(|&stamp| point.follows(stamp) || order.is_awaited(stamp))
    }

    /// The pending uses of some of these bytes whose sort is `wanted`, each once.
    pub fn meetings<'a>(
        &self,
        order: &HappensBefore,
        blocks: impl IntoIterator<Item = &'a (u64, TouchedBytes)>,
        wanted: impl Fn(Sort) -> bool,
    ) -> Vec<UseMeeting> {
        let mut meetings = Vec::new();
        let mut met = FxHashSet::default();
        for (block, bytes) in blocks {
            for mark in self.blocks.get(*block).into_iter().flat_map(|marks| marks.of_sorts(&wanted)) {
                if let Some(offset) = mark.bytes.first_shared(bytes)
                    && mark.by.is_pending(order)
                    && met.insert(Arc::as_ptr(&mark.by))
                {
                    meetings.push((mark.by.clone(), block * BLOCK + u64::from(offset)));
                }
            }
        }
        meetings
    }

    /// The use of each mark.
    pub fn uses(&self) -> impl Iterator<Item = &Arc<PendingUse>> {
        let all = self.blocks.first.iter().map(|(_, marks)| marks).chain(self.blocks.others.values());
        all.flat_map(|marks| marks.of_sorts(|_| true)).map(|mark| &mark.by)
    }

    /// All blocks that have marks, whole and in order.
    pub fn everything(&self) -> Vec<(u64, TouchedBytes)> {
        let mut all: Vec<_> = self.blocks.numbers().map(|block| (block, TouchedBytes::Run(0..BLOCK as u16))).collect();
        all.sort_unstable_by_key(|(block, _)| *block);
        all
    }

    /// The same among the blocks with these numbers.
    pub fn within(&self, numbers: Range<u64>) -> Vec<(u64, TouchedBytes)> {
        let marked = numbers.filter(|block| self.blocks.get(*block).is_some());
        marked.map(|block| (block, TouchedBytes::Run(0..BLOCK as u16))).collect()
    }

    pub fn record(
        &mut self,
        order: &HappensBefore,
        point: &OrderPoint,
        by: &Arc<PendingUse>,
        blocks: Vec<(u64, TouchedBytes)>,
    ) {
        if self.front.len() <= WIDEST_FRONT {
            self.front.retain(|&mut stamp| !point.follows(stamp) && !order.is_awaited(stamp));
            self.front.push(by.actor.stamp);
        }
        for (block, bytes) in blocks {
            self.blocks.get_or_add(block).record(order, point, by, bytes);
        }
    }

    /// What the host may do to these blocks unseen.
    pub fn host_access(&mut self, order: &HappensBefore, blocks: Range<u64>) -> HostAccess {
        let each = blocks.filter_map(|block| Some(self.blocks.get_mut(block)?.host_access(order)));
        each.fold(HostAccess::ReadWrite, HostAccess::min)
    }
}
