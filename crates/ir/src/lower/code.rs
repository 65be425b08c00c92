//! Expressions that emit IR as they are evaluated, so that a lowering can read like the manual's pseudocode:
//! `(a >> 8) & 0xff`. As in C, an [`Expr`] is signed or unsigned, and a result takes after its left operand.

use std::cell::{RefCell, RefMut};
use std::ops;

use numeric::{Int, Relation};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::probing::Traffic;
use crate::{Arith, Builder, Function, Op, Type, Value, Values, Variable};

/// The function being built.
pub struct FunctionEmitter {
    builder: RefCell<Builder>,
    /// See [`Expr::unrounded`].
    unrounded: RefCell<FxHashSet<Value>>,
    /// Only in a function that gets probes.
    traffic: Option<RefCell<Traffic>>,
}

/// A value of that function.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    code: &'a FunctionEmitter,
    pub value: Value,
    pub ty: Type,
    signed: bool,
    /// The bits above these are known to be zero, which saves masking most bytes and halves.
    width: u32,
}

pub type Exprs<'a> = SmallVec<[Expr<'a>; 4]>;

/// An operand of an expression: another expression, or a number that takes whichever type is needed.
pub trait ExpressionTerm<'a>: Copy {
    fn expr(self, code: &'a FunctionEmitter, ty: Type) -> Expr<'a>;
}

impl<'a> ExpressionTerm<'a> for Expr<'a> {
    fn expr(self, _: &'a FunctionEmitter, _: Type) -> Expr<'a> {
        self
    }
}

macro_rules! numbers_are_terms {
    ($($number:ty),*) => {$(
        impl<'a> ExpressionTerm<'a> for $number {
            fn expr(self, code: &'a FunctionEmitter, ty: Type) -> Expr<'a> {
                code.constant(ty, self as u64)
            }
        }
    )*};
}
numbers_are_terms!(i32, u32, i64, u64);

/// The value whose lowest `bits` are set.
pub fn ones(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - bits)
}

/// The register type that holds `bits` bits.
pub fn holding(bits: u32) -> Type {
    if bits > 32 { Type::B64 } else { Type::B32 }
}

impl FunctionEmitter {
    pub fn new(builder: Builder, has_probes: bool) -> FunctionEmitter {
        FunctionEmitter {
            builder: RefCell::new(builder),
            unrounded: RefCell::default(),
            traffic: has_probes.then(RefCell::default),
        }
    }

    pub fn traffic(&self) -> Option<RefMut<'_, Traffic>> {
        self.traffic.as_ref().map(RefCell::borrow_mut)
    }

    pub fn finish(self, fuses: bool) -> Function {
        let mut function = self.builder.into_inner().finish();
        if fuses {
            crate::passes::contract(&mut function, &self.unrounded.into_inner());
        }
        function
    }

    pub fn builder(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    pub fn expr(&self, value: Value) -> Expr<'_> {
        let ty = self.builder().type_of(value);
        Expr { code: self, value, ty, signed: false, width: ty.bits() }
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Expr<'_> {
        let value = self.builder().constant(ty, bits);
        self.expr(value).within(64 - bits.leading_zeros())
    }

    pub fn word(&self, bits: u32) -> Expr<'_> {
        self.constant(Type::B32, bits.into())
    }

    pub fn read(&self, variable: Variable) -> Expr<'_> {
        self.traffic().into_iter().for_each(|mut traffic| traffic.note_read(variable));
        self.peek(variable)
    }

    pub fn write(&self, variable: Variable, value: Expr) {
        self.traffic().into_iter().for_each(|mut traffic| traffic.note_write(variable));
        self.builder().write(variable, value.value);
    }

    pub fn emit(&self, op: Op, operands: &[Expr], results: &[Type]) -> Exprs<'_> {
        let operands: Values = operands.iter().map(|operand| operand.value).collect();
        let results = self.builder().emit(op, &operands, results);
        results.into_iter().map(|value| self.expr(value)).collect()
    }

    /// Emits an operation that has one result.
    pub fn value(&self, op: Op, operands: &[Expr], ty: Type) -> Expr<'_> {
        self.emit(op, operands, &[ty])[0]
    }

    /// Emits an operation that has none.
    pub fn effect(&self, op: Op, operands: &[Expr]) {
        self.emit(op, operands, &[]);
    }

    pub fn arith(&self, op: Arith, operands: &[Expr]) -> Expr<'_> {
        self.value(Op::Arith(op), operands, op.result())
    }

    /// Joins parts of `bits` bits each, the first one lowest.
    pub fn pack<'a>(&'a self, parts: &[Expr<'a>], bits: u32) -> Expr<'a> {
        let total = bits * parts.len() as u32;
        let placed = parts.iter().zip(0..).map(|(part, index)| {
            let part = part.unsigned().field(0, bits).to(holding(total));
            if index == 0 { part } else { part << (index * bits) }
        });
        placed.reduce(|low, high| low | high).unwrap_or_else(|| self.word(0)).within(total)
    }

    /// Emits both arms, for the lanes where `condition` holds and for the others. This is no branch of the program's.
    pub fn either<T>(&self, condition: Expr, mut arm: impl FnMut(bool) -> T) -> [T; 2] {
        let [then, otherwise, after] = [(); 3].map(|()| self.builder().new_block());
        self.builder().branch(condition.value, then, otherwise, true);
        let results = [(then, true), (otherwise, false)].map(|(block, holds)| {
            self.builder().switch_to(block);
            let result = arm(holds);
            self.builder().jump(after);
            result
        });
        self.builder().switch_to(after);
        results
    }

    /// Emits `body` for the lanes where `condition` holds.
    pub fn when<T>(&self, condition: Expr, body: impl FnOnce() -> T) -> T {
        let [then, after] = [(); 2].map(|()| self.builder().new_block());
        self.builder().branch(condition.value, then, after, true);
        self.builder().switch_to(then);
        let result = body();
        self.builder().jump(after);
        self.builder().switch_to(after);
        result
    }

    /// Emits a loop over 0, `step`, ... while below `end`.
    pub fn count_to<'a>(&'a self, end: Expr<'a>, step: u32, body: impl FnOnce(Expr<'a>)) {
        let counter = self.builder().variable(Type::B32);
        let [test, turn, after] = [(); 3].map(|()| self.builder().new_block());
        self.write(counter, self.word(0));
        self.builder().jump(test);
        self.builder().switch_to(test);
        let index = self.read(counter);
        let goes_on = index.below(end);
        self.builder().branch(goes_on.value, turn, after, true);
        self.builder().switch_to(turn);
        body(index);
        self.write(counter, index + step);
        self.builder().jump(test);
        self.builder().switch_to(after);
    }
}

impl<'a> Expr<'a> {
    pub fn with_sign(self, signed: bool) -> Self {
        Expr { signed, ..self }
    }

    pub fn signed(self) -> Self {
        self.with_sign(true)
    }

    pub fn unsigned(self) -> Self {
        self.with_sign(false)
    }

    /// Records that only the lowest `bits` can be set.
    pub fn within(self, bits: u32) -> Self {
        Expr { width: self.width.min(bits), ..self }
    }

    /// Records that this product, sum or negation names no rounding, so that `ptxas` may fuse it with another.
    pub fn unrounded(self) -> Self {
        self.code.unrounded.borrow_mut().insert(self.value);
        self
    }

    pub fn int(self) -> Int {
        match (self.ty, self.signed) {
            (Type::B64, true) => Int::S64,
            (Type::B64, false) => Int::U64,
            (_, true) => Int::S32,
            (_, false) => Int::U32,
        }
    }

    /// `term`, with this expression's type and signedness.
    pub fn like(self, term: impl ExpressionTerm<'a>) -> Self {
        term.expr(self.code, self.ty).with_sign(self.signed)
    }

    pub fn unary(self, op: Arith) -> Self {
        self.code.arith(op, &[self]).with_sign(self.signed)
    }

    pub fn binary(self, op: Arith, right: impl ExpressionTerm<'a>) -> Self {
        self.code.arith(op, &[self, right.expr(self.code, op.operands()[1])]).with_sign(self.signed)
    }

    /// Converts as C does: extends by the sign, cuts, or goes between a truth and 0 or 1.
    pub fn to(self, ty: Type) -> Self {
        match (self.ty, ty) {
            _ if self.ty == ty => self,
            (_, Type::Pred) => self.differs(0),
            (Type::Pred, _) => self.select(self.code.constant(ty, 1), 0),
            (Type::B64, _) => self.unary(Arith::Truncate).within(self.width),
            _ if self.signed => self.unary(Arith::SignExtend),
            _ => self.unary(Arith::ZeroExtend).within(self.width),
        }
    }

    /// The `bits` bits from `start`, extended by the sign.
    pub fn field(self, start: u32, bits: u32) -> Self {
        let above = self.ty.bits().saturating_sub(start + bits);
        if self.signed && above > 0 && self.width >= start + bits {
            return (self << above) >> (above + start);
        }
        let lowered = if start == 0 { self } else { self >> start };
        match above > 0 && self.width > start + bits {
            true => (lowered & ones(bits)).within(bits),
            false if self.signed && above == 0 => lowered,
            false => lowered.within(bits),
        }
    }

    /// This value with the `bits` bits from `start` replaced by the lowest of `part`.
    pub fn with_field(self, start: u32, bits: u32, part: Expr<'a>) -> Self {
        let part = part.unsigned().to(self.ty);
        if bits == self.ty.bits() { part } else { (self & !(ones(bits) << start)) | (part.field(0, bits) << start) }
    }

    pub fn compare(self, relation: Relation, right: impl ExpressionTerm<'a>) -> Self {
        self.binary(Arith::Compare(relation, self.int()), right).unsigned()
    }

    pub fn equals(self, right: impl ExpressionTerm<'a>) -> Self {
        self.unsigned().compare(Relation::Eq, right)
    }

    pub fn differs(self, right: impl ExpressionTerm<'a>) -> Self {
        self.unsigned().compare(Relation::Ne, right)
    }

    pub fn below(self, right: impl ExpressionTerm<'a>) -> Self {
        self.compare(Relation::Lt, right)
    }

    pub fn min(self, right: impl ExpressionTerm<'a>) -> Self {
        self.binary(Arith::Min(self.int()), right)
    }

    pub fn max(self, right: impl ExpressionTerm<'a>) -> Self {
        self.binary(Arith::Max(self.int()), right)
    }

    pub fn abs(self) -> Self {
        self.signed().max(-self)
    }

    /// Clamps to the range of a signed or unsigned integer of `bits` bits.
    pub fn saturate(self, bits: u32, signed: bool) -> Self {
        let magnitude = bits - u32::from(signed);
        let own_magnitude = self.ty.bits() - u32::from(self.signed);
        let capped = if magnitude < own_magnitude { self.min(ones(magnitude)) } else { self };
        match (self.signed, signed) {
            (true, true) if magnitude < own_magnitude => capped.max(!ones(magnitude)),
            (true, false) => capped.max(0),
            _ => capped,
        }
    }

    /// Of a predicate: `self ? then : otherwise`.
    pub fn select(self, then: Expr<'a>, otherwise: impl ExpressionTerm<'a>) -> Self {
        let otherwise = then.like(otherwise);
        let chosen = self.code.arith(Arith::Select(then.ty), &[self, then, otherwise]);
        chosen.with_sign(then.signed).within(then.width.max(otherwise.width))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $left:ident => $arith:expr;)*) => {$(
        impl<'a, T: ExpressionTerm<'a>> ops::$operator<T> for Expr<'a> {
            type Output = Expr<'a>;

            fn $method(self, right: T) -> Expr<'a> {
                let $left = self;
                self.binary($arith, right)
            }
        }
    )*};
}

// As in the IR, a shift by the width or more shifts everything out.
operators! {
    Add add left => Arith::Add(left.ty);
    Sub sub left => Arith::Sub(left.ty);
    Mul mul left => Arith::Mul(left.ty);
    BitAnd bitand left => Arith::And(left.ty);
    BitOr bitor left => Arith::Or(left.ty);
    BitXor bitxor left => Arith::Xor(left.ty);
    Shl shl left => Arith::Shl(left.ty);
    Shr shr left => Arith::Shr(left.int());
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}
