//! Sets of float formats, and tests of bits for NaNs and infinities.

use ir::analysis::Fact;
use ir::passes::Emitter;
use ir::{Arith, Type, Value};
use numeric::{Float, FloatMode, FloatRelation, Int};

/// A `TF32` is stored as an `F32`.
const ALL: [Float; 6] = [Float::F16, Float::BF16, Float::F32, Float::F64, Float::E4M3, Float::E5M2];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Formats(u8);

impl Formats {
    pub const NONE: Formats = Formats(0);

    pub fn only(format: Float) -> Formats {
        let stored = if format == Float::TF32 { Float::F32 } else { format };
        Formats(1 << stored as u8)
    }

    pub fn is_empty(self) -> bool {
        self == Formats::NONE
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn contains(self, format: Float) -> bool {
        self.0 & Formats::only(format).0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Float> {
        ALL.into_iter().filter(move |&format| self.contains(format))
    }
}

impl Fact for Formats {
    fn either(self, other: Formats) -> Formats {
        Formats(self.0 | other.0)
    }
}

impl FromIterator<Float> for Formats {
    fn from_iter<I: IntoIterator<Item = Float>>(formats: I) -> Formats {
        formats.into_iter().map(Formats::only).fold(Formats::NONE, Fact::either)
    }
}

/// Tests all elements of a word at once: adding 1 to an exponent of all ones carries into the sign.
struct ExponentCarry {
    exponents: u64,
    ones: u64,
    signs: u64,
}

impl ExponentCarry {
    fn of(format: Float) -> ExponentCarry {
        let in_each_element = u64::MAX / (u64::MAX >> (64 - format.bits()));
        let exponent = format.encode(f64::INFINITY);
        ExponentCarry {
            exponents: in_each_element * exponent,
            ones: in_each_element << exponent.trailing_zeros(),
            signs: in_each_element * format.sign_bit(),
        }
    }

    fn test(&self, word: u64) -> bool {
        ((word & self.exponents) + self.ones) & self.signs != 0
    }
}

/// Whether a word of memory has changed, and now holds an element that is not finite.
pub fn has_new_non_finite(format: Float, before: &[u8], now: &[u8]) -> bool {
    let carry = ExponentCarry::of(format);
    let is_news = |before: [u8; 8], now: [u8; 8]| (before != now) & carry.test(u64::from_le_bytes(now));
    let padded = |rest: &[u8]| std::array::from_fn(|byte| rest.get(byte).copied().unwrap_or(0));
    let (words_before, rest_before) = before.as_chunks();
    let (words_now, rest_now) = now.as_chunks();
    let in_rest = is_news(padded(rest_before), padded(rest_now));
    words_before.iter().zip(words_now).fold(in_rest, |any, (&before, &now)| any | is_news(before, now))
}

/// Emits a `b32` that is not zero where an element of `value` is not finite.
pub fn emit_test(code: &mut Emitter<'_>, value: Value, format: Float) -> Value {
    match (format, code.types[value]) {
        // Arithmetic leaves an engine free not to care which NaN it is, as a look at the bits would not.
        (Float::F32 | Float::TF32, Type::B32) => code.arith(Arith::FSub(FloatMode::F32), &[value, value]),
        (Float::F64, Type::B64) => {
            let difference = code.arith(Arith::FSub(FloatMode::F64), &[value, value]);
            let compare = Arith::FCompare { relation: FloatRelation::Nan, format, ftz: false };
            let is_nan = code.arith(compare, &[difference, difference]);
            let [yes, no] = [1, 0].map(|bits| code.constant(Type::B32, bits));
            code.arith(Arith::Select(Type::B32), &[is_nan, yes, no])
        }
        (_, Type::B64) => {
            let amount = code.constant(Type::B32, 32);
            let shifted = code.arith(Arith::Shr(Int::U64), &[value, amount]);
            let words = [value, shifted].map(|wide| code.arith(Arith::Truncate, &[wide]));
            let tests = words.map(|word| emit_test(code, word, format));
            code.arith(Arith::Or(Type::B32), &tests)
        }
        _ => {
            // The upper word, which is the one that matters of a double.
            let ExponentCarry { exponents, ones, signs } = ExponentCarry::of(format);
            let steps =
                [(Arith::And(Type::B32), exponents), (Arith::Add(Type::B32), ones), (Arith::And(Type::B32), signs)];
            steps.into_iter().fold(value, |word, (op, bits)| {
                let constant = code.constant(Type::B32, bits >> 32);
                code.arith(op, &[word, constant])
            })
        }
    }
}

/// Emits a `b32` that is not zero where one of the `words` is not. There must be one.
pub fn emit_any(code: &mut Emitter<'_>, words: &[Value]) -> Value {
    words[1..].iter().fold(words[0], |any, &word| code.arith(Arith::Or(Type::B32), &[any, word]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_carry_finds_what_decoding_finds_in_each_place_of_a_word() {
        for format in ALL {
            let top_bits = format.bits().min(16);
            for bits in (0..1u64 << top_bits).map(|top| top << (format.bits() - top_bits)) {
                for shift in (0..64).step_by(format.bits() as usize) {
                    assert_eq!(
                        ExponentCarry::of(format).test(bits << shift),
                        !format.decode(bits).is_finite(),
                        "{bits:#x}"
                    );
                }
            }
        }
    }
}
