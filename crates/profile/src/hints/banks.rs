//! Hints on bank conflicts. A padding or a swizzle is named only if it has been tried on the array's requests.

use hardware::BlockResources;
use report::text::number;
use report::{Kind, Space};

use super::Adviser;
use super::access::worst_cost;
use super::layout::{ArrayLayout, SharedArray};
use crate::launch::Tally;
use crate::plan::Merge;
use crate::request::AddressPattern;
use crate::time::Resource;

impl<'a> Adviser<'a> {
    pub(super) fn bank_conflicts(&mut self) {
        let mut lines = self.lines(|tally| tally.space == Space::Shared && tally.is_twice_ideal());
        for array in self.shared_arrays() {
            let is_its = |tally: &&Tally| array.tallies.iter().any(|(own, _)| std::ptr::eq(*own, *tally));
            let conflicts: Vec<_> = lines.iter().flatten().copied().filter(is_its).collect();
            if !conflicts.is_empty() && self.advise_layout(&array, &conflicts) {
                lines.iter_mut().for_each(|line| line.retain(|tally| !is_its(tally)));
            }
        }
        for tallies in lines.into_iter().filter(|tallies| !tallies.is_empty()) {
            let worst = Tally::worst_of(&tallies);
            let change = match self.pattern(worst) {
                AddressPattern::Strided(stride) if stride > worst.worst.bytes.into() => {
                    "let neighbouring threads take neighbouring elements (in a reduction, halve the stride rather than double it)"
                }
                _ => "choose the indices so that the lanes of a warp take neighbouring words",
            };
            let saved = self.demand(&tallies) * Tally::total(&tallies).waste();
            self.advise(Kind::BankConflict, &tallies, saved, format!("{}: {change}", self.describe_conflict(worst)));
        }
    }

    fn shared_arrays(&self) -> Vec<SharedArray<'a>> {
        let setup = &self.model.counter.setup;
        // What a bulk copy or `wgmma` reaches has the layout that they are told.
        if self.model.counter.tallies.asynchronous().next().is_some() {
            return Vec::new();
        }
        let arrays = setup.shared.variables.iter().zip(&setup.plan.shared_names).map(|(range, name)| {
            let addresses = u64::from(range.start)..u64::from(range.end);
            let declaration = setup.plan.source.shared.get(name);
            let is_its = |tally: &&Tally| {
                tally.space == Space::Shared && addresses.contains(&tally.worst_request().first_address())
            };
            let tallies = self.tallies().filter(|tally| !tally.worst.lanes.is_empty()).filter(is_its);
            SharedArray {
                name,
                declared: declaration.and_then(|it| Some((it, it.element_bytes(range.len() as u64)?))),
                tallies: tallies.map(|tally| (tally, setup.plan.sites[tally.site].merge != Merge::Alone)).collect(),
                feeds_tensor_cores: self.model.total[Resource::Tensor] > 0.0,
                addresses,
            }
        });
        arrays.collect()
    }

    /// False if no layout removes half of the conflicts, or if the indices are to blame.
    fn advise_layout(&mut self, array: &SharedArray<'_>, conflicts: &[&Tally]) -> bool {
        let worst = Tally::worst_of(conflicts);
        // As in a reduction, whose stride changes, or among the fields of a struct.
        let is_steady = 10 * worst.counts.cost() >= 9 * worst.counts.requests * worst.worst.counts.cost();
        let is_sparse = 2 * worst.worst.lanes.len() < hardware::WARP_SIZE;
        let is_short = matches!(self.pattern(worst), AddressPattern::Strided(stride) if stride < 32);
        if array.shape().is_none() && (!is_steady || is_sparse || is_short) {
            return false;
        }
        let before = array.passes(None);
        let excess = |tally: &&Tally| tally.counts.requests * (tally.worst.counts.cost() - tally.worst.counts.ideal());
        let layouts = array.layouts().into_iter().filter(|&layout| self.has_room(layout.extra_bytes(array)));
        let best = layouts.map(|layout| (array.passes(Some(layout)), layout)).min_by_key(|&(passes, _)| passes);
        let cures =
            |&(after, _): &(u64, ArrayLayout)| 2 * before.saturating_sub(after) >= conflicts.iter().map(excess).sum();
        let Some((after, layout)) = best.filter(cures) else { return false };

        let is_swizzle = matches!(layout, ArrayLayout::Swizzled { .. }) && array.shape().is_some();
        let kind = if is_swizzle { Kind::Swizzle } else { Kind::BankConflict };
        let all: Vec<_> = array.tallies.iter().map(|&(tally, _)| tally).collect();
        let saved = self.demand(&all) * (1.0 - after as f64 / before as f64);
        self.advise(kind, conflicts, saved, format!("{}: {}", self.describe_conflict(worst), array.describe(layout)));
        true
    }

    /// Whether so much more shared memory can be declared, and costs an SM none of its blocks.
    fn has_room(&self, extra_bytes: u64) -> bool {
        let setup = &self.model.counter.setup;
        let shared_bytes = setup.resources.shared_bytes + extra_bytes as u32;
        let larger = setup.device.occupancy(BlockResources { shared_bytes, ..setup.resources });
        let is_static = setup.shared.dynamic.is_empty();
        larger.blocks_per_sm == setup.occupancy.blocks_per_sm
            && !(is_static && shared_bytes > hardware::DEFAULT_SHARED_PER_BLOCK)
    }

    fn describe_conflict(&self, tally: &Tally) -> String {
        let example = &tally.worst;
        let passes =
            format!("a request takes {} passes where {} would do", worst_cost(tally), example.counts.ideal_wavefronts);
        let lanes = example.lanes.len();
        match self.pattern(tally) {
            AddressPattern::Runs(length) => {
                format!("runs of {length} adjacent lanes start on the same banks, so {passes}")
            }
            AddressPattern::Strided(stride) if example.bytes <= 4 && example.counts.cost() == u64::from(lanes) => {
                let bank = tally.worst_request().first_address() / 4 % 32;
                format!("lanes are {} bytes apart, so all {lanes} hit bank {bank}", number(stride))
            }
            AddressPattern::Strided(stride) => format!("its addresses are {} bytes apart, so {passes}", number(stride)),
            AddressPattern::Scattered => format!("lanes ask the same banks for different words, so {passes}"),
        }
    }
}
