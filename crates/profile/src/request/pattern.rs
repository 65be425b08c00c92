//! How the lanes of a request lie, in the terms that a hint uses.

use engine::{Lanes, WARP};

use super::WarpRequest;

/// How many consecutive lanes lie in one row of a block, if its rows split warps evenly; else a whole warp.
pub fn row_lanes(block_width: u32) -> usize {
    if block_width.is_power_of_two() && block_width > 1 { WARP.min(block_width as usize) } else { WARP }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressPattern {
    /// Most neighbouring lanes are this many bytes apart.
    Strided(u64),
    /// Short runs of about this many adjacent lanes, with jumps between them.
    Runs(usize),
    Scattered,
}

impl AddressPattern {
    pub fn of(request: &WarpRequest, row_lanes: usize) -> AddressPattern {
        let steps: Vec<_> = steps(request, row_lanes).map(i64::unsigned_abs).filter(|&step| step != 0).collect();
        let jumps = steps.iter().filter(|&&step| step != u64::from(request.bytes)).count();
        if jumps > 0 && 2 * jumps <= steps.len() {
            return AddressPattern::Runs(request.lanes.len() as usize / (jumps + WARP / row_lanes));
        }
        let is_usual = |&&step: &&u64| 4 * steps.iter().filter(|&&other| other == step).count() >= 3 * steps.len();
        steps.iter().find(is_usual).map_or(AddressPattern::Scattered, |&step| AddressPattern::Strided(step))
    }
}

/// Whether each lane takes the element after its neighbour's, or each the one before: in rows that could fill a
/// sector, or upwards without a gap in the whole warp.
#[inline(always)]
pub fn is_adjacent(request: &WarpRequest, row_lanes: usize) -> bool {
    // Nearly all others are told by their first two lanes.
    let first = request.lanes.first();
    let second = (request.lanes - Lanes::only(first)).first();
    let is_near = request.addresses[first].abs_diff(request.addresses[second]) == u64::from(request.bytes);
    (is_near || first ^ second >= row_lanes) && (has_adjacent_rows(request, row_lanes) || is_dense(request))
}

fn has_adjacent_rows(request: &WarpRequest, row_lanes: usize) -> bool {
    let bytes = u64::from(request.bytes);
    let mut steps = steps(request, row_lanes);
    row_lanes as u64 * bytes >= 32
        && steps.next().is_some_and(|first| first.unsigned_abs() == bytes && steps.all(|step| step == first))
}

fn is_dense(request: &WarpRequest) -> bool {
    let run = request.lanes.0 >> request.lanes.first();
    run & run.wrapping_add(1) == 0 && steps(request, WARP).all(|step| step == i64::from(request.bytes))
}

/// The distances between consecutive active lanes of one row.
fn steps(request: &WarpRequest, row_lanes: usize) -> impl Iterator<Item = i64> {
    let pairs = request.lanes.into_iter().zip(request.lanes.into_iter().skip(1));
    let in_row = pairs.filter(move |(left, right)| (left ^ right) < row_lanes);
    in_row.map(|(left, right)| request.addresses[right].wrapping_sub(request.addresses[left]) as i64)
}
