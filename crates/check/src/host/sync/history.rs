//! What unfinished operations have done to one allocation, block by block.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu::{HostAccess, Launch, Lineage, OperationId, Return, Site, StreamId, StreamKind};
use report::Location;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bytes::{BLOCK, Bytes};
use super::footprint::Mode;
use super::marks::{Marks, Sort};
use super::order::{Order, Point, Stamp};

/// What is kept of an operation for as long as a mark names it.
pub struct Actor {
    pub id: OperationId,
    pub stamp: Stamp,
    pub role: Role,
    pub call: &'static str,
    pub returns: Return,
    pub site: Site,
    pub stream: StreamId,
    pub stream_kind: StreamKind,
    /// Only what a kernel has enqueued.
    pub lineage: Option<Arc<Lineage>>,
    /// Only a launch that knows its tensors.
    pub launch: Option<Arc<Launch>>,
    /// Later work started while it ran, which happens only if it waited for that.
    pub gave_way: bool,
}

pub enum Role {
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

/// One [`super::Touch`], once its bytes are spread over the blocks.
pub struct Use {
    pub actor: Arc<Actor>,
    pub mode: Mode,
    pub line: Option<Box<Location>>,
    /// One finding is enough: what else meets these bytes lacks the same synchronisation.
    is_reported: AtomicBool,
}

impl Use {
    pub fn new(actor: &Arc<Actor>, mode: Mode, line: Option<Location>) -> Arc<Use> {
        Arc::new(Use { actor: actor.clone(), mode, line: line.map(Box::new), is_reported: AtomicBool::new(false) })
    }

    pub fn mark_reported(&self) {
        self.is_reported.store(true, Relaxed);
    }

    pub fn is_pending(&self, order: &Order) -> bool {
        !self.is_reported.load(Relaxed) && !order.is_awaited(self.actor.stamp)
    }
}

/// A pending use, and the first address at which something else met it.
pub type Meeting = (Arc<Use>, u64);

/// Marks by the number of their block. Most small allocations have only one, and a table would treble their cost.
#[derive(Default)]
struct Blocks {
    first: Option<(u64, Marks)>,
    others: FxHashMap<u64, Marks>,
}

impl Blocks {
    fn numbers(&self) -> impl Iterator<Item = u64> {
        self.first.iter().map(|(number, _)| number).chain(self.others.keys()).copied()
    }

    fn get(&self, block: u64) -> Option<&Marks> {
        match &self.first {
            Some((first, marks)) if *first == block => Some(marks),
            _ => self.others.get(&block),
        }
    }

    fn get_mut(&mut self, block: u64) -> Option<&mut Marks> {
        match &mut self.first {
            Some((first, marks)) if *first == block => Some(marks),
            _ => self.others.get_mut(&block),
        }
    }

    fn get_or_add(&mut self, block: u64) -> &mut Marks {
        let (first, marks) = self.first.get_or_insert((block, Marks::default()));
        if *first == block { marks } else { self.others.entry(block).or_default() }
    }
}

#[derive(Default)]
pub struct History {
    /// The stream-ordered allocation, which every use must follow.
    pub birth: Option<Arc<Use>>,
    blocks: Blocks,
    /// Every mark is by one of these, or by what one of them follows. It stops growing beyond [`WIDEST_FRONT`].
    front: SmallVec<[Stamp; 1]>,
}

/// With more streams than this at one allocation, each operation is set against all its blocks.
const WIDEST_FRONT: usize = 8;

impl History {
    /// Whether it is plain that every pending use comes before this point.
    pub fn is_before(&self, order: &Order, point: &Point) -> bool {
        self.front.len() <= WIDEST_FRONT
            && self.front.iter().all(|&stamp| point.follows(stamp) || order.is_awaited(stamp))
    }

    /// The pending uses of some of these bytes whose sort is `wanted`, each once.
    pub fn meetings<'a>(
        &self,
        order: &Order,
        blocks: impl IntoIterator<Item = &'a (u64, Bytes)>,
        wanted: impl Fn(Sort) -> bool,
    ) -> Vec<Meeting> {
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
    pub fn uses(&self) -> impl Iterator<Item = &Arc<Use>> {
        let all = self.blocks.first.iter().map(|(_, marks)| marks).chain(self.blocks.others.values());
        all.flat_map(|marks| marks.of_sorts(|_| true)).map(|mark| &mark.by)
    }

    /// All blocks that have marks, whole and in order.
    pub fn everything(&self) -> Vec<(u64, Bytes)> {
        let mut all: Vec<_> = self.blocks.numbers().map(|block| (block, Bytes::Run(0..BLOCK as u16))).collect();
        all.sort_unstable_by_key(|(block, _)| *block);
        all
    }

    /// The same among the blocks with these numbers.
    pub fn within(&self, numbers: Range<u64>) -> Vec<(u64, Bytes)> {
        let marked = numbers.filter(|block| self.blocks.get(*block).is_some());
        marked.map(|block| (block, Bytes::Run(0..BLOCK as u16))).collect()
    }

    pub fn record(&mut self, order: &Order, point: &Point, by: &Arc<Use>, blocks: Vec<(u64, Bytes)>) {
        if self.front.len() <= WIDEST_FRONT {
            self.front.retain(|&mut stamp| !point.follows(stamp) && !order.is_awaited(stamp));
            self.front.push(by.actor.stamp);
        }
        for (block, bytes) in blocks {
            self.blocks.get_or_add(block).record(order, point, by, bytes);
        }
    }

    /// What the host may do to these blocks unseen.
    pub fn host_access(&mut self, order: &Order, blocks: Range<u64>) -> HostAccess {
        let each = blocks.filter_map(|block| Some(self.blocks.get_mut(block)?.host_access(order)));
        each.fold(HostAccess::ReadWrite, HostAccess::min)
    }
}
