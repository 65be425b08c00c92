//! Proves that a value rises evenly from lane to lane, as indices and addresses mostly do. Code then computes one
//! scalar for each row of lanes instead of a vector, and knows without a test that an access is contiguous.
//!
//! Every rule here is an identity of wrapping arithmetic, so the head of a result is its operation on the operands'
//! heads. The one exception is widening, which is right only if the row does not wrap: the code tests that.

use engine::WARP;
use engine::native::{Listing, SHORTEST_ROW};
use ir::analysis::WarpShape;
use ir::{Arith, Axis, FunctionId, IndexVec, Instruction, MemoryOrder, Op, Space, Special, Type, Value, index_vec};

/// Steeper values are hashes, which wrap all the time.
const STEEPEST: i64 = 1 << 24;
/// Widening can be wrong about the bits above these.
const MOST_ZEROS: u32 = 32;

/// In each row of lanes, lane `n` holds the row's *head* plus `n * slope`. Inactive lanes may hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneShape {
    pub row: usize,
    pub slope: i64,
    /// How many low bits of every head are zero.
    zeros: u32,
}

impl LaneShape {
    const fn uniform(zeros: u32) -> LaneShape {
        LaneShape { row: WARP, slope: 0, zeros }
    }

    fn new(row: usize, slope: i64, zeros: u32) -> Option<LaneShape> {
        (slope.unsigned_abs() <= STEEPEST as u64).then_some(LaneShape { row, slope, zeros: zeros.min(MOST_ZEROS) })
    }

    /// The same value, in rows that are no longer than `row`.
    fn in_rows(self, row: usize) -> LaneShape {
        let zeros = self.zeros.min((self.slope * row as i64).trailing_zeros());
        if row < self.row { LaneShape { row, zeros, ..self } } else { self }
    }

    /// The bits in which a row's lanes differ, if they are zero in its head. Then no carry leaves them.
    pub fn lane_bits(self) -> Option<u64> {
        let slope = self.slope as u64;
        let is_apart = slope.is_power_of_two() && (slope * self.row as u64).ilog2() <= self.zeros.min(31);
        (is_apart || slope == 0).then(|| slope * (self.row as u64 - 1))
    }

    /// Tries `rule` on rows of each length, the longest first, with their lane bits.
    fn by_lane_bits(self, rule: impl Fn(LaneShape, u64) -> Option<LaneShape>) -> Option<LaneShape> {
        let rows = [WARP, WARP / 2, SHORTEST_ROW].into_iter().filter(|&row| row <= self.row);
        rows.map(|row| self.in_rows(row)).find_map(|shape| rule(shape, shape.lane_bits()?))
    }

    fn plus(self, other: LaneShape, factor: i64) -> Option<LaneShape> {
        let a = self.in_rows(other.row);
        let b = other.in_rows(self.row);
        LaneShape::new(a.row, a.slope + b.slope * factor, a.zeros.min(b.zeros + factor.trailing_zeros()))
    }

    fn times(self, factor: i64) -> Option<LaneShape> {
        LaneShape::new(self.row, self.slope.checked_mul(factor)?, self.zeros + factor.trailing_zeros())
    }

    /// Of a value that is one or the other, alike in all lanes of a row.
    fn either(self, other: LaneShape) -> Option<LaneShape> {
        let a = self.in_rows(other.row);
        let b = other.in_rows(self.row);
        (a.slope == b.slope).then_some(LaneShape { zeros: a.zeros.min(b.zeros), ..a })
    }
}

pub fn find(
    listing: &Listing,
    id: FunctionId,
    constants: &IndexVec<Value, Option<u64>>,
) -> IndexVec<Value, Option<LaneShape>> {
    let function = &listing.kernel().functions[id];
    let mut rules = RampRules { warp: listing.warp_shape(), constants, shapes: index_vec![None; constants.len()] };
    // An observer's events need every address in its slot, so ramps would only be in the way.
    let settled = |value: Value, shape: Option<LaneShape>| match listing.slot(id, value).is_uniform() {
        true => Some(LaneShape::uniform(shape.map_or(0, |shape| shape.zeros))),
        false => shape.filter(|_| !listing.is_announced(id) && listing.mixed_by(id, value).is_empty()),
    };
    // A parameter starts with the shape of its first argument, and only loses from there.
    let mut is_reached: IndexVec<Value, bool> = index_vec![false; constants.len()];
    let order = ir::analysis::Cfg::order_of(function);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in order.iter().map(|&block| &function.blocks[block]) {
            for instruction in &block.instructions {
                let shape = rules.of_result(instruction);
                instruction.results.iter().for_each(|&result| rules.shapes[result] = settled(result, shape));
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    let old = rules.shapes[parameter];
                    let new = rules.shapes[argument];
                    let was_reached = std::mem::replace(&mut is_reached[parameter], true);
                    let common = if was_reached { old.zip(new).and_then(|(old, new)| old.either(new)) } else { new };
                    rules.shapes[parameter] = settled(parameter, common);
                    changed |= was_reached && rules.shapes[parameter] != old;
                }
            }
        }
    }
    rules.shapes
}

struct RampRules<'a> {
    warp: WarpShape,
    constants: &'a IndexVec<Value, Option<u64>>,
    shapes: IndexVec<Value, Option<LaneShape>>,
}

impl RampRules<'_> {
    fn of_result(&self, instruction: &Instruction) -> Option<LaneShape> {
        let operands: Option<Vec<LaneShape>> =
            instruction.operands.iter().map(|&operand| self.shapes[operand]).collect();
        let operands = operands?;
        let row = self.warp.row();
        let shortest = operands.iter().map(|operand| operand.row).fold(WARP, usize::min);
        let flat = operands.iter().all(|operand| operand.slope == 0).then_some(LaneShape {
            row: shortest,
            slope: 0,
            zeros: 0,
        });
        match instruction.op {
            Op::Constant(_) | Op::SharedAddress(_) => {
                LaneShape::new(WARP, 0, self.constants[instruction.results[0]]?.trailing_zeros())
            }
            Op::Special(Special::Lane) => LaneShape::new(WARP, 1, MOST_ZEROS),
            Op::Special(Special::BlockSize(Axis::X)) => LaneShape::new(WARP, 0, self.warp.width_alignment().ilog2()),
            Op::Special(Special::ThreadIndex(_)) if self.warp.is_ragged() => None,
            Op::Special(Special::ThreadIndex(Axis::X)) => LaneShape::new(row, 1, row.ilog2()),
            Op::Special(Special::ThreadIndex(_)) => LaneShape::new(row, 0, 0),
            Op::Load(access) if access.order == MemoryOrder::Plain && !access.bypasses_l1 => {
                flat.filter(|_| matches!(access.space, Space::Global | Space::Constant | Space::Shared))
            }
            Op::Index(stride) => operands[0].plus(operands[1], stride.bytes.into()),
            Op::Arith(op) => {
                let constant = instruction.operands.get(1).and_then(|&operand| self.constants[operand]);
                arith(op, &operands, constant).or(flat.filter(|_| is_scalar(op)))
            }
            _ => None,
        }
    }
}

/// Whether the CPU's scalar units are the place for it.
fn is_scalar(op: Arith) -> bool {
    use Arith::*;
    matches!(op, Add(_) | Sub(_) | Mul(_) | And(_) | Or(_) | Xor(_) | Shl(_) | Shr(_) | Select(_) | MulHigh(_))
        || matches!(op, Div(_) | Rem(_) | Min(_) | Max(_) | Compare(..) | PopCount(_) | LeadingZeros(_))
}

/// `constant` is the second operand, if it is one.
fn arith(op: Arith, operands: &[LaneShape], constant: Option<u64>) -> Option<LaneShape> {
    let a = operands[0];
    let b = *operands.get(1).unwrap_or(&operands[0]);
    let ty = op.result();
    let signed = |bits: u64| if ty == Type::B64 { bits as i64 } else { i64::from(bits as i32) };
    let amount = constant.filter(|&amount| amount < u64::from(ty.bits())).map(|amount| amount as u32);
    match op {
        _ if ty == Type::Pred => None,
        Arith::Add(_) => a.plus(b, 1),
        Arith::Sub(_) => a.plus(b, -1),
        Arith::Mul(_) if a.slope == 0 && b.slope == 0 => LaneShape::new(a.row.min(b.row), 0, a.zeros + b.zeros),
        Arith::Mul(_) => a.times(signed(constant?)),
        Arith::Shl(_) => a.times(signed(1 << amount?)),
        Arith::SignExtend | Arith::ZeroExtend | Arith::Truncate => Some(a),
        Arith::Select(_) if a.slope == 0 => Some(b.either(operands[2])?.in_rows(a.row)),
        Arith::Xor(_) if constant.map(signed) == Some(-1) => LaneShape::new(a.row, -a.slope, 0),
        Arith::Or(_) | Arith::Xor(_) => {
            let spares_lanes = |ramp: LaneShape, flat: LaneShape, constant: Option<u64>| {
                ramp.in_rows(flat.row).by_lane_bits(|ramp, lane_bits| {
                    let maybe_set = constant.unwrap_or(u64::MAX << flat.zeros);
                    (flat.slope == 0 && maybe_set & lane_bits == 0)
                        .then_some(LaneShape { zeros: ramp.zeros.min(flat.zeros), ..ramp })
                })
            };
            spares_lanes(a, b, constant).or_else(|| spares_lanes(b, a, None))
        }
        Arith::And(_) => a.by_lane_bits(|a, lane_bits| match constant? & lane_bits {
            0 => LaneShape::new(a.row, 0, a.zeros.max(b.zeros)),
            kept if kept == lane_bits => LaneShape::new(a.row, a.slope, a.zeros.max(b.zeros)),
            _ => None,
        }),
        Arith::Shr(_) => a.by_lane_bits(|a, lane_bits| {
            let amount = amount?;
            let is_all_or_none = lane_bits >> amount == 0 || lane_bits.trailing_zeros() >= amount;
            is_all_or_none.then_some(LaneShape {
                row: a.row,
                slope: a.slope >> amount,
                zeros: a.zeros.saturating_sub(amount),
            })
        }),
        Arith::Div(int) | Arith::Rem(int) if !int.is_signed() && a.slope != 0 => a.by_lane_bits(|a, _| {
            constant.filter(|&divisor| divisor > 0 && divisor % (a.slope as u64 * a.row as u64) == 0)?;
            if op == Arith::Div(int) {
                LaneShape::new(a.row, 0, 0)
            } else {
                LaneShape::new(a.row, a.slope, a.zeros.min(b.zeros))
            }
        }),
        _ => None,
    }
}
