//! What a write to global memory needs in an [attempt](crate::speculation) that may be undone.

use ir::{Atomic, MemoryOrder, MemoryScope, Space};

use super::access::MemoryInstruction;
use super::simd::simd_step;
use crate::interpreter::machine::Machine;
use crate::interpreter::step::{Step, StepResult};
use crate::{FaultKind, LaneRows, Lanes, RegionKind};

/// For one that is announced. The step of a traced one has the rows at hand.
pub fn store(transfer: MemoryInstruction, store: Step) -> Step {
    simd_step!(|machine| {
        if let Some(journal) = &mut machine.journal {
            let addresses = transfer.addresses(&machine.registers);
            journal.keep(LaneRows::of(&addresses, machine.active, &mut 0), machine.active, transfer.access.bytes());
        }
        store.run(machine)
    })
}

/// `is_dropped` says that nothing uses the results.
pub fn atomic(atomic: Atomic, transfer: MemoryInstruction, is_dropped: bool, at_once: Step) -> Step {
    // The host may be making atomics of a wider scope on the same bytes, and restoring would undo those too.
    let is_for_the_device = transfer.access.order == MemoryOrder::Relaxed(MemoryScope::Device);
    let combines = !matches!(atomic, Atomic::Exchange | Atomic::CompareExchange | Atomic::Arrive);
    let can_wait = is_dropped && is_for_the_device && combines;
    simd_step!(|machine| {
        if machine.journal.is_none() {
            return at_once.run(machine);
        }
        let addresses = transfer.addresses(&machine.registers);
        let active = machine.active;
        let is_on_chip = |lane: usize| Space::of_window(addresses[lane]).is_some();
        if transfer.access.space == Space::Generic && active.into_iter().all(is_on_chip) {
            return at_once.run(machine);
        }
        let bytes = transfer.access.bytes();
        let region = machine.memory.region(transfer.memo, addresses[active.first()]);
        let is_aligned = |lane: usize| addresses[lane] & u64::from(bytes - 1) == 0;
        let fit = Lanes::matching(|lane| region.locate(addresses[lane], bytes.into()).is_some() & is_aligned(lane));
        if !can_wait || !(active - fit).is_empty() || region.kind == RegionKind::Constant {
            return give_up(machine, &transfer);
        }
        let Machine { journal: Some(journal), registers, .. } = machine else { return Ok(()) };
        journal.keep(LaneRows::of(&addresses, active, &mut 0), active, bytes);
        let element_bytes = transfer.access.element_bytes;
        for (position, &slot) in transfer.values.iter().enumerate() {
            let operands = registers.get(slot).to_array();
            let first = region.data.wrapping_add(position * usize::from(element_bytes));
            let update = |lane: usize| (first.wrapping_add((addresses[lane] - region.start) as usize), operands[lane]);
            // SAFETY: the active lanes were just found in the region, and aligned.
            unsafe { journal.updates.extend(atomic, element_bytes, active.into_iter().map(update)) };
        }
        machine.effects += 1;
        machine.stored = active;
        Ok(())
    })
}

/// Any fault ends an attempt, and nobody hears of it.
#[cold]
fn give_up(machine: &Machine<'_>, transfer: &MemoryInstruction) -> StepResult {
    let what = FaultKind::Unsupported("an atomic that cannot be put off".into());
    Err(machine.fault(what, machine.active.first(), transfer.site))
}
