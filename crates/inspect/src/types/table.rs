//! The types that DWARF describes. Thrust has thousands, so each becomes a [`CType`] only when it is wanted.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use gimli::{DwAte, DwTag, constants as dw};
use numeric::Float;
use ptx::dwarf::{DwarfEntry, Tree};
use ptx::limits::NESTING;

use super::{BitField, CType, Enumerator, Member, RecordType, TypeKind, builtin};
use crate::Space;
use crate::scalar::ScalarType;
use crate::symbols::names;

/// Damaged DWARF can make a class its own base many times over.
const MOST_MEMBERS: usize = 4096;

/// By the offsets of their entries.
#[derive(Default)]
pub struct TypeTable(BTreeMap<usize, Described>);

struct Described {
    tag: DwTag,
    name: Option<String>,
    /// The name as the source spells it, once that has been worked out.
    spelling: OnceLock<String>,
    size: Option<u64>,
    /// What it points to, holds or stands for.
    inner: Option<usize>,
    encoding: Option<DwAte>,
    address_class: Option<u8>,
    extents: Vec<Option<u64>>,
    enumerators: Vec<(String, i64)>,
    members: Vec<DescribedMember>,
}

struct DescribedMember {
    /// None for a base class, an anonymous union, and the `this` that a lambda has captured.
    name: Option<String>,
    ty: Option<usize>,
    offset: u64,
    /// A bit field's first bit in the byte at `offset`, and its width.
    bits: Option<(u32, u32)>,
}

impl TypeTable {
    pub fn of(tree: &Tree<'_>) -> TypeTable {
        let types = tree.entries.iter().filter(|entry| is_type(entry.tag));
        TypeTable(types.map(|entry| (entry.offset, Described::of(tree, entry))).collect())
    }

    pub fn resolve(self: &Arc<Self>, offset: Option<usize>) -> CType {
        self.resolve_within(offset, NESTING)
    }

    /// DWARF leaves out the namespace of most types, so a name matches with or without one.
    pub fn named(self: &Arc<Self>, name: &str) -> Option<CType> {
        let name = name.replace(' ', "");
        let is_it = |described: &Described| {
            let own = described.spelling().replace(' ', "");
            described.name.is_some() && (names::answers_to(&own, &name) || names::answers_to(&name, &own))
        };
        let mut found = self.0.iter().filter(|(_, it)| is_it(it)).map(|(&offset, _)| self.resolve(Some(offset)));
        found.find(|ty| ty.size().is_some())
    }

    pub fn enumerator(self: &Arc<Self>, name: &str) -> Option<(CType, u128)> {
        let last_part = name.rsplit("::").next()?;
        let mentions_it = |it: &Described| it.enumerators.iter().any(|(own, _)| own.contains(last_part));
        self.0.iter().filter(|(_, it)| mentions_it(it)).find_map(|(&offset, _)| {
            let ty = self.resolve(Some(offset));
            let TypeKind::Enumeration(_, enumerators) = ty.kind() else { return None };
            let is_it = |it: &&Enumerator| {
                names::answers_to(&it.name, name) || names::answers_to(&format!("{}::{}", ty.name(), it.name), name)
            };
            let bits = enumerators.iter().find(is_it)?.bits;
            Some((ty, bits))
        })
    }

    fn resolve_within(self: &Arc<Self>, offset: Option<usize>, depth: usize) -> CType {
        let Some((&offset, described)) = offset.and_then(|it| self.0.get_key_value(&it)).filter(|_| depth > 0) else {
            return CType::void();
        };
        let inner = || self.resolve_within(described.inner, depth.saturating_sub(1 + described.extents.len()));
        let name = described.spelling();
        match described.tag {
            dw::DW_TAG_base_type => described.base_type().unwrap_or_else(|| CType::new(name, None, TypeKind::Void)),
            dw::DW_TAG_typedef => inner().renamed(name),
            dw::DW_TAG_const_type => inner().qualified("const"),
            dw::DW_TAG_volatile_type => inner().qualified("volatile"),
            dw::DW_TAG_restrict_type => inner(),
            dw::DW_TAG_pointer_type => {
                let to = inner();
                let size = if described.size == Some(4) { 4 } else { 8 };
                to.indirect(
                    '*',
                    size,
                    TypeKind::Pointer { to: to.clone(), space: described.address_class.and_then(space) },
                )
            }
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                let to = inner();
                to.indirect('&', 8, TypeKind::Reference(to.clone()))
            }
            dw::DW_TAG_array_type => described.extents.iter().rfold(inner(), |of, &count| of.array(count)),
            dw::DW_TAG_enumeration_type => described.enumeration(inner().scalar()),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                described.built_in().unwrap_or_else(|| {
                    let described_at = Some((self.clone(), offset));
                    let record =
                        RecordType { members: OnceLock::new(), described_at, is_lambda: described.is_lambda() };
                    CType::new(name, described.size, TypeKind::Record(Arc::new(record)))
                })
            }
            dw::DW_TAG_subroutine_type => CType::new("function", None, TypeKind::Void),
            _ => CType::void(),
        }
    }

    pub(super) fn members(self: &Arc<Self>, record: usize) -> Vec<Member> {
        let mut members = Vec::new();
        // Each member that is still to be listed, with its record, where that starts, and whether in a union.
        let mut pending: Vec<(&DescribedMember, &Described, u64, bool)> = Vec::new();
        let open = |pending: &mut Vec<_>, offset: usize, start: u64, is_in_union: bool| {
            let Some(record) = self.0.get(&offset) else { return };
            let is_in_union = is_in_union || record.tag == dw::DW_TAG_union_type;
            let room = MOST_MEMBERS.saturating_sub(pending.len());
            pending.extend(record.members.iter().take(room).rev().map(|it| (it, record, start, is_in_union)));
        };
        open(&mut pending, record, 0, false);
        for _ in 0..MOST_MEMBERS {
            let Some((member, owner, start, is_in_union)) = pending.pop() else { break };
            let ty = self.resolve(member.ty);
            let offset = start.wrapping_add(member.offset);
            let captured_this = owner.is_lambda().then(|| "this".to_owned());
            if let Some(name) = member.name.clone().or(captured_this) {
                let signed = ty.scalar().filter(|scalar| scalar.is_signed());
                let field = member.bits.map(|(shift, width)| BitField { shift, width, signed });
                members.push(Member { name, ty, offset, field, is_in_union });
            } else if let Some((_, inner)) = ty.record().and_then(|record| record.described_at.as_ref()) {
                open(&mut pending, *inner, offset, is_in_union);
            }
        }
        members
    }
}

impl Described {
    fn of<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>) -> Described {
        let children = |tag| tree.children(entry).filter(move |child| child.tag == tag);
        let extents = children(dw::DW_TAG_subrange_type).map(|it| it.count.filter(|&count| count > 0));
        let enumerator = |it: &DwarfEntry<'_>| Some((it.name?.to_owned(), it.constant? as i64));
        let members = tree.children(entry).filter(|it| it.tag == dw::DW_TAG_member || it.is_base_class());
        Described {
            tag: entry.tag,
            name: entry.name.map(str::to_owned),
            spelling: OnceLock::new(),
            size: entry.byte_size,
            inner: entry.ty,
            encoding: entry.encoding,
            address_class: entry.address_class,
            extents: extents.take(NESTING).collect(),
            enumerators: children(dw::DW_TAG_enumerator).filter_map(enumerator).collect(),
            members: members.filter_map(DescribedMember::of).collect(),
        }
    }

    fn is_lambda(&self) -> bool {
        self.name.as_deref().is_some_and(names::is_lambda)
    }

    fn spelling(&self) -> &str {
        self.spelling.get_or_init(|| match &self.name {
            Some(_) if self.is_lambda() => "lambda".to_owned(),
            Some(name) => names::demangled(name),
            None => "(anonymous)".to_owned(),
        })
    }

    /// nvcc gives no more than the name of a structure that the code only points to.
    fn built_in(&self) -> Option<CType> {
        match self.size {
            Some(size) => builtin::for_wrapper(self.spelling()).filter(|ty| ty.size() == Some(size)),
            None => builtin::named(self.spelling()),
        }
    }

    fn base_type(&self) -> Option<CType> {
        let name = self.spelling();
        let scalar = match (self.encoding?, self.size?) {
            (_, 1) if name == "char" => return Some(builtin::character()),
            (dw::DW_ATE_boolean, 1) => ScalarType::Bool,
            (dw::DW_ATE_float, 2) if name == "__bf16" => ScalarType::Float(Float::BF16),
            (dw::DW_ATE_float, 2) => ScalarType::Float(Float::F16),
            (dw::DW_ATE_float, 4) => ScalarType::FLOAT,
            (dw::DW_ATE_float, 8) => ScalarType::DOUBLE,
            (dw::DW_ATE_signed | dw::DW_ATE_signed_char, bytes) => ScalarType::integer(bytes, true)?,
            (dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF, bytes) => {
                ScalarType::integer(bytes, false)?
            }
            _ => return None,
        };
        Some(CType::number(scalar).renamed(name))
    }

    /// nvcc does not name the underlying type, so the enumerators have to tell its sign.
    fn enumeration(&self, underlying: Option<ScalarType>) -> CType {
        let values = || self.enumerators.iter().map(|(_, value)| *value);
        let is_int = self.size == Some(4) && values().all(|value| i32::try_from(value).is_ok());
        let is_signed = is_int || values().any(|value| value < 0);
        let scalar = underlying.or_else(|| ScalarType::integer(self.size?, is_signed)).unwrap_or(ScalarType::INT);
        let enumerator = |(name, value): &(String, i64)| Enumerator {
            name: names::demangled(name),
            bits: scalar.wrap(*value as u128),
        };
        let enumerators = self.enumerators.iter().map(enumerator).collect();
        CType::new(self.spelling(), Some(scalar.bytes()), TypeKind::Enumeration(scalar, enumerators))
    }
}

impl DescribedMember {
    /// None for a static member, which has no place in the object.
    fn of(entry: &DwarfEntry<'_>) -> Option<DescribedMember> {
        let name = entry.name.filter(|_| !entry.is_base_class()).map(str::to_owned);
        let Some(width) = entry.bit_size else {
            return Some(DescribedMember { name, ty: entry.ty, offset: entry.member_offset?, bits: None });
        };
        let first_bit = match entry.data_bit_offset {
            Some(first_bit) => first_bit.into(),
            None => {
                let top = entry.member_offset?.checked_add(entry.byte_size?)?.checked_mul(8)?;
                top.checked_add_signed(-i64::from(entry.bit_offset?) - i64::from(width))?
            }
        };
        let bits = Some((first_bit as u32 % 8, width));
        (1..=64).contains(&width).then_some(DescribedMember { name, ty: entry.ty, offset: first_bit / 8, bits })
    }
}

fn is_type(tag: DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_base_type
            | dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
            | dw::DW_TAG_pointer_type
            | dw::DW_TAG_reference_type
            | dw::DW_TAG_rvalue_reference_type
            | dw::DW_TAG_array_type
            | dw::DW_TAG_enumeration_type
            | dw::DW_TAG_structure_type
            | dw::DW_TAG_class_type
            | dw::DW_TAG_union_type
            | dw::DW_TAG_subroutine_type
    )
}

/// From NVIDIA's numbers for address classes. 12 is the generic one.
fn space(address_class: u8) -> Option<Space> {
    match address_class {
        4 => Some(Space::Constant),
        5 => Some(Space::Global),
        6 => Some(Space::Local),
        7 => Some(Space::Parameter),
        8 => Some(Space::Shared),
        _ => None,
    }
}
