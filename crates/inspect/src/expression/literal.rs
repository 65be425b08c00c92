//! The values and types of literals.

use std::num::IntErrorKind;

use crate::Error;
use crate::scalar::ScalarType;

pub fn number(text: &str) -> Result<(ScalarType, u128), Error> {
    let plain = text.replace('\'', "").to_ascii_lowercase();
    let not_a_number = || Error::new(format!("`{text}` is not a number"));
    if !plain.starts_with("0x") && plain.contains(['.', 'e', 'f']) {
        return float(&plain).ok_or_else(not_a_number);
    }
    let unsuffixed = plain.trim_end_matches(['u', 'l']);
    let suffix = &plain[unsuffixed.len()..];
    if !["", "u", "l", "ul", "lu", "ll", "ull", "llu"].contains(&suffix) {
        return Err(not_a_number());
    }
    let (radix, digits) = match unsuffixed.as_bytes() {
        [b'0', b'x', ..] => (16, &unsuffixed[2..]),
        [b'0', b'b', ..] => (2, &unsuffixed[2..]),
        [b'0', ..] => (8, unsuffixed),
        _ => (10, unsuffixed),
    };
    let value = u64::from_str_radix(digits, radix).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow => Error::new(format!("`{text}` does not fit in 64 bits")),
        _ => not_a_number(),
    })?;
    let is_unsigned = suffix.contains('u');
    let is_long = suffix.contains('l');
    let scalar = if !is_unsigned && !is_long && i32::try_from(value).is_ok() {
        ScalarType::INT
    } else if (is_unsigned || radix != 10) && !is_long && u32::try_from(value).is_ok() {
        ScalarType::UNSIGNED
    } else if !is_unsigned && i64::try_from(value).is_ok() {
        ScalarType::LONG
    } else {
        ScalarType::SIZE
    };
    Ok((scalar, value.into()))
}

fn float(text: &str) -> Option<(ScalarType, u128)> {
    Some(match text.strip_suffix('f') {
        Some(digits) => (ScalarType::FLOAT, digits.parse::<f32>().ok()?.to_bits().into()),
        None => (ScalarType::DOUBLE, text.parse::<f64>().ok()?.to_bits().into()),
    })
}

/// The letters that follow a backslash, and the bytes that they stand for.
pub const ESCAPES: [(u8, u8); 9] = [
    (b'n', b'\n'),
    (b't', b'\t'),
    (b'r', b'\r'),
    (b'a', 7),
    (b'b', 8),
    (b'v', 11),
    (b'f', 12),
    (b'0', 0),
    (b'\\', b'\\'),
];

pub fn character(text: &str) -> Result<u8, Error> {
    let byte = match *text.as_bytes() {
        [byte] | [b'\\', byte @ (b'\'' | b'"')] => Some(byte),
        [b'\\', b'x', ..] => u8::from_str_radix(&text[2..], 16).ok(),
        [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&text[1..], 8).ok(),
        [b'\\', letter] => ESCAPES.iter().find(|(it, _)| *it == letter).map(|(_, byte)| *byte),
        _ => None,
    };
    byte.ok_or_else(|| Error::new(format!("`'{text}'` is not one character")))
}
