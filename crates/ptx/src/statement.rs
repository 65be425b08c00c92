//! The syntax tree of a function body. It borrows its names from the module's text.

use crate::{Constant, Signature, TextPosition, Variable};

/// One step of a body. Scopes are flat: each `{` is an `Open` and each `}` a `Close`.
#[derive(Debug, Clone, PartialEq)]
pub enum Statement<'a> {
    Instruction(Instruction<'a>),
    Label(&'a str),
    Open,
    Close,
    Variable(Box<Variable>),
    Location(LocDirective<'a>),
    /// One string of a `.pragma`, without its quotes.
    Pragma(&'a str),
    /// `name: .branchtargets a, b;`
    BranchTargets {
        name: &'a str,
        labels: Vec<&'a str>,
    },
    /// `name: .calltargets f, g;`
    CallTargets {
        name: &'a str,
        functions: Vec<&'a str>,
    },
    /// `name: .callprototype (results) _ (parameters);`
    Prototype {
        name: &'a str,
        signature: Signature,
    },
    /// Text that is no statement. It matters only to a thread that reaches it.
    Malformed {
        text: &'a str,
        position: TextPosition,
        reason: String,
    },
}

/// `@guard opcode.modifier.modifier operand, operand;`
#[derive(Debug, Clone, PartialEq)]
pub struct Instruction<'a> {
    pub guard: Option<GuardPredicate<'a>>,
    pub opcode: &'a str,
    /// In the order written, without their dots.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
    /// From the opcode to the last operand.
    pub text: &'a str,
    pub position: TextPosition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GuardPredicate<'a> {
    pub predicate: &'a str,
    pub negated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand<'a> {
    /// A register, variable, function or label.
    Name(&'a str),
    /// `%tid.x`, `v.y`, or `r.b0` in a video instruction.
    Part(&'a str, &'a str),
    /// `name+4`
    Offset(&'a str, i64),
    /// `array[3]` or `array[register+3]`, counted in elements.
    Element {
        array: &'a str,
        index: Option<&'a str>,
        offset: i64,
    },
    Constant(Constant),
    /// `[base+offset]`
    Address {
        base: Option<&'a str>,
        offset: i64,
    },
    /// `[texture, {x, y}]`: the operands between the brackets.
    Coordinates(Vec<Operand<'a>>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `value|predicate`
    Pair(Box<[Operand<'a>; 2]>),
    /// `!predicate`
    Not(&'a str),
    /// `-register`, in `vmad`.
    Negated(Box<Operand<'a>>),
    /// `_`, a result that is thrown away.
    Sink,
}

/// A place in the CUDA source. `file` is the number of a `.file`; line 0 means no line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct SourcePoint {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A `.loc`: where the instructions that follow came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LocDirective<'a> {
    pub point: SourcePoint,
    /// The call that this code was inlined at: the point of an earlier `.loc`, which may be inlined itself.
    pub inlined_at: Option<SourcePoint>,
    /// For inlined code, the label of its function's name. See [`crate::Module::debug_string`].
    pub function_label: Option<&'a str>,
}
