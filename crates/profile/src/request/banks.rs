//! Passes over the 32 banks of shared memory, and replays of a constant load.

use engine::{Lanes, WARP};
use report::Operation;

use super::{Request, spread};

/// The bytes that one pass can move: 32 banks of one word.
const PASS_BYTES: u32 = 128;

/// The passes that a request takes, and the fewest that its width allows.
///
/// Wide accesses are served in groups of lanes that fill one pass. Within a group, each bank serves one word a pass.
pub fn wavefronts(request: &Request) -> (u32, u32) {
    let unit = request.bytes.clamp(4, PASS_BYTES);
    if unit == 4 && (request.spread.highest / 4 - request.spread.lowest / 4) < WARP as u64 {
        // Up to 32 neighbouring words never share a bank.
        return (1, 1);
    }
    let mut group = PASS_BYTES / unit;
    if unit > 4 && request.op == Operation::Load && (shares_with(request, 1) || shares_with(request, 2)) {
        group *= 2;
    }
    let groups =
        (0..WARP as u32).step_by(group as usize).map(|start| request.lanes & Lanes(Lanes::lowest(group).0 << start));
    let passes = |lanes| deepest_bank(lanes, |lane| request.addresses[lane] >> unit.ilog2(), PASS_BYTES / unit);
    groups.filter(|lanes| !lanes.is_empty()).fold((0, 0), |(total, ideal), lanes| (total + passes(lanes), ideal + 1))
}

/// The passes of a shared atomic, whose lanes take turns even on one word.
pub fn turns(request: &Request) -> u32 {
    let mut depths = [0; WARP];
    request.active_addresses().for_each(|address| depths[address as usize / 4 % WARP] += 1);
    depths.into_iter().max().unwrap_or(0)
}

pub fn distinct_addresses(request: &Request) -> u32 {
    deepest_bank(request.lanes, |lane| request.addresses[lane], 1)
}

/// Whether every active lane has the address of lane `n ^ partner`, where that one is active too.
fn shares_with(request: &Request, partner: usize) -> bool {
    let shares = |lane: usize| request.addresses[lane] == request.addresses[lane ^ partner];
    request.lanes.into_iter().all(|lane| !request.lanes.contains(lane ^ partner) || shares(lane))
}

/// The most distinct units that any one of `banks`, a power of two, is asked for.
#[inline]
fn deepest_bank(lanes: Lanes, unit_of: impl Fn(usize) -> u64, banks: u32) -> u32 {
    let mut depths = [0u8; WARP];
    // One bit for each class of unit that has been seen, which spares most new units the search.
    let mut seen = [0u64; 16];
    for lane in lanes {
        let unit = unit_of(lane);
        let class = spread(unit, 1024);
        let (word, bit) = (&mut seen[class / 64], 1 << (class % 64));
        let is_new = *word & bit == 0
            || (lanes & Lanes::lowest(lane as u32)).into_iter().all(|earlier| unit_of(earlier) != unit);
        *word |= bit;
        depths[(unit as u32 & (banks - 1)) as usize % WARP] += u8::from(is_new);
    }
    depths.into_iter().max().unwrap_or(0).into()
}
