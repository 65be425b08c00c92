//! Reads and writes one lane's bytes, indivisibly where other CPU threads can reach them.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use ir::Space;

use super::memory::LocalRow;
use crate::sync::lock;

/// What one lane moves, in little-endian order.
pub type Payload = [u8; 32];

/// A lane's checked access.
#[derive(Clone, Copy)]
pub struct CheckedAccess {
    pub space: Space,
    data: *mut u8,
    bytes: usize,
}

/// Runs `$body` with `$cell` as the atomic integer of the spot's size, which is at most 8.
macro_rules! with_cell {
    ($spot:expr, |$cell:ident| $body:expr) => {{
        let data = $spot.data;
        // SAFETY: the spot is in bounds and aligned to its size.
        unsafe {
            match $spot.bytes {
                1 => (|$cell: &AtomicU8| $body)(AtomicU8::from_ptr(data)),
                2 => (|$cell: &AtomicU16| $body)(AtomicU16::from_ptr(data.cast())),
                4 => (|$cell: &AtomicU32| $body)(AtomicU32::from_ptr(data.cast())),
                _ => (|$cell: &AtomicU64| $body)(AtomicU64::from_ptr(data.cast())),
            }
        }
    }};
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "one body serves every width")]
impl CheckedAccess {
    /// # Safety
    /// The `bytes` from `data` on must be aligned to their size, and in bounds while the spot is used. In local memory
    /// their words lie a [`LocalRow`] apart.
    #[inline]
    pub unsafe fn new(space: Space, data: *mut u8, bytes: usize) -> CheckedAccess {
        CheckedAccess { space, data, bytes }
    }

    /// Whether other CPU threads can reach it.
    #[inline]
    pub fn is_global(self) -> bool {
        self.space.window().is_none()
    }

    /// The part of `bytes` at `offset`, which is a multiple of `bytes`.
    #[inline]
    pub fn part(self, offset: usize, bytes: usize) -> CheckedAccess {
        assert!(offset + bytes <= self.bytes);
        let distance =
            if self.space == Space::Local { offset / 4 * size_of::<LocalRow>() + offset % 4 } else { offset };
        CheckedAccess { data: self.data.wrapping_add(distance), bytes, ..self }
    }

    /// Reads the whole as one indivisible access. Look-back scans rely on that even for 16 bytes.
    #[inline]
    pub fn read(self) -> Payload {
        let mut payload = Payload::default();
        if self.is_global() && self.bytes <= 8 {
            payload[..8]
                .copy_from_slice(&with_cell!(self, |cell| u64::from(cell.load(Ordering::Acquire))).to_le_bytes());
        } else {
            let _guard = self.lock();
            self.copy_out(&mut payload);
        }
        payload
    }

    #[inline]
    pub fn write(self, payload: &Payload) {
        if self.is_global() && self.bytes <= 8 {
            let bits = element(payload, 0, 8);
            with_cell!(self, |cell| cell.store(bits as _, Ordering::Release));
        } else {
            let _guard = self.lock();
            self.copy_in(payload);
        }
    }

    /// Replaces a value of up to 8 bytes indivisibly, and gives the old one.
    #[inline(always)]
    pub fn update(self, new: impl Fn(u64) -> u64) -> u64 {
        if self.is_global() {
            with_cell!(self, |cell| {
                let outcome = cell.fetch_update(Ordering::AcqRel, Ordering::Acquire, |old| Some(new(old.into()) as _));
                u64::from(outcome.unwrap_or_else(|old| old))
            })
        } else if self.bytes == 4 {
            // SAFETY: the spot is in bounds and aligned, and only this CPU thread runs the block.
            unsafe { self.data.cast::<u32>().replace(new(self.data.cast::<u32>().read().into()) as u32).into() }
        } else {
            let old = self.update_wide(|payload| set_element(payload, 0, 8, new(element(payload, 0, 8))));
            element(&old, 0, 8)
        }
    }

    /// The same for 16 bytes, which are indivisible only to other accesses of that size.
    pub fn update_wide(self, change: impl FnOnce(&mut Payload)) -> Payload {
        let _guard = self.lock();
        let mut old = Payload::default();
        self.copy_out(&mut old);
        let mut new = old;
        change(&mut new);
        self.copy_in(&new);
        old
    }

    #[inline]
    fn lock(self) -> Option<MutexGuard<'static, ()>> {
        static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];
        self.is_global().then(|| lock(&LOCKS[self.data.addr() / 32 % LOCKS.len()]))
    }

    /// Gives each piece of up to one word, with its place in a payload.
    #[inline(always)]
    fn pieces(self, mut each: impl FnMut(*mut u8, usize, usize)) {
        let stride = if self.space == Space::Local { size_of::<LocalRow>() } else { 4 };
        match self.bytes {
            1 => each(self.data, 0, 1),
            2 => each(self.data, 0, 2),
            _ => (0..self.bytes / 4).for_each(|word| each(self.data.wrapping_add(word * stride), word * 4, 4)),
        }
    }

    #[inline]
    fn copy_out(self, payload: &mut Payload) {
        // SAFETY: the spot is in bounds, and the slice has the piece's length.
        self.pieces(|data, at, bytes| unsafe {
            data.copy_to_nonoverlapping(payload[at..][..bytes].as_mut_ptr(), bytes)
        });
    }

    #[inline]
    fn copy_in(self, payload: &Payload) {
        // SAFETY: the spot is in bounds and writable, and the slice has the piece's length.
        self.pieces(|data, at, bytes| unsafe { data.copy_from_nonoverlapping(payload[at..][..bytes].as_ptr(), bytes) });
    }
}

#[inline(always)]
pub fn element(payload: &Payload, index: usize, bytes: usize) -> u64 {
    let at = &payload[index * bytes..];
    match bytes {
        1 => at[0].into(),
        2 => u16::from_le_bytes([at[0], at[1]]).into(),
        4 => at.first_chunk().map_or(0, |word| u32::from_le_bytes(*word).into()),
        _ => at.first_chunk().map_or(0, |word| u64::from_le_bytes(*word)),
    }
}

#[inline(always)]
pub fn set_element(payload: &mut Payload, index: usize, bytes: usize, value: u64) {
    let at = &mut payload[index * bytes..];
    let value = value.to_le_bytes();
    match bytes {
        1 => at[0] = value[0],
        2 => at[..2].copy_from_slice(&value[..2]),
        4 => at[..4].copy_from_slice(&value[..4]),
        _ => at[..8].copy_from_slice(&value),
    }
}
