//! The floats of `A` and `B`, decoded from every format to one form.
//!
//! A *step* along `k` is one element from each of a line's four words, and a *sheet* is two steps. The numbers are
//! `f32`. The exponents are bytes, so that one instruction finds those of the products for four rows and eight columns.

use std::arch::x86_64::*;

use bytemuck::{Zeroable, cast};
use numeric::Float;
use numeric::matrix::WarpRegister;

use super::{TileVectors, by_words, highs, lows};

/// The exponent that stands for a zero's, and the greatest that a factor may have.
pub const ZERO_EXPONENT: i8 = i8::MIN;
pub const GREATEST_EXPONENT: i8 = 40;

/// The most that a product has: a sparse one of 8-bit floats.
const SHEETS: usize = 8;

/// A sheet's, by step, and then in the places of a tile's words.
pub type Numbers = [[__m256; 4]; 2];

/// Eight rows of `A`.
pub struct Left {
    pub numbers: [Numbers; SHEETS],
    /// By step, for the upper and the lower four rows, and by word: a byte for each row.
    pub exponents: [[[[i32; 4]; 2]; 2]; SHEETS],
}

/// Eight columns of `B`.
pub struct Right {
    pub numbers: [Numbers; SHEETS],
    /// By step and by word: four equal bytes for each column.
    pub exponents: [[TileVectors; 2]; SHEETS],
}

impl Left {
    pub fn zeroed() -> Self {
        Self { numbers: [Zeroable::zeroed(); SHEETS], exponents: [Zeroable::zeroed(); SHEETS] }
    }

    /// Takes every other tile.
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    pub fn decode(&mut self, decoder: &mut Decoder, tiles: &[WarpRegister], sheets: usize) {
        for sheet in 0..sheets {
            let tile = |depth: usize| tiles.get(2 * depth).map_or(TileVectors::zeroed(), |tile| cast(*tile));
            let [a, b, c, d] = decoder.decode(sheet, sheets, tile, &mut self.numbers[sheet]);
            let upper = _mm256_packs_epi16(a, b);
            let lower = _mm256_packs_epi16(c, d);
            let even = lows(upper, lower);
            let odd = highs(upper, lower);
            let first = _mm256_unpacklo_epi8(even, odd);
            let second = _mm256_unpackhi_epi8(even, odd);
            let [low, high] = cast([_mm256_unpacklo_epi16(first, second), _mm256_unpackhi_epi16(first, second)]);
            let steps = [_mm256_shuffle_ps::<0b10_00_10_00>(low, high), _mm256_shuffle_ps::<0b11_01_11_01>(low, high)];
            self.exponents[sheet] = cast(steps);
        }
    }
}

impl Right {
    pub fn zeroed() -> Self {
        Self { numbers: [Zeroable::zeroed(); SHEETS], exponents: [Zeroable::zeroed(); SHEETS] }
    }

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    pub fn decode(&mut self, decoder: &mut Decoder, tiles: &[WarpRegister], sheets: usize) {
        let firsts = _mm256_broadcastsi128_si256(_mm_set_epi32(0x0c0c_0c0c, 0x0808_0808, 0x0404_0404, 0));
        let seconds = _mm256_add_epi8(firsts, _mm256_set1_epi8(2));
        for sheet in 0..sheets {
            let tile = |depth: usize| tiles.get(depth).map_or(TileVectors::zeroed(), |tile| by_words(tile));
            let pairs = decoder.decode(sheet, sheets, tile, &mut self.numbers[sheet]);
            for (word, &pair) in pairs.iter().enumerate() {
                self.exponents[sheet][0][word] = _mm256_shuffle_epi8(pair, firsts);
                self.exponents[sheet][1][word] = _mm256_shuffle_epi8(pair, seconds);
            }
        }
    }
}

pub struct Decoder {
    format: Float,
    /// The field that `f32` has for the exponent of subnormal numbers.
    least_field: __m256i,
    /// Of the high halves of all `f32` so far.
    greatest: __m256i,
}

impl Decoder {
    /// The adder gets elements of `format` as `aligned_as`.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn new(format: Float, aligned_as: Float) -> Decoder {
        let least_field = _mm256_set1_epi16(127 + aligned_as.least_exponent() as i16);
        Decoder { format, least_field, greatest: _mm256_setzero_si256() }
    }

    /// Whether all numbers so far are finite, and have no more than [`GREATEST_EXPONENT`].
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn is_within_range(&self) -> bool {
        let limit = _mm256_set1_epi16((127 + i16::from(GREATEST_EXPONENT)) << 7);
        _mm256_movemask_epi8(_mm256_cmpgt_epi16(self.greatest, limit)) == 0
    }

    /// Among all numbers so far, as the adder sees them.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn greatest_exponent(&self) -> i32 {
        let [low, high] = cast(_mm256_max_epi16(_mm256_srli_epi16::<7>(self.greatest), self.least_field));
        let complements = _mm_xor_si128(_mm_max_epi16(low, high), _mm_set1_epi16(-1));
        (!_mm_cvtsi128_si32(_mm_minpos_epu16(complements)) & 0xffff) - 127
    }

    /// Gives the exponents in pairs of 16 bits. Two tiles of `tf32` make one sheet. A tile of 8-bit floats makes two:
    /// the sheets of the words' low halves come first, and those of their high halves last.
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn decode(
        &mut self,
        sheet: usize,
        sheets: usize,
        tile: impl Fn(usize) -> TileVectors,
        numbers: &mut Numbers,
    ) -> TileVectors {
        let mut exponents = TileVectors::zeroed();
        let format = self.format;
        let mut put = |index: usize, [first, second]: [__m256; 2], heads: __m256i| {
            numbers[0][index] = first;
            numbers[1][index] = second;
            exponents[index] = self.exponents(heads);
        };
        match format {
            Float::BF16 => {
                for (index, words) in tile(sheet).into_iter().enumerate() {
                    let pair = [_mm256_slli_epi32::<16>(words), _mm256_and_si256(words, _mm256_set1_epi32(!0xffff))];
                    put(index, cast(pair), words);
                }
            }
            Float::F16 => {
                for (index, words) in tile(sheet).into_iter().enumerate() {
                    let pair = of_halves(words);
                    put(index, pair, heads(pair));
                }
            }
            Float::TF32 => {
                for (index, (first, second)) in tile(2 * sheet).into_iter().zip(tile(2 * sheet + 1)).enumerate() {
                    let pair = [of_tf32(first), of_tf32(second)];
                    put(index, pair, heads([sticky(pair[0]), sticky(pair[1])]));
                }
            }
            _ => {
                let is_high = 2 * sheet >= sheets;
                for (index, words) in tile(sheet - usize::from(is_high) * sheets / 2).into_iter().enumerate() {
                    let pair = of_bytes(format, words, is_high);
                    put(index, pair, heads(pair));
                }
            }
        }
        exponents
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn exponents(&mut self, heads: __m256i) -> __m256i {
        let magnitudes = _mm256_and_si256(heads, _mm256_set1_epi16(0x7fff));
        self.greatest = _mm256_max_epi16(self.greatest, magnitudes);
        let fields = _mm256_max_epi16(_mm256_srli_epi16::<7>(magnitudes), self.least_field);
        let zeros = _mm256_cmpeq_epi16(magnitudes, _mm256_setzero_si256());
        // The field of a zero becomes -1.
        _mm256_sub_epi16(_mm256_or_si256(fields, zeros), _mm256_set1_epi16(-1 - i16::from(ZERO_EXPONENT)))
    }
}

/// The high halves of two `f32`, side by side.
#[inline]
#[target_feature(enable = "avx2")]
fn heads([first, second]: [__m256; 2]) -> __m256i {
    _mm256_blend_epi16::<0xaa>(_mm256_srli_epi32::<16>(cast(first)), cast(second))
}

/// In 128 bits, the order that puts the low halves of the words before their high halves.
#[inline]
#[target_feature(enable = "avx2")]
pub fn parting() -> __m128i {
    _mm_set_epi64x(0x0f0e_0b0a_0706_0302, 0x0d0c_0908_0504_0100)
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn of_halves(words: __m256i) -> [__m256; 2] {
    let parted = _mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(parting()));
    let parted = _mm256_permute4x64_epi64::<0b11_01_10_00>(parted);
    [_mm256_cvtph_ps(_mm256_castsi256_si128(parted)), _mm256_cvtph_ps(_mm256_extracti128_si256::<1>(parted))]
}

/// The two 8-bit floats in one half of each word, by way of `f16`.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn of_bytes(format: Float, words: __m256i, is_high: bool) -> [__m256; 2] {
    let low_pairs = _mm256_broadcastsi128_si256(_mm_set_epi32(0x0d80_0c80, 0x0980_0880, 0x0580_0480, 0x0180_0080));
    let bytes = _mm256_shuffle_epi8(words, _mm256_add_epi8(low_pairs, _mm256_set1_epi8(2 * i8::from(is_high))));
    if format == Float::E5M2 {
        return of_halves(bytes);
    }
    // The exponent of `f16` has one more bit, and a bias that is greater by 8.
    let magnitudes = _mm256_and_si256(bytes, _mm256_set1_epi16(0x7f00));
    let signs = _mm256_xor_si256(bytes, magnitudes);
    let nans = _mm256_cmpeq_epi16(magnitudes, _mm256_set1_epi16(0x7f00));
    let [first, second] = of_halves(_mm256_or_si256(_mm256_or_si256(signs, nans), _mm256_srli_epi16::<1>(magnitudes)));
    [_mm256_mul_ps(first, _mm256_set1_ps(256.0)), _mm256_mul_ps(second, _mm256_set1_ps(256.0))]
}

#[inline]
#[target_feature(enable = "avx2")]
fn of_tf32(words: __m256i) -> __m256 {
    cast(_mm256_and_si256(words, _mm256_set1_epi32(!0x1fff)))
}

/// Copies the last three digits of a `tf32` into its high half, which is then zero only if the number is.
#[inline]
#[target_feature(enable = "avx2")]
fn sticky(numbers: __m256) -> __m256 {
    let last = _mm256_and_si256(cast(numbers), _mm256_set1_epi32(0xffff));
    _mm256_or_ps(numbers, cast(_mm256_slli_epi32::<3>(last)))
}
