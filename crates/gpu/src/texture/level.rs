//! Which levels of a mipmap a sample reads. Levels count in [`WEIGHT_STEPS`].

use engine::{TextureCall, WARP, each_lane};
use ir::{Detail, TextureGeometry};

use super::gradient::Pixels;
use super::operands::{COORDINATES, DETAIL, floats, tamed, vectors};
use super::sampled::SampledTexture;
use super::sampler::WEIGHT_STEPS;
use super::{Filter, Sampler};

/// What the assembler asks for when the program names no level. So the least level counts, and the bias does not.
const BASE_LEVEL: f32 = -32.0;
const LARGEST_BIAS: f32 = 15.0;

#[inline(always)]
fn in_steps(level: f32) -> i32 {
    (tamed(level).clamp(-64.0, 64.0) * WEIGHT_STEPS as f32) as i32
}

impl Sampler {
    /// With anisotropy a GPU saves work by reading one level alone while it is near. This is how many times as fast it
    /// then blends in between, in quarters.
    fn blending_speed(&self) -> i32 {
        match self.max_anisotropy {
            _ if self.exact_trilinear => 4,
            0..2 => 4,
            2..4 => 6,
            4..8 => 7,
            8.. => 8,
        }
    }
}

impl SampledTexture {
    #[inline(always)]
    pub(super) fn levels(&self, call: &TextureCall<'_>, geometry: TextureGeometry, detail: Detail) -> [i32; WARP] {
        let asked = match detail {
            Detail::Base => [in_steps(BASE_LEVEL); WARP],
            Detail::Level => {
                let levels = floats(call, DETAIL);
                each_lane(|lane| in_steps(levels[lane]))
            }
            Detail::Gradient => self.levels_of_gradients(call, geometry),
        };
        let sampler = &self.sampler;
        let speed = sampler.blending_speed();
        // This keeps a faster blend half way between its levels.
        let delay = 0.5 - 2.0 / speed as f32;
        let bias = in_steps((sampler.level_bias - delay).clamp(-LARGEST_BIAS, LARGEST_BIAS));
        let [least, most] = [sampler.min_level, sampler.max_level].map(in_steps);
        let last = (self.texels.levels.len() as i32 - 1) * WEIGHT_STEPS;
        each_lane(|lane| {
            let level = asked[lane] + bias;
            let fraction = level.rem_euclid(WEIGHT_STEPS);
            let level = level - fraction + (fraction * speed / 4).min(WEIGHT_STEPS);
            let level = level.min(most).max(least).clamp(0, last);
            match sampler.level_filter {
                Filter::Point => (level + WEIGHT_STEPS / 2) / WEIGHT_STEPS * WEIGHT_STEPS,
                Filter::Linear => level,
            }
        })
    }

    #[inline(always)]
    fn levels_of_gradients(&self, call: &TextureCall<'_>, geometry: TextureGeometry) -> [i32; WARP] {
        let points = vectors(call, COORDINATES);
        let gradients = [vectors(call, DETAIL), vectors(call, DETAIL + 3)];
        let size = self.texels.levels[0].size;
        let pixels = match geometry {
            TextureGeometry::Line | TextureGeometry::Plane => Pixels::of_gradients(&gradients, &size[..2]),
            TextureGeometry::Volume => Pixels::in_volume(&points, gradients, size),
            TextureGeometry::Cube => Pixels::on_cube(&points, gradients, size[0]),
        };
        pixels.levels()
    }
}
