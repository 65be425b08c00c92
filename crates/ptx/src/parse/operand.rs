//! The operands of an instruction.

use super::{ParseResult, Parser, Token};
use crate::Operand;

fn is_name(token: Token) -> bool {
    matches!(token, Token::Word(word) if word != "WARP_SZ")
}

impl<'a> Parser<'a> {
    /// An operand of `call`, where parentheses make a list rather than an expression.
    pub(super) fn call_operand(&mut self) -> ParseResult<Operand<'a>> {
        if self.eat(b'(') { self.list_until(b')', Self::operand).map(Operand::List) } else { self.operand() }
    }

    pub(super) fn operand(&mut self) -> ParseResult<Operand<'a>> {
        let first = self.single_operand()?;
        if !self.eat(b'|') {
            return Ok(first);
        }
        Ok(Operand::Pair(Box::new([first, self.single_operand()?])))
    }

    fn single_operand(&mut self) -> ParseResult<Operand<'a>> {
        match self.token {
            token if is_name(token) => self.named_operand(),
            Token::Mark(b'[') => self.nested(Self::bracketed),
            Token::Mark(b'{') => {
                self.advance();
                self.nested(|parser| parser.list_until(b'}', Self::single_operand)).map(Operand::Vector)
            }
            Token::Mark(b'!') if is_name(self.peek()) => {
                self.advance();
                self.word().map(Operand::Not)
            }
            Token::Mark(b'-') if is_name(self.peek()) => {
                self.advance();
                Ok(Operand::Negated(Box::new(self.named_operand()?)))
            }
            _ => self.expression().map(Operand::Constant),
        }
    }

    fn named_operand(&mut self) -> ParseResult<Operand<'a>> {
        let name = self.word()?;
        Ok(match self.token {
            _ if name == "_" => Operand::Sink,
            Token::Dotted(_) => Operand::Part(name, self.dotted()?),
            Token::Mark(b'+' | b'-') => Operand::Offset(name, self.displacement()?),
            Token::Mark(b'[') => {
                self.advance();
                let (index, offset) = self.base_and_offset()?;
                self.expect(b']')?;
                Operand::Element { array: name, index, offset }
            }
            _ => Operand::Name(name),
        })
    }

    fn bracketed(&mut self) -> ParseResult<Operand<'a>> {
        self.expect(b'[')?;
        if self.peek() == Token::Mark(b',') {
            return self.list_until(b']', Self::single_operand).map(Operand::Coordinates);
        }
        let (base, offset) = self.base_and_offset()?;
        self.expect(b']')?;
        self.eat_token(Token::Dotted("unified"));
        Ok(Operand::Address { base, offset })
    }

    fn base_and_offset(&mut self) -> ParseResult<(Option<&'a str>, i64)> {
        if is_name(self.token) {
            Ok((Some(self.word()?), self.displacement()?))
        } else {
            Ok((None, self.integer_expression()?))
        }
    }
}
