//! What is known about one object in the address space, during its life and after.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use report::text::counted;

use super::Tenancy;
use super::storage::{HostAccess, Storage};
use crate::sync::lock;
use crate::{AllocationId, DeviceId, HostSite, PoolId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// From `cudaMalloc`, `cudaMallocPitch` or `cudaMalloc3D`.
    Device,
    /// A storage from PyTorch's allocator.
    Tensor,
    /// From `cudaMallocAsync`.
    Pooled(PoolId),
    /// From a pool of pinned host memory.
    HostPooled(PoolId),
    /// From a graph's allocation node. Each launch of the graph brings it to life again.
    Graph,
    /// From `cuMemAddressReserve`. Only the parts that are mapped can be used.
    Reserved,
    /// From `cuMemCreate`. The program reaches it only by mapping it.
    Physical,
    /// From `malloc` or `new` in a kernel.
    Heap,
    /// The texels of a CUDA array.
    Array,
    /// A `__device__` variable.
    Variable,
    /// A `__constant__` variable.
    Constant,
    /// From `cudaMallocManaged`.
    Managed,
    /// A `__managed__` variable.
    ManagedVariable,
    /// From `cudaMallocHost` or `cudaHostAlloc`.
    Pinned,
    /// The program's own memory, after `cudaHostRegister`.
    Registered,
    /// The runtime's own, such as the barrier of a cooperative launch. It starts as zeros.
    Internal,
}

impl MemoryKind {
    /// Whether it lives in the host's memory, so that kernels reach it across the bus.
    pub fn is_host(self) -> bool {
        matches!(self, MemoryKind::Pinned | MemoryKind::HostPooled(_) | MemoryKind::Registered)
    }

    /// Whether a stream allocates and frees it.
    pub fn is_stream_ordered(self) -> bool {
        matches!(self, MemoryKind::Pooled(_) | MemoryKind::HostPooled(_) | MemoryKind::Graph)
    }

    pub fn is_managed(self) -> bool {
        matches!(self, MemoryKind::Managed | MemoryKind::ManagedVariable)
    }

    /// Whether host code may follow a pointer to it.
    pub fn is_host_visible(self) -> bool {
        self.is_host() || self.is_managed()
    }

    /// Whether a module declares it. Such memory starts with a value and is never freed by the program.
    pub fn is_variable(self) -> bool {
        matches!(self, MemoryKind::Variable | MemoryKind::Constant | MemoryKind::ManagedVariable)
    }

    /// The function that releases it, if any does.
    pub fn freed_by(self) -> Option<&'static str> {
        match self {
            MemoryKind::Device | MemoryKind::Managed => Some("cudaFree"),
            MemoryKind::Pooled(_) | MemoryKind::HostPooled(_) | MemoryKind::Graph => Some("cudaFreeAsync"),
            MemoryKind::Reserved => Some("cuMemAddressFree"),
            MemoryKind::Physical => Some("cuMemRelease"),
            MemoryKind::Heap => Some("free"),
            MemoryKind::Array => Some("cudaFreeArray"),
            MemoryKind::Pinned => Some("cudaFreeHost"),
            MemoryKind::Registered => Some("cudaHostUnregister"),
            MemoryKind::Variable | MemoryKind::Constant | MemoryKind::ManagedVariable | MemoryKind::Internal => None,
            MemoryKind::Tensor => None,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            MemoryKind::Device => "device allocation",
            MemoryKind::Tensor => "tensor storage",
            MemoryKind::Pooled(_) => "stream-ordered allocation",
            MemoryKind::HostPooled(_) => "stream-ordered host allocation",
            MemoryKind::Graph => "graph allocation",
            MemoryKind::Reserved => "reserved range",
            MemoryKind::Physical => "physical allocation",
            MemoryKind::Heap => "block of the device heap",
            MemoryKind::Array => "CUDA array",
            MemoryKind::Variable => "`__device__` variable",
            MemoryKind::Constant => "`__constant__` variable",
            MemoryKind::Managed => "managed allocation",
            MemoryKind::ManagedVariable => "`__managed__` variable",
            MemoryKind::Pinned => "pinned host allocation",
            MemoryKind::Registered => "registered host range",
            MemoryKind::Internal => "workspace of the runtime",
        }
    }
}

/// The shape of a pitched allocation. The slices of a volume count as further rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchedRows {
    /// The bytes of a row that the program asked for; the rest of the pitch is padding.
    pub width: u64,
    pub pitch: u64,
    pub count: u64,
}

/// What to allocate.
#[derive(Clone, Debug)]
pub struct AllocationRequest {
    pub kind: MemoryKind,
    pub size: u64,
    pub rows: Option<PitchedRows>,
    pub name: Option<String>,
    pub flags: u32,
    pub accessible_from: Vec<DeviceId>,
    /// For a buffer of a saved launch: the addresses that it must have, with its slack.
    pub restores: Option<Range<u64>>,
}

impl AllocationRequest {
    pub fn new(kind: MemoryKind, size: u64) -> AllocationRequest {
        AllocationRequest { kind, size, rows: None, name: None, flags: 0, accessible_from: Vec::new(), restores: None }
    }
}

#[derive(Debug)]
pub struct Allocation {
    pub id: AllocationId,
    pub kind: MemoryKind,
    /// The device that was current when it was made.
    pub device: DeviceId,
    pub address: u64,
    /// Exactly what the program asked for; pitch times rows if it is pitched.
    pub size: u64,
    pub rows: Option<PitchedRows>,
    /// A variable's name.
    pub name: Option<String>,
    /// The flags of the call that made host or managed memory.
    pub flags: u32,
    /// The devices that a graph's allocation node has opened it to.
    pub accessible_from: Vec<DeviceId>,
    /// It is a saved launch's, and starts with the bytes that it had. The host never reaches it.
    pub is_restored: bool,
    /// The call that made it. For a block of the device heap, the line of the kernel.
    pub site: HostSite,
    /// The bytes that exist: `size` and the slack that a GPU's allocator rounds it up by.
    pub(crate) capacity: u64,
    /// Only for a tensor's storage, and under an observer.
    pub(crate) tenancy: Mutex<Option<Tenancy>>,
    pub(crate) freed_at: Mutex<Option<HostSite>>,
    pub(crate) storage: Weak<Storage>,
}

impl Allocation {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// The call that freed it, or has asked for that in a stream.
    pub fn freed_at(&self) -> Option<HostSite> {
        lock(&self.freed_at).clone()
    }

    /// Sets what the host may do, without a fault, to the pages that hold these byte offsets. False if it cannot be.
    ///
    /// That works for the managed and pinned memory of an observed platform, where kernels and copies have a view of
    /// their own, and for the whole pages of registered memory, where they fault as the host does.
    pub fn protect(&self, offsets: Range<u64>, access: HostAccess) -> bool {
        let offsets = offsets.start as usize..offsets.end as usize;
        self.storage.upgrade().is_some_and(|storage| storage.protect(offsets, access))
    }

    /// Whether this is managed or pinned memory of an observed platform that nothing has read or written yet.
    pub fn is_untouched(&self) -> bool {
        self.storage.upgrade().is_some_and(|storage| storage.is_untouched())
    }

    /// Where `address` lies, in words: "8 bytes past the end of a 400-byte device allocation".
    pub fn relate(&self, address: u64) -> String {
        let Range { start, end } = self.range();
        match address {
            _ if address < start => format!("{} before {self}", counted(start - address, "byte")),
            _ if address == end => format!("just past the end of {self}"),
            _ if address > end => format!("{} past the end of {self}", counted(address - end, "byte")),
            _ => format!("at byte {} of {self}", address - start),
        }
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "the {} `{name}` of {} bytes", self.kind.noun(), self.size),
            None => write!(formatter, "a {} of {} bytes", self.kind.noun(), self.size),
        }
    }
}

/// An allocation and its bytes. They stay valid for whoever holds this, even if the program frees them meanwhile.
#[derive(Clone, Debug)]
pub(crate) struct Backed {
    pub allocation: Arc<Allocation>,
    pub storage: Arc<Storage>,
}

impl Backed {
    /// Where the runtime finds the byte at `address`, which must lie in the allocation.
    pub fn pointer(&self, address: u64) -> *mut u8 {
        self.storage.bytes().wrapping_add((address - self.allocation.address) as usize)
    }
}
