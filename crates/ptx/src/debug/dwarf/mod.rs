//! A module's DWARF as a list of entries, read with `gimli`. Whatever is missing or damaged is simply absent.
//!
//! Addresses here are not numbers but PTX labels and symbols. [`Sections`] gives each a made-up address for `gimli` to
//! read, and turns it back into the name.

mod entry;
mod location;
mod sections;

use gimli::constants as dw;

pub use self::entry::DwarfEntry;
pub use self::location::{DwarfLocation, DwarfStorage, LabelRange};
pub use self::sections::Sections;
use crate::limits;

pub struct Tree<'a> {
    sections: &'a Sections<'a>,
    /// Each comes before its children.
    pub entries: Vec<DwarfEntry<'a>>,
}

impl<'a> Tree<'a> {
    pub fn of(sections: &'a Sections<'a>) -> Self {
        Tree { sections, entries: entry::read_all(sections) }
    }

    fn index_at(&self, offset: usize) -> Option<usize> {
        self.entries.binary_search_by_key(&offset, |entry| entry.offset).ok()
    }

    pub fn entry_at(&self, offset: usize) -> Option<&DwarfEntry<'a>> {
        Some(&self.entries[self.index_at(offset)?])
    }

    pub fn children(&self, parent: &DwarfEntry<'a>) -> impl Iterator<Item = &DwarfEntry<'a>> {
        let depth = parent.depth;
        let later = self.index_at(parent.offset).map_or(&[][..], |index| &self.entries[index + 1..]);
        later.iter().take_while(move |inner| inner.depth > depth).filter(move |inner| inner.depth == depth + 1)
    }

    /// An attribute of `entry`, or of the abstract entry that it is an instance of.
    pub fn inherited<T>(&self, entry: &DwarfEntry<'a>, attribute: impl Fn(&DwarfEntry<'a>) -> Option<T>) -> Option<T> {
        let origins = std::iter::successors(Some(entry), |entry| self.entry_at(entry.origin?));
        origins.take(limits::NESTING).find_map(attribute)
    }

    /// Follows typedefs, qualifiers and arrays down to a type that states its size.
    pub fn size_of(&self, mut ty: usize) -> Option<u64> {
        let mut elements = 1u64;
        for _ in 0..limits::NESTING {
            let index = self.index_at(ty)?;
            let entry = &self.entries[index];
            match (entry.tag, entry.byte_size) {
                (_, Some(size)) => return elements.checked_mul(size),
                (dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type, _) => {
                    return elements.checked_mul(8);
                }
                (dw::DW_TAG_array_type, _) => {
                    let is_extent = |it: &&DwarfEntry<'a>| it.depth > entry.depth && it.tag == dw::DW_TAG_subrange_type;
                    for extent in self.entries[index + 1..].iter().take(limits::NESTING).take_while(is_extent) {
                        elements = elements.checked_mul(extent.count?)?;
                    }
                }
                _ => {}
            }
            ty = entry.ty?;
        }
        None
    }
}
