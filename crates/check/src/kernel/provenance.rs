//! Traces the addresses of shared and local accesses back to the variable that they were formed from. Such an access
//! is held to that variable's bounds, however far it strays and whatever lies there.

use ir::analysis::Cfg;
use ir::{Arith, Function, IndexVec, Instruction, LocalId, Op, SharedId, Value, index_vec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Unreached,
    /// A number, or a pointer that came from memory or from a caller.
    Elsewhere,
    Shared(SharedId),
    Local(LocalId),
    Mixed,
}

impl Source {
    fn either(self, other: Source) -> Source {
        match (self, other) {
            (Source::Unreached, only) | (only, Source::Unreached) => only,
            _ if self == other => self,
            _ => Source::Mixed,
        }
    }

    fn plus(self, other: Source) -> Source {
        match (self, other) {
            (Source::Unreached, _) | (_, Source::Unreached) => Source::Unreached,
            (Source::Elsewhere, only) | (only, Source::Elsewhere) => only,
            _ => Source::Mixed,
        }
    }
}

pub fn trace(function: &Function, cfg: &Cfg) -> IndexVec<Value, Source> {
    let mut sources = index_vec![Source::Unreached; function.types.len()];
    function.parameters().iter().for_each(|&parameter| sources[parameter] = Source::Elsewhere);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
            for instruction in &block.instructions {
                let source = result_of(instruction, &sources);
                instruction.results.iter().for_each(|&result| sources[result] = sources[result].either(source));
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    let merged = sources[parameter].either(sources[argument]);
                    changed |= std::mem::replace(&mut sources[parameter], merged) != merged;
                }
            }
        }
    }
    sources
}

fn result_of(instruction: &Instruction, sources: &IndexVec<Value, Source>) -> Source {
    let operand = |position: usize| sources[instruction.operands[position]];
    let is_traced = |&value: &Value| !matches!(sources[value], Source::Elsewhere | Source::Unreached);
    match instruction.op {
        Op::SharedAddress(id) => Source::Shared(id),
        Op::Allocate(id) => Source::Local(id),
        Op::Arith(Arith::ZeroExtend | Arith::SignExtend | Arith::Truncate) => operand(0),
        Op::Arith(Arith::Add(_)) => operand(0).plus(operand(1)),
        Op::Arith(Arith::Sub(_)) if !is_traced(&instruction.operands[1]) => operand(0),
        Op::Arith(Arith::Select(_)) => operand(1).either(operand(2)),
        Op::Arith(Arith::Compare(..)) => Source::Elsewhere,
        // The distance between two variables, say, leads from one into the other.
        Op::Arith(_) if instruction.operands.iter().any(is_traced) => Source::Mixed,
        _ => Source::Elsewhere,
    }
}
