//! Generic pointers whose space is not known. Most were loaded from global memory, and point there again.

use ir::{Access, Instruction, Space};

use super::{Family, Members};
use crate::codegen::Translator;
use crate::codegen::operand::Operand;
use crate::codegen::text::{Ty, Val};

impl Translator<'_> {
    /// One that points into a window is left to the interpreter. The choice is made anew for each access, so each is a
    /// family of its own.
    pub(super) fn generic_access(&mut self, instruction: &Instruction, family: Family, access: Access) -> Vec<Operand> {
        self.families.insert(family, Members::first(self.step, access.offset));
        let is_global = self.seems_global(family);
        let vectors = self.either(&is_global, true, |this, is_global| {
            if !is_global {
                return this.interpret_access(instruction);
            }
            let mut results = this.member(instruction, family, access);
            // An atomic gives none where nothing reads it.
            results.resize(instruction.results.len(), Operand::uniform(Val::constant(family.element(), 0)));
            results.iter().map(|result| result.lanes(this.text)).collect()
        });
        vectors.into_iter().map(Operand::Lanes).collect()
    }

    /// Judges by one lane. If others differ, the test of bounds fails.
    fn seems_global(&mut self, family: Family) -> Val {
        let lowest_window = Space::Shared.window().expect("it has one");
        let addresses = self.read(family.address);
        let text = &mut *self.text;
        let address = match &addresses {
            Operand::Rows { heads, .. } => heads[0].clone(),
            _ => {
                let lane = text.intrinsic("cttz", &[&self.active, &Val::constant(Ty::I1, 1)]);
                text.lane_reader(&addresses).read(text, &lane)
            }
        };
        // An offset or an index may still be added to it.
        text.compare_constant("ult", &address, lowest_window - (1 << 32))
    }
}
