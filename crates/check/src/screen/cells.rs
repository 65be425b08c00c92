//! Finds out whether the threads of one block may race, by one word for each *granule* of memory.
//!
//! A granule is the most bytes of which each access of the kernel takes all or none. Its cell says who has touched it
//! since the block's last barrier and how, and the same within that warp since its last `__syncwarp`.

use engine::{AccessKind, LaneSpan, Lanes, WARP, each_lane};

pub type ScreenCell = u32;

const LANE: ScreenCell = 0x1f;
const WARP_NUMBER: ScreenCell = 0x1f << 5;
const MANY_LANES: ScreenCell = 1 << 10;
const MANY_WARPS: ScreenCell = 1 << 11;
/// A load has the lower bit and an atomic the higher. A store has both, so both bits and several threads make a race.
const KINDS_IN_WARP: ScreenCell = 3 << 12;
const KINDS_IN_BLOCK: ScreenCell = 3 << 14;
/// The higher half is the time of the last access.
const TICK: ScreenCell = 1 << 16;

/// The barriers and the `__syncwarp`s of the blocks that have run in one seat.
pub struct BarrierTimeline {
    block_start: ScreenCell,
    barrier: ScreenCell,
    latest: ScreenCell,
    /// Each warp's last `__syncwarp`.
    warps: [ScreenCell; WARP],
    /// The threads that have visited a cell since the barrier.
    visitors: [Lanes; WARP],
}

impl Default for BarrierTimeline {
    fn default() -> BarrierTimeline {
        BarrierTimeline {
            block_start: TICK,
            barrier: TICK,
            latest: TICK,
            warps: [0; WARP],
            visitors: [Lanes::NONE; WARP],
        }
    }
}

impl BarrierTimeline {
    /// If so, it must be rewound before it goes on.
    #[inline(always)]
    pub fn has_run_out(&self) -> bool {
        self.latest.checked_add(TICK).is_none()
    }

    /// Renumbers the times, its own and those of all cells, so that few are left and their order stays.
    #[cold]
    pub fn rewind<'c>(&mut self, cells: impl Iterator<Item = &'c mut ScreenCell>) {
        for cell in cells {
            let warp = (*cell & WARP_NUMBER) as usize >> 5;
            let passed = [self.block_start, self.barrier, self.barrier.max(self.warps[warp])];
            *cell = *cell % TICK + TICK * passed.iter().filter(|&&time| time <= *cell).count() as ScreenCell;
        }
        *self = BarrierTimeline {
            barrier: 2 * TICK,
            latest: 3 * TICK,
            warps: [3 * TICK; WARP],
            visitors: self.visitors,
            ..BarrierTimeline::default()
        };
    }

    pub fn block_begins(&mut self) {
        self.pass_barrier();
        self.block_start = self.barrier;
    }

    /// All threads that have not ended have `arrived`. If one that has ended left an access behind, nothing is ordered.
    #[inline(always)]
    pub fn barrier_opens(&mut self, arrived: &[Lanes; WARP]) {
        let absent =
            self.visitors.iter().zip(arrived).fold(0, |all, (visitors, arrived)| all | visitors.0 & !arrived.0);
        if absent == 0 {
            self.pass_barrier();
        }
    }

    #[inline(always)]
    fn pass_barrier(&mut self) {
        self.latest += TICK;
        self.barrier = self.latest;
        self.visitors = [Lanes::NONE; WARP];
    }

    /// All 32 lanes have met.
    #[inline(always)]
    pub fn warp_synchronises(&mut self, warp: u32) {
        self.latest += TICK;
        self.warps[warp as usize % WARP] = self.latest;
    }

    #[inline(always)]
    pub fn visitor(&mut self, warp: u32, lanes: Lanes, kind: AccessKind) -> Visitor {
        let warp = warp as usize % WARP;
        self.visitors[warp] |= lanes;
        let kinds = match kind {
            AccessKind::Load => 1,
            AccessKind::Atomic => 2,
            AccessKind::Store => 3,
        };
        let time = self.barrier.max(self.warps[warp]);
        let stamp = time | kinds << 14 | kinds << 12 | (warp as ScreenCell) << 5;
        Visitor { stamp, time, barrier: self.barrier, oldest: 0 }
    }

    /// The same for memory that each block has anew, and that must be written before it is read.
    #[inline(always)]
    pub fn visitor_on_chip(&mut self, warp: u32, lanes: Lanes, kind: AccessKind) -> Visitor {
        let oldest = if kind == AccessKind::Store { 0 } else { self.block_start };
        Visitor { oldest, ..self.visitor(warp, lanes, kind) }
    }
}

/// One warp's access.
#[derive(Clone, Copy)]
pub struct Visitor {
    /// What it leaves in a cell that nobody else has touched, but for the lane.
    stamp: ScreenCell,
    time: ScreenCell,
    barrier: ScreenCell,
    /// A cell before this time has not been written.
    oldest: ScreenCell,
}

/// All ones if it holds.
#[inline(always)]
fn mask(holds: bool) -> ScreenCell {
    ScreenCell::from(holds).wrapping_neg()
}

impl Visitor {
    /// `cells` are those of the span's granules from number `skipped` on, of which each lane takes `2^log_share`.
    /// Says whether all is well.
    #[inline(always)]
    pub fn visit(self, cells: &mut [ScreenCell], span: LaneSpan, log_share: u32, skipped: u32) -> bool {
        const AT_ONCE: usize = 8;
        let is_crowded = !span.is_divided && span.first_lane != span.last_lane;
        let first = self.stamp | span.first_lane | mask(is_crowded) & MANY_LANES;
        let log_share = if span.is_divided { log_share } else { ScreenCell::BITS - 1 };
        let own = |position: usize| first + ((skipped + position as u32) >> log_share);
        if let [cell] = cells {
            return self.visit_one(cell, own(0)) == 0;
        }
        let (groups, rest) = cells.as_chunks_mut::<AT_ONCE>();
        let mut troubles = [0; AT_ONCE];
        for (number, group) in groups.iter_mut().enumerate() {
            for (position, (cell, trouble)) in group.iter_mut().zip(&mut troubles).enumerate() {
                *trouble |= self.visit_one(cell, own(number * AT_ONCE + position));
            }
        }
        let mut trouble = troubles.into_iter().fold(0, |all, trouble| all | trouble);
        for (position, cell) in (groups.len() * AT_ONCE..).zip(rest) {
            trouble |= self.visit_one(cell, own(position));
        }
        trouble == 0
    }

    /// For lanes that each take one cell, which may be the same. Those of all 32 must exist.
    #[inline(always)]
    pub fn visit_by_lane(self, cells: &mut [ScreenCell], positions: &[u32; WARP], lanes: Lanes) -> bool {
        let mut visited = each_lane(|lane| cells[positions[lane] as usize]);
        let active = lanes.words();
        let mut trouble = 0;
        for (lane, cell) in visited.iter_mut().enumerate() {
            trouble |= self.visit_one(cell, self.stamp | lane as ScreenCell) & active[lane];
        }
        lanes.into_iter().for_each(|lane| cells[positions[lane] as usize] = visited[lane]);
        // Of the lanes that share a cell, only the last has left its mark so far.
        let kept = each_lane(|lane| cells[positions[lane] as usize]);
        for lane in lanes & Lanes::matching(|lane| kept[lane] != visited[lane]) {
            let cell = &mut cells[positions[lane] as usize];
            *cell |= MANY_LANES;
            trouble |= mask(*cell & KINDS_IN_WARP == KINDS_IN_WARP);
        }
        trouble == 0
    }

    /// Gives zero if all is well. It has no branch, so that it vectorises.
    #[inline(always)]
    fn visit_one(self, cell: &mut ScreenCell, own: ScreenCell) -> ScreenCell {
        let old = *cell;
        let differences = old ^ own;
        let is_other_warp = mask(differences & WARP_NUMBER | old & MANY_WARPS != 0);
        let is_other_lane = mask(differences & LANE | old & MANY_LANES != 0);
        let in_block = old & KINDS_IN_BLOCK | is_other_warp & MANY_WARPS;
        let in_warp = old & KINDS_IN_WARP | is_other_lane & MANY_LANES;
        let new = own | in_block & mask(old >= self.barrier) | in_warp & mask(old >= self.time);
        *cell = new;
        let has_all = |bits: ScreenCell| mask(new & bits == bits);
        has_all(MANY_WARPS | KINDS_IN_BLOCK) | has_all(MANY_LANES | KINDS_IN_WARP) | mask(old < self.oldest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Who, how, and after how many barriers and how many of its warp's `__syncwarp`s.
    type Access = (u32, u32, AccessKind, u32, u32);

    fn race((warp, lane, kind, barriers, syncs): Access, other: Access) -> bool {
        let conflict = kind != other.2 || kind == AccessKind::Store;
        let is_ordered = barriers != other.3 || warp == other.0 && (lane == other.1 || syncs != other.4);
        conflict && !is_ordered
    }

    #[test]
    fn a_cell_is_in_doubt_exactly_when_two_of_its_accesses_race() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut clean_accesses = 0;
        for _ in 0..3000 {
            let mut timeline = BarrierTimeline::default();
            let mut cell = [0];
            let mut earlier = Vec::<Access>::new();
            let mut barriers = 0;
            let mut syncs = [0; 2];
            timeline.block_begins();
            for _ in 0..20 {
                let warp = u32::from(rng.u8(..6) == 0);
                let lane = rng.u32(..2);
                match rng.u8(..10) {
                    0 | 1 => {
                        timeline.barrier_opens(&[Lanes::ALL; WARP]);
                        barriers += 1;
                    }
                    2 | 3 => {
                        timeline.warp_synchronises(warp);
                        syncs[warp as usize] += 1;
                    }
                    4 => timeline.rewind(cell.iter_mut()),
                    _ => {
                        let kind = rng.choice([AccessKind::Load, AccessKind::Atomic, AccessKind::Store]).unwrap();
                        let access = (warp, lane, kind, barriers, syncs[warp as usize]);
                        let visitor = timeline.visitor(warp, Lanes::only(lane as usize), kind);
                        let is_fine = visitor.visit(&mut cell, LaneSpan::of_lane(lane, 0, 4), 0, 0);
                        assert_eq!(
                            is_fine,
                            !earlier.iter().any(|&other| race(access, other)),
                            "{earlier:?} {access:?}"
                        );
                        if !is_fine {
                            break;
                        }
                        earlier.push(access);
                        clean_accesses += 1;
                    }
                }
            }
        }
        assert!(clean_accesses > 5000);
    }

    #[test]
    fn a_barrier_does_not_order_a_thread_that_has_ended_before_it() {
        let mut timeline = BarrierTimeline::default();
        let mut cell = [0];
        let mut store = |timeline: &mut BarrierTimeline, warp| {
            timeline.visitor(warp, Lanes::only(0), AccessKind::Store).visit(&mut cell, LaneSpan::of_lane(0, 0, 4), 0, 0)
        };
        assert!(store(&mut timeline, 1));
        timeline.barrier_opens(&std::array::from_fn(|warp| if warp == 0 { Lanes::ALL } else { Lanes::NONE }));
        assert!(!store(&mut timeline, 0));
    }
}
