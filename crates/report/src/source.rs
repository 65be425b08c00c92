//! The user's source files, whatever editor saved them.

use std::collections::HashMap;
use std::fs;

use encoding_rs::{Encoding, GB18030, UTF_8, WINDOWS_1252};

/// Larger files are generated ones, and get no excerpt.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Decodes UTF-8, UTF-16 with a byte-order mark, GBK, or failing those Windows-1252, in which any bytes are valid.
pub fn decode(bytes: &[u8]) -> (String, &'static Encoding) {
    if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
        return (encoding.decode_without_bom_handling(&bytes[mark..]).0.into_owned(), encoding);
    }
    let strictly = |encoding: &'static Encoding| {
        encoding.decode_without_bom_handling_and_without_replacement(bytes).map(|text| (text.into_owned(), encoding))
    };
    let fallback = || (WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned(), WINDOWS_1252);
    strictly(UTF_8).or_else(|| strictly(GB18030)).unwrap_or_else(fallback)
}

/// Reads each file once.
#[derive(Debug, Default)]
pub struct Sources {
    files: HashMap<String, Option<SourceFile>>,
}

#[derive(Debug)]
struct SourceFile {
    lines: Vec<String>,
    encoding: &'static Encoding,
}

impl Sources {
    /// All the lines of a file, without their line breaks.
    pub fn lines(&mut self, file: &str) -> Option<&[String]> {
        self.file(file).map(|file| &file.lines[..])
    }

    /// One line, counted from 1.
    pub fn line(&mut self, file: &str, line: u32) -> Option<&str> {
        self.lines(file)?.get((line as usize).checked_sub(1)?).map(String::as_str)
    }

    /// Where in the decoded line a compiler's column lies. Columns count the bytes that the compiler read.
    pub fn offset(&mut self, file: &str, line: u32, column: u32) -> Option<usize> {
        let encoding = self.file(file)?.encoding.output_encoding();
        let mut bytes_left = (column as usize).checked_sub(1)?;
        for (offset, c) in self.line(file, line)?.char_indices() {
            if bytes_left == 0 {
                return Some(offset);
            }
            bytes_left = bytes_left.saturating_sub(encoding.encode(c.encode_utf8(&mut [0; 4])).0.len());
        }
        None
    }

    fn file(&mut self, path: &str) -> Option<&SourceFile> {
        self.files.entry(path.to_owned()).or_insert_with(|| read(path)).as_ref()
    }
}

fn read(path: &str) -> Option<SourceFile> {
    // `#line` can name anything, and reading a pipe would block.
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    let (text, encoding) = decode(&fs::read(path).ok()?);
    let lines = text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(str::to_owned).collect();
    Some(SourceFile { lines, encoding })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_line_and_place() {
        let text = "// 一\r\n/* 求和 */ sum += x;\r\n";
        let utf16: Vec<u8> = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let marked = [b"\xef\xbb\xbf", text.as_bytes()].concat();
        for (bytes, column) in [(text.as_bytes(), 14), (&marked, 14), (&utf16, 14), (&GB18030.encode(text).0, 12)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, bytes).unwrap();
            let (path, mut sources) = (file.path().to_str().unwrap(), Sources::default());
            let offset = sources.offset(path, 2, column).unwrap();
            assert_eq!(&sources.line(path, 2).unwrap()[offset..], "sum += x;");
            assert_eq!(sources.line(path, 3), None);
        }
    }
}
