//! Arriving at an `mbarrier`, and testing its phase.

use ir::mbarrier::{self, CountOverflow, MbarrierCounts};
use smallvec::SmallVec;

use super::access::MemoryInstruction;
use crate::FaultKind;
use crate::interpreter::machine::PhaseWait;
use crate::interpreter::spot::element;
use crate::interpreter::step::Step;

/// A GPU takes the arrivals of a warp's lanes as one, so they cannot spill over into the next phase.
pub fn arrive(transfer: MemoryInstruction) -> Step {
    Step::new(move |machine| {
        let addresses = transfer.addresses(&machine.registers);
        // The objects whose phase these lanes have ended, each as the last of them found it.
        let mut ended: SmallVec<[(u64, u64); 2]> = SmallVec::new();
        for lane in machine.active {
            let address = addresses[lane];
            let spot = transfer.spot(machine, address, lane)?;
            let change = machine.registers.get(transfer.values[0]).lane(lane);
            let old = element(&spot.read(), 0, 8);
            let (state, misuse) = match ended.iter().find(|(other, _)| *other == address) {
                Some(&(_, last)) if MbarrierCounts::of(change).pending > 0 => (last, Some(CountOverflow::Arrivals)),
                _ => (old, mbarrier::misuse(old, change)),
            };
            if let Some(misuse) = misuse {
                let kind = FaultKind::Mbarrier { misuse, address: address as u32, counts: MbarrierCounts::of(state) };
                return Err(machine.fault(kind, lane, transfer.site));
            }
            let new = mbarrier::arrive(old, change);
            spot.update(|_| new);
            if MbarrierCounts::of(new).parity != MbarrierCounts::of(old).parity {
                ended.push((address, old));
            }
            machine.registers.set_lane(transfer.results[0], lane, old);
            machine.effects += u64::from(new != old);
        }
        machine.stored = machine.active;
        Ok(())
    })
}

/// A test that succeeds is no poll, so machine code goes on after it. Lanes that fail an `endless` one together fall
/// asleep at the head of their loop.
pub fn test(transfer: MemoryInstruction, is_endless: bool) -> Step {
    Step::new(move |machine| {
        let addresses = transfer.addresses(&machine.registers);
        let lanes = machine.active;
        let first = machine.active.first();
        let parities = machine.registers.get(transfer.values[0]).to_array();
        let is_as_first = |lane: usize| (addresses[lane], parities[lane]) == (addresses[first], parities[first]);
        let are_alike = lanes.into_iter().all(is_as_first);
        for lane in lanes.into_iter().take(if are_alike { 1 } else { usize::MAX }) {
            let state = element(&transfer.spot(machine, addresses[lane], lane)?.read(), 0, 8);
            let parity = parities[lane] as u32;
            let is_over = MbarrierCounts::of(state).parity != parity;
            match are_alike {
                true => machine.registers.set(transfer.results[0], lanes, |_| is_over.into()),
                false => machine.registers.set_lane(transfer.results[0], lane, is_over.into()),
            }
            if !is_over && transfer.may_poll {
                let sleepers = (is_endless && are_alike).then_some(lanes);
                machine
                    .note_failed_wait(transfer.site, PhaseWait { address: addresses[lane] as u32, parity, sleepers });
            }
        }
        Ok(())
    })
}
