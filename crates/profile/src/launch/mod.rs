//! Models one launch, with counts whose size does not depend on how long it runs.
//!
//! The engine runs the resident blocks in turns, in an order that depends only on the program. A [`LaunchLog`] writes that
//! down in batches, and a [`StageChain`] of stages takes each in that order, on other threads if there are any:
//!
//! ```text
//! engine ──► Log ──► Counter ── visits ──► L1 ──► L2 ── levels ──► Clocks
//!                       └───────────────── ticks ────────────────────┘
//! ```

mod asynchronous;
mod batch;
mod chain;
mod clocks;
mod contention;
mod counter;
mod crowding;
mod demand;
mod divergence;
mod log;
mod overlap;
mod parts;
mod requests;
mod reuse;
mod spills;
mod staging;
mod summary;
mod tally;
mod traced;
mod traffic;
mod visit;
mod warps;

use std::ops::Range;
use std::sync::Arc;

pub use batch::TraceBatch;
pub use chain::StageChain;
pub use counter::LaunchCounter;
pub use demand::Model;
pub use divergence::BranchTally;
use engine::{Dim, Schedule};
use hardware::{BlockResources, DeviceModel, Occupancy};
use ir::SharedLayout;
pub use log::LaunchLog;
use report::Location;
pub use tally::Tally;

use crate::memory::ProfiledObjects;
use crate::plan::Plan;

/// Warp instructions in a turn. Short turns keep the warps of an SM abreast, as its schedulers do, which decides
/// what they find in the caches; long ones run faster.
const TURN: u32 = 256;
/// The warps of a block that often passes a barrier are abreast anyway. Most such blocks end within this many turns'
/// instructions, and so need not be put aside.
const TURNS_PER_SLICE: u32 = 16;
const MAX_RESIDENT_LOCAL_BYTES: u32 = 256 << 20;

pub fn schedule(interleaved_blocks: u32, is_traced: bool) -> Schedule {
    Schedule {
        interleaved_blocks,
        turn: TURN,
        turns_per_slice: TURNS_PER_SLICE,
        control_flow: true,
        is_traced,
        resumes_at: None,
    }
}

/// What is known of a launch before it runs.
pub struct Setup {
    pub device: Arc<DeviceModel>,
    pub ordinal: u32,
    pub kernel: String,
    pub symbol: Arc<str>,
    pub launched_at: Location,
    /// The kernel that launched it, unless the host did.
    pub parent: Option<String>,
    /// Of this kernel so far, with this one.
    pub launches: u64,
    pub grid: Dim,
    pub block: Dim,
    pub resources: BlockResources,
    pub occupancy: Occupancy,
    /// Of the kernel's own function, in the PTX.
    pub frame_bytes: u32,
    /// From `ptxas`, per thread.
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
    /// Whether the plan knows where they are.
    pub are_spills_placed: bool,
    pub shared: SharedLayout,
    pub plan: Arc<Plan>,
    /// For each parameter, its value if that is as wide as a pointer.
    pub pointers: Vec<Option<u64>>,
    pub objects: Arc<dyn ProfiledObjects>,
    /// The addresses of all `__constant__` variables, in order.
    pub constants: Arc<Vec<Range<u64>>>,
}

impl Setup {
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&side| u64::from(side)).product()
    }

    pub fn block_warps(&self) -> u32 {
        self.resources.threads.div_ceil(hardware::WARP_SIZE)
    }

    /// How many blocks the device holds at once.
    pub fn seats(&self) -> u32 {
        self.occupancy.blocks_per_sm.max(1) * self.device.sms
    }

    /// As many blocks take turns as the device would hold, unless their local memory would swamp this machine.
    pub fn interleaved_blocks(&self) -> u32 {
        let affordable = MAX_RESIDENT_LOCAL_BYTES / self.frame_bytes.saturating_mul(self.resources.threads).max(1);
        (self.blocks().min(self.seats().min(affordable).into()) as u32).max(1)
    }

    /// The name of the shared variable that holds `offset`.
    pub fn shared_variable(&self, offset: u64) -> Option<&str> {
        let index = self.shared.variables.iter().position(|range| range.contains(&(offset as u32)))?;
        Some(&self.plan.shared_names[index])
    }
}
