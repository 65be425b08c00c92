//! The entries of `.debug_info`, with the attributes that we have a use for.

use gimli::constants as dw;
use gimli::{Abbreviations, AttributeValue, DwAt, DwAte, DwTag, LittleEndian, Operation, UnitHeader};

use super::sections::{DwarfSlice, ENCODING, Sections};
use crate::{SourcePoint, limits};

/// An attribute may take no bytes, so without a limit each byte of a section could cost as much as a whole table.
const MOST_ATTRIBUTES: usize = 128;

/// nvcc makes a base class a member, with a name that starts so.
const BASE_PREFIX: &str = "__b_";

/// A debugging information entry.
pub struct DwarfEntry<'a> {
    /// In `.debug_info`. Other entries refer to it by this.
    pub offset: usize,
    pub depth: usize,
    pub tag: DwTag,
    pub name: Option<&'a str>,
    pub symbol: Option<&'a str>,
    /// The offset of the entry for its type.
    pub ty: Option<usize>,
    /// The offset of the entry that this one completes or is an instance of.
    pub origin: Option<usize>,
    pub byte_size: Option<u64>,
    /// How many elements a subrange has.
    pub count: Option<u64>,
    /// Of a base type.
    pub encoding: Option<DwAte>,
    /// The state space that a pointer points into, by NVIDIA's numbers.
    pub address_class: Option<u8>,
    /// The bits of an enumerator, or of a variable that never changes.
    pub constant: Option<u64>,
    /// Where a member starts in its structure, in bytes.
    pub member_offset: Option<u64>,
    /// Of a bit field.
    pub bit_size: Option<u32>,
    /// From the top of the `byte_size` bytes at `member_offset` to the top of a bit field.
    pub bit_offset: Option<i32>,
    /// The newer way: from the start of the structure to the bottom of a bit field.
    pub data_bit_offset: Option<u32>,
    /// The number of the file that declares it.
    pub file: Option<u32>,
    pub line: Option<u32>,
    /// Where an inlined subroutine is called.
    pub point: SourcePoint,
    /// The label at which its code starts.
    pub low: Option<&'a str>,
    pub(super) high: Option<&'a str>,
    /// An offset in `.debug_ranges`.
    pub(super) ranges: Option<usize>,
    pub(super) location: Option<DwarfValue<'a>>,
}

/// An attribute's value, whichever of DWARF's forms it was written in.
#[derive(Clone, Copy)]
pub(super) enum DwarfValue<'a> {
    Number(u64),
    Label(&'a str),
    Text(&'a str),
    Block(DwarfSlice<'a>),
}

/// The entries in order, as far as they can be read. A module's units share one table of abbreviations.
pub(super) fn read_all<'a>(sections: &'a Sections<'a>) -> Vec<DwarfEntry<'a>> {
    let mut entries = Vec::new();
    let start = gimli::DebugAbbrevOffset(0);
    let Ok(table) = gimli::DebugAbbrev::new(&sections.abbreviations, LittleEndian).abbreviations(start) else {
        return entries;
    };
    let mut units = gimli::DebugInfo::new(&sections.info, LittleEndian).units();
    while let Ok(Some(unit)) = units.next() {
        let is_known = unit.version() <= 4 && unit.address_size() == 8 && unit.debug_abbrev_offset() == start;
        if !is_known || read_unit(&unit, &table, sections, &mut entries).is_none() {
            break;
        }
    }
    entries
}

fn read_unit<'a>(
    unit: &UnitHeader<DwarfSlice<'a>>,
    table: &Abbreviations,
    sections: &'a Sections<'a>,
    entries: &mut Vec<DwarfEntry<'a>>,
) -> Option<()> {
    let mut reader = unit.entries_raw(table, None).ok()?;
    while !reader.is_empty() {
        let offset = reader.next_offset().to_debug_info_offset(unit)?.0;
        let depth = usize::try_from(reader.next_depth()).unwrap_or(0);
        let Some(abbreviation) = reader.read_abbreviation().ok()? else { continue };
        if abbreviation.attributes().len() > MOST_ATTRIBUTES || depth > limits::NESTING {
            return None;
        }
        let mut entry = DwarfEntry::new(offset, depth, abbreviation.tag());
        for &specification in abbreviation.attributes() {
            let attribute = reader.read_attribute_inline(specification).ok()?;
            if let Some(value) = DwarfValue::of(attribute.raw_value(), unit, sections) {
                entry.set(attribute.name(), value);
            }
        }
        entries.push(entry);
    }
    Some(())
}

impl<'a> DwarfValue<'a> {
    fn of(
        value: AttributeValue<DwarfSlice<'a>>,
        unit: &UnitHeader<DwarfSlice<'a>>,
        sections: &'a Sections<'a>,
    ) -> Option<Self> {
        Some(match value {
            AttributeValue::Addr(address) => DwarfValue::Label(sections.label_at(address)?),
            AttributeValue::Block(bytes) | AttributeValue::Exprloc(gimli::Expression(bytes)) => {
                DwarfValue::Block(bytes)
            }
            AttributeValue::String(_) | AttributeValue::DebugStrRef(_) => {
                let text = value.string_value(&gimli::DebugStr::new(&sections.strings, LittleEndian))?;
                DwarfValue::Text(text.to_string().ok()?)
            }
            AttributeValue::UnitRef(offset) => DwarfValue::Number(offset.0.checked_add(unit.offset().0)? as u64),
            AttributeValue::DebugInfoRef(gimli::DebugInfoOffset(offset)) | AttributeValue::SecOffset(offset) => {
                DwarfValue::Number(offset as u64)
            }
            AttributeValue::Sdata(number) => DwarfValue::Number(number as u64),
            _ => DwarfValue::Number(value.udata_value()?),
        })
    }
}

impl<'a> DwarfEntry<'a> {
    fn new(offset: usize, depth: usize, tag: DwTag) -> Self {
        DwarfEntry {
            offset,
            depth,
            tag,
            name: None,
            symbol: None,
            ty: None,
            origin: None,
            byte_size: None,
            count: None,
            encoding: None,
            address_class: None,
            constant: None,
            member_offset: None,
            bit_size: None,
            bit_offset: None,
            data_bit_offset: None,
            file: None,
            line: None,
            point: SourcePoint::default(),
            low: None,
            high: None,
            ranges: None,
            location: None,
        }
    }

    pub fn is_base_class(&self) -> bool {
        self.tag == dw::DW_TAG_inheritance || self.name.is_some_and(|name| name.starts_with(BASE_PREFIX))
    }

    fn set(&mut self, attribute: DwAt, value: DwarfValue<'a>) {
        match (attribute, value) {
            (dw::DW_AT_location, _) => self.location = Some(value),
            (dw::DW_AT_name, DwarfValue::Text(name)) => self.name = Some(name),
            (dw::DW_AT_linkage_name | dw::DW_AT_MIPS_linkage_name, DwarfValue::Text(symbol)) => {
                self.symbol = Some(symbol)
            }
            (dw::DW_AT_low_pc, DwarfValue::Label(label)) => self.low = Some(label),
            (dw::DW_AT_high_pc, DwarfValue::Label(label)) => self.high = Some(label),
            (dw::DW_AT_const_value, DwarfValue::Block(bytes)) => self.constant = little_endian(bytes),
            (dw::DW_AT_data_member_location, DwarfValue::Block(expression)) => self.member_offset = addend(expression),
            (_, DwarfValue::Number(number)) => self.set_number(attribute, number),
            _ => {}
        }
    }

    fn set_number(&mut self, attribute: DwAt, number: u64) {
        match attribute {
            dw::DW_AT_byte_size => self.byte_size = Some(number),
            dw::DW_AT_upper_bound => self.count = number.checked_add(1),
            dw::DW_AT_count => self.count = Some(number),
            dw::DW_AT_encoding => self.encoding = Some(DwAte(number as u8)),
            dw::DW_AT_address_class => self.address_class = Some(number as u8),
            dw::DW_AT_const_value => self.constant = Some(number),
            dw::DW_AT_data_member_location => self.member_offset = Some(number),
            dw::DW_AT_bit_size => self.bit_size = Some(number as u32),
            dw::DW_AT_bit_offset => self.bit_offset = Some(number as i32),
            dw::DW_AT_data_bit_offset => self.data_bit_offset = Some(number as u32),
            dw::DW_AT_abstract_origin | dw::DW_AT_specification => self.origin = Some(number as usize),
            dw::DW_AT_type => self.ty = Some(number as usize),
            dw::DW_AT_ranges => self.ranges = Some(number as usize),
            dw::DW_AT_decl_file => self.file = Some(number as u32),
            dw::DW_AT_decl_line => self.line = Some(number as u32),
            dw::DW_AT_call_file => self.point.file = number as u32,
            dw::DW_AT_call_line => self.point.line = number as u32,
            dw::DW_AT_call_column => self.point.column = number as u32,
            _ => {}
        }
    }
}

pub(super) fn little_endian(bytes: DwarfSlice<'_>) -> Option<u64> {
    (bytes.len() <= 8).then(|| crate::fatbin::field(&bytes, 0, bytes.len()))?
}

/// The number in an expression that only adds one.
fn addend(mut expression: DwarfSlice<'_>) -> Option<u64> {
    match Operation::parse(&mut expression, ENCODING) {
        Ok(Operation::PlusConstant { value }) => Some(value),
        _ => None,
    }
}
