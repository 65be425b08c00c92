//! A block's barriers, which count whole warps.

use ir::BarrierKind;

use super::ThreadBlock;
use crate::interpreter::code::{ControlKind, DecodedKernel};
use crate::interpreter::machine::Machine;
use crate::interpreter::run::{BARRIERS, NUMBERED_BARRIERS};
use crate::interpreter::warp::{StrandState, Warp, WarpProgress};
use crate::{Arrival, KernelEvent, Lanes, WARP};

#[derive(Default)]
pub struct Barrier {
    /// The warps that have arrived, of how many if the instruction names a number.
    pub warps: u32,
    expected_warps: Option<u32>,
    voters: u32,
    votes: u32,
    /// Kept only for an observer.
    arrivals: Vec<Arrival>,
}

impl ThreadBlock {
    /// Counts a whole warp at a plain `__syncthreads`.
    #[inline(always)]
    pub(super) fn count_parked(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) {
        self.barriers[0].warps += 1;
        self.barriers[0].expected_warps = None;
        self.barriers_used = self.barriers_used.max(1);
        self.open_if_complete(machine, code, 0);
    }

    /// Counts a warp once all its lanes have newly reached the same barrier.
    pub(super) fn count_arrival(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, position: usize) {
        let uncounted = |state| {
            if let StrandState::AtBarrier { barrier, is_counted: false, .. } = state { Some(barrier) } else { None }
        };
        let strands = &self.warps[position].strands;
        let Some(number) = uncounted(strands[0].state) else { return };
        if strands[1..].iter().all(|strand| uncounted(strand.state) == Some(number)) {
            self.count_strands(machine, code, position, number);
            self.open_if_complete(machine, code, number as usize);
        }
    }

    fn count_strands(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, position: usize, number: u32) {
        let barrier = &mut self.barriers[number as usize];
        let warp = &mut self.warps[position];
        let mut passing = Lanes::NONE;
        for strand in &mut warp.strands {
            let StrandState::AtBarrier { barrier: reached, arrival, votes, is_counted } = &mut strand.state else {
                continue;
            };
            if *reached != number || std::mem::replace(is_counted, true) {
                continue;
            }
            barrier.expected_warps = (arrival.threads > 0).then_some(arrival.threads / WARP as u32);
            barrier.voters += arrival.at.lanes.len();
            barrier.votes += votes.len();
            barrier.arrivals.extend(machine.observer.is_some().then_some(*arrival));
            if !arrival.waits {
                passing |= arrival.at.lanes;
                strand.top_mut().segment = code.control(strand.top().segment).1;
                strand.state = StrandState::Ready;
            }
        }
        barrier.warps += 1;
        self.barriers_used = self.barriers_used.max(number as usize + 1);
        if !passing.is_empty() {
            warp.merge(code, passing);
        }
    }

    /// A barrier does not wait for warps that have ended.
    #[inline]
    pub(super) fn open_if_complete(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, number: usize) {
        let Barrier { warps, expected_warps, .. } = self.barriers[number];
        let is_complete = match expected_warps {
            None => warps >= self.unfinished_warps,
            Some(expected) => warps >= expected || self.waiting_warps(number) == self.unfinished_warps,
        };
        if warps > 0 && is_complete {
            self.open(machine, code, number);
        }
    }

    fn waiting_warps(&self, number: usize) -> u32 {
        let waits = |state| matches!(state, StrandState::AtBarrier { barrier, is_counted: true, .. } if barrier as usize == number);
        let is_parked = |warp: &Warp| number == 0 && matches!(warp.pace, WarpProgress::Parked { .. });
        self.live_warps().filter(|warp| is_parked(warp) || waits(warp.strands[0].state)).count() as u32
    }

    fn open(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, number: usize) {
        let Barrier { voters, votes, ref mut arrivals, .. } = self.barriers[number];
        machine.announce(match number as u32 {
            barrier @ ..NUMBERED_BARRIERS => KernelEvent::BarrierOpens { barrier, arrivals },
            _ => KernelEvent::WarpgroupMeets { arrivals },
        });
        arrivals.clear();
        self.barriers[number] = Barrier { arrivals: std::mem::take(arrivals), ..Barrier::default() };
        for warp in &mut self.warps {
            if let (WarpProgress::Parked { next, .. }, 0) = (warp.pace, number) {
                warp.pace = WarpProgress::Whole(next);
            }
            if warp.pace != WarpProgress::Strands {
                continue;
            }
            let mut released = Lanes::NONE;
            for index in 0..warp.strands.len() {
                let strand = &mut warp.strands[index];
                if !matches!(strand.state, StrandState::AtBarrier { barrier, is_counted: true, .. } if barrier as usize == number)
                {
                    continue;
                }
                let path = *strand.top();
                let (control, next) = code.control(path.segment);
                strand.state = StrandState::Ready;
                strand.top_mut().segment = next;
                released |= path.lanes;
                let outcome = match control.kind {
                    ControlKind::Barrier { kind: BarrierKind::Count, .. } => votes,
                    ControlKind::Barrier { kind: BarrierKind::All, .. } => (votes == voters).into(),
                    ControlKind::Barrier { kind: BarrierKind::Any, .. } => (votes > 0).into(),
                    _ => continue,
                };
                warp.registers(machine, index, path.depth).set(control.results[0], path.lanes, |_| outcome.into());
            }
            warp.merge(code, released);
        }
    }

    /// Opens each with whoever is there.
    pub(super) fn force_barriers(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) {
        for number in 0..BARRIERS {
            (0..self.warps.len()).for_each(|position| self.count_strands(machine, code, position, number as u32));
            match self.barriers[number].voters {
                0 => self.barriers[number] = Barrier::default(),
                _ => self.open(machine, code, number),
            }
        }
    }
}
