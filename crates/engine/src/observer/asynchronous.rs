//! Operations that go on beside the thread that starts them, as an observer sees them. Addresses are as in a
//! [`Request`](super::Request), and not yet checked.

use std::ops::Range;

use ir::Space;
use numeric::matrix::{MatrixRole, Mma};

use crate::Region;

/// A bulk copy or reduction, or one lane's `st.async` or `red.async`. A multicast is one for each block that it reaches.
#[derive(Clone, Copy, Debug)]
pub struct AsyncTransfer<'a> {
    pub kind: AsyncTransferKind,
    /// Global or shared; none for a value from a register.
    pub from: Option<Space>,
    pub to: Space,
    pub pieces: &'a [CopyPiece],
    /// The generic address of its tensor map.
    pub map: Option<u64>,
    /// What that map says.
    pub tensor: Option<&'a ir::TensorMap>,
    pub completion: Completion,
    /// An earlier event of the same multicast has read the source.
    pub is_repeat: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsyncTransferKind {
    Copy,
    /// Combines each element with the one that is there, atomically.
    Reduce,
}

/// Bytes that lie side by side in both memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyPiece {
    /// None where the target is filled, or comes from a register.
    pub from: Option<u64>,
    pub to: u64,
    pub bytes: u32,
}

/// How threads learn that a transfer is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// By the issuing thread's bulk groups.
    Group,
    /// By the `mbarrier` at this shared address, whose phase may be waiting for these very bytes and no more.
    Barrier { address: u32, ends_phase: bool },
}

/// One warp's 16 rows of a `wgmma`. Its instruction's operands start with the accumulators and then any registers of `A`.
#[derive(Clone, Copy, Debug)]
pub struct WgmmaProduct<'a> {
    pub strips: &'a [SharedStrip],
    pub columns: u16,
    /// Registers.
    pub accumulators: u16,
    pub registers_of_a: u16,
    /// Whether it adds to the accumulators, rather than replace them.
    pub accumulates: bool,
    pub mma: Mma,
    /// That of the warp's block.
    pub(crate) shared: Region,
}

impl WgmmaProduct<'_> {
    /// Eight bytes of a strip. None if they lie outside shared memory.
    pub fn word_at(&self, address: u32) -> Option<u64> {
        let data = self.shared.locate(address.into(), 8)?;
        // SAFETY: the region vouches for the bytes that it located.
        Some(u64::from_le(unsafe { data.cast::<u64>().read_unaligned() }))
    }
}

/// Bytes of shared memory that a product reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedStrip {
    pub address: u32,
    pub bytes: u32,
    pub role: MatrixRole,
    /// The rows of the warp's result that depend on them if they are of `A`, and else its columns.
    pub lines: Range<u16>,
}
