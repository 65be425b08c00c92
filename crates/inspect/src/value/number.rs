//! How one number is written.

use numeric::Float;
use ptx::limits::NESTING;

use super::source::ValueSource;
use crate::expression::ESCAPES;
use crate::scalar::{ScalarType, decode, encode};
use crate::types::{CType, TypeKind};

/// The powers of ten that are written out, as in 0.0001 and 100000000.
const PLAIN_EXPONENTS: std::ops::RangeInclusive<i32> = -4..=8;

/// Enough to tell any two numbers of sixteen bits apart.
const MOST_HALF_DIGITS: usize = 5;

/// For any type but an array or a structure.
pub fn text(ty: &CType, bits: u128) -> String {
    match ty.kind() {
        TypeKind::Number(scalar) => number(*scalar, bits),
        TypeKind::Character(_) => format!("'{}'", escaped(bits as u8, b'\'')),
        TypeKind::Enumeration(scalar, enumerators) => {
            enumerators.iter().find(|it| it.bits == bits).map_or_else(|| number(*scalar, bits), |it| it.name.clone())
        }
        _ => format!("{bits:#x}"),
    }
}

pub fn escaped(byte: u8, quote: u8) -> String {
    match ESCAPES.iter().find(|(_, it)| *it == byte) {
        Some((letter, _)) => format!("\\{}", char::from(*letter)),
        None if byte == quote => format!("\\{}", char::from(quote)),
        None if byte == b' ' || byte.is_ascii_graphic() => char::from(byte).to_string(),
        None => format!("\\x{byte:02x}"),
    }
}

fn number(scalar: ScalarType, bits: u128) -> String {
    match scalar {
        ScalarType::Bool if bits <= 1 => (bits == 1).to_string(),
        ScalarType::Signed { .. } => (scalar.extend(bits) as i128).to_string(),
        ScalarType::Bool | ScalarType::Unsigned { .. } => bits.to_string(),
        ScalarType::Float(format) => float(format, bits),
    }
}

fn float(format: Float, bits: u128) -> String {
    let exact = decode(format, bits);
    if !exact.is_finite() {
        return exact.to_string().to_lowercase();
    }
    let scientific = shortest(format, exact);
    let exponent = scientific.rsplit('e').next().and_then(|exponent| exponent.parse().ok()).unwrap_or(0);
    if !PLAIN_EXPONENTS.contains(&exponent) {
        scientific
    } else if exact.fract() == 0.0 {
        // The largest half reads back from 65500, but 65504 is no longer.
        exact.to_string()
    } else {
        scientific.parse().unwrap_or(exact).to_string()
    }
}

/// The fewest digits that read back as the same number of this format, with an exponent.
fn shortest(format: Float, exact: f64) -> String {
    let reads_back = |text: &String| text.parse().is_ok_and(|read| encode(format, read) == encode(format, exact));
    match format {
        Float::F64 => format!("{exact:e}"),
        Float::F32 => format!("{:e}", exact as f32),
        _ => {
            let mut texts = (0..MOST_HALF_DIGITS).map(|decimals| format!("{exact:.decimals$e}"));
            texts.find(reads_back).unwrap_or_else(|| format!("{exact:e}"))
        }
    }
}

/// The members of a union are passed over, since nothing tells which is in use.
pub fn has_non_finite(ty: &CType, bytes: &[u8]) -> bool {
    // A damaged structure may hold itself, many times over.
    let mut fuel = bytes.len().saturating_mul(NESTING);
    search(ty, bytes, NESTING, &mut fuel)
}

fn search(ty: &CType, bytes: &[u8], depth: usize, fuel: &mut usize) -> bool {
    if depth == 0 || *fuel == 0 {
        return false;
    }
    *fuel -= 1;
    match ty.kind() {
        TypeKind::Number(ScalarType::Float(format)) => {
            ValueSource::of_bytes(bytes).scalar(ty, 0, None).is_ok_and(|bits| !decode(*format, bits).is_finite())
        }
        TypeKind::Array { of, count } => of.stride().is_some_and(|stride| {
            let mut elements = bytes.chunks(stride as usize).take(count.map_or(usize::MAX, |count| count as usize));
            elements.any(|element| search(of, element, depth - 1, fuel))
        }),
        TypeKind::Record(record) => record.members().iter().filter(|member| !member.is_in_union).any(|member| {
            bytes.get(member.offset as usize..).is_some_and(|rest| search(&member.ty, rest, depth - 1, fuel))
        }),
        _ => false,
    }
}
