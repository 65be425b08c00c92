//! Rewrites of the IR. None adds, drops or reorders an access to memory, and none hides an unset value.

mod aliases;
mod control;

pub(crate) use aliases::Aliases;
pub(crate) use control::drop_unreachable_blocks;

/// Inlines and simplifies a freshly lowered kernel.
pub fn optimise(kernel: &mut crate::Kernel) {
    for function in &mut kernel.functions {
        control::drop_trivial_parameters(function);
        control::merge_blocks(function);
    }
}
