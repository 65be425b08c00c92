//! CUDA arrays, and the texture and surface objects through which kernels reach them.
//!
//! An array is an ordinary allocation whose rows lie end to end, so copies and observers treat it like pitched memory.
//! `array` and `object` serve the host's calls. `sampled` and `surface` serve the kernels'.
//!
//! A sample has an H100's very bits. `level` and `gradient` choose its levels, `taps` its texels and their weights,
//! and `filter` blends them.

mod array;
mod cube;
mod filter;
mod format;
mod gradient;
mod image;
mod level;
pub mod limits;
mod object;
mod operands;
mod resource;
mod sampled;
mod sampler;
mod shape;
mod srgb;
mod surface;
mod taps;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

pub use array::{ArrayId, MipmapId};
pub use format::{ChannelKind, TexelFormat};
pub use object::TextureDescription;
pub use resource::{ResourceView, TextureResource};
pub use sampler::{AddressMode, Filter, Sampler};
pub use shape::{ArrayFlags, ArrayShape};

use crate::DeviceId;

/// Every array and object of a platform.
#[derive(Default)]
pub(crate) struct Textures {
    arrays: FxHashMap<ArrayId, array::CudaArray>,
    /// The levels of each, finest first.
    mipmaps: FxHashMap<MipmapId, Vec<ArrayId>>,
    objects: FxHashMap<u64, object::TextureObject>,
    /// The destroyed objects that are still among `objects`, oldest first.
    destroyed: VecDeque<u64>,
}

impl Textures {
    pub fn reset(&mut self, device: DeviceId) {
        self.arrays.retain(|_, array| array.allocation.device != device);
        self.mipmaps.retain(|_, levels| self.arrays.contains_key(&levels[0]));
        self.objects.retain(|_, object| object.device != device);
    }
}
