//! `fma.rm.f32`, by which `expf` and its kin take the whole part of a number: they add it to a large constant.

use ir::{Arith, Instruction, Op};
use numeric::{FloatMode, Rounding};

use super::Translator;
use super::operand::JitOperand;
use super::text::Val;

const FRACTION_BITS: u64 = 23;

impl Translator<'_> {
    /// Where the nearest result has the exponent of the addend, their difference is exact. One more `fma` then has the
    /// sign of the error, even if it underflows. Anything else is left to the interpreter.
    pub fn fma_rounded_down(&mut self, instruction: &Instruction) -> Option<JitOperand> {
        if instruction.op != Op::Arith(Arith::Fma(FloatMode { rounding: Rounding::Down, ..FloatMode::F32 })) {
            return None;
        }
        let result = instruction.results[0];
        let addend = self.facts.constants[instruction.operands[2]]?;
        let is_ordinary = (f32::MIN_POSITIVE..=f32::MAX).contains(&f32::from_bits(addend as u32));
        if !is_ordinary || self.slot(result).is_uniform() {
            return None;
        }
        let [a, b, c] = [0, 1, 2].map(|position| {
            let bits = self.read_lanes(instruction.operands[position]);
            self.text.cast("bitcast", &bits, bits.ty.float())
        });
        let text = &mut *self.text;
        let words = a.ty.with_bits(32);
        let nearest = text.intrinsic("fma", &[&a, &b, &c]);
        let nearest_bits = text.cast("bitcast", &nearest, words);
        let changed = text.with_constant("xor", &nearest_bits, addend);
        let changed = text.with_constant("and", &changed, u64::MAX << FRACTION_BITS);
        let keeps_exponent = text.is_all_zero(&changed);
        let mut results = self.either(&keeps_exponent, true, |this, keeps_exponent| -> Vec<Val> {
            if !keeps_exponent {
                this.interpret(&instruction.operands);
                return vec![this.read_lanes(result)];
            }
            let text = &mut *this.text;
            let difference = text.binary("fsub", &c, &nearest);
            let error = text.intrinsic("fma", &[&a, &b, &difference]);
            let error = text.cast("bitcast", &error, words);
            let step_down = text.with_constant("ashr", &error, 31);
            vec![text.binary("add", &nearest_bits, &step_down)]
        });
        results.pop().map(JitOperand::Lanes)
    }
}
