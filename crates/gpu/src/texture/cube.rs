//! The faces of a cubemap, in CUDA's order: +x, -x, +y, -y, +z, -z.

/// For each face, the axis and sign of a direction's part that runs along its rows, then down its columns.
const FACE_AXES: [[(usize, f32); 2]; 6] = [
    [(2, -1.0), (1, -1.0)],
    [(2, 1.0), (1, -1.0)],
    [(0, 1.0), (2, 1.0)],
    [(0, 1.0), (2, -1.0)],
    [(0, 1.0), (1, -1.0)],
    [(0, -1.0), (1, -1.0)],
];

/// The face that a direction points at, and its normalised coordinates there.
pub(super) fn project(direction: [f32; 3]) -> (usize, [f32; 2]) {
    let [x, y, z] = direction.map(f32::abs);
    let major = if z >= x.max(y) { 2 } else { usize::from(y >= x) };
    let face = 2 * major + usize::from(direction[major] < 0.0);
    (face, FACE_AXES[face].map(|(axis, sign)| (sign * direction[axis] / direction[major].abs() + 1.0) / 2.0))
}

/// How fast the coordinates on the face change when `direction` changes by `change`.
pub(super) fn project_change(direction: [f32; 3], change: [f32; 3]) -> [f32; 2] {
    let face = project(direction).0;
    let (major, major_change) = (direction[face / 2], change[face / 2]);
    FACE_AXES[face].map(|(axis, _)| (change[axis] - direction[axis] * major_change / major) / (2.0 * major))
}

/// The face and texel that continue `face` at `texel`, which lies just beyond an edge.
pub(super) fn across_edge(face: usize, texel: [i32; 2], side: u32) -> (usize, [i32; 2]) {
    let mut direction = [0.0; 3];
    direction[face / 2] = [1.0, -1.0][face % 2];
    for ((axis, sign), index) in FACE_AXES[face].into_iter().zip(texel) {
        direction[axis] = sign * ((2.0 * index as f32 + 1.0) / side as f32 - 1.0);
    }
    let (neighbour, place) = project(direction);
    (neighbour, place.map(|coordinate| ((coordinate * side as f32) as i32).clamp(0, side as i32 - 1)))
}
