//! Counts the spills of a basic block, as if they came at its start.

use engine::{At, LaneRows};
use report::Operation;

use super::LaunchCounter;
use super::requests::RequestTraits;

impl LaunchCounter {
    /// `block` is an index of the plan's, whose entry has been counted.
    #[inline(never)]
    pub(super) fn spills(&mut self, at: At, warp: usize, block: usize) {
        let round = self.entries[block].warps;
        for index in 0..self.setup.plan.blocks[block].spills.len() {
            let spill = self.setup.plan.blocks[block].spills[index];
            if round.is_multiple_of(spill.period.into()) {
                let at = At { site: spill.site, user_site: spill.site, ..at };
                let instruction = RequestTraits::of_spill(self.tallies.find_spill(at, spill.op), &spill);
                self.count_rows(at, warp, &instruction, LaneRows { heads: &[4 * u64::from(spill.word)], spacing: 0 });
                self.warps[warp].uses_loads |= spill.op == Operation::Load;
            }
        }
    }
}
