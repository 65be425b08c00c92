//! Sets of lanes, and a view of what the lanes hold.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

pub use numeric::lane::each_lane;

/// The lanes of a warp.
pub const WARP: usize = 32;
/// The warps that share a `wgmma`.
pub const WARPGROUP: u32 = 4;

/// For each byte of a mask, its eight lanes as words.
static LANE_WORDS: [[u32; 8]; 256] = {
    let mut words = [[0; 8]; 256];
    let mut cell = 0;
    while cell < 256 * 8 {
        words[cell / 8][cell % 8] = (((cell / 8) >> (cell % 8)) as u32 & 1).wrapping_neg();
        cell += 1;
    }
    words
};

/// A set of lanes, one bit each. It iterates lowest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Lanes = Lanes(0);
    pub const ALL: Lanes = Lanes(u32::MAX);

    #[inline]
    pub fn only(lane: usize) -> Lanes {
        Lanes(1 << lane)
    }

    #[inline]
    pub fn lowest(count: u32) -> Lanes {
        Lanes(1u32.checked_shl(count).map_or(u32::MAX, |bit| bit - 1))
    }

    /// The lanes that pass a test. All 32 are asked, which lets the loop vectorise.
    #[inline(always)]
    pub fn matching(test: impl Fn(usize) -> bool) -> Lanes {
        let mut bytes = [0u8; WARP];
        for (lane, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from(test(lane)).wrapping_neg();
        }
        Lanes(top_bits(&bytes))
    }

    /// All ones for each lane in the set, else zero. They come from a table because the compiler would turn a visible
    /// choice into a masked store, which some CPUs take forty steps over.
    #[inline(always)]
    pub fn words(self) -> [u32; WARP] {
        let [a, b, c, d] = self.0.to_le_bytes();
        let rows = [LANE_WORDS[a as usize], LANE_WORDS[b as usize], LANE_WORDS[c as usize], LANE_WORDS[d as usize]];
        each_lane(|lane| rows.as_flattened()[lane])
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    pub fn contains(self, lane: usize) -> bool {
        self.0 & (1 << lane) != 0
    }

    /// The lowest lane of a set that is not empty.
    #[inline]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % WARP
    }

    /// The highest lane of a set that is not empty.
    #[inline]
    pub fn last(self) -> usize {
        (self.0 | 1).ilog2() as usize
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn top_bits(bytes: &[u8; WARP]) -> u32 {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    // SAFETY: every x86-64 CPU has SSE2, and both halves lie in the array.
    let half = |start: usize| unsafe { _mm_movemask_epi8(_mm_loadu_si128(bytes[start..].as_ptr().cast())) as u32 };
    half(0) | half(16) << 16
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn top_bits(bytes: &[u8; WARP]) -> u32 {
    (0..WARP).fold(0, |bits, lane| bits | u32::from(bytes[lane] >> 7) << lane)
}

pub struct LaneIter(u32);

impl Iterator for LaneIter {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lanes = Lanes(self.0);
        self.0 &= self.0.wrapping_sub(1);
        (!lanes.is_empty()).then(|| lanes.first())
    }
}

impl IntoIterator for Lanes {
    type Item = usize;
    type IntoIter = LaneIter;

    #[inline]
    fn into_iter(self) -> LaneIter {
        LaneIter(self.0)
    }
}

impl FromIterator<usize> for Lanes {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Lanes {
        lanes.into_iter().fold(Lanes::NONE, |set, lane| set | Lanes::only(lane))
    }
}

macro_rules! set_operator {
    ($trait:ident $method:ident, $assign_trait:ident $assign:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $trait for Lanes {
            type Output = Lanes;

            #[inline]
            fn $method(self, Lanes($b): Lanes) -> Lanes {
                let Lanes($a) = self;
                Lanes($bits)
            }
        }

        impl $assign_trait for Lanes {
            #[inline]
            fn $assign(&mut self, other: Lanes) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b);
set_operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b);
set_operator!(Sub sub, SubAssign sub_assign, |a, b| a & !b);

impl fmt::Debug for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}

/// One value of the IR across a warp. What inactive lanes hold means nothing.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Uniform(u64),
    Pred(Lanes),
    B32(&'a [u32; WARP]),
    B64(&'a [u64; WARP]),
}

impl Operand<'_> {
    #[inline]
    pub fn lane(&self, lane: usize) -> u64 {
        match *self {
            Operand::Uniform(bits) => bits,
            Operand::Pred(lanes) => lanes.contains(lane).into(),
            Operand::B32(words) => words[lane].into(),
            Operand::B64(words) => words[lane],
        }
    }

    #[inline(always)]
    pub fn to_array(&self) -> [u64; WARP] {
        match *self {
            Operand::Uniform(bits) => [bits; WARP],
            Operand::Pred(lanes) => each_lane(|lane| lanes.contains(lane).into()),
            Operand::B32(words) => each_lane(|lane| words[lane].into()),
            Operand::B64(words) => *words,
        }
    }

    /// The lanes that do not hold zero.
    #[inline(always)]
    pub fn nonzero(&self) -> Lanes {
        match *self {
            Operand::Uniform(0) => Lanes::NONE,
            Operand::Uniform(_) => Lanes::ALL,
            Operand::Pred(lanes) => lanes,
            Operand::B32(words) => Lanes::matching(|lane| words[lane] != 0),
            Operand::B64(words) => Lanes::matching(|lane| words[lane] != 0),
        }
    }
}
