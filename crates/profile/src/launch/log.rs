//! Writes down what the engine tells, for the stages. This is all that the engine's own thread has to do.

use std::sync::Arc;

use engine::{AccessKind, AsyncTransfer, AsyncTransferKind, At, KernelEvent, LaneRows, Lanes, Request, WgmmaProduct};
use hardware::SCHEDULERS_PER_SM;
use ir::{Async, AsyncGroup, Space};
use numeric::matrix::MatrixRole;
use report::AsyncKind;

use super::StageChain;
use super::batch::{CountedAccess, CountedTransfer, TraceBatch, TraceEntry, operation_of};
use super::overlap::AsyncStep;
use crate::pipeline::Pipeline;

/// A batch and the work that comes of it should stay in a core's own cache.
const BATCH_BYTES: usize = 96 << 10;
/// Before it is known how much work that is. A launch that tells no more never calls for help.
const FIRST_BYTES: usize = 8 << 10;

pub struct LaunchLog {
    pub pipeline: Arc<Pipeline<StageChain>>,
    has_called_helpers: bool,
    batch: TraceBatch,
    /// What the batch may hear. The results do not depend on where batches end.
    room: usize,

    has_points: bool,
}

impl LaunchLog {
    pub fn new(chain: StageChain, threads: usize, mut spare: Vec<TraceBatch>) -> LaunchLog {
        spare.iter_mut().for_each(|batch| batch.clear());
        LaunchLog {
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
    pub fn close(&mut self) -> Vec<TraceBatch> {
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
    fn push(&mut self, entry: TraceEntry) {
        self.batch.heard.entries.push(entry);
        if self.batch.heard.bytes() >= self.room {
            self.submit();
        }
    }

    pub fn block_begins(&mut self, block: u64, seat: u32) {
        self.push(TraceEntry::BlockBegins { block, seat });
    }

    /// `seat` is that of the cluster's first block.
    #[inline]
    pub fn hear(&mut self, event: &KernelEvent<'_, '_>, seat: u32) {
        match *event {
            KernelEvent::Traced { block, seat, records, .. } => {
                if !std::mem::replace(&mut self.has_points, true) {
                    self.batch.heard.points = Some(records.points.clone());
                }
                self.batch.heard.words.extend_from_slice(records.words);
                self.push(TraceEntry::Records { block, seat, words: records.words.len() as u32 });
            }
            KernelEvent::Enters { at, function, block } => self.push(TraceEntry::Enters { at: *at, function, block }),
            KernelEvent::Branches { at, taken } => self.push(TraceEntry::Branches { at: *at, taken }),
            KernelEvent::Requests { at, request, .. } => self.request(at, request),
            KernelEvent::RequestsTexels { at, request, .. } => {
                self.batch.heard.texels.extend_from_slice(request.texels);
                let texels = request.texels.len() as u32;
                self.push(TraceEntry::RequestsTexels { at: *at, op: operation_of(request.kind), texels });
            }
            KernelEvent::Transfers { at, transfer, .. } => self.transfer(at, transfer),
            KernelEvent::Multiplies { at, product, .. } => self.product(at, product),
            KernelEvent::OrdersAsync { at, op, .. } => match op {
                Async::Commit(group) if group != AsyncGroup::Copies => self.overlap(at, AsyncStep::Commit(group)),
                Async::Await { group, pending, .. } if group != AsyncGroup::Copies => {
                    self.overlap(at, AsyncStep::AwaitGroups { group, pending })
                }
                // A `cp.async` counts among the loads, and fences cost nothing here.
                _ => {}
            },
            KernelEvent::ArrivesInCluster { at, releases } => self.overlap(at, AsyncStep::ArriveInCluster { releases }),
            KernelEvent::ClusterBarrierOpens => {
                let site = ir::SiteId::new(0);
                let nobody = At { block: 0, rank: 0, seat, warp: 0, lanes: Lanes::NONE, site, user_site: site };
                self.overlap(&nobody, AsyncStep::OpenCluster);
            }
            KernelEvent::LeavesClusterBarrier { at } => self.overlap(at, AsyncStep::LeaveCluster),
            KernelEvent::Arrives { arrival, .. } => self.push(TraceEntry::Arrives { at: arrival.at }),
            KernelEvent::BarrierOpens { arrivals, .. } => {
                arrivals
                    .iter()
                    .for_each(|arrival| self.push(TraceEntry::Meets { at: arrival.at, waits: arrival.waits }));
                self.push(TraceEntry::BarrierOpens);
            }
            KernelEvent::BlockEnds { rank } => self.push(TraceEntry::BlockEnds { seat: seat + rank }),
            KernelEvent::Exits { .. }
            | KernelEvent::Enqueued { .. }
            | KernelEvent::Updated { .. }
            | KernelEvent::Fences { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::Collects { .. }
            | KernelEvent::BlockIsStuck { .. }
            | KernelEvent::Hook { .. } => {}
        }
    }

    fn overlap(&mut self, at: &At, overlap: AsyncStep) {
        self.push(TraceEntry::Overlaps { at: *at, overlap });
    }

    #[inline]
    fn request(&mut self, at: &At, request: &Request<'_>) {
        if request.access.is_mbarrier {
            self.mbarrier(at, request);
        }
        let mut access = CountedAccess::new(request.kind, request.atomic, request.access);
        if access.space != Space::Constant {
            // The counter knows a `__constant__` variable from other memory that cannot be written.
            access.space = if request.space == Space::Constant { Space::Global } else { request.space };
        }
        let spacing = if request.spread.is_dense { i64::from(access.bytes) } else { 0 };
        let head = [request.spread.lowest.wrapping_add_signed(-spacing * at.lanes.first() as i64)];
        let is_one_row = request.spread.is_dense || request.spread.lowest == request.spread.highest;
        let rows = LaneRows { heads: if is_one_row { &head } else { request.addresses }, spacing };
        self.batch.heard.words.extend_from_slice(rows.heads);
        self.push(TraceEntry::Requests { at: *at, access, heads: rows.heads.len() as u8, spacing: spacing as i32 });
    }

    #[inline(never)]
    fn mbarrier(&mut self, at: &At, request: &Request<'_>) {
        let mut last = None;
        for lane in at.lanes {
            let address = request.addresses[lane] as u32;
            let parity = || request.current(lane, 0).map(|state| state >> ir::mbarrier::PHASE_SHIFT);
            let overlap = match request.kind {
                AccessKind::Atomic => AsyncStep::Signal(address),
                AccessKind::Load if parity() != Some(request.values[0].lane(lane)) => AsyncStep::AwaitSignal(address),
                _ => continue,
            };
            if last.replace(address) != Some(address) {
                self.overlap(at, overlap);
            }
        }
    }

    fn transfer(&mut self, at: &At, event: &AsyncTransfer<'_>) {
        let kind = match (event.from, event.to, event.kind) {
            (_, Space::Global, AsyncTransferKind::Copy) => AsyncKind::BulkStore,
            (_, Space::Global, AsyncTransferKind::Reduce) => AsyncKind::BulkReduce,
            (Some(Space::Global), ..) => AsyncKind::BulkLoad,
            _ => AsyncKind::ClusterCopy,
        };
        let transfer = CountedTransfer {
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
        self.push(TraceEntry::Transfers { at: *at, transfer, runs });
    }

    /// The four warps of a warpgroup read their own rows of `A`, and `B` together.
    fn product(&mut self, at: &At, product: &WgmmaProduct<'_>) {
        let leads = at.warp.is_multiple_of(SCHEDULERS_PER_SM);
        let own = product.strips.iter().filter(|strip| leads || strip.role == MatrixRole::A);
        self.push(TraceEntry::Multiplies {
            at: *at,
            columns: product.columns,
            bytes: own.map(|strip| strip.bytes).sum(),
        });
    }
}

impl Drop for LaunchLog {
    /// After a panic, the helpers must not wait for more.
    fn drop(&mut self) {
        self.pipeline.close();
    }
}
