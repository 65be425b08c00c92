//! The time that one instruction's traffic asks of L2, of DRAM, and of the way there.

use report::{Operation, Space, Traffic};
use rustc_hash::FxHashMap;

use super::{LaunchCounter, Model, Tally};
use crate::request::{LINE, SECTOR};
use crate::time::{self, Demand, Resource};

/// A read of less keeps L2 as busy as one of this many bytes.
const LEAST_READ_BYTES: f64 = 60.0;
/// What a write costs beyond its sectors, for saying which of the line's bytes it means.
const WRITE_HEADER_BYTES: f64 = 32.0;
const ATOMIC_HEADER_BYTES: f64 = 20.0;
/// The least that any store writes of a sector, in practice.
const WORD: f64 = 4.0;
/// What L1 can hold back of a store, for the next one to join.
const JOINED_LINES: u64 = 4;

impl LaunchCounter {
    /// Stores to neighbouring fields of small records leave L1 as one, if nothing comes between them.
    pub(super) fn join_stores(&mut self) {
        for index in 1..self.tallies.len() {
            let [earlier, own] = [index - 1, index].map(|index| self.tallies.get(index));
            let is_store = |tally: &Tally| (tally.space, tally.op) == (Space::Global, Operation::Store);
            if self.setup.plan.sites[own.site].follows_store
                && is_store(earlier)
                && is_store(own)
                && own.counts.cache_lines <= JOINED_LINES * own.counts.requests
                && own.keeps_beside(earlier)
            {
                let flow = &mut self.tallies.get_mut(index).flow;
                flow.write_packets = 0;
                flow.traffic = Traffic { l2_write_bytes: 0, l2_lookups: 0, l2_hits: 0, ..flow.traffic };
            }
        }
    }
}

/// For each allocation, the part of its new sectors that stores leave unfinished. L2 must read those from DRAM before it
/// can write them back. It does not keep track of bytes here, so this weighs the bytes written against the sectors.
pub struct Unfinished(FxHashMap<Option<u64>, f64>);

impl Unfinished {
    pub fn of(counter: &LaunchCounter) -> Unfinished {
        let mut sums: FxHashMap<_, (u64, u64)> = FxHashMap::default();
        for tally in counter.tallies.iter().filter(|tally| writes_parts(tally)) {
            let (bytes, sectors) = sums.entry(allocation(tally)).or_default();
            *bytes += tally.lane_bytes;
            *sectors += tally.flow.new_sectors;
        }
        let part = |bytes: u64, sectors: u64| (SECTOR as f64 - bytes as f64 / sectors.max(1) as f64) / WORD;
        Unfinished(
            sums.into_iter().map(|(key, (bytes, sectors))| (key, part(bytes, sectors).clamp(0.0, 1.0))).collect(),
        )
    }

    pub fn part(&self, tally: &Tally) -> f64 {
        self.0.get(&allocation(tally)).copied().filter(|_| writes_parts(tally)).unwrap_or(0.0)
    }

    /// What L2 reads for the tally's sake.
    pub fn bytes(&self, tally: &Tally) -> u64 {
        (self.part(tally) * tally.flow.new_sectors as f64) as u64 * SECTOR
    }
}

fn writes_parts(tally: &Tally) -> bool {
    tally.op == Operation::Store && tally.lane_bytes < tally.counts.sectors * SECTOR
}

/// None for local memory.
fn allocation(tally: &Tally) -> Option<u64> {
    tally.object.as_ref().map(|object| object.physical_line)
}

impl Model<'_> {
    pub(super) fn of_traffic(&self, tally: &Tally) -> Demand {
        let device = &self.counter.setup.device;
        let timing = &device.timing;
        let flow = &tally.flow;
        let read = (flow.traffic.l2_read_bytes as f64).max(flow.read_packets as f64 * LEAST_READ_BYTES);

        let packets = (flow.write_packets + tally.repeated_sectors) as f64;
        let written = (flow.traffic.l2_write_bytes + tally.repeated_sectors * SECTOR) as f64;
        let meant = if tally.asynchronous.is_some() { written } else { written.min(tally.lane_bytes as f64) };
        // A packet that fills its line needs no header.
        let scattered = 1.0 - meant / (packets * LINE as f64).max(1.0);
        let header = if tally.op == Operation::Atomic { ATOMIC_HEADER_BYTES } else { WRITE_HEADER_BYTES };
        let sent = written + scattered * packets * header;
        let on_sms = (sent / timing.store_bytes_per_sm).max(packets * timing.store_packet_cycles) * self.sm_cycle;
        let writing = on_sms.max(sent * timing.l2_write_cost / device.l2_bandwidth());

        let mut demand = Demand::default();
        demand[Resource::L2] = read / device.l2_bandwidth() + writing * (1.0 - scattered);
        demand[Resource::Stores] =
            writing * scattered * if tally.space == Space::Local { timing.local_scatter_cost } else { 1.0 };
        demand[Resource::Dram] = self.dram_bytes_spent(tally) / time::dram_bandwidth(device);
        demand
    }

    /// DRAM takes as long over a short access as over a longer one, and longer still if it must open another row.
    fn dram_bytes_spent(&self, tally: &Tally) -> f64 {
        let timing = &self.counter.setup.device.timing;
        let flow = &tally.flow;
        let jump = if tally.op == Operation::Load { timing.dram_read_jump_bytes } else { timing.dram_write_jump_bytes };
        let near = (flow.dram_accesses - flow.dram_jumps) as f64 * timing.dram_access_bytes;
        let accesses = near + flow.dram_jumps as f64 * jump;
        let moved = flow.traffic.dram_bytes() + self.unfinished.bytes(tally);
        (moved as f64).max(accesses * (1.0 + self.unfinished.part(tally)))
    }

    /// What loads wait longer because DRAM keeps turning from reading to writing. `total` has all other demand.
    pub(super) fn turnaround_seconds(&self, total: &Demand) -> f64 {
        let traffic = self.traffic();
        let mix =
            2.0 * traffic.dram_read_bytes.min(traffic.dram_write_bytes) as f64 / traffic.dram_bytes().max(1) as f64;
        let waiting = total[Resource::Latency];
        let busy = total[Resource::Dram] / (total[Resource::Dram] + waiting);
        self.counter.setup.device.timing.dram_turnaround * mix * busy * waiting
    }
}
