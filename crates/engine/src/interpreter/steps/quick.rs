//! Loads and stores in the common shapes: all lanes inside one region, at one address, at adjacent ones, or in groups
//! that are either. Whatever does not fit is done again, lane by lane.

use ir::{MemoryOrder, Space};

use super::access::MemoryInstruction;
use super::addressing::{Addressing, AdjacentKeys, GROUP, IndexedAddress, Offsets, Pointers, all_equal, groups_repeat};
use super::mover::{MemoryElement, Mover, move_rows};
use super::simd::{prefetch, simd_step};
use crate::interpreter::machine::Machine;
use crate::interpreter::step::Step;
use crate::registers::{Lane, Slot, SlotForm};
use crate::{AccessKind, Lanes, Region, RegionKind, WARP, each_lane};

/// The most elements that a lane moves.
const VECTOR: usize = 8;

pub fn transfer(transfer: MemoryInstruction) -> Step {
    // One aligned element is indivisible anyway, and without an order of its own it needs no more.
    let access = transfer.access;
    let site = transfer.site;
    if !transfer.may_race() {
        return by_element(transfer);
    } else if access.count > 1 || !matches!(access.order, MemoryOrder::Plain | MemoryOrder::Volatile) {
        return lane_by_lane(transfer);
    }
    let Some(&result) = transfer.results.first().filter(|_| transfer.may_poll) else { return by_element(transfer) };
    let address = transfer.index.unwrap_or(transfer.address);
    let load = by_element(transfer);
    Step::new(move |machine| {
        load.run(machine)?;
        for lane in [machine.active.first(), machine.active.last()] {
            machine.note_poll(
                site,
                machine.registers.get(address).lane(lane),
                machine.registers.get(result).lane(lane),
            );
        }
        Ok(())
    })
}

fn by_element(transfer: MemoryInstruction) -> Step {
    let access = transfer.access;
    let is_store = transfer.kind == AccessKind::Store;
    macro_rules! of {
        ($element:ty, $most:expr) => {
            if is_store {
                by_address::<$element, $most, true>(transfer)
            } else {
                by_address::<$element, $most, false>(transfer)
            }
        };
    }
    match (access.element_bytes, access.count) {
        (1, 1) => of!(u8, 1),
        (2, 1) => of!(u16, 1),
        (4, 1) => of!(u32, 1),
        (8, 1) => of!(u64, 1),
        (1, _) => of!(u8, VECTOR),
        (4, _) => of!(u32, VECTOR),
        (8, _) => of!(u64, VECTOR),
        _ => lane_by_lane(transfer),
    }
}

fn lane_by_lane(transfer: MemoryInstruction) -> Step {
    Step::new(move |machine| transfer.run_lane_by_lane(machine))
}

/// A lane moves `MOST` elements at most, so 1 promises a single one.
fn by_address<E: MemoryElement, const MOST: usize, const STORE: bool>(transfer: MemoryInstruction) -> Step {
    let MemoryInstruction { access, address, index, .. } = transfer;
    let given = if STORE { &transfer.values } else { &transfer.results };
    let slots = std::array::from_fn(|position| given[position.min(given.len() - 1)]);
    let quick = Quick::<MOST, STORE> { slots, count: given.len(), space: access.space, memo: transfer.memo };
    macro_rules! attempt {
        (|$machine:ident| $attempt:expr) => {
            simd_step!(|$machine| $attempt.map_or_else(|| transfer.run_lane_by_lane($machine), Ok))
        };
    }
    macro_rules! at_many {
        ($kind:ty, $addressing:expr) => {{
            let ramps = AdjacentKeys::new(<$kind>::key_step(access.bytes()));
            attempt!(|machine| quick.at_many::<E, $kind>(machine, $addressing, &ramps))
        }};
    }
    let offset = access.offset;
    let has_window = access.space.window().is_some();
    match (address.form(), index.zip(access.stride)) {
        (SlotForm::Uniform, None) => attempt!(|machine| {
            let width = if has_window { u32::MAX.into() } else { u64::MAX };
            quick.at_one_address::<E>(
                machine,
                machine.registers.scalar(address).wrapping_add_signed(offset.into()) & width,
            )
        }),
        (SlotForm::B32, None) if access.space == Space::Shared => at_many!(Offsets, Offsets(address, offset)),
        (SlotForm::B64, None) if !has_window => at_many!(Pointers, Pointers(address, offset)),
        (SlotForm::Uniform, Some((index, stride))) if !index.is_uniform() && !has_window => {
            at_many!(IndexedAddress, IndexedAddress { base: address, offset, index, stride })
        }
        _ => lane_by_lane(transfer),
    }
}

/// Its methods give none if some lane needs more care. What they did until then is harmless to repeat.
struct Quick<const MOST: usize, const STORE: bool> {
    slots: [Slot; MOST],
    count: usize,
    space: Space,
    memo: usize,
}

impl<const MOST: usize, const STORE: bool> Quick<MOST, STORE> {
    #[inline(always)]
    fn slots(&self) -> &[Slot] {
        &self.slots[..if MOST == 1 { 1 } else { self.count.min(MOST) }]
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn takes_quads(&self, active: Lanes) -> bool {
        let are_four_words =
            matches!(self.slots(), slots @ [_, _, _, _] if slots.iter().all(|it| it.form() == SlotForm::B32));
        are_four_words && active == Lanes::ALL && crate::interpreter::collective::avx2::is_available()
    }

    #[inline(always)]
    fn space_of(&self, address: u64) -> Space {
        if self.space == Space::Generic { Space::of_window(address).unwrap_or(Space::Global) } else { self.space }
    }

    /// The shared, global or constant memory that holds `address`.
    #[inline(always)]
    fn region(&self, machine: &mut Machine<'_>, address: u64) -> Option<Region> {
        match self.space_of(address) {
            Space::Shared => {
                let own = machine.memory.shared;
                Some(Region { start: address >> 32 << 32 | own.start, ..own })
            }
            Space::Local | Space::Parameter => None,
            _ => {
                machine.effects += u64::from(STORE);
                Some(machine.memory.region(self.memo, address))
                    .filter(|found| !STORE || found.kind != RegionKind::Constant)
            }
        }
    }

    #[inline(always)]
    fn at_one_address<E: MemoryElement>(&self, machine: &mut Machine<'_>, address: u64) -> Option<()> {
        let bytes = (self.slots().len() * size_of::<E>()) as u64;
        let active = machine.active;
        if self.space_of(address) == Space::Local {
            let rows = machine.memory.local_rows(address as u32, bytes as u32)?;
            // SAFETY: `local_rows` has found the whole access inside the frames.
            unsafe { move_rows::<E, STORE>(machine, self.slots(), rows, address as usize % 4) };
            return Some(());
        }
        let data =
            self.region(machine, address)?.locate(address, bytes).filter(|_| address & (bytes - 1) == 0)?.cast::<E>();
        for (position, &slot) in self.slots().iter().enumerate() {
            // SAFETY: all elements at this address were located.
            unsafe {
                if STORE {
                    *data.add(position) = E::narrow(Lane::from_bits(machine.registers.get(slot).lane(active.last())));
                } else {
                    let value = (*data.add(position)).widen().to_bits();
                    machine.registers.set(slot, active, |_| value);
                }
            }
        }
        Some(())
    }

    #[inline(never)]
    fn at_one_generic_address<E: MemoryElement>(&self, machine: &mut Machine<'_>, address: u64) -> Option<()> {
        self.at_one_address::<E>(machine, address)
    }

    #[inline(always)]
    fn at_many<E: MemoryElement, A: Addressing>(
        &self,
        machine: &mut Machine<'_>,
        addressing: A,
        ramps: &AdjacentKeys<A::Key>,
    ) -> Option<()> {
        let count = self.slots().len();
        let active = machine.active;
        let bytes = (count * size_of::<E>()) as u64;
        let first = active.first();
        let last = active.last();
        // SAFETY: the addressing was chosen by this slot's form, and no result of an access shares a slot with it.
        let keys = unsafe { &*machine.registers.at(addressing.keys()).cast::<[A::Key; WARP]>() };
        let address_of = addressing.open(&machine.registers);
        let address = |lane: usize| address_of(keys[lane % WARP]);
        if !A::IS_SHARED && self.space_of(address(first)) == Space::Local {
            let is_uniform = all_equal::<A::Key>(|lane| keys[lane].to_bits(), keys[first].to_bits(), active);
            return is_uniform.then(|| self.at_one_generic_address::<E>(machine, address(first)))?;
        }

        let region = if A::IS_SHARED { machine.memory.shared } else { self.region(machine, address(first))? };
        let locate = |lane: usize, lanes: usize| {
            region
                .locate(address(lane), bytes * lanes as u64)
                .filter(|_| address(lane) & (bytes - 1) == 0)
                .map(<*mut u8>::cast::<E>)
        };
        // Keys can run on where their addresses wrap or have another stride, so the ends are compared too.
        let ends_fit = |from: usize, to: usize| address(to).wrapping_sub(address(from)) == (to - from) as u64 * bytes;
        #[cfg(target_arch = "x86_64")]
        if MOST > 1 && size_of::<E>() == 4 && self.takes_quads(active) {
            let offsets = offsets_in(region, bytes, active, address)?;
            let registers = std::array::from_fn(|position| machine.registers.at(self.slots()[position]).cast());
            // SAFETY: the items were just located, the registers are varying words, and the CPU has the features.
            unsafe {
                if STORE {
                    super::quads::store(region.data, &offsets, registers);
                } else {
                    super::quads::load(region.data, &offsets, registers);
                }
            }
            return Some(());
        }
        let mover = Mover::<E, MOST, STORE>::new(&machine.registers, self.slots());
        // SAFETY: every move is of items that were just located.
        unsafe {
            if ends_fit(first, last) && ramps.is_one_run(keys, active) {
                let origin = locate(first, last - first + 1)?.wrapping_sub(first * count);
                if !A::IS_SHARED {
                    // The next warp, or the next block, mostly goes on where this one stops. By then this warp has been
                    // to too many other places for the CPU to see that.
                    let next = origin.wrapping_add(WARP * count);
                    [0, 64].into_iter().for_each(|line| prefetch(next.wrapping_byte_add(line)));
                }
                mover.run(active, origin);
            } else if active == Lanes::ALL && ends_fit(0, GROUP - 1) && ramps.groups_are_runs(keys) {
                for head in [0, GROUP, 2 * GROUP, 3 * GROUP] {
                    mover.adjacent::<GROUP>(head, locate(head, GROUP).filter(|_| ends_fit(head, head + GROUP - 1))?);
                }
            } else if !STORE && active == Lanes::ALL && address(0) == address(1) && groups_repeat(keys) {
                for head in [0, GROUP, 2 * GROUP, 3 * GROUP] {
                    mover.spread(head, locate(head, 1)?);
                }
            } else if !STORE && MOST == 1 && active.len() > GROUP as u32 {
                // Without a branch for each lane, many more of their cache misses overlap.
                let offsets = offsets_in(region, bytes, active, address)?;
                let values =
                    each_lane(|lane| region.data.add(offsets[lane] as usize).cast::<E>().read_volatile().widen());
                E::Held::store(machine.registers.at(self.slots[0]), machine.only, |lane| values[lane]);
            } else {
                for lane in active {
                    mover.adjacent::<1>(lane, locate(lane, 1)?);
                }
            }
        }
        Some(())
    }
}

/// Where each lane's item lies in the region, if all lie inside and are aligned. Lanes that are not active get 0.
#[inline(always)]
fn offsets_in(region: Region, bytes: u64, active: Lanes, address: impl Fn(usize) -> u64) -> Option<[u64; WARP]> {
    let chosen = active.words();
    let limit = region.bytes.saturating_sub(bytes - 1);
    let offsets = each_lane(|lane| address(lane).wrapping_sub(region.start) & chosen[lane] as i32 as u64);
    let strays =
        |lane: usize| u64::from(offsets[lane] >= limit) | offsets[lane].wrapping_add(region.start) & (bytes - 1);
    all_equal::<u64>(strays, 0, Lanes::ALL).then_some(offsets)
}
