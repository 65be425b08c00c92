//! The floating-point part of [`ArithTranslation`].

use ir::Arith;
use numeric::{Float, FloatMode, FloatRelation, Int, Rounding, double};

use super::arith::{ArithTranslation, name};
use super::doubles::{in_order, is_nan};
use super::real::{approximate, coarse};
use super::text::{Text, Ty, Val};

impl ArithTranslation<'_> {
    pub(super) fn float(&mut self, op: Arith) -> Option<Val> {
        use Arith::*;
        match op {
            FMul(FloatMode::F32_FTZ) | Fma(FloatMode::F32_FTZ) => self.flushed_product(),
            FDiv(FloatMode::F32_FTZ) => self.flushed_quotient(),
            FAdd(mode) => self.rounded(mode, |text, [a, b]| text.binary("fadd", &a, &b)),
            FSub(mode) => self.rounded(mode, |text, [a, b]| text.binary("fsub", &a, &b)),
            FMul(mode) => self.rounded(mode, |text, [a, b]| text.binary("fmul", &a, &b)),
            FDiv(mode) => self.rounded(mode, |text, [a, b]| text.binary("fdiv", &a, &b)),
            Fma(mode) => self.rounded(mode, |text, [a, b, c]| text.intrinsic("fma", &[&a, &b, &c])),
            Sqrt(mode) => self.rounded(mode, |text, [a]| text.intrinsic("sqrt", &[&a])),
            FmaFactorsFirst => self.float(Fma(FloatMode::F64)),
            FNeg(FloatMode::F64) if (self.shows_nan_bits)(Float::F64) => {
                let minus_zero = Val::constant(self.operands[0].ty, Float::F64.sign_bit());
                Some(in_order(self.text, "sub", &[&minus_zero, &self.operands[0]]))
            }
            FNeg(mode) => self.change_sign(mode, "xor", mode.format.sign_bit()),
            FAbs(mode) => self.change_sign(mode, "and", mode.format.sign_bit() - 1),
            AtomicAddF64 { is_shared } => {
                let sum = self.rounded(FloatMode::F64, |text, [a, b]| text.binary("fadd", &a, &b))?;
                Some(self.with_nan_of(op.nan_sources(), sum, if is_shared { double::QUIET } else { 0 }))
            }
            Approx { function, ftz } => Some(approximate(self.text, function, ftz, &self.operands[0])),
            CoarseRcp | CoarseRsqrt => Some(coarse(self.text, op, &self.operands[0])),
            RoundToIntegral(mode) => {
                let rounder = rounder(mode.rounding)?;
                self.rounded(FloatMode { rounding: Rounding::Nearest, ..mode }, |text, [a]| {
                    text.intrinsic(rounder, &[&a])
                })
            }
            Saturate(format) => {
                let [a] = self.floats(format, false)?;
                let [zero, one] = [0.0, 1.0].map(|number| float(self.text, a.ty, number));
                let is_positive = self.text.compare("ogt", &a, &zero);
                let positive = self.text.select(&is_positive, &a, &zero);
                let is_within = self.text.compare("olt", &positive, &one);
                let clamped = self.text.select(&is_within, &positive, &one);
                Some(self.text.cast("bitcast", &clamped, a.ty.with_bits(a.ty.bits)))
            }
            FMin { format, ftz, nan: false } => self.extreme(format, ftz, "olt", "or"),
            FMax { format, ftz, nan: false } => self.extreme(format, ftz, "ogt", "and"),
            FCompare { relation, format, ftz } => {
                let [a, b] = self.floats(format, ftz)?;
                let condition = match relation {
                    FloatRelation::Ordered(relation) => ["o", name(relation)].concat(),
                    FloatRelation::Unordered(relation) => ["u", name(relation)].concat(),
                    FloatRelation::Numbers => "ord".into(),
                    FloatRelation::Nan => "uno".into(),
                };
                Some(self.text.compare(&condition, &a, &b))
            }
            Convert {
                from,
                to: to @ (Float::F32 | Float::F64),
                rounding: Rounding::Nearest,
                ftz: false,
                satfinite: false,
            } if from != to => {
                let [a] = self.floats(from, false)?;
                let converted = self.text.cast(
                    if to == Float::F64 { "fpext" } else { "fptrunc" },
                    &a,
                    a.ty.with_bits(to.bits()).float(),
                );
                Some(self.text.cast("bitcast", &converted, converted.ty.with_bits(to.bits())))
            }
            IntToFloat { from, to: to @ (Float::F32 | Float::F64), rounding: Rounding::Nearest } => {
                let a = &self.operands[0];
                let ty = self.operands[0].ty.with_bits(to.bits());
                let converted = self.text.cast(if from.is_signed() { "sitofp" } else { "uitofp" }, a, ty.float());
                Some(self.text.cast("bitcast", &converted, ty))
            }
            FloatToInt { from, to: to @ (Int::S32 | Int::U32) } => self.round_to_word(from, to),
            _ => None,
        }
    }

    fn operand(&mut self, position: usize, ftz: bool) -> Val {
        let bits = &self.operands[position];
        if ftz && self.may_be_subnormal[position] { flush(self.text, bits) } else { bits.clone() }
    }

    /// The operands as floats, if the CPU has their format.
    fn floats<const N: usize>(&mut self, format: Float, ftz: bool) -> Option<[Val; N]> {
        (format == Float::F32 || format == Float::F64 && !ftz).then(|| {
            std::array::from_fn(|position| {
                let bits = self.operand(position, ftz);
                self.text.cast("bitcast", &bits, bits.ty.float())
            })
        })
    }

    fn rounded<const N: usize>(
        &mut self,
        mode: FloatMode,
        compute: impl FnOnce(&mut Text, [Val; N]) -> Val,
    ) -> Option<Val> {
        let operands = (mode.rounding == Rounding::Nearest).then(|| self.floats(mode.format, mode.ftz))??;
        let value = compute(self.text, operands);
        Some(self.result(&value, mode.format, mode.ftz))
    }

    /// With an addend, if there is a third operand. See [`numeric::single::flush_result`].
    fn flushed_product(&mut self) -> Option<Val> {
        let twice = |text: &mut Text, x: &Val| text.binary("fadd", x, x);
        let [result, doubled] = if self.operands.len() == 2 {
            let [a, b] = self.floats(Float::F32, true)?;
            [&b, &twice(self.text, &b)].map(|b| self.text.binary("fmul", &a, b))
        } else {
            let [a, b, c] = self.floats(Float::F32, true)?;
            let doubled = [&twice(self.text, &b), &twice(self.text, &c)];
            [[&b, &c], doubled].map(|[b, c]| self.text.intrinsic("fma", &[&a, b, c]))
        };
        let size = self.text.intrinsic("fabs", &[&doubled]);
        let bound = float(self.text, size.ty, 2.0 * f64::from(f32::MIN_POSITIVE));
        Some(self.zero_if_below(&result, &size, &bound))
    }

    /// See [`numeric::single::flushed_quotient`].
    fn flushed_quotient(&mut self) -> Option<Val> {
        let [a, b] = self.floats(Float::F32, true)?;
        let quotient = self.text.binary("fdiv", &a, &b);
        let [dividend, divisor] = [a, b].map(|x| self.text.intrinsic("fabs", &[&x]));
        let scale = float(self.text, dividend.ty, f32::MIN_POSITIVE.recip().into());
        let scaled = self.text.binary("fmul", &dividend, &scale);
        Some(self.zero_if_below(&quotient, &scaled, &divisor))
    }

    /// The zero has the sign of `result`.
    fn zero_if_below(&mut self, result: &Val, size: &Val, bound: &Val) -> Val {
        let bits = self.result(result, Float::F32, false);
        let is_tiny = self.text.compare("olt", size, bound);
        let zero = self.text.with_constant("and", &bits, Float::F32.sign_bit());
        self.text.select(&is_tiny, &zero, &bits)
    }

    fn result(&mut self, value: &Val, format: Float, ftz: bool) -> Val {
        let bits = self.text.cast("bitcast", value, value.ty.with_bits(value.ty.bits));
        let bits = if ftz { flush(self.text, &bits) } else { bits };
        if format == Float::F64 || !(self.shows_nan_bits)(format) {
            return bits;
        }
        let is_nan = self.text.compare("uno", value, value);
        self.text.select(&is_nan, &Val::constant(bits.ty, format.sign_bit() - 1), &bits)
    }

    /// `bits`, but in the lanes where one of the operands in `sources` is a NaN, the first such, with `quiet` set.
    fn with_nan_of(&mut self, sources: &[usize], bits: Val, quiet: u64) -> Val {
        sources.iter().rev().fold(bits, |other, &position| {
            let is_nan = is_nan(self.text, &self.operands[position]);
            let nan = self.text.with_constant("or", &self.operands[position], quiet);
            self.text.select(&is_nan, &nan, &other)
        })
    }

    /// Applies `op` to the operand's bits and `mask`.
    fn change_sign(&mut self, FloatMode { format, ftz, .. }: FloatMode, op: &str, mask: u64) -> Option<Val> {
        let a = (!ftz || format == Float::F32).then(|| self.operand(0, ftz))?;
        let own_bits = self.text.with_constant("and", &a, u64::MAX >> (64 - format.bits()));
        let changed = self.text.with_constant(op, &own_bits, mask);
        Some(match format {
            _ if !(self.shows_nan_bits)(format) => changed,
            Float::F64 => self.with_nan_of(&[0], changed, double::QUIET),
            _ => {
                let magnitude = self.text.with_constant("and", &a, format.sign_bit() - 1);
                let is_nan = self.text.compare_constant("sgt", &magnitude, format.encode(f64::INFINITY));
                self.text.select(&is_nan, &Val::constant(a.ty, format.nan()), &changed)
            }
        })
    }

    /// Equal operands may be zeros of either sign, which `tie` decides between.
    fn extreme(&mut self, format: Float, ftz: bool, order: &str, tie: &str) -> Option<Val> {
        let [a, b] = self.floats(format, ftz)?;
        let text = &mut *self.text;
        let is_first = text.compare(order, &a, &b);
        let is_alone = text.compare("uno", &b, &b);
        let is_tie = text.compare("oeq", &a, &b);
        let takes_first = text.binary("or", &is_first, &is_alone);
        let [a_bits, b_bits] = [&a, &b].map(|value| text.cast("bitcast", value, value.ty.with_bits(value.ty.bits)));
        let chosen = text.select(&takes_first, &a_bits, &b_bits);
        let tied = text.binary(tie, &a_bits, &b_bits);
        let bits = text.select(&is_tie, &tied, &chosen);
        let value = text.cast("bitcast", &bits, a.ty);
        if format == Float::F64 && (self.shows_nan_bits)(format) {
            let are_both_nans = text.compare("uno", &value, &value);
            let nan = text.with_constant("or", &b_bits, double::QUIET);
            return Some(text.select(&are_both_nans, &nan, &bits));
        }
        Some(self.result(&value, format, false))
    }

    /// LLVM's own saturating conversion would take the vector apart.
    fn round_to_word(&mut self, from: FloatMode, to: Int) -> Option<Val> {
        let rounder = rounder(from.rounding)?;
        let [a] = self.floats(from.format, from.ftz)?;
        let text = &mut *self.text;
        let ty = a.ty.with_bits(32);
        let a = if from.rounding == Rounding::Zero { a } else { text.intrinsic(rounder, &[&a]) };
        let (least, beyond) = if to.is_signed() { (-(1i64 << 31), 1 << 31) } else { (0, 1i64 << 32) };
        if (from.format, to) == (Float::F32, Int::S32) && ty.lanes > 1 {
            let word = text.truncate_singles(&a);
            let bound = float(text, a.ty, beyond as f64);
            let [is_beyond, is_number] = [("oge", &bound), ("ord", &a)].map(|(condition, other)| {
                let holds = text.compare(condition, &a, other);
                text.cast("sext", &holds, ty)
            });
            let saturated = text.binary("xor", &word, &is_beyond);
            return Some(text.binary("and", &saturated, &is_number));
        }
        let mut word = text.cast(if to.is_signed() { "fptosi" } else { "fptoui" }, &a, ty);
        let of_nan = if from.format == Float::F64 { 1 << 31 } else { 0 };
        for (condition, bound, clamped) in [("ole", least, least), ("oge", beyond, beyond - 1), ("uno", 0, of_nan)] {
            let bound = float(text, a.ty, bound as f64);
            let is_outside = text.compare(condition, &a, &bound);
            word = text.select(&is_outside, &Val::constant(ty, clamped as u64), &word);
        }
        Some(word)
    }
}

fn flush(text: &mut Text, bits: &Val) -> Val {
    let exponent = text.with_constant("and", bits, f32::INFINITY.to_bits().into());
    let is_tiny = text.compare_constant("eq", &exponent, 0);
    let sign = text.with_constant("and", bits, Float::F32.sign_bit());
    text.select(&is_tiny, &sign, bits)
}

fn float(text: &mut Text, ty: Ty, number: f64) -> Val {
    let bits = if ty.bits == 64 { number.to_bits() } else { (number as f32).to_bits().into() };
    text.cast("bitcast", &Val::constant(ty.with_bits(ty.bits), bits), ty)
}

fn rounder(rounding: Rounding) -> Option<&'static str> {
    match rounding {
        Rounding::Nearest => Some("rint"),
        Rounding::Zero => Some("trunc"),
        Rounding::Down => Some("floor"),
        Rounding::Up => Some("ceil"),
        Rounding::NearestAway => None,
    }
}
