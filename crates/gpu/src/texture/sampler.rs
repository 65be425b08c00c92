//! How a texture is read, and how a coordinate finds its texels along one axis.

use engine::WARP;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressMode {
    #[default]
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    Point,
    Linear,
}

/// `cudaTextureDesc`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    pub address_modes: [AddressMode; 3],
    pub filter: Filter,
    /// `cudaReadModeNormalizedFloat`
    pub normalised_values: bool,
    pub srgb: bool,
    /// The bits of floats, or integers if that is what the texture gives.
    pub border: [u32; 4],
    pub normalised_coordinates: bool,
    /// Kept for the program to read back. Filtering is always isotropic.
    pub max_anisotropy: u32,
    pub level_filter: Filter,
    pub level_bias: f32,
    pub min_level: f32,
    pub max_level: f32,
    /// Kept for the program to read back. Levels are always blended in full.
    pub exact_trilinear: bool,
    pub seamless_cubemap: bool,
}

/// A filter's weights are multiples of one over this.
pub(super) const WEIGHT_STEPS: i32 = 256;

/// Beyond this every coordinate is outside, and a normalised one has no fraction left that matters.
const FAR: f32 = (1 << 22) as f32;

/// Rounds to the nearest integer with one addition, which vectorises on every CPU.
#[inline(always)]
pub(super) fn nearest(x: f32) -> i32 {
    (f64::from(x) + (3u64 << 51) as f64).to_bits() as i32
}

#[inline(always)]
fn bounded(coordinate: f32) -> f32 {
    if coordinate.is_nan() { 0.0 } else { coordinate.clamp(-FAR, FAR) }
}

impl AddressMode {
    pub(super) fn repeats(self) -> bool {
        matches!(self, AddressMode::Wrap | AddressMode::Mirror)
    }

    /// Moves an index into `0..size`. One on the border stays outside.
    #[inline(always)]
    pub(super) fn resolve(self, indices: &mut [i32; WARP], size: u32) {
        let size = size as i32;
        let outside = indices.iter_mut().filter(|index| !(0..size).contains(*index));
        match self {
            AddressMode::Clamp => *indices = indices.map(|index| index.max(0).min(size - 1)),
            AddressMode::Wrap => outside.for_each(|index| *index = index.rem_euclid(size)),
            AddressMode::Mirror => outside.for_each(|index| {
                let folded = index.rem_euclid(2 * size);
                *index = folded.min(2 * size - 1 - folded);
            }),
            AddressMode::Border => {}
        }
    }
}

/// The two texels around each lane's coordinate, along one axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub indices: [[i32; WARP]; 2],
    /// The weight of the second, in [`WEIGHT_STEPS`].
    pub weight: [i32; WARP],
}

impl Span {
    /// `scale` turns a coordinate into texels. With `repeats`, whole periods are dropped first, to keep the fraction.
    #[inline(always)]
    pub fn around(coordinates: &[f32; WARP], scale: f32, repeats: bool, filter: Filter) -> Span {
        let period = if repeats { 2.0 } else { 0.0 };
        let texels = coordinates.map(|x| bounded((bounded(x) - period * nearest(bounded(x) * 0.5) as f32) * scale));
        match filter {
            Filter::Point => Span::at(texels.map(|x| nearest(x) - i32::from(nearest(x) as f32 > x))),
            Filter::Linear => {
                let fixed = texels.map(|x| nearest(x * WEIGHT_STEPS as f32) - WEIGHT_STEPS / 2);
                let first = fixed.map(|steps| steps.div_euclid(WEIGHT_STEPS));
                let weight = fixed.map(|steps| steps.rem_euclid(WEIGHT_STEPS));
                Span { indices: [first, first.map(|index| index + 1)], weight }
            }
        }
    }

    #[inline(always)]
    pub fn at(indices: [i32; WARP]) -> Span {
        Span { indices: [indices; 2], weight: [0; WARP] }
    }
}
