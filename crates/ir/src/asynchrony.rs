//! What orders asynchronous operations. The engines do such work when it is issued, so these matter only to observers:
//! they say when its results are *promised*.

/// An [`Op::Async`](crate::Op::Async), as `(operands)`. None has results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Async {
    /// `()`: closes a group of the operations that were issued since the last.
    Commit(AsyncGroup),
    /// `()`: all but the latest `pending` groups are complete, or with `reads_only` have read their sources.
    Await { group: AsyncGroup, pending: u32, reads_only: bool },
    /// `(mbarrier)`: the thread's earlier `cp.async`s are complete when the phase under way is.
    SignalCopies,
    /// `()`
    ProxyFence(Proxy),
    /// `()`: `wgmma.fence`, after which a product may use the registers that were written before.
    ProductFence,
    /// `()`: `griddepcontrol.wait`. The kernels that this launch may overlap are complete.
    AwaitPrerequisites,
    /// `()`: `griddepcontrol.launch_dependents`. This block lets the next kernel start.
    ReleaseDependents,
}

/// Each kind of operation has groups of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncGroup {
    /// A thread's `cp.async`s.
    Copies,
    /// A thread's bulk copies that signal no `mbarrier`.
    Bulk,
    /// A warpgroup's `wgmma`s.
    Products,
}

/// Bulk copies and products reach memory by paths of their own, which see ordinary stores only after such a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    Shared,
    Global,
    /// The first half of the fence for a tensor map that a kernel has written.
    TensorMapRelease,
    TensorMapAcquire,
}
