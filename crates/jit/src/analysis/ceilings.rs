//! Indices into tables mostly cannot pass some number, which spares testing each lane's.

use engine::native::{File, Listing};
use ir::{Arith, FunctionId, IndexVec, Instruction, Op, Type, Value};
use numeric::Int;

/// No active lane of a 32-bit value holds more, read without a sign.
#[derive(Clone, Copy)]
pub enum Ceiling {
    Constant(u32),
    /// A value that is computed ahead, and so can be read anywhere.
    AtMost(Value),
    /// One less than such a value. Below zero lies the greatest number, which is what a remainder by zero gives.
    Below(Value),
}

pub fn find(listing: &Listing, id: FunctionId) -> IndexVec<Value, Option<Ceiling>> {
    let is_invariant = |&value: &Value| listing.slot(id, value).file() == File::Invariant;
    let of_result = |Instruction { op, operands, .. }: &Instruction| match *op {
        Op::Load(access) if access.element_bytes < 4 => Some(Ceiling::Constant((1 << (8 * access.element_bytes)) - 1)),
        Op::Arith(Arith::And(Type::B32) | Arith::Min(Int::U32)) => {
            operands.iter().copied().find(is_invariant).map(Ceiling::AtMost)
        }
        Op::Arith(Arith::Rem(Int::U32)) => Some(operands[1]).filter(is_invariant).map(Ceiling::Below),
        _ => None,
    };
    listing.kernel().functions[id].definitions().into_iter().map(|definition| of_result(definition?)).collect()
}
