//! The dimensions of a CUDA array, and which of them a GPU allows.

use super::{TexelFormat, limits};
use crate::{Code, Error, Result, require};

pub(super) const CUBE_FACES: u32 = 6;

/// The flags of an array. The runtime and the driver API number them alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArrayFlags(pub u32);

impl ArrayFlags {
    pub const LAYERED: ArrayFlags = ArrayFlags(0x1);
    pub const SURFACE: ArrayFlags = ArrayFlags(0x2);
    pub const CUBEMAP: ArrayFlags = ArrayFlags(0x4);
    pub const GATHER: ArrayFlags = ArrayFlags(0x8);
    const COLOUR_ATTACHMENT: ArrayFlags = ArrayFlags(0x20);
    /// Sparse, or with deferred mapping.
    const UNBACKED: ArrayFlags = ArrayFlags(0x40 | 0x80);

    pub fn has(self, flag: ArrayFlags) -> bool {
        self.0 & flag.0 != 0
    }
}

/// An array as the program describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayShape {
    pub format: TexelFormat,
    /// Width, height and depth in texels; 0 for a dimension that it lacks. Layers and faces count as depth.
    pub extent: [u64; 3],
    pub flags: ArrayFlags,
}

impl ArrayShape {
    /// Whether the depth counts separate images, which no filter blends and no mipmap halves.
    pub(super) fn is_stack(&self) -> bool {
        self.flags.has(ArrayFlags::LAYERED) || self.flags.has(ArrayFlags::CUBEMAP)
    }

    pub(super) fn dimensions(&self) -> usize {
        self.extent[..if self.is_stack() { 2 } else { 3 }].iter().filter(|side| **side != 0).count()
    }

    pub(super) fn validate(&self, is_mipmap: bool) -> Result<()> {
        use ArrayFlags as Flags;
        let [width, height, depth] = self.extent;
        let flags = self.flags;
        if flags.has(Flags::UNBACKED) {
            return Err(Error::unsupported("a sparse array, or one with deferred mapping,"));
        }
        let known = [Flags::LAYERED, Flags::SURFACE, Flags::CUBEMAP, Flags::GATHER, Flags::COLOUR_ATTACHMENT];
        require(known.iter().fold(flags.0, |rest, flag| rest & !flag.0) == 0, "the array's flags have an unknown bit")?;
        require(width != 0, "the array's width is 0")?;
        require(
            depth != 0 || !self.is_stack(),
            "a layered array or a cubemap needs its number of layers as the depth",
        )?;
        require(depth == 0 || height != 0 || self.is_stack(), "the array has a depth but no height")?;
        require(!flags.has(Flags::GATHER) || (height != 0 && depth == 0), "only a 2D array can be gathered from")?;
        if flags.has(Flags::CUBEMAP) {
            let faces = u64::from(CUBE_FACES);
            require(width == height, "the faces of a cubemap must be square")?;
            require(depth % faces == 0, "a cubemap needs a depth of 6 for each cube")?;
            require(depth == faces || flags.has(Flags::LAYERED), "several cubes need `cudaArrayLayered`")?;
        }
        let names = ["texels of width", "texels of height", if self.is_stack() { "layers" } else { "texels of depth" }];
        for ((asked, limit), what) in self.extent.into_iter().zip(self.limit(is_mipmap)).zip(names) {
            if asked > limit.into() {
                return Err(Error::limit(Code::InvalidValue, what, asked, limit.into()));
            }
        }
        Ok(())
    }

    fn limit(&self, is_mipmap: bool) -> [u32; 3] {
        let [_, height, depth] = self.extent;
        let has = |flag| self.flags.has(flag);
        let plane = |[width, height]: [u32; 2]| [width, height, 0];
        let stack = |[side, layers]: [u32; 2]| [side, side, layers];
        let is_deep = depth > limits::TEXTURE_3D[2].into() && !has(ArrayFlags::SURFACE);
        match (height, depth) {
            _ if has(ArrayFlags::CUBEMAP) => stack(limits::TEXTURE_CUBEMAP_LAYERED),
            (0, 0) if has(ArrayFlags::SURFACE) => [limits::SURFACE_1D, 0, 0],
            (0, 0) if is_mipmap => [limits::TEXTURE_1D_MIPMAP, 0, 0],
            (0, 0) => [limits::TEXTURE_1D, 0, 0],
            (0, _) => stack(limits::TEXTURE_1D_LAYERED),
            (_, 0) if has(ArrayFlags::GATHER) => plane(limits::TEXTURE_2D_GATHER),
            (_, 0) if is_mipmap => plane(limits::TEXTURE_2D_MIPMAP),
            (_, 0) => plane(limits::TEXTURE_2D),
            _ if has(ArrayFlags::LAYERED) => limits::TEXTURE_2D_LAYERED,
            _ if is_deep => limits::TEXTURE_3D_ALTERNATE,
            _ => limits::TEXTURE_3D,
        }
    }

    /// The shapes of a complete mipmap, from this one down to a single texel.
    pub(super) fn levels(self) -> impl Iterator<Item = ArrayShape> {
        std::iter::successors(Some(self), |finer| {
            let mut coarser = *finer;
            for side in &mut coarser.extent[..if finer.is_stack() { 2 } else { 3 }] {
                *side = (*side / 2).max((*side).min(1));
            }
            (coarser != *finer).then_some(coarser)
        })
    }
}
