//! Masks and clamps spoil a ramp only at an edge. So within a segment their results keep heads too, with the scalar
//! conditions under which those are right. An access that has them need not test 32 lanes, nor mostly compute them.

use engine::WARP;
use ir::{Arith, Instruction, Op, Type, Value};

use super::Translator;
use super::text::Val;

/// A 32-bit value, in the rows of the block.
#[derive(Clone)]
pub struct Likely {
    pub heads: Vec<Val>,
    pub slope: i64,
    pub conditions: Vec<Val>,
}

impl Translator<'_> {
    fn as_likely(&mut self, value: Value) -> Option<Likely> {
        let (row, Some(shape)) = (self.listing.warp_shape().row(), self.facts.shapes[value]) else {
            return self.likely.get(&value).cloned();
        };
        let heads = (shape.row >= row).then(|| self.read(value).heads(self.text, row))?;
        Some(Likely { heads, slope: shape.slope, conditions: Vec::new() })
    }

    /// To be called before the result of an instruction without a shape is written.
    pub fn follow_heads(&mut self, instruction: &Instruction) -> Option<()> {
        let (Op::Arith(op), &[first, second], &[result]) =
            (&instruction.op, &instruction.operands[..], &instruction.results[..])
        else {
            return None;
        };
        self.facts.guesses.slope(result).filter(|_| op.result() == Type::B32)?;
        let a = self.as_likely(first)?;
        let b = self.as_likely(second)?;
        let [ramp, flat] = if a.slope == 0 { [&b, &a] } else { [&a, &b] };
        let text = &mut *self.text;
        let rise = ramp.slope * (WARP / a.heads.len() - 1) as i64;
        let mut conditions = [&a.conditions[..], &b.conditions].concat();
        let rows = ramp.heads.iter().zip(&flat.heads);
        let slope = match *op {
            Arith::Add(_) => a.slope + b.slope,
            Arith::Sub(_) => a.slope - b.slope,
            Arith::Mul(_) | Arith::And(_) | Arith::Min(_) | Arith::Max(_) if ramp.slope == 0 => 0,
            Arith::Mul(_) => a.slope * i64::from(self.facts.constants[second]? as i32),
            Arith::Shl(_) => a.slope << self.facts.constants[second].filter(|&amount| amount < 24)?,
            Arith::And(_) if ramp.slope > 0 && flat.slope == 0 => {
                // The mask must keep every bit up to the highest in which the row's ends differ.
                for (head, mask) in rows {
                    let last = text.with_constant("add", head, rise as u64);
                    let carried = text.with_constant("add", mask, 1);
                    let changing = text.binary("xor", head, &last);
                    let uncarried = text.with_constant("xor", &carried, u64::MAX);
                    let lowest_ones = text.binary("and", mask, &uncarried);
                    conditions.push(text.compare("ule", &changing, &lowest_ones));
                }
                ramp.slope
            }
            Arith::Min(int) | Arith::Max(int) if ramp.slope > 0 && flat.slope == 0 => {
                conditions.extend(text.stay_in_range(&ramp.heads, ramp.slope, int.is_signed()));
                let (distance, relation) = if *op == Arith::Min(int) { (rise, "le") } else { (0, "ge") };
                for (head, bound) in rows {
                    let nearest = text.with_constant("add", head, distance as u64);
                    conditions.push(text.compare(
                        &[if int.is_signed() { "s" } else { "u" }, relation].concat(),
                        &nearest,
                        bound,
                    ));
                }
                ramp.slope
            }
            _ => return None,
        };
        let heads = a.heads.iter().zip(&b.heads).map(|(a, b)| self.compute(instruction, vec![a.clone(), b.clone()]));
        let heads = heads.collect::<Option<_>>()?;
        let conditions = self.text.all(conditions).into_iter().collect();
        (slope.abs() < 1 << 16).then(|| _ = self.likely.insert(result, Likely { heads, slope, conditions }))
    }
}
