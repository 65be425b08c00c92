//! Arithmetic, bit for bit as [`Arith::eval`] defines it. What is missing here is left to the interpreter.

use ir::Arith;
use numeric::{Float, Int, Relation};

use super::text::{Text, Ty, Val};

/// One operation to translate.
pub struct ArithTranslation<'a> {
    pub text: &'a mut Text,
    /// All with the same number of lanes.
    pub operands: Vec<Val>,
    /// The last operand, if it is constant.
    pub constant: Option<u64>,
    /// Whether each operand, read as an `F32`, may be subnormal.
    pub may_be_subnormal: [bool; 3],
    /// Whether a NaN of a format must come out as a GPU's would. For doubles, see also [`super::doubles`].
    pub shows_nan_bits: &'a dyn Fn(Float) -> bool,
}

impl ArithTranslation<'_> {
    pub fn translate(&mut self, op: Arith) -> Option<Val> {
        self.integer(op).or_else(|| self.float(op))
    }

    fn integer(&mut self, op: Arith) -> Option<Val> {
        use Arith::*;
        let text = &mut *self.text;
        let a = &self.operands[0];
        let b = self.operands.get(1).unwrap_or(a);
        let bits = a.ty.bits;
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
                let amount = &self.operands[2];
                let is_left = op == FunnelLeft;
                let shifted = text.intrinsic(if is_left { "fshl" } else { "fshr" }, &[b, a, amount]);
                let is_within = text.compare_constant("ult", amount, 32);
                text.select(&is_within, &shifted, if is_left { a } else { b })
            }
            _ => return None,
        })
    }
}

/// A shift by the width or more gives zero.
fn shift_out(text: &mut Text, op: &str, value: &Val, amount: &Val) -> Val {
    let amount = text.resize(amount, value.ty.bits);
    let shifted = text.binary(op, value, &amount);
    let is_within = text.compare_constant("ult", &amount, value.ty.bits.into());
    text.select(&is_within, &shifted, &Val::constant(value.ty, 0))
}

/// CPUs have no vector integer division, but the truncated `f64` quotient of 32-bit numbers is exact.
fn divide(text: &mut Text, a: &Val, b: &Val, int: Int, wants_remainder: bool) -> Val {
    let [zero, one, ones] = [0, 1, u64::MAX].map(|bits| Val::constant(a.ty, bits));
    let is_zero = text.compare("eq", b, &zero);
    let sign = if int.is_signed() { 's' } else { 'u' };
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

pub fn name(relation: Relation) -> &'static str {
    match relation {
        Relation::Eq => "eq",
        Relation::Ne => "ne",
        Relation::Lt => "lt",
        Relation::Le => "le",
        Relation::Gt => "gt",
        Relation::Ge => "ge",
    }
}
