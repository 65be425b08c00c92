//! The first stage: counts all that is exact, and lists the work of the caches and the clocks.

use engine::{At, Lanes, Records, Rows};

use super::Setup;
use super::batch::{Batch, Entry, Heard, Work};
use super::clocks::{Action, BlockTimes, Tick};
use super::contention::Contention;
use super::divergence::Divergence;
use super::overlap::Overlap;
use super::reuse::Reuse;
use super::staging::Staging;
use super::tally::Tallies;
use super::traced::Points;
use super::visit::MemorySystem;
use super::warps::Warps;
use crate::request::{self, Memo};

/// How often warps entered a basic block, and with how many lanes in all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entries {
    pub warps: u64,
    pub lanes: u64,
}

pub struct Counter {
    pub setup: Setup,
    pub row_lanes: usize,
    pub tallies: Tallies,
    /// By [`Plan::block_index`](crate::plan::Plan::block_index).
    pub entries: Vec<Entries>,
    pub divergence: Divergence,
    pub contention: Contention,
    pub staging: Staging,
    pub memory: MemorySystem,
    /// From the clocks, once the launch is over.
    pub times: BlockTimes,
    pub memo: Memo,
    pub(super) reuse: Reuse,
    pub(super) warps: Warps,
    /// The least that a request holds the load and store unit.
    pub(super) request_cycles: f32,
    /// The batch's, while it is counted.
    pub(super) work: Work,
    points: Option<Points>,
}

/// Takes the first `count` off a list.
fn take<'a, T>(list: &mut &'a [T], count: u32) -> &'a [T] {
    list.split_off(..count as usize).unwrap_or_default()
}

impl Counter {
    pub fn new(setup: Setup, memo: Memo) -> Self {
        let sampled_blocks = [0, setup.blocks() / 2];
        Counter {
            row_lanes: request::row_lanes(setup.block[0]),
            tallies: Tallies::new(setup.plan.sites.len()),
            entries: vec![Entries::default(); setup.plan.blocks.len()],
            divergence: Divergence::default(),
            contention: Contention::default(),
            staging: Staging::new(sampled_blocks),
            memory: MemorySystem::new(setup.ordinal, setup.objects.clone()),
            times: BlockTimes::default(),
            memo,
            reuse: Reuse::new(sampled_blocks),
            warps: Warps::new(setup.block_warps()),
            request_cycles: (f64::from(hardware::WARP_SIZE) / setup.device.timing.load_store_lanes_per_sm) as f32,
            work: Work::default(),
            points: None,
            setup,
        }
    }

    pub(super) fn count(&mut self, Batch { heard, work }: &mut Batch) {
        let mut points = heard.points.take().map(|points| Points::new(points, &self.setup.plan)).or(self.points.take());
        std::mem::swap(&mut self.work, work);
        engine::vectorised(
            #[inline(always)]
            || self.count_entries(heard, &mut points),
        );
        std::mem::swap(&mut self.work, work);
        self.points = points;
        work.tallies = self.tallies.len();
        work.bytes = size_of_val(&*work.trips) + 2 * size_of_val(&*work.visits) + size_of_val(&*work.ticks);
    }

    #[inline(always)]
    fn count_entries(&mut self, heard: &Heard, points: &mut Option<Points>) {
        let mut all_words = &*heard.words;
        let mut all_texels = &*heard.texels;
        let mut all_runs = &*heard.runs;
        for entry in &heard.entries {
            match *entry {
                Entry::BlockBegins { block, seat } => self.block_begins(block, seat),
                Entry::BlockEnds { seat } => self.warps.end_block(seat, &mut self.work.ticks),
                Entry::Records { block, seat, words } => {
                    let Some(Points { all, plans }) = points else { continue };
                    self.count_records(block, seat, Records { words: take(&mut all_words, words), points: all }, plans);
                }
                Entry::Enters { ref at, function, block } => {
                    let warp = self.warp_of(at);
                    self.enters(warp, at.lanes, self.setup.plan.block_index(function, block));
                }
                Entry::Branches { ref at, taken } => {
                    let warp = self.warp_of(at);
                    let branch = self.divergence.find(at);
                    self.branches(warp, at.lanes, branch, taken);
                }
                Entry::Requests { ref at, access, heads, spacing } => {
                    let rows = Rows { heads: take(&mut all_words, heads.into()), spacing: spacing.into() };
                    let warp = self.warp_of(at);
                    self.requests(at, warp, access, rows);
                }
                Entry::RequestsTexels { ref at, op, texels } => {
                    self.requests_texels(at, op, take(&mut all_texels, texels))
                }
                Entry::Transfers { ref at, transfer, runs } => self.transfers(at, transfer, take(&mut all_runs, runs)),
                Entry::Multiplies { ref at, columns, bytes } => self.multiplies(at, columns, bytes),
                Entry::Overlaps { ref at, overlap } => self.overlaps(at, overlap),
                Entry::Arrives { ref at } => {
                    if self.setup.plan.sites[at.site].waits {
                        let warp = self.warp_of(at);
                        self.warps[warp].await_loads();
                    }
                }
                Entry::Meets { ref at, waits } => {
                    let warp = self.warp_of(at);
                    self.warps.tick(warp, Action::Meet { waits }, &mut self.work.ticks);
                }
                Entry::BarrierOpens => self.work.ticks.push(Tick::of(0, Action::OpenBarrier)),
            }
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
        self.warps.begin_block(seat, (turn % u64::from(device.sms)) as u16, &mut self.work.ticks);
    }

    /// `block` is an index of the plan's.
    #[inline(always)]
    pub(super) fn enters(&mut self, warp: usize, lanes: Lanes, block: usize) {
        let plan = &self.setup.plan.blocks[block];
        self.entries[block].warps += 1;
        self.entries[block].lanes += u64::from(lanes.len());
        let warp = &mut self.warps[warp];
        warp.enter(plan);
        self.divergence.enters(&mut warp.splits, lanes, plan.mix.instructions);
    }

    #[inline(always)]
    pub(super) fn branches(&mut self, warp: usize, lanes: Lanes, branch: u32, taken: Lanes) {
        self.divergence.branches(&mut self.warps[warp].splits, branch, lanes, taken, self.row_lanes);
    }

    pub(super) fn overlaps(&mut self, at: &At, overlap: Overlap) {
        let warp = self.warp_of(at);
        self.warps.tick(warp, Action::Overlap, &mut self.work.ticks);
        self.work.overlaps.push((at.seat - at.rank, overlap));
    }
}
