//! Tensor maps: what a `CUtensorMap` says, the rules that it must keep, and which bytes a copy by it moves.
//!
//! The rules and the geometry are those measured on a Hopper GPU, which differ from the manuals in places.

mod boxes;
pub(crate) mod layout;
mod rules;

pub use boxes::{BoxRow, BoxRows};

use crate::BulkElement;

pub const MAX_RANK: usize = 5;

/// Dimensions count from the innermost. What lies beyond `rank` means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMap {
    pub address: u64,
    pub element: BulkElement,
    pub rank: usize,
    /// In elements.
    pub sizes: [u64; MAX_RANK],
    /// In bytes, of each dimension after the first.
    pub strides: [u64; MAX_RANK - 1],
    /// The distance between the elements that a copy takes.
    pub steps: [u32; MAX_RANK],
    pub window: Window,
    /// The bytes of a slice of channels: 16 or 32. The first dimension then counts slices, and the last but one says
    /// which slice of each pixel is meant.
    pub interleave: Option<u32>,
    /// The bytes within which chunks are permuted in shared memory: 32, 64 or 128.
    pub swizzle: Option<u32>,
    /// What lies outside the tensor reads as NaN, and not as zero.
    pub fills_with_nan: bool,
}

/// What one copy takes of the tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// A box with these sides.
    Tile([u32; MAX_RANK]),
    /// So many `channels` of so many `pixels`, in the order of an image whose edges are moved by the two corners.
    Im2col { channels: u32, pixels: u32, lower: [i32; 3], upper: [i32; 3] },
}

impl TensorMap {
    pub const BYTES: usize = 128;
    /// Of a map that a copy uses.
    pub const ALIGNMENT: u64 = 64;
    /// Of a box in shared memory.
    pub const BOX_ALIGNMENT: u64 = 128;

    /// The bytes that one step along the first dimension covers.
    fn unit(&self) -> u32 {
        self.interleave.unwrap_or(self.element.bytes())
    }

    /// The elements along the first dimension that one copy takes.
    fn inner_side(&self) -> u32 {
        match self.window {
            Window::Tile(sides) => sides[0],
            Window::Im2col { channels, .. } => channels,
        }
    }

    /// The dimensions that an im2col copy walks along, before it goes on to the next image.
    fn spatial_axes(&self) -> std::ops::Range<usize> {
        let first = usize::from(self.interleave.is_none());
        first..first + self.rank - 2
    }

    /// Whether the rows of a box are shorter than the swizzle, whose whole width each of them takes in shared memory.
    pub fn pads_rows(&self) -> bool {
        self.interleave.is_none() && self.swizzle > Some(self.inner_side() * self.element.bytes())
    }

    /// From the tensor's first byte to just past its last. None if no address is that wide.
    pub fn extent(&self) -> Option<u64> {
        let mut outer = self.sizes[1..self.rank].iter().zip(self.strides);
        let row = self.sizes[0] * u64::from(self.unit());
        outer.try_fold(row, |bytes, (size, stride)| bytes.checked_add((size - 1).checked_mul(stride)?))
    }
}

/// Such as "64 x 32 f16, with strides of 128 bytes".
impl std::fmt::Display for TensorMap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let listed = |numbers: &[u64], joint| numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(joint);
        write!(f, "{} {}", listed(&self.sizes[..self.rank], " x "), self.element.name())?;
        match &self.strides[..self.rank - 1] {
            [] => Ok(()),
            [stride] => write!(f, " with a stride of {stride} bytes"),
            strides => write!(f, " with strides of {} bytes", listed(strides, ", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAP: TensorMap = TensorMap {
        address: 0x1000,
        element: BulkElement::F16,
        rank: 3,
        sizes: [64, 0x7fff_0000, 0x7fff_0000, 1, 1],
        strides: [128, (1 << 35) - 128, 0, 0],
        steps: [1; MAX_RANK],
        window: Window::Tile([64, 2, 1, 1, 1]),
        interleave: None,
        swizzle: Some(128),
        fills_with_nan: true,
    };

    #[test]
    fn a_map_survives_the_bit_that_libraries_clear() {
        let mut bytes = MAP.to_bytes();
        bytes[8 + 21 / 8] &= !(1 << (21 % 8));
        assert_eq!(TensorMap::from_bytes(&bytes), Some(MAP));
        assert_eq!(TensorMap::from_bytes(&[0; TensorMap::BYTES]), None);
    }

    #[test]
    fn the_rows_of_a_ragged_tensor_wrap_round_into_its_memory() {
        let start = [0, (1 << 30) + 3, 1 << 30];
        assert_eq!(MAP.check_usable().and(MAP.check_copy(&start, &[], true)), Ok(()));
        let addresses: Vec<_> = MAP.rows(&start, &[]).map(|row| row.address).collect();
        assert_eq!(addresses, [0x1000 + 3 * 128, 0x1000 + 4 * 128]);
    }
}
