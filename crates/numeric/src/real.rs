//! The operations of which the [approximate instructions](crate::approx) are made. An `f32` carries them out, and a
//! compiler's value writes code for them, so that both follow one definition. Vector units do each of them quickly.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

/// Two words for each value of a byte.
pub struct LookupTable {
    pub name: &'static str,
    pub entries: [[i32; 2]; 256],
}

/// An unsigned number of 16 bits with wrapping arithmetic. A vector holds twice as many of these as of words.
pub trait Short: Copy + Add<Output = Self> + BitAnd<Output = Self> + BitXor<Output = Self> {
    /// A constant to go with this number.
    fn short(self, bits: u16) -> Self;
    /// The upper half of the product.
    fn times_high(self, factor: Self) -> Self;
}

/// A signed word with wrapping arithmetic.
pub trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
{
    type Short: Short;
    type Test: Copy;
    type Index;

    /// A constant to go with this word.
    fn word(self, bits: i32) -> Self;
    fn lower_half(self) -> Self::Short;
    /// Multiplies this word's lower and upper half by a factor each, all taken as signed, and adds the products.
    fn dot(self, factors: [Self::Short; 2]) -> Self;
    /// Bits 16 to 23. They take a while to get out of a vector, so ask early.
    fn index(self) -> Self::Index;
    fn look_up(table: &'static LookupTable, index: Self::Index) -> [Self; 2];
    fn is_less(self, other: Self) -> Self::Test;
    fn equals(self, other: Self) -> Self::Test;
    fn choose(test: Self::Test, yes: Self, no: Self) -> Self;

    /// Whether this lies in `first..end`, which may wrap round.
    #[inline(always)]
    fn is_within(self, first: i32, end: i32) -> Self::Test {
        let shift = i32::MIN.wrapping_sub(first);
        (self + self.word(shift)).is_less(self.word(end.wrapping_add(shift)))
    }

    /// -1 where the test holds, and 0 elsewhere.
    #[inline(always)]
    fn minus_one_if(self, test: Self::Test) -> Self {
        Self::choose(test, self.word(-1), self.word(0))
    }
}

/// A number in single precision, whose arithmetic is IEEE 754's.
pub trait Real: Copy + Sub<Output = Self> + Mul<Output = Self> {
    type Word: Word;

    fn bits(self) -> Self::Word;
    fn of_bits(bits: Self::Word) -> Self;
    fn of_integer(integer: Self::Word) -> Self;
    /// Rounds towards zero. A number that does not fit gives any word.
    fn to_integer(self) -> Self::Word;
    fn floor(self) -> Self;
    fn times_plus(self, factor: Self, addend: Self) -> Self;

    /// A constant to go with this number.
    #[inline(always)]
    fn number(self, value: f32) -> Self {
        Self::of_bits(self.bits().word(value.to_bits() as i32))
    }
}

impl Short for Wrapping<u16> {
    #[inline(always)]
    fn short(self, bits: u16) -> Self {
        Wrapping(bits)
    }

    #[inline(always)]
    fn times_high(self, factor: Self) -> Self {
        Wrapping(((u32::from(self.0) * u32::from(factor.0)) >> 16) as u16)
    }
}

impl Word for Wrapping<i32> {
    type Short = Wrapping<u16>;
    type Test = bool;
    type Index = u8;

    #[inline(always)]
    fn word(self, bits: i32) -> Self {
        Wrapping(bits)
    }

    #[inline(always)]
    fn lower_half(self) -> Wrapping<u16> {
        Wrapping(self.0 as u16)
    }

    #[inline(always)]
    fn dot(self, [lower, upper]: [Wrapping<u16>; 2]) -> Self {
        let signed = |half: Wrapping<u16>| Wrapping(i32::from(half.0 as i16));
        signed(self.lower_half()) * signed(lower) + (self >> 16) * signed(upper)
    }

    #[inline(always)]
    fn index(self) -> u8 {
        (self.0 >> 16) as u8
    }

    #[inline(always)]
    fn look_up(table: &'static LookupTable, index: u8) -> [Self; 2] {
        table.entries[usize::from(index)].map(Wrapping)
    }

    #[inline(always)]
    fn is_less(self, other: Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self == other
    }

    #[inline(always)]
    fn choose(test: bool, yes: Self, no: Self) -> Self {
        if test { yes } else { no }
    }
}

impl Real for f32 {
    type Word = Wrapping<i32>;

    #[inline(always)]
    fn bits(self) -> Wrapping<i32> {
        Wrapping(self.to_bits() as i32)
    }

    #[inline(always)]
    fn of_bits(bits: Wrapping<i32>) -> f32 {
        f32::from_bits(bits.0 as u32)
    }

    #[inline(always)]
    fn of_integer(integer: Wrapping<i32>) -> f32 {
        integer.0 as f32
    }

    #[inline(always)]
    fn to_integer(self) -> Wrapping<i32> {
        Wrapping(self as i32)
    }

    #[inline(always)]
    fn floor(self) -> f32 {
        f32::floor(self)
    }

    #[inline(always)]
    fn times_plus(self, factor: f32, addend: f32) -> f32 {
        self.mul_add(factor, addend)
    }
}
