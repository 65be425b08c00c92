//! The first stage: counts all that is exact, and lists the work of the caches and the clocks.

use std::ops::Range;

use engine::{At, LaneRows, Lanes, Records, Texel};

use super::Setup;
use super::batch::{CacheWork, Heard, TraceBatch, TraceEntry};
use super::clocks::{BlockTimes, ClockAction, Tick};
use super::contention::Contention;
use super::crowding::FrameUse;
use super::divergence::Divergence;
use super::overlap::AsyncStep;
use super::requests::Rates;
use super::reuse::ReuseTracker;
use super::staging::StagingTracker;
use super::tally::Tallies;
use super::traced::PointPlans;
use super::visit::MemorySystem;
use super::warps::Warps;
use crate::memory::local_lines_per_warp;
use crate::request;

/// How often warps entered a basic block, and with how many lanes in all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entries {
    pub warps: u64,
    pub lanes: u64,
}

pub struct LaunchCounter {
    pub setup: Setup,
    pub rates: Rates,
    pub tallies: Tallies,
    /// By [`Plan::block_index`](crate::plan::Plan::block_index).
    pub entries: Vec<Entries>,
    pub divergence: Divergence,
    pub contention: Contention,
    pub staging: StagingTracker,
    pub memory: MemorySystem,
    /// From the clocks, once the launch is over.
    pub times: BlockTimes,
    pub(super) reuse: ReuseTracker,
    pub(super) warps: Warps,
    interleaved_blocks: u32,
    pub(super) local_lines_per_warp: u32,
    pub(super) frame_use: FrameUse,
    /// The batch's, while it is counted.
    pub(super) work: CacheWork,
    points: Option<PointPlans>,
}

/// What the entries so far have left of a batch's other lists.
struct Rest<'a> {
    words: &'a [u64],
    texels: &'a [Texel],
    runs: &'a [Range<u64>],
}

/// Takes the first `count` off a list.
fn take<'a, T>(list: &mut &'a [T], count: u32) -> &'a [T] {
    list.split_off(..count as usize).unwrap_or_default()
}

impl LaunchCounter {
    pub fn new(setup: Setup) -> Self {
        let sampled_blocks = [0, setup.blocks() / 2];
        let request_cycles = f64::from(hardware::WARP_SIZE) / setup.device.timing.load_store_lanes_per_sm;
        // Sums of such fractions are exact, and so the same however the memos group them.
        let request_cycles = (request_cycles * 256.0).round() / 256.0;
        LaunchCounter {
            rates: Rates { row_lanes: request::row_lanes(setup.block[0]), request_cycles: request_cycles as f32 },
            tallies: Tallies::new(setup.plan.sites.len()),
            entries: vec![Entries::default(); setup.plan.blocks.len()],
            divergence: Divergence::default(),
            contention: Contention::default(),
            staging: StagingTracker::new(sampled_blocks),
            memory: MemorySystem::new(setup.ordinal, setup.objects.clone()),
            times: BlockTimes::default(),
            reuse: ReuseTracker::new(sampled_blocks),
            warps: Warps::new(setup.block_warps()),
            interleaved_blocks: setup.interleaved_blocks(),
            local_lines_per_warp: local_lines_per_warp(setup.interleaved_blocks() * setup.block_warps()),
            frame_use: FrameUse::default(),
            work: CacheWork::default(),
            points: None,
            setup,
        }
    }

    pub(super) fn count(&mut self, TraceBatch { heard, work }: &mut TraceBatch) {
        let mut points =
            heard.points.take().map(|points| PointPlans::new(points, &self.setup.plan)).or(self.points.take());
        std::mem::swap(&mut self.work, work);
        engine::vectorised(
            #[inline(always)]
            || self.count_entries(heard, &mut points),
        );
        std::mem::swap(&mut self.work, work);
        self.points = points;
        work.itinerary.flows = self.tallies.len();
        work.bytes = work.itinerary.bytes() + size_of_val(&*work.ticks);
    }

    /// Here and in the other loops over many items, at most three cases are in line. A jump through a table takes some
    /// CPUs as long as the rest.
    #[inline(always)]
    fn count_entries(&mut self, heard: &Heard, points: &mut Option<PointPlans>) {
        let mut rest = Rest { words: &heard.words, texels: &heard.texels, runs: &heard.runs };
        for entry in &heard.entries {
            match *entry {
                TraceEntry::Enters { ref at, function, block } => {
                    let warp = self.warp_of(at);
                    self.enters(at, warp, self.setup.plan.block_index(function, block));
                }
                TraceEntry::Branches { ref at, taken } => {
                    let warp = self.warp_of(at);
                    let branch = self.divergence.find(at);
                    self.branches(warp, at.lanes, branch, taken);
                }
                TraceEntry::Requests { ref at, access, heads, spacing } => {
                    let rows = LaneRows { heads: take(&mut rest.words, heads.into()), spacing: spacing.into() };
                    let warp = self.warp_of(at);
                    self.requests(at, warp, access, rows);
                }
                _ => self.count_other(entry, &mut rest, points),
            }
        }
    }

    #[inline(never)]
    fn count_other(&mut self, entry: &TraceEntry, rest: &mut Rest<'_>, points: &mut Option<PointPlans>) {
        match *entry {
            TraceEntry::Enters { .. } | TraceEntry::Branches { .. } | TraceEntry::Requests { .. } => {}
            TraceEntry::BlockBegins { block, seat } => self.block_begins(block, seat),
            TraceEntry::BlockEnds { seat } => self.warps.end_block(seat, &mut self.work.ticks),
            TraceEntry::Records { block, seat, words } => {
                let Some(PointPlans { all, plans }) = points else { return };
                let records = Records { words: take(&mut rest.words, words), points: all };
                engine::vectorised(
                    #[inline(always)]
                    move || self.count_records(block, seat, records, plans),
                );
            }
            TraceEntry::RequestsTexels { ref at, op, texels } => {
                self.requests_texels(at, op, take(&mut rest.texels, texels))
            }
            TraceEntry::Transfers { ref at, transfer, runs } => {
                self.transfers(at, transfer, take(&mut rest.runs, runs))
            }
            TraceEntry::Multiplies { ref at, columns, bytes } => self.multiplies(at, columns, bytes),
            TraceEntry::Overlaps { ref at, overlap } => self.overlaps(at, overlap),
            TraceEntry::Arrives { ref at } => {
                if self.setup.plan.sites[at.site].waits {
                    let warp = self.warp_of(at);
                    self.warps[warp].await_loads();
                }
            }
            TraceEntry::Meets { ref at, waits } => {
                let warp = self.warp_of(at);
                self.warps.tick(warp, ClockAction::Meet { waits }, &mut self.work.ticks);
            }
            TraceEntry::BarrierOpens => self.work.ticks.push(Tick::of(ClockAction::OpenBarrier)),
        }
    }

    /// The number of a warp that goes on.
    #[inline(always)]
    pub(super) fn warp_of(&mut self, at: &At) -> usize {
        self.warps.goes_on(at, &mut self.work.ticks)
    }

    /// The first wave is dealt out one block at a time. After that, an SM whose blocks end together takes several.
    fn block_begins(&mut self, block: u64, seat: u32) {
        let device = &self.setup.device;
        let together = (device.timing.refill_blocks as u32).min(self.setup.occupancy.blocks_per_sm).max(1);
        let turn = block.checked_sub(self.setup.seats().into()).map_or(block, |later| later / u64::from(together));
        // A block that ends within its first turn leaves its seat to the next at once, where a GPU would have had both
        // under way. So local memory goes by the block, and not by the seat.
        let frames = (block % u64::from(self.interleaved_blocks)) as u32;
        self.warps.begin_block(seat, (turn % u64::from(device.sms)) as u16, frames, &mut self.work.ticks);
    }

    /// `block` is an index of the plan's.
    #[inline(always)]
    pub(super) fn enters(&mut self, at: &At, warp: usize, block: usize) {
        let plan = &self.setup.plan.blocks[block];
        let entries = &mut self.entries[block];
        entries.warps += 1;
        entries.lanes += u64::from(at.lanes.len());
        let state = &mut self.warps[warp];
        state.enter(plan);
        self.divergence.enters(&mut state.splits, at.lanes, plan.mix.instructions);
        if !plan.spills.is_empty() {
            self.spills(*at, warp, block);
        }
    }

    #[inline(always)]
    pub(super) fn branches(&mut self, warp: usize, lanes: Lanes, branch: u32, taken: Lanes) {
        self.divergence.branches(&mut self.warps[warp].splits, branch, lanes, taken, self.rates.row_lanes);
    }

    pub(super) fn overlaps(&mut self, at: &At, overlap: AsyncStep) {
        let warp = self.warp_of(at);
        self.warps.tick(warp, ClockAction::Overlap, &mut self.work.ticks);
        self.work.overlaps.push((at.seat - at.rank, overlap));
    }
}
