//! Traces the addresses of shared and local accesses back to the variable that they were formed from. Such an access
//! is held to that variable's bounds, however far it strays and whatever lies there.

use ir::analysis::{self, Cfg, Fact};
use ir::{Arith, Function, IndexVec, Instruction, LocalId, Op, SharedId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// A number, or a pointer that came from memory or from a caller.
    Elsewhere,
    Shared(SharedId),
    Local(LocalId),
    Mixed,
}

impl Fact for Provenance {
    fn either(self, other: Provenance) -> Provenance {
        if self == other { self } else { Provenance::Mixed }
    }
}

impl Provenance {
    pub fn may_be(self, other: Provenance) -> bool {
        self == other || self == Provenance::Mixed || other == Provenance::Mixed
    }

    fn plus(self, other: Provenance) -> Provenance {
        match (self, other) {
            (Provenance::Elsewhere, only) | (only, Provenance::Elsewhere) => only,
            _ => Provenance::Mixed,
        }
    }
}

pub fn trace(function: &Function, cfg: &Cfg) -> IndexVec<Value, Provenance> {
    analysis::trace(function, cfg, Provenance::Elsewhere, result_of)
}

fn result_of(instruction: &Instruction, sources: &IndexVec<Value, Provenance>) -> Provenance {
    let operand = |position: usize| sources[instruction.operands[position]];
    let is_traced = |&value: &Value| sources[value] != Provenance::Elsewhere;
    match instruction.op {
        Op::SharedAddress(id) => Provenance::Shared(id),
        Op::Allocate(id) => Provenance::Local(id),
        Op::Arith(Arith::ZeroExtend | Arith::SignExtend | Arith::Truncate) => operand(0),
        Op::Arith(Arith::Add(_)) => operand(0).plus(operand(1)),
        Op::Arith(Arith::Sub(_)) if !is_traced(&instruction.operands[1]) => operand(0),
        Op::Arith(Arith::Select(_)) => operand(1).either(operand(2)),
        Op::Arith(Arith::Compare(..)) => Provenance::Elsewhere,
        // The distance between two variables, say, leads from one into the other.
        Op::Arith(_) if instruction.operands.iter().any(is_traced) => Provenance::Mixed,
        _ => Provenance::Elsewhere,
    }
}
