//! A warp's control: runs one strand until it has to pause.

use ir::{BarrierKind, SiteId};

use super::code::{Control, ControlKind, DecodedKernel, Exit};
use super::collective;
use super::machine::Machine;
use super::segments::{must_give_way, run_segments};
use super::warp::{Strand, StrandState, Warp, WarpPath};
use crate::protocol::WaitingPath;
use crate::protocol::{LoopStop, NOWHERE, SegmentId};
use crate::registers::Slot;
use crate::{Arrival, Fault, FaultKind, KernelEvent, Lanes, WARP, WARPGROUP};

/// The barriers that a program can name. One for each of a block's warpgroups follows them.
pub const NUMBERED_BARRIERS: u32 = 16;
pub const BARRIERS: usize = NUMBERED_BARRIERS as usize + 8;

/// After this many instructions of other lanes, those that wait at a rejoin point go on alone: the others may be
/// waiting for them in a way that we cannot recognise. A loop that polls uses up their patience faster.
const PATIENCE: u32 = 1 << 22;
const POLLING_WEIGHT: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Pause {
    /// All its lanes have ended.
    Ended,
    /// At a barrier or a warp primitive, or asleep.
    Blocked,
    TurnOver,
    /// It went round a loop, read what it had read before, and changed nothing.
    Idle,
}

/// What a segment's exit leads to.
#[repr(u32)]
pub(super) enum ExitFlow {
    Goto(SegmentId),
    /// The stack of paths has changed: go on with its top.
    Switch,
    Pause(Pause),
}

pub(super) type ExitResult = Result<ExitFlow, Box<Fault>>;

pub struct Runner<'r, 'a> {
    pub machine: &'r mut Machine<'a>,
    pub code: &'r DecodedKernel,
    pub warp: &'r mut Warp,
    pub strand: usize,
}

impl Runner<'_, '_> {
    /// Runs for `turn` instructions, and on to the end of a loop's iteration.
    pub fn run(&mut self, turn: u32) -> Result<Pause, Box<Fault>> {
        let turn_end = self.warp.begin_turn(self.machine, self.code, self.strand, turn);
        self.go_on(None, turn, turn_end)
    }

    /// Runs the rest of a turn. With `stopped`, the top path has just come out of [`run_segments`].
    pub fn go_on(
        &mut self,
        mut stopped: Option<(SegmentId, LoopStop)>,
        turn: u32,
        turn_end: u64,
    ) -> Result<Pause, Box<Fault>> {
        let mut resumed = None;
        let mut has_switched = false;
        loop {
            let (at, stop) = match stopped.take() {
                Some(stopped) => stopped,
                None => match self.next_path() {
                    None => return Ok(Pause::Ended),
                    Some(path) if has_switched && must_give_way(self.machine, self.code, path.segment) => {
                        (path.segment, LoopStop::LoopHead)
                    }
                    Some(path) => run_segments(self.machine, self.code, path.segment, path.rejoin, resumed.take())?,
                },
            };
            self.warp.live = self.machine.live;
            let segment = self.code.segment(at);
            let flow = match stop {
                LoopStop::Exit => self.exit(at, &segment.exit, segment.site)?,
                LoopStop::LoopHead => self.give_way(at, turn, turn_end),
                LoopStop::Rejoined | LoopStop::Ended => {
                    self.strand().paths.pop();
                    ExitFlow::Switch
                }
                LoopStop::Resume => {
                    resumed = Some(self.machine.handover.step);
                    ExitFlow::Goto(at)
                }
                LoopStop::Parted => {
                    self.adopt_paths();
                    stopped = Some((at, self.machine.handover.stop));
                    ExitFlow::Goto(at)
                }
            };
            has_switched = matches!(flow, ExitFlow::Switch);
            match flow {
                ExitFlow::Goto(next) => self.strand().top_mut().segment = next,
                ExitFlow::Switch => {}
                ExitFlow::Pause(pause) => {
                    self.strand().poll = self.machine.poll;
                    return Ok(pause);
                }
            }
        }
    }

    /// Replaces the top path with those that machine code has made of it.
    fn adopt_paths(&mut self) {
        let Machine { handover, active, .. } = &*self.machine;
        let strand = &mut self.warp.strands[self.strand];
        let top = WarpPath { waited: 0, ..strand.paths.pop().expect("a path was running") };
        let waiting = handover.paths[..handover.waiting as usize].iter();
        strand.paths.extend(waiting.map(|&WaitingPath { segment, lanes, rejoin }| WarpPath {
            segment,
            lanes,
            rejoin,
            ..top
        }));
        strand.paths.push(WarpPath { lanes: *active, rejoin: handover.rejoin, ..top });
    }

    #[inline(always)]
    pub(super) fn strand(&mut self) -> &mut Strand {
        &mut self.warp.strands[self.strand]
    }

    /// Drops the paths that have nothing left to do, and activates the lanes of the next.
    #[inline(always)]
    fn next_path(&mut self) -> Option<WarpPath> {
        let live = self.warp.live;
        let strand = self.strand();
        let path = loop {
            let path = strand.paths.last_mut()?;
            path.lanes &= live;
            if !path.lanes.is_empty() && path.segment != path.rejoin {
                break *path;
            }
            strand.paths.pop();
        };
        if strand.frames.len() != path.depth as usize {
            strand.frames.truncate(path.depth as usize);
            self.warp.attach(self.machine, self.code, self.strand);
        }
        self.machine.select_lanes(path.lanes, live);
        Some(path)
    }

    #[inline(always)]
    fn exit(&mut self, at: SegmentId, exit: &Exit, site: SiteId) -> ExitResult {
        let registers = &self.machine.registers;
        let active = self.machine.active;
        Ok(match *exit {
            Exit::Jump(_) | Exit::UniformBranch { .. } => unreachable!("the lanes stay together"),
            Exit::Fork { condition, targets, first, rejoin } => {
                let taken = registers.mask(condition) & active;
                self.fork([(targets[0], taken), (targets[1], active - taken)], first, rejoin)
            }
            Exit::Then(ref control, next) => return self.control(at, control, next, site),
            Exit::Return(ref values) => self.return_from_call(values),
            Exit::End => {
                self.machine.announce(KernelEvent::Exits { at: &self.machine.at(site) });
                self.warp.live -= active;
                ExitFlow::Switch
            }
            Exit::Fail(ref kind) => return Err(self.fault((**kind).clone(), site)),
        })
    }

    pub(super) fn fault(&self, kind: FaultKind, site: SiteId) -> Box<Fault> {
        self.machine.fault(kind, self.machine.active.first(), site)
    }

    #[inline]
    pub(super) fn fork(&mut self, sides: [(SegmentId, Lanes); 2], first: usize, rejoin: SegmentId) -> ExitFlow {
        let strand = self.strand();
        let mut whole = WarpPath { waited: 0, ..*strand.top() };
        if rejoin == NOWHERE || rejoin == whole.rejoin {
            strand.paths.pop();
        } else {
            *strand.top_mut() = WarpPath { segment: rejoin, ..whole };
            whole.rejoin = rejoin;
        }
        for (segment, lanes) in [sides[1 - first], sides[first]] {
            strand.paths.push(WarpPath { segment, lanes, ..whole });
        }
        ExitFlow::Switch
    }

    /// At the head of a loop, decides whether to let others run.
    fn give_way(&mut self, head: SegmentId, turn: u32, turn_end: u64) -> ExitFlow {
        let poll = self.machine.poll.take().map(|poll| (poll, self.machine.effects));
        self.machine.loop_limit = turn_end;
        let is_turn_over = self.machine.executed >= turn_end;
        let active = self.machine.active;
        let strand = self.strand();
        let is_idle = std::mem::replace(&mut strand.last_poll, poll) == poll && poll.is_some();
        if let Some(wait) = poll.and_then(|(poll, _)| poll.wait)
            && wait.sleepers.is_some_and(|sleepers| (active - sleepers).is_empty())
        {
            return self.block(head, StrandState::Asleep(wait));
        }
        if !is_idle && !is_turn_over {
            return ExitFlow::Goto(head);
        }
        strand.top_mut().segment = head;
        let weight = if poll.is_some() { POLLING_WEIGHT } else { 1 };
        let waiting = strand.paths.iter_mut().rev().skip(1);
        let longest = waiting.fold(0, |longest, path| {
            path.waited = path.waited.saturating_add(turn.saturating_mul(weight));
            path.waited.max(longest)
        });
        if is_idle || longest >= PATIENCE {
            self.warp.isolate(self.strand);
        }
        ExitFlow::Pause(if is_idle { Pause::Idle } else { Pause::TurnOver })
    }

    #[inline]
    fn control(&mut self, at: SegmentId, control: &Control, next: SegmentId, site: SiteId) -> ExitResult {
        let state = match control.kind {
            ControlKind::Barrier { kind, aligned } => self.reach_barrier(kind, aligned, &control.operands, site)?,
            ControlKind::Collective(_) => {
                if collective::complete_if_alone(self.machine, control, site)? {
                    return Ok(ExitFlow::Goto(next));
                }
                let members = collective::members(&self.machine.registers, control, self.machine.active);
                StrandState::AtCollective { members }
            }
            ControlKind::Call(callee) => return self.call(at, callee, &control.operands, next, site),
            ControlKind::CallIndirect(ref signature) => return self.call_indirect(at, signature, control, next, site),
            ControlKind::AllocateDynamic { align } => return self.allocate(align, control, next, site),
        };
        Ok(self.block(at, state))
    }

    /// Makes the active lanes wait, and lets the others of their strand go on without them.
    #[inline]
    fn block(&mut self, at: SegmentId, state: StrandState) -> ExitFlow {
        self.strand().top_mut().segment = at;
        self.warp.isolate(self.strand);
        self.strand().state = state;
        ExitFlow::Pause(Pause::Blocked)
    }

    #[inline]
    fn reach_barrier(
        &mut self,
        kind: BarrierKind,
        aligned: bool,
        operands: &[Slot],
        site: SiteId,
    ) -> Result<StrandState, Box<Fault>> {
        let registers = &self.machine.registers;
        let active = self.machine.active;
        if matches!(kind, BarrierKind::ClusterArrive { .. } | BarrierKind::ClusterWait) {
            return Ok(StrandState::AtClusterBarrier { kind, at: self.machine.at(site) });
        }
        if kind == BarrierKind::Warpgroup {
            let barrier = NUMBERED_BARRIERS + self.machine.warp / WARPGROUP;
            let arrival = Arrival { at: self.machine.at(site), waits: true, aligned, threads: WARPGROUP * WARP as u32 };
            return Ok(StrandState::AtBarrier { barrier, arrival, votes: Lanes::NONE, is_counted: false });
        }
        let read = |position: usize| registers.get(operands[position]).lane(active.first()) as u32;
        let barrier = read(0);
        let threads = read(1);
        let votes = operands.get(2).map_or(Lanes::NONE, |&vote| registers.mask(vote) & active);
        if barrier >= NUMBERED_BARRIERS || !threads.is_multiple_of(WARP as u32) {
            let problem =
                format!("barrier {barrier} for {threads} threads: barriers go from 0 to 15, and count whole warps");
            return Err(self.fault(FaultKind::IllegalOperand(problem), site));
        }
        let arrival = Arrival { at: self.machine.at(site), waits: kind != BarrierKind::Arrive, aligned, threads };
        self.machine.announce(KernelEvent::Arrives { barrier, arrival: &arrival });
        Ok(StrandState::AtBarrier { barrier, arrival, votes, is_counted: false })
    }
}
