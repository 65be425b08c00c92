//! Every operation against an independent oracle: LLVM's software floats, the host's `libm`, or the PTX manual.

mod approximate;
mod integers;
mod matrix;
mod rounding;
mod special_values;

use warpglass_numeric::{Arith, Float};

/// Evaluates an operation on as many operands as it takes.
fn eval(operation: Arith, given: &[u64]) -> u64 {
    assert_eq!(given.len(), operation.operands().len(), "{operation}");
    let mut operands = [0; 3];
    operands[..given.len()].copy_from_slice(given);
    operation.eval(operands)
}

fn single(x: f32) -> u64 {
    x.to_bits().into()
}

const ARITHMETIC_FORMATS: [Float; 4] = [Float::F16, Float::BF16, Float::F32, Float::F64];
