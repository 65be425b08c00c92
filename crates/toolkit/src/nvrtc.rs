//! What programs that compile as they run should ask of NVRTC, so that findings have lines to point at.

use std::ffi::{CStr, CString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::InCache;
use crate::{Cache, Key, Purpose, Result};

const LINES: [&CStr; 2] = [c"-lineinfo", c"--generate-line-info"];
const DEBUG: [&CStr; 2] = [c"-G", c"--device-debug"];

/// The program's own options, with line numbers, or with `-G` for checking.
pub fn options<'a>(given: &[&'a CStr], purpose: Purpose) -> Vec<&'a CStr> {
    let mut options: Vec<_> = given.iter().copied().filter(|option| !LINES.contains(option)).collect();
    if !given.iter().any(|option| DEBUG.contains(option)) {
        options.push(if purpose == Purpose::Check { DEBUG[0] } else { LINES[0] });
    }
    options
}

/// For source text that is in no file: keeps it in the cache, and returns it with a `#line` that names the copy.
pub fn with_file(cache: &Cache, source: &CStr, name: &str) -> Result<Option<CString>> {
    let text = source.to_bytes();
    if fs::read(name).is_ok_and(|found| found == text) {
        return Ok(None);
    }
    let file = keep(cache, text, name)?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    Ok(CString::new([format!("#line 1 \"{}\"\n", file.display()).as_bytes(), text].concat()).ok())
}

fn keep(cache: &Cache, text: &[u8], name: &str) -> Result<PathBuf> {
    let is_plain = |stem: &&str| stem.len() <= 64 && stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let stem = Path::new(name).file_stem().and_then(|stem| stem.to_str()).filter(is_plain).unwrap_or("kernel");
    let entry = format!("{stem}-{}.cu", Key::of_bytes(text).short());
    if let Some(file) = cache.use_entry(&entry) {
        return Ok(file);
    }
    let staging = cache.staging()?;
    let draft = staging.path().join("source");
    fs::write(&draft, text).in_cache(cache.root())?;
    cache.adopt(&draft, &entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::tests::scratch_cache;

    #[test]
    fn lines_are_asked_for_once() {
        assert_eq!(options(&[c"-DA", c"-lineinfo"], Purpose::Run), [c"-DA", c"-lineinfo"]);
        assert_eq!(options(&[c"--generate-line-info"], Purpose::Check), [c"-G"]);
        assert_eq!(options(&[c"--device-debug"], Purpose::Run), [c"--device-debug"]);
    }

    #[test]
    fn only_text_without_a_file_is_given_one() {
        let (_folder, cache) = scratch_cache();
        let renamed = with_file(&cache, c"int a;", "<null>").unwrap().unwrap().into_string().unwrap();
        let file = renamed.strip_prefix("#line 1 \"").unwrap().strip_suffix("\"\nint a;").unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), "int a;");
        assert_eq!(with_file(&cache, c"int a;", file).unwrap(), None);
        assert!(with_file(&cache, c"int b;", file).unwrap().is_some());
    }
}
