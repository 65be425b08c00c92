//! Where atomics meet, found in bounded memory.
//!
//! A slice of L2 carries out the atomics of one sector at a time. Lanes at different addresses of a sector go together,
//! and those at one address take turns. On floats, a sector is not ready for its next turn until some cycles later.

use engine::{Lanes, each_lane};
use hardware::Timing;

use super::Tally;
use super::batch::CountedAccess;
use crate::request::{Cost, LINE, SECTOR, WarpRequest, alike, leaders, spread};

/// What a turn costs a slice, in parts of [`Timing::atomic_sector_cycles`].
const USUAL_PARTS: u64 = 5;
/// That of adjacent lanes, which fill their sectors.
const ADJACENT_PARTS: u64 = 4;
/// That of scattered compare-and-swaps, or of a sector full of doubles.
const HEAVY_PARTS: u64 = 8;
const SLOTS: usize = 2048;

/// Each slot holds a majority vote among the keys that hash to it: a key that dominates keeps most of its count.
#[derive(Debug, Default)]
struct Votes {
    slots: Vec<(u64, u64)>,
    most: u64,
}

impl Votes {
    /// Gives the key's count.
    fn add(&mut self, key: u64, weight: u64) -> u64 {
        self.slots.resize(SLOTS, (0, 0));
        let (holder, count) = &mut self.slots[spread(key, SLOTS)];
        if *holder != key && *count > weight {
            *count -= weight;
            return 0;
        }
        *count = if *holder == key { *count + weight } else { weight };
        *holder = key;
        self.most = self.most.max(*count);
        *count
    }
}

#[derive(Debug, Default)]
pub struct Contention {
    addresses: Votes,
    float_sectors: Votes,
    /// The load on each stretch of memory that lies in one slice, in parts of a turn. Many stretches share a slot, by
    /// which time the slices have long been evenly loaded.
    stretches: Vec<u64>,
    shared_addresses: Votes,
    /// The tally whose atomics met at the busiest address.
    pub culprit: Option<usize>,
}

/// Each KiB is dealt out to two slices, 256 bytes at a time.
#[inline(always)]
fn stretch_of(line: u64) -> usize {
    spread(line >> 3 << 1 | line >> 1 & 1, SLOTS)
}

impl Contention {
    /// An `is_combined` request reaches L2 as one atomic. `index` is that of `tally`.
    #[inline(always)]
    pub fn add(
        &mut self,
        request: &WarpRequest,
        cost: &Cost,
        access: CountedAccess,
        is_combined: bool,
        index: usize,
        tally: &mut Tally,
    ) {
        let Some(object) = &tally.object else { return };
        let shift = object.physical(0).wrapping_mul(LINE);
        let physical = |lane: usize| request.addresses[lane].wrapping_add(shift);
        let lanes = if is_combined { Lanes(1 << request.lanes.first()) } else { request.lanes };
        let at_address = alike(request.addresses, lanes);
        let record = self.addresses.most;
        for lane in leaders(&at_address, lanes) {
            tally.turns = tally.turns.max(self.addresses.add(physical(lane) / 4, at_address[lane].count_ones().into()));
        }
        if self.addresses.most > record {
            self.culprit = Some(index);
        }

        let is_adjacent = u64::from(lanes.len() * request.bytes) == cost.counts.sectors * SECTOR;
        let parts = match is_adjacent {
            _ if access.compares && cost.counts.sectors > 1 => HEAVY_PARTS,
            true if access.adds_floats && request.bytes == 8 => HEAVY_PARTS,
            true if leaders(&at_address, lanes) == lanes => ADJACENT_PARTS,
            _ => USUAL_PARTS,
        };
        self.stretches.resize(SLOTS, 0);
        // Each turn serves the first lane that is left at each address.
        let in_sector = alike(&each_lane(|lane| physical(lane) / SECTOR), lanes);
        let mut left = lanes;
        while !left.is_empty() {
            let sectors = leaders(&in_sector, left);
            for lane in sectors {
                self.stretches[stretch_of(physical(lane) / LINE)] += parts;
                if access.adds_floats {
                    self.float_sectors.add(physical(lane) / SECTOR, 1);
                }
            }
            tally.repeated_sectors += if left == lanes { 0 } else { sectors.len().into() };
            left -= leaders(&at_address, left);
        }
    }

    /// For the atomics of one block.
    pub fn add_shared(&mut self, request: &WarpRequest, tally: &mut Tally) {
        for address in request.active_addresses() {
            tally.turns = tally.turns.max(self.shared_addresses.add(address, 1));
        }
    }

    /// Those of the busiest slice or sector.
    pub fn serial_cycles(&self, timing: &Timing) -> f64 {
        let turns = self.stretches.iter().copied().max().unwrap_or(0) as f64 / USUAL_PARTS as f64;
        (turns * timing.atomic_sector_cycles).max(self.float_sectors.most as f64 * timing.atomic_cycles)
    }

    /// What the first block needs for the floats at its busiest shared address.
    pub fn shared_cycles(&self, timing: &Timing) -> f64 {
        self.shared_addresses.most as f64 * timing.shared_retry_cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hot_key_stands_out_from_a_stream_of_cold_ones() {
        let mut votes = Votes::default();
        (0..100_000).for_each(|key| _ = votes.add(key, 1));
        assert_eq!(votes.most, 1);
        (0..100_000).for_each(|key| _ = votes.add(if key % 10 == 0 { 7 } else { key }, 1));
        assert!((9900..=10_002).contains(&votes.most), "{}", votes.most);
    }
}
