//! What each CPU thread of an attempt keeps from one cluster to the next.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use gpu::sync::{into_inner, lock};

pub struct Seats<T>(Vec<ScreenSeat<T>>);

/// Neighbours do not share a cache line.
#[repr(align(128))]
struct ScreenSeat<T>(Mutex<Option<Box<T>>>);

/// A seat's state, which goes back there when this is dropped. Unlike a lock's guard, it may change threads.
pub struct Seated<'a, T> {
    seat: &'a ScreenSeat<T>,
    state: Option<Box<T>>,
}

impl<T> Seats<T> {
    pub fn new(cpu_threads: usize) -> Seats<T> {
        Seats((0..cpu_threads.max(1)).map(|_| ScreenSeat(Mutex::new(None))).collect())
    }

    pub fn take(&self, seat: usize, new: impl FnOnce() -> T) -> Seated<'_, T> {
        let seat = &self.0[seat];
        Seated { seat, state: lock(&seat.0).take().or_else(|| Some(Box::new(new()))) }
    }

    pub fn into_all(self) -> impl Iterator<Item = T> {
        self.0.into_iter().filter_map(|seat| into_inner(seat.0)).map(|state| *state)
    }
}

impl<T> Deref for Seated<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.state.as_ref().expect("it is there until this is dropped")
    }
}

impl<T> DerefMut for Seated<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.state.as_mut().expect("it is there until this is dropped")
    }
}

impl<T> Drop for Seated<'_, T> {
    fn drop(&mut self) {
        *lock(&self.seat.0) = self.state.take();
    }
}
