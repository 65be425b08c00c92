//! Exchanges between the lanes of a warp.

use numeric::Float;
use ptx::Operand;
use ptx::Type::{B32, B64, F32, Pred, S32, U32};

use super::atomic::integer_operation;
use super::float::magnitude;
use crate::lower::operands::pair;
use crate::lower::{Expr, LowerResult, Lowering};
use crate::{Arith, Collective, Op, Shuffle, Type};

/// The lanes that take part in a collective.
#[derive(Clone, Copy)]
struct MemberMask<'a>(Expr<'a>);

/// The `N` operands before the member mask, and the mask. Before `.sync` existed, the active lanes took part.
fn take_operands<'a, const N: usize>(l: &mut Lowering<'a>) -> LowerResult<(&'a [Operand<'a>; N], MemberMask<'a>)> {
    match (l.form.flag("sync"), l.form.operands_and_optional()?) {
        (true, (operands, Some(mask))) => Ok((operands, MemberMask(l.word(mask)?))),
        (false, (operands, None)) => Ok((operands, MemberMask(l.code.value(Op::ActiveMask, &[], Type::B32)))),
        _ => l.form.miscounted(),
    }
}

impl<'a> MemberMask<'a> {
    fn exchange(self, l: &Lowering<'a>, collective: Collective, value: Expr<'a>) -> Expr<'a> {
        l.code.value(Op::Collective(collective), &[self.0, value], Type::B32)
    }

    fn ballot(self, l: &Lowering<'a>, vote: Expr<'a>) -> Expr<'a> {
        self.exchange(l, Collective::Ballot, vote)
    }

    /// The members that exist and have not exited.
    fn present(self, l: &Lowering<'a>) -> Expr<'a> {
        self.ballot(l, l.code.constant(Type::Pred, 1))
    }
}

pub fn shuffle(l: &mut Lowering) -> LowerResult {
    let modes = [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    let mode = l.form.choice(&modes)?;
    let ty = l.form.ty(&[B32])?;
    let ([d, a, b, c], members) = take_operands(l)?;
    let [d, p] = pair(d);
    let [a, b, c] = l.read_each([a, b, c], ty)?;
    let results =
        l.code.emit(Op::Collective(Collective::Shuffle(mode)), &[members.0, a, b, c], &[Type::B32, Type::Pred]);
    l.write(d, ty, results[0])?;
    l.write(p, Pred, results[1])
}

pub fn vote(l: &mut Lowering) -> LowerResult {
    let mode = l.form.one_of(&["ballot", "all", "any", "uni"])?;
    let ty = l.form.ty(if mode == "ballot" { &[B32] } else { &[Pred] })?;
    let ([d, a], members) = take_operands(l)?;
    let vote = l.predicate(a)?;
    let nobody = |vote| members.ballot(l, vote).equals(0);
    let result = match mode {
        "ballot" => members.ballot(l, vote),
        "any" => members.ballot(l, vote).differs(0),
        "all" => nobody(!vote),
        _ => nobody(vote) | nobody(!vote),
    };
    l.write(d, ty, result)
}

/// `match`
pub fn find_equals(l: &mut Lowering) -> LowerResult {
    let mode = l.form.one_of(&["any", "all"])?;
    let ty = l.form.ty(&[B32, B64])?;
    let ([d, a], members) = take_operands(l)?;
    let value = l.read(a, ty)?;
    let equals = members.exchange(l, Collective::Match, value);
    if mode == "any" {
        return l.write(d, B32, equals);
    }
    let [d, p] = pair(d);
    let unanimous = equals.equals(members.present(l));
    l.write(d, B32, unanimous.select(equals, 0))?;
    l.write(p, Pred, unanimous)
}

/// `redux`
pub fn reduce(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(&[B32, U32, S32, F32])?;
    let name = l.form.one_of(if ty == F32 { &["min", "max"] } else { &["add", "min", "max", "and", "or", "xor"] })?;
    let of_magnitudes = ty == F32 && l.form.flag("abs");
    let nan = ty == F32 && l.form.flag("NaN");
    let op = match integer_operation(name, ty) {
        Some(op) if ty != F32 => op,
        _ if name == "min" => Arith::FMin { format: Float::F32, ftz: false, nan },
        _ => Arith::FMax { format: Float::F32, ftz: false, nan },
    };
    let ([d, a], members) = take_operands(l)?;
    let value = l.read(a, ty)?;
    let value = if of_magnitudes { magnitude(value, Float::F32) } else { value };
    l.write(d, ty, members.exchange(l, Collective::Reduce(op), value))
}

/// `elect`, which chooses the lowest lane.
pub fn elect(l: &mut Lowering) -> LowerResult {
    let ([d], members) = take_operands(l)?;
    let leader = members.present(l).unary(Arith::BitReverse(Type::B32)).unary(Arith::LeadingZeros(Type::B32));
    let [d, p] = pair(d);
    let lane = l.special_register("%laneid", None)?;
    l.write(d, B32, leader)?;
    l.write(p, Pred, leader.equals(lane))
}

pub fn active_mask(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(&[B32])?;
    let [d] = l.form.operands()?;
    l.write(d, ty, l.code.value(Op::ActiveMask, &[], Type::B32))
}
