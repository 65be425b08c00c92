//! The costs of the requests seen lately. Most repeat one of a few shapes at other addresses, and finding a shape is
//! much cheaper than costing it.

use engine::{Lanes, Rows, WARP, each_lane};
use report::Space;

use super::{Addresses, Cost, LINE, Outline};

/// A request with more is compared lane by lane.
const MOST_ROWS: usize = 4;
const SHAPES: usize = 512;
/// So many more than shapes that those of one loop seldom meet.
const SLOTS: usize = 4096;
/// The place of a shape that is met for the first time. Random ones then push out no others.
const STRANGER: usize = 0;

/// From the first active lane, or zero for an idle one.
type Distances = [i32; WARP];

/// With the distances if it has no rows, all that a cost depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Key {
    /// A byte each for the space, the operation, the width, the first address's phase, a block's width and the rows.
    form: u64,
    lanes: Lanes,
    spacing: i32,
    /// From the first head to the others.
    row_distances: [u64; MOST_ROWS - 1],
}

#[derive(Debug, Default)]
struct Shape {
    key: Key,
    cost: Cost,
    distances: Distances,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// More bits of the hash.
    check: u16,
    shape: u16,
}

/// It holds nothing that is of one launch.
#[derive(Debug, Default)]
pub struct Memo {
    slots: Vec<Slot>,
    shapes: Vec<Shape>,
    /// The shape that was admitted last. The next takes the place after it.
    latest: usize,
}

impl Memo {
    pub fn new() -> Memo {
        Memo { slots: vec![Slot::default(); SLOTS], shapes: vec![Shape::default()], latest: STRANGER }
    }

    /// `row_lanes` of a warp lie in one row of their block.
    #[inline(always)]
    pub fn cost(&mut self, request: &Outline, row_lanes: usize) -> &Cost {
        let phase = if request.space == Space::Global { request.first % LINE } else { request.first % 4 };
        let bytes = [request.space as u8, request.op as u8, request.bytes as u8, phase as u8, row_lanes as u8, 0, 0, 0];
        let mut key = Key { form: u64::from_le_bytes(bytes), lanes: request.lanes, ..Key::default() };
        let Rows { heads, spacing } = request.rows;
        let index = if heads.len() <= MOST_ROWS {
            key.form |= (heads.len() as u64) << 40;
            key.spacing = spacing as i32;
            key.row_distances = std::array::from_fn(|row| heads[(row + 1) & (heads.len() - 1)].wrapping_sub(heads[0]));
            let [second, third, fourth] = key.row_distances;
            let digest = second.wrapping_add(third << 7).wrapping_add(fourth << 13);
            self.find(request, row_lanes, key, None, (digest as u32).rotate_left(9) ^ spacing as u32)
        } else {
            self.find_by_lanes(*request, row_lanes, key)
        };
        &self.shapes[index].cost
    }

    #[inline(never)]
    fn find_by_lanes(&mut self, request: Outline, row_lanes: usize, key: Key) -> usize {
        engine::vectorised(
            #[inline(always)]
            || match distances(&request.rows.to_array(), request.lanes) {
                Some(distances) => self.find(&request, row_lanes, key, Some(&distances), digest(&distances)),
                None => self.compute(&request, row_lanes, STRANGER),
            },
        )
    }

    #[inline(always)]
    fn find(
        &mut self,
        request: &Outline,
        row_lanes: usize,
        key: Key,
        distances: Option<&Distances>,
        digest: u32,
    ) -> usize {
        let layout = u64::from(key.lanes.0) << 32 | u64::from(digest);
        let hash = fold(key.form ^ 0x243f_6a88_85a3_08d3, layout ^ 0x1319_8a2e_0370_7344);
        let slot = &mut self.slots[hash as usize % SLOTS];
        let known = &self.shapes[usize::from(slot.shape)];
        if known.key == key && distances.is_none_or(|distances| are_equal(distances, &known.distances)) {
            return slot.shape.into();
        }
        let check = (hash >> 32) as u16;
        if std::mem::replace(&mut slot.check, check) != check {
            return self.compute(request, row_lanes, STRANGER);
        }
        self.latest = self.latest % (SHAPES - 1) + 1;
        slot.shape = self.latest as u16;
        self.admit(key, distances.copied().unwrap_or_default());
        self.compute(request, row_lanes, self.latest)
    }

    #[cold]
    fn admit(&mut self, key: Key, distances: Distances) {
        if self.latest == self.shapes.len() {
            self.shapes.push(Shape::default());
        }
        self.shapes[self.latest].key = key;
        self.shapes[self.latest].distances = distances;
    }

    #[inline(always)]
    fn compute(&mut self, request: &Outline, row_lanes: usize, index: usize) -> usize {
        let cost = &mut self.shapes[index].cost;
        request.spelt_out(
            #[inline(always)]
            |request| cost.compute(request, row_lanes),
        );
        index
    }
}

/// Each bit of the result depends on all bits of both.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}

/// None if some do not fit.
#[inline(always)]
fn distances(addresses: &Addresses, lanes: Lanes) -> Option<Distances> {
    let first = addresses[lanes.first()];
    let active = lanes.words();
    let wide: [u64; WARP] = each_lane(|lane| addresses[lane].wrapping_sub(first) & active[lane] as i32 as u64);
    let are_near = wide.iter().fold(0, |bits, distance| bits | distance.wrapping_add(1 << 31)) >> 32 == 0;
    are_near.then(
        #[inline(always)]
        || each_lane(|lane| wide[lane] as i32),
    )
}

#[inline(always)]
fn digest(distances: &Distances) -> u32 {
    let weight = |lane: usize| (2 * lane as u32 + 1).wrapping_pow(7);
    (0..WARP).fold(0, |sum, lane| sum.wrapping_add((distances[lane] as u32).wrapping_mul(weight(lane))))
}

/// `==` would call `memcmp`.
#[inline(always)]
fn are_equal(a: &Distances, b: &Distances) -> bool {
    (0..WARP).fold(0, |bits, lane| bits | a[lane] ^ b[lane]) == 0
}
