//! How deeply loops nest, and which of them ptxas unrolls beyond what the PTX shows.
//!
//! It unrolls a small loop of one basic block four times if the loop counts in constant steps towards a fixed limit, and
//! then has the loads of all four rounds in flight together. A pragma can forbid that, and the IR has no pragmas. But a
//! loop without one has been unrolled before, by nvcc, and so has several loads.

use std::collections::BTreeSet;

use ir::analysis::Cfg;
use ir::{Arith, BasicBlock, BlockId, Function, IndexVec, Instruction, Op, SiteId, Terminator, Value, index_vec};

use super::{BlockPlan, SitePlan, waits};

pub const ROUNDS: u8 = 4;
const MOST_INSTRUCTIONS: f64 = 48.0;
const FEWEST_LOADS: usize = 4;

/// The blocks of the loop that starts at `head`.
pub fn members(cfg: &Cfg, head: BlockId) -> BTreeSet<BlockId> {
    let sources = |block: BlockId| cfg.predecessors[block].iter().map(|&(source, _)| source);
    let mut pending: Vec<_> = sources(head).filter(|&source| cfg.dominates(head, source)).collect();
    let mut members: BTreeSet<_> = pending.first().map(|_| head).into_iter().collect();
    while let Some(block) = pending.pop() {
        if members.insert(block) {
            pending.extend(sources(block));
        }
    }
    members
}

/// The number of loops around each block.
pub fn depths(function: &Function, cfg: &Cfg) -> IndexVec<BlockId, u32> {
    let mut depths = index_vec![0; function.blocks.len()];
    let heads = cfg.order.iter().filter(|&&head| cfg.is_loop_head(head));
    heads.flat_map(|&head| members(cfg, head)).for_each(|member| depths[member] += 1);
    depths
}

pub fn find_unrolled(function: &Function, sites: &IndexVec<SiteId, SitePlan>, plans: &mut [BlockPlan]) {
    for ((id, block), plan) in function.blocks.iter_enumerated().zip(plans) {
        let loads = block.instructions.iter().filter(|instruction| waits::is_far_load(&instruction.op)).count();
        // Loads stay behind those that they need, and behind stores that might change what they read.
        let is_ordered = |instruction: &Instruction| match instruction.op {
            Op::Store(access) => waits::is_far(access.space),
            Op::Barrier { .. } | Op::Atomic(..) | Op::Fence(_) | Op::Call(_) | Op::CallIndirect => true,
            _ => sites[instruction.site].waits,
        };
        plan.overlaps_rounds = loads >= FEWEST_LOADS
            && plan.mix.instructions <= MOST_INSTRUCTIONS
            && !block.instructions.iter().any(is_ordered)
            && is_counted(id, block).is_some();
    }
}

/// Some, if the block leads back to itself while a counter has not reached a limit.
fn is_counted(id: BlockId, block: &BasicBlock) -> Option<()> {
    let Terminator::Branch { condition, ref edges, .. } = block.terminator else { return None };
    let back = edges.iter().find(|edge| edge.target == id)?;
    let definition = |value: Value| block.instructions.iter().find(|instruction| instruction.results.contains(&value));
    let is_constant = |value: Value| definition(value).is_some_and(|found| matches!(found.op, Op::Constant(_)));
    let is_fixed =
        |value: Value| is_constant(value) || definition(value).is_none() && !block.parameters.contains(&value);
    let is_counter = |value: Value| {
        block.parameters.iter().zip(&back.arguments).any(|(&before, &after)| {
            let steps = |step: &Instruction| {
                matches!(step.op, Op::Arith(Arith::Add(_) | Arith::Sub(_)))
                    && step.operands.contains(&before)
                    && step.operands.iter().all(|&operand| operand == before || is_fixed(operand))
            };
            (value == before || value == after) && definition(after).is_some_and(steps)
        })
    };
    let test = definition(condition).filter(|test| matches!(test.op, Op::Arith(Arith::Compare(..))))?;
    let [left, right] = test.operands[..] else { return None };
    (is_counter(left) && is_fixed(right) || is_fixed(left) && is_counter(right)).then_some(())
}
