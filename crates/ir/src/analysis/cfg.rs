//! The control-flow graph: order, predecessors, dominance and loops.

use std::cell::OnceCell;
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
    /// Each block's position in `order`, or [`UNREACHABLE`].
    rank: IndexVec<BlockId, u32>,
    /// Most passes never ask for it.
    tree: OnceCell<DominatorTree>,
}

const UNREACHABLE: u32 = u32::MAX;

struct DominatorTree {
    parent: IndexVec<BlockId, Option<BlockId>>,
    /// The numbers that a block's subtree takes in a preorder walk.
    subtree: IndexVec<BlockId, Range<u32>>,
}

impl Cfg {
    pub fn of(function: &Function) -> Cfg {
        let blocks = function.blocks.len();
        let order = Cfg::order_of(function);
        let mut predecessors: IndexVec<BlockId, SmallVec<_>> = index_vec![SmallVec::new(); blocks];
        let mut rank = index_vec![UNREACHABLE; blocks];
        for (position, &block) in (0..).zip(&order) {
            rank[block] = position;
            for (edge, target) in function.blocks[block].terminator.successors().enumerate() {
                predecessors[target].push((block, edge));
            }
        }
        Cfg { order, predecessors, rank, tree: OnceCell::new() }
    }

    /// [`Cfg::order`] alone.
    pub fn order_of(function: &Function) -> Vec<BlockId> {
        let successors = |block: BlockId| function.blocks[block].terminator.successors();
        graph::reverse_postorder(Function::ENTRY, function.blocks.len(), successors)
    }

    pub(crate) fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// The [`Cfg::predecessors`] of `block`, without their edges.
    pub(crate) fn sources(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors[block].iter().map(|&(source, _)| source)
    }

    /// The immediate one. The entry is its own; an unreachable block has none.
    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.tree().parent[block]
    }

    /// Whether every path to `block` passes `ancestor`, which may be the block itself.
    pub fn dominates(&self, ancestor: BlockId, block: BlockId) -> bool {
        let is_above = |tree: &DominatorTree| tree.subtree[ancestor].contains(&tree.subtree[block].start);
        self.is_reachable(block) && (ancestor == block || ancestor == Function::ENTRY || is_above(self.tree()))
    }

    /// Whether an edge goes back in `order`. Every cycle has such an edge.
    pub fn goes_back(&self, source: BlockId, target: BlockId) -> bool {
        self.rank[target] <= self.rank[source]
    }

    /// Whether an edge goes back to `block`.
    pub fn is_loop_head(&self, block: BlockId) -> bool {
        self.sources(block).any(|source| self.goes_back(source, block))
    }

    /// Marks all blocks that are in a loop, and those between two loops too.
    pub(crate) fn may_be_in_a_loop(&self, function: &Function) -> IndexVec<BlockId, bool> {
        let successors = |block: usize| function.blocks[block].terminator.successors().map(BlockId::index);
        graph::between(function.blocks.len(), |block| self.is_loop_head(block.into()), successors).into()
    }

    /// How deeply loops nest. Only those that are entered at their head alone count.
    pub(crate) fn loop_depth(&self) -> usize {
        let mut depth: IndexVec<BlockId, usize> = index_vec![0; self.rank.len()];
        // Inner loops come first, and the blocks of each then point towards its head. So no block is walked twice.
        let mut outer: IndexVec<BlockId, BlockId> = self.rank.indices().collect();
        for &head in self.order.iter().rev() {
            let mut pending: Vec<BlockId> = self.sources(head).filter(|&source| self.dominates(head, source)).collect();
            depth[head] = usize::from(!pending.is_empty());
            while let Some(mut block) = pending.pop() {
                while outer[block] != block {
                    outer[block] = outer[outer[block]];
                    block = outer[block];
                }
                if block != head {
                    outer[block] = head;
                    depth[head] = depth[head].max(depth[block] + 1);
                    pending.extend(self.sources(block));
                }
            }
        }
        depth.into_iter().fold(0, usize::max)
    }

    fn tree(&self) -> &DominatorTree {
        self.tree.get_or_init(|| {
            let parent = graph::dominators(Function::ENTRY, self.rank.len(), |block| self.sources(block));
            DominatorTree { subtree: number_subtrees(&self.order, &parent), parent }
        })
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
