//! Writes down what the engine tells, for the stages. This is all that the engine's own thread has to do.

use std::sync::Arc;

use engine::{AccessKind, AsyncTransfer, At, Event, Lanes, Product, Request, Rows, TransferKind};
use hardware::SCHEDULERS_PER_SM;
use ir::{Async, Group, Space};
use numeric::matrix::Role;
use report::AsyncKind;

use super::Chain;
use super::batch::{Access, Batch, Entry, Transfer, operation_of};
use super::overlap::Overlap;
use crate::pipeline::Pipeline;

/// A batch and the work that comes of it should stay in a core's own cache.
const BATCH_BYTES: usize = 96 << 10;
/// Before it is known how much work that is. A launch that tells no more never calls for help.
const FIRST_BYTES: usize = 8 << 10;

pub struct Log {
    pub pipeline: Arc<Pipeline<Chain>>,
    has_called_helpers: bool,
    batch: Batch,
    /// What the batch may hear. The results do not depend on where batches end.
    room: usize,

    has_points: bool,
}

impl Log {
    pub fn new(chain: Chain, threads: usize, mut spare: Vec<Batch>) -> Log {
        spare.iter_mut().for_each(|batch| batch.clear());
        Log {
            batch: spare.pop().unwrap_or_default(),
            pipeline: Arc::new(Pipeline::new(chain, threads, spare)),
            has_called_helpers: false,
            room: FIRST_BYTES,

            has_points: false,
        }
    }

    /// Returns when all that it has heard has been modelled.
    pub fn settle(&mut self) {
        self.pipeline.settle(&mut self.batch);
        self.batch.clear();
    }

    /// Settles, and gives the batches for another launch.
    pub fn close(&mut self) -> Vec<Batch> {
        self.settle();
        let mut spare = self.pipeline.close();
        spare.push(std::mem::take(&mut self.batch));
        spare
    }

    #[inline(never)]
    fn submit(&mut self) {
        if !std::mem::replace(&mut self.has_called_helpers, true) {
            self.pipeline.call_helpers();
        }
        self.pipeline.submit(&mut self.batch);
        let heard = self.batch.heard.bytes();
        if heard > 0 {
            self.room = BATCH_BYTES * heard / (heard + self.batch.work.bytes);
        }
        self.batch.clear();
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry) {
        self.batch.heard.entries.push(entry);
        if self.batch.heard.bytes() >= self.room {
            self.submit();
        }
    }

    pub fn block_begins(&mut self, block: u64, seat: u32) {
        self.push(Entry::BlockBegins { block, seat });
    }

    /// `seat` is that of the cluster's first block.
    #[inline]
    pub fn hear(&mut self, event: &Event<'_, '_>, seat: u32) {
        match *event {
            Event::Traced { block, seat, records, .. } => {
                if !std::mem::replace(&mut self.has_points, true) {
                    self.batch.heard.points = Some(records.points.clone());
                }
                self.batch.heard.words.extend_from_slice(records.words);
                self.push(Entry::Records { block, seat, words: records.words.len() as u32 });
            }
            Event::Enters { at, function, block } => self.push(Entry::Enters { at: *at, function, block }),
            Event::Branches { at, taken } => self.push(Entry::Branches { at: *at, taken }),
            Event::Requests { at, request, .. } => self.request(at, request),
            Event::RequestsTexels { at, request, .. } => {
                self.batch.heard.texels.extend_from_slice(request.texels);
                let texels = request.texels.len() as u32;
                self.push(Entry::RequestsTexels { at: *at, op: operation_of(request.kind), texels });
            }
            Event::Transfers { at, transfer, .. } => self.transfer(at, transfer),
            Event::Multiplies { at, product, .. } => self.product(at, product),
            Event::OrdersAsync { at, op, .. } => match op {
                Async::Commit(group) if group != Group::Copies => self.overlap(at, Overlap::Commit(group)),
                Async::Await { group, pending, .. } if group != Group::Copies => {
                    self.overlap(at, Overlap::AwaitGroups { group, pending })
                }
                // A `cp.async` counts among the loads, and fences cost nothing here.
                _ => {}
            },
            Event::ArrivesInCluster { at, releases } => self.overlap(at, Overlap::ArriveInCluster { releases }),
            Event::ClusterBarrierOpens => {
                let site = ir::SiteId::new(0);
                let nobody = At { block: 0, rank: 0, seat, warp: 0, lanes: Lanes::NONE, site, user_site: site };
                self.overlap(&nobody, Overlap::OpenCluster);
            }
            Event::LeavesClusterBarrier { at } => self.overlap(at, Overlap::LeaveCluster),
            Event::Arrives { arrival, .. } => self.push(Entry::Arrives { at: arrival.at }),
            Event::BarrierOpens { arrivals, .. } => {
                arrivals.iter().for_each(|arrival| self.push(Entry::Meets { at: arrival.at, waits: arrival.waits }));
                self.push(Entry::BarrierOpens);
            }
            Event::BlockEnds { rank } => self.push(Entry::BlockEnds { seat: seat + rank }),
            Event::Exits { .. }
            | Event::Enqueued { .. }
            | Event::Updated { .. }
            | Event::Fences { .. }
            | Event::WarpgroupMeets { .. }
            | Event::Collects { .. }
            | Event::BlockIsStuck { .. }
            | Event::Hook { .. } => {}
        }
    }

    fn overlap(&mut self, at: &At, overlap: Overlap) {
        self.push(Entry::Overlaps { at: *at, overlap });
    }

    #[inline]
    fn request(&mut self, at: &At, request: &Request<'_>) {
        if request.access.is_mbarrier {
            self.mbarrier(at, request);
        }
        let mut access = Access::new(request.kind, request.atomic, request.access);
        if access.space != Space::Constant {
            // The counter knows a `__constant__` variable from other memory that cannot be written.
            access.space = if request.space == Space::Constant { Space::Global } else { request.space };
        }
        let spacing = if request.spread.is_dense { i64::from(access.bytes) } else { 0 };
        let head = [request.spread.lowest.wrapping_add_signed(-spacing * at.lanes.first() as i64)];
        let is_one_row = request.spread.is_dense || request.spread.lowest == request.spread.highest;
        let rows = Rows { heads: if is_one_row { &head } else { request.addresses }, spacing };
        self.batch.heard.words.extend_from_slice(rows.heads);
        self.push(Entry::Requests { at: *at, access, heads: rows.heads.len() as u8, spacing: spacing as i32 });
    }

    #[inline(never)]
    fn mbarrier(&mut self, at: &At, request: &Request<'_>) {
        let mut last = None;
        for lane in at.lanes {
            let address = request.addresses[lane] as u32;
            let parity = || request.current(lane, 0).map(|state| state >> ir::mbarrier::PHASE_SHIFT);
            let overlap = match request.kind {
                AccessKind::Atomic => Overlap::Signal(address),
                AccessKind::Load if parity() != Some(request.values[0].lane(lane)) => Overlap::AwaitSignal(address),
                _ => continue,
            };
            if last.replace(address) != Some(address) {
                self.overlap(at, overlap);
            }
        }
    }

    fn transfer(&mut self, at: &At, event: &AsyncTransfer<'_>) {
        let kind = match (event.from, event.to, event.kind) {
            (_, Space::Global, TransferKind::Copy) => AsyncKind::BulkStore,
            (_, Space::Global, TransferKind::Reduce) => AsyncKind::BulkReduce,
            (Some(Space::Global), ..) => AsyncKind::BulkLoad,
            _ => AsyncKind::ClusterCopy,
        };
        let transfer = Transfer {
            kind,
            bytes: event.pieces.iter().fold(0, |sum, piece| sum.saturating_add(piece.bytes)),
            reads_shared: event.from == Some(Space::Shared),
            writes_shared: event.to == Space::Shared,
            completion: event.completion,
            is_repeat: event.is_repeat,
        };
        let runs = &mut self.batch.heard.runs;
        let before = runs.len();
        if kind != AsyncKind::ClusterCopy && !event.is_repeat {
            runs.extend(event.pieces.iter().filter_map(|piece| {
                let start = if event.to == Space::Global { piece.to } else { piece.from? };
                Some(start..start.saturating_add(piece.bytes.into()))
            }));
        }
        let runs = (runs.len() - before) as u32;
        // So few words stand for so many lines that they count at once.
        self.room = self.room.saturating_sub(transfer.bytes as usize / 16);
        self.push(Entry::Transfers { at: *at, transfer, runs });
    }

    /// The four warps of a warpgroup read their own rows of `A`, and `B` together.
    fn product(&mut self, at: &At, product: &Product<'_>) {
        let leads = at.warp.is_multiple_of(SCHEDULERS_PER_SM);
        let own = product.strips.iter().filter(|strip| leads || strip.role == Role::A);
        self.push(Entry::Multiplies { at: *at, columns: product.columns, bytes: own.map(|strip| strip.bytes).sum() });
    }
}

impl Drop for Log {
    /// After a panic, the helpers must not wait for more.
    fn drop(&mut self) {
        self.pipeline.close();
    }
}
