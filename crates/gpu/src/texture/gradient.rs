//! The level of detail that a pair of gradients asks for.
//!
//! A GPU measures four lines in texels: the two sides of the pixel, and its diagonals over √2. The level is the
//! logarithm of the longest. It takes no root, and works in floats with nine bits of fraction.

use std::array::from_fn;
use std::sync::LazyLock;

use engine::{WARP, each_lane};

use super::cube::{Spots, outward};
use super::operands::{CoordinateVectors, tamed};
use super::sampler::{WEIGHT_BITS, WEIGHT_STEPS};

const FRACTION_BITS: u32 = 9;
/// The bits of an `f32` that such a float lacks.
const SPARE_BITS: u32 = 23 - FRACTION_BITS;
/// Stands for 1/√2.
const DIAGONAL: f32 = 11.0 / 16.0;
/// A length is the largest part of a vector, plus these shares of the other two.
const SHARES: [f32; 3] = [1.0, 11.0 / 32.0, 1.0 / 4.0];
/// Longer and shorter gradients than these choose no other level.
const LONGEST: f32 = (1u64 << 60) as f32;
const SHORTEST: f32 = 1.0 / LONGEST;
/// From here on a coordinate in a volume asks for the last level, whatever the gradient.
const OVERFLOWING: f32 = (1u128 << 97) as f32;

/// The logarithm of 1 and each 8-bit fraction, in [`WEIGHT_STEPS`]. A fraction stands for the middle of its interval.
static LOGARITHMS: LazyLock<[u8; 256]> = LazyLock::new(|| {
    let middle = |fraction: usize| 1.0 + (fraction as f64 + 0.5) / 256.0;
    from_fn(|fraction| if fraction == 0 { 0 } else { (256.0 * middle(fraction).log2() + 15.0 / 32.0) as u8 })
});

/// How many texels of the finest level each side of a lane's pixel crosses, along each axis.
pub(super) struct Pixels {
    sides: [CoordinateVectors; 2],
    /// 1, or 0 where the diagonals do not count.
    has_diagonals: [f32; WARP],
}

impl Pixels {
    #[inline(always)]
    pub fn of_gradients(gradients: &[CoordinateVectors; 2], size: &[u32]) -> Pixels {
        let mut sides = [[[0.0; WARP]; 3]; 2];
        for (side, gradient) in sides.iter_mut().zip(gradients) {
            for (axis, size) in size.iter().enumerate() {
                side[axis] = in_texels(&gradient[axis], *size);
            }
        }
        Pixels { sides, has_diagonals: [1.0; WARP] }
    }

    /// For a volume the unit is given two neighbouring points, so a gradient loses the bits that their sum loses.
    #[inline(always)]
    pub fn in_volume(points: &CoordinateVectors, mut gradients: [CoordinateVectors; 2], size: [u32; 3]) -> Pixels {
        for gradient in &mut gradients {
            for (changes, starts) in gradient.iter_mut().zip(points) {
                let step = |lane: usize| tamed(starts[lane] + changes[lane]) - tamed(starts[lane]);
                *changes = each_lane(|lane| if starts[lane].abs() >= OVERFLOWING { LONGEST } else { step(lane) });
            }
        }
        Pixels::of_gradients(&gradients, &size)
    }

    /// The same for a cube, whose next face is folded flat. A pixel that leaves its face has no diagonals.
    #[inline(always)]
    pub fn on_cube(directions: &CoordinateVectors, gradients: [CoordinateVectors; 2], size: u32) -> Pixels {
        let start = Spots::of(directions);
        let mut pixels = Pixels { sides: gradients, has_diagonals: [1.0; WARP] };
        for side in &mut pixels.sides {
            for (changes, parts) in side.iter_mut().zip(directions) {
                *changes = each_lane(|lane| parts[lane] + changes[lane]);
            }
            let end = Spots::of(side);
            for (axis, changes) in side.iter_mut().enumerate() {
                *changes =
                    in_texels(&each_lane(|lane| (end.position[axis][lane] - start.position[axis][lane]) / 2.0), size);
            }
            for (lane, (from, to)) in start.faces.into_iter().zip(end.faces).enumerate() {
                if to != from {
                    pixels.has_diagonals[lane] = 0.0;
                }
                if to / 2 != from / 2 {
                    let beyond_edge = std::mem::take(&mut side[from as usize / 2][lane]).abs();
                    let crossing = &mut side[to as usize / 2][lane];
                    *crossing = sum(*crossing, beyond_edge * outward(to));
                }
            }
        }
        pixels
    }

    /// In [`WEIGHT_STEPS`].
    #[inline(always)]
    pub fn levels(&self) -> [i32; WARP] {
        let [across, down] = &self.sides;
        let mut longest = [0; WARP];
        for side in &self.sides {
            longest = each_lane(|lane| longest[lane].max(length(from_fn(|axis| side[axis][lane]), 1.0).to_bits()));
        }
        for sign in [1.0, -1.0] {
            let mut diagonal = *across;
            for (parts, others) in diagonal.iter_mut().zip(down) {
                *parts = each_lane(|lane| sum(parts[lane], sign * others[lane]) * self.has_diagonals[lane]);
            }
            longest =
                each_lane(|lane| longest[lane].max(length(from_fn(|axis| diagonal[axis][lane]), DIAGONAL).to_bits()));
        }
        let logarithms = &*LOGARITHMS;
        each_lane(|lane| {
            let fraction = (longest[lane] >> (23 - WEIGHT_BITS)) as u8;
            ((longest[lane] >> 23) as i32 - 127) * WEIGHT_STEPS + i32::from(logarithms[usize::from(fraction)])
        })
    }
}

/// Towards zero.
#[inline(always)]
fn cut(x: f32) -> f32 {
    f32::from_bits(x.to_bits() >> SPARE_BITS << SPARE_BITS)
}

/// The power of two at or below the magnitude.
#[inline(always)]
fn binade(x: f32) -> f32 {
    f32::from_bits((x.to_bits() & f32::INFINITY.to_bits()).max(SHORTEST.to_bits()))
}

#[inline(always)]
fn last_place(x: f32) -> f32 {
    binade(x) / (1 << FRACTION_BITS) as f32
}

/// The greater and the lesser magnitude.
#[inline(always)]
fn ordered(a: f32, b: f32) -> (f32, f32) {
    let a = a.abs().to_bits();
    let b = b.abs().to_bits();
    (f32::from_bits(a.max(b)), f32::from_bits(a.min(b)))
}

/// The smaller is aligned with one bit to spare.
#[inline(always)]
fn sum(a: f32, b: f32) -> f32 {
    let unit = last_place(ordered(a, b).0) / 2.0;
    cut(((a / unit).trunc() + (b / unit).trunc()) * unit)
}

/// Of positive numbers. It is rounded before it is normalised.
#[inline(always)]
fn product(x: f32, constant: f32) -> f32 {
    let unit = last_place(x) * binade(constant);
    cut((x * constant / unit + 0.5).floor() * unit)
}

/// A long multiplication that keeps three more bits of each row, and rounds up.
#[inline(always)]
fn in_texels(changes: &[f32; WARP], size: u32) -> [f32; WARP] {
    let significand = |x: f32| (x.to_bits() >> SPARE_BITS) as i32 & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let changes = each_lane(|lane| tamed(changes[lane]).clamp(-LONGEST, LONGEST));
    let mut eighths = [7; WARP];
    for row in (0..=FRACTION_BITS).filter(|row| significand(size as f32) >> (FRACTION_BITS - row) & 1 == 1) {
        eighths = each_lane(|lane| eighths[lane] + (significand(changes[lane]) << 3 >> row));
    }
    each_lane(|lane| {
        let texels = cut((eighths[lane] >> 3) as f32 * last_place(changes[lane]) * binade(size as f32));
        if changes[lane].abs() < SHORTEST { 0.0 } else { texels.copysign(changes[lane]) }
    })
}

#[inline(always)]
fn length([x, y, z]: [f32; 3], scale: f32) -> f32 {
    let (greater, lesser) = ordered(x, y);
    let (largest, rest) = ordered(greater, z);
    let (middle, smallest) = ordered(lesser, rest);
    product(largest, scale * SHARES[0]) + cut(product(middle, scale * SHARES[1]) + product(smallest, scale * SHARES[2]))
}
