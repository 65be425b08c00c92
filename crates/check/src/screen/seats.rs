//! What each CPU thread of an attempt keeps from one cluster to the next.

use std::sync::Mutex;

use gpu::sync::{into_inner, lock};

pub struct Seats<T>(Vec<Seat<T>>);

/// Neighbours do not share a cache line.
#[repr(align(128))]
struct Seat<T>(Mutex<Option<Box<T>>>);

impl<T> Seats<T> {
    pub fn new(cpu_threads: usize) -> Seats<T> {
        Seats((0..cpu_threads.max(1)).map(|_| Seat(Mutex::new(None))).collect())
    }

    pub fn take(&self, seat: usize, new: impl FnOnce() -> T) -> Box<T> {
        lock(&self.0[seat].0).take().unwrap_or_else(|| Box::new(new()))
    }

    pub fn put_back(&self, seat: usize, state: Box<T>) {
        *lock(&self.0[seat].0) = Some(state);
    }

    pub fn into_all(self) -> impl Iterator<Item = Box<T>> {
        self.0.into_iter().filter_map(|seat| into_inner(seat.0))
    }
}
