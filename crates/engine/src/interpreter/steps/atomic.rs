//! Read-modify-write instructions. Lanes take turns, lowest first.

use std::sync::atomic::{AtomicU32, Ordering};

use ir::{Arith, Atomic, Space, Type};

use super::access::MemoryInstruction;
use super::simd::simd_step;
use crate::atomic::combine;
use crate::interpreter::machine::Machine;
use crate::interpreter::spot::element;
use crate::interpreter::step::Step;
use crate::registers::SlotForm;
use crate::{Lanes, RegionKind, WARP, each_lane};

pub fn atomic(atomic: Atomic, transfer: MemoryInstruction) -> Step {
    match atomic {
        Atomic::Combine(Arith::Add(Type::B32)) if transfer.access.count == 1 => add_words(transfer),
        Atomic::Combine(_) | Atomic::CombineHalves(_) | Atomic::Increment | Atomic::Decrement => {
            elementwise(transfer, move |old, operand| combine(atomic, old, operand))
        }
        Atomic::Arrive => super::mbarrier::arrive(transfer),
        Atomic::Exchange | Atomic::CompareExchange => exchange(transfer),
    }
}

/// Histograms and counters are most atomics, so this one has loops of its own for lanes in one region.
fn add_words(transfer: MemoryInstruction) -> Step {
    let general = elementwise(transfer.clone(), |old, operand| (old + operand) & u64::from(u32::MAX));
    let has_offsets =
        transfer.access.space == Space::Shared && transfer.index.is_none() && transfer.address.form() != SlotForm::B64;
    simd_step!(|machine| {
        let operands = machine.registers.words(transfer.values[0]);
        let active = machine.active;
        let added = match has_offsets {
            true => add_in_shared(machine, &transfer, &operands),
            false => add_in_global(machine, &transfer, &operands),
        };
        let Some((address, found)) = added else { return general.run(machine) };
        machine.registers.set(transfer.results[0], active, |lane| found[lane].into());
        transfer.note_poll(machine, address, found[active.first()].into());
        machine.effects += u64::from(!(active & Lanes::matching(|lane| operands[lane] != 0)).is_empty());
        machine.stored = active;
        Ok(())
    })
}

/// The first lane's address, and what each lane found. None if some lane needs more care, and then nothing is done.
type Added = Option<(u64, [u32; WARP])>;

#[inline(always)]
fn add_in_shared(machine: &mut Machine<'_>, transfer: &MemoryInstruction, operands: &[u32; WARP]) -> Added {
    let region = machine.memory.shared;
    let active = machine.active;
    let bases = machine.registers.words(transfer.address);
    let distance = transfer.access.offset.wrapping_sub(region.start as i32);
    let offsets = each_lane(|lane| bases[lane].wrapping_add_signed(distance));
    let words = region.bytes as u32 / 4;
    // Turned round, a misaligned offset is too large.
    let fit = Lanes::matching(|lane| offsets[lane].rotate_right(2) < words);
    (active - fit).is_empty().then_some(())?;
    let mut found = [0; WARP];
    let add = |lane: usize| {
        // SAFETY: the word is in the region and aligned. Only this CPU thread reaches the block's shared memory.
        let word = unsafe { &mut *region.data.add(offsets[lane] as usize).cast::<u32>() };
        found[lane] = std::mem::replace(word, word.wrapping_add(operands[lane]));
    };
    if active == Lanes::ALL {
        (0..WARP).for_each(add)
    } else {
        active.into_iter().for_each(add)
    }
    Some((offsets[active.first()].into(), found))
}

#[inline(always)]
fn add_in_global(machine: &mut Machine<'_>, transfer: &MemoryInstruction, operands: &[u32; WARP]) -> Added {
    matches!(transfer.access.space, Space::Global | Space::Generic).then_some(())?;
    let addresses = transfer.addresses(&machine.registers);
    let active = machine.active;
    let region = machine.memory.region(transfer.memo, addresses[active.first()]);
    let fit = Lanes::matching(|lane| region.locate(addresses[lane], 4).is_some() & addresses[lane].is_multiple_of(4));
    ((active - fit).is_empty() && region.kind != RegionKind::Constant).then_some(())?;
    let mut found = [0; WARP];
    for lane in active {
        // SAFETY: the word is in the region and aligned.
        let word = unsafe { AtomicU32::from_ptr(region.data.add((addresses[lane] - region.start) as usize).cast()) };
        found[lane] = word.fetch_add(operands[lane], Ordering::AcqRel);
    }
    Some((addresses[active.first()], found))
}

fn elementwise(transfer: MemoryInstruction, combine: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Step {
    let bytes = usize::from(transfer.access.element_bytes);
    Step::new(move |machine| {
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
fn exchange(transfer: MemoryInstruction) -> Step {
    Step::new(move |machine| {
        let addresses = transfer.addresses(&machine.registers);
        let (expected, new) = transfer.values.split_at(transfer.values.len() - transfer.results.len());
        machine.stored = Lanes::NONE;
        for lane in machine.active {
            let spot = transfer.spot(machine, addresses[lane], lane)?;
            let expected = (!expected.is_empty()).then(|| transfer.pack(&machine.registers, expected, lane));
            let new = transfer.pack(&machine.registers, new, lane);
            let old = if transfer.access.bytes() <= 8 {
                let expected = expected.map(|payload| element(&payload, 0, 8));
                let new = element(&new, 0, 8);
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
