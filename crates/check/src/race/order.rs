//! Happens-before, as the threads of one resident block know it.
//!
//! A barrier of the whole block and a primitive of a whole warp each raise one number, a *floor*. Only what involves
//! some threads and not others needs a clock.

use engine::{Arrival, Lanes, WARP};
use ir::Proxy;

use super::by_lane::ByLane;
use super::clash::NearMiss;
use super::clock::{AccessMoment, Horizon, Time, VectorClock};
use super::knowledge::{Knowledge, Visibility};
use super::origin::Origins;
use super::prune::Pruner;
use crate::allowance::{Allowance, Allowances};

/// Time stands still here, after billions of barriers. The block's later accesses cannot be placed.
pub const END_OF_TIME: Time = if cfg!(test) { 1 << 15 } else { Time::MAX - 1 };

#[derive(Default)]
pub struct BlockOrder {
    pub number: u32,
    /// Every thread is past all that the block did before this time.
    pub floor: Time,
    pub allowances: Allowances,
    pub(super) warps: Vec<WarpOrder>,
    /// By barrier: the past of those who have arrived and gone on.
    arrived: [Knowledge; 16],
}

#[derive(Default)]
pub(super) struct WarpOrder {
    lanes: Lanes,
    now: Time,
    /// Whether an access bears the time `now`.
    is_stamped: bool,
    /// Every lane is past this much of every other.
    floor: Horizon,
    pub threads: ByLane<ThreadOrder>,
    /// What each thread has fenced or observed for itself alone. Only `--strict` knows of such things.
    pub private: Option<Box<ByLane<ThreadOrder>>>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct ThreadOrder {
    pub knows: Knowledge,
    /// The time of its last fence for the block, the cluster and the device. Lanes that fence together thus stay alike.
    pub fences: [Time; 3],
}

impl WarpOrder {
    /// A time after all the warp's accesses so far, and before none to come.
    pub fn tick(&mut self) -> Time {
        self.now = (self.now + Time::from(std::mem::take(&mut self.is_stamped))).min(END_OF_TIME);
        self.now
    }

    fn has_just_fenced(&self) -> bool {
        self.now > 0 && (self.lanes - self.threads.lanes_where(|thread| thread.fences[2] == self.now)).is_empty()
    }
}

impl BlockOrder {
    pub fn restart(&mut self, number: u32, threads: u32, allowances: Allowances) {
        self.number = number;
        self.floor = 0;
        self.allowances = allowances;
        self.arrived = Default::default();
        self.warps.clear();
        let warp = |first| WarpOrder { lanes: Lanes::lowest(threads - first), ..WarpOrder::default() };
        self.warps.extend((0..threads).step_by(WARP).map(warp));
    }

    pub fn pruner<'a>(&self, origins: &'a Origins, reachable: &'a Reachable) -> Pruner<'a> {
        Pruner { origins, reachable, block: self.number, floor: self.floor }
    }

    /// The time for an access that the warp makes now.
    #[inline]
    pub fn stamp(&mut self, warp: u32) -> Time {
        let warp = &mut self.warps[warp as usize];
        warp.is_stamped = true;
        warp.now
    }

    /// Whether the floors put the moment before all the lanes of `warp`.
    #[inline]
    pub fn is_long_past(&self, moment: AccessMoment, warp: u32) -> bool {
        moment.block == self.number
            && moment.is_of_threads()
            && (moment.time < self.floor
                || u32::from(moment.warp) == warp && self.warps[warp as usize].floor.covers(moment))
    }

    /// Splits `lanes` by their clocks, and gives each part the lanes that it knows to be past the moment.
    #[inline]
    pub fn known(&self, moment: AccessMoment, warp: u32, lanes: Lanes) -> impl Iterator<Item = (Lanes, Lanes)> {
        let threads = self.warps[warp as usize].threads.among(lanes);
        threads.map(move |(group, thread)| (group, thread.knows.past().covered(moment)))
    }

    /// The lanes of the moment's warp that one thread is past, apart from program order.
    #[inline]
    pub fn past_of(&self, moment: AccessMoment, warp: u32, lane: usize) -> Lanes {
        if self.is_long_past(moment, warp) { Lanes::ALL } else { self.knowledge(warp, lane).past().covered(moment) }
    }

    /// For a thread that is not past the `rival` lane of the moment.
    pub fn near_miss(&self, moment: AccessMoment, rival: usize, warp: u32, lane: usize) -> Option<NearMiss> {
        let knows = self.knowledge(warp, lane);
        if knows.observed(Visibility::Device).covered(moment).contains(rival) {
            return Some(NearMiss::Unacquired);
        }
        let is_of_another_warp = moment.is_of_threads() && (moment.block, moment.warp) != (self.number, warp as u8);
        (is_of_another_warp && !knows.past().covered(moment).is_empty()).then_some(NearMiss::OtherLane)
    }

    /// Those whose accesses it knows to lie before a fence for the proxy.
    pub fn before_fence(&self, moment: AccessMoment, warp: u32, lane: usize, proxy: Proxy) -> Lanes {
        self.knowledge(warp, lane).before_fence(proxy).map_or(Lanes::NONE, |clock| clock.covered(moment))
    }

    #[inline]
    fn knowledge(&self, warp: u32, lane: usize) -> &Knowledge {
        &self.warps[warp as usize].threads.of(lane).knows
    }

    /// What any thread of the block has learnt.
    pub fn known_to_any(&self) -> VectorClock {
        let threads = self.warps.iter().flat_map(|warp| warp.threads.among(Lanes::ALL));
        threads.fold(VectorClock::default(), |all, (_, thread)| all.join(thread.knows.past()))
    }

    /// A barrier that all threads wait at. Those that have ended count as having come.
    pub fn synchronise_block(&mut self) {
        self.floor = self.warps.iter_mut().map(WarpOrder::tick).max().unwrap_or(0);
        let mut all = Knowledge::default();
        // When every thread has just fenced, one leaf can stand for those of all warps.
        if self.warps.iter().all(WarpOrder::has_just_fenced) {
            all = Knowledge::of(&VectorClock::of_block(self.number, self.floor), Visibility::Device);
            let forget = |thread: &ThreadOrder| ThreadOrder { fences: [0; 3], ..thread.clone() };
            self.warps.iter_mut().for_each(|warp| warp.threads.update(Lanes::ALL, forget));
        }
        let all = (0..self.warps.len() as u32).fold(all, |all, warp| all.join(&self.told(warp, Lanes::ALL)));
        for warp in &mut self.warps {
            warp.now = self.floor;
            warp.floor = Horizon::default();
            if !all.is_empty() {
                warp.threads.set(Lanes::ALL, ThreadOrder { knows: all.clone(), fences: [0; 3] });
            }
        }
    }

    /// Lanes reach a barrier that is not for the whole block.
    pub fn arrive(&mut self, barrier: u32, warp: u32, lanes: Lanes) {
        // A barrier counts warps, so it also stands for the lanes that have ended.
        let own = if self.allowances.has(Allowance::EndedThreads) {
            VectorClock::of_lanes(self.number, warp as u8, Lanes::ALL, Horizon::at(self.warps[warp as usize].tick()))
        } else {
            self.own_past(warp, lanes)
        };
        let brought = self.told(warp, lanes).join(&Knowledge::of(&own, Visibility::Unfenced));
        self.arrived[barrier as usize] = self.arrived[barrier as usize].join(&brought);
    }

    pub fn open(&mut self, barrier: u32, arrivals: &[Arrival]) {
        let waiting = || arrivals.iter().filter(|arrival| arrival.waits).map(|arrival| arrival.at);
        waiting().for_each(|at| self.arrive(barrier, at.warp, at.lanes));
        let all = std::mem::take(&mut self.arrived[barrier as usize]);
        waiting().for_each(|at| self.learn(at.warp, at.lanes, &all));
    }

    /// A warp primitive of `members`. It orders their reads, and their writes too if it `publishes`.
    pub fn synchronise_lanes(&mut self, warp: u32, members: Lanes, publishes: bool) {
        let time = self.warps[warp as usize].tick();
        let horizon = Horizon { all: if publishes { time } else { 0 }, reads: time };
        let order = &mut self.warps[warp as usize];
        if (order.lanes - members).is_empty() {
            order.floor = order.floor.join(horizon);
        }
        let is_in_floor = order.floor.join(horizon) == order.floor;
        if is_in_floor && self.informed(warp, members).is_empty() {
            return;
        }
        let mut knows = self.told(warp, members);
        if !is_in_floor {
            let own = VectorClock::of_lanes(self.number, warp as u8, members, horizon);
            knows = knows.join(&Knowledge::of(&own, Visibility::Unfenced));
        }
        if !knows.is_empty() {
            self.warps[warp as usize].threads.set(members, ThreadOrder { knows, fences: [0; 3] });
        }
    }

    /// The same for the warps of a warpgroup, which publish no write.
    pub fn synchronise_warps(&mut self, arrivals: &[Arrival]) {
        let mut all = Knowledge::default();
        for Arrival { at, .. } in arrivals {
            let reads = self.reads(at.warp, at.lanes);
            all = all.join(&self.told(at.warp, at.lanes)).join(&Knowledge::of(&reads, Visibility::Unfenced));
        }
        arrivals.iter().for_each(|Arrival { at, .. }| self.learn(at.warp, at.lanes, &all));
    }

    /// The reads that the lanes have made, or are past by the floors.
    pub fn reads(&mut self, warp: u32, lanes: Lanes) -> VectorClock {
        let order = &mut self.warps[warp as usize];
        let own = VectorClock::of_lanes(self.number, warp as u8, lanes, Horizon::of_reads(order.tick()));
        let own_warp = VectorClock::of_lanes(self.number, warp as u8, Lanes::ALL, Horizon::of_reads(order.floor.reads));
        VectorClock::of_blocks_reads(self.number, self.floor).join(&own_warp).join(&own)
    }

    /// What the floors put before every lane of the warp.
    pub(super) fn floors(&self, warp: u32) -> VectorClock {
        let own_warp = VectorClock::of_lanes(self.number, warp as u8, Lanes::ALL, self.warps[warp as usize].floor);
        VectorClock::of_block(self.number, self.floor).join(&own_warp)
    }

    /// That, and the lanes' own accesses so far.
    pub(super) fn own_past(&mut self, warp: u32, lanes: Lanes) -> VectorClock {
        let own = VectorClock::of_lanes(self.number, warp as u8, lanes, Horizon::at(self.warps[warp as usize].tick()));
        self.floors(warp).join(&own)
    }

    /// All that is ordered before one lane's next access, its own earlier ones included.
    pub fn past(&mut self, warp: u32, lane: Lanes) -> VectorClock {
        let own = self.own_past(warp, lane);
        self.told(warp, lane).past().join(&own)
    }

    pub fn learn(&mut self, warp: u32, lanes: Lanes, news: &Knowledge) {
        if !news.is_empty() {
            let threads = &mut self.warps[warp as usize].threads;
            threads.update(lanes, |thread| ThreadOrder { knows: thread.knows.join(news), fences: thread.fences });
        }
    }
}

/// The blocks that something may yet be ordered after: those that are resident, and those that have released.
#[derive(Default)]
pub struct Reachable(Vec<u64>);

impl Reachable {
    pub fn set(&mut self, block: u32, is_reachable: bool) {
        let word = block as usize / 64;
        let bit = block % 64;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] = self.0[word] & !(1 << bit) | u64::from(is_reachable) << bit;
    }

    #[inline]
    pub fn contains(&self, block: u32) -> bool {
        self.0.get(block as usize / 64).is_some_and(|word| word >> (block % 64) & 1 == 1)
    }
}
