//! An expression with its names and types settled. Evaluating one allocates nothing unless it fails.

use crate::scalar::{BinaryOperator, ComparisonOperator, ScalarType, Unary, low_bits};
use crate::symbols::Holders;
use crate::thread::load;
use crate::types::BitField;
use crate::{Builtin, Error, InspectedThread, ReadResult, Space};

/// Each gives the bits of a value of up to sixteen bytes. Names are kept for errors.
#[derive(Debug, Clone)]
pub enum ExpressionNode {
    Constant(u128),
    Builtin(Builtin),
    /// A variable that is not in memory, or a PTX register.
    Held {
        holders: Holders,
        width: u32,
    },
    /// The address of a PTX variable.
    Symbol {
        symbol: String,
        name: String,
    },
    Load {
        address: Box<ExpressionNode>,
        bytes: u64,
        name: String,
    },
    Generic(Space, Box<ExpressionNode>),
    Extract(BitField, Box<ExpressionNode>),
    Convert {
        from: ScalarType,
        to: ScalarType,
        operand: Box<ExpressionNode>,
    },
    Unary(Unary, ScalarType, Box<ExpressionNode>),
    Binary(BinaryOperator, ScalarType, Box<[ExpressionNode; 2]>),
    Compare(ComparisonOperator, ScalarType, Box<[ExpressionNode; 2]>),
    /// `?:`, and so also `&&` and `||`.
    Choice(Box<[ExpressionNode; 3]>),
}

impl ExpressionNode {
    pub fn convert(self, from: ScalarType, to: ScalarType) -> ExpressionNode {
        match self {
            _ if from == to => self,
            ExpressionNode::Constant(bits) => ExpressionNode::Constant(from.convert(bits, to)),
            _ => ExpressionNode::Convert { from, to, operand: Box::new(self) },
        }
    }

    pub fn binary(self, operation: BinaryOperator, scalar: ScalarType, right: ExpressionNode) -> ExpressionNode {
        if let (ExpressionNode::Constant(left), ExpressionNode::Constant(right)) = (&self, &right)
            && let Some(result) = scalar.binary(operation, *left, *right)
        {
            return ExpressionNode::Constant(result);
        }
        ExpressionNode::Binary(operation, scalar, Box::new([self, right]))
    }

    /// An address moved on by some bytes.
    pub fn plus(self, bytes: u64) -> ExpressionNode {
        if bytes == 0 {
            self
        } else {
            self.binary(BinaryOperator::Add, ScalarType::SIZE, ExpressionNode::Constant(bytes.into()))
        }
    }

    pub fn evaluate(&self, thread: &dyn InspectedThread) -> Result<u128, Error> {
        Ok(match self {
            ExpressionNode::Constant(bits) => *bits,
            ExpressionNode::Builtin(which) => {
                let [x, y, z] = thread.builtin(*which).map(u128::from);
                x | y << 32 | z << 64
            }
            ExpressionNode::Held { holders, width } => {
                let bits = holders.current(thread)?.bits(thread).ok_or_else(|| Error::unwritten(&holders.name))?;
                low_bits(bits.into(), *width)
            }
            ExpressionNode::Symbol { symbol, name } => {
                let absent = || Error::new(format!("`{name}` has no memory in this launch"));
                thread.symbol(symbol).ok_or_else(absent)?.into()
            }
            ExpressionNode::Load { address, bytes, name } => {
                let address = address.evaluate(thread)? as u64;
                load(thread, address, *bytes).map_err(|contents| match contents {
                    ReadResult::Unwritten => Error::unwritten(name),
                    _ => Error::unreadable(address, *bytes),
                })?
            }
            ExpressionNode::Generic(space, address) => thread.generic(*space, address.evaluate(thread)? as u64).into(),
            ExpressionNode::Extract(field, whole) => field.extract(whole.evaluate(thread)?),
            ExpressionNode::Convert { from, to, operand } => from.convert(operand.evaluate(thread)?, *to),
            ExpressionNode::Unary(operation, scalar, operand) => scalar.unary(*operation, operand.evaluate(thread)?),
            ExpressionNode::Binary(operation, scalar, operands) => {
                let [left, right] = &**operands;
                let result = scalar.binary(*operation, left.evaluate(thread)?, right.evaluate(thread)?);
                result.ok_or_else(|| Error::new("cannot divide an integer by zero"))?
            }
            ExpressionNode::Compare(comparison, scalar, operands) => {
                let [left, right] = &**operands;
                scalar.compare(*comparison, left.evaluate(thread)?, right.evaluate(thread)?).into()
            }
            ExpressionNode::Choice(operands) => {
                let [condition, then, otherwise] = &**operands;
                let chosen = if condition.evaluate(thread)? != 0 { then } else { otherwise };
                chosen.evaluate(thread)?
            }
        })
    }

    /// Calls `visitor` for this node and each below it.
    pub fn visit(&self, visitor: &mut dyn FnMut(&ExpressionNode)) {
        visitor(self);
        let operands: &[ExpressionNode] = match self {
            ExpressionNode::Constant(_)
            | ExpressionNode::Builtin(_)
            | ExpressionNode::Held { .. }
            | ExpressionNode::Symbol { .. } => &[],
            ExpressionNode::Load { address: operand, .. }
            | ExpressionNode::Generic(_, operand)
            | ExpressionNode::Extract(_, operand)
            | ExpressionNode::Convert { operand, .. }
            | ExpressionNode::Unary(_, _, operand) => std::slice::from_ref(operand),
            ExpressionNode::Binary(_, _, operands) | ExpressionNode::Compare(_, _, operands) => &operands[..],
            ExpressionNode::Choice(operands) => &operands[..],
        };
        operands.iter().for_each(|operand| operand.visit(visitor));
    }
}
