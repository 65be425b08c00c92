//! The shapes of one instruction's requests. Most repeat one or a few at other addresses, and recognising a shape is much
//! cheaper than costing it.

use engine::{LaneRows, WARP};

use super::{Addresses, Cost, Outline, distances};

/// A request with more is compared lane by lane.
const MOST_ROWS: usize = 4;
/// Enough for bytes at each place in a line.
const MOST_SHAPES: usize = 128;
const GHOSTS: usize = 32;

/// All that a cost depends on, unless the request has more than two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct MemoKey {
    /// The lanes, then a byte each for their width, the first address's phase and the number of rows.
    form: u64,
    spacing: i64,
    /// From the first row to the second.
    pitch: u64,
}

/// What each request needs comes first.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub struct MemoShape {
    key: MemoKey,
    /// The requests that have had it.
    pub repeats: u64,
    /// For how long each holds its SM's path to memory. The memo's owner works that out.
    pub busy_cycles: f64,
    pub cost: Cost,
    pub bytes: u32,
    /// Its low bits are the shape's place.
    hash: u32,
    /// From the first row's head to the next ones. With more rows, from the first active lane to each other.
    distances: Vec<u64>,
}

/// All the requests given to one must have the same space and operation.
#[derive(Debug)]
pub struct Memo {
    /// A power of two of them.
    shapes: Vec<MemoShape>,
    /// The hashes of some that were pushed out. More room helps only if one of these comes back.
    ghosts: [u32; GHOSTS],
}

impl Default for Memo {
    fn default() -> Memo {
        Memo { shapes: vec![MemoShape::default()], ghosts: [0; GHOSTS] }
    }
}

/// A request, as a memo compares it.
#[derive(Clone, Copy)]
pub struct RequestLikeness<'a> {
    key: MemoKey,
    hash: u32,
    distances: Option<&'a Addresses>,
}

impl<'a> RequestLikeness<'a> {
    #[inline(always)]
    pub fn of(request: &Outline, room: &'a mut Option<Addresses>) -> RequestLikeness<'a> {
        let LaneRows { heads, spacing } = request.rows;
        let phase = request.phase();
        let form =
            u64::from(request.lanes.0) | u64::from(request.bytes) << 32 | phase << 40 | (heads.len() as u64) << 48;
        let distances = if heads.len() > MOST_ROWS {
            Some(&*room.insert(distances(&request.rows.to_array(), request.lanes)))
        } else {
            None
        };
        let digest = match distances {
            Some(distances) => digest(distances),
            None => 0,
        };
        // A walk along an array takes the places in turn.
        let step = phase as u32 >> request.bytes.trailing_zeros();
        let hash = (request.lanes.0 ^ digest).wrapping_mul(0x9e37_79b9).swap_bytes().wrapping_add(step);
        let pitch = if let &[first, second] = heads { second.wrapping_sub(first) } else { 0 };
        RequestLikeness { key: MemoKey { form, spacing, pitch }, hash, distances }
    }
}

#[inline(always)]
fn row_distances(heads: &[u64]) -> impl Iterator<Item = u64> {
    heads.iter().skip(1).map(|head| head.wrapping_sub(heads[0]))
}

#[inline(always)]
fn digest(distances: &Addresses) -> u32 {
    let weight = |lane: usize| u64::from((2 * lane as u32 + 1).wrapping_pow(7));
    let sum = (0..WARP).fold(0u64, |sum, lane| sum.wrapping_add(u64::from(distances[lane] as u32) * weight(lane)));
    (sum ^ sum >> 32) as u32
}

impl Memo {
    /// The place of the request's shape, if it is known.
    #[inline(always)]
    pub fn find(&self, request: &Outline, likeness: &RequestLikeness) -> Option<usize> {
        let place = likeness.hash as usize & (self.shapes.len() - 1);
        let shape = &self.shapes[place];
        let is_same = shape.key == likeness.key
            && match (likeness.distances, shape.distances.first_chunk::<WARP>()) {
                (Some(own), Some(known)) => (0..WARP).fold(0, |bits, lane| bits | own[lane] ^ known[lane]) == 0,
                _ if request.rows.heads.len() <= 2 => true,
                _ => row_distances(request.rows.heads).zip(&shape.distances).all(|(own, &known)| own == known),
            };
        is_same.then_some(place)
    }

    /// Costs a new shape, with no repeats yet, and gives its place. `retire` gets the one that has to leave.
    /// `row_lanes` of a warp lie in one row of their block.
    #[inline(always)]
    pub fn learn(
        &mut self,
        request: &Outline,
        likeness: &RequestLikeness,
        row_lanes: usize,
        retire: impl FnOnce(&MemoShape),
    ) -> usize {
        let hash = likeness.hash;
        if self.ghosts[hash as usize % GHOSTS] == hash && self.shapes.len() < MOST_SHAPES {
            self.grow(hash);
        }
        let place = hash as usize & (self.shapes.len() - 1);
        let shape = &mut self.shapes[place];
        self.ghosts[shape.hash as usize % GHOSTS] = shape.hash;
        retire(shape);
        shape.key = likeness.key;
        shape.hash = hash;
        shape.repeats = 0;
        shape.bytes = request.bytes;
        shape.distances.clear();
        match likeness.distances {
            Some(distances) => shape.distances.extend_from_slice(distances),
            None => shape.distances.extend(row_distances(request.rows.heads)),
        }
        request.spelt_out(
            #[inline(always)]
            |request| shape.cost.compute(request, row_lanes),
        );
        place
    }

    /// Doubles the room, unless no room would part this hash from the one in its place.
    #[cold]
    fn grow(&mut self, hash: u32) {
        let size = self.shapes.len();
        if self.shapes[hash as usize % size].hash as usize % MOST_SHAPES == hash as usize % MOST_SHAPES {
            return;
        }
        self.shapes.resize_with(2 * size, MemoShape::default);
        for place in 0..size {
            if self.shapes[place].hash as usize & size != 0 {
                self.shapes.swap(place, place + size);
            }
        }
        self.ghosts = [0; GHOSTS];
    }

    #[inline(always)]
    pub fn shape(&mut self, place: usize) -> &mut MemoShape {
        &mut self.shapes[place]
    }

    pub fn shapes(&self) -> &[MemoShape] {
        &self.shapes
    }
}
