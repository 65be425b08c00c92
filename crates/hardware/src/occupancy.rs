//! How many blocks of a kernel fit on one SM, and what stops more from fitting.

use crate::{DeviceModel, MAX_REGISTERS_PER_BLOCK, MAX_THREADS_PER_BLOCK, SCHEDULERS_PER_SM, WARP_SIZE};

/// A warp's registers are allocated in multiples of this.
const REGISTER_UNIT: u32 = 256;
/// The hardware's limit: one more than a compiler may use.
const ALLOCATABLE_REGISTERS_PER_THREAD: u32 = 256;

/// What one block asks of an SM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockResources {
    pub threads: u32,
    /// Per thread.
    pub registers: u32,
    /// Static and dynamic together, without the system's reserve.
    pub shared_bytes: u32,
    /// `cudaFuncAttributePreferredSharedMemoryCarveout`, in percent of the most that an SM offers.
    pub preferred_carveout: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
}

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Limiter::Warps => "warps per SM",
            Limiter::Blocks => "blocks per SM",
            Limiter::Registers => "registers",
            Limiter::SharedMemory => "shared memory",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// 0 when the block cannot be launched at all.
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    /// Resident warps as a fraction of the SM's limit, whatever the size of the grid.
    pub fraction: f64,
    /// The first resource in `limits` that allows no more.
    pub limiter: Limiter,
    /// The blocks that each resource alone would allow: `u32::MAX` for one that is not used.
    pub limits: [(Limiter, u32); 4],
    /// The part of the SM's array that serves as shared memory.
    pub carveout_bytes: u32,
    /// The part that is left for L1.
    pub l1_bytes: u32,
}

impl DeviceModel {
    pub fn occupancy(&self, block: BlockResources) -> Occupancy {
        let warps = block.threads.div_ceil(WARP_SIZE).max(1);
        let shared = self.allocated_shared(block.shared_bytes);
        let by_warps = if block.threads > MAX_THREADS_PER_BLOCK { 0 } else { self.warps_per_sm() / warps };
        let offered = match block.preferred_carveout {
            Some(percent) => self.carveout_for((self.shared_per_sm() * percent.min(100) / 100).max(shared)),
            None => self.shared_per_sm(),
        };
        let limits = [
            (Limiter::Warps, by_warps),
            (Limiter::Blocks, self.blocks_per_sm),
            (Limiter::Registers, self.blocks_by_registers(block.registers, warps)),
            (Limiter::SharedMemory, offered.checked_div(shared).unwrap_or(u32::MAX)),
        ];
        let (limiter, blocks_per_sm) = limits.into_iter().min_by_key(|&(_, blocks)| blocks).unwrap_or(limits[0]);
        let carveout_bytes =
            if block.preferred_carveout.is_some() { offered } else { self.carveout_for(blocks_per_sm * shared) };
        Occupancy {
            blocks_per_sm,
            warps_per_sm: blocks_per_sm * warps,
            fraction: f64::from(blocks_per_sm * warps) / f64::from(self.warps_per_sm()),
            limiter,
            limits,
            carveout_bytes,
            l1_bytes: (self.l1_and_shared_kib << 10) - carveout_bytes,
        }
    }

    /// The occupancy at each block size that is a whole number of warps, smallest first.
    pub fn occupancy_by_block_size(&self, block: BlockResources) -> impl Iterator<Item = (u32, Occupancy)> {
        let sizes = (WARP_SIZE..=MAX_THREADS_PER_BLOCK).step_by(WARP_SIZE as usize);
        sizes.map(move |threads| (threads, self.occupancy(BlockResources { threads, ..block })))
    }

    fn allocated_shared(&self, bytes: u32) -> u32 {
        let unit = if self.compute_capability.0 < 8 { 256 } else { 128 };
        bytes.saturating_add(self.shared_reserved_bytes).checked_next_multiple_of(unit).unwrap_or(u32::MAX)
    }

    /// The smallest carve-out that holds `bytes`, or the largest there is.
    fn carveout_for(&self, bytes: u32) -> u32 {
        self.shared_carveouts_kib
            .iter()
            .map(|kib| kib << 10)
            .find(|&size| size >= bytes)
            .unwrap_or(self.shared_per_sm())
    }

    /// Each scheduler has its own share of the register file, and a warp cannot straddle two.
    fn blocks_by_registers(&self, registers: u32, warps: u32) -> u32 {
        if registers > ALLOCATABLE_REGISTERS_PER_THREAD {
            return 0;
        }
        let per_warp = (registers * WARP_SIZE).next_multiple_of(REGISTER_UNIT);
        if per_warp.saturating_mul(warps.next_multiple_of(SCHEDULERS_PER_SM)) > MAX_REGISTERS_PER_BLOCK {
            return 0;
        }
        let warps_per_scheduler = (self.registers_per_sm / SCHEDULERS_PER_SM).checked_div(per_warp);
        warps_per_scheduler.map_or(u32::MAX, |fitting| fitting * SCHEDULERS_PER_SM / warps)
    }
}
