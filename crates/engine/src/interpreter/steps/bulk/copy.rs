//! One thread's copy, worked out down to its bytes.

use ir::{Atomic, BulkElement, BulkRoute, CHUNK, TensorMap};

use crate::CopyPiece;

pub struct BulkCopy {
    pub route: BulkRoute,
    /// What it moves, as if there were no swizzle: for a tensor, the parts of each row.
    pub runs: Vec<CopyPiece>,
    /// The tensor map, and its generic address.
    pub map: Option<(u64, TensorMap)>,
    pub reduction: Option<(Atomic, BulkElement)>,
    /// What its mbarrier is told. For a box that includes all that lies outside the tensor.
    pub bytes: u32,
}

impl BulkCopy {
    #[inline]
    pub fn swizzle(&self) -> Option<u32> {
        self.map.as_ref()?.1.swizzle
    }

    /// A run's address in shared memory.
    #[inline]
    fn near(&self, run: CopyPiece) -> u64 {
        if self.route.writes_global() { run.from.unwrap_or(0) } else { run.to }
    }

    /// The bits that the swizzle flips in a run's shared addresses: the number of their 128-byte line picks the chunk.
    #[inline]
    pub fn twist(&self, run: CopyPiece) -> u64 {
        self.swizzle().map_or(0, |span| self.near(run) >> 3 & u64::from(span - CHUNK))
    }

    /// A run, cut where the swizzle parts it.
    #[inline]
    pub fn pieces(&self, run: CopyPiece) -> impl Iterator<Item = CopyPiece> + use<> {
        let twist = self.twist(run);
        let near = self.near(run);
        let is_store = self.route.writes_global();
        let mut done = 0;
        std::iter::from_fn(move || {
            let rest = Some(run.bytes - done).filter(|&rest| rest > 0)?;
            let offset = u64::from(done);
            let shared = (near + offset) ^ twist;
            let bytes = if twist == 0 { rest } else { rest.min(CHUNK - shared as u32 % CHUNK) };
            done += bytes;
            Some(match is_store {
                true => CopyPiece { from: Some(shared), to: run.to.wrapping_add(offset), bytes },
                false => CopyPiece { from: run.from.map(|from| from.wrapping_add(offset)), to: shared, bytes },
            })
        })
    }
}
