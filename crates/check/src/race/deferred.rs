//! Reads of shared memory that are not in its history yet.
//!
//! A scattered read is costly to record, and only a write looks at the record. Mostly a barrier comes before the next
//! write, and ends the need for it.

use engine::{Lanes, Request, WARP, each_lane};

use super::clock::Time;
use super::footprint::{LINE, RequestFootprint};
use super::history::{AccessHistory, HistoryEntry};
use super::origin::AccessOriginId;
use super::prune::Pruner;

/// A read whose lanes are closer than this takes few entries.
const SCATTERED: u64 = 4 * LINE;
const MOST: usize = 1024;

/// Of one block, oldest first.
#[derive(Default)]
pub struct DeferredReads(Vec<Read>);

struct Read {
    origin: AccessOriginId,
    time: Time,
    warp: u8,
    lanes: Lanes,
    addresses: [u32; WARP],
    pattern: u32,
}

impl DeferredReads {
    /// Whether a plain read can wait here. It cannot if it has a write to be checked against.
    #[inline]
    pub fn can_take(&self, request: &Request<'_>, history: &AccessHistory) -> bool {
        let addresses = request.spread.lowest..=request.spread.highest;
        // Once one waits, those after it had better too: the history keeps reads in their order.
        let is_worth_it = addresses.end() - addresses.start() >= SCATTERED || !self.0.is_empty();
        is_worth_it && self.0.len() < MOST && history.has_only_reads(addresses)
    }

    #[inline]
    pub fn push(
        &mut self,
        origin: AccessOriginId,
        time: Time,
        warp: u32,
        lanes: Lanes,
        footprint: RequestFootprint<'_>,
    ) {
        let addresses = each_lane(|lane| footprint.addresses[lane] as u32);
        self.0.push(Read { origin, time, warp: warp as u8, lanes, addresses, pattern: footprint.pattern });
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// Comes before anything else looks at the history's reads, or adds to them.
    #[inline]
    pub fn record(&mut self, history: &mut AccessHistory, pruner: &Pruner<'_>) {
        if !self.0.is_empty() {
            self.0.drain(..).for_each(|read| read.record(history, pruner));
        }
    }
}

impl Read {
    fn record(&self, history: &mut AccessHistory, pruner: &Pruner<'_>) {
        let Read { origin, time, warp, .. } = *self;
        let footprint = RequestFootprint { addresses: &self.addresses.map(u64::from), pattern: self.pattern };
        for run in footprint.runs(self.lanes) {
            let entry = HistoryEntry { bytes: run.bytes, block: pruner.block, time, origin, warp, owners: run.owners };
            history.line(run.line).record(entry, pruner);
        }
    }
}
