//! The L2 that all SMs share, which may come in partitions.

use std::ops::Range;

use hardware::DeviceModel;
use report::Traffic;

use super::cache::{Caches, OpenCaches};
use super::hierarchy::{CacheVisit, LOOKAHEAD, Onward, count};
use super::{Itinerary, L1Route, Level, MemoryFlow, Trip};
use crate::pipeline::Apart;
use crate::request::{SECTOR, spread};

/// In sectors, but for those that [`MemoryFlow`] has otherwise.
#[derive(Clone, Copy, Debug, Default)]
struct L2Counts {
    reads: u64,
    writes: u64,
    /// Those of both that DRAM had to deliver, and all that it did deliver.
    misses: u64,
    fetched: u64,
    made_dirty: u64,
    new: u64,
    read_packets: u64,
    write_packets: u64,
    dram_accesses: u64,
    dram_jumps: u64,
    last_line: u32,
}

/// For each set of sectors, those that DRAM delivers if asked for them.
#[derive(Clone, Copy, Debug, Default)]
struct Deliveries([u8; 16]);

impl Deliveries {
    fn of(device: &DeviceModel) -> Deliveries {
        let together = (device.timing.dram_fetch_bytes as u64 / SECTOR).clamp(1, 4).next_power_of_two() as usize;
        let groups = (0..4).step_by(together).map(|first| ((1u8 << together) - 1) << first);
        Deliveries(std::array::from_fn(|sectors| groups.clone().filter(|group| group & sectors as u8 != 0).sum()))
    }

    #[inline(always)]
    fn around(&self, sectors: u8) -> u8 {
        self.0[usize::from(sectors % 16)]
    }
}

impl L2Counts {
    /// Counts what DRAM must add to a line that `held` some sectors, and says whether that is any.
    #[inline(always)]
    fn fetch(&mut self, line: u32, wanted: u8, held: u8, deliveries: &Deliveries) -> bool {
        let missing = wanted & !held;
        self.misses += count(missing);
        self.fetched += count(deliveries.around(missing) & !held);
        self.access_dram(line, missing != 0);
        missing != 0
    }

    /// Whether it `does` is too hard to predict for a branch.
    #[inline(always)]
    fn access_dram(&mut self, line: u32, does: bool) {
        self.dram_accesses += u64::from(does);
        self.dram_jumps += u64::from(does & (line.abs_diff(self.last_line) > 1));
        self.last_line = line;
    }
}

#[derive(Debug, Default)]
pub struct L2 {
    partitions: Caches,
    /// By SM, a partition.
    nearest: Vec<usize>,
    deliveries: Deliveries,
    /// By flow, in this launch.
    counts: Vec<Apart<L2Counts>>,
}

impl L2 {
    pub(super) fn new(device: &DeviceModel) -> L2 {
        let partitions = device.l2_partitions as usize;
        L2 {
            partitions: Caches::new(partitions, device.l2_bytes() / partitions as u64),
            nearest: (0..device.sms as usize).map(|sm| spread(sm as u64, partitions)).collect(),
            deliveries: Deliveries::of(device),
            counts: Vec::new(),
        }
    }

    pub(super) fn begin_launch(&mut self) {
        self.counts.clear();
    }

    pub fn flow(&self, number: usize) -> MemoryFlow {
        let L2Counts { reads, writes, misses, fetched, made_dirty, new, .. } = self.counts[number].0;
        let L2Counts { read_packets, write_packets, dram_accesses, dram_jumps, .. } = self.counts[number].0;
        let traffic = Traffic {
            l2_lookups: reads + writes,
            l2_hits: reads + writes - misses,
            l2_read_bytes: reads * SECTOR,
            l2_write_bytes: writes * SECTOR,
            dram_read_bytes: fetched * SECTOR,
            // A dirty sector reaches DRAM sooner or later. Charging it now blames the kernel that wrote it.
            dram_write_bytes: made_dirty * SECTOR,
            ..Traffic::default()
        };
        MemoryFlow { traffic, read_packets, write_packets, new_sectors: new, dram_accesses, dram_jumps }
    }

    /// Drops lines that something other than a kernel has replaced.
    pub fn invalidate(&mut self, lines: Range<u64>) {
        self.partitions.invalidate(lines);
    }

    /// Takes what L1 has left of an itinerary, and tells each trip how far it had to go.
    pub fn serve(&mut self, itinerary: &mut Itinerary) {
        self.counts.resize(itinerary.flows, Apart::default());
        let mut rest = &itinerary.onward[..itinerary.onward_count];
        for (trip, replaced) in itinerary.replaced.iter().cloned().chain([(u32::MAX, 0..0)]) {
            let (before, after) = rest.split_at(rest.partition_point(|onward| onward.trip < trip));
            engine::vectorised(
                #[inline(always)]
                || self.serve_each(before, &mut itinerary.trips),
            );
            self.invalidate(replaced);
            rest = after;
        }
    }

    #[inline(always)]
    fn serve_each(&mut self, all: &[Onward], trips: &mut [Trip]) {
        let mut partitions =
            Partitions { count: self.partitions.count(), caches: self.partitions.open(), deliveries: &self.deliveries };
        let nearest = &self.nearest[..];
        let all_counts = &mut self.counts[..];
        for (index, &Onward { visit: CacheVisit { line, sectors, sm }, route, trip }) in all.iter().enumerate() {
            if let Some(&Onward { visit: later, .. }) = all.get(index + LOOKAHEAD) {
                partitions.caches.expect(partitions.home_of(later.line), later.line);
                partitions.caches.expect(nearest[usize::from(later.sm)], later.line);
            }
            let trip = &mut trips[trip as usize];
            let counts = &mut all_counts[trip.flow as usize].0;
            let near = nearest[usize::from(sm)];
            trip.level = trip.level.max(match route {
                L1Route::Load | L1Route::UncachedLoad => partitions.read(near, line, sectors, counts),
                L1Route::Store | L1Route::BulkStore => partitions.store(near, line, sectors, counts),
                L1Route::Atomic => partitions.update(near, line, sectors, counts),
            });
        }
    }
}

struct Partitions<'a> {
    caches: OpenCaches<'a>,
    count: usize,
    deliveries: &'a Deliveries,
}

impl Partitions<'_> {
    /// An SM reads through the partition `near` it, which keeps a copy of what belongs to another.
    #[inline(always)]
    fn read(&mut self, near: usize, line: u32, sectors: u8, counts: &mut L2Counts) -> Level {
        counts.reads += count(sectors);
        counts.read_packets += 1;
        let mut held = self.caches.touch(near, line, self.deliveries.around(sectors), false).valid();
        if sectors & !held == 0 {
            return Level::L2;
        }
        let home = self.home_of(line);
        if home != near {
            held |= self.caches.touch(home, line, self.deliveries.around(sectors & !held), false).valid();
        }
        if counts.fetch(line, sectors, held, self.deliveries) { Level::Dram } else { Level::FarL2 }
    }

    /// L2 takes a store without reading DRAM, and counts it as a hit.
    #[inline(always)]
    fn store(&mut self, near: usize, line: u32, sectors: u8, counts: &mut L2Counts) -> Level {
        counts.new += count(sectors & !self.write(near, line, sectors, counts));
        Level::L2
    }

    /// An atomic is carried out where its line belongs, and needs the old value.
    #[inline(always)]
    fn update(&mut self, near: usize, line: u32, sectors: u8, counts: &mut L2Counts) -> Level {
        let last_line = counts.last_line;
        let held = self.write(near, line, sectors, counts);
        counts.last_line = last_line;
        match counts.fetch(line, sectors, held, self.deliveries) {
            true => Level::Dram,
            false if self.home_of(line) == near => Level::L2,
            false => Level::FarL2,
        }
    }

    /// Leaves a copy on its way, as a read does. Gives the sectors that the line held.
    #[inline(always)]
    fn write(&mut self, near: usize, line: u32, sectors: u8, counts: &mut L2Counts) -> u8 {
        let home = self.home_of(line);
        if home != near {
            self.caches.touch(near, line, sectors, false);
        }
        let before = self.caches.touch(home, line, sectors, true);
        counts.writes += count(sectors);
        counts.write_packets += 1;
        counts.made_dirty += count(sectors & !before.dirty());
        // All its dirty sectors leave together.
        counts.access_dram(line, before.dirty() == 0);
        before.valid()
    }

    /// Each 4 KiB belongs to one partition.
    #[inline(always)]
    fn home_of(&self, line: u32) -> usize {
        spread((line / 32).into(), self.count)
    }
}
