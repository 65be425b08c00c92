//! Takes the shadows of an instrumented instruction to the observer, and its answer back to the registers.

use ir::Annex;
use smallvec::SmallVec;

use super::machine::Machine;
use crate::registers::{Registers, Slot};
use crate::{Lanes, Operand, WARP};

/// The slots of an [`Annex`].
#[derive(Clone, Default)]
pub struct AnnexSlots {
    pub users: Option<Slot>,
    pub operands: Box<[Slot]>,
    pub results: Box<[Slot]>,
}

pub type AnnexOperands<'a> = SmallVec<[Operand<'a>; 8]>;

impl AnnexSlots {
    /// Given all the slots of the instruction.
    pub fn of(annex: Annex, operands: &[Slot], results: &[Slot]) -> AnnexSlots {
        let added = &operands[operands.len() - annex.operands()..];
        let (users, shadows) = added.split_at(annex.has_users.into());
        let results = &results[results.len() - usize::from(annex.result_shadows)..];
        AnnexSlots { users: users.first().copied(), operands: shadows.into(), results: results.into() }
    }

    /// For [`Shadows::new`](crate::Shadows): none if all are zero in these lanes.
    #[inline(always)]
    pub fn read<'a>(&self, registers: &'a Registers, lanes: Lanes) -> AnnexOperands<'a> {
        if (marked(registers, &self.operands) & lanes).is_empty() {
            return AnnexOperands::new();
        }
        self.operands.iter().map(|&slot| registers.get(slot)).collect()
    }

    /// For [`Shadows::new`](crate::Shadows), out of [`Machine::result_shadows`].
    #[inline(always)]
    pub fn room<'a>(&self, buffer: &'a mut Vec<[u32; WARP]>) -> &'a mut [[u32; WARP]] {
        if buffer.len() < self.results.len() {
            buffer.resize(self.results.len(), [0; WARP]);
        }
        &mut buffer[..self.results.len()]
    }

    /// Gives the active lanes the shadows of their results, and leaves the room as it was.
    #[inline(always)]
    pub(crate) fn write(&self, machine: &mut Machine<'_>, has_answer: bool) {
        for (position, &slot) in self.results.iter().enumerate() {
            let words = if has_answer { std::mem::take(&mut machine.result_shadows[position]) } else { [0; WARP] };
            machine.registers.set_words(slot, machine.only, words);
        }
    }
}

/// The lanes in which any of these words is not zero.
#[inline(always)]
pub fn marked(registers: &Registers, slots: &[Slot]) -> Lanes {
    if slots.is_empty() {
        return Lanes::NONE;
    }
    let mut any = [0; WARP];
    for &slot in slots {
        any.iter_mut().zip(registers.words(slot)).for_each(|(any, word)| *any |= word);
    }
    Lanes::matching(|lane| any[lane] != 0)
}
