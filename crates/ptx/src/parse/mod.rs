//! Recursive descent with one token of look-ahead. This file is the cursor; its siblings are the grammar.

mod body;
mod expression;
mod index;
mod lexer;
mod operand;
mod section;
mod variable;

pub(crate) use body::body;
pub(crate) use index::index;
pub(crate) use section::{Section, section};

use crate::{TextPosition, limits};
use lexer::{Lexer, Token};

/// Text that is not PTX, or that passes one of the [`limits`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the PTX: {message}")]
pub struct SyntaxError {
    pub line: u32,
    pub message: String,
    /// The text may be valid: it is we who refuse it.
    pub is_past_limit: bool,
}

type ParseResult<T> = Result<T, SyntaxError>;

struct Parser<'a> {
    text: &'a str,
    /// Stands just after `token`.
    lexer: Lexer<'a>,
    token: Token<'a>,
    position: TextPosition,
    /// Where the token before `token` ends.
    previous_end: u32,
    depth: usize,
    initializer_budget: u64,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, start: TextPosition) -> Self {
        let mut parser = Parser {
            text,
            lexer: Lexer::new(text, start),
            token: Token::End,
            position: start,
            previous_end: start.offset,
            depth: 0,
            initializer_budget: limits::INITIALIZER_BYTES,
        };
        parser.advance();
        parser
    }

    /// Moves on, and returns the token that was current.
    fn advance(&mut self) -> Token<'a> {
        self.previous_end = self.lexer.position().offset;
        self.lexer.skip_blanks();
        self.position = self.lexer.position();
        std::mem::replace(&mut self.token, self.lexer.token())
    }

    fn go_to(&mut self, position: TextPosition) {
        self.lexer = Lexer::new(self.text, position);
        self.advance();
    }

    /// The token after the current one.
    fn peek(&self) -> Token<'a> {
        let mut lexer = self.lexer.clone();
        lexer.skip_blanks();
        lexer.token()
    }

    fn at(&self, mark: u8) -> bool {
        matches!(self.token, Token::Mark(found) if found == mark)
    }

    fn eat(&mut self, mark: u8) -> bool {
        let found = self.at(mark);
        if found {
            self.advance();
        }
        found
    }

    fn eat_token(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, mark: u8) -> ParseResult<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{}`", char::from(mark))) }
    }

    /// Takes the current token if `read` makes something of it.
    fn take<T>(&mut self, what: &str, read: impl FnOnce(Token<'a>) -> Option<T>) -> ParseResult<T> {
        let Some(value) = read(self.token) else { return self.expected(what) };
        self.advance();
        Ok(value)
    }

    fn word(&mut self) -> ParseResult<&'a str> {
        self.take("a name", |token| if let Token::Word(word) = token { Some(word) } else { None })
    }

    fn dotted(&mut self) -> ParseResult<&'a str> {
        self.take("a directive", |token| if let Token::Dotted(name) = token { Some(name) } else { None })
    }

    fn quoted(&mut self) -> ParseResult<&'a str> {
        self.take("a string", |token| if let Token::Quoted(text) = token { Some(text) } else { None })
    }

    /// A plain integer literal that fits in `T`.
    fn count<T: TryFrom<u64>>(&mut self) -> ParseResult<T> {
        self.take("a whole number in range", |token| match token {
            Token::Number(number) => T::try_from(number.integer()?).ok(),
            _ => None,
        })
    }

    /// One or more items with commas between them.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> ParseResult<T>) -> ParseResult<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            if !self.eat(b',') {
                return Ok(items);
            }
        }
    }

    /// Any number of items with commas between them, and then `close`.
    fn list_until<T>(&mut self, close: u8, item: impl FnMut(&mut Self) -> ParseResult<T>) -> ParseResult<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Runs a recursive rule, within the limit on nesting.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> ParseResult<T>) -> ParseResult<T> {
        if self.depth == limits::NESTING {
            return self.too_deep();
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    fn too_deep<T>(&self) -> ParseResult<T> {
        self.past_limit(format!("nesting is deeper than the limit of {}", limits::NESTING))
    }

    fn error<T>(&self, message: impl Into<String>) -> ParseResult<T> {
        Err(SyntaxError { line: self.position.line, message: message.into(), is_past_limit: false })
    }

    fn past_limit<T>(&self, message: String) -> ParseResult<T> {
        Err(SyntaxError { line: self.position.line, message, is_past_limit: true })
    }

    #[cold]
    fn expected<T>(&self, what: &str) -> ParseResult<T> {
        if self.token == Token::End {
            return self.error(format!("expected {what}, but the text ends"));
        }
        let found = &self.text[self.position.offset as usize..self.lexer.position().offset as usize];
        let found: String = found.chars().take(40).flat_map(char::escape_debug).collect();
        self.error(format!("expected {what}, found `{found}`"))
    }
}
