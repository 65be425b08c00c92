//! A warp's addresses, by rows of lanes that lie evenly spaced. A coalesced access is one number.

use crate::{Lanes, WARP, each_lane};

/// Only the values of active lanes mean anything.
#[derive(Clone, Copy, Debug)]
pub struct LaneRows<'a> {
    /// The value of each row's first lane. There are 1, 2 or 4, or 32 if the lanes lie anywhere.
    pub heads: &'a [u64],
    /// From one lane of a row to the next.
    pub spacing: i64,
}

/// Adjacent lanes whose accesses follow each other without a gap, or lanes that all make the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneSpan {
    pub start: u64,
    pub bytes: u32,
    pub first_lane: u32,
    pub last_lane: u32,
    /// Whether each lane has a share of the bytes. Else each has all.
    pub is_divided: bool,
}

impl LaneSpan {
    /// Bytes that one lane has to itself.
    #[inline(always)]
    pub fn of_lane(lane: u32, start: u64, bytes: u32) -> LaneSpan {
        LaneSpan { start, bytes, first_lane: lane, last_lane: lane, is_divided: false }
    }

    #[inline(always)]
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.bytes.into())
    }
}

impl<'a> LaneRows<'a> {
    pub const NONE: LaneRows<'static> = LaneRows { heads: &[], spacing: 0 };

    #[inline(always)]
    pub fn uniform(value: &'a u64) -> LaneRows<'a> {
        LaneRows { heads: std::slice::from_ref(value), spacing: 0 }
    }

    /// In one row if the `lanes` allow it, whose `head` is then kept in that place.
    #[inline(always)]
    pub fn of(values: &'a [u64; WARP], lanes: Lanes, head: &'a mut u64) -> LaneRows<'a> {
        let first = lanes.first();
        let next = (first + 1) % WARP;
        let spacing = if lanes.contains(next) { values[next].wrapping_sub(values[first]) as i32 } else { 0 };
        let spacing = i64::from(spacing);
        *head = values[first].wrapping_add_signed(-(first as i64) * spacing);
        let expected = |lane: usize| head.wrapping_add_signed(i64::from(lane as i32) * spacing);
        if (lanes - Lanes::matching(|lane| values[lane] == expected(lane))).is_empty() {
            return LaneRows { heads: std::slice::from_ref(head), spacing };
        }
        LaneRows { heads: values, spacing: 0 }
    }

    /// How many lanes a row has.
    #[inline(always)]
    pub fn width(self) -> usize {
        WARP >> self.heads.len().trailing_zeros()
    }

    #[inline(always)]
    pub fn lane(self, lane: usize) -> u64 {
        let width = self.width();
        self.heads[lane >> width.trailing_zeros()].wrapping_add_signed((lane & (width - 1)) as i64 * self.spacing)
    }

    #[inline(always)]
    pub fn to_array(self) -> [u64; WARP] {
        if let Ok(values) = self.heads.try_into() {
            return values;
        }
        // No row is shorter than a quarter, unless it is one lane.
        let quarters = [0, 8, 16, 24].map(|lane| self.lane(lane));
        let steps: [u64; 8] = std::array::from_fn(|lane| (lane as i64 * self.spacing) as u64);
        each_lane(|lane| quarters[lane / 8].wrapping_add(steps[lane % 8]))
    }

    /// Whether each lane's access of so many bytes is a span of its own.
    #[inline(always)]
    pub fn is_scattered(self, bytes: u32) -> bool {
        self.heads.len() == WARP || self.spacing != 0 && self.spacing != i64::from(bytes)
    }

    /// The spans of an access of `bytes` a lane that is not scattered, and that all lanes make.
    #[inline(always)]
    pub fn whole_rows(self, bytes: u32) -> impl Iterator<Item = LaneSpan> {
        let width = self.width() as u32;
        let is_divided = self.spacing != 0;
        let bytes = if is_divided { width * bytes } else { bytes };
        self.heads.iter().enumerate().map(
            #[inline(always)]
            move |(row, &start)| {
                let first_lane = row as u32 * width;
                LaneSpan { start, bytes, first_lane, last_lane: first_lane + width - 1, is_divided }
            },
        )
    }

    /// Cuts an access of `bytes` a lane into spans, lowest lanes first. `visit` should be marked `#[inline(always)]`.
    #[inline(always)]
    pub fn each_span(self, lanes: Lanes, bytes: u32, mut visit: impl FnMut(LaneSpan)) {
        if self.is_scattered(bytes) {
            let addresses = self.to_array();
            for lane in lanes {
                visit(LaneSpan::of_lane(lane as u32, addresses[lane], bytes));
            }
            return;
        }
        let width = self.width() as u32;
        let is_divided = self.spacing != 0;
        let mut row_start = 0;
        for &head in self.heads {
            let mut rest = lanes.0 >> row_start & u32::MAX >> (u32::BITS - width);
            while rest != 0 {
                let first = rest.trailing_zeros();
                let end = if is_divided { first + (rest >> first).trailing_ones() } else { rest.ilog2() + 1 };
                visit(LaneSpan {
                    start: head.wrapping_add(u64::from(first) * self.spacing as u64),
                    bytes: if is_divided { (end - first) * bytes } else { bytes },
                    first_lane: row_start + first,
                    last_lane: row_start + end - 1,
                    is_divided,
                });
                rest = (u64::from(rest) >> end << end) as u32;
            }
            row_start += width;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn random_lanes(rng: &mut fastrand::Rng) -> Lanes {
        let lanes = [u32::MAX, rng.u32(..), u32::MAX << rng.u32(..32), u32::MAX >> rng.u32(..32)][rng.usize(..4)];
        Lanes(lanes.max(1))
    }

    #[test]
    fn spans_have_exactly_the_bytes_of_the_active_lanes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let heads: Vec<u64> = (0..[1, 2, 4, 32][rng.usize(..4)]).map(|_| rng.u64(500..900)).collect();
            let rows = LaneRows { heads: &heads, spacing: [0, 4, -4, 12][rng.usize(..4)] };
            let lanes = random_lanes(&mut rng);
            let mut found = BTreeSet::new();
            rows.each_span(lanes, 4, |span| {
                assert_eq!(rows.lane(span.first_lane as usize), span.start);
                assert_eq!(rows.lane(span.last_lane as usize) + 4, span.end());
                found.extend(span.start..span.end());
            });
            assert_eq!(found, lanes.into_iter().flat_map(|lane| rows.lane(lane)..rows.lane(lane) + 4).collect());
        }
    }

    #[test]
    fn evenly_spaced_lanes_become_one_row_and_no_value_changes() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let spacing = rng.i64(-40..40);
            let mut values = each_lane(|lane| 100u64.wrapping_add_signed(lane as i64 * spacing));
            assert_eq!(LaneRows::of(&values, Lanes::ALL, &mut 0).heads.len(), 1);
            let stray = rng.usize(..WARP);
            values[stray] = values[stray].wrapping_add(1 << rng.u32(..40));
            let lanes = random_lanes(&mut rng);
            let head = &mut 0;
            let rows = LaneRows::of(&values, lanes, head);
            assert!(lanes.into_iter().all(|lane| rows.lane(lane) == values[lane]));
        }
    }
}
