//! What code generation wants to know of each value.

use ir::{Arith, Axis, Function, IndexVec, Instruction, Op, Space, Special, Value, index_vec};
use numeric::Float;

/// A guess at how a value changes from one lane to the next within a row of the block. It only chooses which pattern
/// an access tests for at run time, so it may be wrong: it ignores wrapping, and looks through clamps and masks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slope {
    Unreached,
    Of(i64),
    Irregular,
}

const FLAT: Slope = Slope::Of(0);

impl Slope {
    fn combine(self, other: Slope, op: fn(i64, i64) -> Option<i64>) -> Slope {
        match (self, other) {
            (Slope::Of(a), Slope::Of(b)) => op(a, b).map_or(Slope::Irregular, Slope::Of),
            _ => Slope::Irregular,
        }
    }

    /// For a choice between two values. A flat one is taken for the bound of a clamp, and so for the rare case.
    fn either(self, other: Slope) -> Slope {
        match (self, other) {
            (Slope::Unreached, only) | (only, Slope::Unreached) | (FLAT, only) | (only, FLAT) => only,
            _ if self == other => self,
            _ => Slope::Irregular,
        }
    }
}

pub struct Facts {
    constants: IndexVec<Value, Option<u64>>,
    slopes: IndexVec<Value, Slope>,
    /// The float format as which all uses read the value, if they do.
    read_as: IndexVec<Value, Option<Option<Float>>>,
}

impl Facts {
    pub fn of(function: &Function, row: usize, is_uniform: impl Fn(Value) -> bool) -> Facts {
        let values = function.types.len();
        let constant = |found: Option<&Instruction>| if let Op::Constant(bits) = found?.op { Some(bits) } else { None };
        let constants = function.definitions().into_iter().map(constant).collect();
        let mut facts =
            Facts { constants, slopes: index_vec![Slope::Unreached; values], read_as: index_vec![None; values] };
        facts.find_slopes(function, row, is_uniform);
        facts.find_readers(function);
        facts
    }

    fn find_readers(&mut self, function: &Function) {
        for block in &function.blocks {
            for instruction in &block.instructions {
                instruction.operands.iter().for_each(|&value| _ = self.note_reader(value, float_read(&instruction.op)));
            }
            block.terminator.operands().iter().for_each(|&value| _ = self.note_reader(value, None));
        }
        // An argument is read however its parameter is.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for edge in function.blocks.iter().rev().flat_map(|block| block.terminator.edges()) {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    changed |= self.read_as[parameter].is_some_and(|format| self.note_reader(argument, format));
                }
            }
        }
    }

    /// Says whether that is news.
    fn note_reader(&mut self, value: Value, format: Option<Float>) -> bool {
        let common = Some(format.filter(|_| self.read_as[value].is_none_or(|earlier| earlier == format)));
        std::mem::replace(&mut self.read_as[value], common) != common
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.constants[value]
    }

    pub fn slope(&self, value: Value) -> Option<i64> {
        if let Slope::Of(slope) = self.slopes[value] { Some(slope) } else { None }
    }

    /// Whether anything can tell one NaN of this format from another. If not, it need not be made canonical.
    pub fn shows_nan_bits(&self, value: Value, format: Float) -> bool {
        self.read_as[value] != Some(Some(format))
    }

    fn find_slopes(&mut self, function: &Function, row: usize, is_uniform: impl Fn(Value) -> bool) {
        function.parameters().iter().for_each(|&parameter| self.slopes[parameter] = Slope::Irregular);
        // Blocks are in reverse postorder, and a guess is good enough once it has been round the loops a few times.
        for block in std::iter::repeat_n(&function.blocks, 3).flatten() {
            for instruction in &block.instructions {
                let slope = self.of_result(instruction, row);
                instruction
                    .results
                    .iter()
                    .for_each(|&value| self.slopes[value] = if is_uniform(value) { FLAT } else { slope });
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    self.slopes[parameter] = self.slopes[parameter].either(self.slopes[argument]);
                }
            }
        }
    }

    fn of_result(&self, instruction: &Instruction, row: usize) -> Slope {
        let operands = &instruction.operands;
        let slope = |position: usize| operands.get(position).map_or(FLAT, |&operand| self.slopes[operand]);
        let constant = operands.get(1).and_then(|&operand| self.constants[operand]);
        let scaled = |slope: Slope, factor: Option<u64>| match factor {
            Some(factor) => slope.combine(Slope::Of(factor as i32 as i64), i64::checked_mul),
            None => Slope::Irregular,
        };
        let is_flat = operands.iter().all(|&operand| self.slopes[operand] == FLAT);
        let spans_a_row = |size: Option<u64>| slope(1) == FLAT && size.is_none_or(|size| size % row as u64 == 0);
        let op = match instruction.op {
            Op::Special(Special::ThreadIndex(Axis::X) | Special::Lane) => return Slope::Of(1),
            Op::Special(_) => return FLAT,
            Op::Load(access) if is_flat && access.space != Space::Local => return FLAT,
            Op::Index(stride) => {
                return slope(0).combine(scaled(slope(1), Some(stride.bytes.into())), i64::checked_add);
            }
            Op::Arith(op) => op,
            _ => return Slope::Irregular,
        };
        match op {
            _ if is_flat => FLAT,
            Arith::Add(_) | Arith::Or(_) => slope(0).combine(slope(1), i64::checked_add),
            Arith::Sub(_) => slope(0).combine(slope(1), i64::checked_sub),
            Arith::Mul(_) => scaled(slope(0), constant),
            Arith::Shl(_) => scaled(slope(0), constant.filter(|&amount| amount < 31).map(|amount| 1 << amount)),
            Arith::SignExtend | Arith::ZeroExtend | Arith::Truncate => slope(0),
            Arith::Min(_) | Arith::Max(_) => slope(0).either(slope(1)),
            Arith::Select(_) => slope(1).either(slope(2)),
            // The usual ways to split a thread's number into a row and a column.
            Arith::And(_) if slope(0) == Slope::Of(1) && spans_a_row(constant) && constant.is_some() => FLAT,
            Arith::And(_) if spans_a_row(constant.map(|mask| mask.wrapping_add(1))) => slope(0),
            Arith::Rem(_) if spans_a_row(constant) => slope(0),
            Arith::Div(_) if slope(0) == Slope::Of(1) && spans_a_row(constant) => FLAT,
            Arith::Shr(_) if slope(0) == Slope::Of(1) && spans_a_row(constant.map(|amount| 1 << amount.min(63))) => {
                FLAT
            }
            _ => Slope::Irregular,
        }
    }
}

/// The format of an operation's operands, if all that it sees of a NaN is that it is one.
fn float_read(op: &Op) -> Option<Float> {
    use Arith::*;
    match *op {
        Op::Arith(FAdd(mode) | FSub(mode) | FMul(mode) | Fma(mode) | FDiv(mode) | Sqrt(mode)) => Some(mode.format),
        Op::Arith(RoundToIntegral(mode) | FloatToInt { from: mode, .. }) => Some(mode.format),
        Op::Arith(FCompare { format, .. } | FMin { format, .. } | FMax { format, .. } | Saturate(format)) => {
            Some(format)
        }
        Op::Arith(Approx { .. } | DivApprox { .. }) => Some(Float::F32),
        _ => None,
    }
}
