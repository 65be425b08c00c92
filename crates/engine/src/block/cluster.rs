//! A resident cluster: its blocks take turns on one CPU thread, and meet at its barrier.
//!
//! So whatever reaches a block's shared memory needs no atomic instruction of the CPU's. The memory of a block that has
//! ended lasts as long as the cluster. In a launch without clusters, each block is one.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::{SliceEnd, ThreadBlock};
use crate::interpreter::code::DecodedKernel;
use crate::interpreter::machine::{Machine, cycles_of};
use crate::protocol::Followers;
use crate::{Activity, Failure, Fault, KernelEvent, Observer, Standing};

/// Plain data, which any CPU thread can resume. One is reused for many clusters.
pub struct Cluster {
    pub number: u64,
    /// Its blocks sit side by side, in as many seats as this one stands for.
    pub seat: u32,
    /// Of its slowest block.
    pub cycles: u64,
    /// By rank.
    blocks: Vec<ThreadBlock>,
    /// One bit for each block that has not ended.
    running: u32,
}

/// What the blocks did in one slice each.
#[derive(Default)]
struct ClusterPass {
    is_busy: bool,
    idled: bool,
}

impl Cluster {
    pub fn new(machine: &mut Machine<'_>, code: &DecodedKernel) -> Result<Box<Cluster>, Box<Fault>> {
        let ranks = 0..machine.grid.launch.cluster_blocks();
        let blocks = ranks.map(|rank| ThreadBlock::new(machine, code, rank)).collect::<Result<_, _>>()?;
        Ok(Box::new(Cluster { number: 0, seat: 0, cycles: 0, blocks, running: 0 }))
    }

    /// Becomes another cluster of the grid, and runs that for its first slice.
    #[inline]
    pub fn start<'a>(
        &mut self,
        machine: &mut Machine<'a>,
        code: &DecodedKernel,
        observer: Option<&'a dyn Observer>,
        (number, seat): (u64, u32),
        turn: u32,
    ) -> Result<SliceEnd, Failure> {
        let launch = machine.grid.launch;
        let size = self.blocks.len() as u32;
        self.number = number;
        self.seat = seat;
        self.cycles = 0;
        self.running = (1 << size) - 1;
        if let Some(observer) = observer {
            let numbers: SmallVec<[u64; 4]> = (0..size).map(|rank| launch.block_in_cluster(number, rank)).collect();
            machine.observer = Some(observer.cluster_begins(&numbers, seat * size));
        }
        self.run_from(machine, code, turn, |block, machine| {
            let place = (launch.block_in_cluster(number, block.rank), seat * size + block.rank);
            block.start(machine, code, place, turn)
        })
    }

    /// The same for the first of some `numbers`, and perhaps for more of them in turn, for as long as each finishes
    /// and the machine has run less than `until` instructions. It takes those numbers.
    #[inline]
    pub fn start_some<'a>(
        &mut self,
        machine: &mut Machine<'a>,
        code: &DecodedKernel,
        observer: Option<&'a dyn Observer>,
        (numbers, seat): (&mut Range<u64>, u32),
        (turn, until): (u32, u64),
    ) -> Result<SliceEnd, Failure> {
        let first = numbers.start;
        numbers.start += 1;
        if self.blocks.len() > 1 {
            return self.start(machine, code, observer, (first, seat), turn);
        }
        machine.handover.followers = Followers { count: numbers.end - numbers.start, until, ..Followers::default() };
        let slice = self.start(machine, code, observer, (first, seat), turn)?;
        self.number = self.blocks[0].number;
        self.cycles = self.cycles.max(cycles_of(machine.handover.followers.longest));
        numbers.start = self.number + 1;
        Ok(slice)
    }

    /// Gives each block a slice, and again until the cluster has used `turn` instructions in all.
    pub fn run(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, turn: u32) -> Result<SliceEnd, Failure> {
        self.run_from(machine, code, turn, |block, machine| block.run(machine, code, turn))
    }

    /// `first` gives a block its first slice.
    #[inline(always)]
    fn run_from<'a>(
        &mut self,
        machine: &mut Machine<'a>,
        code: &DecodedKernel,
        turn: u32,
        first: impl Fn(&mut ThreadBlock, &mut Machine<'a>) -> Result<SliceEnd, Failure>,
    ) -> Result<SliceEnd, Failure> {
        if self.blocks.len() > 1 {
            machine.memory.attach_peers(self.blocks.iter_mut().map(|block| block.shared_region(machine.grid)));
        }
        let end = machine.executed + u64::from(turn);
        let mut before = (machine.executed, machine.effects);
        let mut pass = self.pass(machine, first)?;
        while self.running != 0 {
            let has_opened = code.has_cluster_barrier && self.open_barrier_if_complete(machine, code);
            if pass.is_busy {
                return Ok(SliceEnd::Busy);
            } else if !has_opened && machine.executed == before.0 {
                self.get_unstuck(machine, code)?;
            } else if !has_opened && pass.idled && machine.effects == before.1 {
                return Ok(SliceEnd::Idle);
            } else if machine.executed >= end {
                return Ok(SliceEnd::Busy);
            }
            before = (machine.executed, machine.effects);
            pass = self.pass(machine, |block, machine| block.run(machine, code, turn))?;
        }
        Ok(SliceEnd::Finished)
    }

    #[inline(always)]
    fn pass<'a>(
        &mut self,
        machine: &mut Machine<'a>,
        slice: impl Fn(&mut ThreadBlock, &mut Machine<'a>) -> Result<SliceEnd, Failure>,
    ) -> Result<ClusterPass, Failure> {
        let mut pass = ClusterPass::default();
        for block in &mut self.blocks {
            if self.running & 1 << block.rank == 0 {
                continue;
            }
            let slice = slice(block, machine);
            machine.flush_trace();
            match slice? {
                SliceEnd::Finished => {
                    self.running &= !(1 << block.rank);
                    machine.announce(KernelEvent::BlockEnds { rank: block.rank });
                }
                SliceEnd::Busy => pass.is_busy = true,
                SliceEnd::Idle => pass.idled = true,
                SliceEnd::Stuck => {}
            }
            self.cycles = self.cycles.max(block.cycles);
        }
        Ok(pass)
    }

    fn running_blocks(&self) -> impl Iterator<Item = &ThreadBlock> {
        self.blocks.iter().filter(|block| self.running & 1 << block.rank != 0)
    }

    fn running_blocks_mut(&mut self) -> impl Iterator<Item = &mut ThreadBlock> {
        self.blocks.iter_mut().filter(|block| self.running & 1 << block.rank != 0)
    }

    /// The barrier does not wait for threads that have ended.
    fn open_barrier_if_complete(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) -> bool {
        if !self.running_blocks().all(ThreadBlock::has_arrived_in_cluster) {
            return false;
        }
        machine.announce(KernelEvent::ClusterBarrierOpens);
        self.running_blocks_mut().for_each(|block| block.open_cluster_barrier(machine, code));
        true
    }

    /// Every thread waits for another. Only where a block's own barriers are to blame can an observer go on.
    #[cold]
    fn get_unstuck(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) -> Result<(), Failure> {
        let is_own_affair = |standing: &Standing| {
            !matches!(standing.activity, Activity::AtMbarrier { .. } | Activity::AtClusterBarrier { .. })
        };
        let mut goes_on = false;
        for block in self.running_blocks_mut().filter(|block| block.standings(code).iter().all(is_own_affair)) {
            goes_on |= block.get_unstuck(machine, code).map_err(Failure::Fault)?;
        }
        if goes_on { Ok(()) } else { Err(Failure::Deadlock(self.standings(code))) }
    }

    pub fn standings(&self, code: &DecodedKernel) -> Vec<Standing> {
        self.running_blocks().flat_map(|block| block.standings(code)).collect()
    }

    /// Lets all lanes that wait at a rejoin point go on alone, and says whether there were any.
    pub fn release_rejoining_lanes(&mut self) -> bool {
        self.running_blocks_mut().fold(false, |any, block| block.release_rejoining_lanes() | any)
    }

    /// A hash of all that decides what the cluster does next, given the same global memory.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        hasher.write_u32(self.running);
        self.blocks.iter().for_each(|block| block.fingerprint(&mut hasher));
        hasher.finish()
    }
}
