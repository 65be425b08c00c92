//! Debug sections, from `.b8 1, 2` lines to bytes.

use rustc_hash::FxHashMap;

use super::{ParseResult, Parser, Token};
use crate::Type;
use crate::module::TextSpan;

/// The contents of a `.section`.
#[derive(Default)]
pub struct Section<'a> {
    /// A field that names a symbol holds only the number added to it.
    pub bytes: Vec<u8>,
    pub symbols: Vec<SymbolField<'a>>,
    /// The offset of each label defined in the section.
    pub labels: FxHashMap<&'a str, usize>,
}

/// A field that names a symbol.
pub struct SymbolField<'a> {
    pub offset: usize,
    pub size: u32,
    pub symbol: &'a str,
}

/// Appends the text at `span` to `section`. Debug information is a luxury, so a fault only cuts it short.
pub fn section<'a>(text: &'a str, span: TextSpan, section: &mut Section<'a>) {
    let mut parser = Parser::new(&text[..span.end as usize], span.start);
    while parser.token != Token::End && parser.section_line(section).is_ok() {}
}

impl<'a> Parser<'a> {
    fn section_line(&mut self, section: &mut Section<'a>) -> ParseResult<()> {
        if let Token::Word(_) = self.token {
            section.labels.insert(self.word()?, section.bytes.len());
            return self.expect(b':');
        }
        let size = self.take("a width", |token| match token {
            Token::Dotted(name) => Type::from_name(name).map(Type::bytes).filter(|&size| size <= 8),
            _ => None,
        })?;
        loop {
            let value = self.section_field(section, size)?;
            section.bytes.extend_from_slice(&value.to_le_bytes()[..size as usize]);
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    fn section_field(&mut self, section: &mut Section<'a>, size: u32) -> ParseResult<i64> {
        let (Token::Word(symbol) | Token::Dotted(symbol)) = self.token else { return self.integer_expression() };
        self.advance();
        section.symbols.push(SymbolField { offset: section.bytes.len(), size, symbol });
        if self.at(b'-') && matches!(self.peek(), Token::Word(_)) {
            // A distance between labels is only ever a length, which no reader of ours needs.
            self.advance();
            self.advance();
            return Ok(0);
        }
        self.displacement()
    }
}
