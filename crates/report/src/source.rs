//! The user's source files, whatever editor saved them.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use crate::Location;
use crate::encoding::decode;

/// Larger files are generated ones, and get no excerpt.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads each file once.
#[derive(Debug, Default)]
pub struct Sources {
    files: HashMap<String, Option<Vec<String>>>,
}

impl Sources {
    /// All the lines of a file, without their line breaks.
    pub fn lines(&mut self, file: &str) -> Option<&[String]> {
        self.files.entry(file.to_owned()).or_insert_with(|| read(file)).as_deref()
    }

    /// One line, counted from 1.
    pub fn line(&mut self, file: &str, line: u32) -> Option<&str> {
        self.lines(file)?.get((line as usize).checked_sub(1)?).map(String::as_str)
    }

    /// Where in the decoded line a compiler's column lies. Columns count bytes, and the compiler is given UTF-8.
    fn offset(&mut self, file: &str, line: u32, column: u32) -> Option<usize> {
        let index = (column as usize).checked_sub(1)?;
        self.line(file, line)?.char_indices().map(|(offset, _)| offset).find(|&offset| offset >= index)
    }

    /// The bytes of its decoded line that a place stands for.
    pub fn span(&mut self, place: &Location) -> Option<Range<usize>> {
        let start = self.offset(&place.file, place.line, place.column);
        let line = self.line(&place.file, place.line)?;
        // Columns count the preprocessed line, in which these macros have another length.
        let is_shifted = ["__global__", "__device__"].iter().any(|name| line.contains(name));
        Some(extent(line, start.filter(|_| !is_shifted)))
    }
}

fn read(path: &str) -> Option<Vec<String>> {
    // `#line` can name anything, and reading a pipe would block.
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    Some(decode(&fs::read(path).ok()?).lines().map(str::to_owned).collect())
}

/// What to underline. Line tables give only where a statement starts, so it is taken to run to its semicolon, or to
/// the bracket that closes around it.
fn extent(line: &str, start: Option<usize>) -> Range<usize> {
    let indent = line.len() - line.trim_start().len();
    let from = start.unwrap_or(0).max(indent);
    let mut depth = 0;
    let mut end = line.len();
    for (offset, c) in line[from..].char_indices().map(|(offset, c)| (from + offset, c)) {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
        let statement_ends = start.is_some() && (depth < 0 || depth == 0 && matches!(c, ';' | '{'));
        if offset > from && (statement_ends || line[offset..].starts_with("//")) {
            end = offset;
            break;
        }
    }
    from..from + line[from..end].trim_end().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_line_and_place() {
        let text = "// 共享内存\r\n/* 求和 */ sum += x;\r\n";
        let utf16: Vec<u8> = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let marked = [b"\xef\xbb\xbf", text.as_bytes()].concat();
        let (gbk, ..) = encoding_rs::GBK.encode(text);
        for bytes in [text.as_bytes(), &marked, &utf16, &gbk, b"\n/* d\xe9j\xe0 */ sum += x;"] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, bytes).unwrap();
            let path = file.path().to_str().unwrap();
            let mut sources = Sources::default();
            let offset = sources.offset(path, 2, 14).unwrap();
            assert_eq!(&sources.line(path, 2).unwrap()[offset..], "sum += x;");
            assert_eq!(sources.line(path, 3), None);
        }
    }
}
