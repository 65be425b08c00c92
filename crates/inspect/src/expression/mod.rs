//! The syntax of expressions: C's, with PTX registers and gdb's `@`.

mod lexer;
mod literal;
mod parser;
mod type_name;

use std::ops::Range;

pub use self::lexer::is_in_word;
pub use self::literal::ESCAPES;
use crate::scalar::{BinaryOperator, ComparisonOperator, ScalarType};
use crate::{BoundExpression, Error, Scope};

/// Text that is known to be an expression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expression {
    text: String,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Expression, Error> {
        let text = text.trim();
        parser::parse(text, &|_| false)?;
        Ok(Expression { text: text.to_owned() })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Settles its names and types. Only a scope can tell whether `(a)*b` is a cast, so the text is parsed once more.
    pub fn bind(&self, scope: &Scope) -> Result<BoundExpression, Error> {
        let syntax = parser::parse(&self.text, &|name| scope.is_type(name))?;
        BoundExpression::new(&self.text, &syntax, scope)
    }
}

pub struct Syntax {
    pub form: ExpressionForm,
    /// Its part of the text.
    pub span: Range<usize>,
    /// How many levels it has, which is how deep a walk over it recurses.
    height: usize,
}

pub enum ExpressionForm {
    Number(ScalarType, u128),
    Character(u8),
    Name(String),
    Register(String),
    Prefix(Prefix, Box<Syntax>),
    Infix(Infix, Box<[Syntax; 2]>),
    Choice(Box<[Syntax; 3]>),
    /// After `.` or `->`, either of which will do for a pointer.
    Member(Box<Syntax>, String),
    Index(Box<[Syntax; 2]>),
    Call(String, Vec<Syntax>),
    Cast(TypeName, Box<Syntax>),
    SizeOfType(TypeName),
    /// `first@rows@columns`
    Row(Box<Syntax>, Vec<Syntax>),
}

#[derive(Clone, Copy)]
pub enum Prefix {
    Plus,
    Minus,
    Complement,
    Not,
    Dereference,
    Address,
    SizeOf,
}

#[derive(Clone, Copy)]
pub enum Infix {
    Arithmetic(BinaryOperator),
    Comparison(ComparisonOperator),
    And,
    Or,
}

pub struct TypeName {
    pub base: String,
    /// From the base outwards.
    pub derivations: Vec<Derivation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derivation {
    Pointer,
    Array(u64),
}

impl ExpressionForm {
    fn operands(&self) -> impl Iterator<Item = &Syntax> {
        let (first, others): (Option<&Syntax>, &[Syntax]) = match self {
            ExpressionForm::Number(..)
            | ExpressionForm::Character(_)
            | ExpressionForm::Name(_)
            | ExpressionForm::Register(_)
            | ExpressionForm::SizeOfType(_) => (None, &[]),
            ExpressionForm::Prefix(_, operand)
            | ExpressionForm::Member(operand, _)
            | ExpressionForm::Cast(_, operand) => (Some(operand), &[]),
            ExpressionForm::Infix(_, operands) | ExpressionForm::Index(operands) => (None, &operands[..]),
            ExpressionForm::Choice(operands) => (None, &operands[..]),
            ExpressionForm::Call(_, arguments) => (None, arguments),
            ExpressionForm::Row(first, counts) => (Some(first), counts),
        };
        first.into_iter().chain(others)
    }
}
