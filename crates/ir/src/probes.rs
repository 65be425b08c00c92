//! What a debugger learns of a kernel's PTX, which SSA forgets: each instruction, and the registers that it reads and writes.
//!
//! [`Program::lower_with_probes`](crate::Program::lower_with_probes) makes each probe an [`Op::Hook`](crate::Op::Hook).
//! Its operands are its guard, if it has one, and then the value of each register that it `writes`.

use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexVec;

use crate::{FunctionId, HookId, SiteId};

index_vec::define_index_type! {
    /// A register of a function. A vector has several, and so has a `.param` variable.
    pub struct RegisterId = u32;
}

#[derive(Debug, Default)]
pub struct Probes {
    pub points: IndexVec<HookId, Probe>,
    /// As they were lowered, before any inlining.
    pub functions: IndexVec<FunctionId, ProbedFunction>,
    pub registers: IndexVec<RegisterId, ProbedRegister>,
    /// For each branch that leads backwards, the probes between its target and itself.
    pub loops: Vec<Range<HookId>>,
}

#[derive(Debug)]
pub struct ProbedFunction {
    /// The name in the PTX.
    pub name: Arc<str>,
    pub module: Arc<ptx::Module>,
    pub registers: Range<RegisterId>,
}

#[derive(Debug)]
pub struct ProbedRegister {
    pub name: Arc<str>,
    pub role: ProbeRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeRole {
    /// So many bytes of the register or `.param` variable, from this offset on.
    Part { offset: u32, bytes: u32 },
    /// The generic address of the variable, which is in memory.
    Address,
}

#[derive(Debug)]
pub struct Probe {
    pub kind: ProbeKind,
    pub function: FunctionId,
    /// Among the sites of the kernel as it was lowered.
    pub site: SiteId,
    pub reads: Vec<RegisterId>,
    /// Those that it takes addresses from, which are not among its `reads`.
    pub addresses: Vec<RegisterId>,
    pub writes: Vec<RegisterId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// A function starts. It writes its parameters, and after them the addresses of its variables.
    Enter,
    /// Before the first of some instructions that come from one place in the source.
    Line,
    /// Before a call. It reads the arguments.
    Call,
    /// After a call. It writes the results.
    Returned,
    /// Before a function returns. It reads the results.
    Leave,
    /// After any other instruction that reads or writes a register.
    Done(ProbedWork),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbedWork {
    /// Arithmetic, or a conversion, whose result is a float of this type.
    Float(ptx::Type),
    /// An instruction over matrices, whose results come from the operands of all lanes.
    Matrix,
    Other,
}
