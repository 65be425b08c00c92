//! One device's caches: an L1 for each SM, and an L2 that may come in partitions.
//!
//! Nothing flows back from L2 to an L1. So each level takes a whole list of visits in turn, and can fetch its own tables
//! ahead: they are too large for the CPU's caches.

use std::ops::Range;

use hardware::Device;
use report::Traffic;

use super::cache::Cache;
use crate::request::{SECTOR, spread};

/// How many visits ahead a level fetches.
const LOOKAHEAD: usize = 12;

/// How an access uses L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Load,
    /// `.cg`, `volatile` and the like: straight to L2.
    UncachedLoad,
    /// Written through to L2, leaving a copy in L1.
    Store,
    /// Straight to L2.
    BulkStore,
    /// Stays in L1 until it is evicted.
    LocalStore,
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
pub struct Flow {
    pub traffic: Traffic,
    /// Packets of stores and atomics from an SM to L2: one for each line, however little of it is written.
    pub write_packets: u64,
    /// Bytes that DRAM delivered unasked, since it delivers no less than two sectors of a line.
    pub dram_padding_bytes: i64,
}

impl std::ops::AddAssign for Flow {
    fn add_assign(&mut self, other: Flow) {
        self.traffic += other.traffic;
        self.write_packets += other.write_packets;
        self.dram_padding_bytes += other.dram_padding_bytes;
    }
}

/// One request's way through the caches.
#[derive(Clone, Copy, Debug)]
pub struct Trip {
    /// The number of the [`Flow`] that it adds to.
    pub flow: u32,
    /// So far.
    pub level: Level,
}

/// A request comes to one line.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    pub line: u64,
    /// The number of its [`Trip`].
    pub trip: u32,
    pub sm: u16,
    pub sectors: u8,
    pub route: Route,
}

#[derive(Debug)]
pub struct Hierarchy {
    pub l1: L1,
    pub l2: L2,
}

impl Hierarchy {
    pub fn new(device: &Device) -> Hierarchy {
        let l1 = Cache::new(u64::from(device.l1_and_shared_kib) << 10);
        let partition = Cache::new(device.l2_bytes() / u64::from(device.l2_partitions));
        let sms = device.sms as usize;
        let partitions = device.l2_partitions as usize;
        let nearest = (0..sms).map(|sm| sm % partitions).collect();
        Hierarchy {
            l1: L1 { caches: vec![l1; sms], flows: Vec::new() },
            l2: L2 { partitions: Partitions { caches: vec![partition; partitions], nearest }, flows: Vec::new() },
        }
    }
}

/// The number of sectors in a mask of four.
#[inline]
fn count(sectors: u8) -> u64 {
    0x4332_3221_3221_2110 >> (sectors * 4) & 0xf
}

#[derive(Debug, Default)]
pub struct L1 {
    /// By SM.
    caches: Vec<Cache>,
    pub flows: Vec<Flow>,
}

impl L1 {
    /// Empties each, and gives it what the carve-out leaves. Only L2 keeps its contents between launches.
    pub fn begin_launch(&mut self, bytes: u32) {
        self.caches.iter_mut().for_each(|cache| cache.reset(bytes.into()));
    }

    /// Adds those that go on to L2 to `onward`.
    #[inline(always)]
    pub fn serve(&mut self, visits: &[Visit], trips: &[Trip], onward: &mut Vec<Visit>) {
        for (index, &visit) in visits.iter().enumerate() {
            if let Some(later) = visits.get(index + LOOKAHEAD) {
                self.caches[usize::from(later.sm)].expect(later.line);
            }
            let traffic = &mut self.flows[trips[visit.trip as usize].flow as usize].traffic;
            traffic.l1_lookups += count(visit.sectors);
            if matches!(visit.route, Route::UncachedLoad | Route::BulkStore | Route::Atomic) {
                onward.push(visit);
                continue;
            }
            let (entry, evicted) = self.caches[usize::from(visit.sm)].touch(visit.line);
            let missing = visit.sectors & !entry.valid();
            traffic.l1_hits += count(visit.sectors & !missing);
            if visit.route == Route::LocalStore {
                entry.write(visit.sectors);
            } else {
                entry.fill(visit.sectors);
            }
            if evicted.dirty() != 0 {
                onward.push(Visit { line: evicted.line(), sectors: evicted.dirty(), route: Route::Store, ..visit });
            }
            match visit.route {
                Route::Store => onward.push(visit),
                Route::Load if missing != 0 => onward.push(Visit { sectors: missing, ..visit }),
                _ => {}
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct L2 {
    partitions: Partitions,
    pub flows: Vec<Flow>,
}

impl L2 {
    /// Drops lines that something other than a kernel has replaced.
    pub fn invalidate(&mut self, lines: Range<u64>) {
        self.partitions.caches.iter_mut().for_each(|partition| partition.invalidate(lines.clone()));
    }

    #[inline(always)]
    pub fn serve(&mut self, visits: &[Visit], trips: &mut [Trip]) {
        for (index, &visit) in visits.iter().enumerate() {
            if let Some(&later) = visits.get(index + LOOKAHEAD) {
                self.partitions.expect(later);
            }
            let trip = &mut trips[visit.trip as usize];
            let flow = &mut self.flows[trip.flow as usize];
            trip.level = trip.level.max(match visit.route {
                Route::Load | Route::UncachedLoad => self.partitions.read(visit, flow),
                _ => self.partitions.write(visit, flow),
            });
        }
    }
}

#[derive(Debug, Default)]
struct Partitions {
    caches: Vec<Cache>,
    /// By SM.
    nearest: Vec<usize>,
}

impl Partitions {
    #[inline(always)]
    fn expect(&self, visit: Visit) {
        self.caches[self.home_of(visit.line)].expect(visit.line);
        if matches!(visit.route, Route::Load | Route::UncachedLoad) {
            self.caches[self.nearest[usize::from(visit.sm)]].expect(visit.line);
        }
    }

    /// An SM reads through the partition nearest to it, which keeps a copy of what belongs to another.
    #[inline(always)]
    fn read(&mut self, Visit { line, sm, sectors, .. }: Visit, flow: &mut Flow) -> Level {
        let near = self.nearest[usize::from(sm)];
        let home = self.home_of(line);
        let mut held = self.caches[near].touch(line).0.fill(sectors);
        let mut level = Level::L2;
        if sectors & !held != 0 && home != near {
            held |= self.caches[home].touch(line).0.fill(sectors & !held);
            level = Level::FarL2;
        }
        flow.traffic.l2_read_bytes += count(sectors) * SECTOR;
        level.max(look_up(sectors, held, flow))
    }

    /// L2 takes a store without reading DRAM, and counts it as a hit. An atomic needs the old value.
    #[inline(always)]
    fn write(&mut self, Visit { line, sectors, route, .. }: Visit, flow: &mut Flow) -> Level {
        let home = self.home_of(line);
        let (entry, _) = self.caches[home].touch(line);
        let held = if route == Route::Atomic { entry.valid() } else { sectors };
        // A dirty sector reaches DRAM sooner or later. Charging it now blames the kernel that wrote it.
        flow.traffic.dram_write_bytes += count(sectors & !entry.dirty()) * SECTOR;
        entry.write(sectors);
        flow.traffic.l2_write_bytes += count(sectors) * SECTOR;
        flow.write_packets += 1;
        look_up(sectors, held, flow)
    }

    /// Each 4 KiB belongs to one partition.
    #[inline(always)]
    fn home_of(&self, line: u64) -> usize {
        spread(line / 32, self.caches.len())
    }
}

/// Counts a lookup of `wanted` in an L2 line that `held` some sectors, and what DRAM must add.
#[inline(always)]
fn look_up(wanted: u8, held: u8, flow: &mut Flow) -> Level {
    let missing = wanted & !held;
    flow.traffic.l2_lookups += count(wanted);
    flow.traffic.l2_hits += count(wanted & held);
    if missing == 0 {
        return Level::L2;
    }
    flow.traffic.dram_read_bytes += count(missing) * SECTOR;
    // Padding is charged for a line's first sector, and refunded when the second proves wanted too.
    match (count(held), count(missing)) {
        (0, 1) => flow.dram_padding_bytes += SECTOR as i64,
        (1, _) => flow.dram_padding_bytes -= SECTOR as i64,
        _ => {}
    }
    Level::Dram
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::LINE;

    fn hierarchy(name: &str) -> Hierarchy {
        let mut hierarchy = Hierarchy::new(&Device::load(name).unwrap());
        hierarchy.l1.begin_launch(64 << 10);
        hierarchy
    }

    fn access(Hierarchy { l1, l2 }: &mut Hierarchy, visit: Visit, flow: &mut Flow) -> Level {
        let mut trips = [Trip { flow: 0, level: Level::L1 }];
        let mut onward = Vec::new();
        l1.flows = vec![*flow];
        l1.serve(&[visit], &trips, &mut onward);
        l2.flows = l1.flows.clone();
        l2.serve(&onward, &mut trips);
        *flow = l2.flows[0];
        trips[0].level
    }

    fn sweep(hierarchy: &mut Hierarchy, sm: u16, lines: Range<u64>, route: Route, flow: &mut Flow) {
        lines.for_each(|line| _ = access(hierarchy, Visit { line, trip: 0, sm, sectors: 0xf, route }, flow));
    }

    #[test]
    fn a_plain_copy_hits_nothing_in_l1_and_half_in_l2() {
        let (mut hierarchy, mut flow) = (hierarchy("t4"), Flow::default());
        sweep(&mut hierarchy, 0, 0..1000, Route::Load, &mut flow);
        sweep(&mut hierarchy, 0, 5000..6000, Route::Store, &mut flow);
        let traffic = flow.traffic;
        assert_eq!((traffic.l1_hit_rate(), traffic.l2_hit_rate(), traffic.dram_bytes()), (0.0, 0.5, 2000 * LINE));
    }

    #[test]
    fn sectors_are_valid_separately_and_only_l2_outlives_a_launch() {
        let mut hierarchy = hierarchy("t4");
        let load = |hierarchy: &mut Hierarchy, sm, sectors| {
            access(hierarchy, Visit { line: 9, trip: 0, sm, sectors, route: Route::Load }, &mut Flow::default())
        };
        let levels =
            [(0, 0b01), (0, 0b01), (0, 0b11), (1, 0b11)].map(|(sm, sectors)| load(&mut hierarchy, sm, sectors));
        assert_eq!(levels, [Level::Dram, Level::L1, Level::Dram, Level::L2]);
        hierarchy.l1.begin_launch(64 << 10);
        assert_eq!(load(&mut hierarchy, 0, 0b01), Level::L2);
        hierarchy.l2.invalidate(9..10);
        assert_eq!(load(&mut hierarchy, 1, 0b01), Level::Dram);
    }

    #[test]
    fn data_that_all_sms_read_fits_only_half_of_a_partitioned_l2() {
        let second_pass_hit_rate = |mib: u64| {
            let (mut hierarchy, mut flow) = (hierarchy("a100"), Flow::default());
            for _ in 0..2 {
                flow = Flow::default();
                for line in 0..(mib << 20) / LINE {
                    (0..2).for_each(|sm| sweep(&mut hierarchy, sm, line..line + 1, Route::UncachedLoad, &mut flow));
                }
            }
            flow.traffic.l2_hit_rate()
        };
        assert!(second_pass_hit_rate(16) > 0.99 && second_pass_hit_rate(30) < 0.55);
    }
}
