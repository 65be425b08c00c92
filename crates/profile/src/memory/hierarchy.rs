//! One device's caches: an L1 for each SM, and an L2 that may come in partitions.
//!
//! Nothing flows back from L2 to an L1. So each level takes a whole list of visits in turn, and can fetch its own tables
//! ahead: they are too large for the CPU's caches.

use std::ops::Range;

use hardware::Device;
use report::Traffic;

use super::cache::{Caches, Entry, TAG_MASK, Touched};
use crate::request::{SECTOR, spread};

/// How many visits ahead a level fetches.
const LOOKAHEAD: usize = 12;

/// The number by which the caches know a line of local memory. Only those are dirty in L1, so a tag tells it.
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
    /// Numbers repeat after 512 GiB, when their lines are long gone.
    line: u32,
    /// The number of its [`Trip`].
    trip: u32,
    sm: u16,
    sectors: u8,
    route: Route,
    /// From L1, to make room for it.
    evicted: Entry,
}

impl Visit {
    #[inline(always)]
    pub fn new(line: u32, sectors: u8, sm: u16, route: Route, trip: u32) -> Visit {
        Visit { line, trip, sm, sectors, route, evicted: Entry::default() }
    }

    #[inline(always)]
    fn reads(self) -> bool {
        matches!(self.route, Route::Load | Route::UncachedLoad)
    }
}

#[derive(Debug)]
pub struct Hierarchy {
    pub l1: L1,
    pub l2: L2,
}

impl Hierarchy {
    pub fn new(device: &Device) -> Hierarchy {
        let sms = device.sms as usize;
        let partitions = device.l2_partitions as usize;
        let l1 = Caches::new(sms, u64::from(device.l1_and_shared_kib) << 10);
        let l2 = Caches::new(partitions, device.l2_bytes() / partitions as u64);
        let nearest = (0..sms).map(|sm| sm % partitions).collect();
        Hierarchy {
            l1: L1 { caches: l1, flows: Vec::new() },
            l2: L2 { partitions: Partitions { caches: l2, nearest }, flows: Vec::new() },
        }
    }
}

/// The number of sectors in a mask of four.
#[inline(always)]
fn count(sectors: u8) -> u64 {
    sectors.count_ones().into()
}

#[derive(Debug, Default)]
pub struct L1 {
    /// By SM.
    caches: Caches,
    pub flows: Vec<Flow>,
}

impl L1 {
    /// Empties those of the first `sms`, and gives them what the carve-out leaves. Only L2 keeps its contents.
    pub fn begin_launch(&mut self, sms: usize, bytes: u32) {
        self.caches.reset(sms, bytes.into());
    }

    /// Moves the visits that go on to L2 to the front, and counts them.
    #[inline(always)]
    pub fn serve(&mut self, visits: &mut [Visit], trips: &[Trip]) -> usize {
        let mut onward = 0;
        for index in 0..visits.len() {
            if let Some(later) = visits.get(index + LOOKAHEAD) {
                self.caches.expect(later.sm.into(), later.line);
            }
            let mut visit = visits[index];
            let traffic = &mut self.flows[trips[visit.trip as usize].flow as usize].traffic;
            traffic.l1_lookups += count(visit.sectors);
            if matches!(visit.route, Route::Load | Route::Store | Route::LocalStore) {
                let is_kept = visit.route == Route::LocalStore;
                let Touched { before, evicted } =
                    self.caches.touch(visit.sm.into(), visit.line, visit.sectors, is_kept);
                traffic.l1_hits += count(visit.sectors & before.valid());
                visit.evicted = evicted;
                visit.sectors &= match visit.route {
                    Route::Load => !before.valid(),
                    Route::LocalStore => 0,
                    _ => u8::MAX,
                };
            }
            visits[onward] = visit;
            onward += usize::from(visit.sectors | visit.evicted.dirty() != 0);
        }
        onward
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
        self.partitions.caches.invalidate(lines);
    }

    #[inline(always)]
    pub fn serve(&mut self, visits: &[Visit], trips: &mut [Trip]) {
        for (index, &visit) in visits.iter().enumerate() {
            if let Some(&later) = visits.get(index + LOOKAHEAD) {
                self.partitions.expect(later);
            }
            let trip = &mut trips[visit.trip as usize];
            let flow = &mut self.flows[trip.flow as usize];
            if visit.evicted.dirty() != 0 {
                self.partitions.write(local_line(visit.evicted.tag()), visit.evicted.dirty(), false, flow);
            }
            let level = match visit {
                Visit { sectors: 0, .. } => continue,
                _ if visit.reads() => self.partitions.read(visit, flow),
                _ => self.partitions.write(visit.line, visit.sectors, visit.route == Route::Atomic, flow),
            };
            trip.level = trip.level.max(level);
        }
    }
}

#[derive(Debug, Default)]
struct Partitions {
    caches: Caches,
    /// By SM.
    nearest: Vec<usize>,
}

impl Partitions {
    #[inline(always)]
    fn expect(&self, visit: Visit) {
        self.caches.expect(self.home_of(visit.line), visit.line);
        if visit.reads() {
            self.caches.expect(self.nearest[usize::from(visit.sm)], visit.line);
        }
    }

    /// An SM reads through the partition nearest to it, which keeps a copy of what belongs to another.
    #[inline(always)]
    fn read(&mut self, Visit { line, sm, sectors, .. }: Visit, flow: &mut Flow) -> Level {
        let near = self.nearest[usize::from(sm)];
        let home = self.home_of(line);
        let mut held = self.caches.touch(near, line, sectors, false).before.valid();
        let mut level = Level::L2;
        if sectors & !held != 0 && home != near {
            held |= self.caches.touch(home, line, sectors & !held, false).before.valid();
            level = Level::FarL2;
        }
        flow.traffic.l2_read_bytes += count(sectors) * SECTOR;
        level.max(look_up(sectors, held, flow))
    }

    /// L2 takes a store without reading DRAM, and counts it as a hit. An atomic needs the old value.
    #[inline(always)]
    fn write(&mut self, line: u32, sectors: u8, is_atomic: bool, flow: &mut Flow) -> Level {
        let before = self.caches.touch(self.home_of(line), line, sectors, true).before;
        let held = if is_atomic { before.valid() } else { sectors };
        // A dirty sector reaches DRAM sooner or later. Charging it now blames the kernel that wrote it.
        flow.traffic.dram_write_bytes += count(sectors & !before.dirty()) * SECTOR;
        flow.traffic.l2_write_bytes += count(sectors) * SECTOR;
        flow.write_packets += 1;
        look_up(sectors, held, flow)
    }

    /// Each 4 KiB belongs to one partition.
    #[inline(always)]
    fn home_of(&self, line: u32) -> usize {
        spread((line / 32).into(), self.caches.count())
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
        hierarchy.l1.begin_launch(2, 64 << 10);
        hierarchy
    }

    fn access(Hierarchy { l1, l2 }: &mut Hierarchy, visit: Visit, flow: &mut Flow) -> Level {
        let mut trips = [Trip { flow: 0, level: Level::L1 }];
        let mut visits = [visit];
        l1.flows = vec![*flow];
        let onward = l1.serve(&mut visits, &trips);
        l2.flows = l1.flows.clone();
        l2.serve(&visits[..onward], &mut trips);
        *flow = l2.flows[0];
        trips[0].level
    }

    fn sweep(hierarchy: &mut Hierarchy, sm: u16, lines: Range<u64>, route: Route, flow: &mut Flow) {
        lines.for_each(|line| _ = access(hierarchy, Visit::new(line as u32, 0xf, sm, route, 0), flow));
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
    fn local_stores_reach_l2_only_when_they_are_evicted_and_are_found_there() {
        let mut hierarchy = hierarchy("t4");
        let mut flow = Flow::default();
        let first = u64::from(local_line(0));
        sweep(&mut hierarchy, 0, first..first + 300, Route::LocalStore, &mut flow);
        assert_eq!(flow.traffic.l2_write_bytes, 0);
        sweep(&mut hierarchy, 0, 0..1000, Route::Load, &mut flow);
        assert_eq!(flow.traffic.l2_write_bytes, 300 * LINE);
        sweep(&mut hierarchy, 0, first..first + 300, Route::Load, &mut flow);
        assert_eq!(flow.traffic.dram_read_bytes, 1000 * LINE);
    }

    #[test]
    fn sectors_are_valid_separately_and_only_l2_outlives_a_launch() {
        let mut hierarchy = hierarchy("t4");
        let load = |hierarchy: &mut Hierarchy, sm, sectors| {
            access(hierarchy, Visit::new(9, sectors, sm, Route::Load, 0), &mut Flow::default())
        };
        let levels =
            [(0, 0b01), (0, 0b01), (0, 0b11), (1, 0b11)].map(|(sm, sectors)| load(&mut hierarchy, sm, sectors));
        assert_eq!(levels, [Level::Dram, Level::L1, Level::Dram, Level::L2]);
        hierarchy.l1.begin_launch(2, 64 << 10);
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
