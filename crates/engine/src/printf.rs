//! Device `printf`. As in CUDA, the device gathers the arguments, and the host's C library formats each of them.

use std::ffi::{CString, c_int};

/// No field and no string is longer, whatever the format asks for.
const LONGEST_FIELD: usize = 1 << 20;
const MOST_ARGUMENTS: usize = 32;

/// The memory of the calling thread.
pub trait PrintfMemory {
    type Error;

    /// Reads an integer of 1, 4 or 8 bytes at a generic address.
    fn read(&mut self, address: u64, bytes: u32) -> Result<u64, Self::Error>;

    /// Reads up to a NUL, or `limit` bytes.
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Self::Error> {
        let mut text = Vec::new();
        while text.len() < limit.min(LONGEST_FIELD) {
            match self.read(address.wrapping_add(text.len() as u64), 1)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(text)
    }
}

/// Gives the text and the number of arguments used. They lie from `arguments` on, each aligned to its size.
pub fn format<M: PrintfMemory>(format: &[u8], arguments: u64, memory: &mut M) -> Result<(Vec<u8>, u32), M::Error> {
    let mut pieces = Vec::new();
    let mut rest = format;
    while !rest.is_empty() {
        pieces.push(FormatPiece::take(&mut rest));
    }
    let gathered = gather(&pieces, arguments, memory)?;
    let used = gathered.len() as u32;
    let mut formatter = Formatter { memory, gathered: gathered.into_iter(), beyond: format, text: Vec::new() };
    for piece in pieces {
        match piece {
            FormatPiece::Text(text) => formatter.text.extend(text),
            FormatPiece::Conversion(conversion) => formatter.convert(conversion)?,
        }
    }
    Ok((formatter.text, used))
}

enum FormatPiece<'a> {
    Text(&'a [u8]),
    Conversion(FormatSpec<'a>),
}

#[derive(Clone, Copy)]
struct FormatSpec<'a> {
    flags: &'a [u8],
    /// None for `*`.
    width: Option<c_int>,
    /// Negative if there is none.
    precision: c_int,
    size: &'a [u8],
    letter: u8,
}

fn take<'a>(rest: &mut &'a [u8], belongs: impl Fn(u8) -> bool) -> &'a [u8] {
    let length = rest.iter().take_while(|&&byte| belongs(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn number(rest: &mut &[u8]) -> c_int {
    let digits = take(rest, |byte| byte.is_ascii_digit());
    digits.iter().fold(0, |number, digit| (number * 10 + c_int::from(digit - b'0')).min(LONGEST_FIELD as c_int))
}

impl<'a> FormatPiece<'a> {
    /// A GPU knows less than C does: `%zu`, `%Lf` and `%.*f` are text to it.
    fn take(rest: &mut &'a [u8]) -> Self {
        let start = *rest;
        if !skip(rest, b'%') {
            return FormatPiece::Text(take(rest, |byte| byte != b'%'));
        }
        let flags = take(rest, |byte| b"#-+ 0".contains(&byte));
        let width = (!skip(rest, b'*')).then(|| number(rest));
        let precision = if skip(rest, b'.') { number(rest) } else { -1 };
        let size = take(rest, |byte| b"hl".contains(&byte));
        match (size, rest.split_off_first()) {
            (_, Some(b'%')) => FormatPiece::Text(b"%"),
            (b"" | b"h" | b"hh" | b"l" | b"ll", Some(&letter)) if b"cdiouxXpsaAeEfFgG".contains(&letter) => {
                FormatPiece::Conversion(FormatSpec { flags, width, precision, size, letter })
            }
            _ => FormatPiece::Text(&start[..start.len() - rest.len()]),
        }
    }
}

impl FormatSpec<'_> {
    fn bytes(self) -> u32 {
        if self.size.contains(&b'l') || !b"cdiouxX".contains(&self.letter) { 8 } else { 4 }
    }
}

/// The arguments that a GPU sends to the host. It sends none for `hh`, though the host takes one.
fn gather<M: PrintfMemory>(pieces: &[FormatPiece<'_>], mut next: u64, memory: &mut M) -> Result<Vec<u64>, M::Error> {
    let sizes = pieces.iter().flat_map(|piece| match piece {
        FormatPiece::Conversion(it) if it.size != b"hh" => [it.width.is_none().then_some(4), Some(it.bytes())],
        _ => [None; 2],
    });
    let read = |bytes: u32| {
        let address = next.wrapping_add(u64::from(bytes) - 1) & !(u64::from(bytes) - 1);
        next = address.wrapping_add(bytes.into());
        memory.read(address, bytes)
    };
    sizes.flatten().take(MOST_ARGUMENTS).map(read).collect()
}

struct Formatter<'a, M> {
    memory: &'a mut M,
    gathered: std::vec::IntoIter<u64>,
    /// What the host reads when the arguments run out: the format, which is sent after them.
    beyond: &'a [u8],
    text: Vec<u8>,
}

impl<M: PrintfMemory> Formatter<'_, M> {
    fn argument(&mut self, bytes: u32) -> u64 {
        self.gathered.next().unwrap_or_else(|| {
            let taken = self.beyond.split_off(..self.beyond.len().min(bytes as usize)).unwrap_or_default();
            taken.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
        })
    }

    fn convert(&mut self, conversion: FormatSpec<'_>) -> Result<(), M::Error> {
        let FormatSpec { flags, width, precision, size, letter } = conversion;
        let longest = LONGEST_FIELD as c_int;
        let width = width.unwrap_or_else(|| (self.argument(4) as c_int).clamp(-longest, longest));
        let was_sent = self.gathered.len() > 0;
        let bits = self.argument(conversion.bytes());

        macro_rules! print {
            ($size:expr, $value:expr) => {{
                let pattern = [b"%", flags, b"*.*", $size, &[letter, 0]].concat();
                let value = $value;
                // SAFETY: the pattern ends in a NUL, and asks for two `int`s and one value of this type.
                self.append(|to, room| unsafe {
                    libc::snprintf(to.cast(), room, pattern.as_ptr().cast(), width, precision, value)
                })
            }};
        }
        match letter {
            b'c' => print!(b"", bits as c_int),
            b'p' => print!(b"", bits as usize),
            b's' => {
                let text = match bits {
                    _ if !was_sent => Vec::new(),
                    0 if (0..6).contains(&precision) => Vec::new(),
                    0 => b"(null)".to_vec(),
                    address => self.memory.string(address, precision.try_into().unwrap_or(usize::MAX))?,
                };
                let text = CString::new(text).unwrap_or_default();
                print!(b"", text.as_ptr());
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => print!(b"", f64::from_bits(bits)),
            _ if conversion.bytes() == 8 => print!(b"ll", bits),
            _ => print!(size, bits as c_int),
        }
        Ok(())
    }

    /// `print` works like `snprintf`, and is called again if the room was too small.
    fn append(&mut self, print: impl Fn(*mut u8, usize) -> c_int) {
        let start = self.text.len();
        let mut room = 64;
        loop {
            self.text.resize(start + room, 0);
            let length = usize::try_from(print(self.text[start..].as_mut_ptr(), room)).unwrap_or(0);
            if length < room {
                return self.text.truncate(start + length);
            }
            room = length + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bytes(Vec<u8>);

    impl PrintfMemory for Bytes {
        type Error = u64;

        fn read(&mut self, address: u64, bytes: u32) -> Result<u64, u64> {
            let found = self.0.get(address as usize..).and_then(|rest| rest.get(..bytes as usize)).ok_or(address)?;
            Ok(found.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
        }
    }

    fn formatted(pattern: &str, memory: &[&[u8]]) -> Result<(String, u32), u64> {
        format(pattern.as_bytes(), 0, &mut Bytes(memory.concat()))
            .map(|(text, used)| (String::from_utf8(text).unwrap(), used))
    }

    #[test]
    fn arguments_are_aligned_to_their_size() {
        let memory: [&[u8]; 6] = [
            &(-7i32).to_le_bytes(),
            &[9; 4],
            &2.5f64.to_le_bytes(),
            &u64::MAX.to_le_bytes(),
            &32u64.to_le_bytes(),
            b"warp\0",
        ];
        let expected = "  -7|2.50 |18446744073709551615|war 100%";
        assert_eq!(formatted("%4d|%-5.2f|%lu|%.3s 100%%", &memory), Ok((expected.into(), 4)));
    }

    #[test]
    fn a_star_takes_an_argument_and_long_fields_are_whole() {
        let (text, used) = formatted("%*hx", &[&100i32.to_le_bytes(), &0x1_00ffi32.to_le_bytes()]).unwrap();
        assert_eq!((text.len(), text.trim_start(), used), (100, "ff", 2));
    }

    #[test]
    fn what_is_no_conversion_stays_text_and_writes_nothing() {
        assert_eq!(formatted("%n %zu %.*f %5y %", &[]), Ok(("%n %zu %.*f %5y %".into(), 0)));
    }

    #[test]
    fn a_wild_string_is_a_fault() {
        assert_eq!(formatted("%s", &[&500u64.to_le_bytes()]), Err(500));
    }
}
