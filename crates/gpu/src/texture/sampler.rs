//! How a texture is read, and how a coordinate finds its texels along one axis.

use engine::{Lanes, WARP, each_lane};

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

    /// Moves each index into `0..size`. One on the border stays outside.
    #[inline(always)]
    pub(super) fn resolve(self, indices: &mut [i32; WARP], size: u32) {
        let size = size as i32;
        match self {
            AddressMode::Clamp => *indices = each_lane(|lane| indices[lane].max(0).min(size - 1)),
            AddressMode::Wrap => wrap(indices, size),
            AddressMode::Mirror => {
                wrap(indices, 2 * size);
                *indices = each_lane(|lane| indices[lane].min(2 * size - 1 - indices[lane]));
            }
            AddressMode::Border => {}
        }
    }
}

/// Takes remainders, and divides only if an index is more than a period below zero, or not below the period.
#[inline(always)]
fn wrap(indices: &mut [i32; WARP], period: i32) {
    *indices = each_lane(|lane| indices[lane] + if indices[lane] < 0 { period } else { 0 });
    if !Lanes::matching(|lane| indices[lane] as u32 >= period as u32).is_empty() {
        indices.iter_mut().for_each(|index| *index = index.rem_euclid(period));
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
    /// Sets the weights and the first indices. `scale` turns a coordinate into texels. With `repeats`, whole periods
    /// are dropped first, to keep the fraction.
    #[inline(always)]
    pub fn place(&mut self, coordinates: &[f32; WARP], scale: f32, repeats: bool, filter: Filter) {
        let mut texels = each_lane(|lane| bounded(coordinates[lane]));
        if repeats {
            texels = each_lane(|lane| texels[lane] - 2.0 * nearest(texels[lane] * 0.5) as f32);
        }
        texels = each_lane(|lane| (texels[lane] * scale).clamp(-FAR, FAR));
        if filter == Filter::Point {
            self.indices[0] = each_lane(|lane| nearest(texels[lane].floor()));
            return;
        }
        let fixed = each_lane(|lane| nearest(texels[lane] * WEIGHT_STEPS as f32) - WEIGHT_STEPS / 2);
        self.indices[0] = each_lane(|lane| fixed[lane] >> WEIGHT_STEPS.ilog2());
        self.weight = each_lane(|lane| fixed[lane] & (WEIGHT_STEPS - 1));
    }
}
