//! The result of an expression. One in memory is only an address and a type, and is read when it is printed.

mod number;
mod parts;
mod source;
mod summary;
mod table;

use std::fmt;

use self::source::ValueSource;
use crate::scalar::low_bits;
use crate::symbols::Holders;
use crate::types::{BitField, CType, TypeKind};
use crate::{Error, InspectedThread};

#[derive(Clone)]
pub struct InspectedValue {
    name: String,
    /// What it is called within the value that it is a part of.
    label: Option<String>,
    ty: CType,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Memory {
        address: u64,
        field: Option<BitField>,
    },
    /// Without bits it is unwritten. `register` holds them, and `assigned` are all that its variable is assigned in.
    Bits {
        bits: Option<u128>,
        register: Option<String>,
        assigned: Vec<String>,
    },
}

/// Where a value is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValuePlace {
    Memory {
        address: u64,
        bytes: u64,
    },
    /// The one that holds it now, if any does, and then the others that assignments to its variable write.
    Registers(Vec<String>),
}

impl InspectedValue {
    pub(crate) fn in_memory(name: &str, ty: CType, address: u64) -> InspectedValue {
        InspectedValue { name: name.to_owned(), label: None, ty, content: Content::Memory { address, field: None } }
    }

    pub(crate) fn with_field(mut self, field: Option<BitField>) -> InspectedValue {
        if let Content::Memory { field: own, .. } = &mut self.content {
            *own = field;
        }
        self
    }

    pub(crate) fn computed(name: &str, ty: CType, bits: u128) -> InspectedValue {
        let content = Content::Bits { bits: Some(bits), register: None, assigned: Vec::new() };
        InspectedValue { name: name.to_owned(), label: None, ty, content }
    }

    pub(crate) fn assigned(name: &str, ty: CType, bits: u64) -> InspectedValue {
        let width = ty.size().unwrap_or(0).min(16) as u32 * 8;
        InspectedValue::computed(name, ty, low_bits(bits.into(), width))
    }

    /// The element at a generic address, by indexing this pointer or array. Its bounds do not matter.
    pub fn element_at(&self, address: u64, bytes: u32, thread: &dyn InspectedThread) -> Option<InspectedValue> {
        Some(self.elements(thread)?.narrowed(address, bytes.into()))
    }

    pub(crate) fn held(
        name: &str,
        ty: CType,
        holders: &Holders,
        thread: &dyn InspectedThread,
    ) -> Result<InspectedValue, Error> {
        let holder = holders.current(thread)?;
        let width = ty.size().unwrap_or(0).min(16) as u32 * 8;
        let bits = holder.bits(thread).map(|bits| low_bits(bits.into(), width));
        let register = holder.register().filter(|_| bits.is_some()).map(str::to_owned);
        let content = Content::Bits { bits, register, assigned: holders.assigned.clone() };
        Ok(InspectedValue { name: name.to_owned(), label: None, ty, content })
    }

    pub(crate) fn ty(&self) -> &CType {
        &self.ty
    }

    /// An expression for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name among the children of another, such as `x` or `[3]`.
    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    pub fn type_name(&self) -> String {
        self.ty.name()
    }

    /// None for the result of a computation, and for an array whose length is not known.
    pub fn place(&self) -> Option<ValuePlace> {
        match &self.content {
            Content::Memory { address, field } => {
                Some(ValuePlace::Memory { address: *address, bytes: field.map(BitField::bytes).or(self.ty.size())? })
            }
            Content::Bits { register, assigned, .. } => {
                let others = assigned.iter().filter(|it| register.as_ref() != Some(it));
                let registers: Vec<String> = register.iter().chain(others).cloned().collect();
                (!registers.is_empty()).then_some(ValuePlace::Registers(registers))
            }
        }
    }

    /// The register that holds it now.
    pub fn register(&self) -> Option<&str> {
        if let Content::Bits { register, .. } = &self.content { register.as_deref() } else { None }
    }

    /// Whether it is an array or a structure.
    pub fn is_aggregate(&self) -> bool {
        matches!(self.ty.kind(), TypeKind::Array { .. } | TypeKind::Record(_))
    }

    /// On one line.
    pub fn summary(&self, thread: &dyn InspectedThread) -> String {
        if let (TypeKind::Array { count: None, .. }, Some(address)) = (self.ty.kind(), self.target(thread)) {
            return format!("{address:#x} (its length is not known: try `{}@8`)", self.name);
        }
        self.read(thread, |source, address| summary::of(source, &self.ty, address, self.field()))
    }

    /// The summary, or for an array a table that starts with a line break.
    pub fn render(&self, thread: &dyn InspectedThread) -> String {
        self.read(thread, |source, address| table::of(source, &self.ty, address))
            .unwrap_or_else(|| self.summary(thread))
    }

    /// The summary that it would have with these bytes in its place. Bytes beyond its own are ignored.
    pub fn show_bytes(&self, bytes: &[u8]) -> String {
        summary::of(ValueSource::of_bytes(bytes), &self.ty, 0, self.field())
    }

    /// Whether it would hold a NaN or an infinity with these bytes in its place.
    pub fn is_non_finite_in(&self, bytes: &[u8]) -> bool {
        number::has_non_finite(&self.ty, bytes)
    }

    fn field(&self) -> Option<BitField> {
        if let Content::Memory { field, .. } = self.content { field } else { None }
    }

    /// Hands `reader` the source of its bytes, and its address there.
    fn read<T>(&self, thread: &dyn InspectedThread, reader: impl FnOnce(ValueSource<'_>, u64) -> T) -> T {
        match self.content {
            Content::Memory { address, .. } => reader(ValueSource::of_thread(thread), address),
            Content::Bits { bits, .. } => {
                let bytes = bits.map(u128::to_le_bytes);
                reader(ValueSource::of_register(bytes.as_ref(), thread), 0)
            }
        }
    }
}

impl fmt::Debug for InspectedValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {} at {:?}", self.name, self.type_name(), self.place())
    }
}
