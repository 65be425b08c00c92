//! Integer arithmetic, with and without the carry flag.

use ptx::Type::{self, *};

use super::{INTEGERS, WORDS, element_bits, elementwise};
use crate::Arith;
use crate::lower::{Expr, LowerResult, Lowering, refuse};

const WITH_PACKED: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2, U8x4, S8x4];
const SIGNED: &[Type] = &[S16, S32, S64, S8x4];
const WITH_CARRY: &[Type] = &[U32, S32, U64, S64];

/// Where the sign cannot show in the result, narrow operands need not be extended by it.
fn signless(ty: Type) -> Type {
    match ty {
        S16 => U16,
        S16x2 => U16x2,
        S8x4 => U8x4,
        _ => ty,
    }
}

pub fn widened(value: Expr) -> Expr {
    value.to(crate::Type::B64)
}

/// `add`, `addc`, `sub` and `subc`.
pub fn add_or_subtract<'a>(l: &mut Lowering<'a>) -> LowerResult {
    let subtracts = l.form.opcode.starts_with("sub");
    let combine = |a: Expr<'a>, b| if subtracts { a - b } else { a + b };
    let carry = CarryUse::take(l);
    if carry.is_used() {
        let ty = l.form.ty(WITH_CARRY)?;
        let [d, a, b] = l.form.operands()?;
        let [a, b] = l.read_each([a, b], ty)?;
        let result = carry.apply(l, a, b, subtracts);
        l.write(d, ty, result)
    } else if l.form.flag("sat") {
        let ty = l.form.ty(&[U32, S32, U16x2, S16x2, U8x4, S8x4])?;
        elementwise(l, ty, |[a, b]| combine(widened(a), widened(b)).signed().saturate(element_bits(ty), ty.is_signed()))
    } else {
        let ty = l.form.ty(WITH_PACKED)?;
        elementwise(l, signless(ty), |[a, b]| combine(a, b))
    }
}

/// Whether an instruction reads the carry flag, and whether it writes it.
struct CarryUse {
    comes_in: bool,
    goes_out: bool,
}

impl CarryUse {
    fn take(l: &mut Lowering) -> CarryUse {
        CarryUse { comes_in: l.form.opcode.ends_with('c'), goes_out: l.form.flag("cc") }
    }

    fn is_used(&self) -> bool {
        self.comes_in || self.goes_out
    }

    /// The manual calls the flag of a subtraction its borrow, but nvcc's 128-bit division reads that flag with `addc`
    /// and relies on its being the carry out of `a + !b + 1`. Within a chain of subtractions the two are the same.
    fn apply<'a>(&self, l: &Lowering<'a>, a: Expr<'a>, b: Expr<'a>, subtracts: bool) -> Expr<'a> {
        let step = |a: Expr<'a>, b: Expr<'a>| {
            let result = if subtracts { a - b } else { a + b };
            (result, if subtracts { a.below(b) } else { result.below(a) })
        };
        let flip = |flag: Expr<'a>| if subtracts { !flag } else { flag };
        let (mut result, mut wraps) = step(a.unsigned(), b);
        if self.comes_in {
            let (next, wraps_again) = step(result, flip(l.code.read(l.carry)).to(a.ty));
            result = next;
            wraps = wraps | wraps_again;
        }
        if self.goes_out {
            l.assign(l.carry, flip(wraps));
        }
        result
    }
}

/// `mul`, `mad`, `madc`, `mul24` and `mad24`.
pub fn multiply(l: &mut Lowering) -> LowerResult {
    let adds = l.form.opcode.starts_with("mad");
    let is_24_bit = l.form.opcode.ends_with("24");
    let carry = if adds && !is_24_bit { CarryUse::take(l) } else { CarryUse { comes_in: false, goes_out: false } };
    let half = l.form.one_of(&["lo", "hi", "wide"])?;
    let saturates = adds && half == "hi" && !carry.is_used() && l.form.flag("sat");
    let ty = l.form.ty(match () {
        () if saturates => &[S32],
        () if is_24_bit => WORDS,
        () if carry.is_used() => WITH_CARRY,
        () => INTEGERS,
    })?;
    let result_type = match (half, ty) {
        ("wide", _) if is_24_bit || ty.bits() == 64 => return refuse("`.wide` has no meaning here"),
        ("wide", U16 | S16) => U32,
        ("wide", _) => U64,
        _ => signless(ty),
    };
    let (d, sources) = l.form.destination_and_sources(2 + usize::from(adds))?;
    let [a, b] = l.read_each([&sources[0], &sources[1]], if half == "lo" { signless(ty) } else { ty })?;
    let [a, b] = if is_24_bit { [a.field(0, 24), b.field(0, 24)] } else { [a, b] };
    let product = match (half, ty.bits()) {
        ("hi", _) if is_24_bit => ((widened(a) * widened(b)) >> 16).to(a.ty),
        ("hi", 16) => (a * b) >> 16,
        ("hi", _) => a.binary(Arith::MulHigh(a.int()), b),
        ("wide", 32) => widened(a) * widened(b),
        _ => a * b,
    };
    let result = match sources.get(2).map(|c| l.read(c, result_type)).transpose()? {
        None => product,
        Some(c) if saturates => (widened(product) + widened(c)).saturate(32, true),
        Some(c) if carry.is_used() => carry.apply(l, product, c, false),
        Some(c) => product + c,
    };
    l.write(d, result_type, result)
}

pub fn divide(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(INTEGERS)?;
    elementwise(l, ty, |[a, b]| a.binary(Arith::Div(a.int()), b))
}

pub fn remainder(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(INTEGERS)?;
    elementwise(l, ty, |[a, b]| a.binary(Arith::Rem(a.int()), b))
}

pub fn absolute(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(SIGNED)?;
    elementwise(l, ty, |[a]| a.abs())
}

pub fn negate(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(SIGNED)?;
    elementwise(l, signless(ty), |[a]| -a)
}

pub fn min_or_max(l: &mut Lowering) -> LowerResult {
    let is_min = l.form.opcode == "min";
    let relu = l.form.flag("relu");
    let ty = l.form.ty(if relu { &[S32, S16x2, S8x4] } else { WITH_PACKED })?;
    elementwise(l, ty, |[a, b]| {
        let chosen = if is_min { a.min(b) } else { a.max(b) };
        if relu { chosen.max(0) } else { chosen }
    })
}

/// `sad`
pub fn add_distance(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(INTEGERS)?;
    elementwise(l, ty, |[a, b, c]| c + (a.max(b) - a.min(b)))
}

/// `dp4a` and `dp2a`.
pub fn dot_product(l: &mut Lowering) -> LowerResult {
    let (terms, first_byte) =
        if l.form.opcode == "dp4a" { (4, 0) } else { (2, l.form.choice(&[("lo", 0), ("hi", 2)])?) };
    let a_type = l.form.ty(WORDS)?;
    let b_type = l.form.ty(WORDS)?;
    let [d, a, b, c] = l.form.operands()?;
    let a = l.read(a, a_type)?;
    let b = l.read(b, b_type)?;
    let c = l.word(c)?;
    let bits = 32 / terms;
    l.write(d, U32, (0..terms).fold(c, |sum, i| sum + a.field(i * bits, bits) * b.field((first_byte + i) * 8, 8)))
}
