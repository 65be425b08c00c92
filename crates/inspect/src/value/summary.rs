//! A value on one line.

use ptx::limits::NESTING;

use super::number;
use super::source::ValueSource;
use crate::ReadResult;
use crate::types::{BitField, CType, TypeKind};

/// Once a line is this long, the rest is left out. That also bounds the work, whatever the type.
const LONG_LINE: usize = 160;

const MOST_ELEMENTS: u64 = 8;

/// How many parts may be looked at to find that a whole structure or array is unwritten.
const MOST_PROBES: usize = 4096;

pub const UNWRITTEN: &str = "<unwritten>";
pub const UNREADABLE: &str = "<unreadable>";

pub fn of(source: ValueSource<'_>, ty: &CType, address: u64, field: Option<BitField>) -> String {
    let mut line = SummaryLine { text: String::new(), fuel: MOST_PROBES };
    line.value(source, ty, address, field);
    line.text
}

/// An array of `char` as a string, if it is all written and holds nothing after its first zero.
pub fn string(source: ValueSource<'_>, ty: &CType, address: u64) -> Option<String> {
    let TypeKind::Array { of, count: Some(count) } = ty.kind() else { return None };
    if !matches!(of.kind(), TypeKind::Character(_)) || *count > LONG_LINE as u64 {
        return None;
    }
    let byte = |index| source.scalar(of, address.wrapping_add(index), None).ok().map(|bits| bits as u8);
    let mut bytes: Vec<u8> = (0..*count).map(byte).collect::<Option<_>>()?;
    while bytes.pop_if(|byte| *byte == 0).is_some() {}
    let is_text = bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    is_text.then(|| format!("\"{}\"", bytes.iter().map(|&byte| number::escaped(byte, b'"')).collect::<String>()))
}

struct SummaryLine {
    text: String,
    fuel: usize,
}

impl SummaryLine {
    fn value(&mut self, source: ValueSource<'_>, ty: &CType, address: u64, field: Option<BitField>) {
        if let Some(string) = string(source, ty, address) {
            return self.text.push_str(&string);
        }
        match self.absence(source, ty, address, field, NESTING) {
            Some(ReadResult::Unwritten) => return self.text.push_str(UNWRITTEN),
            Some(_) => return self.text.push_str(UNREADABLE),
            None => {}
        }
        match ty.kind() {
            TypeKind::Array { of, count } => {
                let count = count.unwrap_or(0);
                let stride = of.size().unwrap_or(0);
                self.list(count, MOST_ELEMENTS, |line, index| {
                    line.value(source, of, address.wrapping_add(index.wrapping_mul(stride)), None);
                });
            }
            TypeKind::Record(record) => self.list(record.members().len() as u64, u64::MAX, |line, index| {
                let member = &record.members()[index as usize];
                line.text += &format!("{} = ", member.name);
                line.value(source, &member.ty, address.wrapping_add(member.offset), member.field);
            }),
            kind => match (source.scalar(ty, address, field), kind, source.thread) {
                (Ok(address), TypeKind::Reference(to), Some(thread)) => {
                    self.value(ValueSource::of_thread(thread), to, address as u64, None);
                }
                (Ok(bits), ..) => self.text += &number::text(ty, bits),
                (Err(ReadResult::Unwritten), ..) => self.text += UNWRITTEN,
                (Err(_), ..) => self.text += UNREADABLE,
            },
        }
    }

    fn list(&mut self, count: u64, most: u64, item: impl Fn(&mut SummaryLine, u64)) {
        self.text.push('{');
        for index in 0..count {
            if index > 0 {
                self.text += ", ";
            }
            if index == most || self.text.len() >= LONG_LINE {
                self.text += "...";
                break;
            }
            item(self, index);
        }
        self.text.push('}');
    }

    /// Why no part of a value can be shown, if the reason is the same for all.
    fn absence(
        &mut self,
        source: ValueSource<'_>,
        ty: &CType,
        address: u64,
        field: Option<BitField>,
        depth: usize,
    ) -> Option<ReadResult> {
        self.fuel = self.fuel.checked_sub(1)?;
        let depth = depth.checked_sub(1)?;
        let mut of_part = |ty, offset, field| self.absence(source, ty, address.wrapping_add(offset), field, depth);
        match ty.kind() {
            TypeKind::Array { of, count } => {
                let stride = of.stride()?;
                shared((0..(*count)?).map(|index| of_part(of, index.wrapping_mul(stride), None)))
            }
            TypeKind::Record(record) => shared(record.members().iter().map(|it| of_part(&it.ty, it.offset, it.field))),
            _ => source.scalar(ty, address, field).err(),
        }
    }
}

fn shared(mut reasons: impl Iterator<Item = Option<ReadResult>>) -> Option<ReadResult> {
    let first = reasons.next()??;
    reasons.all(|reason| reason == Some(first)).then_some(first)
}
