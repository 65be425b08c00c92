//! Runs a grid's blocks on CPU threads.
//!
//! Blocks start in index order, and a CPU thread normally finishes one before it starts the next. But a block may wait
//! for another, as in a grid-wide barrier. So one that only polls is put aside and more are made resident, up to the
//! device's limit. A launch is deadlocked when no more fit and every resident block is proved to repeat itself.

mod queue;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};
use std::time::Duration;

use queue::{Queue, Resident, Work};

use crate::interpreter::{Block, Code, Grid, Machine, Slice};
use crate::{Failure, Observer, Schedule, Stall};

/// A CPU thread reports to the device, and calls in another, after this many warp instructions. That is long enough
/// to be worth a thread's start, so small launches stay on the calling thread.
const REPORT_INTERVAL: u64 = 1 << 14;

/// A block that is to be proved stuck must come back to an earlier state within this many iterations.
const LONGEST_CYCLE: u32 = 64;

/// Gives the cycles of the slowest block. `note_work` hears of the warp instructions as they are run.
pub fn run<'a>(
    grid: &'a Grid<'a>,
    code: &Code,
    schedule: Schedule,
    observer: Option<&'a mut dyn Observer>,
    note_work: &(dyn Fn(u64) + Sync),
) -> Result<u64, Failure> {
    let threads = if observer.is_some() { 1 } else { grid.launch.cpu_threads };
    let launch = Shared {
        grid,
        code,
        note_work,
        turn: schedule.turn,
        queue: Mutex::new(Queue::new(grid.launch, schedule, threads)),
    };
    thread::scope(|scope| Worker::new(&launch, observer).work(scope));
    launch.queue.into_inner().unwrap_or_else(PoisonError::into_inner).outcome(code)
}

struct Shared<'a, 'c> {
    grid: &'a Grid<'a>,
    code: &'c Code,
    note_work: &'c (dyn Fn(u64) + Sync),
    turn: u32,
    queue: Mutex<Queue>,
}

impl Shared<'_, '_> {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Option<Work> {
        self.queue().take()
    }
}

/// One CPU thread.
struct Worker<'s, 'a> {
    launch: &'s Shared<'a, 's>,
    machine: Machine<'a>,
    reported: u64,
    /// The state of the last block that it finished, still in this core's cache.
    spare: Option<Box<Block>>,
}

impl<'s, 'a> Worker<'s, 'a> {
    fn new(launch: &'s Shared<'a, 's>, observer: Option<&'a mut dyn Observer>) -> Self {
        Worker {
            launch,
            machine: Machine::new(launch.grid, launch.code.scratch_bytes, observer),
            reported: 0,
            spare: None,
        }
    }

    fn work(mut self, scope: &'s Scope<'s, '_>) {
        let launch = self.launch;
        while let Some(work) = launch.take() {
            if let Err(failure) = self.resume(work).and_then(|resident| self.run(resident)) {
                launch.queue().fail(failure);
            }
            if self.machine.executed - self.reported >= REPORT_INTERVAL {
                self.report();
                if launch.queue().wants_a_thread() {
                    let helper = thread::Builder::new().name("warpglass-blocks".into());
                    // Without the thread the launch is only slower.
                    drop(helper.spawn_scoped(scope, move || Worker::new(launch, None).work(scope)));
                }
            }
        }
        self.report();
    }

    fn report(&mut self) {
        let instructions = self.machine.executed - std::mem::replace(&mut self.reported, self.machine.executed);
        (self.launch.note_work)(instructions);
        if !self.launch.grid.device.proceed(instructions) {
            self.launch.queue().stop();
        }
    }

    fn resume(&mut self, work: Work) -> Result<Resident, Failure> {
        let (number, seat) = match work {
            Work::Resume(resident) => return Ok(resident),
            Work::Start { number, seat } => (number, seat),
        };
        let (machine, code) = (&mut self.machine, self.launch.code);
        let mut block = self.spare.take().map_or_else(|| Block::new(machine, code), Ok).map_err(Failure::Fault)?;
        block.restart(machine, code, number, seat).map_err(Failure::Fault)?;
        if let Some(observer) = machine.observer.as_deref_mut() {
            observer.block_begins(number, seat);
        }
        Ok(Resident::new(block))
    }

    /// Runs a block for one slice.
    fn run(&mut self, mut resident: Resident) -> Result<(), Failure> {
        let effects = self.machine.effects;
        let slice = match resident.to_probe {
            Some(_) => self.probe(&mut resident)?,
            None => resident.block.run(&mut self.machine, self.launch.code, self.launch.turn)?,
        };
        if slice == Slice::Finished {
            let block = resident.block;
            if let Some(observer) = self.machine.observer.as_deref_mut() {
                observer.block_ends(block.number, block.seat);
            }
            self.launch.queue().finish(&block);
            self.spare = Some(block);
            return Ok(());
        }
        let stall = self.launch.queue().put_back(resident, slice, self.machine.effects != effects);
        if let Some(stall) = stall {
            self.wait(stall);
        }
        Ok(())
    }

    /// Runs a block one loop iteration at a time, looking for a state that it has been in before (Brent's method).
    fn probe(&mut self, resident: &mut Resident) -> Result<Slice, Failure> {
        let (machine, block) = (&mut self.machine, &mut resident.block);
        machine.memory.forget_regions();
        let (before, mut earlier) = ((machine.effects, machine.clock_reads), block.fingerprint());
        for iteration in 1..=LONGEST_CYCLE {
            let slice = block.run(machine, self.launch.code, 0)?;
            if slice == Slice::Finished || (machine.effects, machine.clock_reads) != before {
                return Ok(slice);
            }
            let state = block.fingerprint();
            if state == earlier {
                // Lanes that wait to rejoin may be the very ones that the others spin for.
                if !block.release_rejoining_lanes() {
                    (resident.repeats, resident.reads_host_memory) =
                        (resident.to_probe, machine.memory.met_host_memory);
                }
                return Ok(Slice::Idle);
            }
            if iteration.is_power_of_two() {
                earlier = state;
            }
        }
        Ok(Slice::Busy)
    }

    fn wait(&mut self, stall: Stall) {
        self.report();
        let may_be_woken = self.launch.grid.device.may_be_woken(stall);
        if !stall.is_certain {
            return thread::yield_now();
        }
        self.launch.queue().hear_from_device(may_be_woken);
        if may_be_woken {
            thread::sleep(Duration::from_micros(50));
        }
    }
}
