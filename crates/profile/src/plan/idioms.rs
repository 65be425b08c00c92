//! Arithmetic that a hint can name.

use ir::{Arith, BasicBlock, Instruction, Op, SiteId, Value};
use numeric::Float;

use super::Definitions;

/// Those of one basic block.
#[derive(Clone, Debug, Default)]
pub struct Idioms {
    /// The multiply-adds of two loaded `float`s, of which matrix products and convolutions are made.
    pub products: Vec<SiteId>,
    /// Where a `float` is widened to meet a literal such as `0.5`.
    pub double_literals: Vec<SiteId>,
}

pub fn find(block: &BasicBlock, definitions: &Definitions) -> Idioms {
    let op = |value: &Value| definitions[*value].map(|found| &found.op);
    // One that a loop carries has been loaded ahead.
    let is_loaded = |value: &Value| match op(value) {
        Some(Op::Load(access)) => access.space != ir::Space::Parameter,
        other => other.is_none(),
    };
    let is_widened =
        |value: &Value| matches!(op(value), Some(Op::Arith(Arith::Convert { from: Float::F32, to: Float::F64, .. })));
    let is_literal = |value: &Value| matches!(op(value), Some(Op::Constant(_)));

    let mut idioms = Idioms::default();
    for Instruction { op: own, operands, site, .. } in &block.instructions {
        let (Op::Arith(Arith::Fma(mode) | Arith::FAdd(mode) | Arith::FSub(mode))
        | Op::Arith(Arith::FMul(mode) | Arith::FDiv(mode))) = own
        else {
            continue;
        };
        if mode.format == Float::F64 && operands.iter().any(is_widened) && operands.iter().any(is_literal) {
            idioms.double_literals.push(*site);
        } else if mode.format == Float::F32
            && let [left, right, _] = &operands[..]
            && left != right
            && is_loaded(left)
            && is_loaded(right)
            && op(left).or(op(right)).is_some()
        {
            idioms.products.push(*site);
        }
    }
    idioms
}
