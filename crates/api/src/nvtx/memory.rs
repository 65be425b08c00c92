//! The memory extension, by which a program describes its own pools. A heap's or a region's handle is its address.

use std::ops::Range;

use gpu::{Call, PoolChange};
use report::Gap;
use report::Mode;

use super::injection::NvtxSlot;
use super::text::{NvtxMessage, StringHandle};
use super::{MODE, when_observed};
use crate::abi::{Address, In, Out};
use crate::process::started_platform;

/// `NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR`. In other heaps, every byte may be used with or without a region.
const SUB_ALLOCATOR: u32 = 1;
/// `NVTX_MEM_TYPE_VIRTUAL_ADDRESS`.
const LINEAR: u32 = 1;
/// `NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE`, and `NVTX_MEM_HEAP_HANDLE_NO_TOOL`, which we give a heap that is not checked.
const WHOLE_PROCESS: Address = 0;
const UNCHECKED: Address = Address::MAX;

/// `nvtxMemVirtualRangeDesc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxRange {
    size: u64,
    start: Address,
}

impl NvtxRange {
    fn addresses(self) -> Range<Address> {
        self.start..self.start.saturating_add(self.size)
    }
}

/// `nvtxMemHeapDesc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxHeapDesc {
    version_and_size: u64,
    usage: u32,
    kind: u32,
    extent_size: usize,
    extent: In<NvtxRange>,
    category: u32,
    name_kind: u32,
    name: NvtxMessage,
}

/// An array whose elements may have grown since our version.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxList<T> {
    count: usize,
    stride: usize,
    first: In<T>,
}

impl<T: Copy> NvtxList<T> {
    /// A stride that was left unset is that of our version.
    fn items(self) -> impl Iterator<Item = T> {
        let stride = self.stride.max(size_of::<T>());
        (0..self.count).map_while(move |index| self.first.cast::<u8>().skip(index * stride).cast().get().ok())
    }
}

/// The batches that resize, unregister, name and mark.
#[derive(Clone, Copy)]
#[repr(C)]
struct RegionBatch<T> {
    version_and_size: u32,
    kind: u32,
    list: NvtxList<T>,
}

/// `nvtxMemRegionsRegisterBatch_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Registration {
    version_and_size: u32,
    kind: u32,
    heap: Address,
    list: NvtxList<NvtxRange>,
    handles: Out<Address>,
}

/// `nvtxMemRegionNameDesc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxRegionName {
    reference_kind: u32,
    name_kind: u32,
    region: Address,
    name: NvtxMessage,
    category: u64,
}

/// Before the platform starts there is no memory to describe.
fn when_checked(name: &'static str, body: impl FnOnce(&Call<'_>)) {
    if let Some(platform) = started_platform().filter(|_| *MODE == Mode::Check) {
        when_observed((), || body(&platform.call(name).noting_python()));
    }
}

fn apply<T: Copy>(name: &'static str, batch: In<RegionBatch<T>>, change: impl Fn(T) -> PoolChange) {
    when_checked(name, |call| {
        batch.get().into_iter().flat_map(|batch| batch.list.items()).for_each(|item| call.change_pool(&change(item)));
    });
}

fn is_linear(batch: In<RegionBatch<NvtxRange>>) -> bool {
    batch.get().is_ok_and(|batch| batch.kind == LINEAR)
}

fn note_unchecked_heap(call: &Call<'_>) {
    call.unchecked(Gap::PoolAnnotations);
}

extern "C" fn register_heap(_: StringHandle, heap: In<NvtxHeapDesc>) -> Address {
    let mut handle = UNCHECKED;
    when_checked("nvtxMemHeapRegister", |call| {
        let pool = heap.get().ok().filter(|heap| heap.usage == SUB_ALLOCATOR && heap.kind == LINEAR);
        let Some((heap, extent)) = pool.and_then(|heap| Some((heap, heap.extent.get().ok()?))) else {
            return note_unchecked_heap(call);
        };
        let name = Some(heap.name.text(heap.name_kind)).filter(|name| !name.is_empty());
        call.change_pool(&PoolChange::AddHeap { addresses: extent.addresses(), name });
        handle = extent.start;
    });
    handle
}

extern "C" fn unregister_heap(_: StringHandle, heap: Address) {
    when_checked("nvtxMemHeapUnregister", |call| call.change_pool(&PoolChange::RemoveHeap(heap)));
}

extern "C" fn reset_heap(_: StringHandle, heap: Address) {
    when_checked("nvtxMemHeapReset", |call| call.change_pool(&PoolChange::ResetHeap(heap)));
}

extern "C" fn register_regions(_: StringHandle, batch: In<Registration>) {
    when_checked("nvtxMemRegionsRegister", |call| {
        let Ok(Registration { kind: LINEAR, heap, list, handles, .. }) = batch.get() else {
            return note_unchecked_heap(call);
        };
        for (index, extent) in list.items().enumerate() {
            let _declined = handles.set_at(index, extent.start);
            match heap {
                WHOLE_PROCESS | UNCHECKED => note_unchecked_heap(call),
                _ => call.change_pool(&PoolChange::AddRegion { heap, addresses: extent.addresses() }),
            }
        }
    });
}

extern "C" fn resize_regions(_: StringHandle, batch: In<RegionBatch<NvtxRange>>) {
    if is_linear(batch) {
        apply("nvtxMemRegionsResize", batch, |extent| PoolChange::ResizeRegion(extent.addresses()));
    }
}

extern "C" fn unregister_regions(_: StringHandle, batch: In<RegionBatch<Address>>) {
    apply("nvtxMemRegionsUnregister", batch, PoolChange::RemoveRegion);
}

extern "C" fn name_regions(_: StringHandle, batch: In<RegionBatch<NvtxRegionName>>) {
    apply("nvtxMemRegionsName", batch, |it| PoolChange::NameRegion(it.region, it.name.text(it.name_kind)));
}

extern "C" fn mark_initialised(
    _: StringHandle,
    _stream: Address,
    _is_per_thread: u8,
    batch: In<RegionBatch<NvtxRange>>,
) {
    if is_linear(batch) {
        apply("nvtxMemCudaMarkInitialized", batch, |extent| PoolChange::Initialised(extent.addresses()));
    }
}

/// Stands for each function that restricts access.
extern "C" fn restrict() {
    when_checked("nvtxMemPermissionsAssign", |call| call.unchecked(Gap::PoolPermissions));
}

pub fn slots() -> Vec<NvtxSlot> {
    let functions = [
        (0, register_heap as *const ()),
        (1, unregister_heap as *const ()),
        (2, reset_heap as *const ()),
        (3, register_regions as *const ()),
        (4, resize_regions as *const ()),
        (5, unregister_regions as *const ()),
        (6, name_regions as *const ()),
        (7, restrict as *const ()),
        (11, restrict as *const ()),
        (15, restrict as *const ()),
        (16, mark_initialised as *const ()),
    ];
    functions.map(|(number, function)| (number, function as usize)).into()
}
