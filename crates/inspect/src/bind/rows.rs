//! `first@count` and `first@rows@columns`: elements that follow each other in memory, as an array.

use super::{Binder, BoundOperand};
use crate::expression::{ExpressionForm, Prefix, Syntax};
use crate::node::ExpressionNode;
use crate::scalar::ScalarType;
use crate::types::CType;
use crate::{Error, InspectedThread};

const MOST_ELEMENTS: i128 = 1 << 30;

/// Any count fits in this, with its sign.
const COUNT: ScalarType = ScalarType::Signed { bytes: 16 };

#[derive(Clone)]
pub struct BoundRow {
    element: CType,
    pub address: ExpressionNode,
    pub counts: Vec<ExpressionNode>,
}

impl Binder<'_> {
    /// `p@4` is short for `*p@4`, since a row of the pointer variable itself is never what is meant.
    pub fn row(&self, first: &Syntax, counts: &[Syntax]) -> Result<BoundRow, Error> {
        let mut operand = self.bind(first)?;
        let is_element =
            matches!(first.form, ExpressionForm::Index(_) | ExpressionForm::Prefix(Prefix::Dereference, _));
        if operand.is_pointer() && !is_element {
            operand = operand.dereferenced(&self.text[first.span.clone()])?;
        }
        operand.ty.stride().ok_or_else(|| operand.unfit("whose size is not known"))?;
        let count = |syntax| {
            let count = self.bind(syntax)?;
            count.integer()?;
            count.converted(COUNT)
        };
        let counts = counts.iter().map(count).collect::<Result<_, _>>()?;
        Ok(BoundRow { element: operand.ty.clone(), address: operand.location()?, counts })
    }
}

impl BoundRow {
    pub fn type_for(&self, thread: &dyn InspectedThread) -> Result<CType, Error> {
        self.array(|count| count.evaluate(thread))
    }

    /// As a part of a larger expression, whose types cannot wait for a thread.
    pub fn fixed(self, name: &str) -> Result<BoundOperand, Error> {
        let ty = self.array(|count| match count {
            ExpressionNode::Constant(bits) => Ok(*bits),
            _ => Err(Error::new(format!(
                "the count in `{name}` must be a constant, unless that is the whole expression"
            ))),
        })?;
        Ok(BoundOperand::in_memory(name, ty, self.address))
    }

    fn array(&self, evaluate: impl Fn(&ExpressionNode) -> Result<u128, Error>) -> Result<CType, Error> {
        let mut ty = self.element.clone();
        let mut elements = 1i128;
        for count in self.counts.iter().rev() {
            let count = evaluate(count)? as i128;
            elements = elements.saturating_mul(count);
            if count < 1 {
                return Err(Error::new(format!("the count after `@` must be at least 1, and is {count}")));
            }
            if elements > MOST_ELEMENTS {
                return Err(Error::new(format!("`@` can take {MOST_ELEMENTS} elements at most")));
            }
            ty = ty.array(Some(count as u64));
        }
        Ok(ty)
    }
}
