//! In a loop that gathers, works out first what the next round depends on.
//!
//! A CPU looks only so far past a load that misses its cache. If the loop's counters and its test come after the gather,
//! the next round's addresses are still being computed when they could already be on their way.

use ir::{Arith, Op, Type, Value};
use rustc_hash::FxHashSet;

use super::Translator;
use super::operand::JitOperand;
use super::registers::HeldValue;

impl Translator<'_> {
    /// To be called before the first step. What it computes is in its home early, or was not needed there: the home of a
    /// scalar is its own, so the interpreter can still take over at any step.
    pub fn compute_ahead(&mut self) {
        if !self.flow.may_be_in_a_loop || !self.gathers() {
            return;
        }
        let mut pending: FxHashSet<Value> =
            self.contents.instructions().flat_map(|(_, instruction)| &instruction.results).copied().collect();
        for (_, instruction) in self.contents.instructions() {
            let (Op::Arith(op), &[result]) = (&instruction.op, &instruction.results[..]) else { continue };
            let is_test = op.result() == Type::Pred && self.contents.exit_operands().contains(&result);
            let is_scalar = self.facts.shapes[result].is_some();
            // Widening has a test of its own, which may leave the segment.
            let can_be_early = !matches!(op, Arith::SignExtend | Arith::ZeroExtend)
                && !instruction.operands.iter().any(|operand| pending.contains(operand));
            let Some(mut operand) = can_be_early.then(|| self.value(instruction)).flatten() else { continue };
            let is_home = is_scalar && self.is_live_out(result);
            if is_home {
                self.send_home(result, &operand);
            } else if is_test && !is_scalar {
                // Without a store, LLVM would move it back to its use.
                let bits = operand.bits(self.text);
                self.text.store(&bits, "%warp", self.ramps.spare_head());
                operand = JitOperand::Bits(bits);
            }
            pending.remove(&result);
            self.ahead.insert(result, HeldValue { value: result, operand, is_home });
        }
    }
}
