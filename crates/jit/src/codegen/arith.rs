//! Arithmetic, bit for bit as [`Arith::eval`] defines it. What is missing here is left to the interpreter.

use ir::Arith;
use numeric::{Float, FloatRelation, Int, Mode, Relation, Rounding, approx};

use super::real::Tape;
use super::text::{Text, Ty, Val};

/// One operation to translate.
pub struct Operation<'a> {
    pub text: &'a mut Text,
    /// All with the same number of lanes.
    pub operands: Vec<Val>,
    /// The last operand, if it is constant.
    pub constant: Option<u64>,
    /// Whether a NaN of a format must come out canonical.
    pub shows_nan_bits: &'a dyn Fn(Float) -> bool,
}

impl Operation<'_> {
    pub fn translate(&mut self, op: Arith) -> Option<Val> {
        self.integer(op).or_else(|| self.float(op))
    }

    fn integer(&mut self, op: Arith) -> Option<Val> {
        use Arith::*;
        let (text, a) = (&mut *self.text, &self.operands[0]);
        let (b, bits) = (self.operands.get(1).unwrap_or(a), a.ty.bits);
        let by_sign = |int: Int, signed, unsigned| if int.is_signed() { signed } else { unsigned };
        Some(match op {
            Add(_) => text.binary("add", a, b),
            Sub(_) => text.binary("sub", a, b),
            Mul(_) => text.binary("mul", a, b),
            And(_) => text.binary("and", a, b),
            Or(_) => text.binary("or", a, b),
            Xor(_) => text.binary("xor", a, b),
            Shl(_) => shift_out(text, "shl", a, b),
            Shr(Int::U32 | Int::U64) => shift_out(text, "lshr", a, b),
            Shr(_) => {
                let amount = text.intrinsic("umin", &[b, &Val::constant(b.ty, u64::from(bits - 1))]);
                let amount = text.resize(&amount, bits);
                text.binary("ashr", a, &amount)
            }
            Select(_) => text.select(a, b, &self.operands[2]),
            Min(int) => text.intrinsic(by_sign(int, "smin", "umin"), &[a, b]),
            Max(int) => text.intrinsic(by_sign(int, "smax", "umax"), &[a, b]),
            Compare(relation @ (Relation::Eq | Relation::Ne), _) => text.compare(name(relation), a, b),
            Compare(relation, int) => text.compare(&[by_sign(int, "s", "u"), name(relation)].concat(), a, b),
            MulHigh(int) if bits == 32 || a.ty.lanes == 1 => {
                let [a, b] =
                    [a, b].map(|half| text.cast(by_sign(int, "sext", "zext"), half, half.ty.with_bits(2 * bits)));
                let product = text.binary("mul", &a, &b);
                let high = text.with_constant("lshr", &product, bits.into());
                text.resize(&high, bits)
            }
            Div(int) | Rem(int) if self.constant.is_some_and(|divisor| int.value(divisor) > 0) => {
                text.binary(&[by_sign(int, "s", "u"), if op == Div(int) { "div" } else { "rem" }].concat(), a, b)
            }
            Div(int) | Rem(int) if bits == 32 || a.ty.lanes == 1 => divide(text, a, b, int, op == Rem(int)),
            SignExtend => text.cast("sext", a, a.ty.with_bits(64)),
            ZeroExtend | Truncate => text.resize(a, op.result().bits()),
            PopCount(_) => {
                let count = text.intrinsic("ctpop", &[a]);
                text.resize(&count, 32)
            }
            LeadingZeros(_) => {
                let count = text.intrinsic("ctlz", &[a, &Val::constant(Ty::I1, 0)]);
                text.resize(&count, 32)
            }
            BitReverse(_) => text.intrinsic("bitreverse", &[a]),
            // A selector's high bits ask for a byte's sign.
            Permute => permute(text, [a, b], self.constant.filter(|selector| selector & 0x8888 == 0)?),
            FunnelLeft | FunnelRight if bits == 32 => {
                let (amount, is_left) = (&self.operands[2], op == FunnelLeft);
                let shifted = text.intrinsic(if is_left { "fshl" } else { "fshr" }, &[b, a, amount]);
                let is_within = text.compare_constant("ult", amount, 32);
                text.select(&is_within, &shifted, if is_left { a } else { b })
            }
            _ => return None,
        })
    }

    fn float(&mut self, op: Arith) -> Option<Val> {
        use Arith::*;
        let single = |ftz| Mode { ftz, ..Mode::F32 };
        match op {
            FAdd(mode) => self.rounded(mode, |text, [a, b]| text.binary("fadd", &a, &b)),
            FSub(mode) => self.rounded(mode, |text, [a, b]| text.binary("fsub", &a, &b)),
            FMul(mode) => self.rounded(mode, |text, [a, b]| text.binary("fmul", &a, &b)),
            FDiv(mode) => self.rounded(mode, |text, [a, b]| text.binary("fdiv", &a, &b)),
            Fma(mode) => self.rounded(mode, |text, [a, b, c]| text.intrinsic("fma", &[&a, &b, &c])),
            Sqrt(mode) => self.rounded(mode, |text, [a]| text.intrinsic("sqrt", &[&a])),
            Approx { function, ftz } => {
                self.rounded(single(ftz), |text, [a]| function.of(Tape::new(text).symbol(a)).value())
            }
            DivApprox { ftz } => self.rounded(single(ftz), |text, [a, b]| {
                let tape = Tape::new(text);
                approx::div(tape.symbol(a), tape.symbol(b)).value()
            }),
            RoundToIntegral(mode) => {
                let rounder = rounder(mode.rounding)?;
                self.rounded(Mode { rounding: Rounding::Nearest, ..mode }, |text, [a]| text.intrinsic(rounder, &[&a]))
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
            } => {
                let [a] = self.floats(from, false)?;
                let converted = self.text.cast(
                    if to == Float::F64 { "fpext" } else { "fptrunc" },
                    &a,
                    a.ty.with_bits(to.bits()).float(),
                );
                Some(self.result(&converted, to, false))
            }
            IntToFloat { from, to: to @ (Float::F32 | Float::F64), rounding: Rounding::Nearest } => {
                let (a, ty) = (&self.operands[0], self.operands[0].ty.with_bits(to.bits()));
                let converted = self.text.cast(if from.is_signed() { "sitofp" } else { "uitofp" }, a, ty.float());
                Some(self.text.cast("bitcast", &converted, ty))
            }
            FloatToInt { from, to: to @ (Int::S32 | Int::U32) } => self.round_to_word(from, to),
            _ => None,
        }
    }

    /// The operands as floats, if the CPU has their format.
    fn floats<const N: usize>(&mut self, format: Float, ftz: bool) -> Option<[Val; N]> {
        (format == Float::F32 || format == Float::F64 && !ftz).then(|| {
            std::array::from_fn(|position| {
                let bits =
                    if ftz { flush(self.text, &self.operands[position]) } else { self.operands[position].clone() };
                self.text.cast("bitcast", &bits, bits.ty.float())
            })
        })
    }

    fn rounded<const N: usize>(&mut self, mode: Mode, compute: impl FnOnce(&mut Text, [Val; N]) -> Val) -> Option<Val> {
        let operands = (mode.rounding == Rounding::Nearest).then(|| self.floats(mode.format, mode.ftz))??;
        let value = compute(self.text, operands);
        Some(self.result(&value, mode.format, mode.ftz))
    }

    fn result(&mut self, value: &Val, format: Float, ftz: bool) -> Val {
        let bits = self.text.cast("bitcast", value, value.ty.with_bits(value.ty.bits));
        let bits = if ftz { flush(self.text, &bits) } else { bits };
        if !(self.shows_nan_bits)(format) {
            return bits;
        }
        let is_nan = self.text.compare("uno", value, value);
        self.text.select(&is_nan, &Val::constant(bits.ty, format.sign_bit() - 1), &bits)
    }

    /// Equal operands may be zeros of either sign, which `tie` decides between.
    fn extreme(&mut self, format: Float, ftz: bool, order: &str, tie: &str) -> Option<Val> {
        let [a, b] = self.floats(format, ftz)?;
        let text = &mut *self.text;
        let (is_first, is_alone, is_tie) =
            (text.compare(order, &a, &b), text.compare("uno", &b, &b), text.compare("oeq", &a, &b));
        let takes_first = text.binary("or", &is_first, &is_alone);
        let [a_bits, b_bits] = [&a, &b].map(|value| text.cast("bitcast", value, value.ty.with_bits(value.ty.bits)));
        let (chosen, tied) = (text.select(&takes_first, &a_bits, &b_bits), text.binary(tie, &a_bits, &b_bits));
        let bits = text.select(&is_tie, &tied, &chosen);
        let value = text.cast("bitcast", &bits, a.ty);
        Some(self.result(&value, format, false))
    }

    /// LLVM's own saturating conversion would take the vector apart.
    fn round_to_word(&mut self, from: Mode, to: Int) -> Option<Val> {
        let (rounder, [a]) = (rounder(from.rounding)?, self.floats(from.format, from.ftz)?);
        let (text, ty) = (&mut *self.text, a.ty.with_bits(32));
        let a = if from.rounding == Rounding::Zero { a } else { text.intrinsic(rounder, &[&a]) };
        let (least, beyond) = if to.is_signed() { (-(1i64 << 31), 1 << 31) } else { (0, 1i64 << 32) };
        if (from.format, to) == (Float::F32, Int::S32) && ty.lanes > 1 {
            let (word, bound) = (text.truncate_singles(&a), float(text, a.ty, beyond as f64));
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

/// A shift by the width or more gives zero.
fn shift_out(text: &mut Text, op: &str, value: &Val, amount: &Val) -> Val {
    let amount = text.resize(amount, value.ty.bits);
    let (shifted, is_within) =
        (text.binary(op, value, &amount), text.compare_constant("ult", &amount, value.ty.bits.into()));
    text.select(&is_within, &shifted, &Val::constant(value.ty, 0))
}

fn flush(text: &mut Text, bits: &Val) -> Val {
    let exponent = text.with_constant("and", bits, f32::INFINITY.to_bits().into());
    let (is_tiny, sign) =
        (text.compare_constant("eq", &exponent, 0), text.with_constant("and", bits, Float::F32.sign_bit()));
    text.select(&is_tiny, &sign, bits)
}

fn float(text: &mut Text, ty: Ty, number: f64) -> Val {
    let bits = if ty.bits == 64 { number.to_bits() } else { (number as f32).to_bits().into() };
    text.cast("bitcast", &Val::constant(ty.with_bits(ty.bits), bits), ty)
}

/// CPUs have no vector integer division, but the truncated `f64` quotient of 32-bit numbers is exact.
fn divide(text: &mut Text, a: &Val, b: &Val, int: Int, wants_remainder: bool) -> Val {
    let [zero, one, ones] = [0, 1, u64::MAX].map(|bits| Val::constant(a.ty, bits));
    let (is_zero, sign) = (text.compare("eq", b, &zero), if int.is_signed() { 's' } else { 'u' });
    // The most negative number over -1 would trap.
    let negates = text.compare("eq", b, if int.is_signed() { &ones } else { &zero });
    let is_special = text.binary("or", &is_zero, &negates);
    let divisor = text.select(&is_special, &one, b);
    let quotient = if a.ty.lanes == 1 {
        text.binary(&format!("{sign}div"), a, &divisor)
    } else {
        let [a, b] = [a, &divisor].map(|word| text.cast(&format!("{sign}itofp"), word, word.ty.with_bits(64).float()));
        let quotient = text.binary("fdiv", &a, &b);
        text.cast(&format!("fpto{sign}i"), &quotient, divisor.ty)
    };
    let result = if wants_remainder {
        let product = text.binary("mul", &quotient, &divisor);
        text.binary("sub", a, &product)
    } else {
        let negated = text.binary("sub", &zero, a);
        text.select(&negates, &negated, &quotient)
    };
    text.select(&is_zero, &ones, &result)
}

fn permute(text: &mut Text, words: [&Val; 2], selector: u64) -> Val {
    (0..4).fold(Val::constant(words[0].ty, 0), |result, position| {
        let source = selector >> (4 * position) & 7;
        let shifted = text.with_constant("lshr", words[source as usize / 4], source % 4 * 8);
        let byte = text.with_constant("and", &shifted, 0xff);
        let placed = text.with_constant("shl", &byte, 8 * position);
        text.binary("or", &result, &placed)
    })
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

fn name(relation: Relation) -> &'static str {
    match relation {
        Relation::Eq => "eq",
        Relation::Ne => "ne",
        Relation::Lt => "lt",
        Relation::Le => "le",
        Relation::Gt => "gt",
        Relation::Ge => "ge",
    }
}
