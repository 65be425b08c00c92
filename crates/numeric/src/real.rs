//! The operations of which the [approximate instructions](crate::approx) are made. An `f32` carries them out, and a
//! compiler's value writes code for them, so that both follow one definition.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Shl, Shr, Sub};

/// A signed word with wrapping arithmetic.
pub trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
{
}

/// A number in single precision, whose arithmetic is IEEE 754's.
pub trait Real: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    type Word: Word;
    type Test: Copy;

    /// A constant to go with this number.
    fn number(self, value: f32) -> Self;
    fn word(self, bits: u32) -> Self::Word;
    fn bits(self) -> Self::Word;
    fn of_bits(bits: Self::Word) -> Self;
    fn of_integer(integer: Self::Word) -> Self;
    fn times_plus(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;
    fn is_below(self, other: Self) -> Self::Test;
    fn equals(self, other: Self) -> Self::Test;
    fn is_zero(word: Self::Word) -> Self::Test;
    fn choose(test: Self::Test, yes: Self, no: Self) -> Self;

    #[inline(always)]
    fn sign(self) -> Self::Word {
        self.bits() & self.word(1 << 31)
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        Self::of_bits(self.bits() & self.word(u32::MAX >> 1))
    }

    /// A NaN stays one.
    #[inline(always)]
    fn within(self, least: f32, most: f32) -> Self {
        let [least, most] = [self.number(least), self.number(most)];
        let raised = Self::choose(self.is_below(least), least, self);
        Self::choose(most.is_below(raised), most, raised)
    }
}

impl Word for Wrapping<i32> {}

impl Real for f32 {
    type Word = Wrapping<i32>;
    type Test = bool;

    #[inline(always)]
    fn number(self, value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn word(self, bits: u32) -> Wrapping<i32> {
        Wrapping(bits as i32)
    }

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
    fn times_plus(self, factor: f32, addend: f32) -> f32 {
        self.mul_add(factor, addend)
    }

    #[inline(always)]
    fn root(self) -> f32 {
        self.sqrt()
    }

    #[inline(always)]
    fn is_below(self, other: f32) -> bool {
        self < other
    }

    #[inline(always)]
    fn equals(self, other: f32) -> bool {
        self == other
    }

    #[inline(always)]
    fn is_zero(word: Wrapping<i32>) -> bool {
        word.0 == 0
    }

    #[inline(always)]
    fn choose(test: bool, yes: f32, no: f32) -> f32 {
        if test { yes } else { no }
    }
}
