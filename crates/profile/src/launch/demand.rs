//! From the counts of a launch to the time that it asks of each resource.

use hardware::{SCHEDULERS_PER_SM, WARP_SIZE};
use report::{AsyncCounts, Operation, Space};

use super::traffic::Unfinished;
use super::{LaunchCounter, Tally};
use crate::plan::{Mix, Pipe};
use crate::time::{self, Demand, Resource};

pub struct Model<'a> {
    pub counter: &'a LaunchCounter,
    /// What one cycle of an SM's unit, spent anywhere in the grid, adds to the time of the busiest SM.
    pub(super) sm_cycle: f64,
    /// What one cycle on a warp's clock adds to the time that the blocks need, wave after wave.
    warp_cycle: f64,
    pub(super) unfinished: Unfinished,
    /// How many times as long the launch takes as it would if all its phases overlapped.
    stretch: f64,
    /// Warp instructions.
    pub instructions: f64,
    pub total: Demand,
}

impl<'a> Model<'a> {
    pub fn new(counter: &'a LaunchCounter) -> Self {
        let device = &counter.setup.device;
        let blocks = counter.setup.blocks();
        let times = &counter.times;
        let cycle = 1.0 / device.clock_hz();
        let waves = blocks.div_ceil(counter.setup.seats().into()) as f64;
        let block_cycles = (times.total / blocks as f64 * waves).max(times.longest);
        let entered = counter.setup.plan.blocks.iter().zip(&counter.entries);
        let mut model = Model {
            counter,
            sm_cycle: cycle * blocks.div_ceil(device.sms.into()) as f64 / blocks as f64,
            warp_cycle: cycle * block_cycles / times.total_of_warps.max(1.0),
            unfinished: Unfinished::of(counter),
            stretch: 1.0,
            instructions: entered.map(|(block, entries)| block.mix.instructions * entries.warps as f64).sum(),
            total: Demand::default(),
        };

        let mut total =
            counter.tallies.iter().map(|tally| model.of_tally(tally)).sum::<Demand>() + model.of_arithmetic();
        total = total + counter.tallies.asynchronous().map(|(_, counts, tally)| model.of_async(counts, tally)).sum();
        let each_wave = device.timing.block_start_cycles + counter.contention.shared_cycles(&device.timing);
        total[Resource::Latency] = (block_cycles + waves * each_wave) * cycle;
        total[Resource::Latency] += model.turnaround_seconds(&total);
        total[Resource::Dispatch] = blocks as f64 * device.timing.block_dispatch_cycles * cycle;
        total[Resource::Atomics] = counter.contention.serial_cycles(&device.timing) * cycle;
        total[Resource::Pcie] += time::bus_seconds(device, counter.memory.peer_bytes);
        total[Resource::Launch] = device.timing.launch_us * 1e-6;
        model.total = total + model.of_unplaced_spills();
        // Warps that start together go through the phases together. Later waves are out of step.
        model.stretch += (model.seconds_phase_by_phase() / model.total.seconds() - 1.0).max(0.0) / waves;
        model
    }

    pub fn seconds(&self) -> f64 {
        self.stretch * self.total.seconds()
    }

    /// The time if no phase of the kernel overlapped another. Zero where that means nothing.
    fn seconds_phase_by_phase(&self) -> f64 {
        let plan = &self.counter.setup.plan;
        // With asynchronous work, different warps run different loops side by side.
        if plan.phases == 1 || self.counter.tallies.asynchronous().next().is_some() {
            return 0.0;
        }
        let mut phases = vec![Demand::default(); plan.phases];
        for tally in self.counter.tallies.iter() {
            let phase = &mut phases[usize::from(plan.sites[tally.site].phase)];
            *phase = *phase + self.of_tally(tally);
        }
        for (block, entries) in plan.blocks.iter().zip(&self.counter.entries).filter(|(_, entries)| entries.warps > 0) {
            let mut each = self.of_mix(&block.mix);
            each[Resource::Latency] = f64::from(block.cycles) * self.warp_cycle;
            let phase = &mut phases[usize::from(block.phase)];
            *phase = *phase + each * entries.warps as f64;
        }
        // Waits at barriers belong to no instruction, and are shared out.
        let known: f64 = phases.iter().map(|phase| phase[Resource::Latency]).sum();
        let scale = self.total[Resource::Latency] / known.max(f64::MIN_POSITIVE);
        phases.iter_mut().for_each(|phase| phase[Resource::Latency] *= scale);
        self.total[Resource::Launch] + phases.iter().map(Demand::seconds).sum::<f64>()
    }

    /// The time that the launch would save without this part of its demand.
    pub fn gain(&self, saved: Demand) -> f64 {
        self.seconds() - self.stretch * (self.total - saved).seconds()
    }

    /// For how long the launch leaves no room for another: not while it only waits, on a device that is not full.
    pub fn exclusive_seconds(&self) -> f64 {
        let filled = (self.counter.setup.blocks() as f64 / f64::from(self.counter.setup.seats())).min(1.0);
        let sms_used = (self.counter.setup.blocks() as f64 / f64::from(self.counter.setup.device.sms)).min(1.0);
        let device_wide = self.total.only(&[Resource::L2, Resource::Dram, Resource::Pcie, Resource::Faults]);
        let waiting = self.total.only(&[Resource::Latency, Resource::Launch, Resource::Atomics]);
        let on_sms = (self.total - device_wide - waiting) * sms_used;
        (device_wide + on_sms + waiting * filled).seconds()
    }

    pub fn of_tally(&self, tally: &Tally) -> Demand {
        let device = &self.counter.setup.device;
        let traffic = &tally.flow.traffic;
        let unit = match tally.space {
            _ if tally.is_spill => Resource::Spills,
            Space::Shared => Resource::Shared,
            Space::Constant => Resource::Constant,
            _ => Resource::L1,
        };
        let mut demand = self.of_traffic(tally);
        demand[unit] = tally.busy_cycles * self.sm_cycle;
        demand[Resource::Remote] = tally.remote_bytes as f64 / device.timing.remote_bytes_per_sm * self.sm_cycle;
        demand[Resource::Pcie] = time::bus_seconds(device, traffic.host_read_bytes + traffic.host_write_bytes);
        demand[Resource::Faults] = time::migration_seconds(device, traffic.migrated_bytes, tally.faults);
        demand[Resource::Latency] = (tally.busy_cycles + tally.stall_cycles) * self.warp_cycle;
        if tally.op == Operation::Atomic
            && self.counter.contention.culprit.is_some_and(|i| std::ptr::eq(self.counter.tallies.get(i), tally))
        {
            demand[Resource::Atomics] = self.total[Resource::Atomics];
        }
        demand
    }

    /// No warp waits for these where they are issued, and the SM's only part in them is its shared memory's.
    pub fn of_async(&self, counts: AsyncCounts, tally: &Tally) -> Demand {
        let beyond = [Resource::Stores, Resource::L2, Resource::Dram, Resource::Pcie, Resource::Faults];
        let mut demand = self.of_tally(tally).only(&beyond);
        demand[Resource::Shared] = tally.busy_cycles * self.sm_cycle;
        // A multicast comes from L2, not from the block that asked for it.
        if tally.space == Space::Shared {
            let rate = self.counter.setup.device.timing.remote_bytes_per_sm;
            demand[Resource::Remote] = counts.remote_bytes as f64 / rate * self.sm_cycle;
        }
        demand
    }

    pub fn of_arithmetic(&self) -> Demand {
        let mut total = Mix { instructions: self.instructions, ..Mix::default() };
        for (block, entries) in self.counter.setup.plan.blocks.iter().zip(&self.counter.entries) {
            total.pipes = std::array::from_fn(|pipe| total.pipes[pipe] + block.mix.pipes[pipe] * entries.warps as f64);
        }
        self.of_mix(&total)
    }

    /// So many warp instructions that keep one pipe busy, and their warps for a cycle each.
    pub fn of_instructions(&self, instructions: f64, pipe: Pipe) -> Demand {
        let mut mix = Mix { instructions, ..Mix::default() };
        mix.pipes[pipe as usize] = instructions;
        let mut demand = self.of_mix(&mix);
        demand[Resource::Latency] = instructions * self.warp_cycle;
        demand
    }

    pub fn of_mix(&self, mix: &Mix) -> Demand {
        let timing = &self.counter.setup.device.timing;
        let cycles_on = |pipe: Pipe, per_cycle: f64| mix.pipes[pipe as usize] / per_cycle;
        let warps = |lanes: f64| lanes / f64::from(WARP_SIZE);
        let mut cycles = Demand::default();
        cycles[Resource::Issue] = mix.instructions / f64::from(SCHEDULERS_PER_SM);
        cycles[Resource::Fp32] = cycles_on(Pipe::Fp32, warps(timing.fp32_lanes_per_sm));
        cycles[Resource::Fp64] = cycles_on(Pipe::Fp64, warps(timing.fp64_lanes_per_sm));
        cycles[Resource::Integer] = cycles_on(Pipe::Integer, warps(timing.integer_lanes_per_sm));
        cycles[Resource::Special] = cycles_on(Pipe::Special, warps(timing.special_lanes_per_sm));
        cycles[Resource::Tensor] = cycles_on(Pipe::Tensor, timing.tensor_fma_per_sm);
        cycles[Resource::Shared] = cycles_on(Pipe::Shuffle, warps(timing.load_store_lanes_per_sm));
        cycles * self.sm_cycle
    }

    pub fn of_spills(&self) -> Demand {
        let counted = self.counter.tallies.iter().filter(|tally| tally.is_spill);
        counted.map(|tally| self.of_tally(tally)).sum::<Demand>() + self.of_unplaced_spills()
    }

    /// Without the machine code, its spill instructions are taken to run as often as the average one.
    fn of_unplaced_spills(&self) -> Demand {
        if self.counter.setup.are_spills_placed {
            return Demand::default();
        }
        let setup = &self.counter.setup;
        let timing = &self.counter.setup.device.timing;
        let entered = setup.plan.blocks.iter().zip(&self.counter.entries).filter(|(_, entries)| entries.warps > 0);
        let runs = self.instructions / entered.map(|(block, _)| block.mix.instructions).sum::<f64>().max(1.0);
        let [stores, loads] =
            [setup.spill_store_bytes, setup.spill_load_bytes].map(|bytes| f64::from(bytes / 4) * runs);
        // Every store travels to L2, and what the resident threads spill beyond L1's size comes back from there.
        let resident_threads = (setup.blocks().div_ceil(setup.device.sms.into()) as f64)
            .min(self.counter.setup.occupancy.blocks_per_sm.into())
            * f64::from(setup.resources.threads);
        let spilled_bytes = f64::from(setup.stack_bytes.min(setup.spill_store_bytes)) * resident_threads;
        let missing = (1.0 - f64::from(self.counter.setup.occupancy.l1_bytes) / spilled_bytes.max(1.0)).max(0.0);
        let mut demand = Demand::default();
        demand[Resource::Spills] =
            (stores + loads) * f64::from(WARP_SIZE) / timing.load_store_lanes_per_sm * self.sm_cycle;
        demand[Resource::Issue] = (stores + loads) / f64::from(SCHEDULERS_PER_SM) * self.sm_cycle;
        demand[Resource::L2] = (stores * timing.l2_write_cost + loads * missing) * 128.0 / setup.device.l2_bandwidth();
        // Reloads come a few at a time.
        let latency = timing.l1_latency_cycles + missing * timing.l2_latency_cycles;
        demand[Resource::Latency] = loads / 4.0 * latency * self.warp_cycle;
        demand
    }
}
