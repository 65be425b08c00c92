//! Writes code for the approximate instructions by running their definitions on values that stand for it.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Shl, Shr, Sub};

use numeric::{Real, Word};

use super::text::{Text, Ty, Val};

pub struct Tape<'t> {
    text: RefCell<&'t mut Text>,
    values: RefCell<Vec<Val>>,
}

/// A float, a word or the outcome of a test, in all lanes or in one.
#[derive(Clone, Copy)]
pub struct Symbol<'s, 't> {
    tape: &'s Tape<'t>,
    position: usize,
}

impl<'t> Tape<'t> {
    pub fn new(text: &'t mut Text) -> Tape<'t> {
        Tape { text: RefCell::new(text), values: RefCell::default() }
    }

    pub fn symbol(&self, value: Val) -> Symbol<'_, 't> {
        let mut values = self.values.borrow_mut();
        values.push(value);
        Symbol { tape: self, position: values.len() - 1 }
    }
}

impl Symbol<'_, '_> {
    pub fn value(self) -> Val {
        self.tape.values.borrow()[self.position].clone()
    }

    fn then(self, write: impl FnOnce(&mut Text, &Val) -> Val) -> Self {
        let value = write(&mut self.tape.text.borrow_mut(), &self.value());
        self.tape.symbol(value)
    }

    /// `op` is the instruction for words, and follows an `f` for floats.
    fn binary(self, op: &str, other: Self) -> Self {
        self.then(|text, a| text.binary(&[if a.ty.is_float { "f" } else { "" }, op].concat(), a, &other.value()))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:literal,)*) => {$(
        impl $operator for Symbol<'_, '_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary($op, other)
            }
        }
    )*};
}

operators! { Add add "add", Sub sub "sub", Mul mul "mul", Div div "div", BitAnd bitand "and", BitXor bitxor "xor", }

impl Shl<usize> for Symbol<'_, '_> {
    type Output = Self;

    fn shl(self, bits: usize) -> Self {
        self.then(|text, word| text.with_constant("shl", word, bits as u64))
    }
}

impl Shr<usize> for Symbol<'_, '_> {
    type Output = Self;

    fn shr(self, bits: usize) -> Self {
        self.then(|text, word| text.with_constant("ashr", word, bits as u64))
    }
}

impl Word for Symbol<'_, '_> {}

impl Real for Symbol<'_, '_> {
    type Word = Self;
    type Test = Self;

    fn number(self, value: f32) -> Self {
        Self::of_bits(self.word(value.to_bits()))
    }

    fn word(self, bits: u32) -> Self {
        self.then(|text, like| text.splat(&Val::constant(Ty::I32, bits.into()), like.ty.lanes))
    }

    fn bits(self) -> Self {
        self.then(|text, number| text.cast("bitcast", number, number.ty.with_bits(32)))
    }

    fn of_bits(bits: Self) -> Self {
        bits.then(|text, bits| text.cast("bitcast", bits, bits.ty.float()))
    }

    fn of_integer(integer: Self) -> Self {
        integer.then(|text, integer| text.cast("sitofp", integer, integer.ty.float()))
    }

    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.then(|text, a| text.intrinsic("fma", &[a, &factor.value(), &addend.value()]))
    }

    fn root(self) -> Self {
        self.then(|text, a| text.intrinsic("sqrt", &[a]))
    }

    fn is_below(self, other: Self) -> Self {
        self.then(|text, a| text.compare("olt", a, &other.value()))
    }

    fn equals(self, other: Self) -> Self {
        self.then(|text, a| text.compare("oeq", a, &other.value()))
    }

    fn is_zero(word: Self) -> Self {
        word.then(|text, word| text.compare_constant("eq", word, 0))
    }

    fn choose(test: Self, yes: Self, no: Self) -> Self {
        test.then(|text, test| text.select(test, &yes.value(), &no.value()))
    }
}
