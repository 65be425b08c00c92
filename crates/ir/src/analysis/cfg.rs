//! The control-flow graph: order, predecessors and dominance.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::graph;
use crate::{BlockId, Function};

pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<BlockId>,
    /// For each block, the reachable blocks that lead to it, each with the number of its edge.
    pub predecessors: IndexVec<BlockId, SmallVec<[(BlockId, usize); 2]>>,
    /// The entry is its own; an unreachable block has none.
    pub dominator: IndexVec<BlockId, Option<BlockId>>,
    rank: IndexVec<BlockId, u32>,
    /// The numbers that a block's subtree takes in a preorder walk of the dominator tree.
    subtree: IndexVec<BlockId, Range<u32>>,
}

impl Cfg {
    pub fn of(function: &Function) -> Cfg {
        let blocks = function.blocks.len();
        let order = graph::reverse_postorder(Function::ENTRY, blocks, |b| function.blocks[b].terminator.successors());
        let mut predecessors: IndexVec<BlockId, SmallVec<_>> = index_vec![SmallVec::new(); blocks];
        let mut rank = index_vec![u32::MAX; blocks];
        for (position, &block) in (0..).zip(&order) {
            rank[block] = position;
            for (edge, target) in function.blocks[block].terminator.successors().enumerate() {
                predecessors[target].push((block, edge));
            }
        }
        let dominator = graph::dominators(&order, blocks, |b| predecessors[b].iter().map(|&(source, _)| source));
        let subtree = number_subtrees(&order, &dominator);
        Cfg { order, predecessors, dominator, rank, subtree }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.dominator[block].is_some()
    }

    /// Whether every path to `block` passes `ancestor`, which may be the block itself.
    pub fn dominates(&self, ancestor: BlockId, block: BlockId) -> bool {
        self.is_reachable(block) && self.subtree[ancestor].contains(&self.subtree[block].start)
    }

    /// Whether an edge goes back in `order`. Every cycle has such an edge.
    pub fn goes_back(&self, source: BlockId, target: BlockId) -> bool {
        self.rank[target] <= self.rank[source]
    }
}

fn number_subtrees(order: &[BlockId], parent: &IndexVec<BlockId, Option<BlockId>>) -> IndexVec<BlockId, Range<u32>> {
    let children = || order[1..].iter().filter_map(|&block| Some((block, parent[block]?)));
    let mut size: IndexVec<BlockId, u32> = index_vec![1; parent.len()];
    for (block, parent) in children().rev() {
        size[parent] += size[block];
    }
    // Each range grows to its full size as the children are given theirs.
    let mut subtree = index_vec![0..0; parent.len()];
    subtree[Function::ENTRY] = 0..1;
    for (block, parent) in children() {
        let start = subtree[parent].end;
        subtree[parent].end += size[block];
        subtree[block] = start..start + 1;
    }
    subtree
}
