//! What the local memory of resident warps does to each other's in the caches.
//!
//! On a GPU all resident warps are under way at once. Here each runs for a whole turn, and finds its frame where it left
//! it however many others there are. So the misses are worked out from the sizes as well, and the greater number counts:
//! each warp has an equal share of a cache, and keeps its most used words there.

use report::{Operation, Space};

use super::{LaunchCounter, Tally};
use crate::request::{Cost, LINE, Outline, SECTOR};

/// How often each word of a thread's frame was used, over all warps. Each is a line of the caches.
#[derive(Debug, Default)]
pub struct FrameUse(Vec<u64>);

impl FrameUse {
    #[inline(always)]
    pub fn add(&mut self, request: &Outline, cost: &Cost) {
        for piece in cost.lines(request.base_line()) {
            let word = piece.line.min(u64::from(hardware::MAX_LOCAL_PER_THREAD / 4)) as usize;
            if word >= self.0.len() {
                self.0.resize(word + 1, 0);
            }
            self.0[word] += 1;
        }
    }

    /// The part of the uses that goes to other than the most used `words`.
    fn missing(&mut self, words: u64) -> f64 {
        self.0.sort_unstable_by(|a, b| b.cmp(a));
        self.0.iter().skip(words as usize).sum::<u64>() as f64 / self.0.iter().sum::<u64>().max(1) as f64
    }
}

impl LaunchCounter {
    /// Once the tallies have their flows.
    pub(super) fn crowd_local_memory(&mut self) {
        let device = &self.setup.device;
        let blocks = self.setup.blocks().min(self.setup.seats().into());
        let warps = u64::from(self.setup.block_warps());
        let l1_share = u64::from(self.setup.occupancy.l1_bytes) / (blocks.div_ceil(device.sms.into()) * warps);
        let l2_share = device.l2_bytes() / u64::from(device.l2_partitions) / (blocks * warps);
        let [past_l1, past_l2] = [l1_share, l2_share].map(|bytes| self.frame_use.missing(bytes / LINE));
        for index in 0..self.tallies.len() {
            let tally = self.tallies.get_mut(index);
            match (tally.space, tally.op) {
                (Space::Local, Operation::Load) => crowd_loads(tally, past_l1, past_l2),
                (Space::Local, _) => crowd_stores(tally, past_l2),
                _ => {}
            }
        }
    }
}

/// By how much a `part` of `all` exceeds what is `known`.
fn excess(part: f64, all: u64, known: u64) -> u64 {
    ((part * all as f64) as u64).saturating_sub(known)
}

fn crowd_loads(Tally { flow, counts, .. }: &mut Tally, past_l1: f64, past_l2: f64) {
    let traffic = &mut flow.traffic;
    let from_l2 = excess(past_l1, counts.sectors, traffic.l2_lookups);
    traffic.l1_hits -= from_l2;
    traffic.l2_lookups += from_l2;
    traffic.l2_hits += from_l2;
    traffic.l2_read_bytes += from_l2 * SECTOR;
    flow.read_packets += excess(past_l1, counts.cache_lines, flow.read_packets);

    let from_dram = excess(past_l1 * past_l2, counts.sectors, traffic.l2_lookups - traffic.l2_hits);
    traffic.l2_hits -= from_dram;
    traffic.dram_read_bytes += from_dram * SECTOR;
    let accesses = excess(past_l1 * past_l2, counts.cache_lines, flow.dram_accesses);
    flow.dram_accesses += accesses;
    flow.dram_jumps += accesses;
}

fn crowd_stores(Tally { flow, counts, .. }: &mut Tally, past_l2: f64) {
    flow.traffic.dram_write_bytes += excess(past_l2, counts.sectors, flow.traffic.dram_write_bytes / SECTOR) * SECTOR;
    let accesses = excess(past_l2, counts.cache_lines, flow.dram_accesses);
    flow.dram_accesses += accesses;
    flow.dram_jumps += accesses;
}
