//! The ways in which a varying address is formed, and the patterns that its lanes can have.

use ir::Stride;

use crate::interpreter::registers::{Lane, Registers, Slot};
use crate::{Lanes, WARP};

/// Rows of a block are at least this many lanes wide in most kernels.
pub const GROUP: usize = 8;

/// Each lane has a *key* in one register, from which its address follows.
pub trait Addressing: Copy + Send + Sync + 'static {
    type Key: Lane;

    /// Offsets in shared memory, as opposed to global or generic addresses.
    const IS_SHARED: bool = false;

    fn keys(self) -> Slot;

    fn open(self, registers: &Registers) -> impl Fn(Self::Key) -> u64 + use<Self>;

    /// The difference between the keys of adjacent items, if they are adjacent at all.
    fn key_step(bytes: u32) -> u32 {
        bytes
    }
}

#[derive(Clone, Copy)]
pub struct Offsets(pub Slot, pub i32);

#[derive(Clone, Copy)]
pub struct Pointers(pub Slot, pub i32);

#[derive(Clone, Copy)]
pub struct Indices {
    pub base: Slot,
    pub offset: i32,
    pub index: Slot,
    pub stride: Stride,
}

impl Addressing for Offsets {
    type Key = u32;

    const IS_SHARED: bool = true;

    fn keys(self) -> Slot {
        self.0
    }

    #[inline(always)]
    fn open(self, _: &Registers) -> impl Fn(u32) -> u64 + use<> {
        move |key| key.wrapping_add_signed(self.1).into()
    }
}

impl Addressing for Pointers {
    type Key = u64;

    fn keys(self) -> Slot {
        self.0
    }

    #[inline(always)]
    fn open(self, _: &Registers) -> impl Fn(u64) -> u64 + use<> {
        move |key| key.wrapping_add_signed(self.1.into())
    }
}

impl Addressing for Indices {
    type Key = u32;

    fn keys(self) -> Slot {
        self.index
    }

    #[inline(always)]
    fn open(self, registers: &Registers) -> impl Fn(u32) -> u64 + use<> {
        // Flipping the top bit makes a signed index unsigned, and 2³¹ too large.
        let (bias, bytes) = (u32::from(self.stride.signed) << 31, u64::from(self.stride.bytes));
        let base =
            registers.scalar(self.base).wrapping_add_signed(self.offset.into()).wrapping_sub(u64::from(bias) * bytes);
        move |key| base.wrapping_add(u64::from(key ^ bias) * bytes)
    }

    fn key_step(_: u32) -> u32 {
        1
    }
}

/// Whether the keys of `lanes` rise by `step` from each lane of the warp to the next, modulo their width.
#[inline(always)]
pub fn is_one_run<K: Lane>(keys: &[K; WARP], lanes: Lanes, step: u32) -> bool {
    let origin = keys[lanes.first()].to_bits().wrapping_sub(lanes.first() as u64 * u64::from(step));
    let stray = |lane: usize| keys[lane].to_bits().wrapping_sub(lane as u64 * u64::from(step)) ^ origin;
    if lanes == Lanes::ALL {
        none_of::<K>(stray)
    } else {
        none_of::<K>(|lane| stray(lane) & lanes.word(lane) as i32 as u64)
    }
}

/// The same within each group, for all lanes.
#[inline(always)]
pub fn groups_are_runs<K: Lane>(keys: &[K; WARP], step: u32) -> bool {
    // SAFETY: these are plain references. Knowing that a group's head equals itself, the compiler would treat that
    // lane apart, and break up the vectors.
    let head = |group: usize| unsafe { (&raw const keys[group * GROUP]).read_volatile().to_bits() };
    let heads = [head(0), head(1), head(2), head(3)];
    none_of::<K>(|lane| {
        keys[lane].to_bits().wrapping_sub((lane % GROUP) as u64 * u64::from(step)) ^ heads[lane / GROUP]
    })
}

/// Whether all lanes give zero in the width of `K`.
#[inline(always)]
fn none_of<K: Lane>(bits: impl Fn(usize) -> u64) -> bool {
    let mut any = K::default();
    for lane in 0..WARP {
        any = K::from_bits(any.to_bits() | bits(lane));
    }
    any.to_bits() == 0
}
