//! Loads and stores, lane by lane: right for every case, and the judge of every fault.

use ir::cluster::rank_of;
use ir::{MemoryAccess, MemoryOrder, SiteId, Space};
use smallvec::SmallVec;

use super::Decoded;
use crate::interpreter::machine::Machine;
use crate::interpreter::spot::{CheckedAccess, Payload, element, set_element};
use crate::interpreter::step::StepResult;
use crate::registers::{Registers, Slot};
use crate::{AccessKind, BadAccess, Fault, FaultKind, RemoteFault, WARP};

/// A memory instruction with its slots.
#[derive(Clone)]
pub struct MemoryInstruction {
    pub kind: AccessKind,
    pub access: MemoryAccess,
    pub address: Slot,
    /// Present if the access has a stride.
    pub index: Option<Slot>,
    pub values: SmallVec<[Slot; 2]>,
    pub results: SmallVec<[Slot; 2]>,
    pub site: SiteId,
    /// Where the access remembers its region.
    pub memo: usize,
    pub may_poll: bool,
}

impl MemoryInstruction {
    pub fn new(kind: AccessKind, access: MemoryAccess, decoded: Decoded<'_>) -> MemoryInstruction {
        let (address, values) = decoded.operands.split_at(access.address_operands());
        let index = address.get(1).copied();
        let values = values.into();
        let results = decoded.results.into();
        let Decoded { site, memo, may_poll, .. } = decoded;
        MemoryInstruction { kind, access, address: address[0], index, values, results, site, memo, may_poll }
    }

    #[inline]
    pub fn note_poll(&self, machine: &mut Machine<'_>, address: u64, value: u64) {
        if self.may_poll {
            machine.note_poll(self.site, address, value);
        }
    }

    #[inline]
    pub fn has_uniform_address(&self) -> bool {
        self.address.is_uniform() && self.index.is_none_or(Slot::is_uniform)
    }

    /// Whether other threads may be meant to write meanwhile. Libraries poll with `.cg` loads too, but not with copies.
    #[inline]
    pub fn may_race(&self) -> bool {
        self.access.order.is_strong() || (self.access.bypasses_l1 && self.access.order != MemoryOrder::Async)
    }

    #[inline(always)]
    pub fn addresses(&self, registers: &Registers) -> [u64; WARP] {
        let mut addresses = registers.get(self.address).to_array();
        if let (Some(index), Some(stride)) = (self.index, self.access.stride) {
            for (address, index) in addresses.iter_mut().zip(registers.words(index)) {
                *address = address.wrapping_add(stride.distance(index));
            }
        }
        let width = if self.access.space.window().is_some() { u32::MAX.into() } else { u64::MAX };
        for address in &mut addresses {
            *address = address.wrapping_add_signed(self.access.offset.into()) & width;
        }
        addresses
    }

    #[inline(always)]
    pub fn spot(&self, machine: &mut Machine<'_>, address: u64, lane: usize) -> Result<CheckedAccess, Box<Fault>> {
        let access = BadAccess { kind: self.kind, space: self.access.space, address, bytes: self.access.bytes() };
        let spot = machine.memory.spot(access, lane, self.memo).map_err(|kind| machine.fault(kind, lane, self.site))?;
        if self.access.stays_in_block && spot.space == Space::Shared && rank_of(address as u32) != machine.rank {
            let access = BadAccess { space: Space::Shared, address: address & u64::from(u32::MAX), ..access };
            return Err(machine.fault(FaultKind::Remote(RemoteFault::OutOfReach, access), lane, self.site));
        }
        Ok(spot)
    }

    #[inline(always)]
    pub fn pack(&self, registers: &Registers, slots: &[Slot], lane: usize) -> Payload {
        let mut payload = Payload::default();
        for (index, &slot) in slots.iter().enumerate() {
            set_element(&mut payload, index, self.access.element_bytes.into(), registers.get(slot).lane(lane));
        }
        payload
    }

    #[inline(always)]
    pub fn unpack(&self, registers: &mut Registers, payload: &Payload, lane: usize) {
        for (index, &slot) in self.results.iter().enumerate() {
            registers.set_lane(slot, lane, element(payload, index, self.access.element_bytes.into()));
        }
    }

    #[inline(never)]
    pub fn run_lane_by_lane(&self, machine: &mut Machine<'_>) -> StepResult {
        let addresses = self.addresses(&machine.registers);
        let reads_once = self.results.iter().all(|slot| slot.is_uniform()) && self.kind == AccessKind::Load;
        for lane in machine.active.into_iter().take(if reads_once { 1 } else { WARP }) {
            let spot = self.spot(machine, addresses[lane], lane)?;
            if self.kind == AccessKind::Store {
                spot.write(&self.pack(&machine.registers, &self.values, lane));
                machine.effects += u64::from(spot.is_global());
            } else {
                let payload = spot.read();
                self.unpack(&mut machine.registers, &payload, lane);
                if self.may_race() && spot.space != Space::Local {
                    self.note_poll(machine, addresses[lane], element(&payload, 0, 8));
                }
            }
        }
        Ok(())
    }
}
