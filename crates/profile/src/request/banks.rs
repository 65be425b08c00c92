//! Passes over the 32 banks of shared memory, and replays of a constant load.

use engine::{Lanes, WARP, each_lane};
use report::Operation;

use super::WarpRequest;
use super::alike::{alike, leaders};

/// The bytes that one pass can move: 32 banks of one word.
const PASS_BYTES: u32 = 128;

/// The passes that a request takes, and the fewest that its width allows.
///
/// Wide accesses are served in groups of lanes that fill one pass. Within a group, each bank serves one word a pass.
#[inline(always)]
pub fn wavefronts(request: &WarpRequest) -> (u32, u32) {
    let unit = request.bytes.clamp(4, PASS_BYTES);
    if unit == 4 && is_within_32_words(request) {
        return (1, 1);
    }
    let mut group = PASS_BYTES / unit;
    if unit > 4 && request.op == Operation::Load && (shares_with(request, 1) || shares_with(request, 2)) {
        group *= 2;
    }
    let units: [u64; WARP] = each_lane(|lane| request.addresses[lane] >> unit.ilog2());
    let on_unit = alike(&units, request.lanes);
    let mut total = 0;
    let mut ideal = 0;
    for start in (0..WARP as u32).step_by(group as usize) {
        let lanes = request.lanes & Lanes(Lanes::lowest(group).0 << start);
        total += deepest_bank(leaders(&on_unit, lanes), &units, PASS_BYTES / unit);
        ideal += u32::from(!lanes.is_empty());
    }
    (total, ideal)
}

/// Those never share a bank.
#[inline(always)]
fn is_within_32_words(request: &WarpRequest) -> bool {
    request.highest / 4 - request.lowest / 4 < WARP as u64
}

/// False if it is quick to see that a request takes no more wavefronts than `passes`.
#[inline(always)]
pub fn may_take_longer(request: &WarpRequest, passes: f32) -> bool {
    request.bytes > 4 || !is_within_32_words(request) && turns(request) as f32 > passes
}

/// The passes of a shared atomic, whose lanes take turns even on one word.
#[inline(always)]
pub fn turns(request: &WarpRequest) -> u32 {
    deepest_bank(request.lanes, &each_lane(|lane| request.addresses[lane] / 4), WARP as u32)
}

#[inline(always)]
pub fn distinct_addresses(request: &WarpRequest) -> u32 {
    leaders(&alike(request.addresses, request.lanes), request.lanes).len()
}

/// Whether every active lane has the address of lane `n ^ partner`, where that one is active too.
fn shares_with(request: &WarpRequest, partner: usize) -> bool {
    let shares = |lane: usize| request.addresses[lane] == request.addresses[lane ^ partner];
    request.lanes.into_iter().all(|lane| !request.lanes.contains(lane ^ partner) || shares(lane))
}

/// The most lanes whose units lie in any one of `banks`, a power of two.
#[inline(always)]
fn deepest_bank(lanes: Lanes, units: &[u64; WARP], banks: u32) -> u32 {
    // Idle lanes are counted beyond the last bank.
    let active = lanes.words();
    let asked: [u32; WARP] = each_lane(|lane| units[lane] as u32 & (banks - 1) | !active[lane] & WARP as u32);
    let mut depths = [0u8; 2 * WARP];
    asked.iter().for_each(|&bank| depths[bank as usize % (2 * WARP)] += 1);
    depths[..WARP].iter().copied().fold(0, u8::max).into()
}
