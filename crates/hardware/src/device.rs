//! What a GPU has, and how fast it is.

use serde::Deserialize;

// The same on every GPU of compute capability 7.0 or later.
pub const WARP_SIZE: u32 = 32;
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_BLOCK_DIM: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID_DIM: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
pub const MAX_REGISTERS_PER_BLOCK: u32 = 65_536;
/// What a block may use without `cudaFuncAttributeMaxDynamicSharedMemorySize`.
pub const DEFAULT_SHARED_PER_BLOCK: u32 = 48 << 10;
pub const CONSTANT_BYTES: u32 = 64 << 10;
pub const MAX_LOCAL_PER_THREAD: u32 = 512 << 10;
pub const TEXTURE_ALIGNMENT: u32 = 512;
pub const TEXTURE_PITCH_ALIGNMENT: u32 = 32;
pub const SCHEDULERS_PER_SM: u32 = 4;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceModel {
    /// As `--gpu` takes it.
    pub name: String,
    /// As `cudaDeviceProp` gives it.
    pub product: String,
    pub architecture: String,
    /// Major and minor.
    pub compute_capability: (u32, u32),
    pub sms: u32,
    /// The SMs in each of the groups that a cluster cannot reach beyond.
    #[serde(default)]
    pub sm_groups: Vec<u32>,
    pub clock_mhz: u32,

    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    pub registers_per_sm: u32,

    /// The array that an SM splits between L1 and shared memory.
    pub l1_and_shared_kib: u32,
    /// The sizes that its shared part can take, in rising order.
    pub shared_carveouts_kib: Vec<u32>,
    /// Shared memory that the system takes from each block.
    pub shared_reserved_bytes: u32,
    pub l2_kib: u32,
    /// Data that all SMs read is held once in each partition.
    pub l2_partitions: u32,

    pub memory_mib: u32,
    pub memory_clock_mhz: u32,
    pub memory_bus_bits: u32,
    pub pcie_generation: u32,

    pub timing: Timing,
}

macro_rules! timing {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// The parameters of the time model. They describe a device, never a kernel. Rates per SM are per cycle.
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Timing {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl Timing {
            pub(crate) fn fields(&self) -> impl Iterator<Item = (&'static str, f64)> {
                [$((stringify!($field), self.$field),)*].into_iter()
            }
        }
    };
}

timing! {
    shared_latency_cycles,
    l1_latency_cycles,
    l2_latency_cycles,
    dram_latency_cycles,
    /// Latencies vary. The last of twice as many loads returns later by this part of the mean.
    latency_spread,
    /// By what part of itself latency rises while DRAM is fully busy with reads and writes alike.
    dram_turnaround,
    /// What the texture unit adds to the latency of wherever the texels are.
    texture_latency_cycles,
    /// From one instruction to the next that needs its result.
    arithmetic_latency_cycles,
    /// From the last arrival at a barrier until the warps go on.
    barrier_cycles,
    /// From the end of a block until the next one in its place is under way.
    block_start_cycles,
    /// The least time between the starts of any two blocks on the device.
    block_dispatch_cycles,
    /// How many consecutive blocks an SM takes at a time, once the first wave has been dealt out one by one.
    refill_blocks,
    /// Between two atomics on floats in one sector of global memory.
    atomic_cycles,
    /// For how long any atomic holds a slice of L2, for each sector.
    atomic_sector_cycles,
    /// Between two atomics on one float in shared memory, each of which is a loop that others must repeat.
    shared_retry_cycles,
    /// Between two packets of stores that an SM sends to L2: one for each line, however little of it is written.
    store_packet_cycles,
    /// What the way to another block of the cluster adds to the latency of shared memory.
    remote_latency_cycles,
    /// How long an arrival at a cluster's barrier takes to publish the warp's writes.
    cluster_release_cycles,
    /// What a bulk copy adds to the latency of wherever its bytes are.
    bulk_latency_cycles,

    fp32_lanes_per_sm,
    fp64_lanes_per_sm,
    integer_lanes_per_sm,
    /// Reciprocals, roots, exponentials and conversions.
    special_lanes_per_sm,
    load_store_lanes_per_sm,
    texture_lanes_per_sm,
    /// Multiply-adds of 16-bit floats.
    tensor_fma_per_sm,
    /// What an SM's bulk copies can move, and what it can exchange with the other SMs of its cluster.
    bulk_bytes_per_sm,
    remote_bytes_per_sm,
    /// What an SM can send to L2.
    store_bytes_per_sm,
    /// What the whole device can read.
    l2_bytes_per_cycle,
    /// How many times as long L2 takes to write a byte.
    l2_write_cost,
    /// How many times as long as those to global memory scattered stores to local memory take.
    local_scatter_cost,
    /// The part of the peak bandwidth that a kernel can reach.
    dram_efficiency,
    /// The least that L2 fetches: 32, 64 or 128.
    dram_fetch_bytes,
    /// An access to part of a line takes DRAM as long as streaming this many bytes, if the one before was close by.
    dram_access_bytes,
    /// The same if it was not, for a read and for a write.
    dram_read_jump_bytes,
    dram_write_jump_bytes,

    /// How long an empty kernel takes on the device.
    launch_us,
    /// How long the host takes to queue a piece of work.
    call_us,
    /// How long the smallest copy over PCIe takes.
    copy_us,
    /// For a kernel's load from mapped host memory.
    pcie_latency_us,
    /// To serve a fault on managed memory, beside moving the bytes.
    page_fault_us,
    pinned_copy_gb_per_s,
    pageable_copy_gb_per_s,
}

impl DeviceModel {
    /// The number in `sm_80`.
    pub fn sm_version(&self) -> u32 {
        self.compute_capability.0 * 10 + self.compute_capability.1
    }

    pub fn warps_per_sm(&self) -> u32 {
        self.threads_per_sm / WARP_SIZE
    }

    /// In bytes.
    pub fn shared_per_sm(&self) -> u32 {
        self.shared_carveouts_kib.last().map_or(0, |kib| kib << 10)
    }

    /// In bytes, for a kernel that opts in to more than [`DEFAULT_SHARED_PER_BLOCK`].
    pub fn shared_per_block_optin(&self) -> u32 {
        self.shared_per_sm() - self.shared_reserved_bytes
    }

    pub fn l2_bytes(&self) -> u64 {
        u64::from(self.l2_kib) << 10
    }

    pub fn memory_bytes(&self) -> u64 {
        u64::from(self.memory_mib) << 20
    }

    pub fn clock_hz(&self) -> f64 {
        f64::from(self.clock_mhz) * 1e6
    }

    /// Peak, in bytes a second: two transfers a clock over the whole bus.
    pub fn dram_bandwidth(&self) -> f64 {
        2.0 * f64::from(self.memory_clock_mhz) * 1e6 * f64::from(self.memory_bus_bits) / 8.0
    }

    /// For the whole device, in bytes a second. An estimate.
    pub fn l2_bandwidth(&self) -> f64 {
        self.timing.l2_bytes_per_cycle * self.clock_hz()
    }

    /// Peak each way over 16 lanes, in bytes a second. It doubles with each generation.
    pub fn pcie_bandwidth(&self) -> f64 {
        15.75e9 * 2f64.powi(self.pcie_generation as i32 - 3)
    }
}
