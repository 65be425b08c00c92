//! What the debug sections say about functions and variables.

use crate::Module;
use crate::parse::{self, Section};

impl Module {
    fn section(&self, name: &str) -> Section<'_> {
        let mut section = Section::default();
        for (_, span) in self.sections.iter().filter(|section| section.0 == name) {
            parse::section(&self.text, *span, &mut section);
        }
        section
    }

    /// Parses `.debug_str`, which holds the names of inlined functions.
    pub fn debug_strings(&self) -> DebugStrings {
        let Section { bytes, labels, .. } = self.section("debug_str");
        DebugStrings { bytes, labels: labels.into_iter().map(|(label, offset)| (label.into(), offset)).collect() }
    }
}

/// The strings that [`crate::Inlined::name`] refers to.
#[derive(Debug, Default)]
pub struct DebugStrings {
    bytes: Vec<u8>,
    labels: rustc_hash::FxHashMap<Box<str>, usize>,
}

impl DebugStrings {
    pub fn get(&self, (label, offset): (&str, i64)) -> Option<&str> {
        let start = if label == "debug_str" { 0 } else { *self.labels.get(label)? };
        string_at(&self.bytes, start.checked_add_signed(offset as isize)?)
    }
}

fn string_at(bytes: &[u8], offset: usize) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(bytes.get(offset..)?).ok()?.to_str().ok()
}
