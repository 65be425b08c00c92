//! The functions of ordinary numbers. Each reduces its operand to a position, asks the interpolator for the sum there,
//! puts the line back and truncates. For the first four that line is the well-known estimate which is linear in a
//! float's bits, so it takes care of the exponent too.

use std::f32::consts::FRAC_1_PI;

use super::bits::*;
use super::coefficients;
use super::interpolator::{Interpolator, LOW_BITS, WideSum};
use crate::{LookupTable, Real, Word};

static RCP: Interpolator = Interpolator::new("rcp", coefficients::RCP, -1);
static RSQRT: Interpolator = Interpolator::new("rsqrt", coefficients::RSQRT, -1);
static SQRT: Interpolator = Interpolator::new("sqrt", coefficients::SQRT, 2);
static EX2: Interpolator = Interpolator::new("ex2", coefficients::EX2, 1);
static LG2: Interpolator = Interpolator::new("lg2", coefficients::LG2, 1);
static SIN: Interpolator = Interpolator::new("sin", coefficients::SIN, 0);
static TANH: Interpolator = Interpolator::new("tanh", coefficients::TANH, 1);

/// A positive sum as a float, rounded towards zero. Its high part counts in `unit`s, and each part must fit a float.
#[inline(always)]
fn truncated<R: Real>(sum: WideSum<R::Word>, unit: R) -> R::Word {
    let high = R::of_integer(sum.high) * unit;
    let low = R::of_integer(sum.low);
    let low_unit = unit * unit.number(1.0 / (1 << LOW_BITS) as f32);
    let nearest = low.times_plus(low_unit, high);
    let error = low.times_plus(low_unit, high - nearest);
    nearest.bits() + (error.bits() >> 31)
}

#[inline(always)]
pub fn reciprocal<W: Word>(x: W) -> W {
    (RCP.at(x << 1).high >> 1) + x.word(2 * ONE - 2 * BINADE) - x
}

#[inline(always)]
pub fn reciprocal_root<W: Word>(x: W) -> W {
    let position = x - x.word(ONE);
    let interpolated = ((RSQRT.at(position).high - position) >> 1) + x.word(ONE - 2 * BINADE);
    // The table falls one place short at the powers of 4.
    interpolated - x.minus_one_if((position << 8).equals(x.word(0)))
}

#[inline(always)]
pub fn root<W: Word>(x: W) -> W {
    let position = x - x.word(ONE);
    (((SQRT.at(position).high >> 1) + position) >> 1) + x.word(ONE - BINADE)
}

#[inline(always)]
pub fn exponential<R: Real>(x: R::Word) -> R::Word {
    let negated = (R::of_bits(x) * R::of_bits(x.word(SIGN | power(23)))).to_integer();
    // The unit inverts a negative number that has a fraction, which is one short of negating it.
    let is_inverted = negated.word(0).is_less(negated & negated.word(SIGN | (BINADE - 1)));
    let position = negated.minus_one_if(is_inverted) - negated;
    EX2.at(position).high + position + position.word(ONE - BINADE)
}

#[inline(always)]
pub fn logarithm<R: Real>(x: R::Word) -> R::Word {
    const SPILL: i32 = 0x7f;
    let sum = LG2.at(x);
    let high = sum.high + x - x.word(ONE);
    // The unit negates by inverting, and drops the last two bits.
    let negative = high >> 31;
    let high = high ^ negative;
    let low = (sum.low ^ negative) & x.word((1 << LOW_BITS) - 4);
    let size = WideSum { high: high & x.word(!SPILL), low: ((high & x.word(SPILL)) << LOW_BITS) | low };
    let result = truncated(size, R::of_bits(x.word(power(-23)))) | (negative << 31);
    R::Word::choose(x.equals(x.word(ONE)), x.word(0), result)
}

/// The sine of the magnitude of `x` plus `quarters` quarter turns, times the `sign`.
#[inline(always)]
pub fn turned_sine<R: Real>(x: R::Word, quarters: i32, sign: R::Word) -> R::Word {
    let radians = R::of_bits(magnitude(x));
    // The assembler puts a product before the unit, which is rounded towards zero.
    let factor = radians.number(FRAC_1_PI / 2.0);
    let nearest = (radians * factor).bits();
    let error = radians.times_plus(factor, R::of_bits(nearest ^ x.word(SIGN)));
    let turns = R::of_bits(nearest + (error.bits() >> 31));
    let phase = ((turns - turns.floor()) * turns.number(4.0 * BINADE as f32)).to_integer() + x.word(quarters * BINADE);
    let backwards = (phase << 8) >> 31;
    let size = truncated(SIN.at(phase ^ backwards), R::of_bits(x.word(power(-22))));
    size | ((sign ^ (phase << 7)) & x.word(SIGN))
}

/// For each binade of `tanh` from 2^-8 up: the bits that choose a segment, and the bits of the sum's fraction.
const TANH_BINADES: [(i32, i32); 11] =
    [(0, 40), (0, 39), (0, 38), (1, 38), (1, 37), (2, 38), (2, 37), (2, 36), (3, 37), (4, 39), (3, 37)];
const TANH_LEAST: i32 = -8;

/// For each exponent: the factor that makes a position of a number, and a word whose exponent is the unit of the sum
/// and whose fraction moves the position to the binade's rows.
static TANH_SCALES: LookupTable = {
    let mut entries = [[0; 2]; 256];
    let mut first_row = 0;
    let mut binade = 0;
    while binade < TANH_BINADES.len() {
        let (segment_bits, fraction_bits) = TANH_BINADES[binade];
        let exponent = TANH_LEAST + binade as i32;
        let distance = ((first_row - (1 << segment_bits)) << 17) & (BINADE - 1);
        entries[(exponent + 127) as usize] =
            [power(17 + segment_bits - exponent), power(LOW_BITS as i32 - fraction_bits) | distance];
        first_row += 1 << segment_bits;
        binade += 1;
    }
    LookupTable { name: "tanh.scales", entries }
};

#[inline(always)]
pub fn tanh<R: Real>(x: R::Word) -> R::Word {
    let size = magnitude(x);
    let [factor, placement] = R::Word::look_up(&TANH_SCALES, (size >> 7).index());
    let position = ((R::of_bits(size) * R::of_bits(factor)).to_integer() + placement) & x.word(BINADE - 1);
    let sum = TANH.at(position);
    let result = truncated(WideSum { high: sum.high + position, ..sum }, R::of_bits(placement & x.word(INFINITY)));
    let is_small = size.is_less(x.word(power(TANH_LEAST)));
    let is_large = x.word(power(TANH_LEAST + TANH_BINADES.len() as i32) - 1).is_less(size);
    overruled(result, [(is_small, size), (is_large, x.word(ONE))]) | (x & x.word(SIGN))
}
