//! The kernels of which no more launches are captured. Nearly every launch is of one, so asking takes no lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use card::DriverHandle;

const SLOT_BITS: u32 = 10;

/// A cache: a kernel that has lost its slot to another only takes the slow way again.
pub struct Spent([AtomicUsize; 1 << SLOT_BITS]);

impl Spent {
    pub fn new() -> Spent {
        Spent([const { AtomicUsize::new(0) }; _])
    }

    fn slot(&self, kernel: DriverHandle) -> &AtomicUsize {
        &self.0[kernel.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS)]
    }

    pub fn contains(&self, kernel: DriverHandle) -> bool {
        self.slot(kernel).load(Relaxed) == kernel
    }

    pub fn insert(&self, kernel: DriverHandle) {
        self.slot(kernel).store(kernel, Relaxed);
    }

    /// Handles are used again when code is loaded anew.
    pub fn clear(&self) {
        self.0.iter().for_each(|slot| slot.store(0, Relaxed));
    }
}
