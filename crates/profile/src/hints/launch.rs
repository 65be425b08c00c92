//! Hints on a launch's shape, its resources and its control flow.

use hardware::{BlockResources, Limiter, WARP_SIZE};
use report::Kind;
use report::text::{bytes, counted, number, percent};

use super::Adviser;
use crate::launch::BranchTally;
use crate::time::{Demand, Resource};

const LOW_OCCUPANCY: f64 = 0.25;
/// What a hint on occupancy aims for.
const FAIR_OCCUPANCY: f64 = 0.5;

impl Adviser<'_> {
    /// The demand that is paid by the warp, however few of its lanes are at work.
    fn per_warp_demand(&self) -> Demand {
        self.model.of_arithmetic() + self.model.total.only(&[Resource::Latency])
    }

    pub(super) fn spills(&mut self) {
        let setup = &self.model.counter.setup;
        if setup.spill_store_bytes > 0 {
            let message = format!(
                "a thread's values do not fit in its {} registers, so the compiler spills them to local memory, with \
                 stores of {} bytes: allow more registers (`__launch_bounds__`, `-maxrregcount`), or keep fewer values \
                 live, as by unrolling less",
                setup.resources.registers,
                number(setup.spill_store_bytes.into())
            );
            self.advise_launch(Kind::LocalMemory, self.model.of_spills(), message);
        }
    }

    pub(super) fn low_occupancy(&mut self) {
        let setup = &self.model.counter.setup;
        let occupancy = &self.model.counter.setup.occupancy;
        // Asynchronous work hides its latency without further warps.
        if occupancy.fraction > LOW_OCCUPANCY || self.model.counter.tallies.asynchronous().next().is_some() {
            return;
        }
        let block = setup.resources;
        let is_fair = |changed: BlockResources| setup.device.occupancy(changed).fraction >= FAIR_OCCUPANCY;
        let larger = (block.threads..=1024)
            .find(|&threads| threads.is_power_of_two() && is_fair(BlockResources { threads, ..block }));
        let (cause, change) = match occupancy.limiter {
            Limiter::Registers => {
                let fewer =
                    (16..block.registers).rev().find(|&registers| is_fair(BlockResources { registers, ..block }));
                let change = fewer.filter(|&most| (self.fits)(most)).map(|most| {
                    format!(
                        "hold the kernel to {most} registers with `__launch_bounds__`, for which `ptxas` spills nothing"
                    )
                });
                (format!("{} registers a thread", block.registers), change)
            }
            Limiter::SharedMemory => {
                let less = (1..=block.shared_bytes >> 10)
                    .rev()
                    .find(|&kib| is_fair(BlockResources { shared_bytes: kib << 10, ..block }));
                (
                    format!("{} of shared memory a block", bytes(block.shared_bytes.into())),
                    less.map(|kib| format!("use at most {kib} KiB")),
                )
            }
            Limiter::Warps | Limiter::Blocks => {
                (format!("blocks of {}", counted(block.threads.into(), "thread")), None)
            }
        };
        let changes: Vec<_> =
            change.into_iter().chain(larger.map(|threads| format!("give a block {threads} threads"))).collect();
        if changes.is_empty() {
            return;
        }
        let waves = setup.blocks().div_ceil(setup.seats().into()) as f64;
        let fair_seats = f64::from(setup.seats()) * FAIR_OCCUPANCY / occupancy.fraction;
        let fair_waves = setup.blocks() as f64 / fair_seats;
        // Programs are often profiled at a small size. Such a launch has its share of what a full one would gain.
        let (share, when) = match waves > 1.0 {
            true => (1.0 - fair_waves.ceil() / waves, ""),
            false => (fair_waves * (1.0 - occupancy.fraction / FAIR_OCCUPANCY), " once the grid fills the GPU"),
        };
        let message = format!(
            "with {cause}, an SM holds only {} ({} occupancy), which may be too few to hide latency{when}: {}, to reach {}",
            counted(occupancy.warps_per_sm.into(), "warp"),
            percent(occupancy.fraction),
            changes.join(", or "),
            percent(FAIR_OCCUPANCY)
        );
        self.advise_launch(Kind::LowOccupancy, self.model.total.only(&[Resource::Latency]) * share, message);
    }

    pub(super) fn partial_warp(&mut self) {
        let setup = &self.model.counter.setup;
        let threads = setup.resources.threads;
        let lanes = setup.block_warps() * WARP_SIZE;
        if 5 * (lanes - threads) >= lanes {
            let message = format!(
                "a block of {} leaves {} of the {lanes} lanes of its {} empty: make the block size a multiple of 32, such as {}",
                counted(threads.into(), "thread"),
                lanes - threads,
                if lanes == WARP_SIZE { "warp" } else { "warps" },
                lanes.max(128)
            );
            // With one block there is no other work to fill the lanes with.
            let share = f64::from(lanes - threads) / f64::from(lanes) * (1.0 - 1.0 / setup.blocks() as f64);
            let on_sms = self.model.of_arithmetic() + self.model.total.only(&[Resource::Dispatch, Resource::L1]);
            let waves = setup.blocks().div_ceil(self.model.counter.setup.seats().into()) as f64;
            let saved = (on_sms + self.model.total.only(&[Resource::Latency]) * (1.0 - 1.0 / waves)) * share;
            self.advise_launch(Kind::PartialWarp, saved, message);
        }
    }

    pub(super) fn divergent_branches(&mut self) {
        let counter = self.model.counter;
        let instructions = self.model.instructions;
        // Unrolling turns one branch into many.
        let mut lines: Vec<(report::Location, BranchTally)> = Vec::new();
        for branch in counter.divergence.branches.iter().filter(|branch| 2 * branch.divergent >= branch.executed) {
            let place = counter.setup.plan.location(branch.user_site);
            match lines.iter_mut().find(|(known, _)| (&known.file, known.line) == (&place.file, place.line)) {
                Some((_, sum)) => sum.absorb(branch),
                None => lines.push((place, branch.clone())),
            }
        }
        for (place, branch) in lines {
            let work = (branch.work[0] + branch.work[1]).min(instructions);
            let is_loop = 2 * branch.repeated > branch.divergent;
            let is_one_sided = branch.work[0].min(branch.work[1]) < 0.1 * work;
            // A bounds test splits at most one warp in each row of a block.
            let row_warps = u64::from(counter.setup.block[0] / WARP_SIZE);
            let bounds_cuts = if branch.divergent * row_warps > branch.executed { 0 } else { branch.clean_cuts };
            let is_guard = is_one_sided && !is_loop && 10 * bounds_cuts.max(branch.lone_lanes) >= 9 * branch.divergent;
            if branch.executed * counter.setup.launches < 256
                || work < 0.4 * instructions
                || branch.idle_work < 0.1 * instructions
                || is_guard
            {
                continue;
            }
            let change = match is_loop {
                true => {
                    "give the threads of a warp about the same number of rounds, by sorting or by splitting the work"
                }
                false => {
                    "arrange the work so that whole warps go the same way, as by testing `threadIdx.x / 32`, or by \
                          giving the lowest threads all the work"
                }
            };
            let message = format!(
                "this branch splits its warp {} of {} times, and {} of the kernel's instructions run with lanes apart: {change}",
                number(branch.divergent),
                number(branch.executed),
                percent((100.0 * work / instructions).round() / 100.0)
            );
            let saved = self.per_warp_demand() * (branch.idle_work / instructions).min(0.9);
            self.advise_at(Kind::DivergentBranch, vec![place], saved, message);
        }
    }
}
