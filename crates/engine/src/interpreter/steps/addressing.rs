//! The ways in which a varying address is formed, and the patterns that its lanes can have.

use ir::Stride;

use crate::registers::{Lane, Registers, Slot};
use crate::{Lanes, WARP, each_lane};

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
pub struct IndexedAddress {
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

impl Addressing for IndexedAddress {
    type Key = u32;

    fn keys(self) -> Slot {
        self.index
    }

    #[inline(always)]
    fn open(self, registers: &Registers) -> impl Fn(u32) -> u64 + use<> {
        // Flipping the top bit makes a signed index unsigned, and 2³¹ too large.
        let bias = u32::from(self.stride.signed) << 31;
        let bytes = u64::from(self.stride.bytes);
        let base =
            registers.scalar(self.base).wrapping_add_signed(self.offset.into()).wrapping_sub(u64::from(bias) * bytes);
        move |key| base.wrapping_add(u64::from(key ^ bias) * bytes)
    }

    fn key_step(_: u32) -> u32 {
        1
    }
}

/// The keys of adjacent items, less the first's. They are data rather than code so that the compiler treats all lanes
/// alike: it would otherwise simplify the first lane's arithmetic, and break up the vectors.
pub struct AdjacentKeys<K> {
    over_warp: [K; WARP],
    over_groups: [K; WARP],
}

impl<K: Lane> AdjacentKeys<K> {
    pub fn new(step: u32) -> Box<AdjacentKeys<K>> {
        let ramp = |period: usize| each_lane(|lane| K::from_bits((lane % period) as u64 * u64::from(step)));
        Box::new(AdjacentKeys { over_warp: ramp(WARP), over_groups: ramp(GROUP) })
    }

    /// Whether the keys of `lanes` rise by the step from each lane of the warp to the next, modulo their width.
    #[inline(always)]
    pub fn is_one_run(&self, keys: &[K; WARP], lanes: Lanes) -> bool {
        let start = |lane: usize| keys[lane].to_bits().wrapping_sub(self.over_warp[lane].to_bits());
        all_equal::<K>(start, start(lanes.first()), lanes)
    }

    /// The same within each group, for all lanes.
    #[inline(always)]
    pub fn groups_are_runs(&self, keys: &[K; WARP]) -> bool {
        let heads = group_heads(keys);
        none_of::<K>(|lane| keys[lane].to_bits().wrapping_sub(self.over_groups[lane].to_bits()) ^ heads[lane].to_bits())
    }
}

#[inline(always)]
pub fn groups_repeat<K: Lane>(keys: &[K; WARP]) -> bool {
    let heads = group_heads(keys);
    none_of::<K>(|lane| keys[lane].to_bits() ^ heads[lane].to_bits())
}

#[inline(always)]
pub fn all_equal<K: Lane>(bits: impl Fn(usize) -> u64, expected: u64, lanes: Lanes) -> bool {
    if lanes == Lanes::ALL {
        return none_of::<K>(|lane| bits(lane) ^ expected);
    }
    let chosen = lanes.words();
    none_of::<K>(|lane| (bits(lane) ^ expected) & chosen[lane] as i32 as u64)
}

/// For each lane, the key of its group's first.
#[inline(always)]
fn group_heads<K: Lane>(keys: &[K; WARP]) -> [K; WARP] {
    // SAFETY: this is a plain reference. The read is volatile to hide that a head equals itself.
    let head = |group: usize| [unsafe { (&raw const keys[group * GROUP]).read_volatile() }; GROUP];
    let heads = [head(0), head(1), head(2), head(3)];
    each_lane(|lane| heads.as_flattened()[lane])
}

/// Whether all lanes give zero in the width of `K`.
#[inline(always)]
fn none_of<K: Lane>(bits: impl Fn(usize) -> u64) -> bool {
    let all = each_lane(|lane| K::from_bits(bits(lane)));
    let mut any = K::default();
    for lane in all {
        any = K::from_bits(any.to_bits() | lane.to_bits());
    }
    // Seeing the comparison, the compiler would make 32 of it.
    std::hint::black_box(any).to_bits() == 0
}
