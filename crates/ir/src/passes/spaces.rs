//! Finds the space of generic accesses whose pointers have a plain origin. Under `-G` every access is generic.

use index_vec::IndexVec;
use numeric::Arith;

use crate::analysis::{Cfg, Fact, trace};
use crate::{Function, Instruction, Op, Space, Value};

/// What a 64-bit value is, as an address.
#[derive(Clone, Copy, PartialEq)]
enum PointerKind {
    /// In no window: a global address, or just a number.
    Plain,
    /// A small multiple of anything. Added to a pointer into a window, it is an index times an element's size. By
    /// itself it may be an address that was rounded to an alignment.
    Scaled,
    Into(Space),
    Unknown,
}

impl Fact for PointerKind {
    fn either(self, other: PointerKind) -> PointerKind {
        match (self, other) {
            _ if self == other => self,
            (PointerKind::Plain, PointerKind::Scaled) | (PointerKind::Scaled, PointerKind::Plain) => {
                PointerKind::Scaled
            }
            _ => PointerKind::Unknown,
        }
    }
}

impl PointerKind {
    fn plus(self, other: PointerKind) -> PointerKind {
        match (self, other) {
            (PointerKind::Plain, only) | (only, PointerKind::Plain) => only,
            (PointerKind::Scaled, only) | (only, PointerKind::Scaled) => only,
            _ => PointerKind::Unknown,
        }
    }

    fn minus(self, other: PointerKind) -> PointerKind {
        match (self, other) {
            (_, PointerKind::Plain) => self,
            (PointerKind::Into(_), _) if self == other => PointerKind::Plain,
            _ => PointerKind::Unknown,
        }
    }

    fn scaled(self) -> PointerKind {
        if self == PointerKind::Plain { self } else { PointerKind::Scaled }
    }
}

pub(super) fn infer_spaces(function: &mut Function) {
    if !function.instructions().any(|i| i.op.access().is_some_and(|access| access.space == Space::Generic)) {
        return;
    }
    let definitions = function.definitions();
    let constant = |value: Value| if let Op::Constant(bits) = definitions[value]?.op { Some(bits) } else { None };
    let pointers = trace(function, &Cfg::of(function), PointerKind::Unknown, |i, known| result_of(i, known, constant));
    for instruction in function.instructions_mut() {
        if let Some(access) = instruction.op.access_mut().filter(|access| access.space == Space::Generic) {
            access.space = match pointers[instruction.operands[0]] {
                PointerKind::Plain => Space::Global,
                PointerKind::Into(space) => space,
                PointerKind::Scaled | PointerKind::Unknown => Space::Generic,
            };
        }
    }
}

fn result_of(
    instruction: &Instruction,
    pointers: &IndexVec<Value, PointerKind>,
    constant: impl Fn(Value) -> Option<u64>,
) -> PointerKind {
    use Arith::*;
    let operand = |position: usize| pointers[instruction.operands[position]];
    let second_is_below = |limit: u64| constant(instruction.operands[1]).is_some_and(|bits| bits < limit);
    let both_are_plain = || operand(0) == PointerKind::Plain && operand(1) == PointerKind::Plain;
    match &instruction.op {
        // Folding adds a negative offset to a window's start, and so leaves a constant just below it.
        Op::Constant(bits) => match Space::of_window(*bits).or(Space::of_window(bits.wrapping_add(1 << 31))) {
            Some(space) => PointerKind::Into(space),
            // A large constant may take an address into a window or out of one.
            None if (*bits as i64).unsigned_abs() >> 40 != 0 => PointerKind::Unknown,
            None => PointerKind::Plain,
        },
        Op::GlobalAddress(_) | Op::Undefined(_) | Op::Special(_) => PointerKind::Plain,
        Op::Load(access) if access.space == Space::Parameter => PointerKind::Plain,
        Op::Arith(op) => match op {
            SignExtend | ZeroExtend => PointerKind::Plain,
            Add(_) => operand(0).plus(operand(1)),
            Sub(_) => operand(0).minus(operand(1)),
            Or(_) if second_is_below(1 << 16) => operand(0),
            // A larger factor may put a pointer together from its halves.
            Shl(_) if second_is_below(16) => operand(0).scaled(),
            Mul(_) if second_is_below(1 << 16) => operand(0).scaled(),
            Shr(_) if operand(0) == PointerKind::Plain => PointerKind::Plain,
            Mul(_) | Div(_) | Rem(_) | Min(_) | Max(_) | And(_) | Xor(_) if both_are_plain() => PointerKind::Plain,
            Select(_) => operand(1).either(operand(2)),
            _ => PointerKind::Unknown,
        },
        _ => PointerKind::Unknown,
    }
}
