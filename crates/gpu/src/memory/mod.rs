//! Every kind of memory, in one address space that all devices and the host share.

mod accounts;
mod allocate;
mod allocation;
mod managed;
mod mapped;
mod placement;
mod pool;
mod residence;
mod space;
mod storage;
mod tensor;

pub(crate) use accounts::Account;
pub use accounts::Usage;
pub(crate) use allocation::Backed;
pub use allocation::{Allocation, AllocationRequest, MemoryKind, PitchedRows};
pub(crate) use managed::Hints;
pub use managed::{Advice, Prefetch, Processor, RangeHints};
pub(crate) use mapped::{Barred, MappingObstacle, MappingTable};
pub use mapped::{GRANULARITY, MappedAccess, PhysicalOptions, Reach, VirtualMapping, Withdrawal};
pub(crate) use placement::is_ours;
pub(crate) use pool::MemoryPools;
pub use pool::{PoolSettings, PoolState};
pub use space::ALIGNMENT;
pub(crate) use space::{AddressSpace, HEAP_GRAIN};
pub use storage::{HostAccess, page_size};
pub(crate) use storage::{Storage, is_mapped, map_snapshot};
pub(crate) use tensor::Abandoned;
pub use tensor::Tenancy;
