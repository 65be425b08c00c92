//! Which reads can be a thread's way of waiting for another.
//!
//! A loop can wait only if something that it reads decides one of its branches. In any other, even a `volatile` read is
//! no reason to let others run.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::Cfg;
use crate::{BlockId, Function, FunctionId, Kernel, Terminator, Value};

/// The results of such reads. It errs towards more.
pub fn polled_values(id: FunctionId, function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let is_read = values_from_outside(function, cfg);
    let is_head = |block: BlockId| cfg.predecessors[block].iter().any(|&(source, _)| cfg.goes_back(source, block));
    let in_loop = between(function, cfg, is_head);
    let decides = |block: BlockId| match function.blocks[block].terminator {
        Terminator::Branch { condition, .. } => in_loop[block] && is_read[condition],
        _ => false,
    };
    let may_wait = between(function, cfg, decides);
    let used: FxHashSet<Value> = function.blocks.iter().flat_map(|block| block.used()).collect();
    // The loop may be a caller's.
    let blocks = cfg.order.iter().filter(|&&block| may_wait[block] || id != Kernel::ENTRY);
    let accesses = blocks.flat_map(|&block| &function.blocks[block].instructions).filter(|i| i.op.access().is_some());
    accesses.flat_map(|access| access.results.iter().copied()).filter(|result| used.contains(result)).collect()
}

/// The values that do not follow from the launch and the thread alone.
fn values_from_outside(function: &Function, cfg: &Cfg) -> IndexVec<Value, bool> {
    let (mut is_read, mut changed) = (index_vec![false; function.types.len()], true);
    while std::mem::take(&mut changed) {
        for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
            for instruction in &block.instructions {
                let reads = !instruction.op.is_pure() || instruction.operands.iter().any(|&operand| is_read[operand]);
                instruction.results.iter().for_each(|&result| is_read[result] = reads);
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    changed |= is_read[argument] && !std::mem::replace(&mut is_read[parameter], true);
                }
            }
        }
    }
    is_read
}

/// The blocks on a path from one `chosen` block to another, or to itself: a superset of those on its cycles.
fn between(function: &Function, cfg: &Cfg, chosen: impl Fn(BlockId) -> bool) -> IndexVec<BlockId, bool> {
    let reached = |neighbours: &dyn Fn(BlockId) -> Vec<BlockId>| {
        let mut is_reached: IndexVec<BlockId, bool> = index_vec![false; function.blocks.len()];
        let mut pending: Vec<BlockId> = cfg.order.iter().copied().filter(|&block| chosen(block)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(neighbours(block));
            }
        }
        is_reached
    };
    let after = reached(&|block| function.blocks[block].terminator.successors().collect());
    let before = reached(&|block| cfg.predecessors[block].iter().map(|&(source, _)| source).collect());
    after.iter().zip(&before).map(|(&after, &before)| after && before).collect()
}
