//! How a launch can go wrong, and where its threads then stand.

mod bulk;

use std::sync::Arc;

pub use bulk::{Aligned, BulkFault};
use ir::Space;
use ir::mbarrier::{CountOverflow, MbarrierCounts};

use crate::{Lanes, Thread, Trail};

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Fault(Box<Fault>),
    /// No thread can make progress. Lists the unfinished threads of the resident blocks.
    Deadlock(Vec<Standing>),
    /// [`DeviceServices::proceed`](crate::DeviceServices::proceed) said no.
    Stopped(Vec<Standing>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub thread: Thread,
    pub trail: Trail,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    /// Outside all memory of the space, or a write to a space that is read-only.
    IllegalAddress(BadAccess),
    Misaligned(BadAccess),
    /// The address names another block of the cluster.
    Remote(RemoteFault, BadAccess),
    /// With the counts that the object had.
    Mbarrier {
        misuse: CountOverflow,
        address: u32,
        counts: MbarrierCounts,
    },
    /// Of the thread in the fault and the other lanes of its warp that failed with it.
    Assertions(Vec<Assertion>),
    Trap,
    StackOverflow,
    BadFunctionPointer(u64),
    InvalidFree(u64),
    /// With what the thread did, as a clause that can follow "a thread ".
    Texture(TextureFaultKind, String),
    Bulk(BulkFault),
    /// An operand that the instruction does not allow, in words.
    IllegalOperand(String),
    /// A matrix descriptor leads outside shared memory, in words.
    BadDescriptor(String),
    Unsupported(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureFaultKind {
    /// The handle names no object, or one of the wrong sort.
    BadHandle,
    /// The object has outlived its memory.
    Freed,
    OutOfBounds,
    Misaligned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemoteFault {
    NoSuchBlock,
    OutOfBounds,
    /// The instruction reaches only the shared memory of its own block.
    OutOfReach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    pub kind: AccessKind,
    /// Never generic. In shared, local and parameter space the address is an offset.
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    pub thread: Thread,
    pub condition: String,
    pub file: String,
    pub line: u32,
    pub function: String,
}

/// Lanes of one warp that stand at the same instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub block: u64,
    pub warp: u32,
    pub lanes: Lanes,
    pub trail: Trail,
    pub activity: Activity,
}

impl Standing {
    pub fn first_thread(&self) -> Thread {
        Thread { block: self.block, thread: self.warp * crate::WARP as u32 + self.lanes.0.trailing_zeros() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// In a loop that reads memory again and again. The trail leads to that read.
    Polling,
    /// Waiting for the other lanes of a branch to catch up.
    Rejoining,
    AtBarrier(u32),
    /// At either half of the cluster's barrier.
    AtClusterBarrier {
        /// Whether the warp is counted in the phase under way.
        has_arrived: bool,
    },
    /// Waiting for the phase of an `mbarrier` to end. The trail leads to its test.
    AtMbarrier {
        address: u32,
        counts: MbarrierCounts,
    },
    /// At `wgmma.fence` or `wgmma.commit_group`, which the other warps of the warpgroup have not reached.
    AtWarpgroup,
    /// At a warp primitive whose mask names lanes that have not come.
    AtCollective {
        missing: Lanes,
    },
}
