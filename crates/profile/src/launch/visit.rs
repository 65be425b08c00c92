//! Takes the lines of a request to where they live: through the caches, across the bus, or by a page fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gpu::sync::lock;

use super::Tally;
use crate::memory::{
    Itinerary, L1Route, Level, PagePlace, PageTouch, ProfiledObject, ProfiledObjects, Residence, Trip, local_line,
};
use crate::request::{Cost, LINE, LineSectors, Outline, SECTOR};

#[derive(Clone, Copy, Debug, Default)]
pub struct Migrations {
    pub bytes: u64,
    pub faults: u64,
}

/// The addresses of a tally's object if that is on this device, in which most of its requests stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObjectWindow {
    start: u64,
    end: u64,
    /// From a line's own number to the one that the caches know it by.
    shift: u64,
}

/// The lines of the warp's local memory start at `first`.
#[inline(always)]
pub fn visit_local(trip: Trip, first: u32, request: &Outline, cost: &Cost, itinerary: &mut Itinerary) -> u32 {
    let pieces = cost.lines(request.base_line().wrapping_add(first.into()));
    itinerary.add(trip, pieces.map(|piece| (local_line(piece.line as u32), piece.sectors)))
}

pub struct MemorySystem {
    objects: Arc<dyn ProfiledObjects>,
    here: u32,
    /// Those lines of one request that go through the caches.
    cached: Vec<(u32, u8)>,
    /// By where the pages came from.
    pub migrations: BTreeMap<PagePlace, Migrations>,
    /// Bytes read from and written to another device's memory.
    pub peer_bytes: u64,
    /// The managed objects, by their start, of which some pages have changed hands.
    pub moved_objects: BTreeSet<u64>,
}

impl MemorySystem {
    pub fn new(ordinal: u32, objects: Arc<dyn ProfiledObjects>) -> Self {
        MemorySystem {
            objects,
            here: ordinal,
            cached: Vec::new(),
            migrations: BTreeMap::new(),
            peer_bytes: 0,
            moved_objects: BTreeSet::new(),
        }
    }

    #[inline(always)]
    fn is_here(&self, object: &ProfiledObject) -> bool {
        matches!(object.home, Residence::Device(ordinal) if ordinal == self.here)
    }

    /// Like the others here, it gives the trip's number.
    #[inline(always)]
    pub fn visit_global(
        &mut self,
        trip: Trip,
        request: &Outline,
        cost: &Cost,
        tally: &mut Tally,
        itinerary: &mut Itinerary,
    ) -> u32 {
        let ObjectWindow { start, end, shift } = tally.window;
        if start <= request.first - cost.below && request.first + cost.above < end {
            let pieces = cost.lines(request.base_line().wrapping_add(shift));
            itinerary.add(trip, pieces.map(|piece| (piece.line as u32, piece.sectors)))
        } else {
            self.visit_each(trip, Some(*request), cost, tally, itinerary)
        }
    }

    /// Without a `request`, the cost's lines count from 0.
    #[inline(never)]
    pub fn visit_each(
        &mut self,
        mut trip: Trip,
        request: Option<Outline>,
        cost: &Cost,
        tally: &mut Tally,
        itinerary: &mut Itinerary,
    ) -> u32 {
        let mut object = tally.object.take();
        self.cached.clear();
        for piece in cost.lines(request.map_or(0, |request| request.base_line())) {
            if !object.as_ref().is_some_and(|object| object.lines.contains(&piece.line)) {
                object = self.objects.object_at(piece.line.wrapping_mul(LINE));
            }
            // Without one it is a wild pointer, on which the launch is about to end.
            let Some(object) = &object else { continue };
            if self.is_here(object) || self.fetch(object, piece, trip.route, request, tally, itinerary) {
                self.cached.push((object.physical(piece.line) as u32, piece.sectors));
            } else {
                trip.level = Level::Host;
            }
        }
        tally.window =
            object.as_ref().filter(|object| self.is_here(object)).map_or_else(ObjectWindow::default, |object| {
                ObjectWindow { start: object.start(), end: object.lines.end * LINE, shift: object.physical(0) }
            });
        tally.object = object;
        itinerary.add(trip, self.cached.iter().copied())
    }

    /// True if the line is on this device now. Otherwise the access has crossed the bus.
    fn fetch(
        &mut self,
        object: &ProfiledObject,
        piece: LineSectors,
        route: L1Route,
        request: Option<Outline>,
        tally: &mut Tally,
        itinerary: &mut Itinerary,
    ) -> bool {
        let reads = !matches!(route, L1Route::Store | L1Route::BulkStore);
        let writes = !reads || route == L1Route::Atomic;
        let bytes = u64::from(piece.sectors.count_ones()) * SECTOR;
        match &object.home {
            Residence::Managed(pages) => {
                let offset = (piece.line - object.lines.start) * LINE;
                let mut pages = lock(pages);
                let touch = pages.touch(offset, PagePlace::Device(self.here), writes);
                if pages.has_changes() {
                    self.moved_objects.insert(object.start());
                }
                match touch {
                    PageTouch::Present => return true,
                    PageTouch::Remote => {}
                    PageTouch::Fault { moved, trips } => {
                        let migrations = self.migrations.entry(moved.from).or_default();
                        migrations.bytes += moved.bytes;
                        migrations.faults += 1;
                        tally.flow.traffic.migrated_bytes += moved.bytes;
                        tally.faults += 1;
                        tally.trips = tally.trips.max(trips);
                        itinerary.replace(object.physical_lines(moved.offsets));
                        return true;
                    }
                }
            }
            Residence::Host(count) => {
                if let Some(request) = request.filter(|_| route == L1Route::Load) {
                    let mut count = lock(count);
                    request.spelt_out(|request| {
                        let in_line = request.active_addresses().filter(|address| address / LINE == piece.line);
                        in_line.for_each(|address| count.add(address, request.bytes));
                    });
                }
            }
            Residence::Device(_) => {
                self.peer_bytes += bytes;
                return false;
            }
        }
        tally.flow.traffic.host_read_bytes += if reads { bytes } else { 0 };
        tally.flow.traffic.host_write_bytes += if writes { bytes } else { 0 };
        false
    }
}
