//! C expressions over the variables of one stopped thread, with the types that DWARF gives them.
//!
//! [`ModuleSymbols`] gives the [`Scope`] at an instruction. An [`Expression`] is bound to a scope once, which settles its
//! names and types, and then evaluated for any [`InspectedThread`] that stands there. The result is an [`InspectedValue`], which prints
//! itself.
//!
//! This crate must not know how code is run. It only reads, and no expression or damaged DWARF makes it panic or hang.

#![forbid(unsafe_code)]

mod bind;
mod error;
mod expression;
mod node;
mod scalar;
mod scope;
mod symbols;
mod thread;
mod types;
mod value;

pub use bind::{BoundExpression, Quantity, Requirement};
pub use error::Error;
pub use expression::Expression;
pub use scope::Scope;
pub use symbols::ModuleSymbols;
pub use thread::{Builtin, InspectedThread, ReadResult, Space};
pub use value::{InspectedValue, ValuePlace};
