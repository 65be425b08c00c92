//! Steps that write the records of a [trace](crate::trace).

use ir::{Collective, Space};

use super::access::MemoryInstruction;
use super::addressing::{Addressing, GROUP, IndexedAddress, Offsets, Pointers, all_equal};
use super::simd::simd_step;
use crate::interpreter::machine::Machine;
use crate::interpreter::step::Step;
use crate::registers::{Lane, Slot, SlotForm};
use crate::{AccessKind, LaneRows, Lanes, PointId, WARP, each_lane};

const GROUPS: usize = WARP / GROUP;

/// Writes an access's record, and keeps the originals of what a store overwrites.
#[derive(Clone, Copy)]
struct AccessRecorder {
    point: PointId,
    stored_bytes: Option<u32>,
}

pub fn access(point: PointId, transfer: MemoryInstruction, access: Step) -> Step {
    let MemoryInstruction { kind, access: ir::MemoryAccess { space, offset, stride, .. }, address, index, .. } =
        transfer;
    let has_window = space.window().is_some();
    let stored_bytes = (kind == AccessKind::Store && !has_window).then(|| transfer.access.bytes());
    let recorder = AccessRecorder { point, stored_bytes };
    macro_rules! by_keys {
        ($addressing:expr) => {
            simd_step!(|machine| {
                recorder.record_keys(machine, $addressing);
                access.run(machine)
            })
        };
    }
    match (address.form(), index.zip(stride)) {
        (SlotForm::Uniform, None) => Step::new(move |machine| {
            let width = if has_window { u32::MAX.into() } else { u64::MAX };
            let address = machine.registers.scalar(address).wrapping_add_signed(offset.into()) & width;
            recorder.record(machine, LaneRows::uniform(&address));
            access.run(machine)
        }),
        (SlotForm::B32, None) if matches!(space, Space::Shared | Space::Local) => by_keys!(Offsets(address, offset)),
        (SlotForm::B64, None) if !has_window => by_keys!(Pointers(address, offset)),
        (SlotForm::Uniform, Some((index, stride))) if !index.is_uniform() && !has_window => {
            by_keys!(IndexedAddress { base: address, offset, index, stride })
        }
        _ => simd_step!(|machine| {
            let addresses = transfer.addresses(&machine.registers);
            recorder.record(machine, LaneRows::of(&addresses, machine.active, &mut 0));
            access.run(machine)
        }),
    }
}

impl AccessRecorder {
    #[inline(always)]
    fn record(self, machine: &mut Machine<'_>, addresses: LaneRows<'_>) {
        machine.record(self.point, addresses);
        if let (Some(bytes), Some(journal)) = (self.stored_bytes, &mut machine.journal) {
            journal.keep(addresses, machine.active, bytes);
        }
    }

    /// By the longest rows that the lanes lie in.
    #[inline(always)]
    fn record_keys<A: Addressing>(self, machine: &mut Machine<'_>, addressing: A) {
        let active = machine.active;
        // SAFETY: the addressing was chosen by this slot's form.
        let keys = unsafe { &*machine.registers.at(addressing.keys()).cast::<[A::Key; WARP]>() };
        let address_of = addressing.open(&machine.registers);
        let address = |lane: usize| address_of(keys[lane % WARP]);

        let has_neighbour = Lanes(active.0 & active.0 >> 1 & 0x7f7f_7f7f);
        let pair = if has_neighbour.is_empty() { [0, 0] } else { [has_neighbour.first(), has_neighbour.first() + 1] };
        let slope = keys[pair[1] % WARP].to_bits().wrapping_sub(keys[pair[0] % WARP].to_bits()) as i32;
        let spacing = i64::from(address(pair[1]).wrapping_sub(address(pair[0])) as i32);
        // What the first lane's key and address would be, if the row reached back to it.
        let first_keys = each_lane(|lane| {
            A::Key::from_bits(keys[lane].to_bits().wrapping_sub(slope.wrapping_mul(lane as i32) as u64))
        });
        let origin = |lane: usize| address(lane).wrapping_add_signed(-(lane as i64) * spacing);

        if slope.unsigned_abs() < 1 << 24 {
            if let Some(heads) = heads::<1, _>(&first_keys, active, spacing, origin) {
                return self.record(machine, LaneRows { heads: &heads, spacing });
            }
            if let Some(heads) = heads::<2, _>(&first_keys, active, spacing, origin) {
                return self.record(machine, LaneRows { heads: &heads, spacing });
            }
            if let Some(heads) = heads::<GROUPS, _>(&first_keys, active, spacing, origin) {
                return self.record(machine, LaneRows { heads: &heads, spacing });
            }
        }
        self.record(machine, LaneRows { heads: &each_lane(address), spacing: 0 });
    }
}

/// Of so many rows, if the active lanes lie in them.
#[inline(always)]
fn heads<const ROWS: usize, K: Lane>(
    first_keys: &[K; WARP],
    active: Lanes,
    spacing: i64,
    origin: impl Fn(usize) -> u64,
) -> Option<[u64; ROWS]> {
    let width = WARP / ROWS;
    let mut heads = [0; ROWS];
    for (row, head) in heads.iter_mut().enumerate() {
        let lanes = active & Lanes(Lanes::lowest(width as u32).0 << (row * width));
        if !lanes.is_empty() {
            let have_one_key =
                all_equal::<K>(|lane| first_keys[lane].to_bits(), first_keys[lanes.first()].to_bits(), lanes);
            // Keys can run on where their addresses wrap, so the ends are compared too.
            if !have_one_key || origin(lanes.first()) != origin(lanes.last()) {
                return None;
            }
            *head = origin(lanes.first()).wrapping_add_signed((row * width) as i64 * spacing);
        }
    }
    Some(heads)
}

/// For a point that has no values.
pub fn passage(point: PointId) -> Step {
    Step::new(move |machine| {
        machine.record(point, LaneRows::NONE);
        Ok(())
    })
}

pub fn branch(point: PointId, condition: Slot) -> Step {
    Step::new(move |machine| {
        let taken = machine.registers.mask(condition) & machine.active;
        machine.record(point, LaneRows::uniform(&taken.0.into()));
        Ok(())
    })
}

pub fn collective(point: PointId, collective: Collective, members: Slot) -> Step {
    Step::new(move |machine| {
        let masks = machine.registers.get(members).to_array().map(|mask| u64::from(mask as u32));
        let is_whole = machine.active == Lanes::ALL && masks.iter().all(|&mask| mask == u64::from(Lanes::ALL.0));
        if !is_whole || collective == Collective::Sync {
            machine.record(point, LaneRows::of(&masks, machine.active, &mut 0));
        }
        Ok(())
    })
}
