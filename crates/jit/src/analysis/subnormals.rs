//! Which singles `.ftz` has to flush: not those that an earlier operation has flushed already.

use ir::analysis::{Cfg, trace};
use ir::{Arith, Function, IndexVec, Op, Value};
use numeric::ApproximateFunction::{Ex2, Tanh};
use numeric::FloatMode;

/// Whether each value, read as an `F32`, may be subnormal.
pub fn find(function: &Function) -> IndexVec<Value, bool> {
    use Arith::*;
    trace(function, &Cfg::of(function), true, |instruction, known| match instruction.op {
        Op::Constant(bits) => f32::from_bits(bits as u32).is_subnormal(),
        Op::Arith(FAdd(mode) | FSub(mode) | FMul(mode) | Fma(mode) | FDiv(mode) | Sqrt(mode)) => {
            mode != FloatMode::F32_FTZ
        }
        Op::Arith(FNeg(FloatMode::F32_FTZ) | FAbs(FloatMode::F32_FTZ)) => false,
        Op::Arith(FNeg(FloatMode::F32) | FAbs(FloatMode::F32)) => known[instruction.operands[0]],
        Op::Arith(Select(_)) => known[instruction.operands[1]] || known[instruction.operands[2]],
        Op::Arith(Approx { function: Ex2, ftz }) => !ftz,
        Op::Arith(Approx { function, .. }) => function == Tanh,
        _ => true,
    })
}
