//! Steps that write the records of a [trace](crate::trace).

use ir::Collective;

use super::access::Transfer;
use super::simd::simd_step;
use crate::interpreter::code::Step;
use crate::interpreter::registers::Slot;
use crate::{Lanes, PointId, Rows};

pub fn access(point: PointId, transfer: Transfer, access: Step) -> Step {
    simd_step!(|machine| {
        let addresses = transfer.addresses(&machine.registers);
        if transfer.has_uniform_address() {
            machine.record(point, Rows::uniform(&addresses[0]));
        } else {
            machine.record(point, Rows::of(&addresses, machine.active, &mut 0));
        }
        access(machine)
    })
}

/// For a point that has no values.
pub fn passage(point: PointId) -> Step {
    Box::new(move |machine| {
        machine.record(point, Rows::NONE);
        Ok(())
    })
}

pub fn branch(point: PointId, condition: Slot) -> Step {
    Box::new(move |machine| {
        let taken = machine.registers.mask(condition) & machine.active;
        machine.record(point, Rows::uniform(&taken.0.into()));
        Ok(())
    })
}

pub fn collective(point: PointId, collective: Collective, members: Slot) -> Step {
    Box::new(move |machine| {
        let masks = machine.registers.get(members).to_array().map(|mask| u64::from(mask as u32));
        let is_whole = machine.active == Lanes::ALL && masks.iter().all(|&mask| mask == u64::from(Lanes::ALL.0));
        if !is_whole || collective == Collective::Sync {
            machine.record(point, Rows::of(&masks, machine.active, &mut 0));
        }
        Ok(())
    })
}
