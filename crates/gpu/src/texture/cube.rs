//! The faces of a cubemap, in CUDA's order: +x, -x, +y, -y, +z, -z.

use std::num::Wrapping;

use engine::{Lanes, WARP, each_lane};
use numeric::ApproximateFunction;

use super::operands::{CoordinateVectors, tamed};

/// For each face, the axis and sign of a direction's part that runs along its rows, then down its columns.
const FACE_AXES: [[(usize, f32); 2]; 6] = [
    [(2, -1.0), (1, -1.0)],
    [(2, 1.0), (1, -1.0)],
    [(0, 1.0), (2, 1.0)],
    [(0, 1.0), (2, -1.0)],
    [(0, 1.0), (1, -1.0)],
    [(0, -1.0), (1, -1.0)],
];

/// Where each lane's direction meets the cube from -1 to 1.
pub(super) struct Spots {
    pub faces: [i32; WARP],
    pub position: CoordinateVectors,
}

impl Spots {
    /// The assembler scales a direction by an approximate reciprocal, and the texture unit only chooses the face.
    #[inline(always)]
    pub fn of([x, y, z]: &CoordinateVectors) -> Spots {
        let largest = each_lane(|lane| x[lane].abs().max(y[lane].abs()).max(z[lane].abs()));
        let word = |lane: usize| Wrapping(largest[lane].to_bits() as i32);
        let mut scale =
            each_lane(|lane| f32::from_bits(ApproximateFunction::Rcp.of_ordinary::<f32>(word(lane)).0 as u32));
        for lane in Lanes::matching(|lane| !ApproximateFunction::Rcp.is_ordinary(word(lane))) {
            scale[lane] = ApproximateFunction::Rcp.of(largest[lane], true);
        }
        let mut position = [*x, *y, *z];
        let mut faces = [0; WARP];
        // A NaN loses to every number, and a later axis wins a tie.
        let mut reach = [-1.0; WARP];
        for (axis, parts) in (0..).zip(&mut position) {
            let scaled = each_lane(|lane| parts[lane] * scale[lane]);
            let size = each_lane(|lane| if scaled[lane].is_nan() { -1.0 } else { tamed(scaled[lane]).abs() });
            *parts = each_lane(|lane| tamed(scaled[lane]).clamp(-1.0, 1.0));
            let face = |lane: usize| 2 * axis + i32::from(parts[lane] < 0.0);
            faces = each_lane(|lane| if size[lane] >= reach[lane] { face(lane) } else { faces[lane] });
            reach = each_lane(|lane| if size[lane] >= reach[lane] { size[lane] } else { reach[lane] });
        }
        for (axis, parts) in (0..).zip(&mut position) {
            *parts = each_lane(|lane| if faces[lane] >> 1 == axis { outward(faces[lane]) } else { parts[lane] });
        }
        Spots { faces, position }
    }

    /// A normalised coordinate on the faces, cut to the most bits that addressing can keep.
    #[inline(always)]
    pub fn coordinates(&self, across_or_down: usize) -> [f32; WARP] {
        const GRAIN: f32 = (1 << 22) as f32;
        let mut parts = [0.0; WARP];
        for (face, axes) in (0..).zip(FACE_AXES) {
            let (axis, sign) = axes[across_or_down];
            parts =
                each_lane(|lane| if self.faces[lane] == face { sign * self.position[axis][lane] } else { parts[lane] });
        }
        each_lane(|lane| ((parts[lane] * GRAIN).floor() + GRAIN) / (2.0 * GRAIN))
    }
}

/// The sign of a face's own axis.
#[inline(always)]
pub(super) fn outward(face: i32) -> f32 {
    if face & 1 == 0 { 1.0 } else { -1.0 }
}

/// The face and texel that continue `face` at `texel`, which lies just beyond an edge.
pub(super) fn across_edge(face: usize, texel: [i32; 2], side: u32) -> (usize, [i32; 2]) {
    // In half texels from the centre of the cube.
    let side = side as i32;
    let mut position = [0; 3];
    position[face / 2] = [1, -1][face % 2] * (side - 1);
    let mut neighbour = face;
    for ((axis, sign), index) in FACE_AXES[face].into_iter().zip(texel) {
        position[axis] = sign as i32 * (2 * index.clamp(-1, side) + 1 - side);
        if position[axis].abs() > side {
            neighbour = 2 * axis + usize::from(position[axis] < 0);
        }
    }
    let index = |(axis, sign): (usize, f32)| ((sign as i32 * position[axis] + side - 1) / 2).clamp(0, side - 1);
    (neighbour, FACE_AXES[neighbour].map(index))
}
