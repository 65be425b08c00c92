//! The L2 that all SMs share, which may come in partitions.

use std::ops::Range;

use hardware::Device;
use report::Traffic;

use super::cache::{Caches, OpenCaches};
use super::hierarchy::{LOOKAHEAD, Onward, Visit, count};
use super::{Flow, Itinerary, Level, Route, Trip};
use crate::pipeline::Apart;
use crate::request::{SECTOR, spread};

/// In sectors, but for the packets.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    reads: u64,
    writes: u64,
    /// Those of both that DRAM had to deliver.
    misses: u64,
    padding: i64,
    made_dirty: u64,
    write_packets: u64,
}

impl Counts {
    /// Counts what DRAM must add to a line that `held` some sectors, and says whether that is any.
    #[inline(always)]
    fn fetch(&mut self, wanted: u8, held: u8) -> bool {
        let missing = count(wanted & !held);
        self.misses += missing;
        // Padding is charged for a line's first sector, and refunded when the second proves wanted too.
        self.padding += i64::from((held == 0) & (missing == 1)) - i64::from((count(held) == 1) & (missing != 0));
        missing != 0
    }
}

#[derive(Debug, Default)]
pub struct L2 {
    partitions: Caches,
    /// By SM, a partition.
    nearest: Vec<usize>,
    /// By flow, in this launch.
    counts: Vec<Apart<Counts>>,
}

impl L2 {
    pub(super) fn new(device: &Device) -> L2 {
        let partitions = device.l2_partitions as usize;
        L2 {
            partitions: Caches::new(partitions, device.l2_bytes() / partitions as u64),
            nearest: (0..device.sms as usize).map(|sm| sm % partitions).collect(),
            counts: Vec::new(),
        }
    }

    pub(super) fn begin_launch(&mut self) {
        self.counts.clear();
    }

    pub fn flow(&self, number: usize) -> Flow {
        let Counts { reads, writes, misses, padding, made_dirty, write_packets } = self.counts[number].0;
        let traffic = Traffic {
            l2_lookups: reads + writes,
            l2_hits: reads + writes - misses,
            l2_read_bytes: reads * SECTOR,
            l2_write_bytes: writes * SECTOR,
            dram_read_bytes: misses * SECTOR,
            // A dirty sector reaches DRAM sooner or later. Charging it now blames the kernel that wrote it.
            dram_write_bytes: made_dirty * SECTOR,
            ..Traffic::default()
        };
        Flow { traffic, write_packets, dram_padding_bytes: padding * SECTOR as i64 }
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
        let mut partitions = Partitions { count: self.partitions.count(), caches: self.partitions.open() };
        let nearest = &self.nearest[..];
        let all_counts = &mut self.counts[..];
        let reads = |route| matches!(route, Route::Load | Route::UncachedLoad);
        for (index, &Onward { visit: Visit { line, sectors, sm }, route, trip }) in all.iter().enumerate() {
            if let Some(&Onward { visit: later, route, .. }) = all.get(index + LOOKAHEAD) {
                partitions.caches.expect(partitions.home_of(later.line), later.line);
                if reads(route) {
                    partitions.caches.expect(nearest[usize::from(later.sm)], later.line);
                }
            }
            let trip = &mut trips[trip as usize];
            let counts = &mut all_counts[trip.flow as usize].0;
            trip.level = trip.level.max(match reads(route) {
                true => partitions.read(nearest[usize::from(sm)], line, sectors, counts),
                false => partitions.write(line, sectors, route == Route::Atomic, counts),
            });
        }
    }
}

struct Partitions<'a> {
    caches: OpenCaches<'a>,
    count: usize,
}

impl Partitions<'_> {
    /// An SM reads through the partition `near` it, which keeps a copy of what belongs to another.
    #[inline(always)]
    fn read(&mut self, near: usize, line: u32, sectors: u8, counts: &mut Counts) -> Level {
        counts.reads += count(sectors);
        let mut held = self.caches.touch(near, line, sectors, false).before.valid();
        if sectors & !held == 0 {
            return Level::L2;
        }
        let home = self.home_of(line);
        if home != near {
            held |= self.caches.touch(home, line, sectors & !held, false).before.valid();
        }
        if counts.fetch(sectors, held) { Level::Dram } else { Level::FarL2 }
    }

    /// L2 takes a store without reading DRAM, and counts it as a hit. An atomic needs the old value.
    #[inline(always)]
    fn write(&mut self, line: u32, sectors: u8, is_atomic: bool, counts: &mut Counts) -> Level {
        let before = self.caches.touch(self.home_of(line), line, sectors, true).before;
        counts.writes += count(sectors);
        counts.write_packets += 1;
        counts.made_dirty += count(sectors & !before.dirty());
        if is_atomic && counts.fetch(sectors, before.valid()) { Level::Dram } else { Level::L2 }
    }

    /// Each 4 KiB belongs to one partition.
    #[inline(always)]
    fn home_of(&self, line: u32) -> usize {
        spread((line / 32).into(), self.count)
    }
}
