//! Asynchronous copies that one thread starts and the hardware finishes: `cp.async.bulk` and its kin.

use numeric::{Arith, Float, FloatMode, Int, Type};

use crate::{Atomic, Space};

/// Bulk copies move whole chunks of this many bytes, between addresses that are multiples of it.
pub const CHUNK: u32 = 16;

/// One copy for each active lane. The operands are `(target: b64, source: b64, mbarrier: b32, blocks: b32)`, and then
/// those that the [`BulkExtent`] names. Where a tensor is copied, its map's generic address stands for the global one.
/// Operands that the copy has no use for are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bulk {
    pub route: BulkRoute,
    pub extent: BulkExtent,
    /// The target is combined with the source, element by element and atomically.
    pub reduction: Option<BulkReduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BulkRoute {
    /// From global to shared memory. It completes on the mbarrier.
    Load,
    /// The same, to the same place in each of the `blocks`, which has a bit for each rank of the cluster.
    Multicast,
    /// From shared to global memory. It completes with the thread's bulk group.
    Store,
    /// From shared memory or registers to the shared memory of the cluster. It completes on the mbarrier.
    Send,
    /// From global memory to L2.
    Prefetch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BulkExtent {
    /// `(bytes: b32)`
    Bytes,
    /// `(bytes: b32, mask: b32)`: of each chunk, only the bytes whose bits are set.
    MaskedBytes,
    /// `(bytes: b32, left: b32, right: b32)`: all but so many bytes at each end.
    TrimmedBytes,
    /// `(coordinates: b32s)`: a box of a tensor.
    Tile { rank: u8 },
    /// `(coordinates: b32s, offsets: b32s)`: a column of pixels. There is an offset for all but two dimensions.
    Im2col { rank: u8 },
    /// `(words: b32s)`: the source itself, as in `st.async`.
    Words { count: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BulkReduction {
    pub operator: ReduceOperator,
    /// None for a tensor, whose map says it.
    pub element: Option<BulkElement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOperator {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
}

/// What a tensor or a reduction consists of. The numbers are those of `tensormap.replace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BulkElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    Bf16,
    Tf32,
    Tf32Ftz,
}

impl Bulk {
    /// How many operands every copy has.
    pub const COMMON_OPERANDS: usize = 4;

    /// How many `b32` operands follow the common ones.
    pub fn details(&self) -> usize {
        match self.extent {
            BulkExtent::Bytes => 1,
            BulkExtent::MaskedBytes => 2,
            BulkExtent::TrimmedBytes => 3,
            BulkExtent::Tile { rank } => rank.into(),
            BulkExtent::Im2col { rank } => 2 * usize::from(rank) - 2,
            BulkExtent::Words { count } => count.into(),
        }
    }

    /// How many of the last operands are data, which is only moved.
    pub fn values(&self) -> usize {
        if let BulkExtent::Words { count } = self.extent { count.into() } else { 0 }
    }

    pub(crate) fn takes(&self, operands: &[Type]) -> bool {
        let has_rank = match self.extent {
            BulkExtent::Tile { rank } => (1..=5).contains(&rank),
            BulkExtent::Im2col { rank } => (3..=5).contains(&rank),
            _ => true,
        };
        let [Type::B64, Type::B64, words @ ..] = operands else { return false };
        has_rank && operands.len() == Bulk::COMMON_OPERANDS + self.details() && words.iter().all(|&ty| ty == Type::B32)
    }
}

impl BulkRoute {
    pub fn source(self) -> Space {
        if matches!(self, BulkRoute::Store | BulkRoute::Send) { Space::Shared } else { Space::Global }
    }

    /// A prefetch has none.
    pub fn target(self) -> Space {
        if self.writes_global() { Space::Global } else { Space::Shared }
    }

    pub fn writes_global(self) -> bool {
        self == BulkRoute::Store
    }

    pub fn completes_on_mbarrier(self) -> bool {
        matches!(self, BulkRoute::Load | BulkRoute::Multicast | BulkRoute::Send)
    }
}

impl BulkElement {
    pub const ALL: [BulkElement; 13] = {
        use BulkElement::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz]
    };

    pub fn bytes(self) -> u32 {
        use BulkElement::*;
        match self {
            U8 => 1,
            U16 | F16 | Bf16 => 2,
            U32 | S32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 4,
            U64 | S64 | F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self as u8 >= BulkElement::F16 as u8
    }

    /// As PTX spells it.
    pub fn name(self) -> &'static str {
        ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"]
            [self as usize]
    }
}

impl ReduceOperator {
    pub const NAMES: [(&str, ReduceOperator); 8] = {
        use ReduceOperator::*;
        [
            ("add", Add),
            ("min", Min),
            ("max", Max),
            ("inc", Increment),
            ("dec", Decrement),
            ("and", And),
            ("or", Or),
            ("xor", Xor),
        ]
    };

    pub fn name(self) -> &'static str {
        ReduceOperator::NAMES[self as usize].0
    }

    /// What it does to one element. None where the hardware has no such reduction.
    pub fn on(self, element: BulkElement) -> Option<Atomic> {
        use BulkElement::*;
        let register = if element.bytes() == 8 { Type::B64 } else { Type::B32 };
        let half = if element == F16 { Float::F16 } else { Float::BF16 };
        let int = match element {
            U32 => Some(Int::U32),
            S32 => Some(Int::S32),
            U64 => Some(Int::U64),
            S64 => Some(Int::S64),
            _ => None,
        };
        Some(Atomic::Combine(match (self, element) {
            (ReduceOperator::Increment, U32) => return Some(Atomic::Increment),
            (ReduceOperator::Decrement, U32) => return Some(Atomic::Decrement),
            (ReduceOperator::Add, U32 | S32 | U64) => Arith::Add(register),
            (ReduceOperator::Add, F16 | Bf16) => Arith::FAdd(FloatMode::nearest(half)),
            (ReduceOperator::Add, F32 | Tf32) => Arith::FAdd(FloatMode::nearest(Float::F32)),
            (ReduceOperator::Add, F32Ftz | Tf32Ftz) => Arith::FAdd(FloatMode::F32_FTZ),
            (ReduceOperator::Add, F64) => Arith::AtomicAddF64 { is_shared: false },
            (ReduceOperator::Min, F16 | Bf16) => Arith::FMin { format: half, ftz: false, nan: false },
            (ReduceOperator::Max, F16 | Bf16) => Arith::FMax { format: half, ftz: false, nan: false },
            (ReduceOperator::Min, _) => Arith::Min(int?),
            (ReduceOperator::Max, _) => Arith::Max(int?),
            (ReduceOperator::And, U32 | S32 | U64) => Arith::And(register),
            (ReduceOperator::Or, U32 | S32 | U64) => Arith::Or(register),
            (ReduceOperator::Xor, U32 | S32 | U64) => Arith::Xor(register),
            _ => return None,
        }))
    }
}
