//! The resident warps as the counter knows them. It adds up what each does until the clocks have to hear of it.

use std::ops::{Index, IndexMut, Range};

use engine::{At, Lanes};

use super::clocks::{ClockAction, Stretch, Tick};
use super::divergence::Split;
use crate::plan::{BlockPlan, ROUNDS};

#[derive(Clone, Debug, Default)]
pub struct WarpProfile {
    /// Since its last tick.
    stretch: Stretch,
    pub sm: u16,
    /// Which of the resident warps' stretches of local memory it has.
    pub frame: u32,
    /// Whether the basic block that it is in uses what it loads.
    pub uses_loads: bool,
    /// In a loop whose rounds overlap, those since it last waited.
    round: u8,
    /// Its lanes at a traced barrier. Nothing tells when that opens, but that some of them go on.
    arrived: Lanes,
    pub splits: Vec<Split>,
}

impl WarpProfile {
    #[inline(always)]
    pub fn enter(&mut self, block: &BlockPlan) {
        let rounds = if block.overlaps_rounds { ROUNDS - 1 } else { 0 };
        if self.round & rounds == 0 && (self.uses_loads || block.waits_at_start) {
            self.await_loads();
        }
        self.round = (self.round + 1) & rounds;
        self.uses_loads = block.waits_at_end;
        self.spend(block.cycles.into());
    }

    #[inline(always)]
    pub fn spend(&mut self, cycles: f64) {
        self.stretch.spend(cycles);
    }

    /// `number` is its own.
    #[inline(always)]
    pub fn tick(&mut self, number: usize, action: ClockAction) -> Tick {
        Tick::new(std::mem::take(&mut self.stretch), number as u32, action)
    }

    #[inline(always)]
    pub fn await_loads(&mut self) {
        self.stretch.await_loads();
    }

    #[inline(always)]
    pub fn arrive(&mut self, lanes: Lanes, awaits_loads: bool) {
        self.arrived |= lanes;
        if awaits_loads {
            self.await_loads();
        }
    }
}

#[derive(Debug)]
pub struct Warps {
    /// By seat, then by warp.
    warps: Vec<WarpProfile>,
    block_warps: usize,
}

impl Warps {
    pub fn new(block_warps: u32) -> Warps {
        Warps { warps: Vec::new(), block_warps: block_warps as usize }
    }

    #[inline(always)]
    fn of_seat(&self, seat: u32) -> Range<usize> {
        let first = seat as usize * self.block_warps;
        first..first + self.block_warps
    }

    /// Hears that some lanes do something, and gives their warp's number.
    #[inline(always)]
    pub fn goes_on(&mut self, at: &At, ticks: &mut Vec<Tick>) -> usize {
        let number = self.of_seat(at.seat).start + at.warp as usize;
        if !(self.warps[number].arrived & at.lanes).is_empty() {
            self.open_barrier(at.seat, ticks);
        }
        number
    }

    #[inline(always)]
    pub fn tick(&mut self, number: usize, action: ClockAction, ticks: &mut Vec<Tick>) {
        ticks.push(self.warps[number].tick(number, action));
    }

    #[inline(never)]
    fn open_barrier(&mut self, seat: u32, ticks: &mut Vec<Tick>) {
        for number in self.of_seat(seat) {
            if !std::mem::take(&mut self.warps[number].arrived).is_empty() {
                self.tick(number, ClockAction::Meet { waits: true }, ticks);
            }
        }
        ticks.push(Tick::of(ClockAction::OpenBarrier));
    }

    /// It takes the local memory that goes with the seat `frames`.
    pub fn begin_block(&mut self, seat: u32, sm: u16, frames: u32, ticks: &mut Vec<Tick>) {
        let numbers = self.of_seat(seat);
        self.warps.resize_with(self.warps.len().max(numbers.end), WarpProfile::default);
        ticks.push(Tick::of(ClockAction::BeginBlock { seat }));
        let frames = self.of_seat(frames);
        for (warp, frame) in self.warps[numbers].iter_mut().zip(frames) {
            warp.sm = sm;
            warp.frame = frame as u32;
        }
    }

    pub fn end_block(&mut self, seat: u32, ticks: &mut Vec<Tick>) {
        if self.warps[self.of_seat(seat)].iter().any(|warp| !warp.arrived.is_empty()) {
            self.open_barrier(seat, ticks);
        }
        for number in self.of_seat(seat) {
            let warp = &mut self.warps[number];
            if std::mem::take(&mut warp.uses_loads) {
                warp.await_loads();
            }
            warp.splits.clear();
            self.tick(number, ClockAction::EndWarp, ticks);
        }
        ticks.push(Tick::of(ClockAction::EndBlock));
    }
}

impl Index<usize> for Warps {
    type Output = WarpProfile;

    #[inline(always)]
    fn index(&self, number: usize) -> &WarpProfile {
        &self.warps[number]
    }
}

impl IndexMut<usize> for Warps {
    #[inline(always)]
    fn index_mut(&mut self, number: usize) -> &mut WarpProfile {
        &mut self.warps[number]
    }
}
