//! Device `printf`. As in CUDA, each conversion is formatted by the host's C library.

use std::ffi::{CString, c_int};

/// No field and no string is longer, whatever the format asks for.
const LONGEST_FIELD: usize = 1 << 20;

/// The memory of the calling thread.
pub trait Arguments {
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
pub fn format<M: Arguments>(format: &[u8], arguments: u64, memory: &mut M) -> Result<(Vec<u8>, u32), M::Error> {
    let mut formatter = Formatter { memory, rest: format, next_argument: arguments, used: 0, text: Vec::new() };
    while !formatter.rest.is_empty() {
        let literal = formatter.take(|byte| byte != b'%');
        formatter.text.extend(literal);
        if !formatter.rest.is_empty() {
            formatter.conversion()?;
        }
    }
    Ok((formatter.text, formatter.used))
}

struct Formatter<'a, M> {
    memory: &'a mut M,
    rest: &'a [u8],
    next_argument: u64,
    used: u32,
    text: Vec<u8>,
}

impl<'a, M: Arguments> Formatter<'a, M> {
    fn take(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| belongs(byte)).count());
        taken
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self, bytes: u32) -> Result<u64, M::Error> {
        let address = self.next_argument.wrapping_add(u64::from(bytes) - 1) & !(u64::from(bytes) - 1);
        (self.next_argument, self.used) = (address.wrapping_add(bytes.into()), self.used + 1);
        self.memory.read(address, bytes)
    }

    /// A width or a precision.
    fn number(&mut self) -> Result<c_int, M::Error> {
        let longest = LONGEST_FIELD as c_int;
        if self.skip(b'*') {
            return Ok((self.argument(4)? as c_int).clamp(-longest, longest));
        }
        let digits = self.take(|byte| byte.is_ascii_digit());
        Ok(digits.iter().fold(0, |number, digit| (number * 10 + c_int::from(digit - b'0')).min(longest)))
    }

    fn conversion(&mut self) -> Result<(), M::Error> {
        let start = self.rest;
        self.skip(b'%');
        let flags = self.take(|byte| b"#-+ 0".contains(&byte));
        let width = self.number()?;
        let precision = if self.skip(b'.') { self.number()? } else { -1 };
        let size = self.take(|byte| b"hlzjtL".contains(&byte));
        let letter = self.rest.split_off_first().copied().unwrap_or(0);
        let is_long = size.iter().any(|&byte| byte != b'h');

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
            b'%' => self.text.push(b'%'),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_long => print!(b"ll", self.argument(8)?),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => print!(&size[..size.len().min(2)], self.argument(4)? as c_int),
            b'c' => print!(b"", self.argument(4)? as c_int),
            b'p' => print!(b"", self.argument(8)? as usize),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => print!(b"", f64::from_bits(self.argument(8)?)),
            b's' => {
                let text = match self.argument(8)? {
                    0 => b"(null)".to_vec(),
                    address => self.memory.string(address, precision.try_into().unwrap_or(usize::MAX))?,
                };
                let text = CString::new(text).unwrap_or_default();
                print!(b"", text.as_ptr());
            }
            _ => self.text.extend(&start[..start.len() - self.rest.len()]),
        }
        Ok(())
    }

    /// `print` works like `snprintf`, and is called again if the room was too small.
    fn append(&mut self, print: impl Fn(*mut u8, usize) -> c_int) {
        let (start, mut room) = (self.text.len(), 64);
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

    impl Arguments for Bytes {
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
        assert_eq!(formatted("%4d|%-5.2f|%zu|%.3s 100%%", &memory), Ok((expected.into(), 4)));
    }

    #[test]
    fn a_star_takes_an_argument_and_long_fields_are_whole() {
        let (text, used) = formatted("%*hhx", &[&100i32.to_le_bytes(), &0x1ffi32.to_le_bytes()]).unwrap();
        assert_eq!((text.len(), text.trim_start(), used), (100, "ff", 2));
    }

    #[test]
    fn what_is_no_conversion_stays_text_and_writes_nothing() {
        assert_eq!(formatted("%n %5y %", &[]), Ok(("%n %5y %".into(), 0)));
    }

    #[test]
    fn a_wild_string_is_a_fault() {
        assert_eq!(formatted("%s", &[&500u64.to_le_bytes()]), Err(500));
    }
}
