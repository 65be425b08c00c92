//! PTX as syntax: fat binaries to text, text to a tree with positions, and the debug information beside it.
//!
//! [`fatbin::extract_ptx`] finds the text. [`Module::parse`] indexes it, skipping function bodies, and
//! [`Module::body`] parses one when it is wanted. Every instruction is an opcode, modifiers and operands: this crate
//! must not know what any of them means, so an instruction that is newer than we are never fails a module.
//!
//! No input makes it panic, and [`limits`] bounds the time and memory that any input can cost.

#![forbid(unsafe_code)]

mod debug;
mod excerpt;
pub mod fatbin;
pub mod limits;
mod module;
mod parse;
mod statement;
mod types;

pub use debug::{DebugInfo, FunctionInfo, InlinedCall, SourceVariable, TypeId, VariableHome};
pub use debug::{ElementAccess, ObjectHolder, ThreadFacts, dwarf};
pub use module::{Function, Initializer, LaunchBounds, Linkage, Module, Relocation, Signature, TextPosition, Variable};
pub use parse::SyntaxError;
pub use statement::{GuardPredicate, Instruction, LocDirective, Operand, SourcePoint, Statement};
pub use types::{Constant, StateSpace, Type, TypeClass};
