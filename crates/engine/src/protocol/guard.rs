//! Tests of bounds, prepared for machine code. The engine works out which *keys* keep some accesses inside the region
//! that the interpreter last found for them, and the code tests `key - first < count`.

use std::ops::{Range, RangeInclusive};
use std::ptr::null_mut;

use ir::Stride;

use crate::registers::Slot;
use crate::{Region, RegionKind};

/// Accesses that lie at fixed distances from the address that a key stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BoundsGuard {
    /// From [`Listing::memo`](crate::native::Listing::memo). None for shared memory.
    pub memo: Option<usize>,
    pub writes: bool,
    /// The bytes that they touch, counted from that address.
    pub reach: Range<i64>,
    pub key: GuardKey,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum GuardKey {
    /// Its alignment is for the code to test.
    Address,
    /// A 32-bit index from a base that is the same throughout the launch. The stride is a multiple of `alignment`,
    /// which the first byte of the reach must have.
    Index { base: Slot, stride: Stride, alignment: u32, allowed: RangeInclusive<i64> },
}

/// The keys that a guard lets pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Clearance {
    pub first: u64,
    /// Below 2³² for indices and in shared memory.
    pub count: u64,
    /// The first byte that the first key reaches. Meaningless in shared memory, of which each block has its own.
    pub data: *mut u8,
    /// For indices: where that byte of index 0 would be, and how many pass from 0 upwards.
    pub origin: *mut u8,
    pub from_zero: u64,
}

impl Clearance {
    const NONE: Clearance = Clearance { first: 0, count: 0, data: null_mut(), origin: null_mut(), from_zero: 0 };
}

impl BoundsGuard {
    /// `base` is the value of an index's base.
    pub(crate) fn clear(&self, region: Region, base: u64) -> Clearance {
        if self.writes && region.kind == RegionKind::Constant {
            return Clearance::NONE;
        }
        let first = region.start.wrapping_sub(self.reach.start as u64);
        let count = region.bytes.saturating_sub(self.reach.end.abs_diff(self.reach.start) - 1);
        let GuardKey::Index { stride, alignment, ref allowed, .. } = self.key else {
            return Clearance { first, count, data: region.data, ..Clearance::NONE };
        };
        let origin = i128::from(base.wrapping_sub(first) as i64);
        let stride = i128::from(stride.bytes);
        let least = (-origin.div_euclid(stride)).max((*allowed.start()).into());
        let most = (i128::from(count) - 1 - origin).div_euclid(stride).min((*allowed.end()).into());
        if least > most || !base.wrapping_add_signed(self.reach.start).is_multiple_of(alignment.into()) {
            return Clearance::NONE;
        }
        Clearance {
            first: least as u64,
            count: (most - least + 1).min(u32::MAX.into()) as u64,
            data: region.data.wrapping_add((origin + least * stride) as usize),
            origin: region.data.wrapping_add(origin as usize),
            from_zero: if least <= 0 { (most + 1).max(0) as u64 } else { 0 },
        }
    }
}

/// Those of one piece of machine code.
#[derive(Default)]
pub struct Guards {
    pub(crate) all: Vec<BoundsGuard>,
    pub(crate) by_memo: Vec<Vec<usize>>,
}

impl Guards {
    /// Gives its place among the clearances.
    pub fn add(&mut self, guard: BoundsGuard) -> usize {
        if let Some(memo) = guard.memo {
            self.by_memo.resize_with(self.by_memo.len().max(memo + 1), Vec::new);
            self.by_memo[memo].push(self.all.len());
        }
        self.all.push(guard);
        self.all.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registers::SlotForm;

    #[test]
    fn exactly_the_indices_whose_accesses_fit_are_cleared() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let region = Region { start: 1000, bytes: rng.u64(..200), ..Region::EMPTY };
            let base = rng.u64(900..1300);
            let least = rng.i64(-40..40);
            let stride = Stride { signed: true, bytes: 4 * rng.u32(1..5) };
            let reach = least..least + rng.i64(1..60);
            let allowed = rng.i64(-120..0)..=rng.i64(0..120);
            let key = GuardKey::Index {
                base: Slot::spare(SlotForm::Uniform),
                stride,
                alignment: 4,
                allowed: allowed.clone(),
            };
            let cleared = BoundsGuard { memo: None, writes: true, reach: reach.clone(), key }.clear(region, base);
            for index in -150..150 {
                let address = base.wrapping_add(stride.distance(index as u32)).wrapping_add_signed(least);
                let expected = region
                    .locate(address, (reach.end - least) as u64)
                    .filter(|_| address.is_multiple_of(4) && allowed.contains(&index));
                let distance = (index as u32).wrapping_sub(cleared.first as u32) as usize;
                let found = (distance < cleared.count as usize)
                    .then(|| cleared.data.wrapping_add(distance * stride.bytes as usize));
                assert_eq!(found, expected, "index {index} from {base}, {reach:?}, {stride:?}");
                let from_origin = cleared.origin.wrapping_offset(index as isize * stride.bytes as isize);
                assert!(found.is_none_or(|found| found == from_origin));
                assert!(found.is_some() || !(0..cleared.from_zero as i64).contains(&index));
            }
        }
    }

    #[test]
    fn nothing_may_write_to_constant_memory() {
        let region = Region { start: 1000, bytes: 64, kind: RegionKind::Constant, ..Region::EMPTY };
        let count =
            |writes| BoundsGuard { memo: None, writes, reach: 0..4, key: GuardKey::Address }.clear(region, 0).count;
        assert_eq!((count(false), count(true)), (61, 0));
    }
}
