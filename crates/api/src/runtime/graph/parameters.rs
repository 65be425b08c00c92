//! The structures that describe graph nodes, and their translation to work and back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use gpu::sync::lock;
use gpu::{
    Call, Code, Error, EventId, Extent, GraphId, Launch, Memcpy, Memset, NodeAction, NodeId, Result, TransferSpan, Work,
};

use crate::abi::{Address, In, Out};
use crate::registry::RegisteredKernel;
use crate::runtime::copy::{CopyKind, Volume, VolumeCopy, plan_volume, rows};
use crate::runtime::launch::{Dim3, KernelArguments, plan_for_node, shape};
use crate::runtime::memory::{PitchedPointer, Size3};
use crate::runtime::pool::{CudaAccessDesc, CudaPoolProps};
use crate::runtime::stream::{HostFunction, host_function};

/// `cudaKernelNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelParameters {
    pub function: Address,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u32,
    pub arguments: KernelArguments,
}

/// `cudaMemsetParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillParameters {
    address: Address,
    pitch: u64,
    value: u32,
    element_size: u32,
    /// In elements.
    width: u64,
    height: u64,
}

/// `cudaHostNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostParameters {
    function: HostFunction,
    data: Address,
}

/// `cudaMemAllocNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationParameters {
    properties: CudaPoolProps,
    accesses: In<CudaAccessDesc>,
    access_count: usize,
    size: u64,
    address: Address,
}

/// `cudaGraphNodeParams`, up to the start of its union.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AnyParameters {
    node_type: u32,
    reserved: [u32; 3],
}

/// A launch, and a pointer to each of its arguments.
type LentArguments = (Arc<Launch>, Vec<Address>);

/// What the program was pointed at when it asked for a kernel node's parameters.
static LENT: Mutex<BTreeMap<NodeId, LentArguments>> = Mutex::new(BTreeMap::new());

/// The same for an allocation node, by the devices that it admits.
static LENT_ACCESSES: Mutex<BTreeMap<Vec<gpu::DeviceId>, Vec<CudaAccessDesc>>> = Mutex::new(BTreeMap::new());

impl KernelParameters {
    pub fn work(self, call: &Call) -> Result<Work> {
        let shape = shape(self.grid, self.block, self.shared.into());
        plan_for_node(call, self.function, shape, self.arguments).map(Work::Launch).map_err(|error| match error.code {
            Code::InvalidResourceHandle => Error { code: Code::InvalidValue, ..error },
            _ => error,
        })
    }

    pub fn of(node: NodeId, launch: Arc<Launch>) -> KernelParameters {
        let mut all = lock(&LENT);
        if !all.get(&node).is_some_and(|(lent, _)| Arc::ptr_eq(lent, &launch)) {
            let places = launch.kernel.signature().parameters.iter();
            let pointers = places.map(|place| launch.parameters.as_ptr() as Address + u64::from(place.start)).collect();
            all.insert(node, (launch.clone(), pointers));
        }
        KernelParameters {
            function: RegisteredKernel::address_of(&launch.kernel).unwrap_or(0),
            grid: launch.asked.grid.into(),
            block: launch.asked.block.into(),
            shared: launch.shape.dynamic_shared_bytes as u32,
            // SAFETY: `LENT` keeps the pointers, and the launch that they lead into, at least until the node changes.
            arguments: KernelArguments { each: unsafe { In::from_raw(all[&node].1.as_ptr().cast()) }, extra: In::NULL },
        }
    }
}

impl FillParameters {
    pub fn work(self, call: &Call) -> Result<Work> {
        let extent =
            Extent { width: self.width.saturating_mul(self.element_size.into()), height: self.height, depth: 1 };
        gpu::require(self.width > 0 && self.height > 0, "a node cannot set 0 bytes")?;
        Ok(Work::Memset(call.plan_fill(rows(self.address, self.pitch), extent, self.value, self.element_size)?.into()))
    }

    pub fn of(fill: &Memset) -> FillParameters {
        let Memset { destination: TransferSpan { layout, extent, .. }, value, element_size, .. } = *fill;
        let width = extent.width / u64::from(element_size);
        let height = extent.height;
        FillParameters { address: layout.address, pitch: layout.pitch, value, element_size, width, height }
    }
}

impl HostParameters {
    pub fn work(self) -> Result<Work> {
        host_function(self.function, self.data)
    }
}

impl AllocationParameters {
    /// Reserves the memory, and tells the program its address.
    pub fn reserve(call: &Call, both_ways: Out<AllocationParameters>) -> Result<Work> {
        let given = both_ways.get()?;
        gpu::require(given.size > 0, "the size is 0")?;
        let accesses = given.accesses.list(given.access_count)?;
        let peers = accesses.iter().filter_map(|access| access.admitted(call).transpose()).collect::<Result<_>>()?;
        let lease = given.properties.owner(call)?.reserve_for_graph(given.size, peers)?;
        both_ways.set(AllocationParameters { address: lease.allocation().address, ..given })?;
        Ok(Work::Allocate(lease))
    }

    pub fn of(allocation: &gpu::Allocation) -> AllocationParameters {
        let properties = CudaPoolProps::on(allocation.device);
        let size = allocation.size;
        let address = allocation.address;
        let peers = &allocation.accessible_from;
        let mut all = lock(&LENT_ACCESSES);
        let lent =
            all.entry(peers.clone()).or_insert_with(|| peers.iter().copied().map(CudaAccessDesc::granted_to).collect());
        // SAFETY: no list in `LENT_ACCESSES` is ever changed or dropped.
        let accesses = if lent.is_empty() { In::NULL } else { unsafe { In::from_raw(lent.as_ptr()) } };
        AllocationParameters { properties, accesses, access_count: lent.len(), size, address }
    }
}

pub fn copying(copy: Result<Memcpy>) -> Result<Work> {
    let copy = copy?;
    gpu::require(copy.source.extent.bytes() > 0, "a node cannot copy 0 bytes")?;
    Ok(Work::Memcpy(copy.into()))
}

/// The positions that the program gave are folded into the pointers.
pub fn copy_parameters(copy: &Memcpy) -> VolumeCopy {
    let Extent { width, height, depth } = copy.source.extent;
    let volume = |span: &TransferSpan| {
        let address = span.layout.address;
        let pitch = span.layout.pitch;
        let height = span.layout.slice_pitch.checked_div(pitch).unwrap_or(0).max(height);
        Volume { pointer: PitchedPointer { address, pitch, width, height }, ..Volume::default() }
    };
    let source = volume(&copy.source);
    let destination = volume(&copy.destination);
    VolumeCopy { source, destination, extent: Size3 { width, height, depth }, kind: CopyKind::of(copy.direction) }
}

impl AnyParameters {
    pub fn action(call: &Call, parameters: In<AnyParameters>) -> Result<NodeAction> {
        let union = parameters.skip(1);
        call.action(match parameters.get()?.node_type {
            0 => union.cast::<KernelParameters>().get()?.work(call)?,
            // Flags and a context come first.
            1 => copying(plan_volume(call, union.cast::<u64>().skip(2).cast().get()?))?,
            2 => union.cast::<FillParameters>().get()?.work(call)?,
            3 => union.cast::<HostParameters>().get()?.work()?,
            4 => {
                let child = union.cast::<GraphId>();
                let is_moved = child.skip(1).cast::<u32>().get()? != 0;
                return if is_moved { child.get().map(NodeAction::Child) } else { call.child_action(child.get()?) };
            }
            5 => Work::Nothing,
            6 => Work::WaitEvent(union.cast::<EventId>().get()?),
            7 => Work::RecordEvent(union.cast::<EventId>().get()?),
            8 | 9 => return Err(Error::unsupported("a graph node for external semaphores")),
            10 => AllocationParameters::reserve(call, union.cast().writable())?,
            11 => Work::Free(call.graph_memory_at(union.cast().get()?)?),
            13 => return Err(Error::unsupported("a conditional graph node")),
            _ => return Err(Error::invalid("there is no such type of node")),
        })
    }
}
