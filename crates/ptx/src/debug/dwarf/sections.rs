//! The debug sections as a linker would leave them: with a number wherever the text has a name.

use gimli::{Encoding, EndianSlice, Format, LittleEndian};

use crate::Module;
use crate::parse::Section;

pub(super) type DwarfSlice<'a> = EndianSlice<'a, LittleEndian>;

/// What nvcc and clang write. Expressions and lists read the same up to version 4.
pub(super) const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 2 };

/// A made-up address has the number of its name above these bits, and what is added to the name in them.
const ADDEND_BITS: u32 = 32;

pub struct Sections<'a> {
    pub(super) info: Vec<u8>,
    pub(super) abbreviations: Vec<u8>,
    pub(super) locations: Vec<u8>,
    pub(super) ranges: Vec<u8>,
    pub(super) strings: Vec<u8>,
    /// The first has number 1, since a pair of zeros ends a list.
    names: Vec<&'a str>,
}

impl Module {
    /// Parses the debug sections, which under `-G` are most of the text.
    pub fn dwarf(&self) -> Sections<'_> {
        let mut info = self.section("debug_info");
        let mut locations = self.section("debug_loc");
        let mut ranges = self.section("debug_ranges");
        let strings = self.section("debug_str");
        resolve_offsets(&mut info, [&strings, &locations, &ranges]);
        let mut names = Vec::new();
        for section in [&mut info, &mut locations, &mut ranges] {
            make_up_addresses(section, &mut names);
        }
        Sections {
            info: info.bytes,
            abbreviations: self.section("debug_abbrev").bytes,
            locations: locations.bytes,
            ranges: ranges.bytes,
            strings: strings.bytes,
            names,
        }
    }
}

impl<'a> Sections<'a> {
    /// The label or symbol that an address stands for, and the number added to it.
    pub(super) fn name_at(&self, address: u64) -> Option<(&'a str, u64)> {
        let index = (address >> ADDEND_BITS).checked_sub(1)?;
        Some((self.names.get(index as usize)?, address % (1 << ADDEND_BITS)))
    }

    pub(super) fn label_at(&self, address: u64) -> Option<&'a str> {
        self.name_at(address).map(|(label, _)| label)
    }
}

/// A field of four bytes that names a label of another section is an offset in that section.
fn resolve_offsets(section: &mut Section<'_>, others: [&Section<'_>; 3]) {
    for field in section.symbols.iter().filter(|field| field.size == 4) {
        let label = others.iter().find_map(|other| other.labels.get(field.symbol));
        if let Some(&label) = label
            && let Some(bytes) = section.bytes[field.offset..].first_chunk_mut()
        {
            *bytes = u32::from_le_bytes(*bytes).wrapping_add(label as u32).to_le_bytes();
        }
    }
}

fn make_up_addresses<'a>(section: &mut Section<'a>, names: &mut Vec<&'a str>) {
    for field in section.symbols.iter().filter(|field| field.size == 8) {
        let Some(bytes) = section.bytes[field.offset..].first_chunk_mut() else { continue };
        names.push(field.symbol);
        let addend = u32::try_from(u64::from_le_bytes(*bytes));
        let address = addend.map_or(0, |addend| (names.len() as u64) << ADDEND_BITS | u64::from(addend));
        *bytes = address.to_le_bytes();
    }
}
