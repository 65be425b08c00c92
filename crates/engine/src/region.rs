//! Device memory, as the engine is lent it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word: with padding, each copy of a region would be stored in pieces that the next load has to wait for.
#[repr(u64)]
pub enum RegionKind {
    Global,
    /// Global memory that the host addresses too: managed, pinned or registered.
    HostVisible,
    Constant,
}

/// A range of device addresses, and the bytes behind it.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) start: u64,
    pub(crate) bytes: u64,
    pub(crate) data: *mut u8,
    pub(crate) kind: RegionKind,
}

impl Region {
    pub(crate) const EMPTY: Region =
        Region { start: 0, bytes: 0, data: std::ptr::null_mut(), kind: RegionKind::Global };

    /// # Safety
    /// `data` must be valid for reading and writing `bytes` bytes until the launch ends, and congruent to `start`
    /// modulo 16.
    pub unsafe fn new(start: u64, bytes: u64, data: *mut u8, kind: RegionKind) -> Region {
        Region { start, bytes, data, kind }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    /// Where the `bytes` at `address` are, if they all lie inside.
    #[inline(always)]
    pub(crate) fn locate(&self, address: u64, bytes: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.bytes.saturating_sub(bytes - 1)).then(|| self.data.wrapping_add(offset as usize))
    }
}
