//! The video instructions. Scalar ones compute in 64 bits, and those on pairs and quads in 32, so nothing overflows
//! before it is saturated.
//!
//! For the scalar ones `ptxas` writes other instructions, which depart from the manual. These follow `ptxas` 13.4.

use numeric::Relation;
use ptx::Operand;
use ptx::Type::{self, U32};

use super::WORDS;
use super::bits::amount_rule;
use super::compare::RELATIONS;
use super::integer::widened;
use crate::lower::{Expr, LowerResult, Lowering, refuse};

/// What the opcode and its leading modifiers ask for.
struct VideoOperation<'a> {
    /// The opcode without its `v` and its count: "add", "set".
    name: &'a str,
    relation: Option<Relation>,
    result: Type,
    sources: [Type; 2],
    saturates: bool,
}

impl<'a> VideoOperation<'a> {
    fn take(l: &mut Lowering<'a>) -> LowerResult<Self> {
        let name = l.form.opcode[1..].trim_end_matches(['2', '4']);
        let relation = if name == "set" { Some(l.form.choice(RELATIONS)?) } else { None };
        let result = if name == "set" { None } else { Some(l.form.ty(WORDS)?) };
        let saturates = result.is_some() && l.form.flag("sat");
        let sources = [l.form.ty(WORDS)?, l.form.ty(WORDS)?];
        Ok(VideoOperation { name, relation, result: result.unwrap_or(sources[0]), sources, saturates })
    }

    fn is_shift(&self) -> bool {
        self.name.starts_with("sh")
    }

    /// The result for two extended operands.
    fn apply(&self, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
        let a = a.signed();
        let b = b.signed();
        match (self.name, self.relation) {
            (_, Some(relation)) => a.compare(relation, b).to(a.ty).signed(),
            ("add", _) => a + b,
            ("sub", _) => a - b,
            ("absdiff", _) => (a - b).abs(),
            ("min", _) => a.min(b),
            ("max", _) => a.max(b),
            ("shl", _) => a << b.to(crate::Type::B32),
            ("shr", _) => a >> b.to(crate::Type::B32),
            // The average, rounded away from zero.
            _ => (a + b + (!(a + b).below(0)).to(a.ty)) >> 1,
        }
    }

    /// `.sat` of a scalar instruction whose destination has `bits` bits.
    fn saturate(&self, value: Expr<'a>, bits: u32) -> Expr<'a> {
        let signed = self.result.is_signed();
        match bits {
            // Of a shift only 34 bits count, and it saturates to a word whatever its destination.
            _ if self.is_shift() => value.field(0, 34).saturate(32, signed),
            32 if signed => value.saturate(32, true),
            // Nothing bounds an unsigned word from above.
            32 => value.max(0),
            // In a byte or a half, a negative number is too large.
            _ => value.unsigned().saturate(bits, signed),
        }
    }

    /// `.min` or `.max` with `c`. Sums and saturated shifts are first cut to a signed word.
    fn bound(&self, value: Expr<'a>, c: Expr<'a>, is_min: bool) -> Expr<'a> {
        let is_cut = matches!(self.name, "add" | "sub") || self.is_shift() && self.saturates;
        let value = if is_cut { value.signed().field(0, 32) } else { value }.with_sign(self.result.is_signed());
        if is_min { value.min(c) } else { value.max(c) }
    }
}

/// An operand without its selector, and the selector.
fn split<'a>(operand: &Operand<'a>) -> (Operand<'a>, Option<&'a str>) {
    if let Operand::Part(name, selector) = *operand {
        (Operand::Name(name), Some(selector))
    } else {
        (operand.clone(), None)
    }
}

/// The parts that a selector such as `.b3210` or `.h1` names, lowest first, each below `limit`.
fn selected(selector: &str, bits: u32, limit: u32) -> LowerResult<Vec<u32>> {
    let digits = selector.strip_prefix(if bits == 8 { 'b' } else { 'h' }).filter(|digits| !digits.is_empty());
    let parts = digits
        .and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(10).filter(|&part| part < limit)).collect());
    parts.map_or_else(|| refuse(format!("`.{selector}` is no selector here")), Ok)
}

/// The start and width of the one byte or half that a scalar instruction's selector names, or of the whole word.
fn scalar_field(selector: Option<&str>) -> LowerResult<(u32, u32)> {
    let Some(selector) = selector else { return Ok((0, 32)) };
    let bits = if selector.starts_with('b') { 8 } else { 16 };
    match selected(selector, bits, 32 / bits)?[..] {
        [part] => Ok((part * bits, bits)),
        _ => refuse(format!("`.{selector}` selects more than one part")),
    }
}

fn scalar_source<'a>(l: &mut Lowering<'a>, operand: &Operand<'a>, ty: Type) -> LowerResult<Expr<'a>> {
    let (register, selector) = split(operand);
    let (start, bits) = scalar_field(selector)?;
    Ok(widened(l.read(&register, ty)?.field(start, bits)))
}

/// `vadd`, `vsub`, `vabsdiff`, `vmin`, `vmax`, `vshl`, `vshr` and `vset`.
pub fn scalar(l: &mut Lowering) -> LowerResult {
    let operation = VideoOperation::take(l)?;
    let amount = operation.is_shift().then(|| amount_rule(l)).transpose()?;
    let secondary = l.form.any_of(&["add", "min", "max"]);
    let ([d, a, b], c) = l.form.operands_and_optional()?;
    let (d, merged) = split(d);
    let (start, bits) = scalar_field(merged)?;
    let a = scalar_source(l, a, operation.sources[0])?;
    let b = scalar_source(l, b, operation.sources[1])?;
    let mut result = operation.apply(a, amount.map_or(b, |amount| amount(b).min(32)));
    if operation.saturates {
        result = operation.saturate(result, bits);
    }
    if secondary.is_some() || merged.is_some() {
        let Some(c) = c else { return l.form.miscounted() };
        let c = widened(l.read(c, operation.result)?);
        result = match secondary {
            Some("add") => result + c,
            Some(name) => operation.bound(result, c, name == "min"),
            None => c.with_field(start, bits, result),
        };
    }
    l.write(&d, U32, result)
}

/// `vmad`. A whole word is read as signed, whatever its type.
pub fn multiply_add(l: &mut Lowering) -> LowerResult {
    let VideoOperation { sources: [a_type, b_type], saturates, .. } = VideoOperation::take(l)?;
    let plus_one = l.form.flag("po");
    let scale = l.form.option(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let [d, sources @ ..] = l.form.operands::<4>()?;
    let [(a, a_negated), (b, b_negated), (c, c_negated)] = sources.each_ref().map(|operand| match operand {
        Operand::Negated(operand) => (&**operand, true),
        _ => (operand, false),
    });
    let product_signed = a_type.is_signed() || b_type.is_signed() || a_negated != b_negated;
    let signed = product_signed || c_negated;
    let [a, b] = [scalar_source(l, a, a_type)?, scalar_source(l, b, b_type)?].map(|it| it.signed().field(0, 32));
    let product = a * b;
    let c = widened(l.word(c)?.signed());
    let sum = if a_negated != b_negated { -product } else { product } + if c_negated { -c } else { c };
    let result = (sum + u32::from(plus_one)).with_sign(signed) >> scale;
    l.write(d, U32, if saturates { result.signed().saturate(32, signed) } else { result })
}

/// The instructions on pairs and quads: `vadd2`, `vset4` and so on.
pub fn simd(l: &mut Lowering) -> LowerResult {
    let count: u32 = if l.form.opcode.ends_with('2') { 2 } else { 4 };
    let operation = VideoOperation::take(l)?;
    let accumulates = l.form.flag("add");
    let bits = 32 / count;
    let [(d, mask), (a, a_selector), (b, b_selector), (c, _)] = l.form.operands::<4>()?.each_ref().map(split);
    let parts = |selector: Option<&str>, limit, first: u32| {
        selector.map_or_else(|| Ok((first..first + count).collect()), |selector| selected(selector, bits, limit))
    };
    let mask = parts(mask, count, 0)?;
    let a_parts = parts(a_selector, 2 * count, 0)?;
    let b_parts = parts(b_selector, 2 * count, count)?;
    if [a_parts.len(), b_parts.len()] != [count as usize; 2] {
        return refuse("a selector has the wrong length");
    }
    let [a, b, mut result] = l.read_each([&a, &b, &c], U32)?;
    let source = |part: u32, ty: Type| {
        if part < count { a } else { b }.with_sign(ty.is_signed()).field(part % count * bits, bits)
    };
    for lane in mask {
        let [x, y] =
            [(&a_parts, 0), (&b_parts, 1)].map(|(parts, side)| source(parts[lane as usize], operation.sources[side]));
        let value = operation.apply(x, y);
        let value = if operation.saturates { value.saturate(bits, operation.result.is_signed()) } else { value };
        result = if accumulates { result + value } else { result.with_field(lane * bits, bits, value) };
    }
    l.write(&d, U32, result)
}
