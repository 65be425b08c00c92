//! `f16` and `bf16` by way of `f32`, rounding to nearest and without branches. A half sits in the low bits of a `u32`.
//!
//! `f32` has more than twice the digits of either, so a sum or a product may be rounded first to `f32` and then to the
//! half. A fused multiply-add may not: it goes through [`fma_to_odd`].

const NAN: u32 = 0x7fff;
const F16_INFINITY: u32 = 0x7c00;
/// The digits that `f32` has and `f16` lacks.
const EXTRA_DIGITS: u32 = 13;
/// The difference between the exponent biases, in the place of `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal `f16`.
const LEAST_NORMAL: f32 = 1.0 / 16384.0;
/// The last place of this `f32` is worth the least subnormal `f16`, so the host's adder does the shifting and rounding.
const SUBNORMAL_ALIGN: f32 = 0.5;

/// Drops the low bits, rounding to nearest with ties to even.
#[inline(always)]
fn shift_to_nearest(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1).wrapping_add((bits >> dropped) & 1) >> dropped
}

/// Exact. A NaN is not yet canonical.
#[inline(always)]
pub fn from_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let subnormal = (f32::from_bits(SUBNORMAL_ALIGN.to_bits() | magnitude) - SUBNORMAL_ALIGN).to_bits();
    let normal = (magnitude << EXTRA_DIGITS) + if magnitude >= F16_INFINITY { 2 * REBIAS } else { REBIAS };
    f32::from_bits((bits & 0x8000) << 16 | if magnitude < 0x400 { subnormal } else { normal })
}

#[inline(always)]
pub fn to_f16(x: f32) -> u32 {
    let subnormal = (x.abs() + SUBNORMAL_ALIGN).to_bits().wrapping_sub(SUBNORMAL_ALIGN.to_bits());
    let normal = shift_to_nearest(x.abs().to_bits().wrapping_sub(REBIAS), EXTRA_DIGITS).min(F16_INFINITY);
    let magnitude = if x.abs() < LEAST_NORMAL { subnormal } else { normal };
    if x.is_nan() { NAN } else { (x.to_bits() >> 16) & 0x8000 | magnitude }
}

/// Exact. A NaN is not yet canonical.
#[inline(always)]
pub fn from_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub fn to_bf16(x: f32) -> u32 {
    if x.is_nan() { NAN } else { shift_to_nearest(x.to_bits(), 16) }
}

/// `a * b + c`, cut towards zero and made odd if it is inexact. That keeps what a second rounding needs to know.
#[inline(always)]
pub fn fma_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let (sum, lost) = crate::native::two_sum(f64::from(a) * f64::from(b), c.into());
    to_odd(sum, lost)
}

/// The same of `sum + lost`, where `lost` lies below the last place of `sum`.
#[inline(always)]
pub(crate) fn to_odd(sum: f64, lost: f64) -> f32 {
    let nearest = sum as f32;
    let residue = ((sum - f64::from(nearest)) + lost) * 1f64.copysign(sum);
    let overshot = residue < 0.0;
    let fell_short = residue > 0.0;
    f32::from_bits(nearest.to_bits().wrapping_sub(u32::from(overshot)) | u32::from(overshot | fell_short))
}
