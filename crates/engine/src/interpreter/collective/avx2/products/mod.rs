//! The common products, with the bits of [`Mma::multiply`].
//!
//! A product is done by *strips* of 16 rows and eight columns. A vector holds one row of a strip: its even columns and
//! then its odd ones, as the lines of two registers of `f32` do. So `B` is turned over to have the same columns in a
//! vector, and the elements of `A` are broadcast.

mod exact;
mod factors;
mod floats;
mod integers;
#[cfg(test)]
mod tests;

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::{Zeroable, cast};
use numeric::matrix::{FragmentLayout, MatrixElement, Mma, MmaShape, Passes, WarpRegister};

use super::tiles::{TileVectors, highs, lows, turn_words};
use crate::interpreter::collective::matrix::{Accumulators, multiply_plainly};

/// The rows that are summed side by side, each with a vector of sums and one of scales.
const ROWS: usize = 4;
/// How many such *blocks* a strip has.
const BLOCKS: usize = 4;

type Rows = [__m256i; ROWS];

/// Sixteen rows of a product.
struct Band<'a> {
    product: &'a Mma,
    a: &'a [WarpRegister],
    b: &'a [WarpRegister],
    metadata: Option<&'a WarpRegister>,
    /// The number of its first accumulator.
    first: usize,
}

#[inline]
pub fn multiply(
    product: &Mma,
    a: &[WarpRegister],
    b: &[WarpRegister],
    metadata: Option<&WarpRegister>,
    sums: &mut impl Accumulators,
) -> bool {
    if !super::is_available() || product.layout != FragmentLayout::Tiled || product.a.bits() < 8 {
        return false;
    }
    let MmaShape { m, n, k } = product.shape;
    if m == 16 {
        return Band { product, a, b, metadata, first: 0 }.multiply(sums);
    }
    let (tall, a, b) = match (m, n) {
        (32, 8) => (*product, a, b),
        (8, 32) => (Mma { a: product.b, b: product.a, ..*product }, b, a),
        _ => return false,
    };
    let product = &Mma { shape: MmaShape { m: 16, n: 8, k }, ..tall };
    let mut bands = a.chunks(a.len() / 2).zip([0, sums.count() / 2]);
    bands.all(|(a, first)| Band { product, a, b, metadata, first }.multiply(sums))
}

impl Band<'_> {
    #[inline]
    fn multiply(&self, sums: &mut impl Accumulators) -> bool {
        match self.metadata {
            None => self.multiply_dense(self.a, self.b, sums),
            Some(metadata) => self.multiply_sparse(metadata, sums),
        }
    }

    /// The zeros that fill the gaps change no finite sum, and other sums are left to the definition.
    #[inline(never)]
    fn multiply_sparse(&self, metadata: &WarpRegister, sums: &mut impl Accumulators) -> bool {
        let mut a = vec![[0; 32]; 2 * self.a.len()];
        if !self.product.fill_gaps(self.a, metadata, &mut a) {
            return false;
        }
        match self.product.passes() {
            Passes::OfPairs => self.multiply_dense(&interleave_halves(&a), &interleave_halves(self.b), sums),
            _ => self.multiply_dense(&a, self.b, sums),
        }
    }

    #[inline]
    fn multiply_dense<S: Accumulators>(&self, a: &[WarpRegister], b: &[WarpRegister], sums: &mut S) -> bool {
        let depth = a.len() / 2;
        let multiply = match self.product.a {
            MatrixElement::S8 | MatrixElement::U8 => match depth {
                1 => integers::multiply::<1, S>,
                2 => integers::multiply::<2, S>,
                _ => integers::multiply::<4, S>,
            },
            MatrixElement::Float(_) => floats::multiply::<S>,
            _ => return false,
        };
        // SAFETY: the CPU has the features.
        unsafe { multiply(self, a, b, sums) };
        true
    }

    /// Gives `quick` the `depth` tiles of `b` and the number of the first accumulator of each strip. It says whether it
    /// has done the work.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn each_strip<S: Accumulators>(
        &self,
        b: &[WarpRegister],
        depth: usize,
        sums: &mut S,
        mut quick: impl FnMut(&[WarpRegister], &mut S, usize) -> bool,
    ) {
        let count = self.product.d.bits() as usize / 8;
        for (index, tiles) in b.chunks_exact(depth).enumerate() {
            let first = self.first + index * count;
            if !quick(tiles, sums, first) {
                self.leave_to_definition(&self.b[index * depth..][..depth], sums, first..first + count);
            }
        }
    }

    #[cold]
    fn leave_to_definition(&self, b: &[WarpRegister], sums: &mut impl Accumulators, registers: Range<usize>) {
        let strip = Mma { shape: MmaShape { n: 8, ..self.product.shape }, ..*self.product };
        multiply_plainly(&strip, self.a, b, self.metadata, sums, registers);
    }
}

/// What the low half of a sparse word keeps comes from an even dense word. A pass takes the same terms in both forms
/// once the even words have been moved to the low halves.
fn interleave_halves(registers: &[WarpRegister]) -> Vec<WarpRegister> {
    let mut registers = registers.to_vec();
    for pair in registers.as_flattened_mut().as_chunks_mut::<2>().0 {
        let [even, odd] = *pair;
        *pair = [even & 0xffff | odd << 16, even >> 16 | odd & !0xffff];
    }
    registers
}

/// Vector `word` gets that word of each of the eight columns in a tile of `B`.
#[inline]
#[target_feature(enable = "avx2")]
fn by_words(tile: &WarpRegister) -> TileVectors {
    turn_words(cast(*tile))
}

/// Eight rows of 32-bit sums are two registers: of the even columns and of the odd ones.
#[inline]
#[target_feature(enable = "avx2")]
fn load_rows(sums: &impl Accumulators, first: usize) -> [Rows; BLOCKS] {
    let mut strip = <[Rows; BLOCKS]>::zeroed();
    for (half, rows) in strip.as_flattened_mut().chunks_exact_mut(8).enumerate() {
        let even = sums.old(first + 2 * half).as_chunks::<4>().0;
        let odd = sums.old(first + 2 * half + 1).as_chunks::<4>().0;
        for (row, (&even, &odd)) in rows.iter_mut().zip(even.iter().zip(odd)) {
            *row = _mm256_set_m128i(cast(odd), cast(even));
        }
    }
    strip
}

#[inline]
#[target_feature(enable = "avx2")]
fn store_rows(strip: &[Rows; BLOCKS], sums: &mut impl Accumulators, first: usize) {
    for (half, rows) in strip.as_flattened().chunks_exact(8).enumerate() {
        fill(sums.new_mut(first + 2 * half), |row| lows(rows[row], rows[row + 1]));
        fill(sums.new_mut(first + 2 * half + 1), |row| highs(rows[row], rows[row + 1]));
    }
}

/// `lines` gives the line with an even number and the next.
#[inline]
#[target_feature(enable = "avx2")]
fn fill(register: &mut WarpRegister, lines: impl Fn(usize) -> __m256i) {
    for (pair, words) in register.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        *words = cast(lines(2 * pair));
    }
}
