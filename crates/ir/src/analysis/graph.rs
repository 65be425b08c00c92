//! Depth-first order and dominators of any graph, so that they serve the reversed graph and the call graph too.

use index_vec::{Idx, IndexVec, index_vec};

use crate::BlockId;

/// The nodes that `root` reaches, each before its successors unless the edge closes a cycle.
pub(crate) fn reverse_postorder<N: Idx, I: Iterator<Item = N>>(
    root: N,
    nodes: usize,
    successors: impl Fn(N) -> I,
) -> Vec<N> {
    let mut seen: IndexVec<N, bool> = index_vec![false; nodes];
    let (mut order, mut path) = (Vec::new(), vec![(root, successors(root))]);
    seen[root] = true;
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&next| !std::mem::replace(&mut seen[next], true)) {
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Immediate dominators, by the iteration of Cooper, Harvey and Kennedy. The root is its own; a block that is not
/// in `order` has none.
pub(crate) fn dominators<I: Iterator<Item = BlockId>>(
    order: &[BlockId],
    blocks: usize,
    predecessors: impl Fn(BlockId) -> I,
) -> IndexVec<BlockId, Option<BlockId>> {
    const UNKNOWN: usize = usize::MAX;
    let mut rank: IndexVec<BlockId, usize> = index_vec![UNKNOWN; blocks];
    order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
    let mut parent = vec![UNKNOWN; order.len()];
    parent[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in order.iter().enumerate().skip(1) {
            let settled = predecessors(block).map(|p| rank[p]).filter(|&p| p != UNKNOWN && parent[p] != UNKNOWN);
            let common = settled.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (parent[a.max(b)], a.min(b));
                }
                a
            });
            let common = common.unwrap_or(UNKNOWN);
            changed |= std::mem::replace(&mut parent[position], common) != common;
        }
    }
    rank.iter().map(|&position| parent.get(position).map(|&parent| order[parent])).collect()
}
