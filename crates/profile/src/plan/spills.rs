//! Gives each basic block the spills that run when it does.
//!
//! `ptxas` moves instructions in and out of loops, so a line of PTX alone does not tell how often its machine code runs.
//! A block of machine code goes with the block that has its closing branch, or else most of its instructions, among
//! those that lie in as many loops.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ir::analysis::Cfg;
use ir::{BlockId, FunctionId, IndexVec, SiteId};
use report::Operation;
use rustc_hash::FxHashMap;
use toolkit::SpillingBlock;

use super::loops;

#[derive(Clone, Copy, Debug)]
pub struct PlacedSpill {
    pub op: Operation,
    /// The instruction that it is counted at.
    pub site: SiteId,
    /// The first word of the frame that it moves, and how many.
    pub word: u32,
    pub words: u8,
    /// It runs once for this many entries of the block, since `ptxas` has unrolled the loop.
    pub period: u8,
}

/// An instruction of the IR. Inlining can make several of one line.
#[derive(Clone, Copy)]
struct SpillSite {
    function: FunctionId,
    block: BlockId,
    site: SiteId,
}

struct Map {
    origins: FxHashMap<u32, Vec<SpillSite>>,
    graphs: IndexVec<FunctionId, (Cfg, IndexVec<BlockId, u32>)>,
}

pub fn place(kernel: &ir::Kernel, machine: &[SpillingBlock]) -> BTreeMap<(FunctionId, BlockId), Vec<PlacedSpill>> {
    if machine.is_empty() {
        return BTreeMap::new();
    }
    let map = Map::new(kernel);
    // The frame that the PTX declares keeps its place.
    let first_word = kernel.functions[ir::Kernel::ENTRY].frame_bytes.div_ceil(4);
    let mut placed: BTreeMap<_, Vec<PlacedSpill>> = BTreeMap::new();
    for block in machine {
        let Some((line, extra_loops)) = map.anchor(block) else { continue };
        for &anchor in map.origins(line) {
            let spills = block.spills.iter().map(|spill| PlacedSpill {
                op: if spill.is_store { Operation::Store } else { Operation::Load },
                site: map.origins(spill.line).iter().find(|own| own.block == anchor.block).unwrap_or(&anchor).site,
                word: first_word + spill.offset / 4,
                words: spill.bytes.div_ceil(4),
                period: block.rounds as u8,
            });
            placed.entry((anchor.function, map.leave_loops(anchor, extra_loops))).or_default().extend(spills);
        }
    }
    placed
}

impl Map {
    fn new(kernel: &ir::Kernel) -> Map {
        let mut origins: FxHashMap<u32, Vec<SpillSite>> = FxHashMap::default();
        for (function, code) in kernel.functions.iter_enumerated() {
            for (block, body) in code.blocks.iter_enumerated() {
                for site in body.instructions.iter().map(|instruction| instruction.site).chain([body.terminator_site]) {
                    let known = origins.entry(kernel.sites[site].ptx_line).or_default();
                    // An instruction that has become several blocks starts in the first.
                    if !known.iter().any(|origin| origin.site == site) {
                        known.push(SpillSite { function, block, site });
                    }
                }
            }
        }
        let graphs = kernel.functions.iter().map(|function| {
            let cfg = Cfg::of(function);
            let depths = loops::depths(function, &cfg);
            (cfg, depths)
        });
        Map { origins, graphs: graphs.collect() }
    }

    fn origins(&self, line: u32) -> &[SpillSite] {
        self.origins.get(&line).map_or(&[], Vec::as_slice)
    }

    fn depth(&self, origin: SpillSite) -> u32 {
        self.graphs[origin.function].1[origin.block]
    }

    /// A line whose block runs as often as the machine's, once it is taken out of so many loops.
    fn anchor(&self, block: &SpillingBlock) -> Option<(u32, u32)> {
        let first_origin = |line: &u32| self.origins(*line).first().copied();
        // We may have inlined, in a loop, a function that `ptxas` calls.
        let around = block.entry_lines.iter().filter_map(first_origin).map(|origin| self.depth(origin)).min();
        let wanted = around.unwrap_or(0) + block.depth;

        let mut votes: BTreeMap<(FunctionId, BlockId), (u32, SpillSite, usize)> = BTreeMap::new();
        let own = block.spills.iter().map(|spill| (spill.line, 0));
        let voters =
            block.lines.iter().map(|&line| (line, 1)).chain(block.branch.map(|line| (line, block.lines.len())));
        for (line, weight) in voters.chain(own) {
            if let Some(origin) = first_origin(&line) {
                votes.entry((origin.function, origin.block)).or_insert((line, origin, 0)).2 += weight;
            }
        }
        let misfit = |origin| (self.depth(origin) < wanted, self.depth(origin).abs_diff(wanted));
        let (line, origin, _) =
            votes.into_values().min_by_key(|&(_, origin, count)| (misfit(origin), Reverse(count)))?;
        Some((line, self.depth(origin).saturating_sub(wanted)))
    }

    /// The nearest dominator that lies in so many fewer loops.
    fn leave_loops(&self, origin: SpillSite, loops: u32) -> BlockId {
        let (cfg, depths) = &self.graphs[origin.function];
        let wanted = depths[origin.block].saturating_sub(loops);
        let parent = |&block: &BlockId| cfg.dominator(block).filter(|&parent| parent != block);
        std::iter::successors(Some(origin.block), parent).find(|&block| depths[block] <= wanted).unwrap_or(origin.block)
    }
}
