//! The time model.
//!
//! A launch asks each resource of the device for some time: its [`Demand`]. The resources work side by side, so the
//! launch takes about as long as the busiest needs, and somewhat longer when several are nearly as busy.

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use hardware::DeviceModel;
use report::Side;

macro_rules! resources {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Resource {
            $($variant,)*
        }

        impl Resource {
            pub const ALL: &[Resource] = &[$(Resource::$variant,)*];

            /// Completes "limited by".
            pub fn name(self) -> &'static str {
                match self { $(Resource::$variant => $name,)* }
            }
        }
    };
}

resources! {
    Issue "instruction issue",
    Fp32 "FP32 arithmetic",
    Fp64 "FP64 arithmetic",
    Integer "integer arithmetic",
    Special "special functions",
    Tensor "tensor cores",
    L1 "L1 throughput",
    Shared "shared memory",
    Spills "register spills",
    Constant "constant cache",
    Stores "scattered stores",
    Remote "remote shared memory",
    L2 "L2 bandwidth",
    Dram "DRAM bandwidth",
    Pcie "PCIe",
    Atomics "atomics",
    Latency "latency",
    Dispatch "block dispatch",
    Faults "page faults",
    Launch "launch overhead",
}

/// How sharply the busiest resource decides. Published sweeps of bandwidth against occupancy bend like this norm.
const NORM: f64 = 3.0;

/// Seconds, by resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand([f64; Resource::ALL.len()]);

impl Demand {
    /// The time of a launch that makes this demand.
    pub fn seconds(&self) -> f64 {
        use Resource::*;
        let busiest = |resources: &[Resource]| resources.iter().map(|&resource| self[resource]).fold(0.0, f64::max);
        // The stages of one pipeline do not get in each other's way: only the slowest counts.
        let pipelines = [
            busiest(&[Issue, Fp32, Fp64, Integer, Special, Tensor]),
            (self[L1] + self[Shared] + self[Spills]).max(self[Constant]),
            (self[L2] + self[Stores]).max(busiest(&[Remote, Dram, Pcie, Atomics])),
            busiest(&[Latency, Dispatch]),
        ];
        self[Launch] + self[Faults] + pipelines.iter().map(|seconds| seconds.powf(NORM)).sum::<f64>().powf(1.0 / NORM)
    }

    /// The resources in use, busiest first.
    pub fn ranked(&self) -> Vec<(Resource, f64)> {
        let mut ranked: Vec<_> =
            Resource::ALL.iter().map(|&r| (r, self[r])).filter(|&(_, seconds)| seconds > 0.0).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// The same demand on these resources, and none on the others.
    pub fn only(&self, resources: &[Resource]) -> Demand {
        let mut part = Demand::default();
        resources.iter().for_each(|&resource| part[resource] = self[resource]);
        part
    }
}

impl Index<Resource> for Demand {
    type Output = f64;

    fn index(&self, resource: Resource) -> &f64 {
        &self.0[resource as usize]
    }
}

impl IndexMut<Resource> for Demand {
    fn index_mut(&mut self, resource: Resource) -> &mut f64 {
        &mut self.0[resource as usize]
    }
}

impl Add for Demand {
    type Output = Demand;

    fn add(self, other: Demand) -> Demand {
        Demand(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

/// Stops at zero.
impl Sub for Demand {
    type Output = Demand;

    fn sub(self, other: Demand) -> Demand {
        Demand(std::array::from_fn(|index| (self.0[index] - other.0[index]).max(0.0)))
    }
}

impl Mul<f64> for Demand {
    type Output = Demand;

    fn mul(self, factor: f64) -> Demand {
        Demand(self.0.map(|seconds| seconds * factor))
    }
}

impl std::iter::Sum for Demand {
    fn sum<I: Iterator<Item = Demand>>(demands: I) -> Demand {
        demands.fold(Demand::default(), Add::add)
    }
}

/// In bytes a second, as far as a kernel can reach it.
pub fn dram_bandwidth(device: &DeviceModel) -> f64 {
    device.dram_bandwidth() * device.timing.dram_efficiency
}

/// The bytes' time on PCIe, with nothing added for starting.
pub fn bus_seconds(device: &DeviceModel, bytes: u64) -> f64 {
    bytes as f64 / (device.timing.pinned_copy_gb_per_s * 1e9)
}

pub fn migration_seconds(device: &DeviceModel, bytes: u64, faults: u64) -> f64 {
    faults as f64 * device.timing.page_fault_us * 1e-6 + bus_seconds(device, bytes)
}

/// A copy between two devices crosses the bus as one from pinned memory does.
pub fn copy_seconds(device: &DeviceModel, from: Side, to: Side, bytes: u64, pageable: bool) -> f64 {
    let timing = &device.timing;
    let by_the_host = bytes as f64 / (timing.pageable_copy_gb_per_s * 1e9);
    match (from, to) {
        (Side::Device, Side::Device) => fill_seconds(device, 2 * bytes),
        (Side::Host, Side::Host) => by_the_host,
        _ => timing.copy_us * 1e-6 + if pageable { by_the_host } else { bus_seconds(device, bytes) },
    }
}

/// A memset, or anything else that streams this many bytes through DRAM.
pub fn fill_seconds(device: &DeviceModel, bytes: u64) -> f64 {
    device.timing.launch_us * 1e-6 + bytes as f64 / dram_bandwidth(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(parts: &[(Resource, f64)]) -> f64 {
        let mut demand = Demand::default();
        parts.iter().for_each(|&(resource, seconds)| demand[resource] = seconds);
        (demand.seconds() * 100.0).round() / 100.0
    }

    #[test]
    fn the_busiest_resource_decides_and_rivals_add_a_little() {
        assert_eq!(seconds(&[(Resource::Dram, 10.0), (Resource::L2, 9.0), (Resource::Issue, 1.0)]), 10.0);
        assert_eq!(seconds(&[(Resource::Dram, 10.0), (Resource::Latency, 10.0)]), 12.6);
        assert_eq!(seconds(&[(Resource::L1, 4.0), (Resource::Shared, 6.0), (Resource::Launch, 2.0)]), 12.0);
    }
}
