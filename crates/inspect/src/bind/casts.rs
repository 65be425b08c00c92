//! Casts. Beyond C's, they also give a type to bits that have none: a register's, or those of a packed vector.

use super::{Binder, BoundOperand, OperandSource};
use crate::Error;
use crate::expression::{ExpressionForm, Syntax};
use crate::scalar::ScalarType;
use crate::types::{CType, TypeKind};

impl Binder<'_> {
    pub fn cast(&self, name: &str, to: CType, syntax: &Syntax) -> Result<BoundOperand, Error> {
        let operand = self.bind(syntax)?;
        // Newer compilers keep floats in registers that are declared as mere bits.
        let is_bits = matches!(syntax.form, ExpressionForm::Register(_)) && operand.integer().is_ok();
        match (to.kind(), to.scalar()) {
            (_, Some(ScalarType::Float(_))) if is_bits && to.size() == operand.ty.size() => {
                reinterpret(name, to, operand)
            }
            (_, Some(ScalarType::Bool)) => Ok(BoundOperand::computed(name, to, operand.truth()?)),
            (_, Some(scalar)) if operand.is_pointer() && !scalar.is_float() => {
                Ok(BoundOperand::computed(name, to, operand.as_address()?.convert(ScalarType::SIZE, scalar)))
            }
            (_, Some(scalar)) => Ok(BoundOperand::computed(name, to, operand.converted(scalar)?)),
            (TypeKind::Pointer { to, .. }, _) => Ok(BoundOperand::computed(name, to.pointer(), operand.as_address()?)),
            _ => reinterpret(name, to, operand),
        }
    }
}

/// The same bytes as another type of the same size.
pub fn reinterpret(name: &str, to: CType, operand: BoundOperand) -> Result<BoundOperand, Error> {
    if to.size().is_none() || to.size() != operand.ty.size() {
        return Err(operand.unfit(&format!("whose size is not that of `{}`", to.name())));
    }
    Ok(match operand.access {
        OperandSource::Memory { address, field: None } => BoundOperand::in_memory(name, to, address),
        _ => BoundOperand::computed(name, to, operand.bits()?),
    })
}
