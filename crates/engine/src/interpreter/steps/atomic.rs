//! Read-modify-write instructions. Lanes take turns, lowest first.

use std::sync::atomic::{AtomicU32, Ordering};

use ir::{Arith, Atomic, Space, Type};

use super::access::Transfer;
use super::simd::simd_step;
use crate::interpreter::code::Step;
use crate::interpreter::memory::element;
use crate::{Lanes, Region, RegionKind, WARP};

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

/// Histograms and counters are most atomics, so this one has a loop of its own for lanes in one region.
fn add_words(transfer: Transfer) -> Step {
    let general = elementwise(transfer.clone(), |old, operand| (old + operand) & u64::from(u32::MAX));
    simd_step!(|machine| {
        let (addresses, active) = (transfer.addresses(&machine.registers), machine.active);
        let is_shared = transfer.access.space == Space::Shared;
        let region = match transfer.access.space {
            Space::Shared => machine.memory.shared,
            Space::Global | Space::Generic => machine.memory.region(transfer.memo, addresses[active.first()]),
            _ => Region::EMPTY,
        };
        let fit = Lanes::matching(|lane| region.locate(addresses[lane], 4).is_some() & (addresses[lane] % 4 == 0));
        if !(active - fit).is_empty() || region.kind == RegionKind::Constant {
            return general(machine);
        }
        let (operands, mut found) = (machine.registers.words(transfer.values[0]), [0; WARP]);
        let word = |lane: usize| region.data.wrapping_add((addresses[lane] - region.start) as usize).cast::<u32>();
        // SAFETY: the words are in the region and aligned. Only this CPU thread reaches the block's shared memory.
        unsafe {
            let add_alone =
                |lane: usize| found[lane] = word(lane).replace(word(lane).read().wrapping_add(operands[lane]));
            match (is_shared, active) {
                (true, Lanes::ALL) => (0..WARP).for_each(add_alone),
                (true, _) => active.into_iter().for_each(add_alone),
                (false, _) => {
                    for lane in active {
                        found[lane] = AtomicU32::from_ptr(word(lane)).fetch_add(operands[lane], Ordering::AcqRel);
                    }
                }
            }
        }
        machine.registers.set(transfer.results[0], active, |lane| found[lane].into());
        transfer.note_poll(machine, addresses[active.first()], found[active.first()].into());
        machine.effects += u64::from(!(active & Lanes::matching(|lane| operands[lane] != 0)).is_empty());
        machine.stored = active;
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
                transfer.note_poll(machine, addresses[lane], old);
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
            transfer.note_poll(machine, addresses[lane], element(&old, 0, 8));
        }
        Ok(())
    })
}
