//! Loads and stores in the common shapes: all lanes inside one region, in groups of eight whose addresses are
//! adjacent or equal. Whatever does not fit is done again, lane by lane.

use ir::{Order, Space, Stride};

use super::access::Transfer;
use super::simd::simd_step;
use crate::interpreter::code::Step;
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::LocalRow;
use crate::interpreter::registers::{Form, Lane, Registers, Slot};
use crate::{AccessKind, Lanes, Region, RegionKind, WARP};

/// Rows of a block are at least this wide in most kernels.
const GROUP: usize = 8;

pub fn transfer(transfer: Transfer) -> Step {
    let Transfer { access, address, index, .. } = transfer;
    // One volatile element is indivisible anyway, and only a load of it can be a poll.
    let is_simple_store = transfer.kind == AccessKind::Store && access.order == Order::Volatile && access.count == 1;
    if transfer.may_race() && !is_simple_store || access.space == Space::Parameter {
        return Box::new(move |machine| transfer.run_lane_by_lane(machine));
    }
    let offset = access.offset;
    match (address.form, index.zip(access.stride)) {
        (Form::Uniform, None) => by_element(transfer, Same { address, offset }),
        (Form::B32, None) if access.space == Space::Shared => by_element(transfer, Offsets { address, offset }),
        (Form::B64, None) if access.space.window().is_none() => by_element(transfer, Pointers { address, offset }),
        (Form::Uniform, Some((index, stride))) if !index.is_uniform() && access.space.window().is_none() => {
            let adjacent = access.bytes().checked_div(stride.bytes).unwrap_or(0);
            by_element(transfer, Indexed { base: Same { address, offset }, index, stride, adjacent })
        }
        _ => Box::new(move |machine| transfer.run_lane_by_lane(machine)),
    }
}

fn by_element<A: Addressing>(transfer: Transfer, addressing: A) -> Step {
    match (transfer.access.element_bytes, transfer.access.count) {
        (1, _) => by_kind::<A, u8, false>(transfer, addressing),
        (2, _) => by_kind::<A, u16, false>(transfer, addressing),
        (4, 1) => by_kind::<A, u32, true>(transfer, addressing),
        (4, _) => by_kind::<A, u32, false>(transfer, addressing),
        (_, 1) => by_kind::<A, u64, true>(transfer, addressing),
        _ => by_kind::<A, u64, false>(transfer, addressing),
    }
}

/// `SINGLE` promises one element per lane.
fn by_kind<A: Addressing, E: Element, const SINGLE: bool>(transfer: Transfer, addressing: A) -> Step {
    macro_rules! step {
        ($store:literal) => {
            simd_step!(|machine| match attempt::<A, E, SINGLE, $store>(machine, &transfer, addressing) {
                Some(()) => Ok(()),
                None => transfer.run_lane_by_lane(machine),
            })
        };
    }
    if transfer.kind == AccessKind::Store { step!(true) } else { step!(false) }
}

/// A way to form the lanes' addresses.
trait Addressing: Copy + Send + Sync + 'static {
    const IS_UNIFORM: bool = false;

    fn address(self, registers: &Registers, lane: usize) -> u64;

    /// Whether the group from `first` on looks like adjacent items of `bytes`, or with 0 like one address.
    /// An index that wraps in between can deceive it.
    fn steps_by(self, registers: &Registers, first: usize, bytes: u32) -> bool;
}

#[derive(Clone, Copy)]
struct Same {
    address: Slot,
    offset: i32,
}

#[derive(Clone, Copy)]
struct Offsets {
    address: Slot,
    offset: i32,
}

#[derive(Clone, Copy)]
struct Pointers {
    address: Slot,
    offset: i32,
}

#[derive(Clone, Copy)]
struct Indexed {
    base: Same,
    index: Slot,
    stride: Stride,
    /// The difference between the indices of adjacent items.
    adjacent: u32,
}

#[inline(always)]
fn lane_of<T: Lane>(registers: &Registers, slot: Slot, lane: usize) -> T {
    debug_assert_eq!(slot.form, T::FORM);
    // SAFETY: `transfer` chose the addressing by the slot's form.
    unsafe { T::load(registers.at(slot), lane % WARP) }
}

macro_rules! progresses {
    ($ty:ty, $registers:expr, $slot:expr, $first:expr, $step:expr) => {{
        let (head, mut difference) = (lane_of::<$ty>($registers, $slot, $first), 0);
        for position in 0..GROUP {
            let expected = head.wrapping_add(position as $ty * $step as $ty);
            difference |= lane_of::<$ty>($registers, $slot, $first + position) ^ expected;
        }
        difference == 0
    }};
}

impl Addressing for Same {
    const IS_UNIFORM: bool = true;

    #[inline(always)]
    fn address(self, registers: &Registers, _: usize) -> u64 {
        registers.scalar(self.address).wrapping_add_signed(self.offset.into())
    }

    #[inline(always)]
    fn steps_by(self, _: &Registers, _: usize, bytes: u32) -> bool {
        bytes == 0
    }
}

impl Addressing for Offsets {
    #[inline(always)]
    fn address(self, registers: &Registers, lane: usize) -> u64 {
        lane_of::<u32>(registers, self.address, lane).wrapping_add_signed(self.offset).into()
    }

    #[inline(always)]
    fn steps_by(self, registers: &Registers, first: usize, bytes: u32) -> bool {
        progresses!(u32, registers, self.address, first, bytes)
    }
}

impl Addressing for Pointers {
    #[inline(always)]
    fn address(self, registers: &Registers, lane: usize) -> u64 {
        lane_of::<u64>(registers, self.address, lane).wrapping_add_signed(self.offset.into())
    }

    #[inline(always)]
    fn steps_by(self, registers: &Registers, first: usize, bytes: u32) -> bool {
        progresses!(u64, registers, self.address, first, bytes)
    }
}

impl Addressing for Indexed {
    #[inline(always)]
    fn address(self, registers: &Registers, lane: usize) -> u64 {
        self.base.address(registers, lane).wrapping_add(self.stride.distance(lane_of(registers, self.index, lane)))
    }

    #[inline(always)]
    fn steps_by(self, registers: &Registers, first: usize, bytes: u32) -> bool {
        progresses!(u32, registers, self.index, first, if bytes == 0 { 0 } else { self.adjacent })
    }
}

/// An element in memory, and the lane type that holds it.
trait Element: Copy + Default + 'static {
    type Held: Lane;

    fn widen(self) -> Self::Held;

    fn narrow(held: Self::Held) -> Self;
}

macro_rules! elements {
    ($($element:ty: $held:ty),*) => {$(
        impl Element for $element {
            type Held = $held;

            #[inline(always)]
            fn widen(self) -> $held {
                self as $held
            }

            #[inline(always)]
            fn narrow(held: $held) -> $element {
                held as $element
            }
        }
    )*};
}

elements!(u8: u32, u16: u32, u32: u32, u64: u64);

/// Gives none if some lane needs more care. What it did until then is harmless to repeat.
#[inline(always)]
fn attempt<A: Addressing, E: Element, const SINGLE: bool, const STORE: bool>(
    machine: &mut Machine<'_>,
    transfer: &Transfer,
    addressing: A,
) -> Option<()> {
    let slots = if STORE { &transfer.values[..] } else { &transfer.results[..] };
    let slots = if SINGLE { slots.get(..1)? } else { slots };
    let (bytes, active) = ((slots.len() * size_of::<E>()) as u32, machine.active);
    let mut first = addressing.address(&machine.registers, active.first());

    let declared = transfer.access.space;
    let space = if declared == Space::Generic { Space::of_window(first).unwrap_or(Space::Global) } else { declared };
    let region = match space {
        Space::Shared if declared == Space::Generic => Region { start: first >> 32 << 32, ..machine.memory.shared },
        Space::Shared => {
            first &= u64::from(u32::MAX);
            machine.memory.shared
        }
        Space::Local => {
            let is_shared_by_all = |lane| addressing.address(&machine.registers, lane) == first;
            let is_uniform = A::IS_UNIFORM || (active - Lanes::matching(is_shared_by_all)).is_empty();
            let rows = machine.memory.local_rows(first as u32, bytes).filter(|_| is_uniform)?;
            move_rows::<E, STORE>(machine, slots, rows, first as usize % 4);
            return Some(());
        }
        Space::Parameter => return None,
        _ => {
            machine.effects += u64::from(STORE);
            Some(machine.memory.region(transfer.memo(), first)).filter(|r| !STORE || r.kind != RegionKind::Constant)?
        }
    };
    let locate = |address: u64, lanes: usize| {
        let data = region.locate(address, u64::from(bytes) * lanes as u64)?;
        (address & u64::from(bytes - 1) == 0).then_some(data.cast::<E>())
    };

    let registers = &mut machine.registers;
    if A::IS_UNIFORM {
        let (data, last) = (locate(first, 1)?, WARP - 1 - active.0.leading_zeros() as usize);
        for (position, &slot) in slots.iter().enumerate() {
            // SAFETY: all elements at this address were located.
            unsafe {
                if STORE {
                    *data.add(position) = E::narrow(Lane::from_bits(registers.get(slot).lane(last)));
                } else {
                    let value = (*data.add(position)).widen().to_bits();
                    registers.set(slot, active, |_| value);
                }
            }
        }
        return Some(());
    }

    for group in (0..WARP).step_by(GROUP) {
        let lanes = active & Lanes(0xff << group);
        if lanes == Lanes(0xff << group) {
            let head = addressing.address(registers, group);
            if addressing.steps_by(registers, group, bytes)
                && addressing.address(registers, group + GROUP - 1).wrapping_sub(head) == u64::from(bytes) * 7
            {
                // SAFETY: all elements of the group's lanes were located.
                unsafe { move_lanes::<E, STORE, GROUP>(registers, slots, group, locate(head, GROUP)?, slots.len()) };
                continue;
            }
            if !STORE && addressing.steps_by(registers, group, 0) {
                // SAFETY: all elements at this address were located.
                unsafe { move_lanes::<E, STORE, GROUP>(registers, slots, group, locate(head, 1)?, 0) };
                continue;
            }
        }
        for lane in lanes {
            let data = locate(addressing.address(registers, lane), 1)?;
            // SAFETY: all elements at this address were located.
            unsafe { move_lanes::<E, STORE, 1>(registers, slots, lane, data, 0) };
        }
    }
    Some(())
}

/// Moves `LANES` lanes from `first` on, whose items lie `spacing` elements apart. A load's slots are varying, since
/// its address is.
///
/// # Safety
/// Those items must be in bounds and aligned, and the lanes in the warp.
#[inline(always)]
unsafe fn move_lanes<E: Element, const STORE: bool, const LANES: usize>(
    registers: &mut Registers,
    slots: &[Slot],
    first: usize,
    data: *mut E,
    spacing: usize,
) {
    for (position, &slot) in slots.iter().enumerate() {
        let held = registers.at(slot).cast::<E::Held>().wrapping_add(first).cast::<[E::Held; LANES]>();
        let element = |lane: usize| data.wrapping_add(lane * spacing + position);
        // SAFETY: as the caller promises; a varying slot has the form that holds `E`.
        unsafe {
            if STORE {
                let values = if slot.is_uniform() { [Lane::from_bits(registers.scalar(slot)); LANES] } else { *held };
                (0..LANES).for_each(|lane| *element(lane) = E::narrow(values[lane]));
            } else {
                *held = std::array::from_fn(|lane| (*element(lane)).widen());
            }
        }
    }
}

/// An access to the same address in every thread's local memory, which starts `skip` bytes into `rows`.
#[inline(always)]
fn move_rows<E: Element, const STORE: bool>(
    machine: &mut Machine<'_>,
    slots: &[Slot],
    rows: *mut LocalRow,
    skip: usize,
) {
    let (bytes, active) = (size_of::<E>(), machine.active);
    let field = u32::MAX >> (32 - 8 * bytes.min(4));
    for (position, &slot) in slots.iter().enumerate() {
        let start = skip + position * bytes;
        let (low, shift) = (rows.wrapping_add(start / 4), start % 4 * 8);
        // SAFETY: `local_rows` found the whole access inside the frames.
        unsafe {
            if !STORE {
                let high = |lane| if bytes == 8 { u64::from((*low.add(1))[lane]) << 32 } else { 0 };
                machine.registers.set(slot, active, |lane| u64::from((*low)[lane] >> shift & field) | high(lane));
            } else if bytes == 8 {
                let values = machine.registers.get(slot).to_array();
                u32::store(low.cast(), Some(active), |lane| values[lane] as u32);
                u32::store(low.add(1).cast(), Some(active), |lane| (values[lane] >> 32) as u32);
            } else {
                let (old, values) = (*low, machine.registers.words(slot));
                let merged = |lane: usize| old[lane] & !(field << shift) | (values[lane] & field) << shift;
                u32::store(low.cast(), Some(active), merged);
            }
        }
    }
}
