//! The types that C's operators take and give.

use super::{BoundOperand, OperandSource, size_of};
use crate::Error;
use crate::expression::{Infix, Prefix};
use crate::node::ExpressionNode;
use crate::scalar::{BinaryOperator, ComparisonOperator, ScalarType, Unary};

pub fn prefix(name: &str, operator: Prefix, operand: BoundOperand) -> Result<BoundOperand, Error> {
    match operator {
        Prefix::Plus => {
            let scalar = operand.scalar()?.promoted();
            Ok(BoundOperand::number(name, scalar, operand.converted(scalar)?))
        }
        Prefix::Minus => unary(name, Unary::Negate, operand),
        Prefix::Complement => operand.integer().and_then(|_| unary(name, Unary::Complement, operand)),
        Prefix::Not => {
            Ok(boolean(name, choose(operand.truth()?, ExpressionNode::Constant(0), ExpressionNode::Constant(1))))
        }
        Prefix::Dereference => operand.dereferenced(name),
        Prefix::Address => operand.address(name),
        Prefix::SizeOf => size_of(name, &operand.ty),
    }
}

pub fn unary(name: &str, operation: Unary, operand: BoundOperand) -> Result<BoundOperand, Error> {
    let scalar = operand.scalar()?.promoted();
    let is_test = matches!(operation, Unary::IsNan | Unary::IsInfinite | Unary::IsFinite);
    let node = match operand.converted(scalar)? {
        ExpressionNode::Constant(bits) => ExpressionNode::Constant(scalar.unary(operation, bits)),
        node => ExpressionNode::Unary(operation, scalar, Box::new(node)),
    };
    Ok(BoundOperand::number(name, if is_test { ScalarType::Bool } else { scalar }, node))
}

pub fn infix(name: &str, operator: Infix, left: BoundOperand, right: BoundOperand) -> Result<BoundOperand, Error> {
    match operator {
        Infix::And => Ok(boolean(name, choose(left.truth()?, right.truth()?, ExpressionNode::Constant(0)))),
        Infix::Or => Ok(boolean(name, choose(left.truth()?, ExpressionNode::Constant(1), right.truth()?))),
        Infix::Comparison(comparison) => compare(name, comparison, left, right),
        Infix::Arithmetic(BinaryOperator::Subtract) if left.is_pointer() && right.is_pointer() => {
            distance(name, left, right)
        }
        Infix::Arithmetic(operation @ (BinaryOperator::Add | BinaryOperator::Subtract)) if left.is_pointer() => {
            moved(name, operation, left, right)
        }
        Infix::Arithmetic(BinaryOperator::Add) if right.is_pointer() => moved(name, BinaryOperator::Add, right, left),
        Infix::Arithmetic(operation) => arithmetic(name, operation, left, right),
    }
}

pub fn arithmetic(
    name: &str,
    operation: BinaryOperator,
    left: BoundOperand,
    right: BoundOperand,
) -> Result<BoundOperand, Error> {
    let scalar = match operation {
        BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight => {
            let scalar = left.integer()?.promoted();
            let count = right.integer().and_then(|_| right.converted(ScalarType::SIZE))?;
            return Ok(BoundOperand::number(name, scalar, left.converted(scalar)?.binary(operation, scalar, count)));
        }
        BinaryOperator::Remainder | BinaryOperator::And | BinaryOperator::Or | BinaryOperator::Xor => {
            left.integer()?.common(right.integer()?)
        }
        _ => left.scalar()?.common(right.scalar()?),
    };
    Ok(BoundOperand::number(name, scalar, left.converted(scalar)?.binary(operation, scalar, right.converted(scalar)?)))
}

pub fn index(name: &str, array: BoundOperand, index: BoundOperand) -> Result<BoundOperand, Error> {
    moved(name, BinaryOperator::Add, array, index)?.dereferenced(name)
}

pub fn choice(
    name: &str,
    condition: BoundOperand,
    then: BoundOperand,
    otherwise: BoundOperand,
) -> Result<BoundOperand, Error> {
    let condition = condition.truth()?;
    if let Some(pointer) = [&then, &otherwise].into_iter().find(|it| it.is_pointer()) {
        let (to, _) = pointer.clone().pointer()?;
        return Ok(BoundOperand::computed(
            name,
            to.pointer(),
            choose(condition, then.as_address()?, otherwise.as_address()?),
        ));
    }
    if then.ty.name() != otherwise.ty.name() && then.ty.record().is_none() {
        let scalar = then.scalar()?.common(otherwise.scalar()?);
        return Ok(BoundOperand::number(
            name,
            scalar,
            choose(condition, then.converted(scalar)?, otherwise.converted(scalar)?),
        ));
    }
    let ty = then.ty.clone();
    if otherwise.ty.name().trim_start_matches("const ") != ty.name().trim_start_matches("const ") {
        return Err(otherwise.unfit(&format!("but `{}` has the type `{}`", then.name, ty.name())));
    }
    let is_in_memory = |it: &BoundOperand| matches!(it.access, OperandSource::Memory { field: None, .. });
    Ok(if is_in_memory(&then) && is_in_memory(&otherwise) {
        BoundOperand::in_memory(name, ty, choose(condition, then.location()?, otherwise.location()?))
    } else {
        BoundOperand::computed(name, ty, choose(condition, then.bits()?, otherwise.bits()?))
    })
}

fn compare(
    name: &str,
    comparison: ComparisonOperator,
    left: BoundOperand,
    right: BoundOperand,
) -> Result<BoundOperand, Error> {
    let (scalar, operands) = if left.is_pointer() || right.is_pointer() {
        (ScalarType::SIZE, [left.as_address()?, right.as_address()?])
    } else {
        let scalar = left.scalar()?.common(right.scalar()?);
        (scalar, [left.converted(scalar)?, right.converted(scalar)?])
    };
    Ok(boolean(name, ExpressionNode::Compare(comparison, scalar, Box::new(operands))))
}

/// A pointer plus or minus a number of elements.
fn moved(
    name: &str,
    operation: BinaryOperator,
    pointer: BoundOperand,
    count: BoundOperand,
) -> Result<BoundOperand, Error> {
    let stride = ExpressionNode::Constant(pointer.stride()?.into());
    count.integer()?;
    let bytes = count.converted(ScalarType::SIZE)?.binary(BinaryOperator::Multiply, ScalarType::SIZE, stride);
    let (to, address) = pointer.pointer()?;
    Ok(BoundOperand::computed(name, to.pointer(), address.binary(operation, ScalarType::SIZE, bytes)))
}

fn distance(name: &str, left: BoundOperand, right: BoundOperand) -> Result<BoundOperand, Error> {
    let stride = left.stride()?;
    if right.stride()? != stride {
        return Err(right.unfit(&format!("so it cannot be taken from a `{}`", left.ty.name())));
    }
    let bytes = left.pointer()?.1.binary(BinaryOperator::Subtract, ScalarType::LONG, right.pointer()?.1);
    Ok(BoundOperand::number(
        name,
        ScalarType::LONG,
        bytes.binary(BinaryOperator::Divide, ScalarType::LONG, ExpressionNode::Constant(stride.into())),
    ))
}

fn boolean(name: &str, node: ExpressionNode) -> BoundOperand {
    BoundOperand::number(name, ScalarType::Bool, node)
}

fn choose(condition: ExpressionNode, then: ExpressionNode, otherwise: ExpressionNode) -> ExpressionNode {
    ExpressionNode::Choice(Box::new([condition, then, otherwise]))
}
