//! A texture or surface instruction, as an observer sees it.

use std::ops::Range;

use ir::{MemoryAccess, Space, TextureOp};

use super::Request;
use crate::{AccessKind, Lanes, Operand, Region, Spread, Texel, WARP};

/// The event of one texture or surface instruction.
pub struct TextureRequest<'a> {
    pub op: TextureOp,
    pub kind: AccessKind,
    /// A lane that reads only the border, or is dropped at the boundary, has none.
    pub texels: &'a [Texel],
    pub(crate) operands: &'a [Operand<'a>],
    pub(crate) region: Region,
}

impl TextureRequest<'_> {
    /// The addresses of the memory that holds the texels.
    pub fn extent(&self) -> Range<u64> {
        self.region.start..self.region.start + self.region.bytes
    }

    /// The same as ordinary loads or stores, in each of which a lane has at most one texel.
    pub fn each_request(&self, mut visit: impl FnMut(Lanes, &Request<'_>)) {
        for texels in self.texels.chunk_by(|a, b| a.lane < b.lane) {
            let bytes = texels[0].bytes;
            let (element_bytes, values) = match self.op {
                TextureOp::Store(access) => {
                    (access.element_bytes, &self.operands[self.operands.len() - usize::from(access.count)..])
                }
                _ => (bytes.min(4), &[][..]),
            };
            let lanes = texels.iter().map(|texel| usize::from(texel.lane)).collect();
            let mut addresses = [0; WARP];
            for texel in texels {
                addresses[usize::from(texel.lane)] = texel.address;
            }
            let request = Request {
                kind: self.kind,
                atomic: None,
                access: &MemoryAccess::new(Space::Global, element_bytes, bytes / element_bytes),
                space: Space::Global,
                addresses: &addresses,
                is_uniform: false,
                spread: Spread::of(&addresses, lanes, bytes.into()),
                values,
                users: Lanes::ALL,
                local_bytes: 0,
                region: self.region,
            };
            visit(lanes, &request);
        }
    }
}
