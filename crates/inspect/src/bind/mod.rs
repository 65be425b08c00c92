//! Gives each part of an expression its type, and makes the [`ExpressionNode`]s that compute it.

mod calls;
mod casts;
mod operand;
mod operators;
mod requirements;
mod rows;

pub use requirements::{Quantity, Requirement};

pub use self::operand::BoundOperand;
use self::operand::OperandSource;
use self::rows::BoundRow;
use crate::expression::{Derivation, ExpressionForm, Syntax, TypeName};
use crate::node::ExpressionNode;
use crate::scalar::ScalarType;
use crate::types::{CType, TypeKind, builtin};
use crate::{Error, InspectedThread, InspectedValue, ReadResult, Scope};

/// An expression whose names and types are settled, for any thread that stands where it was bound.
#[derive(Clone)]
pub struct BoundExpression {
    name: String,
    subject: BoundSubject,
    /// The expression as a condition, or why it is none.
    condition: Result<ExpressionNode, Error>,
}

#[derive(Clone)]
enum BoundSubject {
    Single(BoundOperand),
    /// Its counts may differ from thread to thread, and so may its type.
    Row(BoundRow),
}

impl BoundExpression {
    pub(crate) fn new(text: &str, syntax: &Syntax, scope: &Scope) -> Result<BoundExpression, Error> {
        let binder = Binder { text, scope };
        let name = text.to_owned();
        if let ExpressionForm::Row(first, counts) = &syntax.form {
            let condition = Err(Error::new(format!("`{text}` is an array, which is neither true nor false")));
            return Ok(BoundExpression { name, subject: BoundSubject::Row(binder.row(first, counts)?), condition });
        }
        let operand = binder.bind(syntax)?;
        Ok(BoundExpression { name, condition: operand.clone().truth(), subject: BoundSubject::Single(operand) })
    }

    /// Those that it may ask a thread for, by value or by time.
    pub fn registers(&self) -> Vec<String> {
        let mut registers = Vec::new();
        self.visit(&mut |node| {
            if let ExpressionNode::Held { holders, .. } = node {
                registers.extend(holders.registers().map(str::to_owned));
            }
        });
        registers.sort_unstable();
        registers.dedup();
        registers
    }

    /// Whether it may ask a thread to read memory, which includes parameters.
    pub fn reads_memory(&self) -> bool {
        let mut reads =
            !matches!(self.subject, BoundSubject::Single(BoundOperand { access: OperandSource::Computed(_), .. }));
        self.visit(&mut |node| reads |= matches!(node, ExpressionNode::Load { .. }));
        reads
    }

    /// Whether it may ask a thread when a register was written.
    pub fn needs_times(&self) -> bool {
        let mut needs = false;
        self.visit(&mut |node| {
            needs |= matches!(node, ExpressionNode::Held { holders, .. } if holders.candidates.len() > 1)
        });
        needs
    }

    /// Why [`BoundExpression::holds`] would fail for every thread, as it does for a structure.
    pub fn check_condition(&self) -> Result<(), Error> {
        self.condition.as_ref().map(drop).map_err(Error::clone)
    }

    /// Whether it is true, as after C's `if`.
    pub fn holds(&self, thread: &dyn InspectedThread) -> Result<bool, Error> {
        Ok(self.condition.as_ref().map_err(Error::clone)?.evaluate(thread)? != 0)
    }

    /// A variable or element that has not been written is a value that says so. Computing with one is an error.
    pub fn evaluate(&self, thread: &dyn InspectedThread) -> Result<InspectedValue, Error> {
        let name = &self.name;
        let (ty, address, field) = match &self.subject {
            BoundSubject::Row(row) => (row.type_for(thread)?, &row.address, None),
            BoundSubject::Single(BoundOperand { ty, access, .. }) => match access {
                OperandSource::Memory { address, field } => (ty.clone(), address, *field),
                OperandSource::Computed(ExpressionNode::Held { holders, .. }) => {
                    return InspectedValue::held(name, ty.clone(), holders, thread);
                }
                OperandSource::Computed(node) => {
                    return Ok(InspectedValue::computed(name, ty.clone(), node.evaluate(thread)?));
                }
            },
        };
        let address = address.evaluate(thread)? as u64;
        // Of a structure or an array some part may be out of reach, and is then marked when it is printed.
        let probed = match ty.kind() {
            TypeKind::Array { .. } | TypeKind::Record(_) => 1,
            _ => field.map(|field| field.bytes()).or(ty.size()).unwrap_or(1),
        };
        if crate::thread::load(thread, address, probed) == Err(ReadResult::Unreadable) {
            return Err(Error::unreadable(address, ty.size().unwrap_or(probed)));
        }
        Ok(InspectedValue::in_memory(name, ty, address).with_field(field))
    }

    fn visit(&self, visitor: &mut dyn FnMut(&ExpressionNode)) {
        match &self.subject {
            BoundSubject::Single(operand) => match &operand.access {
                OperandSource::Memory { address: node, .. } | OperandSource::Computed(node) => node.visit(visitor),
            },
            BoundSubject::Row(row) => row.counts.iter().chain([&row.address]).for_each(|node| node.visit(visitor)),
        }
    }
}

struct Binder<'a> {
    text: &'a str,
    scope: &'a Scope,
}

impl Binder<'_> {
    fn bind(&self, syntax: &Syntax) -> Result<BoundOperand, Error> {
        let name = &self.text[syntax.span.clone()];
        match &syntax.form {
            ExpressionForm::Number(scalar, bits) => {
                Ok(BoundOperand::number(name, *scalar, ExpressionNode::Constant(*bits)))
            }
            ExpressionForm::Character(byte) => {
                Ok(BoundOperand::computed(name, builtin::character(), ExpressionNode::Constant((*byte).into())))
            }
            ExpressionForm::Name(variable) => self.scope.lookup(variable),
            ExpressionForm::Register(register) => self.scope.register(register),
            ExpressionForm::Prefix(operator, operand) => operators::prefix(name, *operator, self.bind(operand)?),
            ExpressionForm::Infix(operator, operands) => {
                operators::infix(name, *operator, self.bind(&operands[0])?, self.bind(&operands[1])?)
            }
            ExpressionForm::Choice(operands) => {
                let [condition, then, otherwise] = &**operands;
                operators::choice(name, self.bind(condition)?, self.bind(then)?, self.bind(otherwise)?)
            }
            ExpressionForm::Member(whole, member) => self.bind(whole)?.member(member, name),
            ExpressionForm::Index(operands) => {
                operators::index(name, self.bind(&operands[0])?, self.bind(&operands[1])?)
            }
            ExpressionForm::Call(function, arguments) => self.call(name, function, arguments),
            ExpressionForm::Cast(to, operand) => self.cast(name, self.resolve(to)?, operand),
            ExpressionForm::SizeOfType(of) => size_of(name, &self.resolve(of)?),
            ExpressionForm::Row(first, counts) => self.row(first, counts)?.fixed(name),
        }
    }

    fn resolve(&self, name: &TypeName) -> Result<CType, Error> {
        let unknown = || Error::new(format!("`{}` is not a type that this code uses", name.base));
        let base = self.scope.type_named(&name.base).ok_or_else(unknown)?;
        Ok(name.derivations.iter().fold(base, |inner, derivation| match derivation {
            Derivation::Pointer => inner.pointer(),
            Derivation::Array(count) => inner.array(Some(*count)),
        }))
    }
}

fn size_of(name: &str, ty: &CType) -> Result<BoundOperand, Error> {
    let size = ty.size().ok_or_else(|| Error::new(format!("the size of `{}` is not known", ty.name())))?;
    Ok(BoundOperand::number(name, ScalarType::SIZE, ExpressionNode::Constant(size.into())))
}
