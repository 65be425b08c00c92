//! Simple tests that must pass for a condition to hold. They let a debugger pass over most threads without asking.

use super::BoundExpression;
use crate::Builtin;
use crate::node::ExpressionNode;
use crate::scalar::{ComparisonOperator, ScalarType};
use crate::symbols::ValueHolder;

/// An integer lies in a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub of: Quantity,
    /// Of the integer's bits.
    mask: u64,
    least: u64,
    /// From that to the greatest.
    span: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Along this axis.
    BlockIndex(usize),
    /// A variable, which is in one of these.
    Registers(Vec<String>),
}

impl BoundExpression {
    /// Those that stand between `&&`s, and compare with a constant. There may be none.
    pub fn requirements(&self) -> Vec<Requirement> {
        let mut found = Vec::new();
        self.condition.iter().for_each(|condition| collect(condition, &mut found));
        found
    }
}

impl Requirement {
    #[inline]
    pub fn admits(&self, bits: u64) -> bool {
        bits.wrapping_sub(self.least) & self.mask <= self.span
    }

    pub fn is_equality(&self) -> bool {
        self.span == 0
    }
}

fn collect(condition: &ExpressionNode, found: &mut Vec<Requirement>) {
    match condition {
        ExpressionNode::Choice(operands) if matches!(operands[2], ExpressionNode::Constant(0)) => {
            operands[..2].iter().for_each(|operand| collect(operand, found));
        }
        ExpressionNode::Compare(comparison, scalar, operands) => {
            found.extend(requirement(*comparison, *scalar, operands))
        }
        _ => {}
    }
}

fn requirement(
    comparison: ComparisonOperator,
    scalar: ScalarType,
    operands: &[ExpressionNode; 2],
) -> Option<Requirement> {
    let (ScalarType::Signed { bytes: 4 | 8 } | ScalarType::Unsigned { bytes: 4 | 8 }) = scalar else { return None };
    let [operand, ExpressionNode::Constant(limit)] = operands else { return None };
    let width = 8 * scalar.bytes() as u32;
    let lowest: i128 = if matches!(scalar, ScalarType::Signed { .. }) { -(1 << (width - 1)) } else { 0 };
    let highest = lowest + (1 << width) - 1;
    let limit = lowest + (*limit as i128 - lowest).rem_euclid(1 << width);
    let [least, greatest] = match comparison {
        ComparisonOperator::Equal => [limit, limit],
        ComparisonOperator::Less => [lowest, limit - 1],
        ComparisonOperator::AtMost => [lowest, limit],
        ComparisonOperator::Greater => [limit + 1, highest],
        ComparisonOperator::AtLeast => [limit, highest],
        ComparisonOperator::Unequal => return None,
    };
    let of = match operand {
        ExpressionNode::Extract(field, whole)
            if matches!(**whole, ExpressionNode::Builtin(Builtin::BlockIdx)) && field.width == 32 =>
        {
            Quantity::BlockIndex(field.shift as usize / 32)
        }
        ExpressionNode::Held { holders, width: own } if *own == width => {
            let held = holders.candidates.iter().filter(|it| it.holder != ValueHolder::Unassigned);
            Quantity::Registers(held.map(|it| it.holder.register().map(str::to_owned)).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(Requirement {
        of,
        mask: u64::MAX >> (64 - width),
        least: least as u64,
        span: (greatest - least).try_into().ok()?,
    })
}
