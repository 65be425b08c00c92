//! Branches that only choose among values, as `if (other > best) best = other` does.
//!
//! A reduction over part of a warp compares with values from absent lanes, in lanes whose results nobody wants. So such a
//! value is no mistake yet, but makes what is chosen unset: what the branch stores, and what its ways bring to their join.

use ir::analysis::Cfg;
use ir::{BlockId, Function, Instruction, MemoryOrder, Op, Space, Terminator, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernel::provenance::{Provenance, trace};

#[derive(Default)]
pub struct Choices {
    /// The blocks that end in such a branch.
    pub forks: FxHashSet<BlockId>,
    /// Its condition, by the block where its ways meet.
    pub joins: FxHashMap<BlockId, Value>,
    /// For each block between the two, the conditions of all such branches around it.
    pub ways: FxHashMap<BlockId, Values>,
}

impl Choices {
    pub fn of(function: &Function, cfg: &Cfg, is_kernel: bool) -> Choices {
        let sources = trace(function, cfg);
        // Under `-G`, structs and whatever is passed by reference are variables in memory.
        let may_be_variable = |address: Value| match sources[address] {
            Provenance::Shared(_) => false,
            Provenance::Elsewhere => !is_kernel,
            Provenance::Local(_) | Provenance::Mixed => true,
        };
        let only_assigns = |instruction: &Instruction| match instruction.op {
            Op::Load(access) => access.order == MemoryOrder::Plain,
            Op::Store(access) if access.space == Space::Generic => may_be_variable(instruction.operands[0]),
            Op::Store(access) => access.space == Space::Local,
            _ => instruction.op.is_removable(),
        };
        let mut choices = Choices::default();
        for &join in cfg.order.iter().filter(|&&block| cfg.predecessors[block].len() > 1) {
            if let Some(fork) = cfg.dominator(join)
                && let Terminator::Branch { condition, .. } = function.blocks[fork].terminator
                && let Some(ways) = ways_between(function, cfg, fork, join, &only_assigns)
            {
                choices.forks.insert(fork);
                choices.joins.insert(join, condition);
                ways.into_iter().for_each(|block| choices.ways.entry(block).or_default().push(condition));
            }
        }
        choices
    }
}

/// The blocks between them, if every way from `fork` comes to `join`, has no loop, and only assigns.
fn ways_between(
    function: &Function,
    cfg: &Cfg,
    fork: BlockId,
    join: BlockId,
    only_assigns: &impl Fn(&Instruction) -> bool,
) -> Option<FxHashSet<BlockId>> {
    let mut ways = FxHashSet::default();
    let mut rest = vec![fork];
    while let Some(id) = rest.pop() {
        let block = &function.blocks[id];
        let edges = block.terminator.edges();
        let does_more = id != fork && !block.instructions.iter().all(only_assigns);
        if does_more || edges.is_empty() || edges.iter().any(|edge| cfg.goes_back(id, edge.target)) {
            return None;
        }
        rest.extend(edges.iter().map(|edge| edge.target).filter(|&target| target != join && ways.insert(target)));
    }
    Some(ways)
}
