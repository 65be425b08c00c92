//! Arithmetic. Common operations get vector code; the rest call [`Arith::eval`] for each lane, which defines them all.

use std::convert::identity;

use ir::{Arith, Stride};
use numeric::{Float, FloatMode, FloatRelation, Int, Relation, Rounding, Type};
use numeric::{double, half, lane, single};

use super::lanewise::Lanewise;
use super::simd::simd_step;
use crate::interpreter::step::Step;

pub fn arith(op: Arith, slots: Lanewise) -> Step {
    let vectorised = integer(op, slots).or_else(|| comparison(op, slots)).or_else(|| float(op, slots));
    #[cfg(target_arch = "x86_64")]
    let vectorised = vectorised.or_else(|| super::approximate::approximate(op, slots));
    vectorised.or_else(|| conversion(op, slots)).unwrap_or_else(|| lane_by_lane(op, slots))
}

pub fn index(stride: Stride, slots: Lanewise) -> Step {
    let Stride { signed, bytes } = stride;
    match (signed, i32::try_from(bytes)) {
        (false, _) => slots.binary(move |base: u64, index: u32| base.wrapping_add(u64::from(index) * u64::from(bytes))),
        (true, Ok(bytes)) => {
            slots.binary(move |base: i64, index: i32| base.wrapping_add(i64::from(index) * i64::from(bytes)))
        }
        (true, Err(_)) => slots.binary(move |base: u64, index: u32| base.wrapping_add(stride.distance(index))),
    }
}

fn lane_by_lane(op: Arith, Lanewise { result, operands }: Lanewise) -> Step {
    simd_step!(|machine| {
        let lanes = machine.active.into_iter().take(if result.is_uniform() { 1 } else { usize::MAX });
        for lane in lanes {
            let [a, b, c] = operands;
            let read = |slot| machine.registers.get(slot).lane(lane);
            let value = op.eval([read(a), read(b), read(c)]);
            machine.registers.set_lane(result, lane, value);
        }
        Ok(())
    })
}

fn integer(op: Arith, slots: Lanewise) -> Option<Step> {
    use {Arith::*, Int::*, Type::*};
    Some(match op {
        And(Pred) => slots.masks(|[a, b, _]| a & b),
        Or(Pred) => slots.masks(|[a, b, _]| a | b),
        Xor(Pred) => slots.masks(|[a, b, _]| a ^ b),
        Select(Pred) => slots.masks(|[a, b, c]| a & b | !a & c),

        Add(B32) => slots.binary(u32::wrapping_add),
        Sub(B32) => slots.binary(u32::wrapping_sub),
        Mul(B32) => slots.binary(u32::wrapping_mul),
        And(B32) => slots.binary(|a: u32, b: u32| a & b),
        Or(B32) => slots.binary(|a: u32, b: u32| a | b),
        Xor(B32) => slots.binary(|a: u32, b: u32| a ^ b),
        Shl(B32) => slots.binary(lane::shl32),
        Shr(U32) => slots.binary(lane::shr_u32),
        Shr(S32) => slots.binary(lane::shr_s32),
        MulHigh(U32) => slots.binary(lane::mul_high_u32),
        MulHigh(S32) => slots.binary(lane::mul_high_s32),
        Div(U32) => slots.binary(divide_unsigned),
        Div(S32) => slots.binary(divide_signed),
        Rem(U32) => slots.binary(|a: u32, b: u32| remainder(a, b, divide_unsigned(a, b))),
        Rem(S32) => slots.binary(|a: i32, b: i32| remainder(a as u32, b as u32, divide_signed(a, b) as u32)),
        Min(U32) => slots.binary(u32::min),
        Min(S32) => slots.binary(i32::min),
        Max(U32) => slots.binary(u32::max),
        Max(S32) => slots.binary(i32::max),
        Select(B32) => slots.ternary(choose::<u32>),
        PopCount(B32) => slots.unary(u32::count_ones),
        LeadingZeros(B32) => slots.unary(u32::leading_zeros),
        Permute => slots.ternary(lane::permute),
        FunnelLeft => slots.ternary(lane::funnel_left),
        FunnelRight => slots.ternary(lane::funnel_right),

        Add(B64) => slots.binary(u64::wrapping_add),
        Sub(B64) => slots.binary(u64::wrapping_sub),
        Mul(B64) => slots.binary(u64::wrapping_mul),
        And(B64) => slots.binary(|a: u64, b: u64| a & b),
        Or(B64) => slots.binary(|a: u64, b: u64| a | b),
        Xor(B64) => slots.binary(|a: u64, b: u64| a ^ b),
        Shl(B64) => slots.binary(lane::shl64),
        Shr(U64) => slots.binary(lane::shr_u64),
        Shr(S64) => slots.binary(lane::shr_s64),
        Select(B64) => slots.ternary(choose::<u64>),

        SignExtend => slots.unary(|a: i32| i64::from(a)),
        ZeroExtend => slots.unary(|a: u32| u64::from(a)),
        Truncate => slots.unary(|a: u64| a as u32),
        _ => return None,
    })
}

#[inline(always)]
fn choose<T>(condition: bool, yes: T, no: T) -> T {
    if condition { yes } else { no }
}

// CPUs have no vector integer division, but the truncated `f64` quotient of 32-bit numbers is exact.

#[inline(always)]
fn divide_unsigned(a: u32, b: u32) -> u32 {
    choose(b == 0, !0, double::to_u32(f64::from(a) / f64::from(b)))
}

#[inline(always)]
fn divide_signed(a: i32, b: i32) -> i32 {
    choose(b == 0, !0, choose(b == -1, a.wrapping_neg(), double::to_s32(f64::from(a) / f64::from(b))))
}

#[inline(always)]
fn remainder(a: u32, b: u32, quotient: u32) -> u32 {
    choose(b == 0, !0, a.wrapping_sub(quotient.wrapping_mul(b)))
}

/// Swapping operands leaves two orderings for each type, and flipping the answer the unordered ones.
fn comparison(op: Arith, mut slots: Lanewise) -> Option<Step> {
    let (relation, flip) = match op {
        Arith::Compare(relation, _) => (relation, false),
        Arith::FCompare { relation: FloatRelation::Ordered(relation), .. } => (relation, false),
        Arith::FCompare { relation: FloatRelation::Unordered(relation), .. } => (relation.negated(), true),
        _ => return None,
    };
    if matches!(relation, Relation::Gt | Relation::Ge) {
        slots.operands.swap(0, 1);
    }
    macro_rules! integers {
        ($signed:ty, $unsigned:ty, $int:expr) => {{
            // `a <= b` is `!(b < a)`.
            let flip = matches!(relation, Relation::Ne | Relation::Le | Relation::Ge);
            if flip {
                slots.operands.swap(0, 1);
            }
            match relation {
                Relation::Eq | Relation::Ne => slots.test(flip, |a: $signed, b: $signed| a == b),
                _ if $int.is_signed() => slots.test(flip, |a: $signed, b: $signed| a < b),
                _ => slots.test(flip, |a: $unsigned, b: $unsigned| a < b),
            }
        }};
    }
    macro_rules! floats {
        ($float:ty, $read:path) => {
            match relation {
                Relation::Eq => slots.test(flip, |a: $float, b: $float| $read(a) == $read(b)),
                Relation::Ne => slots.test(flip, |a: $float, b: $float| Relation::Ne.holds($read(a), $read(b))),
                Relation::Lt | Relation::Gt => slots.test(flip, |a: $float, b: $float| $read(a) < $read(b)),
                Relation::Le | Relation::Ge => slots.test(flip, |a: $float, b: $float| $read(a) <= $read(b)),
            }
        };
    }
    Some(match op {
        Arith::Compare(_, int @ (Int::S32 | Int::U32)) => integers!(i32, u32, int),
        Arith::Compare(_, int) => integers!(i64, u64, int),
        Arith::FCompare { format: Float::F32, ftz: false, .. } => floats!(f32, identity),
        Arith::FCompare { format: Float::F32, ftz: true, .. } => floats!(f32, single::flush),
        Arith::FCompare { format: Float::F64, ftz: false, .. } => floats!(f64, identity),
        _ => return None,
    })
}

fn float(op: Arith, slots: Lanewise) -> Option<Step> {
    use Arith::*;
    use double::preferring;
    use half::{from_f16, to_f16};
    const HALF: FloatMode = FloatMode::nearest(Float::F16);
    const BRAIN: FloatMode = FloatMode::nearest(Float::BF16);
    macro_rules! plain {
        ($arity:ident(|$($x:ident),*| $body:expr)) => {
            slots.$arity(#[inline(always)] |$($x: f32),*| single::canonical($body))
        };
    }
    macro_rules! flushed {
        ($arity:ident(|$($x:ident),*| $body:expr)) => {
            plain!($arity(|$($x),*| { $(let $x = single::flush($x);)* $body }))
        };
    }
    macro_rules! halves {
        ($arity:ident(|$($x:ident),*| $body:expr)) => {
            slots.$arity(#[inline(always)] |$($x: u32),*| { $(let $x = from_f16($x);)* to_f16($body) })
        };
    }
    Some(match op {
        FAdd(FloatMode::F32) => plain!(binary(|a, b| a + b)),
        FSub(FloatMode::F32) => plain!(binary(|a, b| a - b)),
        FMul(FloatMode::F32) => plain!(binary(|a, b| a * b)),
        FDiv(FloatMode::F32) => plain!(binary(|a, b| a / b)),
        Fma(FloatMode::F32) => plain!(ternary(|a, b, c| a.mul_add(b, c))),
        Sqrt(FloatMode::F32) => slots.unary(single::sqrt),
        FNeg(FloatMode::F32) => slots.unary(single::negate),
        FAbs(FloatMode::F32) => slots.unary(single::magnitude),
        FMin { format: Float::F32, ftz: false, nan: false } => slots.binary(single::min),
        FMax { format: Float::F32, ftz: false, nan: false } => slots.binary(single::max),
        Saturate(Float::F32) => slots.unary(single::saturate),

        // Every `roundf` has the first of these, and every `expf` the second.
        FAdd(FloatMode { format: Float::F32, rounding: Rounding::Zero, ftz: false }) => {
            plain!(binary(|a, b| single::directed_fma(a, 1.0, b, Rounding::Zero)))
        }
        Fma(FloatMode { format: Float::F32, rounding: Rounding::Down, ftz: false }) => {
            plain!(ternary(|a, b, c| single::directed_fma(a, b, c, Rounding::Down)))
        }

        FAdd(FloatMode::F32_FTZ) => flushed!(binary(|a, b| single::flush(a + b))),
        FSub(FloatMode::F32_FTZ) => flushed!(binary(|a, b| single::flush(a - b))),
        FMul(FloatMode::F32_FTZ) => flushed!(binary(|a, b| single::flush_result(a * b, (a + a) * b))),
        Fma(FloatMode::F32_FTZ) => {
            flushed!(ternary(|a, b, c| single::flush_result(a.mul_add(b, c), (a + a).mul_add(b, c + c))))
        }
        FDiv(FloatMode::F32_FTZ) => flushed!(binary(|a, b| single::flushed_quotient(a, b))),
        Sqrt(FloatMode::F32_FTZ) => slots.unary(|a| single::sqrt(single::flush(a))),
        FNeg(FloatMode::F32_FTZ) => slots.unary(|a| single::negate(single::flush(a))),
        FAbs(FloatMode::F32_FTZ) => slots.unary(|a| single::magnitude(single::flush(a))),

        FAdd(FloatMode::F64) => slots.binary(|a: f64, b| preferring(b, a + b)),
        FSub(FloatMode::F64) => slots.binary(|a: f64, b| preferring(b, a - b)),
        FMul(FloatMode::F64) => slots.binary(|a: f64, b| preferring(b, a * b)),
        FDiv(FloatMode::F64) => slots.binary(|a, b: f64| preferring(a, a / b)),
        Fma(FloatMode::F64) => slots.ternary(|a: f64, b, c| preferring(b, preferring(c, a.mul_add(b, c)))),
        FmaFactorsFirst => slots.ternary(|a: f64, b, c| preferring(b, preferring(a, a.mul_add(b, c)))),
        Sqrt(FloatMode::F64) => slots.unary(f64::sqrt),
        FNeg(FloatMode::F64) => slots.unary(double::negate),
        FAbs(FloatMode::F64) => slots.unary(double::magnitude),

        FNeg(mode @ (HALF | BRAIN)) => change_sign_of_half(slots, mode.format, 0xffff, 0x8000),
        FAbs(mode @ (HALF | BRAIN)) => change_sign_of_half(slots, mode.format, 0x7fff, 0),
        FAdd(HALF) => halves!(binary(|a, b| a + b)),
        FSub(HALF) => halves!(binary(|a, b| a - b)),
        Fma(HALF) => halves!(ternary(|a, b, c| half::fma_to_odd(a, b, c))),
        FMul(HALF) => halves!(binary(|a, b| a * b)),
        _ => return None,
    })
}

fn change_sign_of_half(slots: Lanewise, format: Float, kept: u32, flipped: u32) -> Step {
    let infinity = format.encode(f64::INFINITY) as u32;
    slots.unary(move |a: u32| choose(a & 0x7fff > infinity, 0x7fff, a & kept ^ flipped))
}

fn conversion(op: Arith, slots: Lanewise) -> Option<Step> {
    use {Arith::*, Float::*, Rounding::*};
    let round = |rounding| match rounding {
        Nearest => Some(slots.unary(|a: f32| single::canonical(a.round_ties_even()))),
        Zero => Some(slots.unary(|a: f32| single::canonical(a.trunc()))),
        Down => Some(slots.unary(|a: f32| single::canonical(a.floor()))),
        _ => None,
    };
    Some(match op {
        IntToFloat { from: Int::S32, to: F32, rounding: Nearest } => slots.unary(|a: i32| a as f32),
        IntToFloat { from: Int::U32, to: F32, rounding: Nearest } => slots.unary(|a: u32| a as f32),
        IntToFloat { from: Int::S32, to: F64, .. } => slots.unary(|a: i32| f64::from(a)),
        IntToFloat { from: Int::U32, to: F64, .. } => slots.unary(|a: u32| f64::from(a)),
        FloatToInt { from: FloatMode { format: F32, rounding: Zero, .. }, to: Int::S32 } => slots.unary(single::to_s32),
        FloatToInt { from: FloatMode { format: F32, rounding: Zero, .. }, to: Int::U32 } => slots.unary(single::to_u32),
        FloatToInt { from: FloatMode { format: F64, rounding: Zero, .. }, to: Int::S32 } => slots.unary(double::to_s32),
        FloatToInt { from: FloatMode { format: F64, rounding: Zero, .. }, to: Int::U32 } => slots.unary(double::to_u32),
        FloatToInt { from: FloatMode { format: F32, rounding: Nearest, .. }, to: Int::S32 } => {
            slots.unary(|a: f32| single::to_s32(a.round_ties_even()))
        }
        RoundToIntegral(FloatMode { format: F32, rounding, ftz: false }) => return round(rounding),
        RoundToIntegral(FloatMode { format: F64, rounding: Down, ftz: false }) => {
            slots.unary(|a: f64| double::or_nan(a.floor(), a))
        }
        Convert { from, to, rounding: Nearest, ftz: false, satfinite: false } => match (from, to) {
            (F32, F64) => slots.unary(|a: f32| f64::from(a)),
            (F64, F32) => slots.unary(|a: f64| a as f32),
            (F16, F32) => slots.unary(|a: u32| single::canonical(half::from_f16(a))),
            (BF16, F32) => slots.unary(|a: u32| single::canonical(half::from_bf16(a))),
            (F32, F16) => slots.unary(half::to_f16),
            (F32, BF16) => slots.unary(half::to_bf16),
            _ => return None,
        },
        _ => return None,
    })
}
