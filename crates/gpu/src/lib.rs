//! The virtual device behind a safe API: memory, streams, events, graphs, modules and launches.
//!
//! A [`Platform`] is a set of devices that share one address space. It has no global state, so several can live in a
//! process. All that a program asks of it goes through a [`Call`], and a [`HostObserver`] hears of everything.
//!
//! This crate knows what CUDA promises, and its error codes. It knows no C type or calling convention, does not look
//! inside a running kernel, and reports only what a real GPU would refuse or stop on.

mod annotation;
mod attribute;
mod call;
mod code;
mod device;
mod error;
mod findings;
mod graph;
mod handle;
mod host_access;
mod host_buffer;
mod kernel;
mod memory;
mod nested;
mod observer;
mod output;
mod platform;
mod queue;
mod routine;
mod saved;
mod site;
mod stream;
pub mod tensor_map;
#[cfg(test)]
mod tests;
pub mod texture;
mod transfer;
mod wording;
mod work;

pub use self::saved::{LaunchKeeper, Replayed};
pub use annotation::{Annotation, Label, PoolChange};
pub use attribute::{Attribute, CUDA_VERSION, FOUR_BYTE_BANKS};
pub use call::{Call, CallKind};
pub use code::Code;
pub use device::{DeviceOptions, Limits};
pub use engine::sync;
pub use error::{Error, ErrorCause, LibraryStatus, Mistake, Result, require};
pub use graph::{CaptureInfo, CaptureMode, EdgeKind, GraphMismatch, GraphNode, NodeAction, UpdateFailure};
pub use handle::{
    AllocationId, DeviceId, EventId, ExecutableId, GraphId, MemoryId, NodeId, OperationId, PoolId, StreamId,
};
pub use host_access::{HostFault, HostTouch, Resume};
pub use host_buffer::{Allocator, BufferEnding, BufferKind, HostBuffer, HostHeap};
pub use kernel::{ClusterOptions, ClusterRequest, Debugger, KeptLaunch, Original, copy_sparingly};
pub use kernel::{Kernel, KernelOptions, Launch, LaunchShape, Module, PtxSource, Running, Snapshot, is_device_runtime};
pub use kernel::{KnownTensor, Language, LaunchTensors};
pub use memory::{ALIGNMENT, Allocation, AllocationRequest, HostAccess, MemoryKind, PitchedRows, Usage, page_size};
pub use memory::{Advice, PoolSettings, PoolState, Prefetch, Processor, RangeHints, Tenancy};
pub use memory::{GRANULARITY, MappedAccess, PhysicalOptions, Reach, VirtualMapping, Withdrawal};
pub use nested::{Lineage, Parent};
pub use observer::{Destruction, Doomed, HostObserver, Instrumented, KernelSurvey, LaunchObserver};
pub use output::HostProcess;
pub use platform::{Config, Platform};
pub use routine::{
    ArithmeticUnit, Diagonals, ElementStorage, Elements, OperandFault, OperandUse, Routine, RoutineOperand,
    RoutineOperands,
};
pub use routine::{Tensor, TensorUse, TorchOperator};
pub use site::{HostSite, LoadedAt, SiteTaker, device_location};
pub use stream::{Return, STREAM_PRIORITIES, StreamInfo};
pub use transfer::{BoxLayout, CallForm, Direction, Extent, Memcpy, Memset, Side, TransferSpan};
pub use wording::action_of;
pub use work::{Callback, HostThread, LaunchOverlap, Lease, StreamKind, StreamOperation, Task, Work};
