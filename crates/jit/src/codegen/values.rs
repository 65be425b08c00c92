//! Operations that only compute a value: on heads where it has a shape, and else on all lanes.

use std::mem::offset_of;

use engine::WARP;
use engine::native::WarpHeader;
use ir::{Arith, Instruction, Op, Special, Type, Value};

use super::operand::JitOperand;
use super::text::{Ty, Val};
use super::{Translator, arith, runs};
use crate::analysis::LaneShape;

impl Translator<'_> {
    /// None for any other operation, and for one that is left to the interpreter.
    pub fn value(&mut self, instruction: &Instruction) -> Option<JitOperand> {
        let result = instruction.results.first()?;
        let shape = self.facts.shapes[*result];
        if let Some(early) = self.ahead.get(result) {
            return Some(early.operand.clone());
        }
        Some(match instruction.op {
            Op::Arith(_) | Op::Index(_) => {
                let operands = self.read_all(&instruction.operands);
                match shape {
                    Some(shape) => self.compute_heads(instruction, &operands, shape)?,
                    None => {
                        self.follow_heads(instruction);
                        self.compute_lanes(instruction, &operands)?
                    }
                }
            }
            Op::Special(Special::ThreadIndex(axis)) => {
                let indices = self.text.load(Ty::PTR, "%warp", offset_of!(WarpHeader, thread_indices));
                let mut load = |ty, lane: usize| self.text.load(ty, &indices.name, 4 * (axis as usize * WARP + lane));
                match shape {
                    None => JitOperand::Lanes(load(Ty::I32.times(WARP), 0)),
                    Some(LaneShape { row, slope, .. }) => JitOperand::Rows {
                        heads: (0..WARP).step_by(row).map(|lane| load(Ty::I32, lane)).collect(),
                        slope,
                    },
                }
            }
            Op::Special(Special::Lane) => JitOperand::Rows { heads: vec![Val::constant(Ty::I32, 0)], slope: 1 },
            Op::ActiveMask => JitOperand::uniform(self.active.clone()),
            _ => return None,
        })
    }

    fn compute_heads(
        &mut self,
        instruction: &Instruction,
        operands: &[JitOperand],
        shape: LaneShape,
    ) -> Option<JitOperand> {
        let rows: Vec<Vec<Val>> = operands.iter().map(|operand| operand.heads(self.text, shape.row)).collect();
        let widened = match instruction.op {
            Op::Arith(Arith::SignExtend) => Some((0, true)),
            Op::Arith(Arith::ZeroExtend) => Some((0, false)),
            Op::Index(stride) => Some((1, stride.signed)),
            _ => None,
        };
        if let Some((position, is_signed)) = widened {
            let conditions = self.never_wraps(instruction.operands[position], &rows[position], is_signed);
            self.require(conditions);
        }
        let heads = (0..WARP / shape.row)
            .map(|row| self.compute(instruction, rows.iter().map(|heads| heads[row].clone()).collect()));
        Some(JitOperand::Rows { heads: heads.collect::<Option<_>>()?, slope: shape.slope })
    }

    /// The conditions for the rows of a 32-bit value with a shape to stay ramps when they are widened.
    pub fn never_wraps(&mut self, value: Value, heads: &[Val], is_signed: bool) -> Vec<Val> {
        let shape = self.facts.shapes[value].expect("it has heads");
        if shape.lane_bits().is_some() { Vec::new() } else { self.text.stay_in_range(heads, shape.slope, is_signed) }
    }

    fn compute_lanes(&mut self, instruction: &Instruction, operands: &[JitOperand]) -> Option<JitOperand> {
        if let Some(scalars) = operands.iter().map(|operand| operand.as_uniform().cloned()).collect() {
            return self.compute(instruction, scalars).map(JitOperand::uniform);
        }
        let logic = match instruction.op {
            Op::Arith(Arith::And(Type::Pred)) => Some("and"),
            Op::Arith(Arith::Or(Type::Pred)) => Some("or"),
            Op::Arith(Arith::Xor(Type::Pred)) => Some("xor"),
            _ => None,
        };
        if let Some(op) = logic {
            return Some(JitOperand::logic(self.text, op, &operands[0], &operands[1]));
        }
        let may_wrap = |&value: &Value| self.facts.shapes[value].is_none_or(|shape| shape.lane_bits().is_none());
        if let Op::Arith(Arith::Compare(relation, int)) = instruction.op
            && let Some(passing) =
                runs::compare(self.text, relation, int, operands, instruction.operands.iter().any(may_wrap))
        {
            return Some(passing);
        }
        let vectors = operands.iter().map(|operand| operand.lanes(self.text)).collect();
        let result = self.compute(instruction, vectors)?;
        Some(JitOperand::of_lanes(self.text, result))
    }

    /// On scalars or on vectors.
    pub fn compute(&mut self, instruction: &Instruction, operands: Vec<Val>) -> Option<Val> {
        match instruction.op {
            Op::Index(stride) => Some(self.text.index(&operands[0], &operands[1], stride)),
            Op::Arith(op) => {
                if let Some(result) = self.ordered_arithmetic(instruction, op, &operands) {
                    return Some(result);
                }
                let constant = instruction.operands.last().and_then(|&last| self.facts.constants[last]);
                let shows_nan_bits = &|format| self.facts.nans.are_visible(instruction.results[0], format);
                let may_be_subnormal = [0, 1, 2]
                    .map(|at| instruction.operands.get(at).is_some_and(|&value| self.facts.may_be_subnormal[value]));
                arith::ArithTranslation { text: self.text, operands, constant, may_be_subnormal, shows_nan_bits }
                    .translate(op)
            }
            _ => None,
        }
    }
}
