//! Where each texel lies.

use engine::Texel;
use ir::TextureAttribute;

use super::shape::CUBE_FACES;
use super::{ArrayFlags, ArrayShape, TexelFormat};

/// Rows of texels in memory: a whole texture, or one level of a mipmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TexelImage {
    /// From the start of the first level.
    pub offset: u64,
    /// Width, height and slices, each at least 1. A slice is a plane of a volume, a layer or a face.
    pub size: [u32; 3],
    pub pitch: u64,
}

impl TexelImage {
    /// The rows of an array lie end to end.
    pub fn of_array(shape: &ArrayShape, offset: u64) -> TexelImage {
        let size = shape.extent.map(|side| side.max(1) as u32);
        TexelImage { offset, size, pitch: u64::from(size[0]) * u64::from(shape.format.bytes()) }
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
        // Only a single row can be longer than 32 bits can tell, and a short product is quicker.
        self.offset.wrapping_add(u64::from(rows) * u64::from(self.pitch as u32)).wrapping_add(byte.into())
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TexelStorage {
    Linear,
    Pitched,
    Array,
    Mipmap,
}

/// The texels behind a texture or surface object.
#[derive(Clone, Debug)]
pub(super) struct Texels {
    pub address: u64,
    pub format: TexelFormat,
    /// Never empty.
    pub levels: Vec<TexelImage>,
    pub storage: TexelStorage,
    /// Those of its array, if it has one.
    pub flags: ArrayFlags,
    /// 1, 2 or 3. Layers and faces are none.
    pub dimensions: usize,
}

impl Texels {
    pub fn has(&self, flag: ArrayFlags) -> bool {
        self.flags.has(flag)
    }

    fn is_stack(&self) -> bool {
        self.has(ArrayFlags::LAYERED) || self.has(ArrayFlags::CUBEMAP)
    }

    pub fn is_array(&self) -> bool {
        matches!(self.storage, TexelStorage::Array | TexelStorage::Mipmap)
    }

    pub fn slices_per_layer(&self) -> u32 {
        if self.has(ArrayFlags::CUBEMAP) { CUBE_FACES } else { 1 }
    }

    /// Zero unless it is layered.
    pub fn layers(&self) -> u32 {
        if self.has(ArrayFlags::LAYERED) { self.levels[0].size[2] / self.slices_per_layer() } else { 0 }
    }

    /// The bits of fraction that a normalised coordinate keeps in one of the levels. Large ones get more.
    pub fn fraction_bits(&self, image: &TexelImage, axis: usize) -> u32 {
        let beyond = |side: u32, limits: [u32; 2]| limits.iter().filter(|limit| side > **limit).count() as u32;
        let [width, height, depth] = image.size;
        let is_plain = self.storage != TexelStorage::Mipmap
            && self.dimensions < 3
            && !self.is_stack()
            && !self.has(ArrayFlags::GATHER);
        let for_plane = beyond(width.max(height), [8192, if is_plain { 65_536 } else { 16_384 }]);
        // The first of these was only narrowed down to between 2,283 and 2,320.
        let for_depth = if self.dimensions == 3 { beyond(depth, [2304, 16_384]) } else { 0 };
        21 + if axis == 2 { for_depth } else { for_plane.max(for_depth) }
    }

    /// What `suq` gives for the width, height and depth: the slices follow the last dimension.
    pub fn surface_size(&self) -> [u32; 3] {
        let image = &self.levels[0];
        self.size_with(image, if self.is_stack() { image.size[2] } else { 0 })
    }

    /// The same for `txq`, which counts no faces, and takes a line for a plane.
    pub fn texture_size(&self, level: u32) -> [u32; 3] {
        let Some(image) = self.levels.get(level as usize) else { return [0; 3] };
        let [width, height, depth] = self.size_with(image, self.layers());
        [width, height.max(1), depth]
    }

    fn size_with(&self, image: &TexelImage, slices: u32) -> [u32; 3] {
        let [width, height, _] = image.size;
        match self.dimensions {
            1 => [width, slices, 0],
            2 => [width, height, slices],
            _ => image.size,
        }
    }

    /// The number of layers or of levels.
    pub fn count(&self, attribute: TextureAttribute) -> u32 {
        match attribute {
            TextureAttribute::Layers => self.layers(),
            TextureAttribute::Levels if self.levels.len() > 1 => self.levels.len() as u32,
            _ => 0,
        }
    }

    /// Describes a lane's access at a byte of a row, for observers.
    pub fn texel(&self, image: &TexelImage, lane: usize, place: [u32; 3], bytes: u32) -> Texel {
        let address = self.address + image.locate(place);
        let is_tiled = self.is_array() && image.size[1] > 1;
        let cache_address = if is_tiled { self.address + image.locate_tiled(place) } else { address };
        Texel { lane: lane as u8, bytes: bytes as u8, address, cache_address }
    }
}
