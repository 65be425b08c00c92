//! The addresses and cache lines that most atomics meet at, found in bounded memory.

use super::Tally;
use crate::request::{Cost, LINE, Request, spread};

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
    lines: Votes,
    shared_addresses: Votes,
    /// The tally whose atomics met at the busiest address.
    pub culprit: Option<usize>,
}

impl Contention {
    /// An `is_combined` request reaches L2 as one atomic. `index` is that of `tally`.
    pub fn add(&mut self, request: &Request, cost: &Cost, is_combined: bool, index: usize, tally: &mut Tally) {
        let Some(object) = &tally.object else { return };
        let (lanes, weight) = match request.is_broadcast() {
            true => (1, if is_combined { 1 } else { cost.counts.active_lanes }),
            false => (engine::WARP, 1),
        };
        for address in request.active_addresses().take(lanes) {
            let physical = object.physical(address / LINE).wrapping_mul(LINE) | (address % LINE);
            let record = self.addresses.most;
            tally.turns = tally.turns.max(self.addresses.add(physical / 4, weight));
            if self.addresses.most > record {
                self.culprit = Some(index);
            }
        }
        for piece in cost.lines(request.first_address() / LINE) {
            self.lines.add(object.physical(piece.line), piece.sectors.count_ones().into());
        }
    }

    /// For the atomics of one block.
    pub fn add_shared(&mut self, request: &Request, tally: &mut Tally) {
        for address in request.active_addresses() {
            tally.turns = tally.turns.max(self.shared_addresses.add(address, 1));
        }
    }

    /// In units of the time between two atomics on one address. Those on one line follow twice as fast.
    pub fn serial_time(&self) -> f64 {
        (self.addresses.most as f64).max(self.lines.most as f64 / 2.0)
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
