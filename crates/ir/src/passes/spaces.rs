//! Finds the space of generic accesses whose pointers have a plain origin. Under `-G` every access is generic.

use index_vec::{IndexVec, index_vec};
use numeric::{Arith, Type};

use crate::analysis::Cfg;
use crate::{Function, Instruction, Op, Space, Value};

/// What a 64-bit value is, as an address.
#[derive(Clone, Copy, PartialEq)]
enum Pointer {
    Unreached,
    /// In no window: a global address, or just a number.
    Plain,
    Into(Space),
    Unknown,
}

impl Pointer {
    fn either(self, other: Pointer) -> Pointer {
        match (self, other) {
            (Pointer::Unreached, only) | (only, Pointer::Unreached) => only,
            _ if self == other => self,
            _ => Pointer::Unknown,
        }
    }

    fn plus(self, other: Pointer) -> Pointer {
        match (self, other) {
            (Pointer::Plain, only) | (only, Pointer::Plain) => only,
            _ => Pointer::Unknown,
        }
    }
}

pub(super) fn infer_spaces(function: &mut Function) {
    if !function.instructions().any(|i| i.op.access().is_some_and(|access| access.space == Space::Generic)) {
        return;
    }
    let pointers = trace(function);
    for instruction in function.instructions_mut() {
        if let Some(access) = instruction.op.access_mut().filter(|access| access.space == Space::Generic) {
            access.space = match pointers[instruction.operands[0]] {
                Pointer::Plain => Space::Global,
                Pointer::Into(space) => space,
                Pointer::Unreached | Pointer::Unknown => Space::Generic,
            };
        }
    }
}

fn trace(function: &Function) -> IndexVec<Value, Pointer> {
    let (cfg, definitions) = (Cfg::of(function), function.definitions());
    let constant = |value: Value| if let Op::Constant(bits) = definitions[value]?.op { Some(bits) } else { None };
    let mut pointers = index_vec![Pointer::Unreached; function.types.len()];
    function.parameters().iter().for_each(|&parameter| pointers[parameter] = Pointer::Unknown);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
            for instruction in &block.instructions {
                for &result in instruction.results.iter().filter(|&&result| function.types[result] == Type::B64) {
                    pointers[result] = pointers[result].either(result_of(instruction, &pointers, constant));
                }
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    let merged = pointers[parameter].either(pointers[argument]);
                    changed |= std::mem::replace(&mut pointers[parameter], merged) != merged;
                }
            }
        }
    }
    pointers
}

fn result_of(
    instruction: &Instruction,
    pointers: &IndexVec<Value, Pointer>,
    constant: impl Fn(Value) -> Option<u64>,
) -> Pointer {
    let operand = |position: usize| pointers[instruction.operands[position]];
    let second_is_below = |limit: u64| constant(instruction.operands[1]).is_some_and(|bits| bits < limit);
    match &instruction.op {
        Op::Constant(bits) => match Space::of_window(*bits) {
            Some(space) => Pointer::Into(space),
            // A large constant may take an address into a window or out of one.
            None if (*bits as i64).unsigned_abs() >> 40 != 0 => Pointer::Unknown,
            None => Pointer::Plain,
        },
        Op::GlobalAddress(_) | Op::Undefined(_) | Op::Special(_) => Pointer::Plain,
        Op::Load(access) if access.space == Space::Parameter => Pointer::Plain,
        Op::Arith(op) => match op {
            Arith::SignExtend | Arith::ZeroExtend => Pointer::Plain,
            Arith::Add(_) => operand(0).plus(operand(1)),
            Arith::Sub(_) if operand(1) == Pointer::Plain => operand(0),
            Arith::Or(_) if second_is_below(1 << 16) => operand(0),
            // An index times an element's size.
            Arith::Shl(_) if second_is_below(16) => Pointer::Plain,
            Arith::Mul(_) if second_is_below(1 << 16) => Pointer::Plain,
            Arith::Mul(_) if operand(0) == Pointer::Plain && operand(1) == Pointer::Plain => Pointer::Plain,
            Arith::Select(_) => operand(1).either(operand(2)),
            _ => Pointer::Unknown,
        },
        _ => Pointer::Unknown,
    }
}
