//! The members, elements and pointee of a value, each with an expression that names it.

use ptx::limits::NESTING;

use super::{Content, InspectedValue};
use crate::InspectedThread;
use crate::expression::is_in_word;
use crate::types::{CType, Member, TypeKind};

const MOST_CHILDREN: u64 = 1000;

impl InspectedValue {
    pub fn has_children(&self) -> bool {
        match self.ty.kind() {
            TypeKind::Array { of, count } => count.is_some() && of.stride().is_some(),
            TypeKind::Record(record) => !record.members().is_empty(),
            TypeKind::Pointer { to, .. } => to.stride().is_some(),
            _ => false,
        }
    }

    /// Its members, its first thousand elements, or what it points to.
    pub fn children(&self, thread: &dyn InspectedThread) -> Vec<InspectedValue> {
        match self.ty.kind() {
            TypeKind::Array { count, .. } => {
                (0..count.unwrap_or(0).min(MOST_CHILDREN)).filter_map(|index| self.element(index as i64)).collect()
            }
            TypeKind::Record(record) => {
                let members = record.members().iter().filter_map(|member| self.member(member));
                members.map(|member| member.through_reference(thread)).collect()
            }
            TypeKind::Pointer { to, .. } => {
                let pointee =
                    |address| InspectedValue::in_memory(&format!("*{}", as_operand(&self.name)), to.clone(), address);
                self.target(thread).filter(|&address| address != 0).map(pointee).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// The address of the first element of an array, or of a pointer that can be indexed.
    pub(crate) fn target(&self, thread: &dyn InspectedThread) -> Option<u64> {
        match self.ty.kind() {
            TypeKind::Array { .. } => self.address(),
            TypeKind::Pointer { to, .. } => to.stride().and_then(|_| self.word(thread)),
            _ => None,
        }
    }

    /// A pointer or an array, as an array that has no ends.
    pub(crate) fn elements(&self, thread: &dyn InspectedThread) -> Option<InspectedValue> {
        let (TypeKind::Pointer { to: element, .. } | TypeKind::Array { of: element, .. }) = self.ty.kind() else {
            return None;
        };
        Some(InspectedValue::in_memory(&self.name, element.array(None), self.target(thread)?))
    }

    /// The smallest part that holds all of these bytes. Several whole elements are named with `@`.
    pub(crate) fn narrowed(self, address: u64, bytes: u64) -> InspectedValue {
        let parts = std::iter::successors(Some(self.clone()), |whole| whole.part_holding(address, bytes));
        let part = parts.take(NESTING).last().unwrap_or(self);
        part.elements_covering(address, bytes).unwrap_or(part)
    }

    fn part_holding(&self, address: u64, bytes: u64) -> Option<InspectedValue> {
        let offset = address.wrapping_sub(self.address()?);
        match self.ty.kind() {
            TypeKind::Array { of, .. } => {
                let stride = i64::try_from(of.stride()?).ok()?;
                let is_inside = (offset as i64).rem_euclid(stride) as u64 + bytes <= stride as u64;
                self.element((offset as i64).div_euclid(stride)).filter(|_| is_inside)
            }
            TypeKind::Record(record) => {
                let holds = |member: &&Member| {
                    let end = offset.checked_sub(member.offset).and_then(|start| start.checked_add(bytes));
                    member.field.is_none() && end.is_some() && end <= member.ty.size()
                };
                self.member(record.members().iter().filter(holds).min_by_key(|member| member.ty.size())?)
            }
            _ => None,
        }
    }

    /// None unless this is an array, and the bytes are less than all of it.
    fn elements_covering(&self, address: u64, bytes: u64) -> Option<InspectedValue> {
        let TypeKind::Array { of, .. } = self.ty.kind() else { return None };
        let stride = i64::try_from(of.stride()?).ok()?;
        let offset = address.wrapping_sub(self.address()?) as i64;
        if offset == 0 && self.ty.size() == Some(bytes) {
            return None;
        }
        let first = self.element(offset.div_euclid(stride))?;
        let count = (offset.rem_euclid(stride) as u64 + bytes).div_ceil(stride as u64);
        Some(InspectedValue::in_memory(&format!("{}@{count}", first.name), of.array(Some(count)), first.address()?))
    }

    fn address(&self) -> Option<u64> {
        if let Content::Memory { address, .. } = self.content { Some(address) } else { None }
    }

    /// The address that a pointer or a reference holds.
    fn word(&self, thread: &dyn InspectedThread) -> Option<u64> {
        self.read(thread, |source, address| source.scalar(&self.ty, address, None)).ok().map(|bits| bits as u64)
    }

    fn through_reference(self, thread: &dyn InspectedThread) -> InspectedValue {
        let TypeKind::Reference(to) = self.ty.kind() else { return self };
        let Some(address) = self.word(thread) else { return self };
        InspectedValue { ty: to.clone(), content: Content::Memory { address, field: None }, ..self }
    }

    fn element(&self, index: i64) -> Option<InspectedValue> {
        let TypeKind::Array { of, .. } = self.ty.kind() else { return None };
        let name = format!("[{index}]");
        let offset = (index as u64).wrapping_mul(of.stride()?);
        let element = Member { name, ty: CType::clone(of), offset, field: None, is_in_union: false };
        self.part(format!("{}{}", as_operand(&self.name), element.name), &element)
    }

    fn member(&self, member: &Member) -> Option<InspectedValue> {
        let name = match self.name.strip_prefix('*').filter(|pointer| is_postfix(pointer)) {
            Some(pointer) => format!("{pointer}->{}", member.name),
            None => format!("{}.{}", as_operand(&self.name), member.name),
        };
        self.part(name, member)
    }

    fn part(&self, name: String, part: &Member) -> Option<InspectedValue> {
        let content = match &self.content {
            Content::Memory { address, .. } => {
                Content::Memory { address: address.wrapping_add(part.offset), field: part.field }
            }
            Content::Bits { bits, .. } => {
                let field = part.as_field()?;
                Content::Bits { bits: bits.map(|bits| field.extract(bits)), register: None, assigned: Vec::new() }
            }
        };
        Some(InspectedValue { name, label: Some(part.name.clone()), ty: part.ty.clone(), content })
    }
}

/// Whether `[0]` after this text would apply to all of it.
fn is_postfix(text: &str) -> bool {
    let mut depth = 0usize;
    let mut previous = ' ';
    for letter in text.replace("->", ".").chars() {
        let follows_cast = depth == 0 && previous == ')' && !matches!(letter, '.' | '[');
        match letter {
            _ if follows_cast => return false,
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 || is_in_word(letter) || matches!(letter, '.' | ':') => {}
            _ => return false,
        }
        previous = letter;
    }
    true
}

fn as_operand(text: &str) -> String {
    if is_postfix(text) { text.to_owned() } else { format!("({text})") }
}
