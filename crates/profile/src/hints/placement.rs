//! Hints on data that is kept in the wrong kind of memory.

use std::ops::Range;

use gpu::sync::lock;
use report::text::{bytes, short};
use report::{Kind, Operation, Space};

use super::Adviser;
use super::access::LARGEST_STRUCT;
use crate::launch::Tally;
use crate::memory::Residence;
use crate::plan::Pipe;
use crate::time::{Demand, Resource};

/// The sizes of a table that suits constant memory.
const TABLE_BYTES: std::ops::RangeInclusive<u64> = 256..=hardware::CONSTANT_BYTES as u64;
const ZERO_COPY_READS: f64 = 8.0;
const THRASHING_TRIPS: u32 = 8;
/// How far nvcc unrolls a loop of unknown length.
const UNROLLED_ROUNDS: u64 = 4;

fn is_global_load(tally: &Tally) -> bool {
    (tally.space, tally.op) == (Space::Global, Operation::Load)
}

fn sum(tallies: &[&Tally], field: impl Fn(&Tally) -> u64) -> u64 {
    tallies.iter().map(|tally| field(tally)).sum()
}

impl Adviser<'_> {
    /// What repeated loads cost beyond bringing their bytes to the device once.
    fn repeated_demand(&self, tallies: &[&Tally]) -> Demand {
        self.demand(tallies).only(&[Resource::L1, Resource::L2, Resource::Pcie, Resource::Latency])
    }

    pub(super) fn local_arrays(&mut self) {
        let setup = &self.model.counter.setup;
        let all: Vec<_> = self.tallies().filter(|tally| tally.space == Space::Local && !tally.is_spill).collect();
        let mut tallies = all.clone();
        tallies.retain(|tally| !setup.plan.sites[tally.site].is_fixed_local);
        // With no stack frame, ptxas has turned the array into selects among registers.
        if setup.stack_bytes == 0 || tallies.is_empty() {
            return;
        }
        tallies.sort_by_key(|tally| (tally.op, std::cmp::Reverse(tally.counts.sectors)));
        let message = format!(
            "{} is indexed at run time, so it lives in local memory ({} a thread) and not in registers: index it only \
             by constants, as in loops of known length under `#pragma unroll`, or move it to `__shared__` memory",
            self.named(tallies[0], "a thread's own array"),
            bytes(setup.stack_bytes.into())
        );
        self.advise(Kind::LocalMemory, &tallies, self.demand(&all), message);
    }

    pub(super) fn reuse_in_shared(&mut self) {
        if self.model.counter.setup.resources.shared_bytes > 0 {
            return;
        }
        let mut lines = self.lines(is_global_load);
        lines.retain(|line| 10 * sum(line, |t| t.rereads.shared_reads) > sum(line, |t| t.rereads.reads));
        let mut tallies = lines.concat();
        // A few scalars that everyone reads are no case for a tile.
        if sum(&tallies, |tally| tally.rereads.shared_words) >= 32 {
            tallies.sort_by_key(|tally| std::cmp::Reverse(tally.counts.sectors));
            let message = "many threads of a block load the same global values: let the block load each tile once into \
                           `__shared__` memory, call `__syncthreads()`, and read it from there";
            let repeated = self.repeated_demand(&tallies);
            // Shared memory is reached over the same path as L1, though in fewer and wider requests.
            let saved = repeated * 0.9 - repeated.only(&[Resource::L1]) * 0.5;
            self.advise(Kind::ReuseInShared, &tallies, saved, message.to_owned());
        }
    }

    pub(super) fn shared_no_reuse(&mut self) {
        // An asynchronous copy has nowhere else to go.
        let is_staged_on_purpose = self.model.counter.setup.plan.copies_asynchronously;
        if let Some(index) = self.model.counter.staging.needless_store().filter(|_| !is_staged_on_purpose) {
            let first = self.model.counter.tallies.get(index);
            let shared: Vec<_> = self.tallies().filter(|tally| tally.space == Space::Shared).collect();
            let stores: Vec<_> = shared.iter().copied().filter(|tally| tally.op == Operation::Store).collect();
            let message = format!(
                "each thread reads back from {} only what it wrote itself, once: keep the value in a local variable, \
                 and drop the array and its `__syncthreads()`",
                self.named(first, "shared memory")
            );
            // With no barrier between them, the loads of several rounds are on their way together.
            let setup = &self.model.counter.setup;
            let warps = setup.blocks() * u64::from(setup.resources.threads.div_ceil(hardware::WARP_SIZE));
            let together = (sum(&stores, |tally| tally.counts.requests) / warps).clamp(1, UNROLLED_ROUNDS) as f64;
            let working = self.demand(&shared) + self.model.of_instructions(self.model.instructions, Pipe::Fp32);
            let overlapped = (self.model.total - working).only(&[Resource::Latency]) * (1.0 - 1.0 / together);
            self.advise(Kind::SharedNoReuse, &stores, self.demand(&shared) + overlapped, message);
        }
    }

    pub(super) fn redundant_loads(&mut self) {
        for tallies in
            self.lines(|tally| is_global_load(tally) && 8 * tally.rereads.repeated_reads > tally.rereads.own_reads)
        {
            let message = "a thread loads the same address again and again, with no store to it in between: load it \
                           once into a local variable, or declare the pointers `__restrict__` so that the compiler may";
            self.advise(Kind::RedundantLoad, &tallies, self.repeated_demand(&tallies) * 0.9, message.to_owned());
        }
    }

    pub(super) fn use_constant(&mut self) {
        let is_uniform = |tally: &&Tally| is_global_load(tally) && 10 * tally.broadcasts >= 9 * tally.counts.requests;
        let mut uniform: Vec<_> = self.tallies().filter(is_uniform).collect();
        uniform.sort_by_key(|tally| tally.span.start);
        // Unrolling spreads the walk over one table across many instructions.
        let mut tables: Vec<(Range<u64>, Vec<&Tally>)> = Vec::new();
        for tally in uniform {
            match tables.last_mut().filter(|(span, _)| tally.span.start <= span.end + LARGEST_STRUCT) {
                Some((span, tallies)) => {
                    span.end = span.end.max(tally.span.end);
                    tallies.push(tally);
                }
                None => tables.push((tally.span.clone(), vec![tally])),
            }
        }
        for (span, mut tallies) in tables {
            let size = span.end.saturating_sub(span.start);
            // A walk may take only some fields of each struct, and a bounds test may leave warps out of it.
            let walked = sum(&tallies, |tally| tally.pioneer.requests * u64::from(tally.worst.bytes));
            let requests = sum(&tallies, |tally| tally.counts.requests);
            let is_repeated = requests >= 2 * sum(&tallies, |tally| tally.pioneer.requests);
            let is_alike = 4 * sum(&tallies, |tally| tally.pioneer.requests * tally.pioneer.followers) >= 3 * requests;
            let is_written = |tally: &Tally| {
                tally.op != Operation::Load && tally.span.start < span.end && span.start < tally.span.end
            };
            if TABLE_BYTES.contains(&size)
                && is_alike
                && is_repeated
                && 8 * walked >= size
                && !self.tallies().any(is_written)
            {
                tallies.sort_by_key(|tally| (std::cmp::Reverse(tally.counts.requests), tally.site));
                let message = format!(
                    "every warp walks the same read-only table of {}, all lanes on one address: {}",
                    bytes(size),
                    report::Remedy::MakeTableConstant.help(self.audience)
                );
                self.advise(Kind::UseConstant, &tallies, self.repeated_demand(&tallies), message);
            }
        }
    }

    pub(super) fn zero_copy_reuse(&mut self) {
        let reads = |tally: &Tally| match tally.object.as_deref().map(|object| &object.home) {
            Some(Residence::Host(count)) if is_global_load(tally) => {
                Some(lock(count).summary()).filter(|&(_, each)| each >= ZERO_COPY_READS)
            }
            _ => None,
        };
        for tallies in self.lines(|tally| reads(tally).is_some()) {
            let (size, each) = reads(tallies[0]).unwrap_or_default();
            let message = format!(
                "{} of mapped host memory is read {} times or more, over PCIe each time: copy it once to memory from `cudaMalloc`",
                bytes(size),
                short(each.floor())
            );
            let earlier = self.hints.len();
            self.advise(Kind::ZeroCopyReuse, &tallies, self.repeated_demand(&tallies) * 0.9, message);

            // The launch that reaches the threshold also stands for those before it.
            let start = |tally: &Tally| tally.object.as_ref().map(|object| object.start());
            let loads: Vec<_> = self.tallies().filter(|t| is_global_load(t) && start(t) == start(tallies[0])).collect();
            let in_this_launch = sum(&loads, |tally| tally.lane_bytes) as f64 / size as f64;
            if let Some(hint) = self.hints.get_mut(earlier).filter(|_| each - in_this_launch < ZERO_COPY_READS) {
                hint.gain_seconds *= ((each - 1.0) / in_this_launch).max(1.0);
            }
        }
    }

    pub(super) fn managed_thrash(&mut self) {
        for tallies in self.lines(|tally| tally.trips >= THRASHING_TRIPS) {
            let message = "the same managed pages fault back and forth, round after round: move the host's step into a \
                           kernel, or give the host its own copy of the few values that it needs";
            // Each trip here has a trip back, and the first hint also stands for the rounds before it.
            let earlier = self.hints.len();
            let rounds =
                if tallies.iter().all(|tally| tally.trips == THRASHING_TRIPS) { THRASHING_TRIPS - 1 } else { 1 };
            self.advise(
                Kind::ManagedThrash,
                &tallies,
                self.demand(&tallies).only(&[Resource::Faults]),
                message.to_owned(),
            );
            if let Some(hint) = self.hints.get_mut(earlier) {
                hint.gain_seconds *= f64::from(2 * rounds);
            }
        }
    }
}
