//! The approximate instructions, each defined in the operations of a [`Real`] alone, without branches.
//!
//! A GPU's tables are unpublished, so these are not its bits: they keep within the error bounds of the PTX manual and
//! give its special values. Results are not yet canonical. For `.ftz`, flush the operands and the result.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};
use std::f64::consts::{FRAC_PI_2, LN_2};

use crate::{Function, Real, double, single};

/// Adding this rounds a small number to a whole one, and leaves that in the low bits of the sum.
const ALIGN: f32 = (3 << 22) as f32;

/// `COUNT` terms of the series of exp(scale * x), starting at the power `first`. With `step` 2 they are every other
/// term with alternating signs, which makes the sine and the cosine.
const fn taylor<const COUNT: usize>(scale: f64, first: usize, step: usize) -> [f32; COUNT] {
    let mut coefficients = [0.0; COUNT];
    let (mut term, mut power, mut index) = (1.0, 0, 0);
    while index < COUNT {
        if power == first + index * step {
            coefficients[index] = if step == 2 && index % 2 == 1 { -term } else { term } as f32;
            index += 1;
        }
        power += 1;
        term *= scale / power as f64;
    }
    coefficients
}

/// 2^x for |x| <= 1/2. Every series starts with its lowest power.
const EX2_SERIES: [f32; 8] = taylor(LN_2, 0, 1);
/// sin(x) / x, in powers of x², for |x| <= π/4.
const SIN_SERIES: [f32; 5] = taylor(1.0, 1, 2);
/// cos(x), in powers of x², for |x| <= π/4.
const COS_SERIES: [f32; 5] = taylor(1.0, 0, 2);
/// log2((1 + s) / (1 - s)) / s, in powers of s².
const LG2_SERIES: [f32; 5] =
    [2.0 * LOG2_E, 2.0 / 3.0 * LOG2_E, 2.0 / 5.0 * LOG2_E, 2.0 / 7.0 * LOG2_E, 2.0 / 9.0 * LOG2_E];
/// tanh(x) / x, in powers of x², for |x| <= 1/4.
const TANH_SERIES: [f32; 5] = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];

/// π/2 as a sum of two. Both are positive, so that reducing -0 keeps its sign.
const QUARTER_TURN: [f32; 2] = {
    let high = (FRAC_PI_2 as f32).next_down();
    [high, (FRAC_PI_2 - high as f64) as f32]
};

/// Multiplying by this makes every subnormal number normal.
const NORMALISE: f32 = (1 << 24) as f32;

#[inline(always)]
fn horner<R: Real, const COUNT: usize>(x: R, series: [f32; COUNT]) -> R {
    let mut sum = x.number(series[COUNT - 1]);
    for index in (0..COUNT - 1).rev() {
        sum = sum.times_plus(x, x.number(series[index]));
    }
    sum
}

#[inline(always)]
fn times_power_of_two<R: Real>(x: R, exponent: R::Word) -> R {
    x * R::of_bits((exponent + x.word(127)) << 23)
}

#[inline(always)]
fn is_tiny<R: Real>(x: R) -> R::Test {
    x.magnitude().is_below(x.number(f32::MIN_POSITIVE))
}

#[inline(always)]
pub fn rcp<R: Real>(x: R) -> R {
    x.number(1.0) / x
}

#[inline(always)]
pub fn rsqrt<R: Real>(x: R) -> R {
    rcp(x.root())
}

/// `a * (1 / b)`, where the reciprocal of anything above 2^126 is zero.
#[inline(always)]
pub fn div<R: Real>(a: R, b: R) -> R {
    let scale = R::choose(is_tiny(b), b.number(NORMALISE), b.number(1.0));
    let reciprocal = rcp(b * scale);
    (a * scale) * R::choose(is_tiny(reciprocal), R::of_bits(reciprocal.sign()), reciprocal)
}

#[inline(always)]
pub fn ex2<R: Real>(x: R) -> R {
    let x = x.within(-152.0, 129.0);
    let align = x.number(ALIGN);
    let aligned = x + align;
    let whole = aligned.bits() - align.bits();
    // Two factors, since one could not reach the subnormal numbers or infinity.
    let half = whole >> 1;
    times_power_of_two(times_power_of_two(horner(x - (aligned - align), EX2_SERIES), half), whole - half)
}

#[inline(always)]
pub fn lg2<R: Real>(x: R) -> R {
    let [zero, one] = [x.number(0.0), x.number(1.0)];
    let normal = R::choose(is_tiny(x), x * x.number(NORMALISE), x);
    let bias = R::choose(is_tiny(x), x.number(24.0), zero);
    // normal = 2^exponent * near_one, with near_one in [√½, √2).
    let exponent = (normal.bits() - x.word(FRAC_1_SQRT_2.to_bits())) >> 23;
    let near_one = R::of_bits(normal.bits() - (exponent << 23));
    let s = (near_one - one) / (near_one + one);
    let logarithm = s.times_plus(horner(s * s, LG2_SERIES), R::of_integer(exponent) - bias);
    let of_positive = R::choose(x.equals(x.number(f32::INFINITY)), x, logarithm);
    let of_others = R::choose(x.equals(zero), x.number(f32::NEG_INFINITY), x.number(single::NAN));
    R::choose(zero.is_below(x), of_positive, of_others)
}

/// The sine of `x` plus `quarters` quarter turns.
#[inline(always)]
fn turned_sine<R: Real>(x: R, quarters: u32) -> R {
    let aligned = x.times_plus(x.number(FRAC_2_PI), x.number(ALIGN));
    let turns = aligned - x.number(ALIGN);
    let roughly = turns.times_plus(x.number(-QUARTER_TURN[0]), x);
    // The clamp keeps the result within [-1, 1] where x is too large to reduce.
    let rest = turns.times_plus(x.number(-QUARTER_TURN[1]), roughly).within(-1.0, 1.0);
    let quadrant = aligned.bits() + x.word(quarters);
    let sine = rest * horner(rest * rest, SIN_SERIES);
    let cosine = horner(rest * rest, COS_SERIES);
    let unsigned = R::choose(R::is_zero(quadrant & x.word(1)), sine, cosine);
    R::of_bits(unsigned.bits() ^ ((quadrant & x.word(2)) << 30))
}

#[inline(always)]
pub fn sin<R: Real>(x: R) -> R {
    turned_sine(x, 0)
}

#[inline(always)]
pub fn cos<R: Real>(x: R) -> R {
    turned_sine(x, 1)
}

#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    let one = x.number(1.0);
    let near_zero = x * horner(x * x, TANH_SERIES);
    let unsigned = one - x.number(2.0) / (ex2(x.magnitude() * x.number(2.0 * LOG2_E)) + one);
    R::choose(x.magnitude().is_below(x.number(0.25)), near_zero, R::of_bits(unsigned.bits() ^ x.sign()))
}

impl Function {
    #[inline(always)]
    pub fn of<R: Real>(self, x: R) -> R {
        match self {
            Self::Rcp => rcp(x),
            Self::Rsqrt => rsqrt(x),
            Self::Ex2 => ex2(x),
            Self::Lg2 => lg2(x),
            Self::Sin => sin(x),
            Self::Cos => cos(x),
            Self::Tanh => tanh(x),
        }
    }
}

/// Applies `function` to the high word of `x` alone, and rounds the result to a high word.
#[inline(always)]
fn coarse(x: f64, function: impl Fn(f64) -> f64) -> f64 {
    const HIGH_WORD: u64 = !0 << 32;
    let result = double::flush(function(double::flush(f64::from_bits(x.to_bits() & HIGH_WORD))));
    let bits = if result.is_nan() { double::NAN.to_bits() } else { result.to_bits() + (1 << 31) };
    f64::from_bits(bits & HIGH_WORD)
}

/// `rcp.approx.ftz.f64`, complete with its flushing and its own canonical NaN.
#[inline(always)]
pub(crate) fn coarse_rcp(x: f64) -> f64 {
    coarse(x, |x| 1.0 / x)
}

/// `rsqrt.approx.ftz.f64`, complete with its flushing and its own canonical NaN.
#[inline(always)]
pub(crate) fn coarse_rsqrt(x: f64) -> f64 {
    coarse(x, |x| 1.0 / x.sqrt())
}
