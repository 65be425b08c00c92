//! Which texels a texture instruction reads, and how much each counts. Everything is worked out for 32 lanes at once.

use std::array::from_fn;

use engine::{Lanes, TextureCall, WARP, each_lane};
use ir::{Detail, Geometry, TextureOp};
use numeric::approx;

use super::image::Image;
use super::sampled::SampledTexture;
use super::sampler::{Span, WEIGHT_STEPS, nearest};
use super::shape::CUBE_FACES;
use super::{AddressMode, ArrayFlags, Filter, cube};

/// Where the parts of a call lie among its operands.
const LAYER: usize = 0;
const COORDINATES: usize = 1;
const OFFSETS: usize = 4;
const DETAIL: usize = 7;

/// One texel for each of some lanes.
pub(super) struct Tap<'a> {
    pub image: &'a Image,
    /// Bit n is set if these are the second texels along axis n.
    pub corner: usize,
    pub lanes: Lanes,
    /// Those of the lanes that are not on the border.
    pub inside: Lanes,
    /// Column, row and slice.
    pub place: [[i32; WARP]; 3],
    pub weight: [f32; WARP],
}

impl Tap<'_> {
    /// The byte, row and slice of a lane's texel.
    #[inline(always)]
    pub fn of_lane(&self, lane: usize, texel_bytes: u32) -> [u32; 3] {
        let [columns, rows, slices] = &self.place;
        [(columns[lane] as u32).wrapping_mul(texel_bytes), rows[lane] as u32, slices[lane] as u32]
    }
}

/// A point of the texture for each lane, at no level in particular.
struct Points {
    coordinates: [[f32; WARP]; 3],
    /// How many of the coordinates count.
    axes: usize,
    /// The layer, or the face of a cube.
    slice: [i32; WARP],
    is_cube: bool,
    /// All four texels are wanted, whatever they weigh.
    gathers: bool,
}

#[inline(always)]
fn floats(call: &TextureCall<'_>, operand: usize) -> [f32; WARP] {
    let words = call.words(operand);
    each_lane(|lane| f32::from_bits(words[lane]))
}

#[inline(always)]
fn integers(call: &TextureCall<'_>, operand: usize) -> [i32; WARP] {
    let words = call.words(operand);
    each_lane(|lane| words[lane] as i32)
}

impl SampledTexture {
    /// Visits the taps of a sample, a gather or a fetch. The weights of a sample's add up to 1 in each lane.
    #[inline(always)]
    pub(super) fn for_each_tap(&self, call: &TextureCall<'_>, mut visit: impl FnMut(&Tap<'_>)) {
        let (geometry, detail, gathers) = match call.op {
            TextureOp::Sample { geometry, detail } => (geometry, detail, false),
            TextureOp::Gather { geometry, .. } => (geometry, Detail::Base, true),
            _ => return self.fetch_taps(call, &mut visit),
        };
        let points = self.points(call, geometry, gathers);
        let levels = if self.texels.levels.len() == 1 { [0; WARP] } else { self.levels(call, geometry, detail) };
        for (level, image) in self.texels.levels.iter().enumerate() {
            let steps = each_lane(|lane| WEIGHT_STEPS - (levels[lane] - level as i32 * WEIGHT_STEPS).abs());
            let lanes = call.lanes & Lanes::matching(|lane| steps[lane] > 0);
            if !lanes.is_empty() {
                self.level_taps(call, &points, &mut Tap::whole(image, lanes, &steps), &mut visit);
            }
        }
    }

    /// The first slice of each lane's layer. Layers are clamped.
    #[inline(always)]
    fn first_slices(&self, call: &TextureCall<'_>) -> [i32; WARP] {
        let (layers, last, slices) =
            (call.words(LAYER), self.texels.layers().saturating_sub(1), self.texels.slices_per_layer());
        each_lane(|lane| (layers[lane].min(last) * slices) as i32)
    }

    #[inline(always)]
    fn points(&self, call: &TextureCall<'_>, geometry: Geometry, gathers: bool) -> Points {
        let mut coordinates = [floats(call, COORDINATES), floats(call, COORDINATES + 1), floats(call, COORDINATES + 2)];
        let mut slice = self.first_slices(call);
        let is_cube = geometry == Geometry::Cube;
        if is_cube {
            for lane in call.lanes {
                let face;
                (face, [coordinates[0][lane], coordinates[1][lane]]) = cube::project(from_fn(|n| coordinates[n][lane]));
                slice[lane] += face as i32;
            }
        }
        Points { coordinates, axes: if is_cube { 2 } else { geometry.coordinates() }, slice, is_cube, gathers }
    }

    /// Each lane's level of detail, in [`WEIGHT_STEPS`].
    fn levels(&self, call: &TextureCall<'_>, geometry: Geometry, detail: Detail) -> [i32; WARP] {
        let asked = match detail {
            Detail::Base => return [0; WARP],
            Detail::Level => floats(call, DETAIL),
            Detail::Gradient => each_lane(|lane| self.level_of_gradient(call, geometry, lane)),
        };
        let (sampler, last) = (&self.sampler, (self.texels.levels.len() - 1) as f32);
        asked.map(|level| {
            let level = (level + sampler.level_bias).max(sampler.min_level).min(sampler.max_level).max(0.0);
            let steps = nearest(level.min(last) * WEIGHT_STEPS as f32);
            match sampler.level_filter {
                Filter::Point => (steps + WEIGHT_STEPS / 2) / WEIGHT_STEPS * WEIGHT_STEPS,
                Filter::Linear => steps,
            }
        })
    }

    /// The level at which the longer side of the pixel covers one texel.
    fn level_of_gradient(&self, call: &TextureCall<'_>, geometry: Geometry, lane: usize) -> f32 {
        let vector = |first: usize| from_fn(|n| f32::from_bits(call.operands[first + n].lane(lane) as u32));
        let [across, down] = [DETAIL, DETAIL + 3].map(|first| {
            let mut change = vector(first);
            if geometry == Geometry::Cube {
                let [s, t] = cube::project_change(vector(COORDINATES), change);
                change = [s, t, 0.0];
            }
            let texels = change.into_iter().zip(self.texels.levels[0].size).map(|(part, size)| part * size as f32);
            texels.map(|part| part * part).sum::<f32>()
        });
        approx::lg2(across.max(down)) / 2.0
    }

    /// Splits `tap`, the share of one level, among the corners of the filter.
    #[inline(always)]
    fn level_taps(&self, call: &TextureCall<'_>, points: &Points, tap: &mut Tap<'_>, visit: &mut impl FnMut(&Tap<'_>)) {
        let filter = if points.gathers { Filter::Linear } else { self.sampler.filter };
        let is_seamless = points.is_cube && self.sampler.seamless_cubemap && self.texels.has(ArrayFlags::CUBEMAP);
        let mut spans = [Span::default(); 3];
        spans[2].indices[0] = points.slice;
        // Bit n is set if the second texel along axis n matters to any lane.
        let mut blended = 0;
        for (axis, span) in spans.iter_mut().enumerate().take(points.axes) {
            let size = tap.image.size[axis];
            let mode = match filter {
                _ if !is_seamless => self.sampler.address_modes[axis],
                Filter::Point => AddressMode::Clamp,
                Filter::Linear => AddressMode::Border,
            };
            let scale = if self.sampler.normalised_coordinates || points.is_cube { size as f32 } else { 1.0 };
            span.place(&points.coordinates[axis], scale, mode.repeats(), filter);
            let ([first, second], offsets) = (&mut span.indices, integers(call, OFFSETS + axis));
            *first = each_lane(|lane| first[lane].wrapping_add(offsets[lane]));
            if points.gathers || !(tap.lanes & Lanes::matching(|lane| span.weight[lane] != 0)).is_empty() {
                blended |= 1 << axis;
                *second = each_lane(|lane| first[lane].wrapping_add(1));
                mode.resolve(second, size);
            }
            mode.resolve(first, size);
        }
        let (lanes, share) = (tap.lanes, tap.weight);
        for corner in (0..blended + 1).filter(|corner| corner & !blended == 0) {
            (tap.corner, tap.lanes, tap.weight) = (corner, lanes, share);
            for (axis, span) in spans.iter().enumerate() {
                let side = corner >> axis & 1;
                tap.place[axis] = span.indices[side];
                if blended >> axis & 1 == 1 {
                    let steps =
                        each_lane(|lane| if side == 1 { span.weight[lane] } else { WEIGHT_STEPS - span.weight[lane] });
                    tap.weight = each_lane(|lane| tap.weight[lane] * (steps[lane] as f32 / WEIGHT_STEPS as f32));
                }
            }
            if !points.gathers {
                tap.lanes &= Lanes::matching(|lane| tap.weight[lane] != 0.0);
            }
            tap.find_inside();
            if is_seamless {
                tap.cross_edges();
            }
            visit(tap);
        }
    }

    /// Whole-number coordinates are neither filtered nor wrapped.
    #[inline(always)]
    fn fetch_taps(&self, call: &TextureCall<'_>, visit: &mut impl FnMut(&Tap<'_>)) {
        let mut place = [[0; WARP], [0; WARP], self.first_slices(call)];
        for (axis, indices) in place.iter_mut().enumerate() {
            let (coordinates, offsets) = (integers(call, COORDINATES + axis), integers(call, OFFSETS + axis));
            *indices = each_lane(|lane| indices[lane].wrapping_add(coordinates[lane]).wrapping_add(offsets[lane]));
        }
        let (levels, last) = (integers(call, DETAIL), self.texels.levels.len() as i32 - 1);
        for (level, image) in self.texels.levels.iter().enumerate() {
            let lanes = call.lanes & Lanes::matching(|lane| levels[lane].max(0).min(last) == level as i32);
            let mut tap = Tap { place, ..Tap::whole(image, lanes, &[WEIGHT_STEPS; WARP]) };
            tap.find_inside();
            // Outside there is zero, not the border's colour.
            tap.lanes = tap.inside;
            visit(&tap);
        }
    }
}

impl<'a> Tap<'a> {
    #[inline(always)]
    fn whole(image: &'a Image, lanes: Lanes, steps: &[i32; WARP]) -> Tap<'a> {
        let weight = each_lane(|lane| steps[lane] as f32 / WEIGHT_STEPS as f32);
        Tap { image, corner: 0, lanes, inside: lanes, place: [[0; WARP]; 3], weight }
    }

    #[inline(always)]
    fn find_inside(&mut self) {
        let within = |axis: usize, lane: usize| (self.place[axis][lane] as u32) < self.image.size[axis];
        self.inside = self.lanes & Lanes::matching(|lane| within(0, lane) & within(1, lane) & within(2, lane));
    }

    /// Moves the texels beyond the edge of a cube's face to the next face.
    fn cross_edges(&mut self) {
        let [columns, rows, slices] = &mut self.place;
        for lane in self.lanes - self.inside {
            let face = slices[lane] % CUBE_FACES as i32;
            let neighbour;
            (neighbour, [columns[lane], rows[lane]]) =
                cube::across_edge(face as usize, [columns[lane], rows[lane]], self.image.size[0]);
            slices[lane] += neighbour as i32 - face;
        }
        self.inside = self.lanes;
    }
}
