//! What the hooks that are added to a kernel stand for.

use super::formula::Formula;

/// Each is given as `(operands) -> results`.
pub enum UnsetHook {
    /// `(shadows, inputs) -> shadow`
    Formula(Formula),
    /// `(condition's shadow, shadow) -> shadow`, for a value with these bits that one of the [choices](super::choices) gives.
    Chosen(u64),
    /// `(shadows) -> ()`
    Uses(UnsetUse),
    /// `(address) -> ()`: the life of this one of the plan's local objects starts.
    Begins(usize),
    /// `(address, bytes) -> ()`: the same for `alloca`.
    BeginsDynamic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnsetUse {
    Branch,
    /// One of the [choices](super::choices).
    Choice,
    /// A branch inside a kernel of the toolkit's.
    LibraryBranch,
    Address,
    /// Stored to global memory, which is a mistake only if it was computed with.
    Result,
    AtomicTarget,
    AtomicOperand,
    /// Of a barrier, a warp primitive's mask, `malloc` and the like.
    Argument,
}
