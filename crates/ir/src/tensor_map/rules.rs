//! What the driver asks of a map, and what a copy asks of its coordinates. Each rule answers with a clause that says
//! how it was broken, in the names that `cuTensorMapEncodeTiled` gives its arguments.

use std::ops::RangeInclusive;

use super::{TensorMap, Window};
use crate::bulk::CHUNK;

type RuleResult = Result<(), String>;

const ADDRESS_BITS: u32 = 57;
const STRIDE_BITS: u32 = 40;
/// The shared memory of a Hopper SM.
const MAX_BOX_BYTES: u64 = 228 << 10;
/// The driver takes sizes of up to 2^32, but a copy by such a map is an illegal instruction.
const MAX_USABLE_SIZE: u64 = 1 << 31;

macro_rules! require {
    ($condition:expr, $($otherwise:tt)*) => {
        if !$condition {
            return Err(format!($($otherwise)*));
        }
    };
}

fn each_within<T: Copy + Into<i128>>(name: &str, values: &[T], allowed: RangeInclusive<i128>) -> RuleResult {
    for (index, &value) in values.iter().enumerate() {
        let value = value.into();
        require!(
            allowed.contains(&value),
            "`{name}[{index}]` is {value}, not {} to {}",
            allowed.start(),
            allowed.end()
        );
    }
    Ok(())
}

impl TensorMap {
    /// The first rule of the driver's that the map breaks.
    pub fn check(&self) -> RuleResult {
        let rank = self.rank;
        require!(
            self.interleave.is_none() || rank >= 3,
            "an interleaved tensor needs 3 dimensions or more, not {rank}"
        );
        let alignment = self.interleave.unwrap_or(CHUNK).into();
        TensorMap::check_address(self.address, alignment)?;
        each_within("globalDim", &self.sizes[..rank], 1..=1 << 32)?;
        for (index, stride) in self.strides[..rank - 1].iter().enumerate() {
            require!(
                stride % alignment == 0,
                "`globalStrides[{index}]` is {stride} bytes, not a multiple of {alignment}"
            );
            require!(stride >> STRIDE_BITS == 0, "`globalStrides[{index}]` is {stride}, not below 2^{STRIDE_BITS}");
        }
        each_within("elementStrides", &self.steps[..rank], 1..=8)?;
        let element = self.element.name();
        require!(
            !self.fills_with_nan || self.element.is_float(),
            "`oobFill` asks for NaNs, which `{element}` has none of"
        );
        self.check_window()
    }

    pub fn check_address(address: u64, alignment: u64) -> RuleResult {
        require!(address.is_multiple_of(alignment), "`globalAddress` is {address:#x}, not a multiple of {alignment}");
        require!(address >> ADDRESS_BITS == 0, "`globalAddress` is {address:#x}, which is no address");
        Ok(())
    }

    fn check_window(&self) -> RuleResult {
        let (inner, elements) = match self.window {
            Window::Tile(sides) => {
                each_within("boxDim", &sides[..self.rank], 1..=256)?;
                // The driver rounds down here, though a copy rounds up.
                ("boxDim[0]", (0..self.rank).map(|axis| u64::from(sides[axis] / self.steps[axis])).product())
            }
            Window::Im2col { channels, pixels, lower, upper } => {
                require!(self.rank >= 3, "im2col needs 3 dimensions or more, not {}", self.rank);
                require!((1..=256).contains(&channels), "`channelsPerPixel` is {channels}, not 1 to 256");
                require!((1..=1024).contains(&pixels), "`pixelsPerColumn` is {pixels}, not 1 to 1024");
                self.check_corners(&lower[..self.rank - 2], &upper[..self.rank - 2])?;
                ("channelsPerPixel", u64::from(channels * pixels))
            }
        };
        let row = self.inner_side() * self.element.bytes();
        require!(row.is_multiple_of(CHUNK), "`{inner}` makes rows of {row} bytes, not a multiple of {CHUNK}");
        if let (Some(swizzle), None) = (self.swizzle, self.interleave) {
            require!(row <= swizzle, "`{inner}` makes rows of {row} bytes, more than the swizzle's {swizzle}");
        }
        let bytes = elements * u64::from(self.element.bytes());
        require!(
            bytes <= MAX_BOX_BYTES,
            "the box has {bytes} bytes, more than the {MAX_BOX_BYTES} of an SM's shared memory"
        );
        Ok(())
    }

    /// The bits of a corner or an offset of im2col: the spatial dimensions share 16.
    fn spatial_bits(&self) -> usize {
        16 / (self.rank - 2)
    }

    fn check_corners(&self, lower: &[i32], upper: &[i32]) -> RuleResult {
        let limit = 1 << (self.spatial_bits() - 1);
        each_within("pixelBoxLowerCorner", lower, -limit..=limit - 1)?;
        each_within("pixelBoxUpperCorner", upper, -limit..=limit - 1)?;
        for (index, axis) in self.spatial_axes().enumerate() {
            let size = self.sizes[axis];
            require!(
                i64::from(lower[index]) < size as i64 + i64::from(upper[index]),
                "corners of {} and {} leave no pixel of the {size} in `globalDim[{axis}]`",
                lower[index],
                upper[index],
            );
        }
        Ok(())
    }

    /// The first rule that keeps a GPU from copying by a map which the driver may have taken.
    pub fn check_usable(&self) -> RuleResult {
        for (axis, &size) in self.sizes[..self.rank].iter().enumerate() {
            require!(size != 1 << 32, "`globalDim[{axis}]` is 0 or 2^32");
            require!(size <= MAX_USABLE_SIZE, "`globalDim[{axis}]` is {size}, more than 2^31");
        }
        self.check()
    }

    /// The first rule that a copy breaks which starts at these coordinates, one for each dimension.
    pub fn check_copy(&self, start: &[i32], offsets: &[u32], is_store: bool) -> RuleResult {
        let inner = i64::from(start[0]) * i64::from(self.unit());
        require!(
            inner % i64::from(CHUNK) == 0,
            "its first coordinate, {}, is {inner} bytes into a row, not a multiple of {CHUNK}",
            start[0]
        );
        require!(
            !is_store || start.iter().all(|&it| it >= 0),
            "it stores at {start:?}, and only a load may start below 0"
        );
        let Window::Im2col { lower, upper, .. } = self.window else { return Ok(()) };
        each_within("im2colOffsets", offsets, 0..=(1 << self.spatial_bits()) - 1)?;
        for (index, axis) in self.spatial_axes().enumerate() {
            let lower = i64::from(lower[index]);
            let upper = i64::from(upper[index]);
            require!(!is_store || lower >= 0 && upper <= 0, "it stores by a map whose corners lie outside the image");
            let last = self.sizes[axis] as i64 + upper - 1;
            let first = start[axis];
            require!(
                (lower..=last).contains(&first.into()),
                "coordinate {axis} is {first}, outside the corners, which span {lower} to {last}"
            );
        }
        Ok(())
    }
}
