//! The L1 of each SM. Stores go through it, so nothing in it is dirty.

use hardware::DeviceModel;
use report::Traffic;

use super::cache::{Caches, OpenCaches};
use super::hierarchy::{CacheVisit, LOOKAHEAD, Onward, count};
use super::{Itinerary, L1Route, MemoryFlow, Trip};
use crate::pipeline::Apart;

/// In sectors.
#[derive(Clone, Copy, Debug, Default)]
struct L1Counts {
    lookups: u64,
    hits: u64,
}

#[derive(Debug, Default)]
pub struct L1 {
    /// By SM.
    caches: Caches,
    /// By flow, in this launch.
    counts: Vec<Apart<L1Counts>>,
    /// How many caches the launch needs emptied, and their bytes. That is left to the thread that first uses them.
    reset: Option<(usize, u32)>,
}

impl L1 {
    pub(super) fn new(device: &DeviceModel) -> L1 {
        L1 { caches: Caches::new(device.sms as usize, u64::from(device.l1_and_shared_kib) << 10), ..L1::default() }
    }

    pub(super) fn begin_launch(&mut self, sms: usize, bytes: u32) {
        self.counts.clear();
        self.reset = Some((sms, bytes));
    }

    pub fn flow(&self, number: usize) -> MemoryFlow {
        let L1Counts { lookups, hits } = self.counts[number].0;
        MemoryFlow {
            traffic: Traffic { l1_lookups: lookups, l1_hits: hits, ..Traffic::default() },
            ..MemoryFlow::default()
        }
    }

    /// Lists the visits that go on to L2.
    pub fn serve(&mut self, itinerary: &mut Itinerary) {
        self.counts.resize(itinerary.flows, Apart::default());
        if let Some((sms, bytes)) = self.reset.take_if(|_| !itinerary.visits.is_empty()) {
            self.caches.reset(sms, bytes.into());
        }
        let most = itinerary.visits.len();
        if itinerary.onward.len() < most {
            let visit = CacheVisit { line: 0, sectors: 0, sm: 0 };
            itinerary.onward.resize(most, Onward { visit, route: L1Route::Load, trip: 0 });
        }
        engine::vectorised(
            #[inline(always)]
            || serve(self.caches.open(), &mut self.counts, itinerary),
        );
    }
}

#[inline(always)]
fn serve(caches: OpenCaches<'_>, counts: &mut [Apart<L1Counts>], itinerary: &mut Itinerary) {
    let mut pass = L1Pass { caches, visits: &itinerary.visits, onward: &mut itinerary.onward, served: 0, kept: 0 };
    for (number, trip) in (0..).zip(&itinerary.trips) {
        let counts = &mut counts[trip.flow as usize].0;
        // The usual case gets a loop of its own.
        match trip.route {
            L1Route::Load => pass.serve(number, Trip { route: L1Route::Load, ..*trip }, counts),
            _ => pass.serve(number, *trip, counts),
        }
    }
    itinerary.onward_count = pass.kept;
}

/// Over the visits of one itinerary.
struct L1Pass<'a> {
    caches: OpenCaches<'a>,
    visits: &'a [CacheVisit],
    served: usize,
    onward: &'a mut [Onward],
    kept: usize,
}

impl L1Pass<'_> {
    #[inline(always)]
    fn serve(&mut self, number: u32, Trip { route, sm, visits, .. }: Trip, counts: &mut L1Counts) {
        let first = self.served;
        self.served += visits as usize;
        for (index, &visit) in (first..).zip(&self.visits[first..self.served]) {
            counts.lookups += count(visit.sectors);
            let mut sectors = visit.sectors;
            if matches!(route, L1Route::Load | L1Route::Store) {
                if let Some(later) = self.visits.get(index + LOOKAHEAD) {
                    self.caches.expect(later.sm.into(), later.line);
                }
                let held = self.caches.touch(sm.into(), visit.line, sectors, false).valid();
                counts.hits += count(sectors & held);
                sectors &= if route == L1Route::Load { !held } else { u8::MAX };
            }
            self.pass_on(Onward { visit: CacheVisit { sectors, sm, ..visit }, route, trip: number });
        }
    }

    /// If it has any sectors. Writing it anyway is quicker than guessing wrongly.
    #[inline(always)]
    fn pass_on(&mut self, onward: Onward) {
        self.onward[self.kept] = onward;
        self.kept += usize::from(onward.visit.sectors != 0);
    }
}
