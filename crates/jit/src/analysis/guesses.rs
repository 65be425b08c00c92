//! Guesses at how values without a proved shape change from one lane to the next within a row of the block.
//!
//! A guess only chooses the pattern that an access tests for at run time, so it may be wrong: it ignores wrapping and
//! branches on the thread's index, and looks through clamps and masks.

use engine::native::Listing;
use ir::analysis::WarpShape;
use ir::{Arith, Axis, FunctionId, IndexVec, Instruction, Op, Space, Special, Value, index_vec};

use super::LaneShape;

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

pub struct Guesses(IndexVec<Value, Slope>);

impl Guesses {
    pub fn of(
        listing: &Listing,
        id: FunctionId,
        constants: &IndexVec<Value, Option<u64>>,
        shapes: &IndexVec<Value, Option<LaneShape>>,
    ) -> Guesses {
        let function = &listing.kernel().functions[id];
        let warp = listing.warp_shape();
        let mut guesses = Guesses(index_vec![Slope::Unreached; function.types.len()]);
        let proved = |value: Value| {
            shapes[value].map(|shape| if shape.row >= warp.row() { Slope::Of(shape.slope) } else { Slope::Irregular })
        };
        function.parameters().iter().for_each(|&parameter| guesses.0[parameter] = Slope::Irregular);
        // Blocks are in reverse postorder, and a guess is good enough once it has been round the loops a few times.
        for block in std::iter::repeat_n(&function.blocks, 3).flatten() {
            for instruction in &block.instructions {
                let constant = instruction.operands.get(1).and_then(|&operand| constants[operand]);
                let slope = guesses.of_result(instruction, constant, warp);
                for &value in &instruction.results {
                    guesses.0[value] = proved(value).unwrap_or(guesses.after_forks(slope, listing.mixed_by(id, value)));
                }
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    let slope = guesses.0[parameter].either(guesses.0[argument]);
                    guesses.0[parameter] = guesses.after_forks(slope, listing.mixed_by(id, parameter));
                }
            }
        }
        guesses
    }

    /// Lanes that part by their data come back with values that have nothing in common.
    fn after_forks(&self, slope: Slope, conditions: &[Value]) -> Slope {
        if conditions.iter().any(|&condition| self.0[condition] == Slope::Irregular) { Slope::Irregular } else { slope }
    }

    pub fn slope(&self, value: Value) -> Option<i64> {
        if let Slope::Of(slope) = self.0[value] { Some(slope) } else { None }
    }

    /// `constant` is the second operand, if it is one.
    fn of_result(&self, instruction: &Instruction, constant: Option<u64>, warp: WarpShape) -> Slope {
        let operands = &instruction.operands;
        let slope = |position: usize| operands.get(position).map_or(FLAT, |&operand| self.0[operand]);
        let scaled = |slope: Slope, factor: Option<u64>| match factor {
            Some(factor) => slope.combine(Slope::Of(factor as i32 as i64), i64::checked_mul),
            None => Slope::Irregular,
        };
        let is_flat = operands.iter().all(|&operand| self.0[operand] == FLAT);
        let spans_a_row = |size: Option<u64>| slope(1) == FLAT && size.is_none_or(|size| size % warp.row() as u64 == 0);
        let is_gentle = matches!(slope(0), Slope::Of(-1 | 1));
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
            Arith::Xor(_) if constant.is_some_and(|bits| bits as i32 == -1) => scaled(slope(0), constant),
            Arith::Mul(_) => scaled(slope(0), constant),
            Arith::Shl(_) => scaled(slope(0), constant.filter(|&amount| amount < 31).map(|amount| 1 << amount)),
            Arith::SignExtend | Arith::ZeroExtend | Arith::Truncate => slope(0),
            Arith::Min(_) | Arith::Max(_) => slope(0).either(slope(1)),
            // Lanes with evenly spaced values disagree only at an edge.
            Arith::Compare(..) => slope(0).combine(slope(1), |_, _| Some(0)),
            Arith::Select(_) if slope(0) == FLAT => slope(1).either(slope(2)),
            // The usual ways to split a thread's number into a row and a column.
            Arith::And(_) if is_gentle && spans_a_row(constant) && constant.is_some() => FLAT,
            Arith::And(_) if spans_a_row(constant.map(|mask| mask.wrapping_add(1))) => slope(0),
            Arith::Rem(_) if spans_a_row(constant) => slope(0),
            Arith::Div(_) if is_gentle && spans_a_row(constant) => FLAT,
            Arith::Shr(_) if is_gentle && spans_a_row(constant.map(|amount| 1 << amount.min(63))) => FLAT,
            _ => Slope::Irregular,
        }
    }
}
