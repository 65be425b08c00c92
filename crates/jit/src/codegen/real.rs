//! Writes code for the approximate instructions by running their definitions on values that stand for it.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use numeric::{ApproximateFunction, Arith, LookupTable, Real, Short, Word, approx};

use super::text::{PointerName, Text, Ty, Val};

struct Tape<'t> {
    text: RefCell<&'t mut Text>,
    values: RefCell<Vec<Val>>,
}

/// A float, a word, a short or the outcome of a test, in all lanes or in one.
#[derive(Clone, Copy)]
struct SymbolicValue<'s, 't> {
    tape: &'s Tape<'t>,
    position: usize,
}

/// The code is long, so a kernel holds it once, in routines. Only operands that are not ordinary pay for their cases.
pub fn approximate(text: &mut Text, function: ApproximateFunction, ftz: bool, x: &Val) -> Val {
    let of_ordinary = |text: &mut Text, x: &Val| {
        text.call_routine(&format!("{function}.ordinary"), x, |text, x| {
            run(text, x, |x| function.of_ordinary::<SymbolicValue>(x))
        })
    };
    let of_any = |text: &mut Text, x: &Val| {
        text.call_routine(&format!("{function}.any.{ftz}"), x, |text, x| {
            run(text, x, |x| function.of_any::<SymbolicValue>(x, ftz, |x| x.then(of_ordinary)))
        })
    };
    text.call_routine(&format!("{function}.{ftz}"), x, |text, x| {
        let is_ordinary = run(text, x, |x| function.is_ordinary(x));
        let are_all_ordinary = text.holds_everywhere(&is_ordinary);
        text.unless(&are_all_ordinary, false, |text| {
            let result = of_any(text, x);
            text.line(format_args!("ret {result}"));
        });
        of_ordinary(text, x)
    })
}

/// [`Arith::CoarseRcp`] or [`Arith::CoarseRsqrt`].
pub fn coarse(text: &mut Text, op: Arith, x: &Val) -> Val {
    let upper = text.with_constant("lshr", x, 32);
    let upper = text.resize(&upper, 32);
    let result = text.call_routine(&op.to_string(), &upper, |text, upper| {
        run(text, upper, |x| if op == Arith::CoarseRcp { approx::coarse_rcp(x) } else { approx::coarse_rsqrt(x) })
    });
    let result = text.resize(&result, 64);
    text.with_constant("shl", &result, 32)
}

fn run(
    text: &mut Text,
    x: &Val,
    definition: impl for<'s, 't> FnOnce(SymbolicValue<'s, 't>) -> SymbolicValue<'s, 't>,
) -> Val {
    let tape = Tape { text: RefCell::new(text), values: RefCell::default() };
    definition(tape.symbol(x.clone())).value()
}

impl<'t> Tape<'t> {
    fn symbol(&self, value: Val) -> SymbolicValue<'_, 't> {
        let mut values = self.values.borrow_mut();
        values.push(value);
        SymbolicValue { tape: self, position: values.len() - 1 }
    }
}

impl SymbolicValue<'_, '_> {
    fn value(self) -> Val {
        self.tape.values.borrow()[self.position].clone()
    }

    fn write<T>(self, write: impl FnOnce(&mut Text, &Val) -> T) -> T {
        write(&mut self.tape.text.borrow_mut(), &self.value())
    }

    fn then(self, write: impl FnOnce(&mut Text, &Val) -> Val) -> Self {
        self.tape.symbol(self.write(write))
    }

    /// `op` is the instruction for integers, and follows an `f` for floats.
    fn binary(self, op: &str, other: Self) -> Self {
        self.then(|text, a| text.binary(&[if a.ty.is_float { "f" } else { "" }, op].concat(), a, &other.value()))
    }

    fn constant(self, bits: u64) -> Self {
        self.then(|_, like| Val::constant(like.ty, bits))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:literal,)*) => {$(
        impl $operator for SymbolicValue<'_, '_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary($op, other)
            }
        }
    )*};
}

operators! { Add add "add", Sub sub "sub", Mul mul "mul", BitAnd bitand "and", BitOr bitor "or", BitXor bitxor "xor", }

impl Shl<usize> for SymbolicValue<'_, '_> {
    type Output = Self;

    fn shl(self, bits: usize) -> Self {
        self.then(|text, word| text.with_constant("shl", word, bits as u64))
    }
}

impl Shr<usize> for SymbolicValue<'_, '_> {
    type Output = Self;

    fn shr(self, bits: usize) -> Self {
        self.then(|text, word| text.with_constant("ashr", word, bits as u64))
    }
}

impl Short for SymbolicValue<'_, '_> {
    fn short(self, bits: u16) -> Self {
        self.constant(bits.into())
    }

    fn times_high(self, factor: Self) -> Self {
        self.then(|text, short| text.high_product(short, &factor.value()))
    }
}

impl Word for SymbolicValue<'_, '_> {
    type Short = Self;
    type Test = Self;
    type Index = (Self, PointerName);

    fn word(self, bits: i32) -> Self {
        self.constant(bits as u64)
    }

    fn lower_half(self) -> Self {
        self.then(Text::lower_halves)
    }

    fn dot(self, factors: [Self; 2]) -> Self {
        self.then(|text, word| text.dot_of_halves(word, factors.map(Self::value)))
    }

    fn index(self) -> (Self, PointerName) {
        (self, self.write(Text::put_on_stack))
    }

    fn look_up(table: &'static LookupTable, (word, place): (Self, PointerName)) -> [Self; 2] {
        let entry = word.write(|text, word| text.look_up(table, &place, word.ty.lanes));
        entry.map(|part| word.tape.symbol(part))
    }

    fn is_less(self, other: Self) -> Self {
        self.then(|text, word| text.compare("slt", word, &other.value()))
    }

    fn equals(self, other: Self) -> Self {
        self.then(|text, word| text.compare("eq", word, &other.value()))
    }

    fn choose(test: Self, yes: Self, no: Self) -> Self {
        test.then(|text, test| text.select(test, &yes.value(), &no.value()))
    }
}

impl Real for SymbolicValue<'_, '_> {
    type Word = Self;

    fn bits(self) -> Self {
        self.then(|text, number| text.cast("bitcast", number, number.ty.with_bits(32)))
    }

    fn of_bits(bits: Self) -> Self {
        bits.then(|text, bits| text.cast("bitcast", bits, bits.ty.float()))
    }

    fn of_integer(integer: Self) -> Self {
        integer.then(|text, integer| text.cast("sitofp", integer, integer.ty.float()))
    }

    fn to_integer(self) -> Self {
        self.then(|text, number| match number.ty.lanes {
            1 => text.intrinsic_to(Ty::I32, "fptosi.sat.i32", &[number]),
            _ => text.truncate_singles(number),
        })
    }

    fn floor(self) -> Self {
        self.then(|text, number| text.intrinsic("floor", &[number]))
    }

    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.then(|text, a| text.intrinsic("fma", &[a, &factor.value(), &addend.value()]))
    }
}
