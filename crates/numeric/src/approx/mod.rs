//! The approximate instructions, bit for bit as an H100 computes them.
//!
//! A GPU's special function `unit` has an `interpolator` with tables of `coefficients`. It knows no subnormal numbers.
//! Without `.ftz` NVIDIA's assembler scales them round it, and so does [`ApproximateFunction::of_any`].
//!
//! All is written in the operations of a [`Real`] alone, from bits to bits and without branches.

mod bits;
mod coefficients;
mod doubles;
mod interpolator;
mod unit;

use self::bits::*;
pub(crate) use self::doubles::on_upper_word;
pub use self::doubles::{coarse_rcp, coarse_rsqrt};
use crate::{ApproximateFunction, Real, Word, single};

/// Two to the power of anything below minus this is subnormal.
const EX2_LIMIT: i32 = 126f32.to_bits() as i32;

impl ApproximateFunction {
    pub fn of(self, x: f32, ftz: bool) -> f32 {
        f32::of_bits(self.of_any::<f32>(x.bits(), ftz, |x| self.of_ordinary::<f32>(x)))
    }

    /// Whether [`ApproximateFunction::of_ordinary`] alone gives the result.
    #[inline(always)]
    pub fn is_ordinary<W: Word>(self, x: W) -> W::Test {
        match self {
            Self::Rcp => magnitude(x).is_within(LEAST_NORMAL, power(126) + 1),
            Self::Rsqrt | Self::Sqrt | Self::Lg2 => x.is_within(LEAST_NORMAL, INFINITY),
            Self::Ex2 => magnitude(x).is_less(x.word(EX2_LIMIT)),
            Self::Sin | Self::Cos => magnitude(x).is_less(x.word(INFINITY)),
            Self::Tanh => magnitude(x).is_less(x.word(INFINITY + 1)),
        }
    }

    #[inline(always)]
    pub fn of_ordinary<R: Real>(self, x: R::Word) -> R::Word {
        match self {
            Self::Rcp => unit::reciprocal(x),
            Self::Rsqrt => unit::reciprocal_root(x),
            Self::Sqrt => unit::root(x),
            Self::Ex2 => unit::exponential::<R>(x),
            Self::Lg2 => unit::logarithm::<R>(x),
            Self::Sin => unit::turned_sine::<R>(x, 0, x),
            Self::Cos => unit::turned_sine::<R>(x, 1, x.word(0)),
            Self::Tanh => unit::tanh::<R>(x),
        }
    }

    /// The caller supplies [`ApproximateFunction::of_ordinary`], so that it can share that code. A NaN comes out canonical.
    #[inline(always)]
    pub fn of_any<R: Real>(self, x: R::Word, ftz: bool, of_ordinary: impl FnOnce(R::Word) -> R::Word) -> R::Word {
        let operand = match self {
            Self::Rsqrt | Self::Sqrt | Self::Lg2 if !ftz => R::Word::choose(is_tiny(x), scaled::<R>(x, 24), x),
            Self::Ex2 if !ftz => R::Word::choose(underflows(x), scaled::<R>(x, -1), x),
            _ => x,
        };
        let result = of_ordinary(operand);
        let sign = x & x.word(SIGN);
        let zero = x.word(0);
        let infinity = x.word(INFINITY);
        let other = match self {
            Self::Rcp => overruled(sign, [(is_tiny(x), sign | infinity)]),
            Self::Rsqrt => at_the_ends(x, operand, [sign | infinity, result + x.word(12 * BINADE), zero]),
            Self::Sqrt => at_the_ends(x, operand, [sign, result - x.word(12 * BINADE), infinity]),
            Self::Lg2 => {
                let of_subnormal = R::of_bits(result) - R::of_bits(x).number(24.0);
                at_the_ends(x, operand, [x.word(SIGN | INFINITY), of_subnormal.bits(), infinity])
            }
            Self::Ex2 => {
                let root = R::of_bits(R::Word::choose(underflows(operand), zero, result));
                let overflows = x.word(power(7) - 1).is_less(x);
                overruled(result, [(underflows(x), (root * root).bits()), (overflows, infinity)])
            }
            Self::Sin | Self::Cos | Self::Tanh => x.word(NAN),
        };
        overruled(other, [(is_nan(x), x.word(NAN)), (self.is_ordinary(x), result)])
    }

    /// NVIDIA's assembler computes the function of a constant itself, and rounds it to nearest.
    pub(crate) fn of_constant(self, x: f32, ftz: bool) -> f32 {
        let flush = |x| if ftz || self == Self::Sin { single::flush(x) } else { x };
        let wide = f64::from(flush(x));
        let exact = match self {
            Self::Rcp => 1.0 / wide,
            Self::Rsqrt => 1.0 / wide.sqrt(),
            Self::Sqrt => wide.sqrt(),
            Self::Ex2 => libm::exp2(wide),
            Self::Lg2 => libm::log2(wide),
            Self::Sin => libm::sin(wide),
            Self::Cos => libm::cos(wide),
            Self::Tanh => return self.of(x, ftz),
        };
        single::canonical(flush(exact as f32))
    }
}

#[inline(always)]
fn scaled<R: Real>(x: R::Word, exponent: i32) -> R::Word {
    (R::of_bits(x) * R::of_bits(x.word(power(exponent)))).bits()
}

#[inline(always)]
fn underflows<W: Word>(exponent: W) -> W::Test {
    exponent.is_within((SIGN | EX2_LIMIT) + 1, 0)
}

/// A function of positive numbers, for an `x` that is not a normal one. The unit was given `operand`.
#[inline(always)]
fn at_the_ends<W: Word>(x: W, operand: W, [of_zero, of_subnormal, of_infinity]: [W; 3]) -> W {
    let subnormal = (x.is_within(1, LEAST_NORMAL), of_subnormal);
    overruled(x.word(NAN), [subnormal, (is_tiny(operand), of_zero), (x.equals(x.word(INFINITY)), of_infinity)])
}
