//! How a texture is read, and how a coordinate finds its texels along one axis.

use engine::{Lanes, WARP, each_lane};

use super::operands::tamed;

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
    /// Changes how levels are blended. Filtering is isotropic all the same.
    pub max_anisotropy: u32,
    pub level_filter: Filter,
    pub level_bias: f32,
    pub min_level: f32,
    pub max_level: f32,
    /// `disableTrilinearOptimization`
    pub exact_trilinear: bool,
    pub seamless_cubemap: bool,
}

pub(super) const WEIGHT_BITS: i32 = 8;
/// A filter's weights are multiples of one over this.
pub(super) const WEIGHT_STEPS: i32 = 1 << WEIGHT_BITS;

/// Converts a whole number with one addition, which vectorises on every CPU.
#[inline(always)]
pub(super) fn whole(x: f64) -> i32 {
    (x + (3u64 << 51) as f64).to_bits() as i32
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

/// Takes remainders, and divides only if an index is more than a period away.
#[inline(always)]
fn wrap(indices: &mut [i32; WARP], period: i32) {
    let nearer = |index: i32| {
        index
            + if index < 0 {
                period
            } else if index >= period {
                -period
            } else {
                0
            }
    };
    *indices = each_lane(|lane| nearer(indices[lane]));
    if !Lanes::matching(|lane| indices[lane] as u32 >= period as u32).is_empty() {
        indices.iter_mut().for_each(|index| *index = index.rem_euclid(period));
    }
}

/// The two texels around each lane's coordinate, along one axis.
pub(super) struct TexelSpan {
    pub indices: [[i32; WARP]; 2],
    /// The weight of the second, in [`WEIGHT_STEPS`].
    pub weight: [i32; WARP],
    /// The lanes in which that is not zero.
    pub between: Lanes,
}

impl TexelSpan {
    pub const EMPTY: TexelSpan = TexelSpan { indices: [[0; WARP]; 2], weight: [0; WARP], between: Lanes::NONE };
}

/// How one coordinate is read, at one level.
pub(super) struct SamplerAxis {
    pub size: u32,
    /// The bits of fraction that a normalised coordinate keeps. None if it counts texels.
    pub fraction_bits: Option<u32>,
    pub mode: AddressMode,
    pub filter: Filter,
    /// Both texels are wanted, whatever they weigh.
    pub gathers: bool,
}

impl SamplerAxis {
    #[inline(always)]
    pub fn place(&self, span: &mut TexelSpan, coordinates: &[f32; WARP], offsets: &[i32; WARP]) {
        let positions = self.positions(coordinates);
        let [first, second] = &mut span.indices;
        if self.filter == Filter::Point {
            *first = each_lane(|lane| (whole(positions[lane].floor()) >> WEIGHT_BITS) + offsets[lane]);
        } else {
            let from_centre = |lane: usize| whole((positions[lane] + 0.5).floor()) - WEIGHT_STEPS / 2;
            let mut fixed = each_lane(|lane| from_centre(lane) + offsets[lane] * WEIGHT_STEPS);
            if self.mode == AddressMode::Clamp && !self.gathers {
                let last = (self.size as i32 - 1) * WEIGHT_STEPS;
                fixed = each_lane(|lane| fixed[lane].max(0).min(last));
            }
            *first = each_lane(|lane| fixed[lane] >> WEIGHT_BITS);
            *second = each_lane(|lane| first[lane] + 1);
            span.weight = each_lane(|lane| fixed[lane] & (WEIGHT_STEPS - 1));
            span.between = Lanes::matching(|lane| span.weight[lane] != 0);
            self.mode.resolve(second, self.size);
        }
        self.mode.resolve(first, self.size);
    }

    /// In texels, times [`WEIGHT_STEPS`]. A normalised coordinate is rounded down to fixed point before it is scaled.
    #[inline(always)]
    fn positions(&self, coordinates: &[f32; WARP]) -> [f64; WARP] {
        /// From here on every float is even, and beyond every texture.
        const FAR: f32 = (1 << 24) as f32;
        const FAR_POSITION: f64 = (1 << 30) as f64;
        let (bits, size) = self.fraction_bits.map_or((WEIGHT_BITS as u32 + 1, 1), |bits| (bits, self.size));
        let grain = (1 << bits) as f32;
        let mut fixed = each_lane(|lane| (tamed(coordinates[lane]).clamp(-FAR, FAR) * grain).floor());
        if self.mode.repeats() {
            let period = 2.0 * grain;
            let per_period = 0.5 / grain;
            fixed = each_lane(|lane| fixed[lane] - (fixed[lane] * per_period).round_ties_even() * period);
        }
        let scale = f64::from(size) * f64::from(WEIGHT_STEPS) / f64::from(grain);
        each_lane(|lane| (f64::from(fixed[lane]) * scale).clamp(-FAR_POSITION, FAR_POSITION))
    }
}
