//! The runs of an access's bytes that the program asked for: the compiler widens some loads.

use engine::{LaneRows, Lanes};
use ir::MemoryAccess;

/// One bit for each byte.
#[derive(Clone, Copy)]
pub struct Parts(u32);

#[derive(Clone, Copy)]
pub struct ScreenedPart {
    pub offset: u32,
    pub bytes: u32,
}

impl Parts {
    pub const NONE: Parts = Parts(0);

    pub fn of(access: &MemoryAccess) -> Parts {
        Parts(access.used_bytes & u32::MAX >> (u32::BITS - access.bytes()))
    }

    /// Each lane's bytes, in the usual case that there is one part and that each row of lanes is one span.
    #[inline(always)]
    pub fn bytes_of_rows(self, lanes: Lanes, addresses: LaneRows<'_>) -> Option<u32> {
        let bytes = self.0.count_ones();
        let is_whole = bytes == self.0.trailing_ones() && bytes.is_power_of_two();
        (is_whole && lanes == Lanes::ALL && !addresses.is_scattered(bytes)).then_some(bytes)
    }
}

impl Iterator for Parts {
    type Item = ScreenedPart;

    #[inline(always)]
    fn next(&mut self) -> Option<ScreenedPart> {
        let offset = Some(self.0.trailing_zeros()).filter(|_| self.0 != 0)?;
        let bytes = (self.0 >> offset).trailing_ones();
        self.0 &= u32::MAX.unbounded_shl(offset + bytes);
        Some(ScreenedPart { offset, bytes })
    }
}
