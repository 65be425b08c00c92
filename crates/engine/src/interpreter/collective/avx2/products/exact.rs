//! Products that need no rounding, such as those of the small whole numbers that tests like to use.
//!
//! If all terms are multiples of one unit, and no partial sum can have more than 24 digits in that unit, then a tensor
//! core cuts nothing off. Fused multiply-adds give the same sums in about half the time.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::ROWS;
use super::factors::{Decoder, Left, Numbers, Right};
use super::floats::Sums;

/// How many places below the greatest exponent the digits of a factor may reach.
const PLACES: i32 = 7;
/// Keeps all units normal.
const LEAST_EXPONENT: i32 = -40;
/// A sum of 32 products stays below the product of the factors' greatest powers of two, times two to this.
const GROWTH: i32 = 7;
/// Old sums and sums of products must each have no more digits than this.
const DIGITS: i32 = 22;

/// The exponents between which all digits of some numbers lie.
#[derive(Clone, Copy)]
pub struct ExponentSpan {
    lowest: i32,
    greatest: i32,
}

impl ExponentSpan {
    /// None if it is too wide. The numbers are those that `decoder` has given, and are within its range.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn of(decoder: &Decoder, parts: &[&[Numbers]]) -> Option<ExponentSpan> {
        let greatest = decoder.greatest_exponent().max(LEAST_EXPONENT);
        let mut digits = _mm256_set1_epi32(1 << PLACES);
        for sheet in parts.iter().copied().flatten() {
            digits = _mm256_or_si256(digits, multiples(sheet.as_flattened(), greatest - PLACES)?);
        }
        let digits = cast::<_, [u32; 8]>(digits).iter().fold(0, |all, word| all | word);
        Some(ExponentSpan { lowest: greatest - PLACES + digits.trailing_zeros() as i32, greatest })
    }
}

/// None unless all numbers are multiples of two to the `exponent`. Otherwise, the low bits that any multiple has set.
#[inline]
#[target_feature(enable = "avx2")]
fn multiples(numbers: &[__m256], exponent: i32) -> Option<__m256i> {
    // Its last place is the unit, so adding it rounds to a multiple.
    let anchor = cast(_mm256_set1_epi32((127 + 23 + exponent) << 23 | 1 << 22));
    let mut digits = _mm256_setzero_ps();
    let mut inexact = _mm256_setzero_ps();
    for &number in numbers {
        let anchored = _mm256_add_ps(number, anchor);
        digits = _mm256_or_ps(digits, anchored);
        inexact = _mm256_or_ps(inexact, _mm256_cmp_ps::<_CMP_NEQ_UQ>(_mm256_sub_ps(anchored, anchor), number));
    }
    (_mm256_movemask_ps(inexact) == 0).then_some(cast(digits))
}

/// Adds the products of `steps` steps to sums of `f32`, if that is exact, and says whether it is.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
pub fn add(left: &[Left; 2], right: &Right, [a, b]: [ExponentSpan; 2], steps: usize, sums: &mut Sums) -> bool {
    let unsigned = |&sum: &__m256| _mm256_add_epi32(cast(sum), cast(sum));
    let largest = sums.as_flattened().iter().map(unsigned).fold(_mm256_setzero_si256(), |x, y| _mm256_max_epu32(x, y));
    let field = cast::<_, [u32; 8]>(largest).iter().fold(0, |largest, word| largest.max(word >> 24));
    let unit = (field as i32 - 127 + 1).max(a.greatest + b.greatest + GROWTH) - DIGITS;
    if unit > a.lowest + b.lowest || multiples(sums.as_flattened(), unit).is_none() {
        return false;
    }
    for (left, rows) in left.iter().zip(sums.as_flattened_mut().as_chunks_mut::<{ 2 * ROWS }>().0) {
        let mut running = *rows;
        for (left, right) in left.numbers.as_flattened().iter().zip(right.numbers.as_flattened()).take(steps) {
            for (word, &columns) in right.iter().enumerate() {
                for (sum, line) in running.iter_mut().zip(cast_ref::<_, [[f32; 4]; 8]>(left)) {
                    *sum = _mm256_fmadd_ps(_mm256_set1_ps(line[word]), columns, *sum);
                }
            }
        }
        for (row, &sum) in rows.iter_mut().zip(&running) {
            // No zero is negative.
            *row = _mm256_add_ps(sum, _mm256_setzero_ps());
        }
    }
    true
}
