//! Text to tokens.

use crate::{Constant, TextPosition};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// An identifier or an opcode.
    Word(&'a str),
    /// A directive, type or modifier, without its dot.
    Dotted(&'a str),
    Number(Constant),
    /// A string, without its quotes and with its escapes as written.
    Quoted(&'a str),
    Mark(u8),
    /// A two-character operator, such as `<<`.
    Operator([u8; 2]),
    Invalid,
    End,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, start: TextPosition) -> Self {
        Lexer { text, offset: start.offset as usize, line: start.line }
    }

    pub fn position(&self) -> TextPosition {
        TextPosition { offset: self.offset as u32, line: self.line }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.offset + ahead).copied().unwrap_or(0)
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.offset += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
    }

    /// Skips white space and comments.
    pub fn skip_blanks(&mut self) {
        loop {
            match self.peek(0) {
                b'\n' => {
                    self.line += 1;
                    self.offset += 1;
                }
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => self.offset += 1,
                b'/' if self.peek(1) == b'/' => self.skip_line(),
                b'/' if self.peek(1) == b'*' => {
                    let inside = &self.text[self.offset + 2..];
                    let length = inside.find("*/").map_or(inside.len(), |end| end + 2);
                    self.line += inside[..length].matches('\n').count() as u32;
                    self.offset += 2 + length;
                }
                _ => return,
            }
        }
    }

    pub fn skip_line(&mut self) {
        self.skip_while(|byte| byte != b'\n');
    }

    /// Skips at least one character, then all that cannot end a statement, change the nesting or hide a brace.
    pub fn skip_plain_text(&mut self) {
        if self.peek(0) == b'"' {
            self.quoted();
        } else {
            self.offset += 1;
            self.skip_while(|byte| !matches!(byte, b'\n' | b';' | b'{' | b'}' | b'/' | b'"'));
        }
    }

    /// The token that starts here. Call [`Lexer::skip_blanks`] first.
    pub fn token(&mut self) -> Token<'a> {
        let start = self.offset;
        let Some(&first) = self.rest().first() else { return Token::End };
        let second = self.peek(1);
        match first {
            b'0'..=b'9' => self.number(),
            b'"' => self.quoted(),
            b'.' if continues_word(second) => self.dotted(),
            _ if continues_word(first) || (first == b'%' && continues_word(second)) => {
                self.offset += 1;
                self.skip_while(continues_word);
                Token::Word(&self.text[start..self.offset])
            }
            _ if matches!(&[first, second], b"<<" | b">>" | b"<=" | b">=" | b"==" | b"!=" | b"&&" | b"||") => {
                self.offset += 2;
                Token::Operator([first, second])
            }
            _ if first.is_ascii() => {
                self.offset += 1;
                Token::Mark(first)
            }
            _ => {
                self.skip_while(|byte| !byte.is_ascii());
                Token::Invalid
            }
        }
    }

    /// `.u32`, `.2d`, `.L2::128B`, or the number `.5`.
    fn dotted(&mut self) -> Token<'a> {
        let start = self.offset;
        if self.peek(1).is_ascii_digit() {
            match self.number() {
                Token::Invalid => self.offset = start,
                number => return number,
            }
        }
        self.offset += 1;
        self.skip_while(continues_word);
        while self.rest().starts_with(b"::") {
            self.offset += 2;
            self.skip_while(continues_word);
        }
        Token::Dotted(&self.text[start + 1..self.offset])
    }

    fn quoted(&mut self) -> Token<'a> {
        let start = self.offset + 1;
        self.offset = start;
        loop {
            self.skip_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n'));
            match self.peek(0) {
                b'\\' => self.offset += if matches!(self.peek(1), b'"' | b'\\') { 2 } else { 1 },
                b'"' => break,
                _ => return Token::Invalid,
            }
        }
        self.offset += 1;
        Token::Quoted(&self.text[start..self.offset - 1])
    }

    fn number(&mut self) -> Token<'a> {
        let start = self.offset;
        let is_decimal = !(self.peek(0) == b'0' && matches!(self.peek(1) | 0x20, b'x' | b'b' | b'f' | b'd'));
        self.skip_while(|byte| byte.is_ascii_digit());
        if is_decimal && self.peek(0) == b'.' {
            self.offset += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        if is_decimal && self.peek(0) | 0x20 == b'e' && matches!(self.peek(1), b'+' | b'-') {
            self.offset += 2;
        }
        self.skip_while(continues_word);
        literal(&self.text[start..self.offset]).map_or(Token::Invalid, Token::Number)
    }
}

fn literal(text: &str) -> Option<Constant> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Constant::Single);
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(|bits| Constant::Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            return text.parse().ok().map(Constant::Double);
        }
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let unsigned = digits.strip_suffix('U');
    let value = u64::from_str_radix(unsigned.unwrap_or(digits), radix).ok()?;
    Some(match i64::try_from(value) {
        Ok(signed) if unsigned.is_none() => Constant::Signed(signed),
        _ => Constant::Unsigned(value),
    })
}
