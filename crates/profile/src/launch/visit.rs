//! Takes the lines of a request to where they live: through the caches, across the bus, or by a page fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gpu::sync::lock;

use super::Tally;
use super::batch::Work;
use crate::memory::{Home, Level, Object, Objects, Place, Route, Touch, Trip, Visit, local_line};
use crate::request::{Cost, LINE, Outline, Piece, SECTOR};

#[derive(Clone, Copy, Debug, Default)]
pub struct Migrations {
    pub bytes: u64,
    pub faults: u64,
}

/// A request on its trip.
#[derive(Clone, Copy)]
pub struct Traveller {
    pub trip: u32,
    sm: u16,
    route: Route,
}

impl Traveller {
    #[inline(always)]
    pub fn new(tally: usize, sm: u16, route: Route, work: &mut Work) -> Traveller {
        work.trips.push(Trip { flow: tally as u32, level: Level::L1 });
        Traveller { trip: work.trips.len() as u32 - 1, sm, route }
    }

    /// The lines of the warp's local memory start at `first`.
    #[inline(always)]
    pub fn visit_local(self, first: u32, request: &Outline, cost: &Cost, work: &mut Work) {
        let pieces = cost.lines(request.base_line().wrapping_add(first.into()));
        self.visit(pieces, local_line, work);
    }

    /// `number` gives the one that the caches know a line by.
    #[inline(always)]
    fn visit(self, pieces: impl Iterator<Item = Piece>, number: impl Fn(u32) -> u32, work: &mut Work) {
        for piece in pieces {
            work.visits.push(Visit::new(number(piece.line as u32), piece.sectors, self.sm, self.route, self.trip));
        }
    }
}

pub struct MemorySystem {
    objects: Arc<dyn Objects>,
    here: u32,
    /// By where the pages came from.
    pub migrations: BTreeMap<Place, Migrations>,
    /// Bytes read from and written to another device's memory.
    pub peer_bytes: u64,
    /// The managed objects, by their start, of which some pages have changed hands.
    pub moved_objects: BTreeSet<u64>,
}

impl MemorySystem {
    pub fn new(ordinal: u32, objects: Arc<dyn Objects>) -> Self {
        MemorySystem {
            objects,
            here: ordinal,
            migrations: BTreeMap::new(),
            peer_bytes: 0,
            moved_objects: BTreeSet::new(),
        }
    }

    #[inline(always)]
    fn is_here(&self, object: &Object) -> bool {
        matches!(object.home, Home::Device(ordinal) if ordinal == self.here)
    }

    /// Most requests stay within the allocation that their instruction touched last.
    #[inline(always)]
    pub fn visit_global(&mut self, who: Traveller, request: &Outline, cost: &Cost, tally: &mut Tally, work: &mut Work) {
        let lowest = (request.first - cost.below) / LINE;
        let highest = (request.first + cost.above) / LINE;
        match &tally.object {
            Some(object) if object.lines.start <= lowest && highest < object.lines.end && self.is_here(object) => {
                who.visit(cost.lines(object.physical(request.base_line())), |line| line, work)
            }
            _ => self.visit_each(who, Some(*request), cost, tally, work),
        }
    }

    /// Without a `request`, the cost's lines count from 0.
    #[inline(never)]
    pub fn visit_each(
        &mut self,
        who: Traveller,
        request: Option<Outline>,
        cost: &Cost,
        tally: &mut Tally,
        work: &mut Work,
    ) {
        let mut object = tally.object.take();
        for piece in cost.lines(request.map_or(0, |request| request.base_line())) {
            if !object.as_ref().is_some_and(|object| object.lines.contains(&piece.line)) {
                object = self.objects.object_at(piece.line.wrapping_mul(LINE));
            }
            // Without one it is a wild pointer, on which the launch is about to end.
            let Some(object) = &object else { continue };
            if self.is_here(object) || self.fetch(object, piece, who.route, request, tally, work) {
                work.visits.push(Visit::new(
                    object.physical(piece.line) as u32,
                    piece.sectors,
                    who.sm,
                    who.route,
                    who.trip,
                ));
            } else {
                work.trips[who.trip as usize].level = Level::Host;
            }
        }
        tally.object = object;
    }

    /// True if the line is on this device now. Otherwise the access has crossed the bus.
    fn fetch(
        &mut self,
        object: &Object,
        piece: Piece,
        route: Route,
        request: Option<Outline>,
        tally: &mut Tally,
        work: &mut Work,
    ) -> bool {
        let reads = !matches!(route, Route::Store | Route::BulkStore);
        let writes = !reads || route == Route::Atomic;
        let bytes = u64::from(piece.sectors.count_ones()) * SECTOR;
        match &object.home {
            Home::Managed(pages) => {
                let offset = (piece.line - object.lines.start) * LINE;
                let mut pages = lock(pages);
                let touch = pages.touch(offset, Place::Device(self.here), writes);
                if pages.has_changes() {
                    self.moved_objects.insert(object.start());
                }
                match touch {
                    Touch::Present => return true,
                    Touch::Remote => {}
                    Touch::Fault { moved, trips } => {
                        let migrations = self.migrations.entry(moved.from).or_default();
                        migrations.bytes += moved.bytes;
                        migrations.faults += 1;
                        tally.flow.traffic.migrated_bytes += moved.bytes;
                        tally.faults += 1;
                        tally.trips = tally.trips.max(trips);
                        work.replaced.push((work.visits.len(), object.physical_lines(moved.offsets)));
                        return true;
                    }
                }
            }
            Home::Host(count) => {
                if let Some(request) = request.filter(|_| route == Route::Load) {
                    let mut count = lock(count);
                    request.spelt_out(|request| {
                        let in_line = request.active_addresses().filter(|address| address / LINE == piece.line);
                        in_line.for_each(|address| count.add(address, request.bytes));
                    });
                }
            }
            Home::Device(_) => {
                self.peer_bytes += bytes;
                return false;
            }
        }
        tally.flow.traffic.host_read_bytes += if reads { bytes } else { 0 };
        tally.flow.traffic.host_write_bytes += if writes { bytes } else { 0 };
        false
    }
}
