//! Sees one operation of the source in several instructions: a quick division, and the places where an optimised
//! logarithm or exponential answers with a constant.

use ir::{Arith, BlockId, Function, IndexVec, Instruction, Op, Value, Values};
use numeric::ApproximateFunction::Rcp;
use numeric::Float;
use rustc_hash::FxHashMap;

use super::operation::FloatOperation;

pub struct Patterns<'a> {
    definitions: IndexVec<Value, Option<&'a Instruction>>,
    /// For each parameter of a block, the blocks that lead there with their arguments.
    arguments: FxHashMap<Value, Vec<(BlockId, Value)>>,
}

impl<'a> Patterns<'a> {
    pub fn of(function: &'a Function) -> Patterns<'a> {
        let mut arguments: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, block) in function.blocks.iter_enumerated() {
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    arguments.entry(parameter).or_default().push((id, argument));
                }
            }
        }
        Patterns { definitions: function.definitions(), arguments }
    }

    pub fn definition(&self, value: Value) -> Option<&'a Instruction> {
        self.definitions[value]
    }

    /// Empty unless the value is a block's parameter.
    pub fn arguments(&self, parameter: Value) -> &[(BlockId, Value)] {
        self.arguments.get(&parameter).map_or(&[], Vec::as_slice)
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Constant(bits) = self.definitions[value]?.op { Some(bits) } else { None }
    }

    /// What the instruction computes and from what, if it gives a float that may not be finite.
    pub fn computation(&self, instruction: &Instruction) -> Option<(FloatOperation, Values)> {
        let Op::Arith(op) = instruction.op else { return None };
        let itself = || Some((FloatOperation::of(op)?, instruction.operands.clone()));
        self.logarithm(instruction)
            .or_else(|| self.exponential(instruction))
            .or_else(|| self.quotient(instruction))
            .or_else(itself)
    }

    /// It ends in `x == 0 ? -inf : x is normal ? polynomial : x * inf + inf`.
    pub fn logarithm(&self, instruction: &Instruction) -> Option<(FloatOperation, Values)> {
        let logarithm = |format, x| (FloatOperation::Routine("log", format), Values::from_slice(&[self.unscaled(x)]));
        if let Some((format, x)) = self.times_infinity(*instruction.results.first()?) {
            return Some(logarithm(format, x));
        }
        let (Op::Arith(Arith::Select(_)), &[condition, yes, no]) = (&instruction.op, &instruction.operands[..]) else {
            return None;
        };
        let (constant, other) =
            self.constant(yes).map(|bits| (bits, no)).or_else(|| Some((self.constant(no)?, yes)))?;
        let (format, x) = self.times_infinity(other).or_else(|| {
            let (format, x) = self.choices(other).into_iter().find_map(|choice| self.times_infinity(choice))?;
            // It is then sure to be defined here.
            self.arith(condition)?.1.contains(&x).then_some((format, x))
        })?;
        (format.decode(constant) == f64::NEG_INFINITY).then(|| logarithm(format, x))
    }

    /// For doubles it answers a large `x` with `x + inf`.
    fn exponential(&self, instruction: &Instruction) -> Option<(FloatOperation, Values)> {
        let (Op::Arith(Arith::FAdd(mode)), &[x, addend]) = (&instruction.op, &instruction.operands[..]) else {
            return None;
        };
        (mode.format == Float::F64 && self.is_infinity(addend, Float::F64))
            .then(|| (FloatOperation::Routine("exp", Float::F64), Values::from_slice(&[x])))
    }

    /// A product with an approximate reciprocal.
    fn quotient(&self, instruction: &Instruction) -> Option<(FloatOperation, Values)> {
        let (Op::Arith(Arith::FMul(mode)), &[a, b]) = (&instruction.op, &instruction.operands[..]) else { return None };
        let over = |dividend, reciprocal| match self.arith(reciprocal)? {
            (Arith::Approx { function: Rcp, .. }, &[divisor]) => Some([dividend, divisor]),
            _ => None,
        };
        let mut operands = over(a, b).or_else(|| over(b, a))?;
        // Both are scaled alike if the divisor is very small or large.
        if let [Some((Arith::Select(_), &[if_a, _, a])), Some((Arith::Select(_), &[if_b, _, b]))] =
            operands.map(|operand| self.arith(operand))
            && if_a == if_b
            && self.unscaled(operands[1]) == b
        {
            operands = [a, b];
        }
        Some((FloatOperation::Arith(Arith::FDiv(*mode)), Values::from_slice(&operands)))
    }

    /// The `x` of `x * inf + inf`.
    fn times_infinity(&self, value: Value) -> Option<(Float, Value)> {
        let (Arith::Fma(mode), &[x, factor, addend]) = self.arith(value)? else { return None };
        (self.is_infinity(factor, mode.format) && self.is_infinity(addend, mode.format)).then_some((mode.format, x))
    }

    /// The `x` of `is_tiny ? x * scale : x`, and any other value as it is.
    fn unscaled(&self, value: Value) -> Value {
        let Some((Arith::Select(_), &[_, scaled, x])) = self.arith(value) else { return value };
        if matches!(self.arith(scaled), Some((Arith::FMul(_), &[factor, _])) if factor == x) { x } else { value }
    }

    /// What a selection or a block's parameter may be.
    fn choices(&self, value: Value) -> Values {
        match self.arith(value) {
            Some((Arith::Select(_), operands)) => operands[1..].into(),
            _ => self.arguments(value).iter().map(|&(_, argument)| argument).collect(),
        }
    }

    fn is_infinity(&self, value: Value, format: Float) -> bool {
        self.constant(value).is_some_and(|bits| format.decode(bits) == f64::INFINITY)
    }

    fn arith(&self, value: Value) -> Option<(Arith, &'a [Value])> {
        let instruction = self.definitions[value]?;
        if let Op::Arith(op) = instruction.op { Some((op, &instruction.operands)) } else { None }
    }
}
