//! `cvt`, between any two types.

use numeric::{Float, FloatMode, Rounding};
use ptx::Type::{self, *};

use super::float::{ROUNDINGS, flush, format, is_nan, magnitude, relu};
use super::{element_bits, elements, int};
use crate::Arith;
use crate::lower::code::{Exprs, holding};
use crate::lower::{Expr, LowerResult, Lowering, refuse};

const CONVERTIBLE: &[Type] =
    &[U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, Tf32, F32, F64, E4m3x2, E5m2x2];
const INTEGER_ROUNDINGS: &[(&str, Rounding)] =
    &[("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];

pub fn convert(l: &mut Lowering) -> LowerResult {
    if l.form.flag("pack") {
        return pack(l);
    }
    let to = l.form.ty(CONVERTIBLE)?;
    let from = l.form.ty(CONVERTIBLE)?;
    let conversion = ElementConversion::take(l, from, to)?;
    let [results, per_source] = [to, from].map(|ty| (ty.bits() / element_bits(ty)) as usize);
    if per_source > results {
        return refuse("a pair does not convert to a single value");
    }
    // Of two sources, the first becomes the upper half.
    let (d, sources) = l.form.destination_and_sources(results / per_source)?;
    let mut converted = Exprs::new();
    for source in sources.iter().rev() {
        converted.extend(elements(l.read(source, from)?, from).into_iter().map(|value| conversion.apply(value)));
    }
    l.write(d, to, if results == 1 { converted[0] } else { l.code.pack(&converted, element_bits(to)) })
}

/// The conversion of one element.
struct ElementConversion {
    from: Type,
    to: Type,
    rounding: Rounding,
    /// Whether a float is rounded to a whole number.
    to_integral: bool,
    ftz: bool,
    saturates: bool,
    satfinite: bool,
    relu: bool,
}

impl ElementConversion {
    fn take(l: &mut Lowering, from: Type, to: Type) -> LowerResult<ElementConversion> {
        let form = &mut l.form;
        let integer_rounding = match (from.is_float(), to.is_float()) {
            (true, false) => Some(form.choice(INTEGER_ROUNDINGS)?),
            (true, true) if from == to => form.option(INTEGER_ROUNDINGS),
            _ => None,
        };
        let rounding = match to {
            _ if integer_rounding.is_some() || !to.is_float() => integer_rounding,
            Tf32 if form.flag("rna") => Some(Rounding::NearestAway),
            _ => form.option(ROUNDINGS),
        };
        let between_floats = from.is_float() && to.is_float() && integer_rounding.is_none();
        Ok(ElementConversion {
            from,
            to,
            rounding: rounding.unwrap_or(Rounding::Nearest),
            to_integral: integer_rounding.is_some(),
            ftz: (from == F32 || to == F32) && form.flag("ftz"),
            saturates: form.flag("sat"),
            satfinite: between_floats && from != to && form.flag("satfinite"),
            relu: between_floats && form.flag("relu"),
        })
    }

    fn apply<'a>(&self, value: Expr<'a>) -> Expr<'a> {
        let ElementConversion { from, to, rounding, ftz, .. } = *self;
        let mode = FloatMode { format: format(from), rounding, ftz };
        let result = match (from.is_float(), to.is_float()) {
            (false, false) if self.saturates => {
                return value.saturate(to.bits(), to.is_signed()).to(holding(to.bits()));
            }
            (false, false) => return value.to(holding(to.bits())),
            (true, false) => return to_integer(value, mode, to),
            (false, true) => value.unary(Arith::IntToFloat { from: value.int(), to: format(to), rounding }).unsigned(),
            _ if self.to_integral => value.unary(Arith::RoundToIntegral(mode)),
            // Even this is arithmetic for a half, and so changes a NaN.
            _ if from == to && to.bits() == 16 => value.binary(Arith::FMul(mode), mode.format.encode(1.0)),
            _ if format(from) == format(to) => flush(value, mode.format, ftz),
            _ => self.between_formats(value),
        };
        let result = if self.relu { relu(result, format(to)) } else { result };
        let result = if self.saturates { result.unary(Arith::Saturate(format(to))) } else { result };
        result.within(element_bits(to))
    }

    fn between_formats<'a>(&self, value: Expr<'a>) -> Expr<'a> {
        let ElementConversion { rounding, ftz, satfinite, .. } = *self;
        let [from, to] = [self.from, self.to].map(format);
        let convert = |value: Expr<'a>, ftz| value.unary(Arith::Convert { from, to, rounding, ftz, satfinite });
        match (from, to) {
            // No arithmetic is done for these two, so a NaN stays as it is.
            (Float::BF16, Float::F32) if !ftz => value << 16,
            (Float::F32, Float::TF32) if rounding == Rounding::NearestAway => round_to_tf32(value, satfinite),
            // Flushing is a step of its own, which loses a NaN's payload.
            (Float::F32, Float::F64) => convert(flush(value, from, ftz), false),
            // A GPU does not flush here, whatever the instruction says.
            (Float::F32, Float::F16) => convert(value, false),
            _ => convert(value, ftz),
        }
    }
}

/// `cvt.rna.tf32.f32`
fn round_to_tf32(value: Expr<'_>, satfinite: bool) -> Expr<'_> {
    const LAST_PLACE: u32 = 1 << 13;
    let is_finite = |bits| magnitude(bits, Float::F32).below(f32::INFINITY.to_bits());
    let rounded = is_finite(value).select(value + LAST_PLACE / 2, value) & !(LAST_PLACE - 1);
    if satfinite { is_finite(rounded).select(rounded, rounded - LAST_PLACE) } else { rounded }
}

fn to_integer(value: Expr, from: FloatMode, to: Type) -> Expr {
    let result = value
        .unary(Arith::FloatToInt { from, to: int(to) })
        .with_sign(to.is_signed())
        .saturate(to.bits(), to.is_signed());
    if from.format == Float::F64 && matches!(to, U8 | U16) {
        // A NaN of this source sets the top bit alone, and saturation would have set them all.
        return is_nan(value, from.format).select(result.like(1 << (to.bits() - 1)), result);
    }
    result
}

/// `cvt.pack`
fn pack(l: &mut Lowering) -> LowerResult {
    let name = l.form.one_of(&["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])?;
    let signed = name.starts_with('s');
    let bits = name[1..].parse().unwrap_or(16);
    l.form.one_of(&["sat"])?;
    l.form.ty(&[S32])?;
    let has_rest = bits < 16;
    if has_rest {
        l.form.ty(&[B32])?;
    }
    let (d, sources) = l.form.destination_and_sources(2 + usize::from(has_rest))?;
    let parts = l.read_each([&sources[1], &sources[0]], S32)?.map(|source| source.saturate(bits, signed));
    let packed = l.code.pack(&parts, bits);
    let result = if has_rest { packed | (l.word(&sources[2])? << (2 * bits)) } else { packed };
    l.write(d, U32, result)
}
