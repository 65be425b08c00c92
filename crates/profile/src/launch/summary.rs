//! A finished launch as the report has it: by source line rather than by instruction.

use std::collections::BTreeMap;

use report::{Access, Bound, Branch, Launch, LineWork, Operation, Operations, Residency, Sample, Side, Space};
use report::{AsyncKind, AsyncWork, Location, Traffic, Transfer, TransferKind};

use super::{Model, Tally};
use crate::time::{self, Resource};

impl Model<'_> {
    pub fn launch(&self) -> Launch {
        let setup = &self.counter.setup;
        let traffic = self.traffic();
        let ranked = self.total.ranked();
        Launch {
            kernel: setup.kernel.clone(),
            symbol: setup.symbol.to_string(),
            device: setup.ordinal,
            launched_at: setup.launched_at.clone(),
            parent: setup.parent.clone(),
            count: 1,
            varied: false,
            grid: setup.grid,
            block: setup.block,
            registers: setup.resources.registers,
            stack_bytes: setup.stack_bytes,
            spill_bytes: setup.spill_store_bytes,
            shared_bytes: setup.resources.shared_bytes,
            occupancy: self.counter.setup.occupancy.fraction,
            residency: self.residency(),
            l1_hit_rate: traffic.l1_hit_rate(),
            l2_hit_rate: traffic.l2_hit_rate(),
            dram_bytes: traffic.dram_bytes(),
            estimated_seconds: self.seconds(),
            bottleneck: ranked[0].0.name().to_owned(),
            bounds: ranked
                .iter()
                .map(|&(resource, seconds)| Bound { resource: resource.name().to_owned(), seconds })
                .collect(),
            traffic,
            operations: self.operations(),
            accesses: self.accesses(),
            asynchronous: self.asynchronous(),
            branches: self.branches(),
            lines: self.lines(),
            measured_seconds: None,
            optimised_away: setup.plan.optimised_away.clone(),
        }
    }

    /// What the launch itself brought over the bus.
    pub fn transfers(&self) -> Vec<Transfer> {
        let setup = &self.counter.setup;
        let memory = &self.counter.memory;
        let traffic = self.traffic();
        let transfer = |kind, from, to, bytes, estimated_seconds| Transfer {
            device: setup.ordinal,
            within_kernel: true,
            estimated_seconds,
            location: setup.launched_at.clone(),
            ..Transfer::new(kind, from, to, bytes)
        };
        let reached = [
            (Side::Host, Side::Device, traffic.host_read_bytes),
            (Side::Device, Side::Host, traffic.host_write_bytes),
            (Side::Device, Side::Device, memory.peer_bytes),
        ];
        let zero_copy = reached.into_iter().filter(|&(.., bytes)| bytes > 0).map(|(from, to, bytes)| {
            transfer(TransferKind::ZeroCopy, from, to, bytes, time::bus_seconds(&setup.device, bytes))
        });
        let migrations = memory.migrations.iter().map(|(&from, moved)| {
            let seconds = time::migration_seconds(&setup.device, moved.bytes, moved.faults);
            let migration = transfer(TransferKind::Migration, from.side(), Side::Device, moved.bytes, seconds);
            Transfer { count: moved.faults, faults: moved.faults, ..migration }
        });
        zero_copy.chain(migrations).collect()
    }

    pub fn location(&self, tally: &Tally) -> Location {
        self.counter.setup.plan.location(tally.user_site)
    }

    /// The name of the variable that a tally's worst request began in, or nothing.
    pub fn variable(&self, tally: &Tally) -> String {
        let setup = &self.counter.setup;
        let address = tally.worst_request().first_address();
        let holds = |v: &&ir::LocalVariable| (v.offset..v.offset + v.bytes).contains(&(address as u32));
        match tally.space {
            Space::Shared => setup.shared_variable(address).map(str::to_owned),
            Space::Local if tally.is_spill => None,
            Space::Local => setup.plan.local_names.iter().find(holds).map(|variable| variable.name.to_string()),
            _ => self.counter.setup.objects.object_at(address).map(|object| object.name.clone()),
        }
        .unwrap_or_default()
    }

    fn residency(&self) -> Residency {
        let setup = &self.counter.setup;
        let occupancy = &self.counter.setup.occupancy;
        Residency {
            sms: setup.device.sms,
            blocks_per_sm: occupancy.blocks_per_sm,
            warps_per_sm: occupancy.warps_per_sm,
            max_warps_per_sm: setup.device.warps_per_sm(),
            limiter: occupancy.limiter.name().to_owned(),
            carveout_bytes: occupancy.carveout_bytes,
            l1_bytes: occupancy.l1_bytes,
            warps_by_block_size: setup
                .device
                .occupancy_by_block_size(setup.resources)
                .map(|(_, o)| o.warps_per_sm)
                .collect(),
        }
    }

    pub(super) fn traffic(&self) -> Traffic {
        let mut traffic = Traffic::default();
        for tally in self.counter.tallies.iter() {
            traffic += tally.flow.traffic;
            traffic.dram_read_bytes += self.unfinished.bytes(tally);
            let mut nowhere = 0;
            let (loaded, stored) = match tally.space {
                Space::Global => (&mut traffic.global_load_bytes, &mut traffic.global_store_bytes),
                Space::Shared => (&mut traffic.shared_load_bytes, &mut traffic.shared_store_bytes),
                Space::Local => (&mut traffic.local_load_bytes, &mut traffic.local_store_bytes),
                Space::Texture => (&mut traffic.texture_load_bytes, &mut traffic.texture_store_bytes),
                Space::Constant => (&mut traffic.constant_load_bytes, &mut nowhere),
            };
            *loaded += if tally.op == Operation::Store { 0 } else { tally.lane_bytes };
            *stored += if tally.op == Operation::Load { 0 } else { tally.lane_bytes };
            traffic.remote_shared_bytes += tally.remote_bytes;
            traffic.spill_sectors += if tally.is_spill { tally.counts.sectors } else { 0 };
        }
        for (kind, counts, tally) in self.counter.tallies.asynchronous() {
            traffic += tally.flow.traffic;
            traffic.remote_shared_bytes += counts.remote_bytes;
            match kind {
                AsyncKind::BulkLoad => traffic.bulk_load_bytes += counts.global_bytes,
                AsyncKind::BulkStore | AsyncKind::BulkReduce => traffic.bulk_store_bytes += counts.global_bytes,
                AsyncKind::Wgmma => traffic.wgmma_shared_bytes += counts.shared_read_bytes,
                AsyncKind::ClusterCopy => {}
            }
        }
        traffic
    }

    fn operations(&self) -> Operations {
        let mut total = Operations { warp_instructions: self.instructions.round() as u64, ..Operations::default() };
        for (block, entries) in self.counter.setup.plan.blocks.iter().zip(&self.counter.entries) {
            let each = block.mix.operations;
            let lanes = entries.lanes;
            total += Operations {
                warp_instructions: 0,
                lane_instructions: (block.mix.instructions * lanes as f64).round() as u64,
                fp16: each.fp16 * lanes,
                fp32: each.fp32 * lanes,
                fp64: each.fp64 * lanes,
                tensor: each.tensor * lanes,
                integer: each.integer * lanes,
            };
        }
        total
    }

    fn accesses(&self) -> Vec<Access> {
        let mut by_line: BTreeMap<_, Vec<&Tally>> = BTreeMap::new();
        for tally in self.counter.tallies.iter() {
            let Location { file, line, .. } = self.location(tally);
            by_line.entry((file, line, tally.space, tally.op)).or_default().push(tally);
        }
        let access = |((file, line, space, op), tallies): ((String, u32, Space, Operation), Vec<&Tally>)| {
            let demand: time::Demand = tallies.iter().map(|tally| self.of_tally(tally)).sum();
            let busiest = demand.ranked().into_iter().find(|&(resource, _)| resource != Resource::Latency);
            let (unit, estimated_seconds) = busiest.unwrap_or((Resource::L1, 0.0));
            Access {
                file,
                line,
                space,
                op,
                counts: Tally::total(&tallies),
                estimated_seconds,
                sample: self.sample(Tally::worst_of(&tallies)),
                parts: self.parts(&tallies, unit),
            }
        };
        by_line.into_iter().map(access).collect()
    }

    fn asynchronous(&self) -> Vec<AsyncWork> {
        let mut by_line: BTreeMap<_, (report::AsyncCounts, time::Demand)> = BTreeMap::new();
        for (kind, counts, tally) in self.counter.tallies.asynchronous() {
            let Location { file, line, .. } = self.location(tally);
            let (total, demand) = by_line.entry((file, line, kind)).or_default();
            *total += counts;
            *demand = *demand + self.of_async(counts, tally);
        }
        let rows = by_line.into_iter().map(|((file, line, kind), (counts, demand))| {
            let estimated_seconds = demand.ranked().first().map_or(0.0, |&(_, seconds)| seconds);
            AsyncWork { file, line, kind, counts, estimated_seconds }
        });
        rows.collect()
    }

    fn sample(&self, tally: &Tally) -> Option<Sample> {
        let worst = &tally.worst;
        let objects = &self.counter.setup.objects;
        let origin = match tally.space {
            _ if worst.lanes.is_empty() => return None,
            Space::Shared | Space::Local => 0,
            _ => objects.object_at(tally.worst_request().active_addresses().min()?)?.start(),
        };
        let offset = |lane: usize| worst.lanes.contains(lane).then(|| worst.addresses[lane].wrapping_sub(origin));
        Some(Sample {
            block: worst.block,
            warp: worst.warp,
            bytes: worst.bytes,
            variable: self.variable(tally),
            addresses: (0..engine::WARP).map(offset).collect(),
            cost: worst.counts.cost() as u32,
            ideal: worst.counts.ideal() as u32,
        })
    }

    fn branches(&self) -> Vec<Branch> {
        let mut by_line: BTreeMap<_, (u64, u64)> = BTreeMap::new();
        for branch in &self.counter.divergence.branches {
            let Location { file, line, .. } = self.counter.setup.plan.location(branch.user_site);
            let (executed, divergent) = by_line.entry((file, line)).or_default();
            *executed += branch.executed;
            *divergent += branch.divergent;
        }
        by_line
            .into_iter()
            .map(|((file, line), (executed, divergent))| Branch { file, line, executed, divergent })
            .collect()
    }

    fn lines(&self) -> Vec<LineWork> {
        let plan = &self.counter.setup.plan;
        let mut by_line: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        for (block, entries) in plan.blocks.iter().zip(&self.counter.entries).filter(|(_, entries)| entries.warps > 0) {
            for &(place, count) in &block.lines {
                let (warps, lanes) = by_line.entry((&plan.table[place.file].path, place.line)).or_default();
                *warps += f64::from(count) * entries.warps as f64;
                *lanes += f64::from(count) * entries.lanes as f64;
            }
        }
        let line = |((file, line), (warps, lanes)): ((&std::sync::Arc<str>, u32), (f64, f64))| LineWork {
            file: file.to_string(),
            line,
            warp_instructions: warps.round() as u64,
            lane_instructions: lanes.round() as u64,
        };
        by_line.into_iter().map(line).collect()
    }
}
