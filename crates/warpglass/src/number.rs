//! The scalar types of kernels, and numbers on their way into and out of them.

use std::any::TypeId;
use std::fmt;

use numeric::Float;

/// The type of a scalar argument, or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Type {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

/// A value that any [`Type`] converts to without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Also 0 or 1 for a `bool`.
    Integer(i128),
    /// Of any width.
    Float(f64),
}

/// Each type with its own name, and then its names in C++.
const NAMES: [(Type, &str, &[&str]); 13] = [
    (Type::Bool, "bool", &[]),
    (Type::I8, "i8", &["char", "signed char", "int8_t"]),
    (Type::U8, "u8", &["unsigned char", "uchar", "uint8_t"]),
    (Type::I16, "i16", &["short", "short int", "int16_t"]),
    (Type::U16, "u16", &["unsigned short", "ushort", "uint16_t"]),
    (Type::I32, "i32", &["int", "int32_t"]),
    (Type::U32, "u32", &["unsigned int", "unsigned", "uint", "uint32_t"]),
    (Type::I64, "i64", &["long", "long long", "longlong", "int64_t", "ptrdiff_t"]),
    (Type::U64, "u64", &["unsigned long", "unsigned long long", "ulong", "ulonglong", "uint64_t", "size_t"]),
    (Type::F16, "f16", &["__half", "half"]),
    (Type::BF16, "bf16", &["__nv_bfloat16", "nv_bfloat16"]),
    (Type::F32, "f32", &["float"]),
    (Type::F64, "f64", &["double"]),
];

/// The first of its names in C++.
pub fn cpp_name(scalar: Type) -> &'static str {
    let (_, own, in_cpp) = NAMES[scalar as usize];
    in_cpp.first().unwrap_or(&own)
}

impl Type {
    /// Every type.
    pub fn all() -> impl Iterator<Item = Type> {
        NAMES.iter().map(|(it, ..)| *it)
    }

    /// The type of this name, such as `f32` or `float`.
    pub fn named(name: &str) -> Option<Type> {
        NAMES.iter().find(|(_, own, others)| *own == name || others.contains(&name)).map(|(it, ..)| *it)
    }

    pub(crate) fn of<T: 'static>() -> Option<Type> {
        macro_rules! among {
            ($($rust:ty: $ours:ident),*) => { [$((TypeId::of::<$rust>(), Type::$ours)),*] };
        }
        let known = among!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64,
            isize: I64, usize: U64, f32: F32, f64: F64);
        known.into_iter().find(|(id, _)| *id == TypeId::of::<T>()).map(|(_, it)| it)
    }

    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Type::Bool | Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 | Type::F16 | Type::BF16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 => 8,
        }
    }

    /// The bits after the point, for a floating-point type.
    pub fn fraction_bits(self) -> Option<u32> {
        match self {
            Type::F16 => Some(10),
            Type::BF16 => Some(7),
            Type::F32 => Some(23),
            Type::F64 => Some(52),
            _ => None,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        self.fraction_bits().is_some()
    }

    fn is_signed(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    /// The number in the first [`Type::size`] bytes, little-endian.
    ///
    /// # Panics
    /// If there are fewer.
    pub fn decode(self, bytes: &[u8]) -> Number {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(&bytes[..self.size()]);
        let bits = u64::from_le_bytes(word);
        let spare = 64 - 8 * self.size();
        match self {
            Type::F64 => Number::Float(f64::from_bits(bits)),
            Type::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Type::F16 => Number::Float(Float::F16.decode(bits)),
            Type::BF16 => Number::Float(Float::BF16.decode(bits)),
            _ if self.is_signed() => Number::Integer(((bits << spare) as i64 >> spare).into()),
            _ => Number::Integer(bits.into()),
        }
    }

    /// The bytes of a number, of which the first [`Type::size`] count. A floating-point type rounds to nearest. There
    /// are none for a number that is out of range, or that is not whole where it must be.
    pub fn encode(self, number: Number) -> Option<[u8; 8]> {
        let real = number.to_f64();
        let bits = match self {
            Type::F64 => real.to_bits(),
            Type::F32 => (real as f32).to_bits().into(),
            Type::F16 => Float::F16.encode(real),
            Type::BF16 => Float::BF16.encode(real),
            Type::Bool => number.to_integer().filter(|value| matches!(value, 0 | 1))? as u64,
            _ => number.to_integer()? as u64,
        };
        let fits = match self.decode(&bits.to_le_bytes()) {
            Number::Float(rounded) => rounded.is_finite() == real.is_finite(),
            Number::Integer(kept) => Some(kept) == number.to_integer(),
        };
        fits.then(|| bits.to_le_bytes())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl Number {
    /// Rounded, if it is a very large integer.
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    /// None unless it is whole, and an `i128` holds it.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Number::Integer(value) => Some(value),
            Number::Float(value) => (value.fract() == 0.0 && value.abs() < i128::MAX as f64).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Integer(value) => write!(f, "{value}"),
            Number::Float(value) if value.is_nan() => f.write_str("nan"),
            Number::Float(value) => write!(f, "{value:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_refused_rather_than_changed() {
        let through = |it: Type, number| it.encode(number).map(|bytes| it.decode(&bytes));
        let whole = Number::Integer;
        let real = Number::Float;
        for (it, number) in [(Type::I8, -128), (Type::U64, u64::MAX.into()), (Type::I64, i64::MIN.into())] {
            assert_eq!(through(it, whole(number)), Some(whole(number)));
        }
        assert_eq!(through(Type::U8, real(3.0)), Some(whole(3)));
        assert_eq!(through(Type::F16, real(f64::NEG_INFINITY)), Some(real(f64::NEG_INFINITY)));
        let integers = [(Type::I8, 128), (Type::U32, -1), (Type::U64, 1 << 64), (Type::Bool, 2), (Type::F16, 65520)];
        let floats = [(Type::I32, 2.5), (Type::I32, f64::NAN), (Type::I64, 1e300), (Type::F32, 1e39)];
        assert!(integers.iter().all(|&(it, number)| through(it, whole(number)).is_none()));
        assert!(floats.iter().all(|&(it, number)| through(it, real(number)).is_none()));
    }
}
