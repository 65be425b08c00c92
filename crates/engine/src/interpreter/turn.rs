//! One warp's turn.

use ir::Kernel;

use super::code::{DecodedKernel, Exit};
use super::machine::Machine;
use super::run::{Pause, Runner};
use super::segments::run_segments;
use super::warp::{StrandState, Warp, WarpProgress};
use crate::protocol::{LoopStop, NOWHERE, SegmentId};
use crate::{Fault, Lanes};

/// What the strands did in one round of turns.
#[derive(Default)]
pub struct Round {
    pub ran: bool,
    pub idled: bool,
    pub worked: bool,
    pub has_used_up_a_turn: bool,
}

impl Round {
    #[inline]
    fn note(&mut self, pause: Pause) {
        self.ran = true;
        self.idled |= pause == Pause::Idle;
        self.has_used_up_a_turn |= pause == Pause::TurnOver;
        self.worked |= matches!(pause, Pause::TurnOver | Pause::Ended);
    }
}

/// Gives a turn to each ready strand from `first` on.
pub fn run_strands(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    warp: &mut Warp,
    first: usize,
    turn: u32,
    round: &mut Round,
) -> Result<(), Box<Fault>> {
    let mut strand = first;
    while strand < warp.strands.len() {
        if warp.strands[strand].state == StrandState::Ready {
            let pause = Runner { machine, code, warp, strand }.run(turn)?;
            strand = after_pause(warp, strand, pause, round);
        } else {
            strand += 1;
        }
    }
    Ok(())
}

/// Gives the strand whose turn is next.
fn after_pause(warp: &mut Warp, strand: usize, pause: Pause, round: &mut Round) -> usize {
    round.note(pause);
    if pause == Pause::Ended && !warp.live.is_empty() {
        warp.strands.remove(strand);
        return strand;
    }
    strand + 1
}

/// Most turns take all lanes of an unobserved warp to the next `__syncthreads` or to the end, and are short. This does
/// those with the least bookkeeping, and hands any other over as it stands.
#[inline(always)]
pub fn run_whole(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    warp: &mut Warp,
    start: SegmentId,
    turn: u32,
    round: &mut Round,
) -> Result<(), Box<Fault>> {
    let turn_end = warp.begin_whole_turn(machine, code.functions[Kernel::ENTRY].local_bytes, turn);
    let stopped = run_segments(machine, code, start, NOWHERE, None)?;
    finish_whole(machine, code, warp, stopped, (turn, turn_end), round)
}

/// Does the rest of a whole warp's turn, from where it `stopped`.
#[inline(always)]
pub fn finish_whole(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    warp: &mut Warp,
    stopped @ (at, stop): (SegmentId, LoopStop),
    (turn, turn_end): (u32, u64),
    round: &mut Round,
) -> Result<(), Box<Fault>> {
    let segment = code.segment(at);
    match (stop, segment.after_barrier) {
        (LoopStop::Exit, Some(next)) if machine.poll.is_none() => {
            warp.pace = WarpProgress::Parked { at, next };
            round.note(Pause::Blocked);
        }
        _ if stop == LoopStop::Ended || stop == LoopStop::Exit && matches!(segment.exit, Exit::End) => {
            warp.live = Lanes::NONE;
            round.note(Pause::Ended);
        }
        _ => {
            warp.scatter(at);
            let pause = Runner { machine, code, warp, strand: 0 }.go_on(Some(stopped), turn, turn_end)?;
            let next = after_pause(warp, 0, pause, round);
            run_strands(machine, code, warp, next, turn, round)?;
        }
    }
    Ok(())
}
