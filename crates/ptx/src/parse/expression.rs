//! Constant expressions, evaluated as they are read.

use super::{ParseResult, Parser, Token};
use crate::Constant::{self, Double, Signed, Single, Unsigned};

/// The operator that `token` is, as two bytes, and how tightly it binds.
fn binary_operator(token: Token) -> Option<([u8; 2], u8)> {
    let operator = match token {
        Token::Mark(mark) => [mark, b' '],
        Token::Operator(pair) => pair,
        _ => return None,
    };
    let precedence = match &operator {
        b"* " | b"/ " | b"% " => 10,
        b"+ " | b"- " => 9,
        b"<<" | b">>" => 8,
        b"< " | b"> " | b"<=" | b">=" => 7,
        b"==" | b"!=" => 6,
        b"& " => 5,
        b"^ " => 4,
        b"| " => 3,
        b"&&" => 2,
        b"||" => 1,
        _ => return None,
    };
    Some((operator, precedence))
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> ParseResult<Constant> {
        let condition = self.binary(0)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let if_true = self.nested(Self::expression)?;
        self.expect(b':')?;
        let if_false = self.nested(Self::expression)?;
        Ok(if self.whole(condition)? != 0 { if_true } else { if_false })
    }

    pub(super) fn integer_expression(&mut self) -> ParseResult<i64> {
        let value = self.expression()?;
        Ok(self.whole(value)? as i64)
    }

    /// The `+4`, `-4` or `+-4` that may follow a name.
    pub(super) fn displacement(&mut self) -> ParseResult<i64> {
        if self.at(b'+') || self.at(b'-') { self.integer_expression() } else { Ok(0) }
    }

    fn whole(&self, value: Constant) -> ParseResult<u64> {
        value.integer().map_or_else(|| self.error("expected an integer, found a floating-point number"), Ok)
    }

    fn binary(&mut self, tighter_than: u8) -> ParseResult<Constant> {
        let mut left = self.unary()?;
        while let Some((operator, precedence)) = binary_operator(self.token).filter(|found| found.1 > tighter_than) {
            self.advance();
            let right = self.nested(|parser| parser.binary(precedence))?;
            let Some(value) = apply(operator, left, right) else {
                return self.error("a constant expression divides by zero or mixes types");
            };
            left = value;
        }
        Ok(left)
    }

    fn unary(&mut self) -> ParseResult<Constant> {
        match self.token {
            Token::Mark(b'(') => {
                self.advance();
                self.nested(Self::parenthesized)
            }
            Token::Mark(operator @ (b'+' | b'-' | b'!' | b'~')) => {
                self.advance();
                Ok(match (operator, self.nested(Self::unary)?) {
                    (b'-', Signed(value)) => Signed(value.wrapping_neg()),
                    (b'-', Unsigned(value)) => Unsigned(value.wrapping_neg()),
                    (b'-', Single(bits)) => Single(bits ^ 1 << 31),
                    (b'-', Double(value)) => Double(-value),
                    (b'!', value) => truth(self.whole(value)? == 0),
                    (b'~', value) => Unsigned(!self.whole(value)?),
                    (_, value) => value,
                })
            }
            _ => self.take("an operand", |token| match token {
                Token::Number(value) => Some(value),
                Token::Word("WARP_SZ") => Some(Signed(32)),
                _ => None,
            }),
        }
    }

    /// What follows a `(`: a cast or an expression.
    fn parenthesized(&mut self) -> ParseResult<Constant> {
        let Token::Dotted(cast @ ("s64" | "u64")) = self.token else {
            let value = self.expression()?;
            self.expect(b')')?;
            return Ok(value);
        };
        self.advance();
        self.expect(b')')?;
        let value = self.unary()?;
        Ok(integer(self.whole(value)?, cast == "s64"))
    }
}

fn truth(value: bool) -> Constant {
    Signed(value.into())
}

fn integer(bits: u64, signed: bool) -> Constant {
    if signed { Signed(bits as i64) } else { Unsigned(bits) }
}

fn compare<T: PartialOrd>(operator: [u8; 2], a: T, b: T) -> Option<Constant> {
    Some(truth(match &operator {
        b"< " => a < b,
        b"> " => a > b,
        b"<=" => a <= b,
        b">=" => a >= b,
        b"==" => a == b,
        b"!=" => a != b,
        _ => return None,
    }))
}

fn apply(operator: [u8; 2], left: Constant, right: Constant) -> Option<Constant> {
    if let (Double(a), Double(b)) = (left, right) {
        return match &operator {
            b"+ " => Some(Double(a + b)),
            b"- " => Some(Double(a - b)),
            b"* " => Some(Double(a * b)),
            b"/ " => Some(Double(a / b)),
            _ => compare(operator, a, b),
        };
    }
    let a = left.integer()?;
    let b = right.integer()?;
    let left_signed = matches!(left, Signed(_));
    let signed = left_signed && matches!(right, Signed(_));
    Some(match &operator {
        b"+ " => integer(a.wrapping_add(b), signed),
        b"- " => integer(a.wrapping_sub(b), signed),
        b"* " => integer(a.wrapping_mul(b), signed),
        b"/ " if signed => Signed((a as i64).checked_div(b as i64)?),
        b"/ " => Unsigned(a.checked_div(b)?),
        b"% " => Signed(a.checked_rem(b)? as i64),
        b"<<" => integer(a.unbounded_shl(b.min(64) as u32), left_signed),
        b">>" if left_signed => Signed(a as i64 >> b.min(63)),
        b">>" => Unsigned(a.unbounded_shr(b.min(64) as u32)),
        b"& " => integer(a & b, signed),
        b"| " => integer(a | b, signed),
        b"^ " => integer(a ^ b, signed),
        b"&&" => truth(a != 0 && b != 0),
        b"||" => truth(a != 0 || b != 0),
        _ if signed => compare(operator, a as i64, b as i64)?,
        _ => compare(operator, a, b)?,
    })
}
