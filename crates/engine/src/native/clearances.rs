//! Keeps what machine code's guards let pass in step with the regions that the interpreter has found.

use crate::interpreter::machine::Machine;
use crate::interpreter::memory::Changed;
use crate::protocol::{BoundsGuard, GuardKey, Guards};

impl Guards {
    /// Brings the machine's clearances up to date with its regions. Machine code holds a pointer to them across this,
    /// so they are allocated the first time, before it runs, and never move.
    #[inline(always)]
    pub(super) fn refresh(&self, machine: &mut Machine<'_>) {
        if machine.memory.changed != Changed::None || machine.handover.clearances.len() != self.all.len() {
            self.refresh_changed(machine);
        }
    }

    #[cold]
    fn refresh_changed(&self, machine: &mut Machine<'_>) {
        let Machine { memory, handover, invariant, .. } = machine;
        let changed = std::mem::replace(&mut memory.changed, Changed::None);
        let clear = |guard: &BoundsGuard| {
            let base = match guard.key {
                GuardKey::Address => 0,
                // SAFETY: the machine is attached to a block, whose invariant file holds the slot.
                GuardKey::Index { base, .. } => unsafe { *invariant.add(base.offset() as usize).cast() },
            };
            guard.clear(guard.memo.map_or(memory.shared, |memo| memory.remembered[memo]), base)
        };
        let clearances = &mut handover.clearances;
        match changed {
            _ if clearances.is_empty() => clearances.extend(self.all.iter().map(clear)),
            Changed::One(memo) => {
                let numbers = self.by_memo.get(memo).into_iter().flatten();
                numbers.for_each(|&number| clearances[number] = clear(&self.all[number]));
            }
            _ => clearances.iter_mut().zip(&self.all).for_each(|(clearance, guard)| *clearance = clear(guard)),
        }
    }
}
