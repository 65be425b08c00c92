//! NumPy's `.npy` files: a magic string, a version, a Python dictionary that describes the array, and its bytes.

use std::fs;
use std::path::Path;

use warpglass::{Result, Type};

use super::array::Array;
use super::refuse;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy pads the header so that the data starts at a multiple of this.
const ALIGNMENT: usize = 64;
const CODES: [(&str, Type); 12] = [
    ("b1", Type::Bool),
    ("i1", Type::I8),
    ("u1", Type::U8),
    ("i2", Type::I16),
    ("u2", Type::U16),
    ("i4", Type::I32),
    ("u4", Type::U32),
    ("i8", Type::I64),
    ("u8", Type::U64),
    ("f2", Type::F16),
    ("f4", Type::F32),
    ("f8", Type::F64),
];

/// What is wrong with a file, as a clause that follows its name, and the mend.
type Fault = (String, &'static str);

const SAVE_AGAIN: &str = "write it again with `numpy.save`";

/// Whatever its byte order and layout, the array comes out little-endian and row-major. A complex number becomes a
/// last dimension of 2, as `float2` has it.
pub fn read(path: &Path) -> Result<Array> {
    let bytes = fs::read(path).map_err(|cause| (format!("cannot be read: {cause}"), ""));
    bytes.and_then(parse).map_err(|(fault, help)| refuse(format!("{} {fault}", path.display()), help))
}

fn parse(mut bytes: Vec<u8>) -> std::result::Result<Array, Fault> {
    let (header, start) = header(&bytes)?;
    let damaged = || ("has a damaged header".to_owned(), SAVE_AGAIN);
    let (element, parts, is_big_endian) = dtype(entry(&header, "descr").ok_or_else(damaged)?)?;
    let is_column_major = match entry(&header, "fortran_order") {
        Some(rest) if rest.starts_with("True") => true,
        Some(rest) if rest.starts_with("False") => false,
        _ => return Err(damaged()),
    };
    let mut shape = entry(&header, "shape").and_then(shape).ok_or_else(damaged)?;

    let item = element.size() * parts;
    let wanted = shape.iter().try_fold(item, |size, side| size.checked_mul(*side)).ok_or_else(damaged)?;
    bytes.drain(..start);
    if bytes.len() < wanted {
        return Err((format!("is cut short: it has {} of its {wanted} bytes of data", bytes.len()), SAVE_AGAIN));
    } else if bytes.len() > wanted {
        return Err((format!("has {} bytes after its array", bytes.len() - wanted), "save one array to each file"));
    }
    if is_big_endian {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    if is_column_major {
        bytes = row_major(&bytes, &shape, item);
    }
    shape.extend(Some(parts).filter(|parts| *parts > 1 || shape.is_empty()));
    Ok(Array { element, shape, bytes })
}

/// The dictionary, and where the data starts.
fn header(bytes: &[u8]) -> std::result::Result<(String, usize), Fault> {
    let cut_short = || ("is cut short in its header".to_owned(), SAVE_AGAIN);
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(match bytes {
            [] => ("is empty".to_owned(), SAVE_AGAIN),
            [b'P', b'K', ..] => ("is an archive of arrays".to_owned(), "save each with `numpy.save`, not `savez`"),
            _ if MAGIC.starts_with(bytes) => cut_short(),
            _ if bytes.starts_with(b"version https://git-lfs") => {
                ("is a Git LFS pointer".to_owned(), "run `git lfs pull`")
            }
            _ => ("is not in NumPy's format".to_owned(), "write it with `numpy.save`, not `tofile` or `savetxt`"),
        });
    };
    let (length, rest) = match *rest {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [major @ (0 | 4..), minor, ..] => return Err((format!("has the unknown version {major}.{minor}"), SAVE_AGAIN)),
        _ => return Err(cut_short()),
    };
    let text = rest.get(..length as usize).ok_or_else(cut_short)?;
    Ok((String::from_utf8_lossy(text).replace('"', "'"), bytes.len() - rest.len() + text.len()))
}

/// The text from a key's value on.
fn entry<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

/// The type, how many of it make an item, and whether it is big-endian.
fn dtype(value: &str) -> std::result::Result<(Type, usize, bool), Fault> {
    let Some((descr, _)) = value.strip_prefix('\'').and_then(|rest| rest.split_once('\'')) else {
        return Err(("holds records".to_owned(), "save their bytes, as in `array.view(numpy.uint8)`"));
    };
    let (code, parts) = match descr.trim_start_matches(['<', '>', '|', '=']) {
        "c8" => ("f4", 2),
        "c16" => ("f8", 2),
        code => (code, 1),
    };
    let found = CODES.iter().find(|(known, _)| *known == code);
    let unknown =
        || (format!("holds `{descr}`, which no kernel takes"), "convert it, as in `array.astype(numpy.float32)`");
    Ok((found.ok_or_else(unknown)?.1, parts, descr.starts_with('>')))
}

/// `(3, 4)`, `(5,)` or `()`. Python 2 wrote `(3L, 4L)`.
fn shape(value: &str) -> Option<Vec<usize>> {
    let (sides, _) = value.strip_prefix('(')?.split_once(')')?;
    let sides = sides.split(',').map(str::trim).filter(|side| !side.is_empty());
    sides.map(|side| side.trim_end_matches('L').parse().ok()).collect()
}

fn row_major(column_major: &[u8], shape: &[usize], item: usize) -> Vec<u8> {
    let place = |mut at: usize| {
        shape.iter().rev().fold(0, |place, side| {
            let coordinate = at % side;
            at /= side;
            place * side + coordinate
        })
    };
    (0..column_major.len() / item).flat_map(|at| &column_major[place(at) * item..][..item]).copied().collect()
}

pub fn write(path: &Path, array: &Array) -> Result<()> {
    let written = report::write_atomically(path, &format(array));
    written.map_err(|cause| refuse(format!("cannot write {}: {cause}", path.display()), ""))
}

/// NumPy has no bfloat16, but that is the upper half of a float32.
fn format(array: &Array) -> Vec<u8> {
    let code = CODES.iter().find(|(_, element)| *element == array.element).map_or("f4", |(code, _)| code);
    let order = if array.element.size() == 1 { '|' } else { '<' };
    let sides: String = array.shape.iter().map(|side| format!("{side},")).collect();
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({sides}), }}");
    let before = MAGIC.len() + 4;
    let width = (before + header.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let header = format!("{header:width$}\n");
    let mut bytes = [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat();
    match array.element {
        Type::BF16 => bytes.extend(array.bytes.chunks_exact(2).flat_map(|half| [0, 0, half[0], half[1]])),
        _ => bytes.extend(&array.bytes),
    }
    bytes
}

/// Files that NumPy itself has written are tested in `python/tests/test_npy.py`.
#[cfg(test)]
mod tests {
    use super::super::array::tests::{array, values};
    use super::*;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
    }

    #[test]
    fn what_is_written_is_read_back() {
        for element in Type::all() {
            let written = array(&format!("{element}[2,3]=count"));
            let read = parse(format(&written)).unwrap();
            assert_eq!((&read.shape, values(&read)), (&written.shape, values(&written)), "{element}");
        }
    }

    #[test]
    fn other_writers_spell_the_header_otherwise() {
        let header = r#"{"shape" : (2L, 3L), "fortran_order":True,"descr":">i2"}"#;
        let read = parse(file(header, &[0, 0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5])).unwrap();
        assert_eq!(read, array("i16[2,3]=count"));
    }

    #[test]
    fn no_part_of_a_file_passes_for_the_whole_and_no_damage_panics() {
        let whole = format(&array("f32[2,3]=count"));
        for at in 0..whole.len() {
            assert!(parse(whole[..at].to_vec()).is_err(), "{at}");
            for byte in [0, b'9', b'\'', b'(', 0xff] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                assert!(parse(damaged).ok().is_none_or(|read| read.bytes.len() == read.size()));
            }
        }
        let huge = "{'descr': '<f4', 'fortran_order': True, 'shape': (4611686018427387904, 4), }";
        assert!(parse(file(huge, &[])).is_err());
    }
}
