//! Where the addresses of a request lie, worked out once for all observers.

use crate::{Lanes, WARP};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub lowest: u64,
    /// The highest address at which a lane's access starts.
    pub highest: u64,
    /// Whether every address is a multiple of the size of the access.
    pub is_aligned: bool,
    /// Whether the lanes follow each other without a gap, and so do their accesses.
    pub is_dense: bool,
}

impl Spread {
    /// Of accesses of `bytes` each, a power of two. `lanes` must not be empty.
    #[inline(always)]
    pub fn of(addresses: &[u64; WARP], lanes: Lanes, bytes: u32) -> Spread {
        let first_lane = lanes.first();
        let first = addresses[lanes.first()];
        // Distances from the first lane nearly always fit 32 bits, for which there are vector minima and maxima.
        let mut below = 0;
        let mut above = 0;
        let mut bits = first as u32;
        let mut gaps = 0;
        let mut far = 0;
        for (lane, &address) in addresses.iter().enumerate() {
            let active = if lanes.contains(lane) { u32::MAX } else { 0 };
            let distance = address.wrapping_sub(first);
            let near = distance as u32 & active;
            below = below.min(near as i32);
            above = above.max(near as i32);
            bits |= near;
            gaps |= (near ^ (lane as u32).wrapping_sub(first_lane as u32).wrapping_mul(bytes)) & active;
            far |= ((distance >> 32) as u32 ^ (near as i32 >> 31) as u32) & active;
        }
        let is_aligned = bits & (bytes - 1) == 0;
        let lowest = first.wrapping_add_signed(below.into());
        let highest = first.wrapping_add_signed(above.into());
        if far != 0 || lowest > highest {
            return Spread::of_distant(addresses, lanes, is_aligned);
        }
        let run = lanes.0 >> first_lane;
        Spread { lowest, highest, is_aligned, is_dense: gaps == 0 && run & run.wrapping_add(1) == 0 }
    }

    /// Of lanes that all have the same address.
    #[inline(always)]
    pub fn uniform(address: u64, lanes: Lanes, bytes: u32) -> Spread {
        let is_aligned = address & u64::from(bytes - 1) == 0;
        Spread { lowest: address, highest: address, is_aligned, is_dense: lanes.0.is_power_of_two() }
    }

    #[cold]
    fn of_distant(addresses: &[u64; WARP], lanes: Lanes, is_aligned: bool) -> Spread {
        let active = lanes.into_iter().map(|lane| addresses[lane]);
        let (lowest, highest) = active.fold((u64::MAX, 0), |(low, high), at| (low.min(at), high.max(at)));
        Spread { lowest, highest, is_aligned, is_dense: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(lanes: u32, address: impl Fn(u64) -> u64) -> (u64, u64, bool, bool) {
        let spread = Spread::of(&std::array::from_fn(|lane| address(lane as u64)), Lanes(lanes), 4);
        (spread.lowest, spread.highest, spread.is_aligned, spread.is_dense)
    }

    #[test]
    fn only_active_lanes_count() {
        assert_eq!(spread(0xff00, |lane| if lane < 8 { 3 } else { 400 + 4 * lane }), (432, 460, true, true));
        assert_eq!(spread(0b101, |lane| 400 + 4 * lane), (400, 408, true, false));
        assert_eq!(spread(u32::MAX, |lane| 400 - 6 * lane), (214, 400, false, false));
    }

    #[test]
    fn addresses_may_lie_far_apart_or_wrap_around() {
        assert_eq!(spread(0b11, |lane| (lane << 32) + 4 * lane), (0, (1 << 32) + 4, true, false));
        assert_eq!(spread(0b11, |lane| (4 * lane).wrapping_sub(4)), (0, u64::MAX - 3, true, false));
    }
}
