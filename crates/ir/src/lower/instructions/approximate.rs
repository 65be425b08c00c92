//! Division, roots and the approximate functions. Where a GPU has no one instruction for them, they are made of what
//! NVIDIA's assembler makes them of.

use numeric::{ApproximateFunction, Float, FloatMode, FloatRelation, Int, Relation, Rounding, double};
use ptx::Type::*;

use super::elementwise;
use super::float::{FULL_SIZE, convert, format, is_nan, take_mode};
use crate::Arith;
use crate::lower::code::FunctionEmitter;
use crate::lower::{Expr, LowerResult, Lowering};

fn single(number: f32) -> u32 {
    number.to_bits()
}

fn magnitude_is(value: Expr, format: Float, relation: Relation, bound: f64) -> Expr {
    let compare = Arith::FCompare { relation: FloatRelation::Ordered(relation), format, ftz: false };
    value.unary(Arith::FAbs(FloatMode::nearest(format))).binary(compare, format.encode(bound))
}

pub fn divide(l: &mut Lowering) -> LowerResult {
    let kind = l.form.any_of(&["approx", "full"]);
    let (ty, mode) = take_mode(l, if kind.is_some() { &[F32] } else { FULL_SIZE })?;
    elementwise(l, ty, |[a, b]| match kind {
        Some(kind) => quick_quotient(a, b, mode, kind == "full"),
        None => a.binary(Arith::FDiv(mode), b),
    })
}

/// The product of `a` and the approximate reciprocal of `b`. That takes and gives no subnormal numbers, so both are
/// scaled up if `b` is one, and with `full_range` down if its reciprocal is.
fn quick_quotient<'a>(a: Expr<'a>, b: Expr<'a>, mode: FloatMode, full_range: bool) -> Expr<'a> {
    let least = f64::from(f32::MIN_POSITIVE);
    let is_tiny = magnitude_is(b, Float::F32, Relation::Lt, least);
    let is_huge = magnitude_is(b, Float::F32, Relation::Gt, 1.0 / least);
    let [up, down] = [(1 << 24) as f32, 0.25].map(|scale| b.like(single(scale)));
    let scaled = |test: Expr<'a>, scale| [a, b].map(|x| test.select(x.binary(Arith::FMul(mode), scale), x));
    let [a, b] = match (mode.ftz, full_range) {
        (true, false) => [a, b],
        (true, true) => scaled(is_huge, down),
        (false, false) => scaled(is_tiny, up),
        (false, true) => scaled(is_tiny | is_huge, is_tiny.select(up, down)),
    };
    a.binary(Arith::FMul(mode), b.unary(Arith::Approx { function: ApproximateFunction::Rcp, ftz: true })).unrounded()
}

pub fn square_root(l: &mut Lowering) -> LowerResult {
    let is_approximate = l.form.flag("approx");
    let (ty, mode) = take_mode(l, if is_approximate { &[F32] } else { FULL_SIZE })?;
    let op = if is_approximate {
        Arith::Approx { function: ApproximateFunction::Sqrt, ftz: mode.ftz }
    } else {
        Arith::Sqrt(mode)
    };
    elementwise(l, ty, |[a]| a.unary(op))
}

pub fn reciprocal(l: &mut Lowering) -> LowerResult {
    let is_approximate = l.form.flag("approx");
    let (ty, mode) = take_mode(l, FULL_SIZE)?;
    let is_coarse = ty == F64 && is_approximate && l.form.flag("ftz");
    elementwise(l, ty, |[a]| match ty {
        F32 if is_approximate && mode.ftz => a.unary(Arith::Approx { function: ApproximateFunction::Rcp, ftz: true }),
        F32 if is_approximate => quick_quotient(a.like(single(1.0)), a, mode, true),
        _ if is_coarse => a.unary(Arith::CoarseRcp),
        _ => a.like(mode.format.encode(1.0)).binary(Arith::FDiv(mode), a),
    })
}

pub fn reciprocal_root(l: &mut Lowering) -> LowerResult {
    l.form.flag("approx");
    let ty = l.form.ty(FULL_SIZE)?;
    let ftz = l.form.flag("ftz");
    let code = l.code;
    elementwise(l, ty, |[a]| match ty {
        F32 => a.unary(Arith::Approx { function: ApproximateFunction::Rsqrt, ftz }),
        _ if ftz => a.unary(Arith::CoarseRsqrt),
        _ => refined_reciprocal_root(code, a),
    })
}

/// One step of third order from the coarse result.
fn refined_reciprocal_root<'a>(code: &'a FunctionEmitter, a: Expr<'a>) -> Expr<'a> {
    let number = |value: f64| a.like(value.to_bits());
    let times = |a: Expr<'a>, b: Expr<'a>| a.binary(Arith::FMul(FloatMode::F64), b);
    let times_plus = |a, b, c| code.arith(Arith::Fma(FloatMode::F64), &[a, b, c]);

    let is_subnormal = magnitude_is(a, Float::F64, Relation::Lt, f64::MIN_POSITIVE);
    let normal = is_subnormal.select(times(a, number((1u64 << 54) as f64)), a);
    let coarse = normal.unary(Arith::CoarseRsqrt);
    let error = times_plus(normal, times(coarse, coarse).unary(Arith::FNeg(FloatMode::F64)), number(1.0));
    let refined = times_plus(times_plus(error, number(0.375), number(0.5)), times(coarse, error), coarse);
    let of_positive = is_subnormal.select(refined + (27u64 << 52), refined);

    // The coarse result is right for zeros and infinity. Otherwise the NaN is that of an exact root.
    let of_number = is_nan(coarse, Float::F64).select(number(double::NAN), coarse);
    let of_others = is_nan(a, Float::F64).select(a | double::QUIET, of_number);
    (a - 1).below(f64::MAX.to_bits()).select(of_positive, of_others)
}

/// `sin`, `cos`, `lg2`, `ex2` and `tanh`.
pub fn function(l: &mut Lowering) -> LowerResult {
    let function = match l.form.opcode {
        "sin" => ApproximateFunction::Sin,
        "cos" => ApproximateFunction::Cos,
        "lg2" => ApproximateFunction::Lg2,
        "ex2" => ApproximateFunction::Ex2,
        _ => ApproximateFunction::Tanh,
    };
    l.form.flag("approx");
    let has_halves = matches!(function, ApproximateFunction::Ex2 | ApproximateFunction::Tanh);
    let ty = l.form.ty(if has_halves { &[F32, F16, F16x2, Bf16, Bf16x2] } else { &[F32] })?;
    let op = Arith::Approx { function, ftz: l.form.flag("ftz") };
    elementwise(l, ty, |[a]| truncate(convert(a, format(ty), Float::F32).unary(op), format(ty)))
}

/// Cuts a float short, as the unit does with its result for a half. What is too large becomes infinite.
fn truncate(value: Expr, to: Float) -> Expr {
    match to {
        Float::BF16 => (value >> 16).within(16),
        Float::F16 => {
            let is_subnormal = value.below(single(1.0 / (1 << 14) as f32));
            let least_places = value.binary(Arith::FMul(FloatMode::F32), single((1 << 24) as f32));
            let count =
                Arith::FloatToInt { from: FloatMode { rounding: Rounding::Zero, ..FloatMode::F32 }, to: Int::S32 };
            is_subnormal.select(least_places.unary(count), convert(value & !0x1fff, Float::F32, to)).within(16)
        }
        _ => value,
    }
}
