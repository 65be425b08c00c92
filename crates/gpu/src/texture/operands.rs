//! Where the parts of a sample, a gather or a fetch lie among its operands.

use engine::{TextureCall, WARP, each_lane};
use ir::TextureOp;

/// x, y and z in every lane.
pub(super) type CoordinateVectors = [[f32; WARP]; 3];

pub(super) const LAYER: usize = 0;
pub(super) const COORDINATES: usize = 1;
const OFFSETS: usize = 4;
pub(super) const DETAIL: usize = 7;

#[inline(always)]
pub(super) fn floats(call: &TextureCall<'_>, operand: usize) -> [f32; WARP] {
    let words = call.words(operand);
    each_lane(|lane| f32::from_bits(words[lane]))
}

#[inline(always)]
pub(super) fn vectors(call: &TextureCall<'_>, first: usize) -> CoordinateVectors {
    [floats(call, first), floats(call, first + 1), floats(call, first + 2)]
}

#[inline(always)]
pub(super) fn integers(call: &TextureCall<'_>, operand: usize) -> [i32; WARP] {
    let words = call.words(operand);
    each_lane(|lane| words[lane] as i32)
}

/// An offset in texels has four bits, or six in a gather.
#[inline(always)]
pub(super) fn offsets(call: &TextureCall<'_>, axis: usize) -> [i32; WARP] {
    let spare = if matches!(call.op, TextureOp::Gather { .. }) { 26 } else { 28 };
    let words = integers(call, OFFSETS + axis);
    each_lane(|lane| words[lane] << spare >> spare)
}

/// The texture unit takes NaNs and subnormals for zero.
#[inline(always)]
pub(super) fn tamed(x: f32) -> f32 {
    if x.abs() >= f32::MIN_POSITIVE { x } else { 0.0 }
}
