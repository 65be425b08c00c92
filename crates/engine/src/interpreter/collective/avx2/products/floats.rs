//! Products of narrow floats, summed as an [`Adder`] does.
//!
//! A product is exact in `f32`. Scaling it and converting it to an integer aligns and cuts it, and integers add
//! exactly. A strip is left to the definition if a number is not finite, or is near the ends of the range of `f32`.

use std::arch::x86_64::*;
use std::cell::RefCell;
use std::ops::Range;

use bytemuck::{Zeroable, cast, cast_ref};
use numeric::Float;
use numeric::matrix::{Adder, MatrixElement, Passes, WarpRegister};

use super::exact::{self, ExponentSpan};
use super::factors::{self, Decoder, Left, Right, parting};
use super::{Accumulators, BLOCKS, Band, ROWS, Rows, fill, load_rows, store_rows};

type VectorBlock = [__m256; ROWS];
pub type Sums = [VectorBlock; BLOCKS];
/// For each block, a word for each column with a byte for each row.
type Exponents = [__m256i; BLOCKS];

/// What the product of a zero seems to have at most.
const LEAST_EXPONENT: i8 = factors::ZERO_EXPONENT + factors::GREATEST_EXPONENT;
/// Up to this, no sum overflows.
const GREATEST_EXPONENT: i8 = 119;
/// Sixteen products and a sum stay below 66 times the greatest power of two. At 25 places, 64 times it wraps around,
/// and comes to a magnitude of more than this.
const MAYBE_WRAPPED: i32 = 62 << 25;

/// The factors of a strip.
struct StripFactors {
    left: [Left; 2],
    right: Right,
    /// What `left` was decoded from, if all of that was within range. Kernels use one `A` several times in a row.
    formats_of_left: Option<[Float; 2]>,
    registers_of_left: Vec<WarpRegister>,
    span_of_left: Option<ExponentSpan>,
}

thread_local! {
    /// Clearing this room anew would take a tenth of a small product's time.
    static FACTORS: RefCell<Box<StripFactors>> = RefCell::new(Box::new(StripFactors {
        left: [Left::zeroed(), Left::zeroed()],
        right: Right::zeroed(),
        formats_of_left: None,
        registers_of_left: Vec::new(),
        span_of_left: None,
    }));
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn multiply<S: Accumulators>(band: &Band<'_>, a: &[WarpRegister], b: &[WarpRegister], sums: &mut S) {
    FACTORS.with_borrow_mut(|factors| multiply_in(factors, band, a, b, sums));
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_in(
    factors: &mut StripFactors,
    band: &Band<'_>,
    a: &[WarpRegister],
    b: &[WarpRegister],
    sums: &mut impl Accumulators,
) {
    let product = band.product;
    let (MatrixElement::Float(format_a), MatrixElement::Float(format_b), Some(adder)) =
        (product.a, product.b, product.adder())
    else {
        unreachable!("only the floats of tensor cores come here")
    };
    let depth = a.len() / 2;
    let steps = 32 * depth / format_a.bits() as usize;
    let is_a_within_range = factors.decode_left([format_a, adder.factors[0]], a, steps.div_ceil(2));
    let passes = product.passes();
    let is_full_width = adder.sum == Float::F32 && adder.result_places == 23;
    band.each_strip(b, depth, sums, |b, sums, first| {
        let mut of_b = Decoder::new(format_b, adder.factors[1]);
        factors.right.decode(&mut of_b, b, steps.div_ceil(2));
        if !is_a_within_range || !of_b.is_within_range() {
            return false;
        }
        let mut strip = load_sums(adder.sum, sums, first);
        let is_done = match passes {
            _ if is_full_width && factors.add_exactly(&of_b, steps, &mut strip) => true,
            Passes::One => factors.pass(adder, 0..steps, &mut strip),
            Passes::OfHalves => factors.two_passes(adder, steps, &mut strip),
            Passes::OfPairs => factors.two_passes_from_zero(adder, steps, &mut strip),
        };
        if is_done {
            store_sums(adder.sum, &strip, sums, first);
        }
        is_done
    });
}

impl StripFactors {
    /// `formats` are the one that `a` has and the one that the adder gets. Says whether it is within range.
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn decode_left(&mut self, formats: [Float; 2], a: &[WarpRegister], sheets: usize) -> bool {
        if self.formats_of_left != Some(formats) || self.registers_of_left != a {
            let mut decoder = Decoder::new(formats[0], formats[1]);
            for (half, left) in self.left.iter_mut().enumerate() {
                left.decode(&mut decoder, &a[half..], sheets);
            }
            self.formats_of_left = decoder.is_within_range().then_some(formats);
            let halves = [&self.left[0].numbers[..sheets], &self.left[1].numbers[..sheets]];
            self.span_of_left = self.formats_of_left.and_then(|_| ExponentSpan::of(&decoder, &halves));
            a.clone_into(&mut self.registers_of_left);
        }
        self.formats_of_left.is_some()
    }
}

/// Each way of adding says whether the new sums are right.
impl StripFactors {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn add_exactly(&self, of_b: &Decoder, steps: usize, sums: &mut Sums) -> bool {
        let Some(a) = self.span_of_left else { return false };
        let Some(b) = ExponentSpan::of(of_b, &[&self.right.numbers[..steps.div_ceil(2)]]) else { return false };
        exact::add(&self.left, &self.right, [a, b], steps, sums)
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,f16c")]
    fn two_passes(&self, adder: Adder, steps: usize, sums: &mut Sums) -> bool {
        self.pass(adder, 0..steps / 2, sums) && self.pass(adder, steps / 2..steps, sums)
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,f16c")]
    fn two_passes_from_zero(&self, adder: Adder, steps: usize, sums: &mut Sums) -> bool {
        let mut products = Sums::zeroed();
        let is_done = self.two_passes(adder, steps, &mut products);
        let mut nans = _mm256_setzero_ps();
        for (sum, &product) in sums.as_flattened_mut().iter_mut().zip(products.as_flattened()) {
            *sum = _mm256_add_ps(*sum, product);
            nans = _mm256_or_ps(nans, _mm256_cmp_ps::<_CMP_UNORD_Q>(*sum, *sum));
        }
        is_done && _mm256_movemask_ps(nans) == 0
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,f16c")]
    fn pass(&self, adder: Adder, steps: Range<usize>, sums: &mut Sums) -> bool {
        let mut exponents = Exponents::zeroed();
        if !self.align(adder, steps.clone(), sums, &mut exponents) {
            return false;
        }
        // For now, the sums' places hold the totals.
        for (block, sums) in sums.iter_mut().enumerate() {
            let scales = powers_of_two(_mm256_sub_epi8(_mm256_set1_epi8((127 + adder.places) as i8), exponents[block]));
            *sums = cast(self.total(block, steps.clone(), sums, &scales));
        }
        let mut largest = _mm256_setzero_si256();
        macro_rules! each_row {
            (|$total:ident, $unit:ident| $sum:expr) => {
                for (sums, &exponents) in sums.iter_mut().zip(&exponents) {
                    let units = powers_of_two(_mm256_add_epi8(_mm256_set1_epi8((127 - adder.places) as i8), exponents));
                    for (sum, &$unit) in sums.iter_mut().zip(&units) {
                        let $total = cast(*sum);
                        largest = _mm256_max_epu32(largest, _mm256_abs_epi32($total));
                        *sum = $sum;
                    }
                }
            };
        }
        match (adder.sum, adder.result_places) {
            (Float::F16, _) => each_row!(|total, unit| nearest_half(_mm256_mul_ps(to_odd(total), unit))),
            (_, 23) => each_row!(|total, unit| _mm256_mul_ps(cut(total), unit)),
            (_, places) => {
                let kept = cast(_mm256_set1_epi32(-1 << (23 - places)));
                each_row!(|total, unit| _mm256_mul_ps(_mm256_and_ps(cut(total), kept), unit))
            }
        }
        _mm256_movemask_ps(cast(_mm256_add_epi32(largest, _mm256_set1_epi32(i32::MAX - MAYBE_WRAPPED)))) == 0
    }

    /// The terms of a block, scaled, cut and added.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn total(&self, block: usize, steps: Range<usize>, sums: &VectorBlock, scales: &VectorBlock) -> Rows {
        let mut totals = Rows::zeroed();
        for row in 0..ROWS {
            totals[row] = _mm256_cvttps_epi32(_mm256_mul_ps(sums[row], scales[row]));
        }
        let left = &self.left[block / 2].numbers.as_flattened()[steps.clone()];
        for (left, right) in left.iter().zip(&self.right.numbers.as_flattened()[steps]) {
            let lines = &cast_ref::<_, [[[f32; 4]; ROWS]; 2]>(left)[block % 2];
            for (word, &columns) in right.iter().enumerate() {
                for row in 0..ROWS {
                    let products = _mm256_mul_ps(_mm256_set1_ps(lines[row][word]), columns);
                    let terms = _mm256_cvttps_epi32(_mm256_mul_ps(products, scales[row]));
                    totals[row] = _mm256_add_epi32(totals[row], terms);
                }
            }
        }
        totals
    }

    /// Finds the greatest exponent among the terms of each sum, and says whether all are sure and within range.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn align(&self, adder: Adder, steps: Range<usize>, sums: &Sums, greatest: &mut Exponents) -> bool {
        for (greatest, sums) in greatest.iter_mut().zip(sums) {
            *greatest = exponents_of_sums(adder, sums);
        }
        for step in steps.clone() {
            for (word, &columns) in self.right.exponents.as_flattened()[step].iter().enumerate() {
                for (block, greatest) in greatest.iter_mut().enumerate() {
                    let rows = _mm256_set1_epi32(self.left[block / 2].exponents.as_flattened()[step][block % 2][word]);
                    *greatest = _mm256_max_epi8(*greatest, _mm256_adds_epi8(rows, columns));
                }
            }
        }
        let least = _mm256_set1_epi8(LEAST_EXPONENT);
        let mut low = _mm256_setzero_si256();
        let mut high = _mm256_setzero_si256();
        let floor = _mm256_set1_epi8(adder.least_alignment().max(LEAST_EXPONENT.into()) as i8);
        for greatest in greatest {
            *greatest = _mm256_max_epi8(*greatest, floor);
            low = _mm256_or_si256(low, _mm256_cmpeq_epi8(*greatest, least));
            high = _mm256_or_si256(high, _mm256_cmpgt_epi8(*greatest, _mm256_set1_epi8(GREATEST_EXPONENT)));
        }
        // Without tiny numbers, a low exponent is that of zeros alone, and any scale will do.
        _mm256_movemask_epi8(high) == 0 && (_mm256_movemask_epi8(low) == 0 || !self.has_tiny(steps, sums))
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn has_tiny(&self, steps: Range<usize>, sums: &Sums) -> bool {
        let factors = [&self.left[0].numbers, &self.left[1].numbers, &self.right.numbers];
        any_below(sums.as_flattened(), LEAST_EXPONENT)
            || factors
                .iter()
                .any(|numbers| any_below(numbers.as_flattened()[steps.clone()].as_flattened(), LEAST_EXPONENT / 2))
    }
}

/// Whether a number other than zero has a lower exponent.
#[inline]
#[target_feature(enable = "avx2")]
fn any_below(numbers: &[__m256], exponent: i8) -> bool {
    let bound = _mm256_set1_epi32(((127 + i32::from(exponent)) << 24) - 1);
    let mut least = bound;
    for &numbers in numbers {
        // Without its sign, and less one: a zero wraps around.
        let unsigned = _mm256_add_epi32(cast(numbers), cast(numbers));
        least = _mm256_min_epu32(least, _mm256_sub_epi32(unsigned, _mm256_set1_epi32(1)));
    }
    _mm256_movemask_epi8(_mm256_cmpeq_epi32(least, bound)) != -1
}

/// Those of infinities and NaNs are the greatest there are.
#[inline]
#[target_feature(enable = "avx2")]
fn exponents_of_sums(adder: Adder, sums: &VectorBlock) -> __m256i {
    let [a, b, c, d]: Rows = cast(*sums);
    let even = _mm256_blend_epi16::<0xaa>(_mm256_srli_epi32::<23>(a), _mm256_srli_epi32::<7>(c));
    let odd = _mm256_blend_epi16::<0xaa>(_mm256_srli_epi32::<15>(b), _mm256_add_epi32(d, d));
    let mut fields = _mm256_blendv_epi8(odd, even, _mm256_set1_epi16(0x00ff));
    if adder.sum == Float::F16 {
        let zeros = _mm256_cmpeq_epi8(fields, _mm256_setzero_si256());
        let least = _mm256_set1_epi8((127 + Float::F16.least_exponent()) as i8);
        fields = _mm256_max_epu8(fields, _mm256_andnot_si256(zeros, least));
    }
    _mm256_adds_epi8(_mm256_xor_si256(fields, _mm256_set1_epi8(i8::MIN)), _mm256_set1_epi8(1))
}

/// For each row, the `f32` whose exponent's field is that row's byte.
#[inline]
#[target_feature(enable = "avx2")]
fn powers_of_two(fields: __m256i) -> VectorBlock {
    let power = |shifted| cast(_mm256_and_si256(shifted, _mm256_set1_epi32(0xff << 23)));
    [
        power(_mm256_slli_epi32::<23>(fields)),
        power(_mm256_slli_epi32::<15>(fields)),
        power(_mm256_slli_epi32::<7>(fields)),
        power(_mm256_srli_epi32::<1>(fields)),
    ]
}

/// Rounds towards zero. The conversion rounds to nearest, which is down once the digit after the first 24 is cleared.
#[inline]
#[target_feature(enable = "avx2")]
fn cut(total: __m256i) -> __m256 {
    let magnitude = _mm256_abs_epi32(total);
    _mm256_cvtepi32_ps(_mm256_sign_epi32(_mm256_andnot_si256(_mm256_srli_epi32::<24>(magnitude), magnitude), total))
}

/// Keeps what a second rounding needs to know.
#[inline]
#[target_feature(enable = "avx2")]
fn to_odd(total: __m256i) -> __m256 {
    let is_exact = _mm256_cmpeq_epi32(_mm256_cvttps_epi32(cut(total)), total);
    _mm256_or_ps(cut(total), cast(_mm256_andnot_si256(is_exact, _mm256_set1_epi32(1))))
}

/// No zero is negative.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn nearest_half(sums: __m256) -> __m256 {
    _mm256_add_ps(_mm256_cvtph_ps(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(sums)), _mm256_setzero_ps())
}

/// A row of `f16` is one line of a register.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn load_sums(format: Float, sums: &impl Accumulators, first: usize) -> Sums {
    if format == Float::F32 {
        return cast(load_rows(sums, first));
    }
    let mut strip = Sums::zeroed();
    for (half, rows) in strip.as_flattened_mut().chunks_exact_mut(8).enumerate() {
        for (row, &line) in rows.iter_mut().zip(sums.old(first + half).as_chunks::<4>().0) {
            *row = _mm256_cvtph_ps(_mm_shuffle_epi8(cast(line), parting()));
        }
    }
    strip
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn store_sums(format: Float, strip: &Sums, sums: &mut impl Accumulators, first: usize) {
    if format == Float::F32 {
        return store_rows(cast_ref(strip), sums, first);
    }
    let joining = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0f0e_0706_0d0c_0504, 0x0b0a_0302_0908_0100));
    let halves = |row| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(row);
    for (half, rows) in strip.as_flattened().chunks_exact(8).enumerate() {
        let lines =
            |row: usize| _mm256_shuffle_epi8(_mm256_set_m128i(halves(rows[row + 1]), halves(rows[row])), joining);
        fill(sums.new_mut(first + half), lines);
    }
}
