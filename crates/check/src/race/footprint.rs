//! The bytes that a request touches, cut into *runs*: lanes whose addresses rise evenly within one line, or that
//! share out its *slots* of 16 bytes in any order, as swizzled accesses do.
//! A coalesced request is one run, and costs the detector what one thread's access would.

use std::ops::Range;

use engine::{Lanes, Request, WARP};

/// History is kept for lines of this many bytes.
pub const LINE: u64 = 128;

const SLOT: u32 = 16;
const SLOTS: usize = LINE as usize / SLOT as usize;

/// Some bytes of a line, one bit each.
pub type ByteMask = u128;

#[derive(Clone, Copy, Debug)]
pub struct LineRun {
    /// The line's address, divided by [`LINE`].
    pub line: u64,
    pub bytes: ByteMask,
    pub lanes: Lanes,
    pub owners: Owners,
}

impl LineRun {
    /// Cuts it into parts in which no lane has more than one word.
    pub fn by_word(self) -> impl Iterator<Item = LineRun> {
        /// The first word of each 32 bytes, which no access exceeds.
        const FIRST_WORDS: ByteMask = 0xf_0000_000f_0000_000f_0000_000f;
        let parts = (0..8).map(move |word| self.bytes & FIRST_WORDS << (4 * word)).filter(|&bytes| bytes != 0);
        parts.map(move |bytes| LineRun { bytes, lanes: self.owners.of(bytes), ..self })
    }
}

/// Says which lanes touch which bytes of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed)]
pub struct Owners {
    /// With a stride, where in the line lane 0 would start, as an `i32`. Without, the lanes, which all touch all bytes.
    /// If [`Owners::BY_SLOT`], three bits for each slot, which count its lane from the one in the highest byte.
    detail: u32,
    stride: u8,
}

impl Owners {
    /// In place of a stride.
    const BY_SLOT: u8 = u8::MAX;

    pub fn all(lanes: Lanes) -> Owners {
        Owners { detail: lanes.0, stride: 0 }
    }

    /// Lane `first` starts at `offset`.
    fn strided(first: usize, offset: u32, stride: u32) -> Owners {
        let start = offset.wrapping_sub(first as u32 * stride);
        // Rounding down makes the runs equal when each lane works through a piece of its own.
        let detail = if stride.is_power_of_two() { start & !(stride - 1) } else { start };
        Owners { detail, stride: stride as u8 }
    }

    /// Whether no byte has two lanes.
    #[inline]
    pub fn are_exclusive(self) -> bool {
        self.stride != 0 || self.detail.is_power_of_two()
    }

    /// Whether they are surely all among `lanes`.
    #[inline]
    pub fn are_among(self, lanes: Lanes) -> bool {
        lanes == Lanes::ALL || self.stride == 0 && (Lanes(self.detail) - lanes).is_empty()
    }

    /// The lanes that touch any of `bytes`, which must be some of the run's.
    #[inline]
    pub fn of(self, mut bytes: ByteMask) -> Lanes {
        if self.stride == 0 {
            return Lanes(self.detail);
        }
        if self.stride == Owners::BY_SLOT {
            let slots = (0..SLOTS as u32).filter(|slot| (bytes >> (slot * SLOT)) as u16 != 0);
            return slots.map(|slot| ((self.detail >> 24) + (self.detail >> (3 * slot) & 7)) as usize).collect();
        }
        let mut lanes = Lanes::NONE;
        let stride = u32::from(self.stride);
        while bytes != 0 {
            let lane = bytes.trailing_zeros().wrapping_sub(self.detail) / stride;
            lanes |= Lanes::only(lane as usize % WARP);
            bytes &= ByteMask::MAX.checked_shl(self.detail.wrapping_add((lane + 1) * stride)).unwrap_or(0);
        }
        lanes
    }
}

/// Each line that some of these addresses lie in, with those bytes. A line comes once if its ranges are neighbours.
#[inline]
pub fn each_line(ranges: impl Iterator<Item = Range<u64>>, mut visit: impl FnMut(u64, ByteMask)) {
    let mut pending = (0, 0);
    for Range { mut start, end } in ranges {
        while start < end {
            let count = (end - start).min(LINE - start % LINE);
            let bytes = ByteMask::MAX >> (LINE - count) << (start % LINE);
            if pending.0 != start / LINE && pending.1 != 0 {
                visit(pending.0, std::mem::take(&mut pending.1));
            }
            pending = (start / LINE, pending.1 | bytes);
            start += count;
        }
    }
    if pending.1 != 0 {
        visit(pending.0, pending.1);
    }
}

#[derive(Clone, Copy)]
pub struct RequestFootprint<'a> {
    pub addresses: &'a [u64; WARP],
    /// The bytes that a lane uses, from its address on.
    pub pattern: u32,
}

impl<'a> RequestFootprint<'a> {
    pub fn of(request: &Request<'a>) -> RequestFootprint<'a> {
        let whole = u32::MAX >> 32u32.saturating_sub(request.access.bytes());
        RequestFootprint { addresses: request.addresses, pattern: request.access.used_bytes & whole }
    }

    /// An access is aligned, so it lies in one line.
    #[inline]
    pub fn bytes(&self, lane: usize) -> ByteMask {
        ByteMask::from(self.pattern) << (self.addresses[lane] % LINE)
    }

    /// In the order of the lanes.
    #[inline]
    pub fn runs(self, mut lanes: Lanes) -> impl Iterator<Item = LineRun> + 'a {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if lanes.is_empty() {
                    return None;
                }
                let run = match self.swizzled_run(lanes) {
                    Some(run) => run,
                    None => self.first_run(lanes),
                };
                lanes -= run.lanes;
                Some(run)
            },
        )
    }

    /// The first candidates, if they have slots of one line to themselves, and not in rising order.
    #[inline(always)]
    fn swizzled_run(&self, candidates: Lanes) -> Option<LineRun> {
        // An access that uses the upper half of a slot is aligned to it.
        let pattern = u16::try_from(self.pattern).ok().filter(|&pattern| pattern > 0xff)?;
        let first = candidates.first();
        let line = self.addresses[first] / LINE;
        let mut taken = 0u32;
        let mut lanes = Lanes::NONE;
        let mut detail = (first as u32) << 24;
        let mut has_fallen = false;
        let mut previous = 0;
        for lane in candidates {
            let slot = (self.addresses[lane] % LINE) as usize / SLOT as usize;
            if lane >= first + SLOTS || self.addresses[lane] / LINE != line || taken >> slot & 1 != 0 {
                break;
            }
            taken |= 1 << slot;
            lanes |= Lanes::only(lane);
            detail |= ((lane - first) as u32) << (3 * slot);
            has_fallen |= slot < previous;
            previous = slot;
        }
        let in_slot = |slot: usize| ByteMask::from(pattern * (taken >> slot & 1) as u16) << (slot as u32 * SLOT);
        let bytes = || (0..SLOTS).fold(0, |bytes, slot| bytes | in_slot(slot));
        has_fallen.then(|| LineRun { line, bytes: bytes(), lanes, owners: Owners { detail, stride: Owners::BY_SLOT } })
    }

    #[inline(always)]
    fn first_run(&self, candidates: Lanes) -> LineRun {
        let first = candidates.first();
        let width = u32::BITS - self.pattern.leading_zeros();
        let start = self.addresses[first];
        let alone = Lanes::only(first);
        let mut run =
            LineRun { line: start / LINE, bytes: self.bytes(first), lanes: alone, owners: Owners::all(alone) };
        let others = candidates - alone;
        let offset = (start % LINE) as u32;
        let distance = self.addresses[others.first()].wrapping_sub(start);
        if others.is_empty() || distance >= LINE - u64::from(offset) {
            return run;
        }
        let stride = distance as u32 / (others.first() - first) as u32;
        if stride != 0 && stride < width {
            return run;
        }
        let strays = |&lane: &usize| {
            let step = (lane - first) as u32 * stride;
            offset + step >= LINE as u32 || self.addresses[lane] != start + u64::from(step)
        };
        let end = (first + 1..WARP).filter(|&lane| candidates.contains(lane)).find(strays).unwrap_or(WARP);
        run.lanes = candidates & Lanes::lowest(end as u32);
        if stride == 0 || run.lanes == alone {
            return LineRun { owners: Owners::all(run.lanes), ..run };
        }
        let has_no_gap =
            run.lanes.0 >> first == Lanes::lowest(run.lanes.len()).0 && self.pattern.count_ones() == stride;
        run.bytes = match has_no_gap {
            true => ByteMask::MAX >> (ByteMask::BITS - (run.lanes.len() * stride).min(ByteMask::BITS)) << offset,
            false => run.lanes.into_iter().fold(0, |bytes, lane| bytes | self.bytes(lane)),
        };
        LineRun { owners: Owners::strided(first, offset, stride), ..run }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coalesced_request_is_one_run() {
        let addresses = std::array::from_fn(|lane| 256 + 4 * lane as u64);
        let runs: Vec<_> = RequestFootprint { addresses: &addresses, pattern: 0xf }.runs(Lanes::ALL).collect();
        assert_eq!(runs.iter().map(|run| (run.line, run.bytes)).collect::<Vec<_>>(), [(2, ByteMask::MAX)]);
    }

    #[test]
    fn a_swizzled_request_has_one_run_for_each_line() {
        let addresses = std::array::from_fn(|lane| 16 * (lane ^ (lane / 8 + 1)) as u64);
        assert_eq!(RequestFootprint { addresses: &addresses, pattern: 0xffff }.runs(Lanes::ALL).count(), 4);
    }

    #[test]
    fn runs_give_every_byte_to_the_lanes_that_touch_it() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let width = 1 << random.u64(0..5);
            let start = random.u64(0..99);
            let stride = random.u64(0..7);
            let row = random.u64(1..40);
            let swizzle = if random.bool() { 0 } else { random.u64(..8) };
            let addresses = std::array::from_fn(|lane| ((start + lane as u64 % row * stride) ^ swizzle) * width);
            let pattern = if random.bool() { u32::MAX } else { random.u32(..) | 1 } >> (32 - width) | 1;
            let lanes = if random.bool() { Lanes::ALL } else { Lanes(random.u32(..)) };
            let footprint = RequestFootprint { addresses: &addresses, pattern };
            let mut seen = Lanes::NONE;
            for run in footprint.runs(lanes) {
                assert!(run.lanes.into_iter().all(|lane| addresses[lane] / LINE == run.line && !seen.contains(lane)));
                seen |= run.lanes;
                for byte in (0..LINE).map(|byte| 1 << byte) {
                    let touching: Lanes =
                        run.lanes.into_iter().filter(|&lane| footprint.bytes(lane) & byte != 0).collect();
                    assert_eq!(if run.bytes & byte == 0 { Lanes::NONE } else { run.owners.of(byte) }, touching);
                }
            }
            assert_eq!(seen, lanes);
        }
    }
}
