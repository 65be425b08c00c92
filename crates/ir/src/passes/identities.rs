//! Algebraic identities. They undo what lowering composes naively, and what `-G` leaves behind.

use numeric::{ApproximateFunction, Arith, FloatMode, Int, Type};

use super::simplify::Simplifier;
use crate::Value;

impl Simplifier<'_> {
    /// Something simpler that equals `op(operands)`. A constant operand of a commutative `op` comes second.
    pub(super) fn identity(&mut self, op: Arith, [a, b, c]: [Value; 3]) -> Option<Value> {
        match op {
            Arith::Select(ty) => self.select(ty, a, b, c),
            Arith::Truncate => self.low_half(a),
            // As `ptxas` has it, though a NaN then keeps its bits, and a reciprocal loses its error.
            Arith::FNeg(FloatMode { ftz: false, .. }) | Arith::Approx { function: ApproximateFunction::Rcp, .. } => {
                self.as_arith(a).filter(|&(inner, _)| inner == op).map(|(_, [x, ..])| x)
            }
            Arith::Or(Type::B64) if self.as_constant(b).is_none() => self.rejoined(a, b),
            _ if op.operands().len() == 2 => {
                let constant = self.as_constant(b)?;
                self.by_constant(op, a, constant).or_else(|| self.of_choice(op, a, constant))
            }
            _ => None,
        }
    }

    fn by_constant(&mut self, op: Arith, value: Value, constant: u64) -> Option<Value> {
        use Arith::*;
        let ty = op.result();
        let power = constant.is_power_of_two().then(|| u64::from(constant.trailing_zeros()));
        let inner = self.as_arith(value);
        let (op, value, constant) = match (op, constant) {
            (Add(_) | Sub(_) | Or(_) | Xor(_) | Shl(_) | Shr(_), 0) | (Mul(_) | Div(_), 1) => return Some(value),
            (And(_), _) if constant == ty.mask() => return Some(value),
            (Mul(_) | And(_), 0) => return Some(self.constant(ty, 0)),
            (Or(_), _) if constant == ty.mask() => return Some(self.constant(ty, constant)),
            (Sub(_), _) => (Add(ty), value, constant.wrapping_neg()),
            (Mul(_), _) => (Shl(ty), value, power?),
            (Div(int @ (Int::U32 | Int::U64)), _) => (Shr(int), value, power?),
            (Rem(Int::U32 | Int::U64), _) => (And(ty), value, power.map(|_| constant - 1)?),
            (Xor(Type::Pred), _) if !matches!(inner, Some((Xor(_), _))) => {
                let (comparison, [a, b, _]) = inner?;
                return Some(self.arith(negated(comparison)?, &[a, b]));
            }
            (Add(_) | And(_) | Or(_) | Xor(_), _) => {
                let (first, earlier) = self.with_constant(op, value)?;
                (op, first, op.eval([earlier, constant, 0]))
            }
            _ => return None,
        };
        let constant = self.constant(op.operands()[1], constant);
        Some(self.arith(op, &[value, constant]))
    }

    /// `op(p ? x : y, constant)` with constant `x` and `y`, which is how a C++ `bool` gets back to a predicate.
    fn of_choice(&mut self, op: Arith, choice: Value, constant: u64) -> Option<Value> {
        let (Arith::Select(_), [condition, yes, no]) = self.as_arith(choice)? else { return None };
        let sides = [self.as_constant(yes)?, self.as_constant(no)?];
        let [yes, no] = sides.map(|side| self.constant(op.result(), op.eval([side, constant, 0])));
        Some(self.arith(Arith::Select(op.result()), &[condition, yes, no]))
    }

    fn select(&mut self, ty: Type, condition: Value, yes: Value, no: Value) -> Option<Value> {
        match (self.as_constant(condition), ty, self.as_constant(yes), self.as_constant(no)) {
            (Some(0), ..) => Some(no),
            (Some(_), ..) => Some(yes),
            _ if yes == no => Some(yes),
            (_, Type::Pred, Some(1), Some(0)) => Some(condition),
            (_, Type::Pred, Some(0), Some(1)) => Some(self.arith(Arith::Xor(ty), &[condition, no])),
            _ => None,
        }
    }

    /// The number whose two words are packed again, as after a structure has been passed to a function.
    fn rejoined(&mut self, low: Value, high: Value) -> Option<Value> {
        let operand = |op, value| self.as_arith(value).filter(|&(found, _)| found == op).map(|(_, [first, ..])| first);
        let shifted = |op, value| self.with_constant(op, value).filter(|&(_, bits)| bits == 32).map(|(first, _)| first);
        let low = operand(Arith::ZeroExtend, low)?;
        let high = operand(Arith::ZeroExtend, shifted(Arith::Shl(Type::B64), high)?)?;
        let whole = shifted(Arith::Shr(Int::U64), operand(Arith::Truncate, high)?)?;
        (self.arith(Arith::Truncate, &[whole]) == low).then_some(whole)
    }

    /// Sees through extension, and through the packing of two words into a pair.
    fn low_half(&mut self, wide: Value) -> Option<Value> {
        let (op, [a, b, _]) = self.as_arith(wide)?;
        let high_word = |this: &Self, value| match this.with_constant(Arith::Shl(Type::B64), value)? {
            (word, 32) => Some(word),
            _ => None,
        };
        let wide = match op {
            Arith::SignExtend | Arith::ZeroExtend => return Some(a),
            Arith::Or(_) => high_word(self, b).map(|_| a).or_else(|| high_word(self, a).map(|_| b))?,
            Arith::Shr(_) if self.as_constant(b) == Some(32) => {
                let (Arith::Or(_), [low, high, _]) = self.as_arith(a)? else { return None };
                self.as_arith(low).filter(|&(op, _)| op == Arith::ZeroExtend).and(high_word(self, high))?
            }
            _ => return None,
        };
        Some(self.arith(Arith::Truncate, &[wide]))
    }
}

fn negated(comparison: Arith) -> Option<Arith> {
    match comparison {
        Arith::Compare(relation, int) => Some(Arith::Compare(relation.negated(), int)),
        Arith::FCompare { relation, format, ftz } => {
            Some(Arith::FCompare { relation: relation.negated(), format, ftz })
        }
        _ => None,
    }
}
