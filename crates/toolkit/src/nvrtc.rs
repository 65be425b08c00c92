//! What programs that compile as they run need of NVRTC, so that findings have lines to point at.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::InCache;
use crate::{Cache, CacheKey, Purpose, Result};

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

/// A copy, in the cache, of source text that is in no file.
pub struct KeptSource {
    /// What the program called it.
    name: String,
    file: PathBuf,
}

impl KeptSource {
    /// Gives `None` if `name` is a file with that text.
    pub fn new(cache: &Cache, text: &[u8], name: &str) -> Result<Option<KeptSource>> {
        if Path::new(name).is_file() && fs::read(name).is_ok_and(|found| found == text) {
            return Ok(None);
        }
        let name = if name.is_empty() { "default_program" } else { name };
        let is_plain = |stem: &&str| stem.len() <= 64 && stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let stem = Path::new(name).file_stem().and_then(|stem| stem.to_str()).filter(is_plain).unwrap_or("kernel");
        let entry = format!("{stem}-{}.cu", CacheKey::of_bytes(text).short());
        let write = || {
            let staging = cache.staging()?;
            let draft = staging.path().join("source");
            fs::write(&draft, text).in_cache(cache.root())?;
            cache.adopt(&draft, &entry)
        };
        Ok(Some(KeptSource { name: name.to_owned(), file: cache.use_entry(&entry).map_or_else(write, Ok)? }))
    }

    /// The PTX of this source, with line numbers that lead to the copy.
    pub fn redirect(&self, ptx: &str) -> String {
        let redirected = |line: &str| {
            let (directive, rest) =
                line.split_once('"').filter(|(start, _)| start.trim_start().starts_with(".file"))?;
            let (path, end) = rest.rsplit_once('"')?;
            // NVRTC puts the working folder before a relative name.
            let is_ours = Path::new(path).ends_with(self.name.trim_start_matches("./"));
            is_ours.then(|| format!("{directive}\"{}\"{end}", self.file.display()))
        };
        ptx.split_inclusive('\n').map(|line| redirected(line).unwrap_or_else(|| line.to_owned())).collect()
    }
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
        let kept = KeptSource::new(&cache, b"int a;", "<null>").unwrap().unwrap();
        let file = kept.file.to_str().unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), "int a;");
        assert_eq!(
            kept.redirect("\t.file\t1 \"/home/<null>\"\n\t.file\t2 \"/not<null>\"\n"),
            format!("\t.file\t1 \"{file}\"\n\t.file\t2 \"/not<null>\"\n")
        );
        assert!(KeptSource::new(&cache, b"int a;", file).unwrap().is_none());
        assert!(KeptSource::new(&cache, b"int b;", file).unwrap().is_some());
    }
}
