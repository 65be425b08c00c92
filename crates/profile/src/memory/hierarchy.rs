//! One device's caches: an L1 for each SM, and an L2 that may come in partitions.
//!
//! Nothing flows back from L2 to an L1. So each level takes a whole list of visits in turn, and can fetch its own tables
//! ahead: they are too large for the CPU's caches.

use std::ops::Range;

use hardware::DeviceModel;
use report::Traffic;

use super::l1::L1;
use super::l2::L2;
use super::set::TAG_MASK;

/// Up to this many visits are quicker to add one by one.
const FEW: usize = 4;
/// How many visits ahead a level fetches.
pub const LOOKAHEAD: usize = 20;

/// The number by which the caches know a line of local memory.
#[inline(always)]
pub fn local_line(index: u32) -> u32 {
    index | !TAG_MASK
}

/// How many of those each of the resident warps has: enough for 7 KiB a thread on a full device.
pub fn local_lines_per_warp(warps: u32) -> u32 {
    (TAG_MASK / warps.max(1) - 1) | 1
}

/// How an access uses L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum L1Route {
    Load,
    /// `.cg`, `volatile` and the like: straight to L2.
    UncachedLoad,
    /// Written through to L2, leaving a copy in L1. That goes for local memory too.
    Store,
    /// Straight to L2.
    BulkStore,
    /// Carried out in L2.
    Atomic,
}

/// The farthest place that an access had to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    L1,
    L2,
    /// Another partition of L2.
    FarL2,
    Dram,
    /// Across PCIe.
    Host,
}

/// What some accesses made the memory system do.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryFlow {
    pub traffic: Traffic,
    /// Between an SM and L2: one for each line, however little of it is wanted. Atomics count as writes.
    pub read_packets: u64,
    pub write_packets: u64,
    /// Those that stores brought into L2, without their old contents.
    pub new_sectors: u64,
    /// How often DRAM was read or written, a line or less at a time, and how often far from the line before.
    pub dram_accesses: u64,
    pub dram_jumps: u64,
}

impl std::ops::AddAssign for MemoryFlow {
    fn add_assign(&mut self, other: MemoryFlow) {
        self.traffic += other.traffic;
        self.read_packets += other.read_packets;
        self.write_packets += other.write_packets;
        self.new_sectors += other.new_sectors;
        self.dram_accesses += other.dram_accesses;
        self.dram_jumps += other.dram_jumps;
    }
}

/// One request's way through the caches.
#[derive(Clone, Copy, Debug)]
pub struct Trip {
    /// The number of the [`MemoryFlow`] that it adds to.
    pub flow: u32,
    pub route: L1Route,
    /// So far.
    pub level: Level,
    pub(super) sm: u16,
    /// The lines that it comes to.
    pub visits: u32,
}

impl Trip {
    #[inline(always)]
    pub fn new(flow: u32, sm: u16, route: L1Route) -> Trip {
        Trip { flow, route, level: Level::L1, sm, visits: 0 }
    }
}

/// A request comes to one line.
#[derive(Clone, Copy, Debug)]
pub(super) struct CacheVisit {
    /// Numbers repeat after 512 GiB, when their lines are long gone.
    pub line: u32,
    pub sectors: u8,
    pub sm: u16,
}

/// One that goes on to L2.
#[derive(Clone, Copy, Debug)]
pub(super) struct Onward {
    pub visit: CacheVisit,
    pub route: L1Route,
    pub trip: u32,
}

/// Some trips, in order.
#[derive(Debug, Default)]
pub struct Itinerary {
    /// How many the launch has so far.
    pub flows: usize,
    pub trips: Vec<Trip>,
    pub(super) visits: Vec<CacheVisit>,
    /// Lines that a page fault has replaced, each before the trip with that number.
    pub(super) replaced: Vec<(u32, Range<u64>)>,
    /// Only so many count. The rest is room, which L1 writes to before it knows whether to keep a visit.
    pub(super) onward: Vec<Onward>,
    pub(super) onward_count: usize,
}

impl Itinerary {
    /// Takes a trip to some sectors of some lines, and gives its number.
    #[inline(always)]
    pub fn add(&mut self, trip: Trip, lines: impl ExactSizeIterator<Item = (u32, u8)>) -> u32 {
        self.trips.push(Trip { visits: lines.len() as u32, ..trip });
        let visits = lines.map(|(line, sectors)| CacheVisit { line, sectors, sm: trip.sm });
        if visits.len() > FEW {
            self.visits.extend(visits);
        } else {
            for visit in visits {
                self.visits.push(visit);
            }
        }
        self.trips.len() as u32 - 1
    }

    pub fn replace(&mut self, lines: Range<u64>) {
        self.replaced.push((self.trips.len() as u32, lines));
    }

    /// If half of the visits go on.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.trips) + size_of_val(&*self.visits) + self.visits.len() * size_of::<Onward>() / 2
    }

    pub fn clear(&mut self) {
        self.trips.clear();
        self.visits.clear();
        self.replaced.clear();
    }
}

#[derive(Debug)]
pub struct Hierarchy {
    pub l1: L1,
    pub l2: L2,
}

impl Hierarchy {
    pub fn new(device: &DeviceModel) -> Hierarchy {
        Hierarchy { l1: L1::new(device), l2: L2::new(device) }
    }

    /// The first `sms` get an empty L1, with what the carve-out leaves. L2 keeps its contents.
    pub fn begin_launch(&mut self, sms: usize, l1_bytes: u32) {
        self.l1.begin_launch(sms, l1_bytes);
        self.l2.begin_launch();
    }
}

/// The number of sectors in a mask of four.
#[inline(always)]
pub fn count(sectors: u8) -> u64 {
    sectors.count_ones().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::LINE;

    fn hierarchy(name: &str) -> Hierarchy {
        let mut hierarchy = Hierarchy::new(&DeviceModel::load(name).unwrap());
        hierarchy.begin_launch(2, 64 << 10);
        hierarchy
    }

    /// Gives the level of the last line.
    fn access(hierarchy: &mut Hierarchy, sm: u16, lines: Range<u64>, sectors: u8, route: L1Route) -> Level {
        let mut itinerary = Itinerary { flows: 1, ..Itinerary::default() };
        lines.for_each(|line| _ = itinerary.add(Trip::new(0, sm, route), [(line as u32, sectors)].into_iter()));
        hierarchy.l1.serve(&mut itinerary);
        hierarchy.l2.serve(&mut itinerary);
        itinerary.trips[itinerary.trips.len() - 1].level
    }

    fn sweep(hierarchy: &mut Hierarchy, sm: u16, lines: Range<u64>, route: L1Route) {
        access(hierarchy, sm, lines, 0xf, route);
    }

    fn traffic(hierarchy: &Hierarchy) -> Traffic {
        let mut flow = hierarchy.l1.flow(0);
        flow += hierarchy.l2.flow(0);
        flow.traffic
    }

    #[test]
    fn a_plain_copy_hits_nothing_in_l1_and_half_in_l2() {
        let mut hierarchy = hierarchy("t4");
        sweep(&mut hierarchy, 0, 0..1000, L1Route::Load);
        sweep(&mut hierarchy, 0, 5000..6000, L1Route::Store);
        let traffic = traffic(&hierarchy);
        assert_eq!((traffic.l1_hit_rate(), traffic.l2_hit_rate(), traffic.dram_bytes()), (0.0, 0.5, 2000 * LINE));
    }

    #[test]
    fn stores_go_through_l1_and_are_found_there() {
        let mut hierarchy = hierarchy("t4");
        let first = u64::from(local_line(0));
        for route in [L1Route::Store, L1Route::Store, L1Route::Load] {
            sweep(&mut hierarchy, 0, first..first + 300, route);
        }
        let traffic = traffic(&hierarchy);
        assert_eq!((traffic.l2_write_bytes, traffic.l2_read_bytes), (600 * LINE, 0));
    }

    #[test]
    fn sectors_are_valid_separately_but_may_come_in_pairs_and_only_l2_outlives_a_launch() {
        let mut hierarchy = hierarchy("v100");
        let load = |hierarchy: &mut Hierarchy, sm, sectors| access(hierarchy, sm, 9..10, sectors, L1Route::Load);
        let loads = [(0, 0b001), (0, 0b001), (0, 0b011), (0, 0b101), (1, 0b111)];
        let levels = loads.map(|(sm, sectors)| load(&mut hierarchy, sm, sectors));
        assert_eq!(levels, [Level::Dram, Level::L1, Level::L2, Level::Dram, Level::L2]);
        assert_eq!(traffic(&hierarchy).dram_read_bytes, LINE);
        hierarchy.begin_launch(2, 64 << 10);
        assert_eq!(load(&mut hierarchy, 0, 0b01), Level::L2);
        hierarchy.l2.invalidate(9..10);
        assert_eq!(load(&mut hierarchy, 1, 0b01), Level::Dram);
    }

    #[test]
    fn data_that_all_sms_read_fits_only_half_of_a_partitioned_l2() {
        let second_pass_hit_rate = |mib: u64| {
            let mut hierarchy = hierarchy("a100");
            for _ in 0..2 {
                hierarchy.begin_launch(2, 64 << 10);
                for line in (0..(mib << 20) / LINE).step_by(64) {
                    (0..2).for_each(|sm| sweep(&mut hierarchy, sm, line..line + 64, L1Route::UncachedLoad));
                }
            }
            traffic(&hierarchy).l2_hit_rate()
        };
        assert!(second_pass_hit_rate(16) > 0.99 && second_pass_hit_rate(30) < 0.55);
    }
}
