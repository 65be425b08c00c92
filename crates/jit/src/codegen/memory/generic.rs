//! Generic pointers whose space is not known. Most were loaded from global memory, and point there again.

use ir::{Instruction, MemoryAccess, Space};

use super::{AccessFamily, FamilyMembers};
use crate::codegen::Translator;
use crate::codegen::operand::JitOperand;
use crate::codegen::text::{Ty, Val};

impl Translator<'_> {
    /// One that points into a window is left to the interpreter. The choice is made anew for each access, so each is a
    /// family of its own.
    pub(super) fn generic_access(
        &mut self,
        instruction: &Instruction,
        family: AccessFamily,
        access: MemoryAccess,
    ) -> Vec<JitOperand> {
        self.families.insert(family, FamilyMembers::first(self.step, access.offset));
        let is_global = self.seems_global(family);
        let vectors = self.either(&is_global, true, |this, is_global| {
            if !is_global {
                return this.interpret_access(instruction);
            }
            let mut results = this.member(instruction, family, access);
            // An atomic gives none where nothing reads it.
            results.resize(instruction.results.len(), JitOperand::uniform(Val::constant(family.element(), 0)));
            results.iter().map(|result| result.lanes(this.text)).collect()
        });
        vectors.into_iter().map(JitOperand::Lanes).collect()
    }

    /// Judges by one lane. If others differ, the test of bounds fails.
    fn seems_global(&mut self, family: AccessFamily) -> Val {
        let lowest_window = Space::Shared.window().expect("it has one");
        let addresses = self.read(family.address);
        let text = &mut *self.text;
        let address = match &addresses {
            JitOperand::Rows { heads, .. } => heads[0].clone(),
            _ => {
                let lane = text.intrinsic("cttz", &[&self.active, &Val::constant(Ty::I1, 1)]);
                text.lane_reader(&addresses).read(text, &lane)
            }
        };
        // An offset or an index may still be added to it.
        text.compare_constant("ult", &address, lowest_window - (1 << 32))
    }
}
