//! Products of 8-bit integers, which are widened to 16 bits and multiplied in pairs.

use std::arch::x86_64::*;

use bytemuck::{Zeroable, cast, cast_ref};
use numeric::matrix::{MatrixElement, WarpRegister};

use super::{Accumulators, Band, ROWS, Rows, TileVectors, by_words, load_rows, store_rows};

/// The even bytes of a tile's words, and the odd ones.
type Widened = [TileVectors; 2];

/// `k` is `DEPTH` tiles long.
#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn multiply<const DEPTH: usize, S: Accumulators>(
    band: &Band<'_>,
    a: &[WarpRegister],
    b: &[WarpRegister],
    sums: &mut S,
) {
    let product = band.product;
    let mut left = [[Widened::zeroed(); DEPTH]; 2];
    for (index, tile) in a[..2 * DEPTH].iter().enumerate() {
        left[index % 2][index / 2] = widen(product.a, cast(*tile));
    }
    let mut right = [Widened::zeroed(); DEPTH];
    band.each_strip(b, DEPTH, sums, |b, sums, first| {
        for (widened, tile) in right.iter_mut().zip(b) {
            *widened = widen(product.b, by_words(tile));
        }
        let mut strip = load_rows(sums, first);
        for (block, rows) in strip.iter_mut().enumerate() {
            let terms = products(left[block / 2].as_flattened(), block % 2 * ROWS, right.as_flattened());
            for (row, &terms) in rows.iter_mut().zip(&terms) {
                *row = if product.satfinite { add_saturating(*row, terms) } else { _mm256_add_epi32(*row, terms) };
            }
        }
        store_rows(&strip, sums, first);
        true
    });
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen(element: MatrixElement, tile: TileVectors) -> Widened {
    let high_bytes = |words| {
        if element == MatrixElement::S8 { _mm256_srai_epi16::<8>(words) } else { _mm256_srli_epi16::<8>(words) }
    };
    let mut widened = Widened::zeroed();
    for (index, words) in tile.into_iter().enumerate() {
        widened[0][index] = high_bytes(_mm256_slli_epi16::<8>(words));
        widened[1][index] = high_bytes(words);
    }
    widened
}

/// These sums are too short to overflow.
#[inline(never)]
#[target_feature(enable = "avx2")]
fn products(left: &[TileVectors], first_row: usize, right: &[TileVectors]) -> Rows {
    let mut sums = Rows::zeroed();
    for (left, right) in left.iter().zip(right) {
        let lines = &cast_ref::<_, [[i32; 4]; 8]>(left)[first_row..][..ROWS];
        for (word, &columns) in right.iter().enumerate() {
            for (sum, line) in sums.iter_mut().zip(lines) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(_mm256_set1_epi32(line[word]), columns));
            }
        }
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_saturating(old: __m256i, terms: __m256i) -> __m256i {
    let sum = _mm256_add_epi32(old, terms);
    let overflowed =
        _mm256_srai_epi32::<31>(_mm256_and_si256(_mm256_xor_si256(old, sum), _mm256_xor_si256(terms, sum)));
    let limit = _mm256_xor_si256(_mm256_srai_epi32::<31>(old), _mm256_set1_epi32(i32::MAX));
    _mm256_blendv_epi8(sum, limit, overflowed)
}
