//! The way in to this crate's parsers, for the targets in `fuzz/`.

use std::ffi::OsString;
use std::path::Path;

use crate::flags::{Flags, RuntimeLibrary};
use crate::{Purpose, advice, ptxas};

/// Reads the words of a line as nvcc's arguments. None names a file of options, since that would be opened.
pub fn flags(line: &str) {
    let words = line.split(' ').filter(|word| !word.contains("optf") && !word.contains("options-file"));
    let flags = Flags::parse(&words.map(OsString::from).collect::<Vec<_>>());
    let architecture = flags.architecture(90, "90a");
    flags.render(&architecture.name, Purpose::of(report::Mode::Check), RuntimeLibrary::Ours(Path::new("/")));
    flags.sources();
}

/// Reads a text as each tool's output.
pub fn output(text: &str) {
    ptxas::parse(text);
    ptxas::without_statistics(text);
    ptxas::embedded_ptx(text.as_bytes());
    ptxas::spills::spilling_blocks(text, text);
    advice::for_failure(text, &[]);
}
