//! Floating-point arithmetic in every format, scalar and packed.

use numeric::{Float, FloatMode, FloatRelation, Rounding};
use ptx::Type::{self, *};

use super::{element_bits, elementwise};
use crate::Arith;
use crate::lower::{Expr, LowerResult, Lowering, refuse};

const FLOATS: &[Type] = &[F16, F16x2, Bf16, Bf16x2, F32, F64];
const WITH_SINGLE_PAIRS: &[Type] = &[F16, F16x2, Bf16, Bf16x2, F32, F32x2, F64];
pub const FULL_SIZE: &[Type] = &[F32, F64];

pub const ROUNDINGS: &[(&str, Rounding)] =
    &[("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];

/// The format of each element of a float type.
pub fn format(ty: Type) -> Float {
    match ty {
        F16 | F16x2 => Float::F16,
        Bf16 | Bf16x2 => Float::BF16,
        Tf32 => Float::TF32,
        F64 => Float::F64,
        E4m3x2 => Float::E4M3,
        E5m2x2 => Float::E5M2,
        _ => Float::F32,
    }
}

/// Takes a type, and the rounding and `.ftz` that go with it.
pub fn take_mode(l: &mut Lowering, allowed: &[Type]) -> LowerResult<(Type, FloatMode)> {
    let ty = l.form.ty(allowed)?;
    let rounding = l.form.option(ROUNDINGS).unwrap_or(Rounding::Nearest);
    Ok((ty, FloatMode { format: format(ty), rounding, ftz: take_ftz(l, ty) }))
}

pub fn take_ftz(l: &mut Lowering, ty: Type) -> bool {
    ty != F64 && l.form.flag("ftz")
}

pub fn convert(value: Expr, from: Float, to: Float) -> Expr {
    let op = Arith::Convert { from, to, rounding: Rounding::Nearest, ftz: false, satfinite: false };
    if from == to { value } else { value.unary(op).within(to.bits()) }
}

pub fn relu(value: Expr, format: Float) -> Expr {
    value.binary(Arith::FMax { format, ftz: false, nan: true }, 0)
}

/// Turns a subnormal number into a zero, if `ftz` is set.
pub fn flush(value: Expr, format: Float, ftz: bool) -> Expr {
    if ftz {
        value.binary(Arith::FMul(FloatMode { ftz, ..FloatMode::nearest(format) }), format.encode(1.0))
    } else {
        value
    }
}

pub fn magnitude(value: Expr, format: Float) -> Expr {
    (value & (format.sign_bit() - 1)).within(format.bits())
}

pub fn is_nan(value: Expr, format: Float) -> Expr {
    value.binary(Arith::FCompare { relation: FloatRelation::Nan, format, ftz: false }, value)
}

/// `add`, `sub`, `mul`, `fma` and `mad`.
pub fn arithmetic<'a>(l: &mut Lowering<'a>) -> LowerResult {
    let code = l.code;
    let names_rounding = ROUNDINGS.iter().any(|&(name, _)| l.form.names(name));
    let (ty, mode) = take_mode(l, WITH_SINGLE_PAIRS)?;
    let op = match l.form.opcode {
        "add" => Arith::FAdd(mode),
        "sub" => Arith::FSub(mode),
        "mul" => Arith::FMul(mode),
        _ => Arith::Fma(mode),
    };
    let clamp = l.form.any_of(&["sat", "relu"]);
    let compute = |sources: &[Expr<'a>]| {
        let result = code.arith(op, sources);
        let result = if names_rounding { result } else { result.unrounded() };
        let result = match clamp {
            Some("sat") => result.unary(Arith::Saturate(mode.format)),
            Some(_) => relu(result, mode.format),
            None => result,
        };
        result.within(element_bits(ty))
    };
    if ty == F32 && l.form.next_type().is_some() {
        // Mixed precision: every source but the last is a half.
        let half = l.form.ty(&[F16, Bf16])?;
        let (d, operands) = l.form.destination_and_sources(op.operands().len())?;
        let sources = operands.iter().enumerate().map(|(index, operand)| {
            let ty = if index + 1 == operands.len() { F32 } else { half };
            Ok(convert(l.read(operand, ty)?, format(ty), Float::F32))
        });
        let sources = sources.collect::<LowerResult<Vec<_>>>()?;
        return l.write(d, F32, compute(&sources));
    }
    match op {
        Arith::Fma(_) => elementwise(l, ty, |sources: [_; 3]| compute(&sources)),
        _ => elementwise(l, ty, |sources: [_; 2]| compute(&sources)),
    }
}

/// `neg` and `abs`.
pub fn change_sign(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(FLOATS)?;
    let mode = FloatMode { ftz: take_ftz(l, ty), ..FloatMode::nearest(format(ty)) };
    let op = if l.form.opcode == "neg" { Arith::FNeg(mode) } else { Arith::FAbs(mode) };
    elementwise(l, ty, |[a]| {
        let result = a.unary(op).within(element_bits(ty));
        // `ptxas` fuses nothing across `neg.bf16x2`.
        if ty == Bf16x2 { result } else { result.unrounded() }
    })
}

pub fn copy_sign(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(FULL_SIZE)?;
    elementwise(l, ty, |[a, b]| (a & format(ty).sign_bit()) | magnitude(b, format(ty)))
}

pub fn min_or_max<'a>(l: &mut Lowering<'a>) -> LowerResult {
    let ty = l.form.ty(FLOATS)?;
    let format = format(ty);
    let ftz = take_ftz(l, ty);
    let nan = l.form.flag("NaN");
    let op = if l.form.opcode == "min" { Arith::FMin { format, ftz, nan } } else { Arith::FMax { format, ftz, nan } };
    let of_magnitudes = l.form.flag("abs");
    let xorsign = l.form.flag("xorsign");
    let input = |value: Expr<'a>| if of_magnitudes { magnitude(value, format) } else { value };
    let choose = |a: Expr<'a>, b: Expr<'a>| input(a).binary(op, input(b)).within(format.bits());
    match (l.form.operand_count(), xorsign) {
        (_, true) if !of_magnitudes => refuse("`.xorsign` needs `.abs`"),
        (_, true) => elementwise(l, ty, |[a, b]| {
            let chosen = choose(a, b);
            is_nan(chosen, format).select(chosen, chosen | ((a ^ b) & format.sign_bit()))
        }),
        (4, false) => elementwise(l, ty, |[a, b, c]| choose(choose(a, b), c)),
        (_, false) => elementwise(l, ty, |[a, b]| choose(a, b)),
    }
}

/// `testp`. Zero counts as normal.
pub fn classify(l: &mut Lowering) -> LowerResult {
    let class = l.form.one_of(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    let ty = l.form.ty(FULL_SIZE)?;
    let [p, a] = l.form.operands()?;
    let size = magnitude(l.read(a, ty)?, format(ty));
    let infinity = format(ty).encode(f64::INFINITY);
    let smallest_normal = 1u64 << infinity.trailing_zeros();
    let subnormal = || (size - 1).below(smallest_normal - 1);
    let holds = match class {
        "finite" => size.below(infinity),
        "infinite" => size.equals(infinity),
        "number" => size.below(infinity + 1),
        "notanumber" => !size.below(infinity + 1),
        "normal" => size.below(infinity) & !subnormal(),
        _ => subnormal(),
    };
    l.write(p, Pred, holds)
}
