//! Address spaces, and the description of one memory access.

use numeric::{Arith, Type};

/// Global and constant addresses are 64 bits wide and generic as they stand. Shared, local and parameter
/// addresses are 32-bit offsets: an access takes the low half of a wider operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    /// The kernel's parameters. Those of device functions are values.
    Parameter,
}

impl Space {
    /// For a space of offsets, the generic address of offset 0. Each window is 4 GiB, above any host address.
    #[inline]
    pub const fn window(self) -> Option<u64> {
        match self {
            Space::Shared => Some(SHARED_WINDOW),
            Space::Local => Some(LOCAL_WINDOW),
            Space::Parameter => Some(PARAMETER_WINDOW),
            Space::Generic | Space::Global | Space::Constant => None,
        }
    }

    /// The space whose window holds a generic address.
    #[inline]
    pub fn of_window(address: u64) -> Option<Space> {
        match address >> 32 << 32 {
            SHARED_WINDOW => Some(Space::Shared),
            LOCAL_WINDOW => Some(Space::Local),
            PARAMETER_WINDOW => Some(Space::Parameter),
            _ => None,
        }
    }
}

const SHARED_WINDOW: u64 = 0x8001 << 32;
const LOCAL_WINDOW: u64 = 0x8101 << 32;
const PARAMETER_WINDOW: u64 = 0x8201 << 32;

/// Function pointers start here, 16 bytes apart, in the order of the program's functions.
pub(crate) const FUNCTION_WINDOW: u64 = 0x8301 << 32;

/// The threads that a strong access or a fence is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MemoryScope {
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    pub kind: FenceKind,
    pub scope: MemoryScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FenceKind {
    Acquire,
    Release,
    AcquireRelease,
    /// `fence.sc` and `membar`, which is what `__threadfence()` is. All such fences fall into one order.
    Sequential,
}

impl Fence {
    pub fn acquires(self) -> bool {
        self.kind != FenceKind::Release
    }

    pub fn releases(self) -> bool {
        self.kind != FenceKind::Acquire
    }
}

/// The part that an access plays in the memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOrder {
    Plain,
    /// Half of a `cp.async`. It is carried out at once, but only promised after [`Async::Await`](crate::Async).
    Async,
    Volatile,
    Relaxed(MemoryScope),
    Acquire(MemoryScope),
    Release(MemoryScope),
    AcquireRelease(MemoryScope),
}

impl MemoryOrder {
    /// Whether other threads may rightly access the same bytes at the same time.
    #[inline]
    pub fn is_strong(self) -> bool {
        !matches!(self, MemoryOrder::Plain | MemoryOrder::Async)
    }

    pub fn acquires(self) -> bool {
        matches!(self, MemoryOrder::Acquire(_) | MemoryOrder::AcquireRelease(_))
    }

    /// The scope for which it releases, if it does.
    pub fn released_scope(self) -> Option<MemoryScope> {
        match self {
            MemoryOrder::Release(scope) | MemoryOrder::AcquireRelease(scope) => Some(scope),
            _ => None,
        }
    }
}

/// How a 32-bit index becomes a 64-bit distance in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    pub signed: bool,
    pub bytes: u32,
}

impl Stride {
    #[inline(always)]
    pub fn distance(self, index: u32) -> u64 {
        let index = if self.signed { index as i32 as u64 } else { u64::from(index) };
        index.wrapping_mul(u64::from(self.bytes))
    }
}

/// One request: each lane moves `count` adjacent elements, aligned to their total size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryAccess {
    pub space: Space,
    /// 1, 2, 4 or 8. Narrow elements are zero-extended on loading and cut on storing.
    pub element_bytes: u8,
    /// 1, 2, 4 or 8.
    pub count: u8,
    /// Added to the address operand.
    pub offset: i32,
    pub order: MemoryOrder,
    /// `.cg` and `.cv`: the access does not stay in L1.
    pub bypasses_l1: bool,
    /// `ld.global.nc` and `ldu`: the load promises that its launch does not write these bytes.
    pub is_read_only: bool,
    /// One bit per byte that the program asked for. The compiler widens some loads, and says so in a pragma.
    pub used_bytes: u32,
    /// With a stride, an index follows the address among the operands. Only
    /// [`fuse_addresses`](crate::passes::fuse_addresses) makes this form.
    pub stride: Option<Stride>,
    /// `.shared::cta`: the address must not be that of another block of the cluster.
    pub stays_in_block: bool,
    /// It is one of the instructions on an [`mbarrier`](crate::mbarrier). Such a load takes a parity after its
    /// address, and gives 1 if that phase is over and 0 if not.
    pub is_mbarrier: bool,
}

impl MemoryAccess {
    /// A plain access at the operand's own address.
    pub fn new(space: Space, element_bytes: u8, count: u8) -> MemoryAccess {
        MemoryAccess {
            space,
            element_bytes,
            count,
            offset: 0,
            order: MemoryOrder::Plain,
            bypasses_l1: false,
            is_read_only: false,
            used_bytes: u32::MAX,
            stride: None,
            stays_in_block: false,
            is_mbarrier: false,
        }
    }

    /// The bytes that one lane moves.
    #[inline]
    pub fn bytes(&self) -> u32 {
        u32::from(self.element_bytes) * u32::from(self.count)
    }

    pub fn element_type(&self) -> Type {
        if self.element_bytes == 8 { Type::B64 } else { Type::B32 }
    }

    /// How many leading operands make up the address.
    pub fn address_operands(&self) -> usize {
        1 + usize::from(self.stride.is_some())
    }
}

/// What an atomic stores, given what it found. Lanes take turns, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `op(old, operand)`, element by element.
    Combine(Arith),
    /// The same on each 16-bit half of a 32-bit element.
    CombineHalves(Arith),
    Exchange,
    /// Takes the expected elements, then the new ones.
    CompareExchange,
    /// `old >= operand ? 0 : old + 1`
    Increment,
    /// `old == 0 || old > operand ? operand : old - 1`
    Decrement,
    /// Changes the counts of an [`mbarrier`](crate::mbarrier) by a 64-bit operand made with `mbarrier::change`.
    Arrive,
}
