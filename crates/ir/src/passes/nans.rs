//! Rewrites that concern only the bits of NaNs.

use index_vec::IndexVec;
use numeric::{Arith, Float, FloatMode, Type};

use super::emitter::Emitter;
use crate::analysis::{Cfg, Fact, trace};
use crate::{Function, Instruction, Kernel, Op, Value};

/// Of a value, read as an `F32`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nan {
    Canonical,
    /// And it may come from arithmetic in a loop.
    CanonicalFromLoop,
    Any,
}

impl Fact for Nan {
    fn either(self, other: Nan) -> Nan {
        self.max(other)
    }
}

/// Every operation on singles makes its NaNs canonical, but only a store shows it. Where a loop's result is stored
/// after it, multiplying by one there changes no bit, and lets an engine leave the NaNs in the loop as they come.
pub fn settle_nans_after_loops(kernel: &mut Kernel) {
    kernel.functions.iter_mut().for_each(settle);
}

fn settle(function: &mut Function) {
    let cfg = Cfg::of(function);
    let in_loop = cfg.may_be_in_a_loop(function);
    let mut is_from_loop: IndexVec<Value, bool> = function.types.iter().map(|_| false).collect();
    for (block, _) in function.blocks.iter().zip(&in_loop).filter(|&(_, &in_loop)| in_loop) {
        block.defined().for_each(|value| is_from_loop[value] = true);
    }
    let nans = trace(function, &cfg, Nan::Any, |Instruction { op, results, .. }, _| match *op {
        Op::Constant(0) => Nan::Canonical,
        Op::Arith(Arith::FAdd(mode) | Arith::FSub(mode) | Arith::FMul(mode) | Arith::Fma(mode))
            if mode.format == Float::F32 =>
        {
            if is_from_loop[results[0]] {
                Nan::CanonicalFromLoop
            } else {
                Nan::Canonical
            }
        }
        _ => Nan::Any,
    });

    for (block, _) in function.blocks.iter_mut().zip(in_loop).filter(|&(_, in_loop)| !in_loop) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            let types = &mut function.types;
            let instructions = &mut block.instructions;
            let mut code = Emitter { types, instructions, site: instruction.site };
            let stored = if matches!(instruction.op, Op::Store(_)) { &mut instruction.operands[1..] } else { &mut [] };
            for value in stored.iter_mut().filter(|value| nans[**value] == Nan::CanonicalFromLoop) {
                let one = code.constant(Type::B32, 1f32.to_bits().into());
                *value = code.arith(Arith::FMul(FloatMode::F32), &[*value, one]);
            }
            block.instructions.push(instruction);
        }
    }
}

/// Of two NaNs, an operation on doubles passes on that of a certain operand: see [`Arith::nan_sources`]. But `ptxas`
/// puts the terms of a sum and the factors of a product in the order of their definitions. After all the others come
/// the values that it chooses between or has a routine for, and last the constants and parameters.
///
/// A GPU's preference in a fused multiply-add takes a CPU three instructions for one. So loops get the CPU's.
pub fn order_operands_of_doubles(kernel: &mut Kernel) {
    kernel.functions.iter_mut().for_each(order_operands);
}

fn order_operands(function: &mut Function) {
    if !function.instructions().any(|it| matches!(it.op, Op::Arith(op) if op.nan_sources().len() > 1)) {
        return;
    }
    let mut ranks: IndexVec<Value, usize> = function.types.indices().map(Value::index).collect();
    let late = |value: Value| value.index() + function.types.len();
    for value in function.blocks.iter().flat_map(|block| &block.parameters) {
        ranks[*value] = late(*value);
    }
    for Instruction { op, results, .. } in function.instructions() {
        match op {
            Op::Arith(Arith::Select(_) | Arith::FDiv(_) | Arith::Sqrt(_)) => ranks[results[0]] = late(results[0]),
            Op::Constant(_) | Op::Load(_) if op.is_pure() => results.iter().for_each(|&it| ranks[it] = usize::MAX),
            _ => {}
        }
    }

    let cfg = Cfg::of(function);
    let in_loop = cfg.may_be_in_a_loop(function);
    for &id in &cfg.order {
        let block = &mut function.blocks[id];
        for mut instruction in std::mem::take(&mut block.instructions) {
            if in_loop[id] && instruction.op == Op::Arith(Arith::Fma(FloatMode::F64)) {
                instruction.op = Op::Arith(Arith::FmaFactorsFirst);
            }
            match (&instruction.op, &instruction.operands[..]) {
                (Op::Arith(Arith::FNeg(_) | Arith::FAbs(_)), &[a]) => ranks[instruction.results[0]] = ranks[a],
                (&Op::Arith(op), &[a, b, ..]) if op.result() == Type::B64 && ranks[a] > ranks[b] => {
                    let site = instruction.site;
                    let code = Emitter { types: &mut function.types, instructions: &mut block.instructions, site };
                    swap_operands(code, &mut instruction);
                }
                _ => {}
            }
            block.instructions.push(instruction);
        }
    }
}

fn swap_operands(mut code: Emitter, instruction: &mut Instruction) {
    match instruction.op {
        Op::Arith(Arith::FAdd(_) | Arith::FMul(_) | Arith::Fma(_) | Arith::FmaFactorsFirst) => {
            instruction.operands.swap(0, 1);
        }
        // `b * -1 + a` is `a - b`, and prefers the NaN of `a`.
        Op::Arith(Arith::FSub(FloatMode::F64)) => {
            let minus_one = code.constant(Type::B64, (-1f64).to_bits());
            instruction.op = Op::Arith(Arith::Fma(FloatMode::F64));
            instruction.operands = [instruction.operands[1], minus_one, instruction.operands[0]][..].into();
        }
        _ => {}
    }
}
