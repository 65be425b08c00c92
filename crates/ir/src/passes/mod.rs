//! Rewrites of the IR. None adds or reorders an access to memory, and none picks a value for an unset one. Only
//! [`forward_locals`] drops any: those to a thread's own frame that cannot be wrong.

mod aliases;
mod contract;
mod control;
mod dead;
mod emitter;
mod fuse;
mod identities;
mod inline;
mod locals;
mod nans;
mod ranks;
mod regroup;
mod simplify;
mod spaces;
#[cfg(test)]
mod tests;

pub(crate) use aliases::Aliases;
pub(crate) use contract::contract;
pub(crate) use control::drop_unreachable_blocks;
pub use emitter::Emitter;
pub use fuse::fuse_addresses;
pub use locals::{BoundsLimit, forward_locals};
pub use nans::{order_operands_of_doubles, settle_nans_after_loops};
pub use ranks::add_ranks;
pub use regroup::regroup_addresses;

use crate::analysis::Cfg;
use crate::{Function, Kernel, Sites};

/// The deepest nesting of loops in one function, after inlining. Analyses walk a block once for each loop around it.
const DEEPEST_LOOP: usize = 1000;

/// Inlines and simplifies a freshly lowered kernel, callees first.
pub fn optimise(kernel: &mut Kernel) {
    optimise_keeping(kernel, &|_, _| false);
}

/// The same, but calls of the functions that are `kept` stay calls.
pub fn optimise_keeping(kernel: &mut Kernel, is_kept: &dyn Fn(&Function, &Sites) -> bool) {
    verify_in_debug_builds(kernel);
    let mut inliner = inline::Inliner::new(kernel);
    for id in inline::callers_first(kernel).into_iter().rev() {
        inliner.inline_calls(kernel, id);
        let function = &mut kernel.functions[id];
        if function.blocks.len() > DEEPEST_LOOP && Cfg::of(function).loop_depth() > DEEPEST_LOOP {
            let name = &function.name;
            function.refuse(&format!("the function `{name}` (its loops nest deeper than the limit of {DEEPEST_LOOP})"));
        }
        tidy(function);
        spaces::infer_spaces(function);
        tidy(function);
        if !is_kept(function, &kernel.sites) {
            inliner.offer(id, function);
        }
    }
    dead::drop_dead_functions(kernel);
    dead::drop_dead_sites(kernel);
    verify_in_debug_builds(kernel);
}

/// Folds constants, reuses values, and removes dead code and needless blocks.
fn tidy(function: &mut Function) {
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
