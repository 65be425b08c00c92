//! The 64 bits of an `mbarrier` object. PTX leaves the layout open; ours lets initialisation be a store, waiting
//! be an acquiring load, and arrival be an atomic, so that the race detector needs no rule of its own for them.

/// Arrivals still missing in this phase are counted in the lowest bits.
pub const COUNT_MASK: u64 = (1 << EXPECTED_SHIFT) - 1;
/// The count that each phase starts with.
pub(crate) const EXPECTED_SHIFT: u32 = 20;
/// The bytes of bulk copies still missing in this phase. They may be complete before they are expected, so this wraps.
pub(crate) const TRANSACTION_SHIFT: u32 = 40;
pub(crate) const TRANSACTION_MASK: u64 = (1 << 21) - 1;
/// The most that may be missing, or have come early.
pub const MOST_BYTES: u32 = (1 << 20) - 1;
/// Set by `mbarrier.inval`. As on a GPU, the object goes on working.
pub const INVALIDATED: u64 = 1 << 62;
/// The parity of the phase under way.
pub const PHASE_SHIFT: u32 = 63;

/// The fields of an object, or of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MbarrierCounts {
    pub pending: u32,
    pub expected: u32,
    pub bytes: i32,
    pub parity: u32,
}

impl MbarrierCounts {
    #[inline]
    pub fn of(state: u64) -> MbarrierCounts {
        let unused = TRANSACTION_MASK.leading_zeros() - 32;
        MbarrierCounts {
            pending: (state & COUNT_MASK) as u32,
            expected: (state >> EXPECTED_SHIFT & COUNT_MASK) as u32,
            bytes: ((state >> TRANSACTION_SHIFT) as i32) << unused >> unused,
            parity: (state >> PHASE_SHIFT) as u32,
        }
    }
}

/// A count that would leave its range. A kernel that goes on to test such an object fails on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountOverflow {
    Arrivals,
    Bytes,
}

pub fn misuse(state: u64, change: u64) -> Option<CountOverflow> {
    let state = MbarrierCounts::of(state);
    let change = MbarrierCounts::of(change);
    if change.pending > state.pending {
        return Some(CountOverflow::Arrivals);
    }
    (state.bytes.abs_diff(change.bytes) > MOST_BYTES).then_some(CountOverflow::Bytes)
}

/// A fresh object, and the operand of an arrival: both hold a pending and an expected count.
pub const fn change(pending: u64, expected: u64) -> u64 {
    pending | expected << EXPECTED_SHIFT
}

/// Takes each count of `change` off `state`, and starts the next phase when no arrival and no byte is missing.
pub fn arrive(state: u64, change: u64) -> u64 {
    let lowered = |shift: u32, mask: u64| (state >> shift).wrapping_sub(change >> shift) & mask;
    let expected = lowered(EXPECTED_SHIFT, COUNT_MASK);
    let phase = state >> PHASE_SHIFT;
    let next = match (lowered(0, COUNT_MASK), lowered(TRANSACTION_SHIFT, TRANSACTION_MASK)) {
        (0, 0) => self::change(expected, expected) | (phase ^ 1) << PHASE_SHIFT,
        (pending, bytes) => self::change(pending, expected) | bytes << TRANSACTION_SHIFT | phase << PHASE_SHIFT,
    };
    next | state & INVALIDATED
}

/// What an asynchronous copy does when it has moved so many bytes.
pub fn complete(state: u64, bytes: u32) -> u64 {
    arrive(state, (u64::from(bytes) & TRANSACTION_MASK) << TRANSACTION_SHIFT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_arrival_starts_the_next_phase_without_those_who_dropped_out() {
        let one_missing = arrive(change(3, 3), change(2, 1));
        assert_eq!(one_missing, change(1, 2));
        assert_eq!(arrive(one_missing, change(1, 0)), change(2, 2) | 1 << PHASE_SHIFT);
    }
}
