//! The device's texture and surface objects, as the engine sees them.

use ir::TextureOp;

use crate::{Lanes, Operand, Region, TextureFaultKind, WARP};

/// A texture or surface object. It knows its texels' layout and formats; the engine finds and guards their bytes.
pub trait Texture: Send + Sync {
    /// The device address from which the offsets into [`TexelMemory`] count.
    fn address(&self) -> u64;

    /// Lists what [`Texture::execute`] would touch. Only an observed launch asks.
    fn footprint(&self, call: &TextureCall<'_>) -> Vec<Texel>;

    /// The results start as zeros. What it leaves in the other lanes means nothing.
    fn execute(
        &self,
        call: &TextureCall<'_>,
        memory: TexelMemory,
        results: &mut [[u64; WARP]],
    ) -> Result<(), TextureFault>;
}

/// One instruction, for those of its lanes that name the same object.
pub struct TextureCall<'a> {
    pub op: TextureOp,
    pub lanes: Lanes,
    /// The operands after the handle.
    pub operands: &'a [Operand<'a>],
}

impl TextureCall<'_> {
    /// A 32-bit operand in every lane.
    #[inline(always)]
    pub fn words(&self, operand: usize) -> [u32; WARP] {
        match self.operands[operand] {
            Operand::B32(words) => *words,
            Operand::Uniform(bits) => [bits as u32; WARP],
            other => other.to_array().map(|bits| bits as u32),
        }
    }

    pub fn bad_handle(&self, message: String) -> TextureFault {
        TextureFault { lane: self.lanes.first(), kind: TextureFaultKind::BadHandle, message }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextureFault {
    pub lane: usize,
    pub kind: TextureFaultKind,
    /// What the lane did, as a clause that can follow "a thread ".
    pub message: String,
}

/// Some bytes that one lane reads or writes through a texture or surface. A filtered sample has up to 16 of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    pub lane: u8,
    pub bytes: u8,
    pub address: u64,
    /// Where a GPU's caches would see it. That differs for a CUDA array, whose tiled layout this estimates.
    pub cache_address: u64,
}

/// The bytes from a texture's address to the end of their allocation. Beyond that, reads give zero and writes are lost.
#[derive(Clone, Copy)]
pub struct TexelMemory {
    pub(crate) region: Region,
    address: u64,
}

impl TexelMemory {
    pub fn new(region: Region, address: u64) -> TexelMemory {
        TexelMemory { region, address }
    }

    /// `BYTES` is at most 8.
    #[inline(always)]
    pub fn read<const BYTES: usize>(&self, offset: u64) -> u64 {
        let mut value = [0; 8];
        if let Some(data) = self.region.locate(self.address.wrapping_add(offset), BYTES as u64) {
            // SAFETY: the region vouches for the bytes that it located.
            value[..BYTES].copy_from_slice(&unsafe { data.cast::<[u8; BYTES]>().read() });
        }
        u64::from_le_bytes(value)
    }

    #[inline(always)]
    pub fn write<const BYTES: usize>(&self, offset: u64, value: u64) {
        if let Some(data) = self.region.locate(self.address.wrapping_add(offset), BYTES as u64) {
            // SAFETY: the region vouches for the bytes that it located.
            unsafe { data.copy_from_nonoverlapping(value.to_le_bytes()[..BYTES].as_ptr(), BYTES) };
        }
    }
}
