//! Bulk copies and `wgmma`. They pass registers and L1 by, so they have no lanes, sectors or bank conflicts: only bytes.

use std::ops::Range;

use engine::{At, Completion};
use hardware::SCHEDULERS_PER_SM;
use ir::cluster::rank_of;
use report::{AsyncKind, Operation, Space};

use super::LaunchCounter;
use super::batch::CountedTransfer;
use super::overlap::{AsyncStep, CopyDistance};
use crate::memory::{L1Route, Trip};
use crate::request::{Cost, LINE};

impl LaunchCounter {
    fn async_tally(&mut self, at: &At, kind: AsyncKind) -> usize {
        let (space, op) = match kind {
            AsyncKind::BulkLoad => (Space::Global, Operation::Load),
            AsyncKind::BulkStore => (Space::Global, Operation::Store),
            AsyncKind::BulkReduce => (Space::Global, Operation::Atomic),
            AsyncKind::ClusterCopy => (Space::Shared, Operation::Store),
            AsyncKind::Wgmma => (Space::Shared, Operation::Load),
        };
        self.tallies.find(at, space, op, Some(kind))
    }

    /// It reads or writes these `runs` of global memory.
    pub(super) fn transfers(&mut self, at: &At, transfer: CountedTransfer, runs: &[Range<u64>]) {
        let CountedTransfer { kind, bytes, completion, is_repeat, .. } = transfer;
        let read = if transfer.reads_shared { u64::from(bytes) } else { 0 };
        let written = if transfer.writes_shared { u64::from(bytes) } else { 0 };
        // A copy completes in the block that it goes to.
        let is_remote = matches!(completion, Completion::Barrier { address, .. } if rank_of(address) != at.rank);

        let warp = self.warp_of(at);
        let index = self.async_tally(at, kind);
        let tally = self.tallies.get_mut(index);
        let counts = &mut tally.async_counts;
        counts.requests += u64::from(!is_repeat);
        counts.shared_read_bytes += read;
        counts.shared_write_bytes += written;
        counts.remote_bytes += if is_remote { written } else { 0 };
        counts.global_bytes += runs.iter().map(|run| run.end - run.start).sum::<u64>();
        tally.busy_cycles += (read + written) as f64 / LINE as f64;

        let mut visit = |route| {
            let trip = Trip::new(index as u32, self.warps[warp].sm, route);
            let cost = Cost::of_runs(runs.iter().cloned());
            CopyDistance::Global { trip: self.memory.visit_each(trip, None, &cost, tally, &mut self.work.itinerary) }
        };
        let source = match kind {
            _ if is_repeat => CopyDistance::Multicast,
            AsyncKind::BulkLoad => visit(L1Route::UncachedLoad),
            AsyncKind::BulkStore => visit(L1Route::BulkStore),
            AsyncKind::BulkReduce => visit(L1Route::Atomic),
            AsyncKind::ClusterCopy | AsyncKind::Wgmma => CopyDistance::Cluster,
        };
        self.overlaps(at, AsyncStep::Copy { source, bytes, completion });
        self.staging.disprove();
    }

    pub(super) fn multiplies(&mut self, at: &At, columns: u16, bytes: u32) {
        let index = self.async_tally(at, AsyncKind::Wgmma);
        let tally = self.tallies.get_mut(index);
        tally.async_counts.requests += u64::from(at.warp.is_multiple_of(SCHEDULERS_PER_SM));
        tally.async_counts.shared_read_bytes += u64::from(bytes);
        tally.busy_cycles += f64::from(bytes) / LINE as f64;
        self.overlaps(at, AsyncStep::Multiply { columns });
        self.staging.disprove();
    }
}
