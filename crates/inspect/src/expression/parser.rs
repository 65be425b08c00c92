//! From tokens to a tree, by precedence climbing.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{ExpressionForm, Infix, Prefix, Syntax, literal};
use crate::Error;
use crate::scalar::{BinaryOperator, ComparisonOperator};

const LONGEST_TEXT: usize = 4096;

/// Binding and evaluating recurse as deep as the tree is high.
const MOST_LEVELS: usize = 64;

const CASTS: [&str; 3] = ["static_cast", "reinterpret_cast", "const_cast"];

pub struct Parser<'a> {
    pub text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    /// The index of the current token.
    pub next: usize,
    depth: usize,
    pub is_type: &'a dyn Fn(&str) -> bool,
}

pub fn parse(text: &str, is_type: &dyn Fn(&str) -> bool) -> Result<Syntax, Error> {
    if text.len() > LONGEST_TEXT {
        return Err(Error::new(format!("an expression can be {LONGEST_TEXT} characters long at most")));
    }
    let mut parser = Parser { text, tokens: tokens(text)?, next: 0, depth: 0, is_type };
    let syntax = parser.row()?;
    if parser.token() == Token::End { Ok(syntax) } else { Err(parser.expected("an operator")) }
}

fn too_deep() -> Error {
    Error::new(format!("the expression has more than {MOST_LEVELS} levels"))
}

/// With its precedence: a higher one binds more tightly.
fn infix(mark: &str) -> Option<(Infix, u8)> {
    Some(match mark {
        "||" => (Infix::Or, 1),
        "&&" => (Infix::And, 2),
        "|" => (Infix::Arithmetic(BinaryOperator::Or), 3),
        "^" => (Infix::Arithmetic(BinaryOperator::Xor), 4),
        "&" => (Infix::Arithmetic(BinaryOperator::And), 5),
        "==" => (Infix::Comparison(ComparisonOperator::Equal), 6),
        "!=" => (Infix::Comparison(ComparisonOperator::Unequal), 6),
        "<" => (Infix::Comparison(ComparisonOperator::Less), 7),
        "<=" => (Infix::Comparison(ComparisonOperator::AtMost), 7),
        ">" => (Infix::Comparison(ComparisonOperator::Greater), 7),
        ">=" => (Infix::Comparison(ComparisonOperator::AtLeast), 7),
        "<<" => (Infix::Arithmetic(BinaryOperator::ShiftLeft), 8),
        ">>" => (Infix::Arithmetic(BinaryOperator::ShiftRight), 8),
        "+" => (Infix::Arithmetic(BinaryOperator::Add), 9),
        "-" => (Infix::Arithmetic(BinaryOperator::Subtract), 9),
        "*" => (Infix::Arithmetic(BinaryOperator::Multiply), 10),
        "/" => (Infix::Arithmetic(BinaryOperator::Divide), 10),
        "%" => (Infix::Arithmetic(BinaryOperator::Remainder), 10),
        _ => return None,
    })
}

fn prefix(token: Token<'_>) -> Option<Prefix> {
    Some(match token {
        Token::Mark("+") => Prefix::Plus,
        Token::Mark("-") => Prefix::Minus,
        Token::Mark("~") => Prefix::Complement,
        Token::Mark("!") => Prefix::Not,
        Token::Mark("*") => Prefix::Dereference,
        Token::Mark("&") => Prefix::Address,
        Token::Word("sizeof") => Prefix::SizeOf,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn token(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    pub fn start(&self) -> usize {
        self.tokens[self.next].1.start
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let is_there = self.token() == Token::Mark(mark);
        if is_there {
            self.advance();
        }
        is_there
    }

    fn expect(&mut self, mark: &str) -> Result<(), Error> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, wanted: &str) -> Error {
        let changes_variable = |mark: &str| matches!(mark, "++" | "--") || mark.ends_with('=') && infix(mark).is_none();
        Error::new(match self.token() {
            Token::End if self.text.is_empty() => "an expression is missing".to_owned(),
            Token::End => format!("expected {wanted} after `{}`", self.text),
            Token::Mark("=") => "an expression cannot assign: did you mean `==`?".to_owned(),
            Token::Mark(mark) if changes_variable(mark) => {
                format!("an expression cannot change anything, as `{mark}` would")
            }
            _ => format!("expected {wanted}, but found `{}`", &self.text[self.tokens[self.next].1.clone()]),
        })
    }

    /// Of the text from `start` to the last token that has been taken.
    fn syntax(&self, start: usize, form: ExpressionForm) -> Result<Syntax, Error> {
        let height = 1 + form.operands().map(|operand| operand.height).max().unwrap_or(0);
        let end = self.tokens[self.next - 1].1.end;
        if height > MOST_LEVELS { Err(too_deep()) } else { Ok(Syntax { form, span: start..end, height }) }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Syntax, Error>) -> Result<Syntax, Error> {
        if self.depth == MOST_LEVELS {
            return Err(too_deep());
        }
        self.depth += 1;
        let syntax = rule(self);
        self.depth -= 1;
        syntax
    }

    fn row(&mut self) -> Result<Syntax, Error> {
        let start = self.start();
        let first = self.choice()?;
        let mut counts = Vec::new();
        while self.eat("@") {
            counts.push(self.choice()?);
        }
        if counts.len() > MOST_LEVELS {
            return Err(too_deep());
        }
        if counts.is_empty() { Ok(first) } else { self.syntax(start, ExpressionForm::Row(Box::new(first), counts)) }
    }

    fn choice(&mut self) -> Result<Syntax, Error> {
        let start = self.start();
        let condition = self.infix(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::choice)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::choice)?;
        self.syntax(start, ExpressionForm::Choice(Box::new([condition, then, otherwise])))
    }

    /// Takes the operators that bind more tightly than `floor`.
    fn infix(&mut self, floor: u8) -> Result<Syntax, Error> {
        let start = self.start();
        let mut left = self.prefixed()?;
        while let Token::Mark(mark) = self.token()
            && let Some((operator, precedence)) = infix(mark).filter(|&(_, precedence)| precedence > floor)
        {
            self.advance();
            let right = self.infix(precedence)?;
            left = self.syntax(start, ExpressionForm::Infix(operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Syntax, Error> {
        let start = self.start();
        let form = if let Some(operator) = prefix(self.token()) {
            self.advance();
            match matches!(operator, Prefix::SizeOf).then(|| self.type_in_parentheses()).flatten() {
                Some(name) => ExpressionForm::SizeOfType(name),
                None => ExpressionForm::Prefix(operator, Box::new(self.nested(Self::prefixed)?)),
            }
        } else if let Some(name) = self.type_in_parentheses() {
            ExpressionForm::Cast(name, Box::new(self.nested(Self::prefixed)?))
        } else {
            return self.postfixed();
        };
        self.syntax(start, form)
    }

    fn postfixed(&mut self) -> Result<Syntax, Error> {
        let start = self.start();
        let mut whole = self.primary()?;
        loop {
            let form = if self.eat("[") {
                let index = self.nested(Self::choice)?;
                self.expect("]")?;
                ExpressionForm::Index(Box::new([whole, index]))
            } else if self.eat(".") || self.eat("->") {
                let member = self.word().ok_or_else(|| self.expected("the name of a member"))?;
                if self.token() == Token::Mark("(") {
                    return Err(Error::new(format!("an expression cannot call the method `{member}`")));
                }
                ExpressionForm::Member(Box::new(whole), member.to_owned())
            } else {
                return Ok(whole);
            };
            whole = self.syntax(start, form)?;
        }
    }

    fn primary(&mut self) -> Result<Syntax, Error> {
        let start = self.start();
        let form = match self.token() {
            Token::Mark("(") => return self.parenthesised(),
            Token::Word(word) if CASTS.contains(&word) => self.named_cast()?,
            Token::Word(_) | Token::Mark("::") => self.name_or_call()?,
            Token::Number(text) => {
                self.advance();
                let (scalar, bits) = literal::number(text)?;
                ExpressionForm::Number(scalar, bits)
            }
            Token::Character(text) => {
                self.advance();
                ExpressionForm::Character(literal::character(text)?)
            }
            Token::Mark("%") => {
                self.advance();
                ExpressionForm::Register(format!(
                    "%{}",
                    self.word().ok_or_else(|| self.expected("the name of a register"))?
                ))
            }
            _ => return Err(self.expected("a value")),
        };
        self.syntax(start, form)
    }

    fn parenthesised(&mut self) -> Result<Syntax, Error> {
        self.expect("(")?;
        let inner = self.nested(Self::row)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn named_cast(&mut self) -> Result<ExpressionForm, Error> {
        self.advance();
        self.expect("<")?;
        let (name, _) = self.type_name().ok_or_else(|| self.expected("a type"))?;
        self.expect(">")?;
        Ok(ExpressionForm::Cast(name, Box::new(self.parenthesised()?)))
    }

    fn name_or_call(&mut self) -> Result<ExpressionForm, Error> {
        let name = self.qualified_name().ok_or_else(|| self.expected("a name"))?;
        if !self.eat("(") {
            return Ok(ExpressionForm::Name(name));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.expected("`)`"));
            }
            arguments.push(self.nested(Self::choice)?);
        }
        Ok(ExpressionForm::Call(name, arguments))
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let Token::Word(word) = self.token() else { return None };
        self.advance();
        Some(word)
    }

    pub fn qualified_name(&mut self) -> Option<String> {
        let mut name = if self.token() == Token::Mark("::") { String::new() } else { self.word()?.to_owned() };
        while self.eat("::") {
            name = format!("{name}::{}", self.word()?);
        }
        Some(name)
    }
}
