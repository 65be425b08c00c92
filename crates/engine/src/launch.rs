//! What to run, and how its threads are numbered.

use ir::{SiteId, Sites};

use crate::WARP;

/// x, y and z.
pub type Dim = [u32; 3];

/// One launch of a [`Kernel`](crate::Kernel). The caller has checked it against the device's limits.
#[derive(Clone, Debug)]
pub struct Launch<'a> {
    pub grid: Dim,
    pub block: Dim,
    /// In blocks. It divides the grid, and has at most 16.
    pub cluster: Dim,
    /// Whether the program has named that size.
    pub is_explicit_cluster: bool,
    /// Only the grid's first clusters run, with this many blocks in all.
    pub most_blocks: u64,
    pub dynamic_shared_bytes: u32,
    /// The kernel's parameter space.
    pub parameters: &'a [u8],
    /// The device address of each of the program's variables, by [`ir::GlobalId`].
    pub globals: &'a [u64],
    /// The most CPU threads to use, the calling one included. An observed launch uses only that one.
    pub cpu_threads: usize,
    /// How many blocks fit on the device at once. Blocks that wait for any beyond those are deadlocked.
    pub resident_blocks: u32,
    pub sm_count: u32,
    pub warps_per_sm: u32,
    /// The local memory that a thread may use for calls and `alloca`, beyond the kernel's own frame.
    pub stack_bytes: u32,
    pub grid_id: u64,
    /// The address that a cooperative launch passes in `%envreg1` and `%envreg2`, else 0.
    pub grid_workspace: u64,
    pub clock_mhz: u32,
    /// The device clock when the launch starts. From there it advances with the instructions that a block runs.
    pub start_cycle: u64,
}

impl Launch<'_> {
    pub fn clusters(&self) -> u64 {
        let whole: u64 = self.grid.iter().map(|&side| u64::from(side)).product();
        whole.min(self.most_blocks) / u64::from(self.cluster_blocks())
    }

    pub fn cluster_blocks(&self) -> u32 {
        self.cluster.iter().product()
    }

    /// The number in the grid of a cluster's block. Clusters are numbered as blocks are, and so are ranks.
    #[inline]
    pub fn block_in_cluster(&self, cluster: u64, rank: u32) -> u64 {
        if self.cluster == [1; 3] {
            return cluster;
        }
        let outer = coordinates(cluster, [0, 1, 2].map(|axis| self.grid[axis] / self.cluster[axis]));
        let inner = coordinates(rank.into(), self.cluster);
        let [x, y, z] = [0, 1, 2].map(|axis| u64::from(outer[axis] * self.cluster[axis] + inner[axis]));
        x + u64::from(self.grid[0]) * (y + u64::from(self.grid[1]) * z)
    }

    pub fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn block_warps(&self) -> u32 {
        self.block_threads().div_ceil(WARP as u32)
    }
}

/// The coordinates of item `number` of a grid or a block, where x counts fastest.
#[inline]
pub fn coordinates(number: u64, size: Dim) -> Dim {
    if number < size[0].into() {
        return [number as u32, 0, 0];
    }
    let width = u64::from(size[0]);
    let height = u64::from(size[1]);
    let row = number / width;
    [(number % width) as u32, (row % height) as u32, (row / height) as u32]
}

/// A thread, by its block's number in the grid and its own in the block. See [`coordinates`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    pub block: u64,
    pub thread: u32,
}

/// Where a thread is: its instruction, then each call that is under way, innermost first. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trail(pub Vec<SiteId>);

impl Trail {
    /// The innermost site that has a place in the user's own code, else the instruction's. Its chain has the calls
    /// that lead to it.
    pub fn user_site(&self, sites: &Sites) -> SiteId {
        let position = self.0.iter().position(|&site| sites.user_place(site).is_some()).unwrap_or(0);
        sites.reached_by(self.0[position], self.0[position + 1..].iter().rev().copied())
    }
}
