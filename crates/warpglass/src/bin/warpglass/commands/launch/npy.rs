//! NumPy's `.npy` files, as arrays of the types that kernels take.

use std::path::Path;
use std::{fs, io};

use npyz::{DType, NpyHeader, Order, WriteOptions, WriterBuilder};
use warpglass::{Result, Type};

use super::array::HostArray;
use super::refuse;

const MAGIC: &[u8] = b"\x93NUMPY";
/// After the magic, the version and a length.
const HEADER_START: usize = 10;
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

/// What is wrong with a file, as a clause that follows its name, and the fix.
type NpyFault = (String, &'static str);

const SAVE_AGAIN: &str = "write it again with `numpy.save`";

/// Whatever its byte order and layout, the array comes out little-endian and row-major. A complex number becomes a
/// last dimension of 2, as `float2` has it.
pub fn read(path: &Path) -> Result<HostArray> {
    let bytes = fs::read(path).map_err(|cause| (format!("cannot be read: {cause}"), ""));
    bytes.and_then(parse).map_err(|(fault, help)| refuse(format!("{} {fault}", path.display()), help))
}

fn parse(mut bytes: Vec<u8>) -> std::result::Result<HostArray, NpyFault> {
    blank_long_suffixes(&mut bytes);
    let mut data = &bytes[..];
    let header = NpyHeader::from_reader(&mut data).map_err(|cause| unreadable(&bytes, &cause))?;
    let start = bytes.len() - data.len();
    let (element, parts, is_big_endian) = dtype(&header.dtype())?;
    let mut shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();

    let item = element.size() * parts;
    let wanted = shape.iter().try_fold(item, |size, side| size.checked_mul(*side));
    let wanted = wanted.ok_or_else(|| ("has a damaged header".to_owned(), SAVE_AGAIN))?;
    bytes.drain(..start);
    if bytes.len() < wanted {
        return Err((format!("is cut short: it has {} of its {wanted} bytes of data", bytes.len()), SAVE_AGAIN));
    } else if bytes.len() > wanted {
        return Err((format!("has {} bytes after its array", bytes.len() - wanted), "save one array to each file"));
    }
    if is_big_endian {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, &shape, item);
    }
    shape.extend(Some(parts).filter(|parts| *parts > 1 || shape.is_empty()));
    Ok(HostArray { element, shape, bytes })
}

/// Python 2 wrote shapes as `(3L, 4L)`. NumPy and our first release read such files, but `npyz` does not.
fn blank_long_suffixes(file: &mut [u8]) {
    let header = file.get_mut(HEADER_START..).and_then(|rest| rest.split_mut(|&byte| byte == b'}').next());
    let mut follows_digit = false;
    for byte in header.unwrap_or_default() {
        if follows_digit && *byte == b'L' {
            *byte = b' ';
        }
        follows_digit = byte.is_ascii_digit();
    }
}

fn unreadable(bytes: &[u8], cause: &io::Error) -> NpyFault {
    match bytes {
        [] => ("is empty".to_owned(), SAVE_AGAIN),
        [b'P', b'K', ..] => ("is an archive of arrays".to_owned(), "save each with `numpy.save`, not `savez`"),
        _ if bytes.starts_with(b"version https://git-lfs") => ("is a Git LFS pointer".to_owned(), "run `git lfs pull`"),
        _ if !bytes.starts_with(MAGIC) => {
            ("is not in NumPy's format".to_owned(), "write it with `numpy.save`, not `tofile` or `savetxt`")
        }
        _ if cause.kind() == io::ErrorKind::UnexpectedEof => ("is cut short in its header".to_owned(), SAVE_AGAIN),
        _ => (
            format!("has a header that cannot be read ({})", cause.to_string().lines().next().unwrap_or_default()),
            SAVE_AGAIN,
        ),
    }
}

/// The type, how many of it make an item, and whether it is big-endian.
fn dtype(dtype: &DType) -> std::result::Result<(Type, usize, bool), NpyFault> {
    let DType::Plain(descr) = dtype else {
        return Err(("holds records".to_owned(), "save their bytes, as in `array.view(numpy.uint8)`"));
    };
    let descr = descr.to_string();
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

pub fn write(path: &Path, array: &HostArray) -> Result<()> {
    let written = format(array).and_then(|bytes| report::write_atomically(path, &bytes));
    written.map_err(|cause| refuse(format!("cannot write {}: {cause}", path.display()), ""))
}

/// NumPy has no bfloat16, but that is the upper half of a float32.
fn format(array: &HostArray) -> io::Result<Vec<u8>> {
    let code = CODES.iter().find(|(_, element)| *element == array.element).map_or("f4", |(code, _)| code);
    let order = if array.element.size() == 1 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{code}").parse().map_err(io::Error::other)?);
    let shape: Vec<_> = array.shape.iter().map(|&side| side as u64).collect();
    let mut bytes =
        WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(Vec::new()).write_header_only()?;
    match array.element {
        Type::BF16 => bytes.extend(array.bytes.chunks_exact(2).flat_map(|half| [0, 0, half[0], half[1]])),
        _ => bytes.extend(&array.bytes),
    }
    Ok(bytes)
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
            let read = parse(format(&written).unwrap()).unwrap();
            assert_eq!((&read.shape, values(&read)), (&written.shape, values(&written)), "{element}");
        }
    }

    #[test]
    fn other_writers_spell_the_header_otherwise() {
        let header = r#"{"shape" : (2L, 3L), "fortran_order":True,"descr":">i2"}"#;
        let read = parse(file(header, &[0, 0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5])).unwrap();
        assert_eq!(read, array("i16[2,3]=count"));
        let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2L,), }";
        assert_eq!(parse(file(header, b"2L")).unwrap().bytes, b"2L");
    }

    #[test]
    fn no_part_of_a_file_passes_for_the_whole_and_no_damage_panics() {
        let whole = format(&array("f32[2,3]=count")).unwrap();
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
