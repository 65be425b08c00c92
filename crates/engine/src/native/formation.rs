//! Gives machine code all the warps of a block at once. It takes them round in the order that the interpreter would,
//! opening plain barriers as it goes, so most blocks run from start to end in one call.

use ir::Kernel;

use super::handover::{self, NativeWarp};
use crate::interpreter::code::DecodedKernel;
use crate::interpreter::machine::Machine;
use crate::interpreter::warp::{Warp, WarpProgress};
use crate::protocol::{LoopStop, NOWHERE, Native, SegmentId, WarpHeader};
use crate::registers::AlignedBytes;
use crate::{Fault, Lanes, WARP};

/// Breaking up costs something for every warp, so a formation that nobody observes gets this many turns at once.
const TURNS: u32 = 32;

#[derive(Default)]
pub struct Formation {
    headers: AlignedBytes,
    members: usize,
    /// Those that the last member starts with.
    last_lanes: Lanes,
    unfinished: u32,
    /// The headers are as a fresh block needs them, and nothing has touched the warps since.
    pub is_ready: bool,
}

/// How a formation stood when one of its warps needed the interpreter.
pub struct Breakup {
    /// That warp's place among the block's. It is whole, and the machine is attached to it.
    pub position: usize,
    pub stopped: (SegmentId, LoopStop),
    pub unstarted: u32,
    pub unfinished: u32,
    /// The warps that wait at the barrier.
    pub parked: u32,
}

/// Without barriers each warp ends before the next starts, so all can use the first one's files.
fn shares_files(code: &DecodedKernel) -> bool {
    !code.has_plain_barrier
}

impl Formation {
    #[inline(always)]
    fn header(&mut self, native: &Native, member: usize) -> *mut WarpHeader {
        self.headers.at(member * WarpHeader::stride(native.ramps.heads)).cast()
    }

    #[inline(always)]
    fn member<'n>(&mut self, native: &'n Native, member: usize) -> NativeWarp<'n> {
        assert!(member < self.members);
        // SAFETY: `resize` made room, and the warps are left alone while the formation stands.
        unsafe { NativeWarp::new(self.header(native, member), &native.ramps) }
    }

    fn resize(&mut self, native: &Native, members: usize) {
        self.members = members;
        self.headers.reserve(members * WarpHeader::stride(native.ramps.heads));
    }

    /// Lines up a block that has not run yet. Its `warps` count as ended unless the formation breaks up.
    #[inline(always)]
    pub fn start(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, native: &Native, warps: &mut Vec<Warp>) {
        if !self.is_ready {
            self.set_up(machine, code, native, warps);
        }
        let last = self.members - 1;
        let entry = code.functions[Kernel::ENTRY].entry;
        (0..last).for_each(|member| self.member(native, member).restart(entry, Lanes::ALL));
        self.member(native, last).restart(entry, self.last_lanes);
        self.unfinished = self.members as u32;
        machine.handover.followers.last_lanes = self.last_lanes;
    }

    #[cold]
    fn set_up(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, native: &Native, warps: &mut Vec<Warp>) {
        let launch = machine.grid.launch;
        let kernel = &code.functions[Kernel::ENTRY];
        self.resize(native, launch.block_warps() as usize);
        self.last_lanes = Lanes::lowest(launch.block_threads() - ((self.members - 1) * WARP) as u32);
        warps.resize_with(if shares_files(code) { 1 } else { self.members }, Warp::default);
        for member in 0..self.members {
            let warp = &mut warps[if shares_files(code) { 0 } else { member }];
            warp.restart(code, member as u32, Lanes::NONE);
            warp.gather(code);
            warp.begin_whole_turn(machine, kernel.local_bytes, 0);
            self.member(native, member).set(WarpHeader::of(machine, NOWHERE));
        }
        self.is_ready = true;
    }

    /// Lines up warps that are under way, if each is whole and ready to run, or has ended.
    pub fn regroup(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        native: &Native,
        warps: &mut [Warp],
    ) -> bool {
        let mut live = warps.iter_mut().filter(|warp| !warp.live.is_empty());
        if shares_files(code) || !live.all(|warp| warp.gather(code)) {
            return false;
        }
        self.resize(native, warps.len());
        self.unfinished = 0;
        self.is_ready = false;
        warps.iter_mut().enumerate().all(|(position, warp)| {
            let member = self.member(native, position);
            let (WarpProgress::Whole(next), false) = (warp.pace, warp.live.is_empty()) else {
                member.set(WarpHeader { live: Lanes::NONE, ..WarpHeader::of(machine, NOWHERE) });
                return true;
            };
            warp.begin_whole_turn(machine, code.functions[Kernel::ENTRY].local_bytes, 0);
            member.set(WarpHeader::of(machine, next));
            self.unfinished += 1;
            native.admits(next, warp.live) && member.lift(&machine.registers, next, warp.live)
        })
    }

    /// None if the block has finished.
    #[inline(always)]
    pub fn run(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        native: &Native,
        warps: &mut [Warp],
        turn: u32,
    ) -> Result<Option<Breakup>, Box<Fault>> {
        let first = self.header(native, 0);
        let last = self.header(native, self.members - 1);
        let handover = &mut machine.handover;
        handover.warp = first;
        handover.first = first;
        handover.last = last;
        handover.unfinished = self.unfinished;
        handover.rejoin = NOWHERE;
        machine.active = self.member(native, 0).live();
        machine.memory.local_bytes = code.functions[Kernel::ENTRY].local_bytes;
        machine.select_outermost_frame();
        machine.handover.turn = turn.into();
        let allowance = u64::from(if machine.is_traced { 1 } else { TURNS }) * u64::from(turn);
        machine.handover.followers.allowance = allowance;
        machine.begin_turn(allowance, None, false);
        let Some(stopped) = handover::run(machine, code, native)? else {
            if !self.is_ready {
                warps.iter_mut().for_each(|warp| warp.live = Lanes::NONE);
            }
            return Ok(None);
        };
        Ok(Some(self.break_up(machine, code, native, warps, stopped)))
    }

    #[cold]
    fn break_up(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        native: &Native,
        warps: &mut [Warp],
        (at, stop): (SegmentId, LoopStop),
    ) -> Breakup {
        let distance = machine.handover.warp.addr() - machine.handover.first.addr();
        let running = distance / WarpHeader::stride(native.ramps.heads);
        let stopped = (at, machine.handover.parted(stop));
        let unfinished = machine.handover.unfinished;
        let mut breakup = Breakup { position: running, stopped, unstarted: 0, unfinished, parked: 0 };
        self.is_ready = false;
        if shares_files(code) {
            breakup.position = 0;
            breakup.unstarted = (self.members - 1 - running) as u32;
        }
        for (position, warp) in warps.iter_mut().enumerate().filter(|&(position, _)| position != breakup.position) {
            let member = self.member(native, position);
            let WarpHeader { next, barrier, live, .. } = member.get();
            warp.live = live;
            if next != NOWHERE {
                member.attach(machine);
                member.lower(&mut machine.registers, (next, 0), live);
                warp.pace = if position < running {
                    WarpProgress::Parked { at: barrier, next }
                } else {
                    WarpProgress::Whole(next)
                };
                breakup.parked += u32::from(position < running);
            }
        }
        self.member(native, running).attach(machine);
        warps[breakup.position].number = machine.warp;
        warps[breakup.position].live = machine.live;
        breakup
    }
}
