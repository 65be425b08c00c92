//! The types that a cast may name whether or not DWARF has them.

use std::sync::Arc;

use numeric::Float;

use super::{CType, Member, RecordType, TypeKind};
use crate::scalar::ScalarType;

/// The words that C builds its own types from.
pub const KEYWORDS: [&str; 11] =
    ["void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "__int128"];

const HALF: ScalarType = ScalarType::Float(Float::F16);
const BFLOAT: ScalarType = ScalarType::Float(Float::BF16);
const E4M3: ScalarType = ScalarType::Float(Float::E4M3);
const E5M2: ScalarType = ScalarType::Float(Float::E5M2);

/// Each number's own name, and then its others: those of `stdint.h`, of vector types, of NumPy and of libraries.
const NUMBERS: [(ScalarType, &[&str]); 17] = [
    (ScalarType::Bool, &["bool"]),
    (ScalarType::Signed { bytes: 1 }, &["signed char", "char", "int8_t", "int8"]),
    (ScalarType::Unsigned { bytes: 1 }, &["unsigned char", "uchar", "uint8_t", "uint8"]),
    (ScalarType::Signed { bytes: 2 }, &["short", "int16_t", "int16"]),
    (ScalarType::Unsigned { bytes: 2 }, &["unsigned short", "ushort", "uint16_t", "uint16"]),
    (ScalarType::INT, &["int", "int32_t", "int32"]),
    (ScalarType::UNSIGNED, &["unsigned int", "uint", "uint32_t", "uint32"]),
    (ScalarType::LONG, &["long", "longlong", "int64_t", "int64", "ptrdiff_t", "intptr_t"]),
    (ScalarType::SIZE, &["unsigned long", "ulong", "ulonglong", "uint64_t", "uint64", "size_t", "uintptr_t"]),
    (ScalarType::Signed { bytes: 16 }, &["__int128", "__int128_t"]),
    (ScalarType::Unsigned { bytes: 16 }, &["unsigned __int128", "__uint128_t"]),
    (ScalarType::FLOAT, &["float", "float32"]),
    (ScalarType::DOUBLE, &["double", "float64"]),
    (HALF, &["__half", "half", "float16", "_Float16", "Half", "half_t"]),
    (BFLOAT, &["__nv_bfloat16", "nv_bfloat16", "bfloat16", "__bf16", "BFloat16", "bfloat16_t"]),
    (E4M3, &["__nv_fp8_e4m3", "float8_e4m3fn", "Float8_e4m3fn", "float_e4m3_t"]),
    (E5M2, &["__nv_fp8_e5m2", "float8_e5m2", "Float8_e5m2", "float_e5m2_t"]),
];

/// The vectors whose names are not an element's and a count.
const VECTORS: [(&str, ScalarType, usize); 5] = [
    ("dim3", ScalarType::UNSIGNED, 3),
    ("__nv_fp8x2_e4m3", E4M3, 2),
    ("__nv_fp8x4_e4m3", E4M3, 4),
    ("__nv_fp8x2_e5m2", E5M2, 2),
    ("__nv_fp8x4_e5m2", E5M2, 4),
];

const AXES: [&str; 4] = ["x", "y", "z", "w"];

pub fn name_of(scalar: ScalarType) -> &'static str {
    NUMBERS.iter().find(|(it, _)| *it == scalar).map_or("float", |(_, names)| names[0])
}

pub fn character() -> CType {
    CType::new("char", Some(1), TypeKind::Character(ScalarType::Signed { bytes: 1 }))
}

pub fn named(name: &str) -> Option<CType> {
    match name {
        "void" => Some(CType::void()),
        "char" => Some(character()),
        _ => match number(name).or_else(|| from_keywords(name)) {
            Some(scalar) => Some(CType::number(scalar).renamed(name)),
            None => vector(name),
        },
    }
}

/// The type that prints as numbers, for a structure of this name that holds only their bits.
pub fn for_wrapper(name: &str) -> Option<CType> {
    let is_packed_vector = name.starts_with("__nv_fp8x");
    let is_narrow_float = number(name).is_some_and(|it| it.is_float() && it.bytes() < 4);
    (is_packed_vector || is_narrow_float).then(|| named(name))?
}

fn number(name: &str) -> Option<ScalarType> {
    NUMBERS.iter().find(|(_, names)| names.contains(&name)).map(|(scalar, _)| *scalar)
}

/// Such as `long unsigned int`.
fn from_keywords(name: &str) -> Option<ScalarType> {
    let mut bytes = 4;
    let mut is_signed = true;
    for word in name.split(' ') {
        match word {
            "int" | "signed" => {}
            "unsigned" => is_signed = false,
            "char" => bytes = 1,
            "short" => bytes = 2,
            "long" => bytes = 8,
            "__int128" => bytes = 16,
            _ => return None,
        }
    }
    ScalarType::integer(bytes, is_signed)
}

fn vector(name: &str) -> Option<CType> {
    if let Some(&(_, element, count)) = VECTORS.iter().find(|(it, ..)| *it == name) {
        return Some(vector_of(name, element, count));
    }
    let (element, count) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let count = count.parse().ok().filter(|count| (1..=AXES.len()).contains(count))?;
    Some(vector_of(name, number(element)?, count))
}

pub fn vector_of(name: &str, element: ScalarType, count: usize) -> CType {
    let ty = CType::number(element);
    let member = |(index, axis): (u64, &&str)| Member {
        name: (*axis).to_owned(),
        ty: ty.clone(),
        offset: index * element.bytes(),
        field: None,
        is_in_union: false,
    };
    let members: Vec<Member> = (0..).zip(&AXES[..count]).map(member).collect();
    let record = RecordType { members: members.into(), described_at: None, is_lambda: false };
    CType::new(name, Some(element.bytes() * count as u64), TypeKind::Record(Arc::new(record)))
}
