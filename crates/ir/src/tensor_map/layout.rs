//! The 128 bytes of a tensor map. CUDA leaves them opaque; ours hold the whole description, so that a map can be copied
//! anywhere, and each field has bytes of its own, so that `tensormap.replace` is a store.
//!
//! Counts are kept less one, so that zeroed memory is a good start, as it is on a GPU. Bytes 8 to 15 are unused: CUTLASS
//! and Triton clear a bit there, to work round a fault of NVIDIA's driver.

use std::array::from_fn;

use super::{MAX_RANK, TensorMap, Window};
use crate::BulkElement;

/// An array of little-endian numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    start: usize,
    pub bytes: usize,
    pub count: usize,
    /// What is taken off a value to store it.
    pub least: u64,
}

const fn field(start: usize, bytes: usize, count: usize, least: u64) -> Field {
    Field { start, bytes, count, least }
}

pub const ADDRESS: Field = field(0, 8, 1, 0);
pub const STRIDES: Field = field(16, 8, MAX_RANK - 1, 0);
pub const SIZES: Field = field(48, 4, MAX_RANK, 1);
/// For im2col, the channels and the pixels.
pub const SIDES: Field = field(68, 4, MAX_RANK, 1);
pub const STEPS: Field = field(88, 1, MAX_RANK, 1);
/// `tensormap.replace` is given one less than the rank, too.
pub const LAST_AXIS: Field = field(93, 1, 1, 0);
pub const ELEMENT: Field = field(94, 1, 1, 0);
pub const INTERLEAVE: Field = field(95, 1, 1, 0);
pub const SWIZZLE: Field = field(96, 1, 1, 0);
pub const FILL: Field = field(97, 1, 1, 0);
const IS_IM2COL: Field = field(98, 1, 1, 0);
const LOWER: Field = field(100, 2, 3, 0);
const UPPER: Field = field(106, 2, 3, 0);
/// It tells a map from garbage, and is written whenever the address is.
pub const MARK: Field = field(112, 8, 1, 0);
pub const MARKED: u64 = u64::from_le_bytes(*b"wg-tmap1");

type TensorMapBytes = [u8; TensorMap::BYTES];

impl Field {
    pub fn offset(self, index: usize) -> usize {
        self.start + index * self.bytes
    }

    #[inline]
    fn get(self, map: &TensorMapBytes, index: usize) -> u64 {
        let mut value = [0; 8];
        value[..self.bytes].copy_from_slice(&map[self.offset(index)..][..self.bytes]);
        u64::from_le_bytes(value) + self.least
    }

    fn set(self, map: &mut TensorMapBytes, values: &[u64]) {
        for (index, value) in values.iter().enumerate() {
            let stored = value.wrapping_sub(self.least).to_le_bytes();
            map[self.offset(index)..][..self.bytes].copy_from_slice(&stored[..self.bytes]);
        }
    }
}

impl TensorMap {
    /// By the number that the driver and PTX both give them.
    pub const INTERLEAVES: [Option<u32>; 3] = [None, Some(16), Some(32)];
    pub const SWIZZLES: [Option<u32>; 4] = [None, Some(32), Some(64), Some(128)];

    pub fn to_bytes(&self) -> TensorMapBytes {
        let number = |all: &[Option<u32>], own| all.iter().position(|&it| it == own).unwrap_or(0) as u64;
        let mut bytes = [0; TensorMap::BYTES];
        let map = &mut bytes;
        TensorMap::replace_address(map, self.address);
        STRIDES.set(map, &self.strides[..self.rank - 1]);
        SIZES.set(map, &self.sizes[..self.rank]);
        STEPS.set(map, &self.steps.map(u64::from)[..self.rank]);
        LAST_AXIS.set(map, &[self.rank as u64 - 1]);
        ELEMENT.set(map, &[self.element as u64]);
        INTERLEAVE.set(map, &[number(&TensorMap::INTERLEAVES, self.interleave)]);
        SWIZZLE.set(map, &[number(&TensorMap::SWIZZLES, self.swizzle)]);
        FILL.set(map, &[self.fills_with_nan.into()]);
        match self.window {
            Window::Tile(sides) => SIDES.set(map, &sides.map(u64::from)[..self.rank]),
            Window::Im2col { channels, pixels, lower, upper } => {
                IS_IM2COL.set(map, &[1]);
                SIDES.set(map, &[channels.into(), pixels.into()]);
                LOWER.set(map, &lower.map(|corner| corner as u64));
                UPPER.set(map, &upper.map(|corner| corner as u64));
            }
        }
        bytes
    }

    pub fn replace_address(map: &mut TensorMapBytes, address: u64) {
        ADDRESS.set(map, &[address]);
        MARK.set(map, &[MARKED]);
    }

    /// None if the bytes are no map. One that a kernel has changed may still break the [rules](TensorMap::check).
    pub fn from_bytes(map: &TensorMapBytes) -> Option<TensorMap> {
        let number = |field: Field| field.get(map, 0) as usize;
        if MARK.get(map, 0) != MARKED || number(LAST_AXIS) >= MAX_RANK {
            return None;
        }
        let sides: [u32; MAX_RANK] = from_fn(|axis| SIDES.get(map, axis) as u32);
        let corner = |field: Field| from_fn(|axis| (field.get(map, axis) as i16).into());
        Some(TensorMap {
            address: ADDRESS.get(map, 0),
            element: *BulkElement::ALL.get(number(ELEMENT))?,
            rank: number(LAST_AXIS) + 1,
            sizes: from_fn(|axis| SIZES.get(map, axis)),
            strides: from_fn(|axis| STRIDES.get(map, axis)),
            steps: from_fn(|axis| STEPS.get(map, axis) as u32),
            window: match number(IS_IM2COL) {
                0 => Window::Tile(sides),
                _ => {
                    Window::Im2col { channels: sides[0], pixels: sides[1], lower: corner(LOWER), upper: corner(UPPER) }
                }
            },
            interleave: *TensorMap::INTERLEAVES.get(number(INTERLEAVE))?,
            swizzle: *TensorMap::SWIZZLES.get(number(SWIZZLE))?,
            fills_with_nan: number(FILL) != 0,
        })
    }
}
