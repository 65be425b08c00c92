//! Read-modify-write instructions. Lanes take turns, lowest first.

use ir::{Arith, Atomic, Type};

use super::access::Transfer;
use super::simd::simd_step;
use crate::Lanes;
use crate::interpreter::code::Step;
use crate::interpreter::memory::element;

pub fn atomic(atomic: Atomic, transfer: Transfer) -> Step {
    let half = |op: Arith, old: u64, operand: u64, shift: u32| {
        op.eval([old >> shift & 0xffff, operand >> shift & 0xffff, 0]) << shift
    };
    match atomic {
        Atomic::Combine(Arith::Add(Type::B32)) if transfer.access.count == 1 => add_words(transfer),
        Atomic::Combine(op) => elementwise(transfer, move |old, operand| op.eval([old, operand, 0])),
        Atomic::CombineHalves(op) => elementwise(transfer, move |a, b| half(op, a, b, 0) | half(op, a, b, 16)),
        Atomic::Increment => elementwise(transfer, |old, limit| if old >= limit { 0 } else { old + 1 }),
        Atomic::Decrement => elementwise(transfer, |old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        Atomic::Arrive => elementwise(transfer, ir::mbarrier::arrive),
        Atomic::Exchange | Atomic::CompareExchange => exchange(transfer),
    }
}

/// Histograms and counters are most atomics, so this one knows its sizes at compile time.
fn add_words(transfer: Transfer) -> Step {
    simd_step!(|machine| {
        let (addresses, operands) =
            (transfer.addresses(&machine.registers), machine.registers.words(transfer.values[0]));
        let mut changed = 0;
        for lane in machine.active {
            let spot = transfer.spot(machine, addresses[lane], lane)?.part(0, 4);
            let old = spot.update(|old| old + u64::from(operands[lane]));
            machine.registers.set_lane(transfer.results[0], lane, old);
            changed |= operands[lane];
        }
        let first = machine.active.first();
        machine.note_poll(transfer.site, addresses[first], machine.registers.get(transfer.results[0]).lane(first));
        (machine.effects, machine.stored) = (machine.effects + u64::from(changed != 0), machine.active);
        Ok(())
    })
}

fn elementwise(transfer: Transfer, combine: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Step {
    let bytes = usize::from(transfer.access.element_bytes);
    Box::new(move |machine| {
        let addresses = transfer.addresses(&machine.registers);
        for lane in machine.active {
            let spot = transfer.spot(machine, addresses[lane], lane)?;
            for (position, (&operand, &result)) in transfer.values.iter().zip(&transfer.results).enumerate() {
                let operand = machine.registers.get(operand).lane(lane);
                let stored = std::cell::Cell::new(0);
                let old = spot.part(position * bytes, bytes).update(|old| {
                    stored.set(combine(old, operand));
                    stored.get()
                });
                machine.registers.set_lane(result, lane, old);
                machine.effects += u64::from(stored.get() != old);
                machine.note_poll(transfer.site, addresses[lane], old);
            }
        }
        machine.stored = machine.active;
        Ok(())
    })
}

/// Exchanges all elements at once, if they equal the expected ones or none are given.
fn exchange(transfer: Transfer) -> Step {
    Box::new(move |machine| {
        let addresses = transfer.addresses(&machine.registers);
        let (expected, new) = transfer.values.split_at(transfer.values.len() - transfer.results.len());
        machine.stored = Lanes::NONE;
        for lane in machine.active {
            let spot = transfer.spot(machine, addresses[lane], lane)?;
            let expected = (!expected.is_empty()).then(|| transfer.pack(&machine.registers, expected, lane));
            let new = transfer.pack(&machine.registers, new, lane);
            let old = if transfer.access.bytes() <= 8 {
                let (expected, new) = (expected.map(|payload| element(&payload, 0, 8)), element(&new, 0, 8));
                let old = spot.update(|old| if expected.is_none_or(|expected| expected == old) { new } else { old });
                std::array::from_fn(|byte| old.to_le_bytes().get(byte).copied().unwrap_or(0))
            } else {
                spot.update_wide(|held| {
                    *held = if expected.is_none_or(|expected| expected == *held) { new } else { *held }
                })
            };
            transfer.unpack(&mut machine.registers, &old, lane);
            if expected.is_none_or(|expected| expected == old) {
                machine.stored |= Lanes::only(lane);
                machine.effects += u64::from(old != new);
            }
            machine.note_poll(transfer.site, addresses[lane], element(&old, 0, 8));
        }
        Ok(())
    })
}
