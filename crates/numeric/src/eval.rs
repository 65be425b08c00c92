//! The meaning of each [`Arith`].

use crate::exact::Exact;
use crate::rounded::RoundedOperation;
use crate::{Arith, Float, FloatMode, Int, Rounding, Type, approx, double, lane, single};

/// Calls the one of four functions that is for `int`, on the registers read as its type.
macro_rules! by_int {
    ($int:expr, [$s32:ident, $u32:ident, $s64:ident, $u64:ident], $a:expr, $b:expr) => {
        match $int {
            Int::S32 => lane::$s32($a as i32, $b as _) as u64,
            Int::U32 => lane::$u32($a as u32, $b as _) as u64,
            Int::S64 => lane::$s64($a as i64, $b as _) as u64,
            Int::U64 => lane::$u64($a, $b as _),
        }
    };
}

impl Arith {
    /// The result for these operands, each zero-extended from its type. Those beyond [`Arith::operands`] are ignored.
    #[inline]
    pub fn eval(self, operands: [u64; 3]) -> u64 {
        use Arith::*;
        let [a, b, c] = operands;
        let [x, y, z] = operands.map(|bits| bits as u32);
        let result = match self {
            Add(_) => a.wrapping_add(b),
            Sub(_) => a.wrapping_sub(b),
            Mul(_) => a.wrapping_mul(b),
            And(_) => a & b,
            Or(_) => a | b,
            Xor(_) => a ^ b,
            Shl(_) => lane::shl64(a, y),
            Shr(int) => by_int!(int, [shr_s32, shr_u32, shr_s64, shr_u64], a, b),
            Select(_) => choose(a != 0, b, c),
            MulHigh(int) => by_int!(int, [mul_high_s32, mul_high_u32, mul_high_s64, mul_high_u64], a, b),
            Div(int) => by_int!(int, [div_s32, div_u32, div_s64, div_u64], a, b),
            Rem(int) => by_int!(int, [rem_s32, rem_u32, rem_s64, rem_u64], a, b),
            Min(int) => choose(int.value(a) < int.value(b), a, b),
            Max(int) => choose(int.value(a) > int.value(b), a, b),
            Compare(relation, int) => relation.holds(int.value(a), int.value(b)).into(),
            SignExtend => x as i32 as u64,
            ZeroExtend | Truncate => x.into(),
            PopCount(ty) => (a & ty.mask()).count_ones().into(),
            LeadingZeros(ty) => ((a & ty.mask()).leading_zeros() - unused_bits(ty)).into(),
            BitReverse(ty) => a.reverse_bits() >> unused_bits(ty),
            Permute => lane::permute(x, y, z).into(),
            FunnelLeft => lane::funnel_left(x, y, z).into(),
            FunnelRight => lane::funnel_right(x, y, z).into(),

            FAdd(mode) => RoundedOperation::Add.apply(mode, operands),
            FSub(mode) => RoundedOperation::Add.apply(mode, [a, b ^ mode.format.sign_bit(), c]),
            FMul(mode) => RoundedOperation::Mul.apply(mode, operands),
            Fma(mode) => RoundedOperation::Fma.apply(mode, operands),
            FDiv(mode) => RoundedOperation::Div.apply(mode, operands),
            Sqrt(mode) => RoundedOperation::Sqrt.apply(mode, operands),
            FNeg(FloatMode { format, ftz, .. }) => format.encode(-read(format, ftz, a)),
            FAbs(FloatMode { format, ftz, .. }) => format.encode(read(format, ftz, a).abs()),
            FmaFactorsFirst => RoundedOperation::Fma.apply(FloatMode::F64, operands),
            AtomicAddF64 { .. } => RoundedOperation::Add.apply(FloatMode::F64, operands),
            FMin { format, ftz, nan } => {
                let a = read(format, ftz, a);
                let b = read(format, ftz, b);
                if nan && (a.is_nan() || b.is_nan()) { format.nan() } else { format.encode(double::min(a, b)) }
            }
            FMax { format, ftz, nan } => {
                let a = read(format, ftz, a);
                let b = read(format, ftz, b);
                if nan && (a.is_nan() || b.is_nan()) { format.nan() } else { format.encode(double::max(a, b)) }
            }
            FCompare { relation, format, ftz } => relation.holds(read(format, ftz, a), read(format, ftz, b)).into(),
            RoundToIntegral(mode) => mode.format.encode(whole(mode, a)),
            Saturate(format) => format.encode(double::saturate(format.decode(a))),
            Approx { function, ftz } => function.of(f32::from_bits(x), ftz).to_bits().into(),
            CoarseRcp => approx::on_upper_word(a, approx::coarse_rcp),
            CoarseRsqrt => approx::on_upper_word(a, approx::coarse_rsqrt),
            Convert { from, to, .. } if keeps_payloads(from, to) && from.decode(a).is_nan() => to.nan_from(from, a),
            Convert { from, to, rounding, ftz, satfinite } => {
                let number = read(from, ftz && from == Float::F32, a);
                let number = if satfinite { to.clamp_finite(number) } else { number };
                let bits = to.encode_rounded(number, rounding);
                let doubled = || to.encode_rounded(2.0 * number, rounding);
                if ftz && to == Float::F32 { to.flush_result(bits, doubled) } else { bits }
            }
            IntToFloat { from, to, rounding } => int_to_float(from.value(a), to, rounding),
            FloatToInt { from, to } => float_to_int(whole(from, a), from.format, to),
        };
        if result == Float::F64.nan() && !self.nan_sources().is_empty() {
            return self.surviving_nan(operands);
        }
        result & self.result().mask()
    }

    /// The result for operands that are known before the kernel runs.
    pub fn fold(self, operands: [u64; 3]) -> u64 {
        match self {
            Arith::Approx { function, ftz } => {
                function.of_constant(f32::from_bits(operands[0] as u32), ftz).to_bits().into()
            }
            _ => self.eval(operands),
        }
    }

    /// What takes the place of the NaN that doubles give by default.
    fn surviving_nan(self, operands: [u64; 3]) -> u64 {
        let mut sources = self.nan_sources().iter().map(|&position| operands[position]);
        let quiet = if self == (Arith::AtomicAddF64 { is_shared: false }) { 0 } else { double::QUIET };
        sources.find(|&bits| f64::from_bits(bits).is_nan()).map_or(Float::F64.nan(), |nan| nan | quiet)
    }
}

fn keeps_payloads(from: Float, to: Float) -> bool {
    use Float::*;
    matches!((from, to), (F64, F16 | BF16 | F32 | F64) | (F16 | BF16 | F32, F64))
}

fn choose(condition: bool, yes: u64, no: u64) -> u64 {
    if condition { yes } else { no }
}

fn unused_bits(ty: Type) -> u32 {
    64 - ty.bits()
}

#[inline]
fn read(format: Float, ftz: bool, bits: u64) -> f64 {
    format.decode(format.flush_if(ftz, bits))
}

#[inline]
fn whole(mode: FloatMode, bits: u64) -> f64 {
    double::round(read(mode.format, mode.ftz, bits), mode.rounding)
}

#[inline]
fn int_to_float(value: i128, to: Float, rounding: Rounding) -> u64 {
    if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
        to.encode_rounded(value as i64 as f64, rounding)
    } else {
        to.round(Exact::from_integer(value), rounding)
    }
}

#[inline]
fn float_to_int(whole: f64, from: Float, to: Int) -> u64 {
    match (to, from) {
        (Int::S32, Float::F64) => double::to_s32(whole) as u64,
        (Int::U32, Float::F64) => double::to_u32(whole).into(),
        (Int::S32, _) => single::to_s32(whole as f32) as u64,
        (Int::U32, _) => single::to_u32(whole as f32).into(),
        _ if whole.is_nan() => 1 << 63,
        (Int::S64, _) => whole as i64 as u64,
        (Int::U64, _) => whole as u64,
    }
}
