//! Tells the machine's [`PolledWords`](crate::waiting::PolledWords) what a warp polls.

use ir::{Atomic, Space};

use super::access::MemoryInstruction;
use crate::interpreter::memory::resolve_space;
use crate::interpreter::step::Step;

/// Leaves `step` as it is, unless it may be a way of waiting for the host or another launch.
pub fn polls(transfer: &MemoryInstruction, atomic: Option<Atomic>, step: Step) -> Step {
    if !transfer.may_poll || !transfer.may_race() || !matches!(transfer.access.space, Space::Global | Space::Generic) {
        return step;
    }
    let transfer = transfer.clone();
    Step::new(move |machine| {
        if !machine.rereads.are_watched() {
            return step.run(machine);
        }
        let lane = machine.active.first();
        let (space, address) = resolve_space(transfer.access.space, transfer.addresses(&machine.registers)[lane]);
        // An `atomicMax` in a loop changes nothing either, but only these atomics are used to read.
        let reads = matches!(atomic, None | Some(Atomic::CompareExchange))
            || transfer.values.iter().all(|&operand| machine.registers.get(operand).lane(lane) == 0);
        step.run(machine)?;
        if space == Space::Global && reads {
            let value = machine.registers.get(transfer.results[0]).lane(lane);
            machine.rereads.note(machine.block, machine.warp, address, value);
        }
        Ok(())
    })
}
