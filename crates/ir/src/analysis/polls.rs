//! Where a thread can wait for another: in a loop that reads memory, and whose end is not a matter of counting.
//!
//! The engines watch the reads of such loops, and the race detector takes what they wait on for flags. In any other
//! loop, even a `volatile` read is no reason to let others run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cfg;
use crate::{BlockId, Function, FunctionId, Instruction, Kernel, Terminator, Value};

/// The results of the reads that a thread may wait on. It errs towards more.
pub fn polled_values(id: FunctionId, function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let blocks: FxHashSet<BlockId> = match id {
        Kernel::ENTRY => Loop::all(function, cfg).filter(Loop::may_wait).flat_map(|it| it.body).collect(),
        // The loop may be a caller's.
        _ => cfg.order.iter().copied().collect(),
    };
    let used: FxHashSet<Value> = function.blocks.iter().flat_map(|block| block.used()).collect();
    let instructions = blocks.into_iter().flat_map(|block| &function.blocks[block].instructions);
    let accesses = instructions.filter(|instruction| instruction.op.access().is_some());
    accesses.flat_map(|access| access.own_results().iter().copied()).filter(|result| used.contains(result)).collect()
}

/// The blocks from which an edge back to one head can be reached, without passing that head.
pub struct Loop<'a> {
    pub function: &'a Function,
    pub head: BlockId,
    /// With the head.
    pub body: FxHashSet<BlockId>,
    /// The source of the edge back, and that edge's number, unless there are several.
    latch: Option<(BlockId, usize)>,
    /// It has a way out, and each of its rounds comes by all of them.
    passes_all_exits: bool,
}

impl<'a> Loop<'a> {
    pub fn all(function: &'a Function, cfg: &Cfg) -> impl Iterator<Item = Loop<'a>> {
        cfg.order.iter().filter(|&&head| cfg.is_loop_head(head)).map(move |&head| Loop::at(function, cfg, head))
    }

    fn at(function: &'a Function, cfg: &Cfg, head: BlockId) -> Loop<'a> {
        let latches: Vec<_> =
            cfg.predecessors[head].iter().filter(|(source, _)| cfg.goes_back(*source, head)).collect();
        let mut body = FxHashSet::from_iter([head]);
        let mut rest: Vec<BlockId> = latches.iter().map(|(source, _)| *source).collect();
        while let Some(block) = rest.pop() {
            if body.insert(block) {
                rest.extend(cfg.sources(block));
            }
        }
        let latch = (latches.len() == 1).then(|| *latches[0]);
        let found = Loop { function, head, body, latch, passes_all_exits: false };
        let is_always_passed = |exit: BlockId| latches.iter().all(|(source, _)| cfg.dominates(exit, *source));
        let passes_all_exits = found.exits().next().is_some() && found.exits().all(is_always_passed);
        Loop { passes_all_exits, ..found }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &'a Instruction> {
        self.body.iter().flat_map(|&block| &self.function.blocks[block].instructions)
    }

    /// Those of all its branches.
    pub fn conditions(&self) -> impl Iterator<Item = Value> {
        self.body.iter().filter_map(|&block| condition(self.function, block))
    }

    pub fn exit_conditions(&self) -> impl Iterator<Item = Value> {
        self.exits().filter_map(|block| condition(self.function, block))
    }

    fn exits(&self) -> impl Iterator<Item = BlockId> {
        let leaves =
            |block: &BlockId| self.function.blocks[*block].terminator.successors().any(|to| !self.body.contains(&to));
        self.body.iter().copied().filter(leaves)
    }

    /// False if the number of its rounds is settled when it is entered.
    pub fn may_wait(&self) -> bool {
        let Some((latch, edge)) = self.latch.filter(|_| self.passes_all_exits) else { return true };
        let blocks = &self.function.blocks;
        // What each value of the loop is computed from. None if it is read, or chosen by a branch.
        let mut sources: FxHashMap<Value, Option<&[Value]>> = FxHashMap::default();
        for &block in &self.body {
            sources.extend(blocks[block].parameters.iter().map(|&merged| (merged, None)));
        }
        let carried = blocks[self.head].parameters.iter().zip(&blocks[latch].terminator.edges()[edge].arguments);
        sources.extend(carried.map(|(&counter, next)| (counter, Some(std::slice::from_ref(next)))));
        for instruction in self.instructions() {
            let operands = instruction.op.is_pure().then_some(&instruction.operands[..]);
            sources.extend(instruction.results.iter().map(|&result| (result, operands)));
        }
        let mut rest: Vec<Value> = self.exit_conditions().collect();
        while let Some(value) = rest.pop() {
            match sources.remove(&value) {
                Some(Some(operands)) => rest.extend(operands),
                Some(None) => return true,
                None => {}
            }
        }
        false
    }
}

/// That of the branch which ends the block.
pub fn condition(function: &Function, block: BlockId) -> Option<Value> {
    match function.blocks[block].terminator {
        Terminator::Branch { condition, .. } => Some(condition),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Program;

    /// `flag` is read at the top of a loop that counts in `i`, and goes back to `again` after `rest`.
    fn polls(rest: &str) -> bool {
        let program = Program::from_text(&format!(
            ".version 8.0 .target sm_80 .entry k(.param .u64 data, .param .u32 count) {{
                .reg .b32 i, n, flag; .reg .b64 d; .reg .pred is_set, is_last;
                ld.param.u64 d, [data]; ld.param.u32 n, [count]; mov.u32 i, 0;
                again: ld.volatile.global.u32 flag, [d]; setp.ne.u32 is_set, flag, 0;
                add.u32 i, i, 1; setp.ge.u32 is_last, i, n; {rest} bra again;
            }}"
        ))
        .unwrap();
        let mut kernel = program.lower(&program.kernels()[0]);
        crate::passes::optimise(&mut kernel);
        let function = &kernel.functions[Kernel::ENTRY];
        let polled = polled_values(Kernel::ENTRY, function, &Cfg::of(function));
        let is_flag = |it: &&Instruction| it.op.access().is_some_and(|access| access.order.is_strong());
        function.instructions().filter(is_flag).any(|load| polled.contains(&load.results[0]))
    }

    #[test]
    fn a_loop_waits_unless_it_only_counts() {
        assert!(polls("@is_set ret;"));
        assert!(polls("@is_set ret; @is_last ret;"), "with a limit");
        assert!(polls("@is_last ret; @!is_set mov.u32 i, 0;"), "the flag moves the counter");
        assert!(polls("@!is_set bra on; st.global.u32 [d+4], 1; @is_last ret; on:"), "the flag guards the exit");
        assert!(polls("@is_set st.global.u32 [d+4], 1;"), "without end");
        assert!(!polls("@is_set st.global.u32 [d+4], 1; @is_last ret;"));
    }
}
