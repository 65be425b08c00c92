//! The types of C++, as far as a value needs one to be computed with and printed.

pub mod builtin;
mod table;

use std::sync::{Arc, OnceLock};

pub use self::table::TypeTable;
use crate::Space;
use crate::scalar::{ScalarType, low_bits, sign_extend};

#[derive(Clone)]
pub struct CType(Arc<Definition>);

#[derive(Clone)]
struct Definition {
    /// C spells a type around the place of a name: `float (*` and `)[4]`.
    prefix: String,
    suffix: String,
    size: Option<u64>,
    kind: TypeKind,
}

/// Typedefs and qualifiers change only a type's spelling.
#[derive(Clone)]
pub enum TypeKind {
    /// Also functions, and whatever DWARF fails to describe.
    Void,
    /// This includes `__half` and its relatives, which C++ knows as structures.
    Number(ScalarType),
    /// Plain `char`. The signed and unsigned ones are numbers.
    Character(ScalarType),
    Enumeration(ScalarType, Arc<[Enumerator]>),
    /// With no space it is generic.
    Pointer {
        to: CType,
        space: Option<Space>,
    },
    Reference(CType),
    /// An `extern __shared__` array has no count.
    Array {
        of: CType,
        count: Option<u64>,
    },
    Record(Arc<RecordType>),
}

pub struct Enumerator {
    pub name: String,
    pub bits: u128,
}

/// A structure, class or union.
pub struct RecordType {
    /// Read when they are first wanted, since they may lead back to this type.
    members: OnceLock<Vec<Member>>,
    described_at: Option<(Arc<TypeTable>, usize)>,
    pub is_lambda: bool,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub ty: CType,
    pub offset: u64,
    /// Counted from the byte at `offset`.
    pub field: Option<BitField>,
    pub is_in_union: bool,
}

/// Some bits of a number.
#[derive(Debug, Clone, Copy)]
pub struct BitField {
    pub shift: u32,
    /// From 1 to 128.
    pub width: u32,
    /// The type to which the top bit is extended.
    pub signed: Option<ScalarType>,
}

impl BitField {
    pub fn extract(self, whole: u128) -> u128 {
        let bits = low_bits(whole.unbounded_shr(self.shift), self.width);
        self.signed.map_or(bits, |scalar| scalar.wrap(sign_extend(bits, self.width) as u128))
    }

    /// How many bytes hold it.
    pub fn bytes(self) -> u64 {
        (self.shift + self.width).div_ceil(8).into()
    }
}

impl RecordType {
    /// Those of base classes and of anonymous members are listed as its own.
    pub fn members(&self) -> &[Member] {
        let read = || self.described_at.as_ref().map_or_else(Vec::new, |(table, offset)| table.members(*offset));
        self.members.get_or_init(read)
    }

    /// A class's own member hides that of a base, which comes before it.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.name == name)
    }
}

impl Member {
    pub fn bytes(&self) -> Option<u64> {
        self.field.map(BitField::bytes).or(self.ty.size())
    }

    /// Where it lies in the bits of its whole structure. None if that is too large for a register.
    pub fn as_field(&self) -> Option<BitField> {
        let end = self.offset.checked_add(self.bytes()?)?;
        if end > 16 || end == self.offset {
            return None;
        }
        let start = self.offset as u32 * 8;
        Some(match self.field {
            Some(field) => BitField { shift: start + field.shift, ..field },
            None => BitField { shift: start, width: end as u32 * 8 - start, signed: None },
        })
    }
}

impl CType {
    pub fn new(name: &str, size: Option<u64>, kind: TypeKind) -> CType {
        CType(Arc::new(Definition { prefix: name.to_owned(), suffix: String::new(), size, kind }))
    }

    pub fn void() -> CType {
        CType::new("void", None, TypeKind::Void)
    }

    pub fn number(scalar: ScalarType) -> CType {
        CType::new(builtin::name_of(scalar), Some(scalar.bytes()), TypeKind::Number(scalar))
    }

    pub fn kind(&self) -> &TypeKind {
        &self.0.kind
    }

    pub fn size(&self) -> Option<u64> {
        self.0.size
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.0.prefix, self.0.suffix)
    }

    /// What it is in arithmetic. None for a pointer.
    pub fn scalar(&self) -> Option<ScalarType> {
        match *self.kind() {
            TypeKind::Number(scalar) | TypeKind::Character(scalar) | TypeKind::Enumeration(scalar, _) => Some(scalar),
            _ => None,
        }
    }

    pub fn pointee(&self) -> Option<&CType> {
        if let TypeKind::Pointer { to, .. } = self.kind() { Some(to) } else { None }
    }

    pub fn record(&self) -> Option<&RecordType> {
        if let TypeKind::Record(record) = self.kind() { Some(record) } else { None }
    }

    /// The size, if a pointer to it can be indexed.
    pub fn stride(&self) -> Option<u64> {
        self.size().filter(|&size| size > 0)
    }

    pub fn renamed(&self, name: &str) -> CType {
        CType::new(name, self.size(), self.kind().clone())
    }

    pub fn pointer(&self) -> CType {
        self.indirect('*', 8, TypeKind::Pointer { to: self.clone(), space: None })
    }

    pub fn array(&self, count: Option<u64>) -> CType {
        let extent = count.map(|count| count.to_string()).unwrap_or_default();
        CType(Arc::new(Definition {
            prefix: self.0.prefix.clone(),
            suffix: format!("[{extent}]{}", self.0.suffix),
            size: self.size().zip(count).and_then(|(size, count)| size.checked_mul(count)),
            kind: TypeKind::Array { of: self.clone(), count },
        }))
    }

    fn indirect(&self, mark: char, size: u64, kind: TypeKind) -> CType {
        let mut prefix = self.0.prefix.clone();
        let mut suffix = self.0.suffix.clone();
        if !prefix.ends_with('*') {
            prefix.push(' ');
        }
        if suffix.starts_with('[') {
            prefix.push('(');
            suffix.insert(0, ')');
        }
        prefix.push(mark);
        CType(Arc::new(Definition { prefix, suffix, size: Some(size), kind }))
    }

    fn qualified(&self, qualifier: &str) -> CType {
        let old = &self.0.prefix;
        let prefix = if old.ends_with('*') { format!("{old}{qualifier}") } else { format!("{qualifier} {old}") };
        CType(Arc::new(Definition { prefix, ..(*self.0).clone() }))
    }
}
