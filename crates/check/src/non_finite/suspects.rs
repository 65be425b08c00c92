//! Which values may hold a NaN or an infinity that the kernel has made, and in which formats. Integers, constants and
//! what is only copied from global memory are above suspicion.

use ir::analysis::{Cfg, Fact, trace};
use ir::{Arith, Collective, Function, IndexVec, Instruction, Op, Space, Terminator, Type, Value};
use numeric::Float;
use numeric::matrix::MatrixElement;

use super::formats::Formats;
use super::operation;
use super::patterns::Patterns;

pub type Suspects = IndexVec<Value, Formats>;

/// `aside` is taken to hold of whatever comes back from on-chip memory or from another function.
pub fn of(function: &Function, cfg: &Cfg, patterns: &Patterns<'_>, aside: Formats) -> Suspects {
    let mut suspects = trace(function, cfg, aside, |instruction, known| {
        let of_all =
            |operands: &[Value]| operands.iter().map(|&operand| known[operand]).fold(Formats::NONE, Fact::either);
        let operands = instruction.own_operands();
        match instruction.op {
            Op::Arith(op) => of_arithmetic(op, of_all(operands), || patterns.constant(operands[1])),
            Op::Load(access) if may_be_on_chip(access.space) => aside,
            Op::Atomic(_, access) if may_be_on_chip(access.space) => aside,
            Op::Call(_) | Op::CallIndirect => aside,
            Op::Collective(Collective::Shuffle(_)) => known[operands[1]],
            Op::Collective(Collective::Tiles(_)) => of_all(&operands[1..]),
            Op::Collective(Collective::Matrix(product)) => of_element(product.d),
            Op::Collective(Collective::Wgmma(wgmma)) => of_element(wgmma.product.d),
            _ => Formats::NONE,
        }
    });
    for (formats, _) in suspects.iter_mut().zip(&function.types).filter(|&(_, &ty)| ty == Type::Pred) {
        *formats = Formats::NONE;
    }
    suspects
}

/// The formats that the function puts in on-chip memory, or hands to another.
pub fn put_aside(function: &Function, suspects: &Suspects) -> Formats {
    let by_instructions = function.instructions().flat_map(values_put_aside);
    let returned = function.blocks.iter().flat_map(|block| values_returned(&block.terminator));
    let values = by_instructions.chain(returned).map(|&value| suspects[value]);
    values.fold(function.instructions().filter_map(sum_on_chip).collect(), Fact::either)
}

pub fn values_put_aside(instruction: &Instruction) -> &[Value] {
    let operands = instruction.own_operands();
    match instruction.op {
        Op::Store(access) | Op::Atomic(_, access) if matches!(access.space, Space::Shared | Space::Local) => {
            &operands[access.address_operands()..]
        }
        Op::Bulk(bulk) => &operands[operands.len() - bulk.values()..],
        Op::Call(_) | Op::CallIndirect => operands,
        _ => &[],
    }
}

pub fn values_returned(terminator: &Terminator) -> &[Value] {
    if let Terminator::Return(values) = terminator { values } else { &[] }
}

/// The format of an atomic sum that may be in shared memory.
pub fn sum_on_chip(instruction: &Instruction) -> Option<Float> {
    match instruction.op {
        Op::Atomic(atomic, access) if may_be_on_chip(access.space) => {
            operation::format_made(operation::of_atomic(atomic)?)
        }
        _ => None,
    }
}

pub fn may_be_on_chip(space: Space) -> bool {
    matches!(space, Space::Shared | Space::Local | Space::Generic)
}

fn of_arithmetic(op: Arith, of_operands: Formats, second_constant: impl Fn() -> Option<u64>) -> Formats {
    if let Some(format) = operation::format_made(op) {
        return Formats::only(format);
    }
    if let Some(format) = operation::format_given(op) {
        return if of_operands.is_empty() { Formats::NONE } else { Formats::only(format) };
    }
    let takes_upper_half = match op {
        Arith::Shr(int) => int.ty() == Type::B32 && second_constant() == Some(16),
        _ => op == Arith::Permute,
    };
    match op {
        // That half of a float is a bfloat16.
        _ if takes_upper_half => of_operands.iter().map(|it| if it == Float::F32 { Float::BF16 } else { it }).collect(),
        Arith::Select(ty) if ty != Type::Pred => of_operands,
        _ if operation::moves_bytes(op) => of_operands,
        _ => Formats::NONE,
    }
}

fn of_element(element: MatrixElement) -> Formats {
    if let MatrixElement::Float(format) = element { Formats::only(format) } else { Formats::NONE }
}
