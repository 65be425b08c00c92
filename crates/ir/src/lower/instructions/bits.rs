//! Logic, shifts, bit fields and byte permutations.

use ptx::Type::{self, *};

use super::{BITS, WORDS, elementwise};
use crate::Arith;
use crate::lower::operands::{immediate, pair};
use crate::lower::{Expr, LowerResult, Lowering};

const LOGICAL: &[Type] = &[Pred, B16, B32, B64];
const WIDE_BITS: &[Type] = &[B32, B64];
const WIDE_INTEGERS: &[Type] = &[U32, S32, U64, S64];

/// `a op b`, where `op` is "and", "or" or "xor".
pub fn logic<'a>(op: &str, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    match op {
        "and" => a & b,
        "or" => a | b,
        _ => a ^ b,
    }
}

pub fn and_or_xor(l: &mut Lowering) -> LowerResult {
    let op = l.form.opcode;
    let ty = l.form.ty(LOGICAL)?;
    elementwise(l, ty, |[a, b]| logic(op, a, b))
}

pub fn not(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(LOGICAL)?;
    elementwise(l, ty, |[a]| !a)
}

pub fn logical_not(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(BITS)?;
    elementwise(l, ty, |[a]| a.equals(0).to(a.ty))
}

/// `lop3`
pub fn truth_table(l: &mut Lowering) -> LowerResult {
    let combine = l.form.any_of(&["and", "or"]);
    l.form.ty(&[B32])?;
    let ([d, a, b, c, table], q) = l.form.operands_and_optional()?;
    let result =
        look_up(immediate(table)? & 0xff, &l.read_each([a, b, c], B32)?).unwrap_or_else(|bits| l.code.word(bits));
    match (combine, q) {
        (None, None) => l.write(d, B32, result),
        (Some(op), Some(q)) => {
            let [d, p] = pair(d);
            let q = l.predicate(q)?;
            l.write(d, B32, result)?;
            l.write(p, Pred, logic(op, result.differs(0), q))
        }
        _ => l.form.miscounted(),
    }
}

/// The function of `inputs` that has this truth table; `Err` if it is a constant. The plainest operation is chosen
/// at each step, so that an input that the table ignores is not used at all.
fn look_up<'a>(table: u64, inputs: &[Expr<'a>]) -> Result<Expr<'a>, u32> {
    let Some((&first, rest)) = inputs.split_first() else { return Err(if table == 0 { 0 } else { !0 }) };
    let rows = 1 << rest.len();
    let when_set = table >> rows;
    let when_clear = table & ((1 << rows) - 1);
    if when_set == when_clear {
        return look_up(when_set, rest);
    }
    Ok(match (look_up(when_set, rest), look_up(when_clear, rest)) {
        (Err(0), Err(_)) => !first,
        (Err(_), Err(_)) => first,
        (Ok(set), Err(0)) => first & set,
        (Ok(set), Err(_)) => !first | set,
        (Err(0), Ok(clear)) => !first & clear,
        (Err(_), Ok(clear)) => first | clear,
        (Ok(set), Ok(clear)) => (first & set) | (!first & clear),
    })
}

pub fn shift(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
    let [d, a, b] = l.form.operands()?;
    let a = l.read(a, ty)?;
    let amount = l.word(b)?;
    l.write(d, ty, if l.form.opcode == "shl" { a << amount } else { a >> amount })
}

/// Takes `.clamp` or `.wrap`, and gives the rule for an amount of bits. The IR's shifts clamp by themselves.
pub fn amount_rule(l: &mut Lowering) -> LowerResult<fn(Expr) -> Expr> {
    Ok(if l.form.one_of(&["clamp", "wrap"])? == "wrap" { |amount| amount & 31 } else { |amount| amount })
}

/// `shf`
pub fn funnel_shift(l: &mut Lowering) -> LowerResult {
    let op = l.form.choice(&[("l", Arith::FunnelLeft), ("r", Arith::FunnelRight)])?;
    let amount = amount_rule(l)?;
    let ty = l.form.ty(&[B32])?;
    let code = l.code;
    elementwise(l, ty, |[a, b, c]| code.arith(op, &[a, b, amount(c)]))
}

/// `popc` and `clz`.
pub fn count_bits(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(WIDE_BITS)?;
    let [d, a] = l.form.operands()?;
    let a = l.read(a, ty)?;
    l.write(d, U32, a.unary(if l.form.opcode == "popc" { Arith::PopCount(a.ty) } else { Arith::LeadingZeros(a.ty) }))
}

pub fn reverse(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(WIDE_BITS)?;
    elementwise(l, ty, |[a]| a.unary(Arith::BitReverse(a.ty)))
}

/// `bfind`
pub fn find_highest(l: &mut Lowering) -> LowerResult {
    let as_shift = l.form.flag("shiftamt");
    let ty = l.form.ty(WIDE_INTEGERS)?;
    let [d, a] = l.form.operands()?;
    let a = l.read(a, ty)?;
    let top = ty.bits() - 1;
    let magnitude = if ty.is_signed() { a ^ (a >> top) } else { a };
    let zeros = magnitude.unary(Arith::LeadingZeros(a.ty));
    l.write(d, U32, if as_shift { magnitude.differs(0).select(zeros, -1) } else { zeros.like(top) - zeros })
}

/// `fns`. Counting down from the base is counting up in the reversed mask.
pub fn find_nth(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(&[B32])?;
    elementwise(l, ty, |[mask, base, offset]| {
        let count = Arith::PopCount(mask.ty);
        let downwards = offset.signed().below(0);
        let start = downwards.select(base ^ 31, base);
        let ahead = downwards.select(mask.unary(Arith::BitReverse(mask.ty)), mask) >> start;
        let ahead = offset.equals(0).select(ahead & 1, ahead);
        let wanted = offset.abs().unsigned().max(1);
        // Bisects for the longest run of low bits that holds too few ones.
        let distance = [16, 8, 4, 2, 1].into_iter().fold(base.like(0), |distance, step| {
            let longer = distance + step;
            (ahead & low_mask(base, longer)).unary(count).below(wanted).select(longer, distance)
        });
        let found = start + distance;
        (!ahead.unary(count).below(wanted)).select(downwards.select(found ^ 31, found), -1)
    })
}

/// The lowest `length` bits of the type of `model`, or all of them.
fn low_mask<'a>(model: Expr<'a>, length: Expr<'a>) -> Expr<'a> {
    !(model.like(-1) << length)
}

/// Extends the lowest `length` bits of `value` by its sign. No bits at all give zero.
fn extend<'a>(value: Expr<'a>, length: Expr<'a>, signed: bool) -> Expr<'a> {
    if !signed {
        return value & low_mask(value, length);
    }
    let unused = length.like(value.ty.bits()) - length.min(value.ty.bits());
    (value << unused) >> unused
}

/// A field's start and length. The manual reads a byte of each, but for 64 bits a GPU reads all of them.
fn field_bounds<'a>(l: &mut Lowering<'a>, bounds: [&ptx::Operand<'a>; 2], ty: Type) -> LowerResult<[Expr<'a>; 2]> {
    Ok(l.read_each(bounds, U32)?.map(|bound| if ty.bits() == 64 { bound } else { bound & 0xff }))
}

/// `bfe`. A signed field that runs past the top takes the sign of the whole value, as the first shift gives it.
pub fn extract_field(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(WIDE_INTEGERS)?;
    let [d, a, b, c] = l.form.operands()?;
    let a = l.read(a, ty)?;
    let [start, length] = field_bounds(l, [b, c], ty)?;
    l.write(d, ty, extend(a >> start, length, ty.is_signed()))
}

/// `bfi`
pub fn insert_field(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(WIDE_BITS)?;
    let [f, a, b, c, d] = l.form.operands()?;
    let [a, b] = l.read_each([a, b], ty)?;
    let [start, length] = field_bounds(l, [c, d], ty)?;
    let mask = low_mask(a, length) << start;
    l.write(f, ty, (b & !mask) | ((a << start) & mask))
}

/// `szext`
pub fn extend_field(l: &mut Lowering) -> LowerResult {
    let amount = amount_rule(l)?;
    let ty = l.form.ty(WORDS)?;
    elementwise(l, ty, |[a, b]| extend(a, amount(b.unsigned()), ty.is_signed()))
}

/// `bmsk`
pub fn make_mask(l: &mut Lowering) -> LowerResult {
    let amount = amount_rule(l)?;
    let ty = l.form.ty(&[B32])?;
    elementwise(l, ty, |[a, b]| low_mask(a, amount(b)) << amount(a))
}

/// `prmt`. A mode is a table of four selectors, indexed by the two low bits of `c`.
pub fn permute(l: &mut Lowering) -> LowerResult {
    let selectors = l.form.option(&[
        ("f4e", 0x6543_5432_4321_3210),
        ("b4e", 0x0123_7012_6701_5670),
        ("rc8", 0x3333_2222_1111_0000),
        ("ecl", 0x3333_3222_3211_3210),
        ("ecr", 0x3210_2210_1110_0000),
        ("rc16", 0x3232_1010_3232_1010),
    ]);
    let ty = l.form.ty(&[B32])?;
    let code = l.code;
    elementwise(l, ty, |[a, b, c]| {
        let selector = selectors.map_or(c, |table| (code.constant(crate::Type::B64, table) >> ((c & 3) << 4)).to(c.ty));
        code.arith(Arith::Permute, &[a, b, selector])
    })
}
