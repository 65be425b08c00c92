//! How often each branch splits its warp, and how much work the lanes then do apart.

use engine::{At, Lanes};
use ir::SiteId;
use rustc_hash::FxHashMap;

/// The lanes that start a row, for rows of 1, 2, 4 and so on.
const ROW_STARTS: [u32; 6] = [u32::MAX, 0x5555_5555, 0x1111_1111, 0x0101_0101, 0x0001_0001, 1];

#[derive(Clone, Debug)]
pub struct BranchTally {
    pub user_site: SiteId,
    pub executed: u64,
    pub divergent: u64,
    /// The splits that cut each row of lanes in two, as a bounds test does.
    pub clean_cuts: u64,
    /// The splits that set one lane apart.
    pub lone_lanes: u64,
    /// The splits of lanes that this branch had already split off: it ends a loop.
    pub repeated: u64,
    /// Warp instructions before the lanes met again, for those that took the branch and for the others.
    pub work: [f64; 2],
    /// The same for both, each weighed by the share of the lanes that sat it out.
    pub idle_work: f64,
}

impl BranchTally {
    fn new(user_site: SiteId) -> BranchTally {
        BranchTally {
            user_site,
            executed: 0,
            divergent: 0,
            clean_cuts: 0,
            lone_lanes: 0,
            repeated: 0,
            work: [0.0; 2],
            idle_work: 0.0,
        }
    }

    pub fn absorb(&mut self, other: &BranchTally) {
        self.executed += other.executed;
        self.divergent += other.divergent;
        self.clean_cuts += other.clean_cuts;
        self.lone_lanes += other.lone_lanes;
        self.repeated += other.repeated;
        self.work = [self.work[0] + other.work[0], self.work[1] + other.work[1]];
        self.idle_work += other.idle_work;
    }
}

/// A branch at which some lanes of a warp have parted and not yet met.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    branch: u32,
    sides: [Lanes; 2],
    /// One over the number of lanes on both sides.
    per_lane: f32,
}

#[derive(Debug, Default)]
pub struct Divergence {
    pub branches: Vec<BranchTally>,
    indices: FxHashMap<(SiteId, SiteId), u32>,
}

impl Divergence {
    /// The index of a branch's tally.
    #[inline]
    pub fn find(&mut self, at: &At) -> u32 {
        *self.indices.entry((at.site, at.user_site)).or_insert_with(|| {
            self.branches.push(BranchTally::new(at.user_site));
            self.branches.len() as u32 - 1
        })
    }

    #[inline(always)]
    pub fn branches(&mut self, splits: &mut Vec<Split>, index: u32, lanes: Lanes, taken: Lanes, row_lanes: usize) {
        let branch = &mut self.branches[index as usize];
        branch.executed += 1;
        let sides = [lanes & taken, lanes - taken];
        if sides[0].is_empty() || sides[1].is_empty() {
            return;
        }
        branch.divergent += 1;
        branch.lone_lanes += u64::from(sides.iter().any(|side| side.0.is_power_of_two()));
        let changes = (sides[0].0 & sides[1].0 << 1) | (sides[1].0 & sides[0].0 << 1);
        let row_starts = ROW_STARTS[row_lanes.ilog2() as usize];
        branch.clean_cuts += u64::from(((changes & !row_starts).count_ones() as usize) * row_lanes <= engine::WARP);
        if splits.iter().any(|split| split.branch == index) {
            branch.repeated += 1;
        } else {
            splits.push(Split { branch: index, sides, per_lane: 1.0 / lanes.len() as f32 });
        }
    }

    /// Lanes start on a basic block of this many instructions.
    #[inline(always)]
    pub fn enters(&mut self, splits: &mut Vec<Split>, lanes: Lanes, instructions: f64) {
        let mut position = 0;
        while let Some(split) = splits.get(position) {
            let [is_taken, is_other] = split.sides.map(|side| (lanes - side).is_empty());
            if !is_taken && !is_other {
                splits.swap_remove(position);
                continue;
            }
            let branch = &mut self.branches[split.branch as usize];
            branch.work[usize::from(!is_taken)] += instructions;
            branch.idle_work += instructions * f64::from(1.0 - lanes.len() as f32 * split.per_lane);
            position += 1;
        }
    }
}
