//! Where lanes that part at a branch meet again.
//!
//! That is the branch's immediate post-dominator, with one refinement: lanes on their way out of the kernel
//! (`if (done) return;`, a failed `assert`) never come back, so their edges do not count. Otherwise one early return
//! would keep the sides of every branch around it apart until the end.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::Cfg;
use super::graph::{self, Neighbours};
use crate::{BasicBlock, BlockId, Function, Terminator};

pub(super) struct Rejoins {
    /// For a block that branches, where its sides meet, if they do.
    pub point: IndexVec<BlockId, Option<BlockId>>,
    /// For a block that branches, an edge whose lanes end without meeting any others.
    pub way_out: IndexVec<BlockId, Option<usize>>,
}

impl Rejoins {
    pub fn of(function: &Function, cfg: &Cfg) -> Rejoins {
        let end = function.blocks.next_idx();
        let node = |block: BlockId| if ends_at_once(&function.blocks[block]) { end } else { block };
        let all_edges = |block: BlockId| match function.blocks[block].terminator.edges() {
            [] => [end][..].into(),
            edges => edges.iter().map(|edge| node(edge.target)).collect(),
        };
        let is_dead_end = dead_ends(function, cfg);

        let mut edges: Neighbours<BlockId> = index_vec![SmallVec::new(); end.index() + 1];
        let mut way_out = index_vec![None; end.index()];
        let mut ignored = Vec::new();
        for &block in &cfg.order {
            edges[block] = all_edges(block);
            let [first, second] = edges[block][..] else { continue };
            // From inside a dead end, an edge to its start goes round a loop.
            let leaves = |target| target == end || is_dead_end[target] && !cfg.dominates(target, block);
            let out = usize::from(second == end || !leaves(first));
            let (leaving, staying) = if out == 0 { (first, second) } else { (second, first) };
            way_out[block] = leaves(leaving).then_some(out);
            if leaves(leaving) && !leaves(staying) && (leaving == end || !controls_a_loop(function, cfg, block)) {
                edges[block].remove(out);
                ignored.push(block);
            }
        }

        // A loop needs some way out for post-dominance to mean anything: its test, else any other, else a pretended one.
        for takes_any in [false, true] {
            let can_end = graph::leading_to(edges.len(), &[end], |block| edges[block].iter().copied());
            let is_needed = |block: BlockId| !can_end[block] && (takes_any || controls_a_loop(function, cfg, block));
            for block in ignored.extract_if(.., |&mut block| is_needed(block)) {
                edges[block] = all_edges(block);
            }
        }
        let can_end = graph::leading_to(edges.len(), &[end], |block| edges[block].iter().copied());
        for &block in &cfg.order {
            if !can_end[block] && function.blocks[block].terminator.successors().any(|to| cfg.goes_back(block, to)) {
                edges[block].push(end);
            }
        }

        let post_dominator = graph::dominators(end, edges.len(), |block| edges[block].iter().copied());
        let mut point: IndexVec<_, _> = post_dominator.iter().map(|block| block.filter(|&b| b != end)).collect();
        ignored.into_iter().for_each(|block| point[block] = None);
        Rejoins { point, way_out }
    }
}

fn ends_at_once(block: &BasicBlock) -> bool {
    block.instructions.is_empty()
        && matches!(block.terminator, Terminator::Exit | Terminator::Trap | Terminator::Unsupported(_))
}

/// The test at the top or the bottom of a loop. Lanes that leave by it should wait for those that go round again.
fn controls_a_loop(function: &Function, cfg: &Cfg, block: BlockId) -> bool {
    function.blocks[block].terminator.successors().any(|target| cfg.goes_back(block, target)) || cfg.is_loop_head(block)
}

/// The blocks that one edge leads to, and from which threads only reach blocks that they dominate, and then end.
fn dead_ends(function: &Function, cfg: &Cfg) -> IndexVec<BlockId, bool> {
    let parent = |block: BlockId| cfg.dominator(block).unwrap_or(Function::ENTRY);
    let mut depth: IndexVec<BlockId, u32> = index_vec![0; function.blocks.len()];
    cfg.order[1..].iter().for_each(|&block| depth[block] = depth[parent(block)] + 1);

    // The least depth in the dominator tree to which an edge from the block's subtree escapes.
    let mut escape = depth.clone();
    let mut is_dead_end = index_vec![false; function.blocks.len()];
    for &block in cfg.order[1..].iter().rev() {
        let terminator = &function.blocks[block].terminator;
        if matches!(terminator, Terminator::Return(_)) {
            escape[block] = 0;
        }
        for target in terminator.successors().filter(|&target| !ends_at_once(&function.blocks[target])) {
            let common = if cfg.dominates(target, block) { target } else { parent(target) };
            escape[block] = escape[block].min(depth[common]);
        }
        let entrances = cfg.sources(block).filter(|&source| !cfg.dominates(block, source));
        is_dead_end[block] = escape[block] == depth[block] && entrances.count() == 1;
        escape[parent(block)] = escape[parent(block)].min(escape[block]);
    }
    is_dead_end
}
