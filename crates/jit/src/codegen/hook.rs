//! Hooks of an observer. Most have guards that are nearly always zero, and then there is nobody to call.

use ir::Instruction;

use super::Translator;
use super::operand::JitOperand;
use super::text::{Ty, Val};

impl Translator<'_> {
    /// The first `guards` operands are the guards, and there is one at least.
    pub fn guarded_hook(&mut self, instruction: &Instruction, guards: usize) {
        let mut marks = self.read_lanes(instruction.operands[0]);
        for &guard in &instruction.operands[1..guards] {
            let more = self.read_lanes(guard);
            marks = self.text.binary("or", &marks, &more);
        }
        if let Some(idle) = self.idle_lanes() {
            marks = self.text.select(&idle, &Val::constants(marks.ty, |_| 0), &marks);
        }
        let is_quiet = self.text.is_all_zero(&marks);
        self.either(&is_quiet, true, |this, is_quiet| {
            if is_quiet {
                let zero = JitOperand::uniform(Val::constant(Ty::I32, 0));
                instruction.results.iter().for_each(|&result| this.send_home(result, &zero));
            } else {
                this.interpret(&instruction.operands);
            }
            Vec::new()
        });
    }
}
