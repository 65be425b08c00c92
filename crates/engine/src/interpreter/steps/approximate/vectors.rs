//! The operations of a [`Real`] on half a warp, in AVX2. Only [`apply`] makes these types, so the CPU has it.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use bytemuck::{cast, cast_ref};
use numeric::{LookupTable, Real, Short, Word};

use crate::WARP;

/// Words, or the outcomes of a test as words of all ones or all zeros.
#[derive(Clone, Copy)]
pub struct WordVector([__m256i; 2]);

#[derive(Clone, Copy)]
pub struct Reals([__m256; 2]);

/// In the order in which words are packed.
#[derive(Clone, Copy)]
pub struct Shorts([__m256i; 1]);

/// `function` must be marked `#[inline(always)]`.
#[target_feature(enable = "avx2,fma")]
pub fn apply(lanes: [u32; WARP], function: impl Fn(WordVector) -> WordVector) -> [u32; WARP] {
    let mut halves: [[__m256i; 2]; 2] = cast(lanes);
    for half in &mut halves {
        *half = function(WordVector(*half)).0;
    }
    cast(halves)
}

/// An expression of intrinsics.
macro_rules! avx2 {
    ($value:expr) => {
        // SAFETY: the CPU has AVX2 and FMA, and the expression touches no memory.
        unsafe { $value }
    };
}

/// The same for each vector of a result, with `$part` as its index.
macro_rules! each {
    (Shorts, $part:ident => $value:expr) => {{
        let $part = 0;
        Shorts([avx2!($value)])
    }};
    ($type:ident, $part:ident => $value:expr) => {
        $type([
            {
                let $part = 0;
                avx2!($value)
            },
            {
                let $part = 1;
                avx2!($value)
            },
        ])
    };
}

#[inline(always)]
pub fn holds_everywhere(WordVector([first, second]): WordVector) -> bool {
    avx2!(_mm256_movemask_epi8(_mm256_and_si256(first, second))) == -1
}

macro_rules! operators {
    ($($type:ident: $operator:ident $method:ident $instruction:ident,)*) => {$(
        impl $operator for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!($type, n => $instruction(self.0[n], other.0[n]))
            }
        }
    )*};
}

operators! {
    Shorts: Add add _mm256_add_epi16,
    Shorts: BitAnd bitand _mm256_and_si256,
    Shorts: BitXor bitxor _mm256_xor_si256,
    WordVector: Add add _mm256_add_epi32,
    WordVector: Sub sub _mm256_sub_epi32,
    WordVector: BitAnd bitand _mm256_and_si256,
    WordVector: BitOr bitor _mm256_or_si256,
    WordVector: BitXor bitxor _mm256_xor_si256,
    Reals: Sub sub _mm256_sub_ps,
    Reals: Mul mul _mm256_mul_ps,
}

impl Shl<usize> for WordVector {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        each!(WordVector, n => _mm256_sll_epi32(self.0[n], _mm_cvtsi32_si128(bits as i32)))
    }
}

impl Shr<usize> for WordVector {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        each!(WordVector, n => _mm256_sra_epi32(self.0[n], _mm_cvtsi32_si128(bits as i32)))
    }
}

impl Short for Shorts {
    #[inline(always)]
    fn short(self, bits: u16) -> Self {
        Shorts(cast([bits; 16]))
    }

    #[inline(always)]
    fn times_high(self, factor: Self) -> Self {
        each!(Shorts, n => _mm256_mulhi_epu16(self.0[n], factor.0[n]))
    }
}

impl Word for WordVector {
    type Short = Shorts;
    type Test = WordVector;
    type Index = WordVector;

    #[inline(always)]
    fn word(self, bits: i32) -> Self {
        WordVector(cast([bits; 16]))
    }

    #[inline(always)]
    fn lower_half(self) -> Shorts {
        let WordVector([first, second]) = self & self.word(0xffff);
        Shorts([avx2!(_mm256_packus_epi32(first, second))])
    }

    #[inline(always)]
    fn dot(self, [Shorts([lower]), Shorts([upper])]: [Shorts; 2]) -> Self {
        let factors = avx2!([_mm256_unpacklo_epi16(lower, upper), _mm256_unpackhi_epi16(lower, upper)]);
        each!(WordVector, n => _mm256_madd_epi16(self.0[n], factors[n]))
    }

    #[inline(always)]
    fn index(self) -> WordVector {
        self
    }

    #[inline(always)]
    fn look_up(table: &'static LookupTable, WordVector(mut words): WordVector) -> [Self; 2] {
        // Bytes come sooner from memory than from a register.
        black_box(&mut words);
        let bytes: &[[[u8; 4]; 8]; 2] = cast_ref(&words);
        let mut entries = [[[0; 2]; 4]; 4];
        for (place, entry) in entries.as_flattened_mut().iter_mut().enumerate() {
            *entry = table.entries[usize::from(bytes[place / 8][[0, 1, 4, 5, 2, 3, 6, 7][place % 8]][2])];
        }
        let entries: [[__m256; 2]; 2] = cast(entries);
        let first = each!(Reals, n => _mm256_shuffle_ps::<0x88>(entries[n][0], entries[n][1]));
        let second = each!(Reals, n => _mm256_shuffle_ps::<0xdd>(entries[n][0], entries[n][1]));
        [first.bits(), second.bits()]
    }

    #[inline(always)]
    fn is_less(self, other: Self) -> Self {
        each!(WordVector, n => _mm256_cmpgt_epi32(other.0[n], self.0[n]))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        each!(WordVector, n => _mm256_cmpeq_epi32(self.0[n], other.0[n]))
    }

    #[inline(always)]
    fn choose(test: Self, yes: Self, no: Self) -> Self {
        each!(WordVector, n => _mm256_blendv_epi8(no.0[n], yes.0[n], test.0[n]))
    }
}

impl Real for Reals {
    type Word = WordVector;

    #[inline(always)]
    fn bits(self) -> WordVector {
        WordVector(cast(self.0))
    }

    #[inline(always)]
    fn of_bits(bits: WordVector) -> Self {
        Reals(cast(bits.0))
    }

    #[inline(always)]
    fn of_integer(integer: WordVector) -> Self {
        each!(Reals, n => _mm256_cvtepi32_ps(integer.0[n]))
    }

    #[inline(always)]
    fn to_integer(self) -> WordVector {
        each!(WordVector, n => _mm256_cvttps_epi32(self.0[n]))
    }

    #[inline(always)]
    fn floor(self) -> Self {
        each!(Reals, n => _mm256_floor_ps(self.0[n]))
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        each!(Reals, n => _mm256_fmadd_ps(self.0[n], factor.0[n], addend.0[n]))
    }
}
