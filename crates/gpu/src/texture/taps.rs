//! Which texels a texture instruction reads, and how much each counts. Everything is worked out for 32 lanes at once.
//!
//! The filter takes the four texels of a square in one pass. A volume needs two passes, and a blend of two levels twice
//! as many. A sample's weight is split between the levels, then along z, x and y, and is rounded each time.

use engine::{Lanes, TextureCall, WARP, each_lane};
use ir::{Detail, TextureGeometry, TextureOp};

use super::cube::Spots;
use super::image::TexelImage;
use super::operands::{COORDINATES, CoordinateVectors, DETAIL, LAYER, integers, offsets, vectors};
use super::sampled::SampledTexture;
use super::sampler::{SamplerAxis, TexelSpan, WEIGHT_BITS, WEIGHT_STEPS};
use super::shape::CUBE_FACES;
use super::{AddressMode, ArrayFlags, Filter, cube};

/// The corner that each result of a gather is: they go anticlockwise from the lower left.
const GATHERED_CORNERS: [usize; 4] = [2, 3, 1, 0];

/// One texel for each of some lanes.
pub(super) struct Tap {
    pub lanes: Lanes,
    /// Those of the lanes that are not on the border.
    pub inside: Lanes,
    /// Column, row and slice.
    pub place: [[i32; WARP]; 3],
    /// In [`WEIGHT_STEPS`]. Zero in all other lanes, and in some of its own by rounding.
    pub weight: [i32; WARP],
}

impl Tap {
    const UNUSED: Tap = Tap { lanes: Lanes::NONE, inside: Lanes::NONE, place: [[0; WARP]; 3], weight: [0; WARP] };

    /// The byte, row and slice of a lane's texel.
    #[inline(always)]
    pub fn of_lane(&self, lane: usize, texel_bytes: u32) -> [u32; 3] {
        let [columns, rows, slices] = &self.place;
        [(columns[lane] as u32).wrapping_mul(texel_bytes), rows[lane] as u32, slices[lane] as u32]
    }

    #[inline(always)]
    fn find_inside(&mut self, image: &TexelImage) {
        let within = |axis: usize, lane: usize| (self.place[axis][lane] as u32) < image.size[axis];
        self.inside = self.lanes & Lanes::matching(|lane| within(0, lane) & within(1, lane) & within(2, lane));
    }
}

pub(super) struct FilterPass<'a> {
    pub image: &'a TexelImage,
    /// It is the second of the two through a level of a volume.
    pub is_far: bool,
    /// Bit n of the index is set for the second texels along axis n.
    corners: [Tap; 4],
}

impl FilterPass<'_> {
    /// The corners that any lane reads.
    #[inline(always)]
    pub fn taps(&self) -> impl Iterator<Item = (usize, &Tap)> {
        self.corners.iter().enumerate().filter(|(_, tap)| !tap.lanes.is_empty())
    }

    /// Gives each corner its part of `share`, and the lanes in which it would have one without rounding.
    #[inline(always)]
    fn weigh(&mut self, share: &[i32; WARP], across: &TexelSpan, down: &TexelSpan) {
        let [upper_left, upper_right, lower_left, lower_right] = &mut self.corners;
        let right = each_lane(|lane| part(share[lane], across.weight[lane]));
        upper_left.weight = each_lane(|lane| part(share[lane] - right[lane], WEIGHT_STEPS - down.weight[lane]));
        lower_left.weight = each_lane(|lane| share[lane] - right[lane] - upper_left.weight[lane]);
        lower_right.weight = each_lane(|lane| part(right[lane], down.weight[lane]));
        upper_right.weight = each_lane(|lane| right[lane] - lower_right.weight[lane]);
        upper_left.lanes = Lanes::matching(|lane| share[lane] != 0);
        upper_right.lanes = upper_left.lanes & across.between;
        lower_left.lanes = upper_left.lanes & down.between;
        lower_right.lanes = upper_right.lanes & down.between;
    }

    /// Gives one corner all the weight.
    #[inline(always)]
    fn single_out(&mut self, corner: usize, lanes: Lanes, share: &[i32; WARP]) {
        for (index, tap) in self.corners.iter_mut().enumerate() {
            tap.lanes = if index == corner { lanes } else { Lanes::NONE };
            tap.weight = if index == corner { *share } else { [0; WARP] };
        }
    }

    /// Finds the texels of the corners that count.
    #[inline(always)]
    fn place(&mut self, across: &TexelSpan, down: &TexelSpan, slices: &[i32; WARP], is_seamless: bool) {
        for (corner, tap) in self.corners.iter_mut().enumerate().filter(|(_, tap)| !tap.lanes.is_empty()) {
            tap.place = [across.indices[corner & 1], down.indices[corner >> 1], *slices];
            tap.find_inside(self.image);
            if is_seamless {
                cross_edges(tap, self.image.size[0]);
            }
        }
    }

    /// Only three texels meet at the corner of a cube. They share the weight of the fourth.
    fn drop_cube_corners(&mut self, across: &TexelSpan, down: &TexelSpan, gathers: bool) {
        let side = self.image.size[0];
        let sampled = if gathers { Lanes::NONE } else { self.corners[0].lanes };
        for missing in 0..4 {
            let columns = &across.indices[missing & 1];
            let rows = &down.indices[missing >> 1];
            let is_beyond = |lane: usize| columns[lane] as u32 >= side && rows[lane] as u32 >= side;
            let lanes = (sampled | self.corners[missing].lanes) & Lanes::matching(is_beyond);
            self.corners[missing].lanes -= lanes;
            for lane in lanes {
                let weight = std::mem::take(&mut self.corners[missing].weight[lane]);
                let third = (weight + 1) / 3;
                self.corners[missing ^ 1].weight[lane] += third;
                self.corners[missing ^ 2].weight[lane] += third;
                self.corners[missing ^ 3].weight[lane] += weight - 2 * third;
            }
            for other in (0..4).filter(|other| *other != missing) {
                self.corners[other].lanes |= lanes;
            }
        }
    }
}

/// Moves the texels beyond the edge of a cube's face to the next face.
fn cross_edges(tap: &mut Tap, side: u32) {
    let [columns, rows, slices] = &mut tap.place;
    for lane in tap.lanes - tap.inside {
        let face = slices[lane] % CUBE_FACES as i32;
        let (neighbour, [column, row]) = cube::across_edge(face as usize, [columns[lane], rows[lane]], side);
        columns[lane] = column;
        rows[lane] = row;
        slices[lane] += neighbour as i32 - face;
    }
    tap.inside = tap.lanes;
}

/// The product of two weights.
#[inline(always)]
fn part(share: i32, weight: i32) -> i32 {
    (share * weight + WEIGHT_STEPS / 2) >> WEIGHT_BITS
}

/// A point of the texture for each lane, at no level in particular.
struct TexturePoints {
    coordinates: CoordinateVectors,
    /// How many of the coordinates count.
    axes: usize,
    /// The layer, or the face of a cube.
    slice: [i32; WARP],
    is_cube: bool,
    is_seamless: bool,
    /// All four texels are wanted, whatever they weigh.
    gathers: bool,
}

impl SampledTexture {
    /// Visits the passes of a sample, in the order in which they are summed. Its weights add up to 1 in each lane.
    /// A gather has one pass for each result.
    #[inline(always)]
    pub(super) fn for_each_pass(&self, call: &TextureCall<'_>, mut visit: impl FnMut(&FilterPass<'_>)) {
        let (geometry, detail, gathers) = match call.op {
            TextureOp::Sample { geometry, detail } => (geometry, detail, false),
            TextureOp::Gather { geometry, .. } => (geometry, Detail::Base, true),
            _ => return,
        };
        let points = self.points(call, geometry, gathers);
        let has_levels = self.texels.levels.len() > 1 && !gathers;
        let levels = if has_levels { self.levels(call, geometry, detail) } else { [0; WARP] };
        let active = call.lanes.words();
        for (level, image) in self.texels.levels.iter().enumerate() {
            let distance = |lane: usize| (levels[lane] - level as i32 * WEIGHT_STEPS).abs();
            let share = each_lane(|lane| (WEIGHT_STEPS - distance(lane)).max(0) & active[lane] as i32);
            if !Lanes::matching(|lane| share[lane] != 0).is_empty() {
                self.level_passes(call, &points, image, &share, &mut visit);
            }
        }
    }

    #[inline(always)]
    fn points(&self, call: &TextureCall<'_>, geometry: TextureGeometry, gathers: bool) -> TexturePoints {
        let mut coordinates = vectors(call, COORDINATES);
        let layers = call.words(LAYER);
        let last = self.texels.layers().saturating_sub(1);
        let mut slice = each_lane(|lane| (layers[lane].min(last) * self.texels.slices_per_layer()) as i32);
        let is_cube = geometry == TextureGeometry::Cube;
        if is_cube {
            let spots = Spots::of(&coordinates);
            coordinates[0] = spots.coordinates(0);
            coordinates[1] = spots.coordinates(1);
            slice = each_lane(|lane| slice[lane] + spots.faces[lane]);
        }
        let is_seamless = is_cube && self.sampler.seamless_cubemap && self.texels.has(ArrayFlags::CUBEMAP);
        // A GPU reads a line as a plane, at y = 0. With one row that shows only if a border lies beside it.
        let is_one_row = self.texels.levels[0].size[1] == 1 && self.sampler.address_modes[1] != AddressMode::Border;
        let axes = match geometry {
            TextureGeometry::Line if is_one_row || self.texels.has(ArrayFlags::LAYERED) => 1,
            TextureGeometry::Volume => 3,
            _ => 2,
        };
        TexturePoints { coordinates, axes, slice, is_cube, is_seamless, gathers }
    }

    #[inline(always)]
    fn level_passes(
        &self,
        call: &TextureCall<'_>,
        points: &TexturePoints,
        image: &TexelImage,
        share: &[i32; WARP],
        visit: &mut impl FnMut(&FilterPass<'_>),
    ) {
        let mut spans = const { [TexelSpan::EMPTY; 3] };
        spans[2].indices[0] = points.slice;
        for (axis, span) in spans.iter_mut().enumerate().take(points.axes) {
            self.axis(points, image, axis).place(span, &points.coordinates[axis], &offsets(call, axis));
        }
        let [across, down, deep] = &spans;
        let mut pass = FilterPass { image, is_far: false, corners: const { [Tap::UNUSED; 4] } };
        let near = each_lane(|lane| part(share[lane], WEIGHT_STEPS - deep.weight[lane]));
        let far = each_lane(|lane| share[lane] - near[lane]);
        let count = if points.gathers { 4 } else { 1 + usize::from(!deep.between.is_empty()) };
        for (index, gathered) in GATHERED_CORNERS.into_iter().enumerate().take(count) {
            if points.gathers {
                pass.single_out(gathered, call.lanes, share);
            } else {
                pass.is_far = index == 1;
                pass.weigh(if pass.is_far { &far } else { &near }, across, down);
            }
            if points.is_seamless {
                pass.drop_cube_corners(across, down, points.gathers);
            }
            pass.place(across, down, &deep.indices[usize::from(pass.is_far)], points.is_seamless);
            visit(&pass);
        }
    }

    #[inline(always)]
    fn axis(&self, points: &TexturePoints, image: &TexelImage, axis: usize) -> SamplerAxis {
        let filter = if points.gathers { Filter::Linear } else { self.sampler.filter };
        let mode = match filter {
            _ if !points.is_seamless => self.sampler.address_modes[axis],
            Filter::Point => AddressMode::Clamp,
            Filter::Linear => AddressMode::Border,
        };
        let is_normalised = self.sampler.normalised_coordinates || points.is_cube;
        let fraction_bits = is_normalised.then(|| self.texels.fraction_bits(image, axis));
        SamplerAxis { size: image.size[axis], fraction_bits, mode, filter, gathers: points.gathers }
    }

    /// Visits the taps of any look-up. A fetch is neither filtered nor wrapped, and gives zero outside, not the border.
    #[inline(always)]
    pub(super) fn for_each_tap(&self, call: &TextureCall<'_>, mut visit: impl FnMut(&TexelImage, &Tap)) {
        let TextureOp::Fetch { geometry, clamps } = call.op else {
            return self.for_each_pass(
                call,
                #[inline(always)]
                |pass| {
                    for (_, tap) in pass.taps() {
                        visit(pass.image, tap);
                    }
                },
            );
        };
        let levels = integers(call, DETAIL);
        for (level, image) in self.texels.levels.iter().enumerate() {
            let mut tap = Tap::UNUSED;
            tap.place[2] = integers(call, LAYER);
            for (axis, indices) in tap.place.iter_mut().enumerate().take(geometry.coordinates()) {
                let coordinates = integers(call, COORDINATES + axis);
                let offsets = offsets(call, axis);
                *indices = each_lane(|lane| coordinates[lane].wrapping_add(offsets[lane]));
                if clamps {
                    AddressMode::Clamp.resolve(indices, image.size[axis]);
                }
            }
            tap.lanes = call.lanes & Lanes::matching(|lane| levels[lane] == level as i32);
            tap.find_inside(image);
            tap.lanes = tap.inside;
            visit(image, &tap);
        }
    }
}
