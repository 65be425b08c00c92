//! Comparison and selection.

use numeric::{Float, FloatRelation, Relation};
use ptx::Operand;
use ptx::Type::{self, *};

use super::bits::logic;
use super::float::{format, take_ftz};
use super::{SCALARS, elements};
use crate::Arith;
use crate::lower::code::Exprs;
use crate::lower::operands::pair;
use crate::lower::{Expr, LowerResult, Lowering};

const COMPARABLE: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64];

pub const RELATIONS: &[(&str, Relation)] = &[
    ("eq", Relation::Eq),
    ("ne", Relation::Ne),
    ("lt", Relation::Lt),
    ("le", Relation::Le),
    ("gt", Relation::Gt),
    ("ge", Relation::Ge),
];
const UNSIGNED_RELATIONS: &[(&str, Relation)] =
    &[("lo", Relation::Lt), ("ls", Relation::Le), ("hi", Relation::Gt), ("hs", Relation::Ge)];

fn float_relation(name: &str) -> Option<FloatRelation> {
    let relation = |name: &str| RELATIONS.iter().find(|relation| relation.0 == name).map(|relation| relation.1);
    match (name, name.strip_suffix('u')) {
        ("num", _) => Some(FloatRelation::Numbers),
        ("nan", _) => Some(FloatRelation::Nan),
        (_, Some(ordered)) => relation(ordered).map(FloatRelation::Unordered),
        (_, None) => relation(name).map(FloatRelation::Ordered),
    }
}

/// What `set` and `setp` share: the outcome for each element, and the predicate to combine it with.
struct CompareOutcome<'a> {
    destination: &'a Operand<'a>,
    outcomes: Exprs<'a>,
    combine: Option<(&'a str, Expr<'a>)>,
}

impl<'a> CompareOutcome<'a> {
    fn take(l: &mut Lowering<'a>) -> LowerResult<Self> {
        let ty = l.form.ty(COMPARABLE)?;
        let float_relation = if ty.is_float() { l.form.take(float_relation) } else { None };
        let float_op =
            float_relation.map(|relation| Arith::FCompare { relation, format: format(ty), ftz: take_ftz(l, ty) });
        let unsigned = if ty.is_signed() || ty.is_float() { None } else { l.form.option(UNSIGNED_RELATIONS) };
        let relation =
            if float_op.is_some() { Relation::Eq } else { unsigned.map_or_else(|| l.form.choice(RELATIONS), Ok)? };
        let combine = l.form.any_of(&["and", "or", "xor"]);
        let (destination, sources) = l.form.destination_and_sources(2 + usize::from(combine.is_some()))?;
        let [a, b] = l.read_each([&sources[0], &sources[1]], ty)?.map(|source| elements(source, ty));
        let outcomes =
            a.into_iter().zip(b).map(|(a, b)| float_op.map_or_else(|| a.compare(relation, b), |op| a.binary(op, b)));
        let combine = combine.zip(sources.get(2).map(|c| l.predicate(c)).transpose()?);
        Ok(CompareOutcome { destination, outcomes: outcomes.collect(), combine })
    }

    fn combined(&self, outcome: Expr<'a>) -> Expr<'a> {
        self.combine.map_or(outcome, |(op, c)| logic(op, outcome, c))
    }
}

/// `setp`. The second destination takes the upper element of a pair, or else the opposite outcome.
pub fn set_predicate(l: &mut Lowering) -> LowerResult {
    let comparison = CompareOutcome::take(l)?;
    let [p, q] = pair(comparison.destination);
    let first = comparison.outcomes[0];
    l.write(p, Pred, comparison.combined(first))?;
    if *q == Operand::Sink {
        return Ok(());
    }
    l.write(q, Pred, comparison.combined(comparison.outcomes.get(1).copied().unwrap_or_else(|| !first)))
}

pub fn set(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(&[U16, S16, U32, S32, F16, F16x2, Bf16, Bf16x2, F32])?;
    let comparison = CompareOutcome::take(l)?;
    let bits = ty.bits() / comparison.outcomes.len() as u32;
    let truth = l.code.constant(crate::Type::B32, if ty.is_float() { format(ty).encode(1.0) } else { u64::MAX });
    let results: Exprs =
        comparison.outcomes.iter().map(|&outcome| comparison.combined(outcome).select(truth, 0)).collect();
    l.write(comparison.destination, ty, l.code.pack(&results, bits))
}

/// `selp`
pub fn select(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(SCALARS)?;
    let [d, a, b, c] = l.form.operands()?;
    let [a, b] = l.read_each([a, b], ty)?;
    let c = l.predicate(c)?;
    l.write(d, ty, c.select(a, b))
}

/// `slct`
pub fn select_by_sign(l: &mut Lowering) -> LowerResult {
    let ty = l.form.ty(SCALARS)?;
    let sign_type = l.form.ty(&[S32, F32])?;
    let test = match sign_type {
        F32 => Arith::FCompare {
            relation: FloatRelation::Ordered(Relation::Ge),
            format: Float::F32,
            ftz: l.form.flag("ftz"),
        },
        _ => Arith::Compare(Relation::Ge, numeric::Int::S32),
    };
    let [d, a, b, c] = l.form.operands()?;
    let [a, b] = l.read_each([a, b], ty)?;
    let c = l.read(c, sign_type)?;
    l.write(d, ty, c.binary(test, 0).select(a, b))
}
