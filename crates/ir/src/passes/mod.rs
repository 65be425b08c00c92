//! Rewrites of the IR. None adds, drops or reorders an access to memory, and none picks a value for an unset one.

mod aliases;
mod control;
mod dead;
mod fuse;
mod identities;
mod inline;
mod simplify;
mod spaces;

pub(crate) use aliases::Aliases;
pub(crate) use control::drop_unreachable_blocks;
pub use fuse::fuse_addresses;
use index_vec::{IndexVec, index_vec};

use crate::{Function, FunctionId, Kernel};

/// Inlines and simplifies a freshly lowered kernel, callees first.
pub fn optimise(kernel: &mut Kernel) {
    verify_in_debug_builds(kernel);
    let mut inlinable_size: IndexVec<FunctionId, Option<usize>> = index_vec![None; kernel.functions.len()];
    for id in inline::callers_first(kernel).into_iter().rev() {
        let mut function = kernel.functions[id].clone();
        inline::inline_calls(&mut function, &mut kernel.sites, |callee| {
            inlinable_size[callee].map(|size| (&kernel.functions[callee], size))
        });
        tidy(&mut function);
        spaces::infer_spaces(&mut function);
        tidy(&mut function);
        inlinable_size[id] = inline::can_inline(id, &function).then(|| function.size());
        kernel.functions[id] = function;
    }
    dead::drop_dead_functions(kernel);
    dead::drop_dead_sites(kernel);
    verify_in_debug_builds(kernel);
}

/// Folds constants, reuses values, and removes dead code and needless blocks. A pass that instruments a function
/// can emit naively and call this.
pub fn tidy(function: &mut Function) {
    control::drop_unreachable_blocks(function);
    control::drop_trivial_parameters(function);
    simplify::simplify(function);
    dead::drop_dead_values(function);
    control::merge_blocks(function);
    dead::renumber_values(function);
}

fn verify_in_debug_builds(kernel: &Kernel) {
    debug_assert_eq!(kernel.verify(), Ok(()), "{kernel}");
}
