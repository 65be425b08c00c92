//! How an H100 adds up the terms of one element of a product.
//!
//! Its tensor cores multiply exactly. They then align all products and the old sum to the greatest exponent among
//! them, cut each towards zero, add them exactly, and round once: see [`Adder`]. What they have no instruction for,
//! NVIDIA's assembler composes of others, and the results show it.

use super::{BitProduct, FragmentLayout, MatrixElement, Mma, MmaFamily, MmaShape};
use crate::{Arith, Float, FloatMode, Rounding, half};

/// The columns that are summed side by side. Every `n` is a multiple of it.
const STRIP: usize = 8;

type StripSums = [f64; STRIP];

/// An element of a row of `A`, and the strip of `B` that it meets.
type DotTerm<'a> = (f64, &'a StripSums);

trait DotTerms<'a>: Iterator<Item = DotTerm<'a>> + Clone {}

impl<'a, T: Iterator<Item = DotTerm<'a>> + Clone> DotTerms<'a> for T {}

/// The operands of a product, in row-major order.
pub(super) struct Matrices<'a> {
    pub shape: MmaShape,
    pub a: &'a [f64],
    pub b: &'a [f64],
    /// For each element of a sparse `A`, the row of `B` that it meets.
    pub depths: Option<&'a [usize]>,
    pub sums: &'a mut [f64],
}

/// What one strip of the result is made of.
#[derive(Clone, Copy)]
struct StripTerms<'a> {
    a: &'a [f64],
    depths: Option<&'a [usize]>,
    /// From that strip of the first row on.
    b: &'a [StripSums],
    strips: usize,
}

impl Matrices<'_> {
    #[inline(always)]
    fn each_strip(self, sum: impl Fn(StripSums, StripTerms<'_>) -> StripSums) {
        let [m, n, k] = [self.shape.m, self.shape.n, self.shape.k].map(usize::from);
        let kept = if self.depths.is_some() { k / 2 } else { k };
        let strips = n / STRIP;
        // Each of the products that lie stacked has its own `B`.
        for (product, b) in self.b.chunks_exact(k * n).enumerate() {
            for row in product * m..(product + 1) * m {
                let a = &self.a[row * kept..][..kept];
                let depths = self.depths.map(|depths| &depths[row * kept..][..kept]);
                for (strip, sums) in self.sums[row * n..][..n].as_chunks_mut().0.iter_mut().enumerate() {
                    *sums = sum(*sums, StripTerms { a, depths, b: &b.as_chunks().0[strip..], strips });
                }
            }
        }
    }
}

impl<'a> StripTerms<'a> {
    #[inline(always)]
    fn term(self, index: usize) -> DotTerm<'a> {
        (self.a[index], &self.b[self.depths.map_or(index, |depths| depths[index]) * self.strips])
    }

    /// In the order of `k`.
    #[inline(always)]
    fn terms(self) -> impl DotTerms<'a> {
        (0..self.a.len()).map(move |index| self.term(index))
    }

    #[inline(always)]
    fn half(self, half: usize) -> impl DotTerms<'a> {
        let count = self.a.len() / 2;
        (half * count..(half + 1) * count).map(move |index| self.term(index))
    }

    /// The first two of every four, or the last two.
    #[inline(always)]
    fn pairs(self, half: usize) -> impl DotTerms<'a> {
        (0..self.a.len() / 2).map(move |index| self.term(index / 2 * 4 + 2 * half + index % 2))
    }
}

/// Beyond the exponents of all products, and well within those of `f64`.
const FAR: i32 = 400;

/// One pass through a tensor core.
#[derive(Clone, Copy, Debug)]
pub struct Adder {
    /// The formats that it gets `A` and `B` in.
    pub factors: [Float; 2],
    /// That of the old sum and of the new one.
    pub sum: Float,
    /// How many binary places each term keeps below the greatest exponent.
    pub places: i32,
    /// How many a new `f32` keeps below its leading digit. The rest is cut off, while an `f16` is rounded to nearest.
    pub result_places: i32,
}

impl Adder {
    /// Terms are never aligned to an exponent below this.
    #[inline(always)]
    pub const fn least_alignment(self) -> i32 {
        self.sum.least_exponent() - 7
    }

    #[inline(always)]
    fn add<'a>(self, sums: StripSums, terms: impl DotTerms<'a>) -> StripSums {
        let least_a = power_of_two(self.factors[0].least_exponent());
        let least_b = power_of_two(self.factors[1].least_exponent());
        let least_sum = power_of_two(self.sum.least_exponent());
        let floor = power_of_two(self.least_alignment());
        // A product is not normalised: its exponent is the sum of its factors'.
        let greatest = chain(each(|i| greater(weight(sums[i], least_sum), floor)), terms.clone(), |a, b, greatest| {
            greater(weight(a, least_a) * weight(b, least_b), greatest)
        });
        // With a scale that is finite and not zero, infinities and NaNs pass through as in any sum.
        let scales = each(|i| greater(power_of_two(self.places) / greatest[i], power_of_two(-FAR)));
        let mut totals = each(|i| (sums[i] * scales[i]).trunc());
        for (a, b) in terms {
            totals = each(|i| totals[i] + (a * b[i] * scales[i]).trunc());
        }
        let exact = each(|i| totals[i] / scales[i]);
        let rounded = match self.sum {
            Float::F16 => each(|i| half::from_f16(sum_to_f16(exact[i])).into()),
            _ => each(|i| self.cut(exact[i]).into()),
        };
        // No zero is negative.
        each(|i| rounded[i] + 0.0)
    }

    /// What is too large becomes an infinity, unlike in IEEE's rounding towards zero.
    #[inline(always)]
    fn cut(self, sum: f64) -> f32 {
        let leading = lesser(greater(binade(sum), f32::MIN_POSITIVE.into()), power_of_two(FAR));
        let last_place = leading * power_of_two(-self.result_places);
        ((sum / last_place).trunc() * last_place) as f32
    }
}

/// How the terms of an instruction are shared among passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passes {
    One,
    /// `wmma` on `tf32`: the first half of `k`, and then the second.
    OfHalves,
    /// `mma` on 8-bit floats, which it widens to `f16`. Starting from zero, it sums the pairs in the low halves of
    /// `A`'s words, and then those in the high halves. `C` comes last, by an ordinary addition.
    OfPairs,
}

impl Mma {
    /// None unless tensor cores sum its terms in one pass or two.
    #[inline]
    pub fn adder(&self) -> Option<Adder> {
        let (MatrixElement::Float(a), MatrixElement::Float(b), FragmentLayout::Tiled) = (self.a, self.b, self.layout)
        else {
            return None;
        };
        // Where `C` and `D` differ, the `f16` is converted outside.
        let sum = if [self.c, self.d] == [MatrixElement::Float(Float::F16); 2] { Float::F16 } else { Float::F32 };
        let usual = Adder { factors: [a, b], sum, places: 25, result_places: 23 };
        match (a.bits(), self.family) {
            (64, _) => None,
            (8, MmaFamily::Mma) => Some(Adder { factors: [Float::F16; 2], ..usual }),
            (8, MmaFamily::Wgmma) => Some(Adder { places: 13, result_places: 13, ..usual }),
            _ => Some(usual),
        }
    }

    /// It means something only if there is an [adder](Self::adder).
    #[inline]
    pub fn passes(&self) -> Passes {
        match (self.a, self.family) {
            (MatrixElement::Float(Float::E4M3 | Float::E5M2), MmaFamily::Mma) => Passes::OfPairs,
            (MatrixElement::Float(Float::TF32), MmaFamily::Wmma) => Passes::OfHalves,
            _ => Passes::One,
        }
    }

    /// The new sums are yet to be rounded to nearest in `D`'s type.
    #[inline(always)]
    pub(super) fn sum(&self, matrices: Matrices<'_>) {
        // The closures are inlined, so that they are compiled for the caller's instruction set.
        macro_rules! each_strip {
            (|$sums:ident, $row:ident| $new:expr) => {
                matrices.each_strip(
                    #[inline(always)]
                    |$sums, $row| $new,
                )
            };
        }
        match (self.adder(), self.a, self.d) {
            (Some(adder), ..) => match self.passes() {
                Passes::One => each_strip!(|sums, row| adder.add(sums, row.terms())),
                Passes::OfHalves => each_strip!(|sums, row| adder.add(adder.add(sums, row.half(0)), row.half(1))),
                Passes::OfPairs => each_strip!(|sums, row| {
                    add_singles(sums, adder.add(adder.add([0.0; STRIP], row.pairs(0)), row.pairs(1)))
                }),
            },
            (None, _, MatrixElement::Float(Float::F64)) => {
                each_strip!(|sums, row| sum_doubles(sums, row.terms(), self.rounding))
            }
            // `mma.m8n8k4` on `f16` is ordinary arithmetic in `f32`. Starting from -0 is starting from the first term.
            (None, _, MatrixElement::Float(Float::F16)) => each_strip!(|sums, row| {
                add_singles(add_singles(sums, sum_singles(-0.0, row.pairs(0))), sum_singles(-0.0, row.pairs(1)))
            }),
            (None, _, MatrixElement::Float(_)) => {
                each_strip!(|sums, row| add_singles(sums, sum_singles(0.0, row.terms())))
            }
            (None, MatrixElement::B1, _) => each_strip!(|sums, row| chain(sums, row.terms(), |a, b, sum| {
                let a = a as i32;
                let b = b as i32;
                sum + f64::from(if self.bit_product == BitProduct::And { a & b } else { a ^ b }.count_ones())
            })),
            (None, ..) => each_strip!(|sums, row| chain(sums, row.terms(), |a, b, sum| a * b + sum)),
        }
    }
}

#[inline(always)]
fn add_singles(x: StripSums, y: StripSums) -> StripSums {
    each(|i| (x[i] as f32 + y[i] as f32).into())
}

/// The products must be exact in `f32`.
#[inline(always)]
fn sum_singles<'a>(start: f64, terms: impl DotTerms<'a>) -> StripSums {
    chain([start; STRIP], terms, |a, b, sum| ((a * b) as f32 + sum as f32).into())
}

/// A chain of fused multiply-adds.
#[inline(always)]
fn sum_doubles<'a>(sums: StripSums, terms: impl DotTerms<'a>, rounding: Rounding) -> StripSums {
    if rounding == Rounding::Nearest {
        let results = chain(sums, terms.clone(), f64::mul_add);
        if !results.iter().any(|sum| sum.is_nan()) {
            return results;
        }
    }
    chain(sums, terms, |a, b, sum| fused_double(a, b, sum, rounding))
}

/// Of several NaNs, that of `B` prevails, and then that of the sum.
fn fused_double(a: f64, b: f64, sum: f64, rounding: Rounding) -> f64 {
    const QUIET: u64 = 1 << 51;
    f64::from_bits(match [b, sum, a].into_iter().find(|operand| operand.is_nan()) {
        Some(nan) => nan.to_bits() | QUIET,
        None => Arith::Fma(FloatMode { rounding, ..FloatMode::F64 }).eval([a, b, sum].map(f64::to_bits)),
    })
}

#[inline(always)]
fn chain<'a>(mut sums: StripSums, terms: impl DotTerms<'a>, step: impl Fn(f64, f64, f64) -> f64) -> StripSums {
    for (a, b) in terms {
        for (sum, &b) in sums.iter_mut().zip(b) {
            *sum = step(a, b, *sum);
        }
    }
    sums
}

#[inline(always)]
fn each(value: impl Fn(usize) -> f64) -> StripSums {
    let mut strip = StripSums::default();
    for (index, element) in strip.iter_mut().enumerate() {
        *element = value(index);
    }
    strip
}

/// Two to the power of a number's exponent, which is `least` if it is subnormal. A zero aligns nothing, and has zero.
#[inline(always)]
fn weight(number: f64, least: f64) -> f64 {
    lesser(greater(binade(number), least), binade(number) * power_of_two(FAR))
}

/// The number without its sign and its fraction.
#[inline(always)]
fn binade(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & f64::INFINITY.to_bits())
}

/// `y` if either is NaN. That makes it one instruction, which `max` is not.
#[inline(always)]
fn greater(x: f64, y: f64) -> f64 {
    if x > y { x } else { y }
}

#[inline(always)]
fn lesser(x: f64, y: f64) -> f64 {
    if x < y { x } else { y }
}

#[inline(always)]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[inline(always)]
pub(super) fn sum_to_f16(sum: f64) -> u32 {
    half::to_f16(half::to_odd(sum, 0.0))
}
