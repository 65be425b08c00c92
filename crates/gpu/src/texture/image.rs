//! Where each texel lies.

use engine::Texel;
use ir::TextureAttribute;

use super::shape::CUBE_FACES;
use super::{ArrayFlags, ArrayShape, TexelFormat};

/// Rows of texels in memory: a whole texture, or one level of a mipmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Image {
    /// From the start of the first level.
    pub offset: u64,
    /// Width, height and slices, each at least 1. A slice is a plane of a volume, a layer or a face.
    pub size: [u32; 3],
    pub pitch: u64,
}

impl Image {
    /// The rows of an array lie end to end.
    pub fn of_array(shape: &ArrayShape, offset: u64) -> Image {
        let size = shape.extent.map(|side| side.max(1) as u32);
        Image { offset, size, pitch: u64::from(size[0]) * u64::from(shape.format.bytes()) }
    }

    pub fn slice_bytes(&self) -> u64 {
        self.pitch * u64::from(self.size[1])
    }

    pub fn bytes(&self) -> u64 {
        self.slice_bytes() * u64::from(self.size[2])
    }

    /// The offset of a byte of a row.
    #[inline(always)]
    pub fn locate(&self, [byte, row, slice]: [u32; 3]) -> u64 {
        let rows = slice.wrapping_mul(self.size[1]).wrapping_add(row);
        self.offset.wrapping_add(u64::from(rows).wrapping_mul(self.pitch)).wrapping_add(byte.into())
    }

    /// The same in an estimate of a GPU's own, unpublished layout, which keeps neighbours in both directions close: a
    /// 32-byte sector is 16 bytes of 2 rows, and a 128-byte line is 32 bytes of 4 rows.
    fn locate_tiled(&self, [byte, row, slice]: [u32; 3]) -> u64 {
        let [byte, row, slice] = [byte, row, slice].map(u64::from);
        let band = slice * u64::from(self.size[1].div_ceil(4)) + row / 4;
        let line = band * self.pitch.div_ceil(32) + byte / 32;
        let sector = row / 2 % 2 * 2 + byte / 16 % 2;
        self.offset + line * 128 + sector * 32 + row % 2 * 16 + byte % 16
    }
}

/// The texels behind a texture or surface object.
#[derive(Clone, Debug)]
pub(super) struct Texels {
    pub address: u64,
    pub format: TexelFormat,
    /// Never empty.
    pub levels: Vec<Image>,
    /// Those of its array. None for linear and pitched memory.
    pub flags: Option<ArrayFlags>,
}

impl Texels {
    pub fn has(&self, flag: ArrayFlags) -> bool {
        self.flags.is_some_and(|flags| flags.has(flag))
    }

    pub fn slices_per_layer(&self) -> u32 {
        if self.has(ArrayFlags::CUBEMAP) { CUBE_FACES } else { 1 }
    }

    /// Zero unless it is layered.
    pub fn layers(&self) -> u32 {
        if self.has(ArrayFlags::LAYERED) { self.levels[0].size[2] / self.slices_per_layer() } else { 0 }
    }

    /// Answers what does not depend on a sampler.
    pub fn attribute(&self, attribute: TextureAttribute, level: u32) -> u32 {
        match attribute {
            TextureAttribute::Size(2) if self.has(ArrayFlags::LAYERED) || self.has(ArrayFlags::CUBEMAP) => 1,
            TextureAttribute::Size(axis) => {
                self.levels.get(level as usize).map_or(0, |image| image.size[usize::from(axis)])
            }
            TextureAttribute::Layers => self.layers(),
            TextureAttribute::Levels if self.levels.len() > 1 => self.levels.len() as u32,
            _ => 0,
        }
    }

    /// Describes a lane's access at a byte of a row, for observers.
    pub fn texel(&self, image: &Image, lane: usize, place: [u32; 3], bytes: u32) -> Texel {
        let address = self.address + image.locate(place);
        let is_tiled = self.flags.is_some() && image.size[1] > 1;
        let cache_address = if is_tiled { self.address + image.locate_tiled(place) } else { address };
        Texel { lane: lane as u8, bytes: bytes as u8, address, cache_address }
    }
}
