//! Source files as people really have them.

mod encoding;

use std::path::Path;

pub use encoding::decode_source;

/// Whether nvcc compiles a file of this name.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["cu", "cpp", "cc", "cxx", "c"].iter().any(|known| extension == *known))
}

/// Whether a path survives nvcc, which splits lists at commas and hands its arguments to a shell in double quotes.
pub(crate) fn nvcc_can_name(path: &Path) -> bool {
    path.to_str().is_some_and(|text| !text.starts_with('-') && !text.contains(|c: char| ",\"'$`\\".contains(c) || c.is_control()))
}
