//! Whether shared memory is only a detour: each byte written once, and read once by the thread that wrote it.
//!
//! Two blocks are followed, and only until the first access that makes real use of it.

use engine::At;
use report::Operation;

use crate::request::{Outline, WarpRequest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Byte {
    Unwritten,
    WrittenBy(u16),
    Read,
}

/// No block has more shared memory: an address beyond this is a wild one.
const MAX_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct StagingTracker {
    blocks: [u64; 2],
    bytes: [Vec<Byte>; 2],
    is_disproved: bool,
    has_read: bool,
    first_store: Option<usize>,
}

impl StagingTracker {
    pub fn new(blocks: [u64; 2]) -> StagingTracker {
        StagingTracker { blocks, bytes: Default::default(), is_disproved: false, has_read: false, first_store: None }
    }

    /// `tally` is the index of the request's.
    #[inline(always)]
    pub fn add(&mut self, at: &At, request: Outline, tally: usize) {
        if !self.is_disproved
            && let Some(index) = self.blocks.iter().position(|&block| block == at.block)
        {
            let at = *at;
            self.is_disproved = !request.spelt_out(|request| self.follow(index, &at, request, tally));
        }
    }

    /// Something other than its writer has used shared memory.
    pub fn disprove(&mut self) {
        self.is_disproved = true;
    }

    /// The tally of the first store, if shared memory was a detour.
    pub fn needless_store(&self) -> Option<usize> {
        self.first_store.filter(|_| self.has_read && !self.is_disproved)
    }

    fn follow(&mut self, index: usize, at: &At, request: &WarpRequest, tally: usize) -> bool {
        match request.op {
            Operation::Load => self.has_read = true,
            Operation::Store => _ = self.first_store.get_or_insert(tally),
            Operation::Atomic => return false,
        }
        let bytes = &mut self.bytes[index];
        request.lanes.into_iter().all(|lane| {
            let written = Byte::WrittenBy(at.thread(lane).thread as u16);
            let (before, after) =
                if request.op == Operation::Load { (written, Byte::Read) } else { (Byte::Unwritten, written) };
            let start = (request.addresses[lane] as usize).min(MAX_BYTES);
            let end = start + request.bytes as usize;
            bytes.resize(bytes.len().max(end), Byte::Unwritten);
            bytes[start..end].iter_mut().all(|byte| std::mem::replace(byte, after) == before)
        })
    }
}
