//! Which lanes of a warp ask for the same thing, as `__match_any_sync` would tell.

use engine::{Lanes, WARP, each_lane};

/// For each of the `lanes`, those of them that have its key. Comparing all pairs takes a CPU's vectors less time than
/// a table takes to mispredict its branches.
#[inline(always)]
pub fn alike(keys: &[u64; WARP], lanes: Lanes) -> [u32; WARP] {
    let mut sets = alike_words(&each_lane(|lane| keys[lane] as u32), lanes);
    let high: [u32; WARP] = each_lane(|lane| (keys[lane] >> 32) as u32);
    if !(lanes - Lanes::matching(|lane| high[lane] == high[lanes.first()])).is_empty() {
        let high_sets = alike_words(&high, lanes);
        sets = each_lane(|lane| sets[lane] & high_sets[lane]);
    }
    sets
}

#[inline(always)]
fn alike_words(keys: &[u32; WARP], lanes: Lanes) -> [u32; WARP] {
    let mut sets = [0u32; WARP];
    for &key in keys.iter().rev() {
        sets = each_lane(|lane| sets[lane] << 1 | u32::from(keys[lane] == key));
    }
    each_lane(|lane| sets[lane] & lanes.0)
}

/// The lowest lane of each set, among the lanes of `within`.
#[inline(always)]
pub fn leaders(sets: &[u32; WARP], within: Lanes) -> Lanes {
    within & Lanes::matching(|lane| sets[lane] & within.0 & ((1 << lane) - 1) == 0)
}
