//! A resident block: its warps take turns, and meet at its barriers. It gives them to machine code while that can run
//! them all, and to the interpreter otherwise.

mod barrier;
mod cluster;
mod cluster_barrier;

use std::hash::{Hash, Hasher};

use barrier::Barrier;
pub use cluster::Cluster;
use cluster_barrier::ClusterArrivals;
use ir::cluster::address_in;

use crate::interpreter::code::{DecodedKernel, Events};
use crate::interpreter::collective;
use crate::interpreter::machine::{Grid, Machine, cycles_of};
use crate::interpreter::run::BARRIERS;
use crate::interpreter::step::Step;
use crate::interpreter::turn::{Round, finish_whole, run_strands, run_whole};
use crate::interpreter::warp::{StrandState, Warp, WarpProgress};
use crate::native::{Breakup, Formation};
use crate::registers::{AlignedBytes, Registers};
use crate::{Dim, Failure, Fault, KernelEvent, Lanes, Region, RegionKind, Standing, WARP, coordinates};

/// How the slice of time of a block or a cluster ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceEnd {
    Finished,
    Busy,
    /// Its threads only polled, or waited for those that did.
    Idle,
    /// None of its threads can go on. A cluster never ends a slice so.
    Stuck,
}

/// All the state of a block, as plain data that any CPU thread can resume. One is reused for many blocks.
#[derive(Default)]
pub struct ThreadBlock {
    pub number: u64,
    pub rank: u32,
    pub seat: u32,
    pub cycles: u64,
    index: Dim,
    shared: AlignedBytes,
    invariant: AlignedBytes,
    /// A warp is set up only when it first runs, and in the place of a finished one if it can. A kernel without
    /// barriers thus has all its warps in the same few cache lines.
    warps: Vec<Warp>,
    formation: Formation,
    /// Of a formation whose round the interpreter has yet to finish.
    breakup: Option<Breakup>,
    started_warps: u32,
    unfinished_warps: u32,
    barriers: [Barrier; BARRIERS],
    /// No barrier from this number on has been reached, which spares most blocks looking at any.
    barriers_used: usize,
    in_cluster: ClusterArrivals,
}

impl ThreadBlock {
    pub fn new(machine: &mut Machine<'_>, code: &DecodedKernel, rank: u32) -> Result<ThreadBlock, Box<Fault>> {
        let warps =
            Vec::with_capacity(if code.has_plain_barrier { machine.grid.launch.block_warps() as usize } else { 1 });
        let mut block = ThreadBlock { rank, warps, ..ThreadBlock::default() };
        block.shared.reserve(machine.grid.shared_layout.bytes as usize);
        block.invariant.reserve(code.invariant_bytes);
        block.compute_invariants(machine, &code.launch_prologue)?;
        Ok(block)
    }

    /// Becomes another block of the grid, and runs that for its first slice. If the machine has been offered
    /// [`Followers`](crate::protocol::Followers), it may finish that and end up as one of them.
    #[inline]
    pub fn start(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        (number, seat): (u64, u32),
        turn: u32,
    ) -> Result<SliceEnd, Failure> {
        let launch = machine.grid.launch;
        let offered = std::mem::take(&mut machine.handover.followers.count);
        // Short blocks would spend more on the divisions than on their work.
        let [x, y, z] = self.index;
        let is_next = number == self.number + 1;
        let [x, y, z] =
            if is_next && x + 1 < launch.grid[0] { [x + 1, y, z] } else { coordinates(number, launch.grid) };
        // Copied from memory instead, it would wait for all the last block's stores to land.
        self.index = [x, y, z];
        machine.block_index = [x, y, z];
        self.number = number;
        self.seat = seat;
        self.cycles = 0;
        self.compute_invariants(machine, &code.block_prologue).map_err(Failure::Fault)?;
        if machine.clears_blocks || machine.journal.is_some() && !machine.is_traced {
            self.clear_memory();
        }
        machine.handover.slice_end = machine.executed + machine.turns_per_slice * u64::from(turn);
        let effects = machine.effects;
        if let Some(native) = code.native().filter(|_| code.events != Events::Announced) {
            let followers = &mut machine.handover.followers;
            followers.count = offered.min((launch.grid[0] - 1 - x).into());
            followers.started_at = machine.executed;
            self.formation.start(machine, code, native, &mut self.warps);
            let outcome = self.formation.run(machine, code, native, &mut self.warps, turn);
            machine.handover.followers.count = 0;
            self.breakup = outcome.map_err(Failure::Fault)?;
            if machine.block != number {
                self.catch_up(machine);
            }
            self.cycles = machine.cycles();
            if self.breakup.is_none() {
                return Ok(SliceEnd::Finished);
            }
        }
        self.started_warps = 0;
        self.unfinished_warps = launch.block_warps();
        self.barriers[..std::mem::take(&mut self.barriers_used)].fill_with(Barrier::default);
        self.in_cluster = ClusterArrivals::default();
        if machine.is_traced { self.finish_slice(machine, code, turn, effects) } else { self.run(machine, code, turn) }
    }

    /// Becomes the follower that machine code has got to.
    fn catch_up(&mut self, machine: &mut Machine<'_>) {
        self.number = machine.block;
        self.index = machine.block_index;
        machine.set_cycles(cycles_of(machine.executed - machine.handover.followers.started_at));
    }

    /// Else a block that reads what it has not written would find what the last one on its CPU thread has left.
    fn clear_memory(&mut self) {
        self.shared.clear();
        self.warps.iter_mut().for_each(Warp::clear_local_memory);
    }

    #[inline(always)]
    fn attach(&mut self, machine: &mut Machine<'_>) {
        machine.block = self.number;
        machine.seat = self.seat;
        machine.invariant = self.invariant.at(0);
        machine.set_cycles(self.cycles);
        machine.rank = self.rank;
        machine.memory.shared = self.shared_region(machine.grid);
    }

    #[inline(always)]
    pub fn shared_region(&mut self, grid: &Grid<'_>) -> Region {
        let start = address_in(self.rank, 0);
        let bytes = grid.shared_layout.bytes;
        // SAFETY: the buffer has these bytes and never grows again, and a cluster attaches its own before lanes run.
        unsafe { Region::new(start.into(), bytes.into(), self.shared.at(0), RegionKind::Global) }
    }

    #[inline(always)]
    fn compute_invariants(&mut self, machine: &mut Machine<'_>, prologue: &[Step]) -> Result<(), Box<Fault>> {
        self.attach(machine);
        machine.select_warp(0);
        machine.select_lanes(Lanes::ALL, Lanes::ALL);
        machine.select_outermost_frame();
        // SAFETY: a prologue has only invariant slots.
        machine.registers = unsafe { Registers::new([machine.invariant; 6]) };
        prologue.iter().try_for_each(|step| step.run(machine))
    }

    /// Gives each strand a turn, and again until the block's slice is over.
    pub fn run(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, turn: u32) -> Result<SliceEnd, Failure> {
        machine.handover.slice_end = machine.executed + machine.turns_per_slice * u64::from(turn);
        self.finish_slice(machine, code, turn, machine.effects)
    }

    /// `effects` is the machine's count when the first round began, which may have been in formation.
    #[inline(never)]
    fn finish_slice(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        turn: u32,
        mut effects: u64,
    ) -> Result<SliceEnd, Failure> {
        self.attach(machine);
        let slice = loop {
            let round = self.round(machine, code, turn).map_err(Failure::Fault)?;
            if self.unfinished_warps == 0 {
                break SliceEnd::Finished;
            } else if !round.ran {
                break SliceEnd::Stuck;
            } else if round.idled && !round.worked && machine.effects == effects {
                break SliceEnd::Idle;
            } else if round.has_used_up_a_turn || machine.executed >= machine.handover.slice_end {
                break SliceEnd::Busy;
            }
            effects = machine.effects;
        };
        self.cycles = machine.cycles();
        Ok(slice)
    }

    fn round(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, turn: u32) -> Result<Round, Box<Fault>> {
        let mut round = Round::default();
        let mut position = 0;
        let threads = machine.grid.launch.block_threads();
        let is_announced = code.events == Events::Announced;
        // A probe has no turn, and must see every iteration.
        if let Some(native) = code.native().filter(|_| !is_announced && turn > 0 && self.started_warps > 0)
            && self.barriers[..self.barriers_used].iter().all(|barrier| barrier.warps == 0)
            && self.formation.regroup(machine, code, native, &mut self.warps)
        {
            self.breakup = self.formation.run(machine, code, native, &mut self.warps, turn)?;
            if self.breakup.is_none() {
                self.unfinished_warps = 0;
                return Ok(round);
            }
        }
        if let Some(breakup) = self.breakup.take() {
            round.worked |= breakup.unfinished < self.unfinished_warps;
            self.started_warps = machine.grid.launch.block_warps() - breakup.unstarted;
            self.unfinished_warps = breakup.unfinished;
            position = breakup.position;
            self.barriers[0].warps = breakup.parked;
            self.barriers_used = self.barriers_used.max(1);
            let turn_end = machine.turn_end();
            finish_whole(machine, code, &mut self.warps[position], breakup.stopped, (turn, turn_end), &mut round)?;
            position = self.after_turn(machine, code, position)?;
        }
        self.formation.is_ready = false;
        loop {
            let unstarted = threads.saturating_sub(self.started_warps * WARP as u32);
            if position == self.warps.len() {
                if unstarted == 0 {
                    return Ok(round);
                }
                self.warps.push(Warp::default());
            }
            let warp = &mut self.warps[position];
            if warp.live.is_empty() && unstarted > 0 {
                warp.restart(code, self.started_warps, Lanes::lowest(unstarted));
                self.started_warps += 1;
            }
            if warp.pace == WarpProgress::Strands {
                warp.wake(self.shared.bytes());
            }
            if !is_announced && !warp.live.is_empty() {
                warp.gather(code);
            }
            match warp.pace {
                WarpProgress::Whole(segment) if !warp.live.is_empty() => {
                    run_whole(machine, code, warp, segment, turn, &mut round)?
                }
                WarpProgress::Strands if !warp.live.is_empty() => {
                    run_strands(machine, code, warp, 0, turn, &mut round)?
                }
                _ => {
                    position += 1;
                    continue;
                }
            }
            position = self.after_turn(machine, code, position)?;
        }
    }

    /// Does what follows from where a warp has paused, and gives the position whose turn is next.
    #[inline(always)]
    fn after_turn(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
        position: usize,
    ) -> Result<usize, Box<Fault>> {
        let warp = &mut self.warps[position];
        if warp.live.is_empty() {
            self.unfinished_warps -= 1;
            (0..self.barriers_used).for_each(|barrier| self.open_if_complete(machine, code, barrier));
            return Ok(position);
        }
        if warp.pace == WarpProgress::Strands {
            if warp.strands.iter().any(|strand| matches!(strand.state, StrandState::AtCollective { .. })) {
                collective::complete_waiting(machine, code, warp, false)?;
            }
            self.count_arrival(machine, code, position);
            self.pass_cluster_barrier(machine, code, position);
        } else {
            self.count_parked(machine, code);
        }
        Ok(position + 1)
    }

    fn live_warps(&self) -> impl Iterator<Item = &Warp> {
        self.warps.iter().filter(|warp| !warp.live.is_empty())
    }

    /// Every thread waits for another. Lets them go on if the observer wants to see what comes after, and says so.
    pub fn get_unstuck(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) -> Result<bool, Box<Fault>> {
        self.attach(machine);
        let standings = self.standings(code);
        let mut goes_on = false;
        machine.announce(KernelEvent::BlockIsStuck { standings: &standings, goes_on: &mut goes_on });
        if !goes_on {
            return Ok(false);
        }
        // Lanes held at a warp primitive may be all that a barrier is missing.
        let mut has_released = false;
        for warp in &mut self.warps {
            has_released |= collective::complete_waiting(machine, code, warp, true)?;
        }
        if !has_released {
            self.force_barriers(machine, code);
        }
        Ok(true)
    }

    pub fn standings(&self, code: &DecodedKernel) -> Vec<Standing> {
        let mut standings = Vec::new();
        for warp in self.live_warps() {
            let has_arrived = self.in_cluster.present & 1 << warp.number != 0;
            warp.standings(code, self.number, self.shared.bytes(), has_arrived, &mut standings);
        }
        standings.sort_by_key(|standing| standing.warp);
        standings
    }

    /// Lets all lanes that wait at a rejoin point go on alone, and says whether there were any.
    pub fn release_rejoining_lanes(&mut self) -> bool {
        let strands = |warps: &[Warp]| warps.iter().map(|warp| warp.strands.len()).sum::<usize>();
        let before = strands(&self.warps);
        for warp in self.warps.iter_mut().filter(|warp| !warp.live.is_empty() && warp.pace == WarpProgress::Strands) {
            (0..warp.strands.len()).for_each(|strand| warp.isolate(strand));
        }
        strands(&self.warps) > before
    }

    /// Hashes all that decides what the block does next, given the same memory elsewhere.
    pub fn fingerprint(&self, hasher: &mut impl Hasher) {
        hasher.write(self.shared.bytes());
        self.live_warps().for_each(|warp| warp.fingerprint(hasher));
        self.barriers.iter().for_each(|barrier| hasher.write_u32(barrier.warps));
        self.in_cluster.hash(hasher);
    }
}
