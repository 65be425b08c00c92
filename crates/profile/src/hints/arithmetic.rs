//! Hints on how a kernel computes.

use hardware::WARP_SIZE;
use ir::SiteId;
use report::text::{percent, short};
use report::{Kind, Operation, Sources, Space};

use super::{Adviser, lane_bytes};
use crate::plan::{BlockPlan, Pipe};
use crate::time::{Demand, Resource};

/// The words that a thread loads for each multiply-add if it keeps 4 × 4 sums.
const TILED_WORDS: f64 = 0.5;
/// The same for a warp that loads two fragments of 16 × 8 for each product of tensor cores.
const FRAGMENT_WORDS: f64 = 0.125;
/// How often a staged word must be read for a kernel to be like a matrix product.
const FEWEST_READS: u64 = 8;
const FIRST_WITH_TF32: u32 = 80;

impl<'a> Adviser<'a> {
    /// Those that have run, each with how many warps entered it.
    fn blocks(&self) -> impl Iterator<Item = (&'a BlockPlan, f64)> + Clone + use<'a> {
        let counter = self.model.counter;
        let blocks = counter.setup.plan.blocks.iter().zip(&counter.entries);
        blocks.filter(|(_, entries)| entries.warps > 0).map(|(block, entries)| (block, entries.warps as f64))
    }

    fn shared_bytes(&self, op: Operation) -> u64 {
        lane_bytes(self.of_kind(Space::Shared, op))
    }

    /// The warp instructions that multiply loaded values, and the place of most, if the kernel works on tiles.
    fn products(&self) -> Option<(f64, SiteId)> {
        let count = |&(block, warps): &(&BlockPlan, f64)| block.idioms.products.len() as f64 * warps;
        let (busiest, _) = self.blocks().max_by(|a, b| count(a).total_cmp(&count(b)))?;
        let staged = self.shared_bytes(Operation::Store);
        let has_tiles = staged > 0 && self.shared_bytes(Operation::Load) >= FEWEST_READS * staged;
        let site = *busiest.idioms.products.first().filter(|_| has_tiles)?;
        Some((self.blocks().map(|block| count(&block)).sum(), site))
    }

    pub(super) fn register_tiling(&mut self) {
        let Some((products, site)) = self.products() else { return };
        let words = self.shared_bytes(Operation::Load) as f64 / 4.0 / (products * f64::from(WARP_SIZE));
        // Beyond two, most loads are for something else.
        if !(1.5 * TILED_WORDS..=2.2).contains(&words) {
            return;
        }
        let loads: Vec<_> = self.of_kind(Space::Shared, Operation::Load).collect();
        let saved = self.demand(&loads) * (1.0 - TILED_WORDS / words);
        if self.is_worthwhile(saved) {
            let message = format!(
                "each multiply-add loads {} words of shared memory: let a thread keep a patch of 4 × 4 sums or more in \
                 registers, so that every value that it loads serves a whole row or column of them",
                short(words)
            );
            self.advise_at_sites(Kind::RegisterTiling, std::iter::once(site), saved, message);
        }
    }

    pub(super) fn tensor_cores(&mut self) {
        let device = &self.model.counter.setup.device;
        let Some((products, site)) = self.products() else { return };
        let share = products / self.model.instructions;
        if share < 0.5 || self.has_given(&[Kind::RegisterTiling]) {
            return;
        }
        let (format, rate) = match device.sm_version() >= FIRST_WITH_TF32 {
            true => ("TF32", device.timing.tensor_fma_per_sm / 2.0),
            false => ("`half`", device.timing.tensor_fma_per_sm),
        };
        let quicker = (1.0 - device.timing.fp32_lanes_per_sm / rate).max(0.0);
        let loads: Vec<_> = self.of_kind(Space::Shared, Operation::Load).collect();
        let wavefronts: u64 = loads.iter().map(|tally| tally.counts.cost()).sum();
        let fewer = (1.0 - FRAGMENT_WORDS * products / wavefronts as f64).max(0.0);
        let saved = self.model.of_instructions(products, Pipe::Fp32) * quicker
            + self.demand(&loads).only(&[Resource::Shared]) * fewer;
        if self.is_worthwhile(saved) {
            let message = format!(
                "{} of the kernel's instructions multiply tiles in FP32: if factors of 11 significant bits will do, \
                 use tensor cores on {format}, through `wmma` or `mma`",
                percent((100.0 * share).round() / 100.0)
            );
            self.advise_at_sites(Kind::TensorCores, std::iter::once(site), saved, message);
        }
    }

    pub(super) fn accidental_double(&mut self) {
        let blocks = self.blocks().filter(|(block, _)| !block.idioms.double_literals.is_empty());
        let on_pipes: Demand = blocks.clone().map(|(block, warps)| self.model.of_mix(&block.mix) * warps).sum();
        // Conversions go to the unit for special functions.
        let saved = on_pipes.only(&[Resource::Fp64, Resource::Special]);
        if !self.is_worthwhile(saved) {
            return;
        }
        let mut sources = Sources::default();
        let mut sites: Vec<_> = blocks.flat_map(|(block, _)| &block.idioms.double_literals).copied().collect();
        sites.retain(|&site| {
            let place = self.model.counter.setup.plan.location(site);
            sources.line(&place.file, place.line).is_some_and(|line| !line.contains("double"))
        });
        let message = "a `float` meets a literal such as `0.5`, which is a `double`, so it is widened, computed on in \
                       FP64 and narrowed again: write `0.5f`";
        self.advise_at_sites(Kind::AccidentalDouble, sites.into_iter(), saved, message.to_owned());
    }
}
