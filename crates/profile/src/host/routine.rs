//! A library's routine: no kernel to count, so an estimate from its arithmetic and its bytes.

use gpu::{ArithmeticUnit, OperandUse, Routine, StreamOperation};
use hardware::DeviceModel;
use report::{LibraryCall, Side, Transfer, TransferKind};

use super::transfers::location;
use super::{Profiler, ProfilerState};
use crate::memory::{PagePlace, PageTouch};
use crate::time::{self, Demand, Resource};
use crate::timeline::{HardwareQueue, TimedWork};

/// The part of a unit's peak that NVIDIA's libraries reach on large problems.
const EFFICIENCY: f64 = 0.76;

impl Profiler {
    pub(super) fn estimate_routine(&self, operation: &StreamOperation, routine: &Routine, uses: &[OperandUse]) {
        let state = &mut *self.state();
        let mut demand = Demand::default();
        let (resource, per_second) = throughput(&self.device, routine.unit);
        demand[resource] = routine.multiply_adds / (EFFICIENCY * per_second);
        demand[Resource::Launch] = self.device.timing.launch_us * 1e-6;
        let mut bytes = 0;
        let mut transfer_seconds = 0.0;
        for used in uses {
            let size: u64 = used.runs().map(|run| run.end - run.start).sum();
            bytes += size;
            if used.is_write {
                state.overwrite(extent(used));
            }
            if !used.allocation().kind.is_host() {
                demand[Resource::Dram] += size as f64 / time::dram_bandwidth(&self.device);
            }
            for transfer in self.transfers_for(state, operation, used, size) {
                transfer_seconds += transfer.estimated_seconds;
                state.add_transfer_within(operation.id, transfer);
            }
        }
        let seconds = demand.seconds();
        let job = TimedWork::new(HardwareQueue::Compute(operation.device as u32), seconds + transfer_seconds);
        state.launches.insert(operation.id, job);
        state.costs.add_library_call(LibraryCall {
            name: operation.task.call.to_owned(),
            size: routine.size.clone(),
            location: location(&operation.task.site),
            count: 1,
            multiply_adds: routine.multiply_adds,
            bytes,
            estimated_seconds: seconds,
            bottleneck: demand.ranked().first().map_or("", |(resource, _)| resource.name()).to_owned(),
        });
    }

    /// What has to cross the bus before the routine can use an operand of `size` bytes.
    fn transfers_for(
        &self,
        state: &mut ProfilerState,
        operation: &StreamOperation,
        used: &OperandUse,
        size: u64,
    ) -> Vec<Transfer> {
        let device = operation.device as u32;
        let allocation = used.allocation();
        let site = &operation.task.site;
        if allocation.kind.is_host() {
            let (from, to) = if used.is_write { (Side::Device, Side::Host) } else { (Side::Host, Side::Device) };
            let estimated_seconds = time::bus_seconds(&self.device, size);
            let transfer = Transfer::new(TransferKind::ZeroCopy, from, to, size);
            return vec![Transfer { device, estimated_seconds, location: location(site), ..transfer }];
        }
        let here = PagePlace::Device(device);
        let touches =
            state.directory.with_pages(allocation, extent(used), |pages, at| pages.touch_all(at, here, used.is_write));
        state.directory.protect(allocation);
        let migration = |touch| match touch {
            PageTouch::Fault { moved, .. } => Some(self.migration(&moved, here, 1, site)),
            _ => None,
        };
        touches.into_iter().flatten().filter_map(migration).collect()
    }
}

fn extent(used: &OperandUse) -> std::ops::Range<u64> {
    used.operand.address..used.operand.address + used.operand.reach()
}

/// The resource that a unit is, and its peak in multiply-adds a second.
fn throughput(device: &DeviceModel, unit: ArithmeticUnit) -> (Resource, f64) {
    let timing = &device.timing;
    // The large chips since Ampere multiply doubles on their tensor cores, twice as fast.
    let has_fp64_tensor_cores = device.sm_version() >= 80 && timing.fp64_lanes_per_sm >= 32.0;
    let (resource, per_sm) = match unit {
        ArithmeticUnit::Fp32 => (Resource::Fp32, timing.fp32_lanes_per_sm),
        ArithmeticUnit::Fp64 if has_fp64_tensor_cores => (Resource::Tensor, 2.0 * timing.fp64_lanes_per_sm),
        ArithmeticUnit::Fp64 => (Resource::Fp64, timing.fp64_lanes_per_sm),
        ArithmeticUnit::Tensor(bits) => (Resource::Tensor, timing.tensor_fma_per_sm * 16.0 / f64::from(bits)),
    };
    (resource, per_sm * f64::from(device.sms) * device.clock_hz())
}
