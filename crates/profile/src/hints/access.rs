//! Hints on how the lanes of one request lie.

use report::text::{counted, number, short};
use report::{Kind, Operation, Space};

use super::Adviser;
use crate::launch::Tally;
use crate::request::{AddressPattern, SECTOR};
use crate::time::Resource;

/// Strides up to this are taken for the fields of a struct, and longer ones for the rows of an array.
pub(super) const LARGEST_STRUCT: u64 = 64;
/// The most that a lane moves at once.
const VECTOR: u64 = 16;
/// Atomics on one global address from which contention is worth a hint. The count may fall a little short.
const CONTENDED_TURNS: u64 = 2048;
/// Fewer than this in one launch are no contention, however often it is repeated.
const FEWEST_TURNS: u64 = 128;

/// Whether the instructions of a line move, between them, all of the aligned vector that one of them has a part of.
fn fills_a_vector(one: &Tally, line: &[&Tally]) -> bool {
    let start = one.worst_request().first_address() / VECTOR * VECTOR;
    let is_moved =
        |address: u64| line.iter().any(|it| it.op == one.op && it.worst_request().first_address() == address);
    let bytes = one.worst.bytes.max(1) as usize;
    one.op != Operation::Atomic && bytes < VECTOR as usize && (start..start + VECTOR).step_by(bytes).all(is_moved)
}

/// The cost of the worst request, which a report's mean must not seem to contradict.
pub(super) fn worst_cost(tally: &Tally) -> String {
    let worst = tally.worst.counts.cost();
    let is_usual = 10 * tally.counts.cost() >= 9 * tally.counts.requests * worst;
    format!("{}{worst}", if is_usual { "" } else { "up to " })
}

impl Adviser<'_> {
    pub(super) fn pattern(&self, tally: &Tally) -> AddressPattern {
        let request = tally.worst_request();
        let start_of = |address| self.model.counter.setup.objects.object_at(address).map(|object| object.start());
        // The distance between two allocations means nothing.
        if tally.space == Space::Global && start_of(request.lowest) != start_of(request.highest) {
            return AddressPattern::Scattered;
        }
        AddressPattern::of(&request, self.model.counter.rates.row_lanes)
    }

    pub(super) fn uncoalesced(&mut self) {
        let all_sectors: u64 = self.tallies().map(|tally| tally.counts.sectors).sum();
        for tallies in self.lines(|tally| tally.space == Space::Global && tally.is_twice_ideal()) {
            let counts = Tally::total(&tallies);
            let worst = Tally::worst_of(&tallies);
            // A few lanes at the edge of a tile have no better way, and cost little.
            if counts.active_lanes < 8 * counts.requests && 4 * counts.sectors < all_sectors {
                continue;
            }
            let bytes = u64::from(worst.worst.bytes);
            let width = self.model.counter.setup.block[0];
            let cost = format!(
                "a request touches {} sectors where {} would do",
                worst_cost(worst),
                worst.worst.counts.ideal_sectors
            );
            let message = match self.pattern(worst) {
                AddressPattern::Strided(stride) if stride == bytes && width < 32 => format!(
                    "the block is only {width} threads wide, so a warp spans several rows and {cost}: \
                     make `blockDim.x` a multiple of 32"
                ),
                AddressPattern::Strided(stride) if stride == bytes => format!(
                    "lanes are adjacent but start inside a sector, so {cost}: start on a multiple of 32 bytes, \
                     or move 4 bytes or more a lane"
                ),
                AddressPattern::Strided(stride)
                    if stride <= LARGEST_STRUCT && stride.is_multiple_of(VECTOR) && fills_a_vector(worst, &tallies) =>
                {
                    format!(
                        "each thread moves its neighbouring elements one by one, so {cost}: move {VECTOR} bytes at once, as \
                     a `float4` or an `int4`"
                    )
                }
                AddressPattern::Strided(stride) if stride <= LARGEST_STRUCT => format!(
                    "lanes are {stride} bytes apart and move {bytes} each, so {cost}: give each field its own array, \
                     or let neighbouring threads take neighbouring elements"
                ),
                AddressPattern::Strided(stride) => format!(
                    "lanes are {} bytes apart, as down a column, so {cost}: let `threadIdx.x` pick the last index, \
                     or turn the data round in a `__shared__` tile",
                    number(stride)
                ),
                AddressPattern::Runs(length) => format!(
                    "only {length} lanes at a time are adjacent, so {cost}: lay the data out so that each run of lanes \
                     covers whole, aligned sectors of {SECTOR} bytes"
                ),
                AddressPattern::Scattered => format!(
                    "lanes are scattered, so {cost}: order the data or the indices so that neighbouring threads take \
                     neighbouring elements"
                ),
            };
            let demand = self.demand(&tallies);
            // Sectors that come from DRAM only once are not waste, whichever request brings them.
            let lane_bytes: u64 = tallies.iter().map(|tally| tally.lane_bytes).sum();
            let dram_bytes: u64 = tallies.iter().map(|tally| tally.flow.traffic.dram_bytes()).sum();
            let needed = demand.only(&[Resource::Dram]) * (lane_bytes as f64 / dram_bytes.max(1) as f64).min(1.0);
            let unchanged = demand.only(&[Resource::Dram, Resource::Faults, Resource::Atomics, Resource::Latency]);
            let saved = (demand - unchanged) * counts.waste() + (demand.only(&[Resource::Dram]) - needed);
            self.advise(Kind::Uncoalesced, &tallies, saved, message);
        }
    }

    pub(super) fn unaligned(&mut self) {
        for tallies in self.lines(|tally| 3 * tally.straddling >= tally.counts.requests) {
            let counts = Tally::total(&tallies);
            let worst = Tally::worst_of(&tallies);
            let cost =
                format!("{} sectors where {} would do", worst.worst.counts.sectors, worst.worst.counts.ideal_sectors);
            let saved = self.demand(&tallies).only(&[Resource::L1, Resource::L2, Resource::Stores, Resource::Pcie])
                * counts.waste();
            if tallies.iter().all(|tally| tally.row_starts.is_power_of_two() && tally.row_starts > 1) {
                let overlaps = |other: &Tally| other.span.start < worst.span.end && worst.span.start < other.span.end;
                let is_stencil =
                    self.tallies().any(|t| t.op == worst.op && t.row_starts != worst.row_starts && overlaps(t));
                let change = match is_stencil {
                    true => {
                        "the kernel takes these values at another offset too, so pass them between lanes by a \
                             shuffle, or through a `__shared__` tile"
                    }
                    false => "shift the data or the index so that a warp starts on a multiple of 32 bytes",
                };
                let offset = counted(worst.row_starts.trailing_zeros().into(), "byte");
                let message = format!("every request starts {offset} into a sector, so it touches {cost}: {change}");
                self.advise(Kind::UnalignedStart, &tallies, saved, message);
            } else {
                let width = self.model.counter.setup.block[0];
                let blocks_too = match u64::from(width * worst.worst.bytes).is_multiple_of(SECTOR) {
                    true => String::new(),
                    false => format!("make `blockDim.x` a multiple of 32 rather than {width}, and in a 2D array "),
                };
                let message = format!(
                    "rows of lanes start inside a sector, so {} of {} requests touch {cost}: {blocks_too}pad each row \
                     to a multiple of {SECTOR} bytes, as `cudaMallocPitch` does",
                    number(tallies.iter().map(|tally| tally.straddling).sum()),
                    number(counts.requests)
                );
                self.advise(Kind::UnalignedRows, &tallies, saved, message);
            }
        }
    }

    pub(super) fn constant_divergence(&mut self) {
        for tallies in
            self.lines(|tally| tally.space == Space::Constant && tally.counts.cost() >= 4 * tally.counts.ideal())
        {
            let counts = Tally::total(&tallies);
            let message = format!(
                "a warp reads {} different addresses of {}, and constant memory serves one at a time: copy it to \
                 `__shared__` memory, or make it a `const __restrict__` array in global memory",
                short(counts.wavefronts as f64 / counts.requests as f64),
                self.named(Tally::worst_of(&tallies), "the table")
            );
            self.advise(Kind::ConstantDivergence, &tallies, self.demand(&tallies), message);
        }
    }

    pub(super) fn atomic_contention(&mut self) {
        let blocks = self.model.counter.setup.blocks();
        let launches = self.model.counter.setup.launches;
        // Small launches add up, unless each block has combined its values already.
        let adds_up = |turns: u64| turns >= FEWEST_TURNS.max(8 * blocks) && turns * launches >= CONTENDED_TURNS;
        // A lone atomic is not to blame for the others that came to its address.
        let turns = |tally: &Tally| if 16 * tally.counts.active_lanes >= tally.turns { tally.turns } else { 0 };
        for tallies in self.lines(|t| t.space == Space::Global && (turns(t) >= CONTENDED_TURNS || adds_up(turns(t)))) {
            let turns = tallies.iter().map(|tally| tally.turns).max().unwrap_or_default();
            let change = match turns / blocks {
                2.. => {
                    "combine within the block first, by shuffles or in `__shared__` memory, and let one thread do the atomic"
                }
                _ => "launch fewer blocks that each loop over more of the data",
            };
            let message = format!("{} atomics take turns at one address: {change}", number(turns));
            self.advise(Kind::AtomicContention, &tallies, self.demand(&tallies) * 0.99, message);
        }
        // On floats in shared memory every lane that loses a round tries again.
        let is_contended = |tally: &Tally| {
            let counts = tally.counts;
            let are_warps_on_one = 2 * tally.broadcasts > tally.counts.requests;
            let lanes_meet = counts.active_lanes >= 8 * counts.requests;
            lanes_meet && tally.turns >= CONTENDED_TURNS
                || are_warps_on_one && tally.turns >= FEWEST_TURNS && counts.active_lanes * launches >= 4096
        };
        for tallies in self.lines(|tally| tally.space == Space::Shared && is_contended(tally)) {
            let message = "the lanes of a warp add floats to the same shared address, one after another: sum in a local \
                           variable and by `__shfl_down_sync` first, and let one lane do the atomic";
            self.advise(Kind::AtomicContention, &tallies, self.demand(&tallies) * 0.9, message.to_owned());
        }
    }
}
