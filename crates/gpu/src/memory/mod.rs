//! Every kind of memory, in one address space that all devices and the host share.

mod allocate;
mod allocation;
mod managed;
mod pool;
mod space;
mod storage;

pub(crate) use allocation::Backed;
pub use allocation::{Allocation, MemoryKind, Rows};
pub(crate) use managed::Hints;
pub use managed::{Advice, Prefetch, Processor, RangeHints};
pub(crate) use pool::Pools;
pub use pool::{PoolSettings, PoolState};
pub use space::{ALIGNMENT, Request, Usage};
pub(crate) use space::{Account, AddressSpace, HEAP_GRAIN};
pub use storage::{HostAccess, page_size};
pub(crate) use storage::{Storage, is_mapped, map_snapshot};
