//! Gives engines `base + index * size` in one piece. With a uniform base, an access then works on 32-bit indices and
//! never builds 32 pointers.

use index_vec::IndexVec;
use numeric::{Arith, Type};

use crate::analysis::{Cfg, Uniformity, UniformityLevel, WarpShape};
use crate::{BlockId, FunctionId, Instruction, Kernel, Op, Stride, Value};

/// The last pass before an engine: the others, and those that instrument, do not know the forms that it makes.
pub fn fuse_addresses(kernel: &mut Kernel, warp: WarpShape) {
    for id in kernel.functions.indices() {
        fuse_function(kernel, id, warp);
    }
}

#[derive(Clone, Copy)]
struct Indexed {
    base: Value,
    index: Value,
    stride: Stride,
}

fn fuse_function(kernel: &mut Kernel, id: FunctionId, warp: WarpShape) {
    let uniformity = Uniformity::of(kernel, id, &Cfg::of(&kernel.functions[id]), warp);
    let function = &mut kernel.functions[id];
    let definitions = function.definitions();
    let indexed: IndexVec<Value, Option<Indexed>> = (definitions.iter())
        .map(|&sum| {
            let sum = sum.filter(|sum| sum.op == Op::Arith(Arith::Add(Type::B64)))?;
            let split = |base: usize| {
                let (index, stride) = scaled_index(sum.operands[1 - base], &definitions)?;
                uniformity.is_varying(index).then_some(Indexed { base: sum.operands[base], index, stride })
            };
            split(0).or_else(|| split(1))
        })
        .collect();

    for (block, instructions) in function.blocks.iter_mut_enumerated().map(|(id, b)| (id, &mut b.instructions)) {
        for instruction in instructions {
            if let Some(access) = instruction.op.access_mut() {
                let Some(Indexed { base, index, stride }) = indexed[instruction.operands[0]] else { continue };
                if is_at_hand(&uniformity, base, block) {
                    access.stride = Some(stride);
                    instruction.operands[0] = base;
                    instruction.operands.insert(1, index);
                }
            } else if let [result] = instruction.results[..]
                && let Some(Indexed { base, index, stride }) = indexed[result]
            {
                *instruction = Instruction::new(Op::Index(stride), &[base, index], &[result], instruction.site);
            }
        }
    }
    super::dead::drop_dead_values(function);
}

/// Whether a value can be the base of an access. A uniform one from another block could turn varying by living longer.
pub(super) fn is_at_hand(uniformity: &Uniformity, value: Value, block: BlockId) -> bool {
    let shape = uniformity.shapes[value];
    shape <= UniformityLevel::Block || shape == UniformityLevel::Warp && uniformity.liveness.home[value] == block
}

/// Reads `value` as an extended 32-bit index times a constant.
fn scaled_index(value: Value, definitions: &IndexVec<Value, Option<&Instruction>>) -> Option<(Value, Stride)> {
    let scaling = definitions[value]?;
    let factor =
        || if let Op::Constant(bits) = definitions[scaling.operands[1]]?.op { bits.try_into().ok() } else { None };
    let (extension, bytes) = match scaling.op {
        Op::Arith(Arith::Shl(_)) => (definitions[scaling.operands[0]]?, 1u32.checked_shl(factor()?)?),
        Op::Arith(Arith::Mul(_)) => (definitions[scaling.operands[0]]?, factor()?),
        _ => (scaling, 1),
    };
    let signed = match extension.op {
        Op::Arith(Arith::SignExtend) => true,
        Op::Arith(Arith::ZeroExtend) => false,
        _ => return None,
    };
    Some((extension.operands[0], Stride { signed, bytes }))
}
