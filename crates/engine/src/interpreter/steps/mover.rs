//! Moves lanes between registers and memory that has been checked already.

use super::addressing::GROUP;
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::LocalRow;
use crate::registers::{Lane, Registers, Slot};
use crate::{Lanes, WARP};

/// An element in memory, and the lane type that holds it.
pub trait MemoryElement: Copy + Default + 'static {
    type Held: Lane;

    fn widen(self) -> Self::Held;

    fn narrow(held: Self::Held) -> Self;
}

macro_rules! elements {
    ($($element:ty: $held:ty),*) => {$(
        impl MemoryElement for $element {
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

/// The registers of one access. Those of a load are varying, since its address is.
pub struct Mover<E: MemoryElement, const MOST: usize, const STORE: bool> {
    /// Each with the distance between its lanes: 0 if it is uniform, else 1.
    registers: [(*mut E::Held, usize); MOST],
    count: usize,
}

impl<E: MemoryElement, const MOST: usize, const STORE: bool> Mover<E, MOST, STORE> {
    #[inline(always)]
    pub fn new(registers: &Registers, slots: &[Slot]) -> Self {
        let mut mover = Mover { registers: [(std::ptr::null_mut(), 0); MOST], count: slots.len() };
        for (register, &slot) in mover.registers.iter_mut().zip(slots) {
            *register = (registers.at(slot).cast(), usize::from(!STORE || !slot.is_uniform()));
        }
        mover
    }

    /// # Safety
    /// `LANES` adjacent items from `data` on must be in bounds and aligned, and the lanes from `first` on in the warp.
    #[inline(always)]
    pub unsafe fn adjacent<const LANES: usize>(&self, first: usize, data: *mut E) {
        for (position, &(register, distance)) in self.registers[..self.count].iter().enumerate() {
            let element = |lane: usize| data.wrapping_add(lane * self.count + position);
            let is_one_copy = MOST == 1 && LANES > 1 && distance == 1 && size_of::<E>() == size_of::<E::Held>();
            // SAFETY: as the caller promises. A uniform value starts with its low bytes.
            unsafe {
                if STORE && is_one_copy {
                    data.copy_from_nonoverlapping(register.add(first).cast(), LANES);
                } else if STORE {
                    let held = if distance == 0 { [*register; LANES] } else { *register.add(first).cast() };
                    for (lane, &value) in held.iter().enumerate() {
                        *element(lane) = E::narrow(value);
                    }
                } else if is_one_copy {
                    register.add(first).copy_from_nonoverlapping(data.cast(), LANES);
                } else {
                    let mut held = [E::Held::default(); LANES];
                    for (lane, value) in held.iter_mut().enumerate() {
                        *value = (*element(lane)).widen();
                    }
                    *register.add(first).cast() = held;
                }
            }
        }
    }

    /// # Safety
    /// The items of `lanes` must be in bounds and aligned, where lane 0's would be at `origin`.
    #[inline(always)]
    pub unsafe fn run(&self, lanes: Lanes, origin: *mut E) {
        let item = |lane: usize| origin.wrapping_add(lane * self.count);
        // SAFETY: as the caller promises.
        unsafe {
            if MOST == 1 && lanes == Lanes::ALL {
                return self.adjacent::<WARP>(0, origin);
            }
            let mut rest = lanes;
            while !rest.is_empty() {
                let first = rest.first();
                if rest.0 >> first & 0xff == 0xff {
                    self.adjacent::<GROUP>(first, item(first));
                    rest -= Lanes(0xff << first);
                } else {
                    self.adjacent::<1>(first, item(first));
                    rest -= Lanes::only(first);
                }
            }
        }
    }

    /// Loads one item into a group of lanes.
    ///
    /// # Safety
    /// The item must be in bounds and aligned, and the group in the warp.
    #[inline(always)]
    pub unsafe fn spread(&self, first: usize, data: *mut E) {
        for (position, &(register, _)) in self.registers[..self.count].iter().enumerate() {
            // SAFETY: as the caller promises.
            unsafe { *register.add(first).cast() = [(*data.add(position)).widen(); GROUP] };
        }
    }
}

/// An access to the same address in every thread's local memory, which starts `skip` bytes into `rows`.
///
/// # Safety
/// The rows must hold all the elements, as those from `Memory::local_rows` do.
#[inline(always)]
pub unsafe fn move_rows<E: MemoryElement, const STORE: bool>(
    machine: &mut Machine<'_>,
    slots: &[Slot],
    rows: *mut LocalRow,
    skip: usize,
) {
    let bytes = size_of::<E>();
    let active = machine.active;
    let field = u32::MAX >> (32 - 8 * bytes.min(4));
    for (position, &slot) in slots.iter().enumerate() {
        let start = skip + position * bytes;
        let low = rows.wrapping_add(start / 4);
        let shift = start % 4 * 8;
        // SAFETY: as the caller promises.
        unsafe {
            if !STORE {
                let high = |lane| if bytes == 8 { u64::from((*low.add(1))[lane]) << 32 } else { 0 };
                machine.registers.set(slot, active, |lane| u64::from((*low)[lane] >> shift & field) | high(lane));
            } else if bytes == 8 {
                let values = machine.registers.get(slot).to_array();
                u32::store(low.cast(), Some(active), |lane| values[lane] as u32);
                u32::store(low.add(1).cast(), Some(active), |lane| (values[lane] >> 32) as u32);
            } else {
                let old = *low;
                let values = machine.registers.words(slot);
                let merged = |lane: usize| old[lane] & !(field << shift) | (values[lane] & field) << shift;
                u32::store(low.cast(), Some(active), merged);
            }
        }
    }
}
