//! The last stage. A clock for each resident warp tells how long its block would take with an SM to itself.

use std::slice::Iter;
use std::sync::Arc;

use hardware::DeviceModel;

use super::Setup;
use super::batch::CacheWork;
use super::overlap::{AsyncStep, Overlaps};
use crate::memory::{Level, Trip};
use crate::pipeline::Apart;

/// More lines than this in flight do not spread any further.
const MOST_IN_FLIGHT: usize = 63;

/// `max` would spend as long again on looking for NaNs.
#[inline(always)]
pub fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// What a warp does between two ticks, in which it starts no load.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    cycles: f64,
    /// Those of them after it first waited for its loads. Minus infinity if it has not.
    after_loads: f64,
}

impl Default for Stretch {
    #[inline(always)]
    fn default() -> Stretch {
        Stretch { cycles: 0.0, after_loads: f64::NEG_INFINITY }
    }
}

impl Stretch {
    #[inline(always)]
    pub fn spend(&mut self, cycles: f64) {
        self.cycles += cycles;
        self.after_loads += cycles;
    }

    #[inline(always)]
    pub fn await_loads(&mut self) {
        self.after_loads = later(self.after_loads, 0.0);
    }
}

/// A warp does something that takes an unknown time, or needs the time to be known.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    /// The [`Stretch`] that comes first, in fewer bytes.
    stretch: [f32; 2],
    pub warp: u32,
    pub action: ClockAction,
}

impl Tick {
    #[inline(always)]
    pub fn new(stretch: Stretch, warp: u32, action: ClockAction) -> Tick {
        Tick { stretch: [stretch.cycles as f32, stretch.after_loads as f32], warp, action }
    }

    /// Of no warp in particular.
    #[inline(always)]
    pub fn of(action: ClockAction) -> Tick {
        Tick::new(Stretch::default(), 0, action)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ClockAction {
    Load {
        trip: u32,
    },
    LoadTexels {
        trip: u32,
    },
    /// From another block's shared memory.
    LoadRemote {
        tally: u32,
    },
    /// The next of the batch's.
    Overlap,
    /// At the barrier that opens next.
    Meet {
        waits: bool,
    },
    OpenBarrier,
    BeginBlock {
        seat: u32,
    },
    /// Of the block that ends next.
    EndWarp,
    EndBlock,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WarpClock {
    pub now: f64,
    /// When the warp's loads so far will all have returned.
    loaded_at: f64,
    /// The lines that those have asked for from beyond L1.
    in_flight: u32,
}

impl WarpClock {
    #[inline(always)]
    pub fn wait_until(&mut self, cycle: f64) {
        self.now = later(self.now, cycle);
    }

    #[inline(always)]
    fn pass(&mut self, [cycles, after_loads]: [f32; 2]) {
        self.now = later(self.now + f64::from(cycles), self.loaded_at + f64::from(after_loads));
    }

    /// Adds to the lines in flight, and gives their number.
    #[inline(always)]
    fn request(&mut self, lines: u32) -> usize {
        let earlier = if self.loaded_at > self.now { self.in_flight } else { 0 };
        self.in_flight = (earlier + lines).min(MOST_IN_FLIGHT as u32);
        self.in_flight as usize
    }

    /// Starts a load, and gives the cycles by which it outlasts those under way.
    #[inline(always)]
    fn load(&mut self, latency: f32) -> f64 {
        let before = later(self.loaded_at, self.now);
        self.loaded_at = later(before, self.now + f64::from(latency));
        self.loaded_at - before
    }
}

/// In cycles, over the blocks that have ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockTimes {
    pub total: f64,
    pub longest: f64,
    pub total_of_warps: f64,
}

pub struct WarpClocks {
    pub times: BlockTimes,
    /// By tally: for how long warps have waited for its values.
    pub stall_cycles: Vec<Apart<f64>>,
    device: Arc<DeviceModel>,
    /// By [`Level`].
    latencies: [f32; 5],
    /// By the lines in flight, how many times its latency the slowest takes.
    spreads: [f32; MOST_IN_FLIGHT + 1],
    block_warps: usize,
    /// By seat, then by warp.
    clocks: Vec<Apart<[WarpClock; 4]>>,
    /// The latest of the warps that meet or end together, and those that wait for it.
    latest: f64,
    waiting: Vec<u32>,
    overlaps: Overlaps,
}

#[inline(always)]
fn clock_of(clocks: &mut [Apart<[WarpClock; 4]>], warp: u32) -> &mut WarpClock {
    &mut clocks[warp as usize / 4].0[warp as usize % 4]
}

/// Nearly the binary logarithm, and the same on every machine.
fn doublings(count: usize) -> f64 {
    let whole = count.max(1).ilog2();
    f64::from(whole) + count.max(1) as f64 / f64::from(1 << whole) - 1.0
}

impl WarpClocks {
    pub fn new(setup: &Setup) -> WarpClocks {
        let timing = &setup.device.timing;
        let latencies = [
            timing.l1_latency_cycles,
            timing.l2_latency_cycles,
            (2.0 * timing.l2_latency_cycles).min(timing.dram_latency_cycles),
            timing.dram_latency_cycles,
            timing.pcie_latency_us * f64::from(setup.device.clock_mhz),
        ];
        WarpClocks {
            times: BlockTimes::default(),
            stall_cycles: Vec::new(),
            device: setup.device.clone(),
            latencies: latencies.map(|cycles| cycles as f32),
            spreads: std::array::from_fn(|lines| 1.0 + (timing.latency_spread * doublings(lines)) as f32),
            block_warps: setup.block_warps() as usize,
            clocks: vec![Apart::default()],
            latest: 0.0,
            waiting: Vec::new(),
            overlaps: Overlaps::new(setup.block_warps()),
        }
    }

    pub fn advance(&mut self, work: &CacheWork) {
        self.stall_cycles.resize(work.itinerary.flows, Apart(0.0));
        let mut overlaps = work.overlaps.iter();
        for tick in &work.ticks {
            let clock = clock_of(&mut self.clocks, tick.warp);
            clock.pass(tick.stretch);
            match tick.action {
                ClockAction::Load { trip } => {
                    let Trip { flow, level, visits, .. } = work.itinerary.trips[trip as usize];
                    let spread = self.spreads[clock.request(if level == Level::L1 { 0 } else { visits })];
                    self.stall_cycles[flow as usize].0 += clock.load(self.latencies[level as usize] * spread);
                }
                ClockAction::Meet { waits } => {
                    self.latest = later(self.latest, clock.now);
                    if waits {
                        self.waiting.push(tick.warp);
                    }
                }
                ClockAction::EndWarp => {
                    let cycles = std::mem::take(clock).now;
                    self.latest = later(self.latest, cycles);
                    self.times.total_of_warps += cycles;
                }
                _ => self.act_otherwise(tick, &work.itinerary.trips, &mut overlaps),
            }
        }
    }

    #[inline(never)]
    fn act_otherwise(&mut self, tick: &Tick, trips: &[Trip], overlaps: &mut Iter<'_, (u32, AsyncStep)>) {
        let timing = &self.device.timing;
        let latency = |trip: u32| self.latencies[trips[trip as usize].level as usize];
        let clock = clock_of(&mut self.clocks, tick.warp);
        match tick.action {
            ClockAction::Load { .. } | ClockAction::Meet { .. } | ClockAction::EndWarp => {}
            ClockAction::LoadTexels { trip } => {
                let stall = clock.load(latency(trip) + timing.texture_latency_cycles as f32);
                self.stall_cycles[trips[trip as usize].flow as usize].0 += stall;
            }
            ClockAction::LoadRemote { tally } => {
                self.stall_cycles[tally as usize].0 += clock.load(timing.remote_latency_cycles as f32)
            }
            ClockAction::Overlap => {
                if let Some(&(cluster, overlap)) = overlaps.next() {
                    self.overlaps.follow(overlap, cluster, tick.warp, clock, timing, &latency);
                }
            }
            ClockAction::OpenBarrier => {
                let opens = std::mem::take(&mut self.latest) + timing.barrier_cycles;
                self.waiting.drain(..).for_each(|warp| clock_of(&mut self.clocks, warp).now = opens);
            }
            ClockAction::BeginBlock { seat } => {
                let warps = (seat as usize + 1) * self.block_warps;
                self.clocks.resize(self.clocks.len().max(warps.div_ceil(4)), Apart::default());
                self.overlaps.begin_block(seat);
            }
            ClockAction::EndBlock => {
                let cycles = std::mem::take(&mut self.latest);
                self.times.total += cycles;
                self.times.longest = later(self.times.longest, cycles);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_takes_as_long_as_its_steps_one_by_one() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut at_once = WarpClock { now: 100.0, loaded_at: random.u8(..).into(), in_flight: 0 };
            let mut one_by_one = at_once;
            let mut stretch = Stretch::default();
            for _ in 0..random.usize(..8) {
                if random.u8(..3) == 0 {
                    stretch.await_loads();
                    one_by_one.wait_until(one_by_one.loaded_at);
                } else {
                    let cycles = random.u8(..40).into();
                    stretch.spend(cycles);
                    one_by_one.now += cycles;
                }
            }
            at_once.pass(Tick::new(stretch, 0, ClockAction::EndWarp).stretch);
            assert_eq!(at_once.now, one_by_one.now);
        }
    }
}
