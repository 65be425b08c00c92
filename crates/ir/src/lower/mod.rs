//! PTX to IR. PTX has hundreds of spellings, and this is the only place that knows them.
//!
//! `table` sends each opcode to a function in `instructions`. That function takes the modifiers that it understands
//! from the instruction's `Modifiers`, reads the operands as `Expr`s, and spells out the manual's semantics with them.
//! An opcode, modifier or operand that nobody takes becomes [`Terminator::Unsupported`](crate::Terminator): nothing is
//! ever ignored, and nothing fails until a thread gets there.

mod body;
mod code;
mod form;
mod instructions;
mod names;
mod operands;
mod parameters;
mod positions;
mod probing;
mod special;
mod table;
#[cfg(test)]
mod tests;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::{Callee, KernelSignature, Program};
use crate::probes::Probes;
use crate::{FunctionId, Kernel, SharedId, SharedVariable, Sites};
use body::Lowering;
use code::Expr;
use form::{LowerResult, refuse};
use parameters::Convention;

/// What the functions of one kernel share while they are lowered.
#[derive(Default)]
struct KernelParts {
    sites: Sites,
    /// The functions met so far. Those past the one being lowered are still to do.
    callees: IndexVec<FunctionId, Callee>,
    function_ids: FxHashMap<Callee, FunctionId>,
    shared: IndexVec<SharedId, SharedVariable>,
    /// By index in the program; `None` is the memory that a GPU reserves in each block.
    shared_ids: FxHashMap<Option<usize>, SharedId>,
    indirect_conventions: FxHashSet<Convention>,
    pointed_to: Vec<(u64, FunctionId)>,
    probes: Option<Probes>,
}

impl KernelParts {
    fn function_id(&mut self, callee: Callee) -> FunctionId {
        *self.function_ids.entry(callee).or_insert_with(|| self.callees.push(callee))
    }

    fn shared_id(&mut self, index: Option<usize>, variable: impl FnOnce() -> SharedVariable) -> SharedId {
        *self.shared_ids.entry(index).or_insert_with(|| self.shared.push(variable()))
    }

    /// Brings in every function that a pointer could name and that can be called in this way.
    fn expect_indirect_calls(&mut self, program: &Program, convention: &Convention) {
        if !self.indirect_conventions.insert(convention.clone()) {
            return;
        }
        for &callee in program.pointed_to() {
            if Convention::of(&program.function(callee).1.signature).as_ref() == Ok(convention) {
                let id = self.function_id(callee);
                self.pointed_to.push((callee.pointer(), id));
            }
        }
    }
}

pub(crate) fn kernel(program: &Program, signature: &KernelSignature, has_probes: bool) -> (Kernel, Probes) {
    let mut assembly = KernelParts { probes: has_probes.then(Probes::default), ..KernelParts::default() };
    assembly.function_id(signature.function);
    let mut functions = IndexVec::new();
    while let Some(&callee) = assembly.callees.get(functions.next_idx()) {
        functions.push(body::function(program, &mut assembly, callee, signature));
    }
    let KernelParts { sites, shared, mut pointed_to, probes, .. } = assembly;
    pointed_to.sort_unstable();
    let name = signature.name.clone();
    let parameter_bytes = signature.parameter_bytes;
    (Kernel { name, functions, parameter_bytes, shared, pointed_to, sites }, probes.unwrap_or_default())
}
