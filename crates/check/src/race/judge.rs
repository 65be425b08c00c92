//! Sets one request against the history of the lines that it touches.

use engine::{At, Lanes, Operand, Request};
use report::Gap;

use super::Gaps;
use super::clash::{Clashes, Pair, Party, RaceCause, RaceWitness};
use super::footprint::{ByteMask, LINE, LineRun, RequestFootprint};
use super::history::{AccessClass, EntryList, HistoryEntry, IN_FLIGHT, LineHistory};
use super::order::{BlockOrder, Reachable};
use super::origin::{AccessEffect, AccessOrigin, AccessOriginId, AccessStrength, Distance, Origins};
use super::read_only::{LoadPath, Overwriters};
use super::resident::{ResidentRaces, distance, stage};

/// A plain write replaces the entries under it once a list has more than this many.
const CROWDED: usize = 3;

pub struct Judge<'a> {
    pub at: &'a At,
    pub request: &'a Request<'a>,
    pub footprint: RequestFootprint<'a>,
    pub id: AccessOriginId,
    pub origin: AccessOrigin,
    /// Whether two strong accesses of this launch can race at all.
    pub strong_may_conflict: bool,
    /// An atomic is judged once it is done, and this is what it found.
    pub found: &'a [Operand<'a>],
    pub origins: &'a Origins,
    /// Those of the cluster, and the order of the one that makes the request.
    pub blocks: &'a [ResidentRaces],
    pub order: &'a BlockOrder,
    pub reachable: &'a Reachable,
    pub clashes: &'a mut Clashes,
    pub gaps: &'a mut Gaps,
    /// The lanes that have been counted as racing. Each counts once, however many others it races with.
    pub counted: Lanes,
}

/// How the lanes of a request stand to an entry whose bytes they touch. A lane may be in both sets.
#[derive(Default)]
struct LaneRelation {
    /// The lanes that come after some thread of the entry.
    after: Lanes,
    /// The lanes that do not come after all of them.
    unordered: Lanes,
    /// A lane of the entry that the first of those does not come after.
    rival: usize,
    /// Too little is left of the entry to tell.
    is_in_doubt: bool,
}

impl Judge<'_> {
    #[inline]
    pub fn check(&mut self, run: &LineRun, line: &mut LineHistory<'_>) {
        let origin = self.origin;
        if origin.writes()
            && let Some(list) = line.overlapping(AccessClass::Read, run.bytes)
        {
            self.check_list(run, list, AccessClass::Read);
        }
        if let Some(list) = line.overlapping(AccessClass::Write, run.bytes) {
            self.check_list(run, list, AccessClass::Write);
        }
        if (!origin.is_strong() || self.strong_may_conflict)
            && let Some(list) = line.overlapping(AccessClass::Strong, run.bytes)
        {
            self.check_strong_list(run, list);
        }
        if origin.writes() && (!origin.is_strong() || origin.is_wary()) && !run.owners.are_exclusive() {
            self.report_lanes_on_one_address(run);
        }
    }

    /// A strong read vouches for its own words, and not for the rest of a wider access.
    fn check_strong_list(&mut self, run: &LineRun, list: &mut EntryList) {
        if self.request.access.bytes() > 4 && list.entries.iter().any(|entry| self.origins[entry.origin].observes) {
            run.by_word().for_each(|part| self.check_list(&part, list, AccessClass::Strong));
        } else {
            self.check_list(run, list, AccessClass::Strong);
        }
    }

    fn check_list(&mut self, run: &LineRun, list: &mut EntryList, class: AccessClass) {
        // The lanes that come after a strong read of their bytes, and so after the strong writes that it saw.
        let mut vouched = Lanes::NONE;
        for entry in list.entries.iter().rev().filter(|entry| entry.bytes & run.bytes != 0) {
            let earlier = &self.origins[entry.origin];
            let suspects = if earlier.writes() { run.lanes - vouched } else { run.lanes };
            if !suspects.is_empty() && earlier.conflicts(&self.origin, self.distance(entry)) {
                let relation = self.relate(entry, !earlier.writes(), run, suspects);
                if !relation.unordered.is_empty() {
                    let cause = match entry.time {
                        IN_FLIGHT => RaceCause::CopyInFlight,
                        _ => earlier.cause(&self.origin, self.distance(entry)),
                    };
                    self.report(entry, run, relation.unordered, relation.rival, cause);
                } else if relation.is_in_doubt {
                    self.gaps.add(Gap::CrowdedHistory);
                }
                if self.origin.path != LoadPath::Coherent || earlier.overwriters != Overwriters::Ordered {
                    self.check_staleness(entry, run, relation.unordered);
                }
            }
            if earlier.observes && vouched != run.lanes && self.origin.path == LoadPath::Coherent && !entry.is_trace() {
                vouched |= self.relate(entry, true, run, run.lanes - vouched).after;
            }
        }
        // What races with these entries from now on races with this write too, unless a race has just been reported.
        // The first write stays for that case, so that reading one's own value back is not taken to be safe.
        if self.origin.effect == AccessEffect::Write
            && self.origin.strength == AccessStrength::Plain
            && list.entries.len() > CROWDED
        {
            let replaced = list.entries.iter_mut().skip(usize::from(class == AccessClass::Write));
            replaced.for_each(|entry| entry.bytes &= !run.bytes);
            list.drop_empty_entries();
        }
    }

    /// For a write and a load that need not see it, unless some lanes have been reported as `unordered`.
    fn check_staleness(&mut self, entry: &HistoryEntry, run: &LineRun, unordered: Lanes) {
        let spares_own_thread = self.origins[entry.origin].overwriters == Overwriters::OwnThread;
        let is_spared = spares_own_thread && self.distance(entry) == Distance::Warp;
        if !unordered.is_empty()
            || is_spared && entry.owners == run.owners && run.owners.are_exclusive()
            || spares_own_thread && entry.has_lost_its_thread()
        {
            return;
        }
        let rivals = |lane: usize| {
            let own = if is_spared { Lanes::only(lane) } else { Lanes::NONE };
            entry.owners.of(self.common_bytes(entry, run, lane)) - own
        };
        let touching = self.touching(entry.bytes, run, run.lanes);
        let stale: Lanes = touching.into_iter().filter(|&lane| !rivals(lane).is_empty()).collect();
        if !stale.is_empty() {
            self.report(entry, run, stale, rivals(stale.first()).first(), RaceCause::Stale);
        }
    }

    #[inline]
    fn distance(&self, entry: &HistoryEntry) -> Distance {
        distance(self.blocks, self.at, entry)
    }

    #[inline]
    fn relate(&self, entry: &HistoryEntry, is_read: bool, run: &LineRun, lanes: Lanes) -> LaneRelation {
        let moment = entry.moment(is_read);
        let earlier = &self.origins[entry.origin];
        // A thread's own copy in flight is ordered only before its next, which fills in what the first has zeroed.
        let has_program_order = self.distance(entry) == Distance::Warp
            && (entry.time != IN_FLIGHT || self.origin.strength == AccessStrength::Copy);
        let is_past = self.order.is_long_past(moment, self.at.warp)
            || has_program_order && entry.owners == run.owners && run.owners.are_exclusive();
        if is_past {
            let after = if earlier.observes { self.touching(entry.bytes, run, lanes) } else { lanes };
            return LaneRelation { after, ..LaneRelation::default() };
        }
        if entry.is_vague(self.reachable) {
            let mut groups = self.order.known(moment, self.at.warp, self.touching(entry.bytes, run, lanes));
            return LaneRelation {
                is_in_doubt: groups.any(|(_, known)| known != Lanes::ALL),
                ..LaneRelation::default()
            };
        }
        // Of the lanes of an atomic on one address, the last has seen the others.
        let last_stands_for_all =
            earlier.observes && earlier.effect == AccessEffect::Update && !entry.owners.are_exclusive();
        let mut relation = LaneRelation::default();
        for (group, known) in self.order.known(moment, self.at.warp, self.touching(entry.bytes, run, lanes)) {
            if entry.owners.are_among(known) {
                relation.after |= group;
                continue;
            }
            for lane in group {
                let this = Lanes::only(lane);
                let owners = entry.owners.of(self.common_bytes(entry, run, lane));
                let mut rivals = owners - known - if has_program_order { this } else { Lanes::NONE };
                if rivals != owners {
                    relation.after |= this;
                }
                if last_stands_for_all {
                    rivals &= Lanes::only(owners.last());
                }
                if !rivals.is_empty() {
                    relation.unordered |= this;
                    if relation.unordered.first() == lane {
                        relation.rival = rivals.first();
                    }
                }
            }
        }
        relation
    }

    #[inline]
    fn common_bytes(&self, entry: &HistoryEntry, run: &LineRun, lane: usize) -> ByteMask {
        entry.bytes & run.bytes & self.footprint.bytes(lane)
    }

    /// Those of `lanes` that touch any of `bytes`.
    #[inline]
    fn touching(&self, bytes: ByteMask, run: &LineRun, lanes: Lanes) -> Lanes {
        if run.bytes & !bytes == 0 { lanes } else { lanes & run.owners.of(run.bytes & bytes) }
    }

    #[cold]
    fn report(&mut self, entry: &HistoryEntry, run: &LineRun, racing: Lanes, rival: usize, cause: RaceCause) {
        let both_store = [self.origin, self.origins[entry.origin]].iter().all(|origin| origin.overwrites);
        let is_own_request = entry.origin == self.id && self.distance(entry) == Distance::Warp;
        let repeats = |&lane: &usize| match is_own_request.then(|| self.first_lane_at(lane)) {
            Some(first) if first != lane => self.store_alike(first, lane),
            _ if self.origin.effect == AccessEffect::Update => {
                self.found.iter().zip(self.request.values).all(|(found, value)| found.lane(lane) == value.lane(lane))
            }
            _ => self.stores_what_is_there(lane, entry.bytes),
        };
        let is_same_value = both_store && racing.into_iter().all(|lane| repeats(&lane));
        let lane = racing.first();
        let byte = self.common_bytes(entry, run, lane).trailing_zeros();
        let earlier = &self.origins[entry.origin];
        let pair = Pair { earlier: entry.origin, later: self.id, is_same_value, cause };
        let witness = RaceWitness {
            distance: self.distance(entry),
            near_miss: self.order.near_miss(entry.moment(!earlier.writes()), rival, self.at.warp, lane),
            stages: [stage(self.blocks, entry, earlier, rival), None],
            ..self.witness(pair, Party::of(entry, rival), lane, run.line * LINE + u64::from(byte))
        };
        self.count(pair, racing, witness);
    }

    #[cold]
    fn report_lanes_on_one_address(&mut self, run: &LineRun) {
        let first = run.lanes.first();
        let others = run.lanes - Lanes::only(first);
        let differing = others.into_iter().find(|&lane| !self.store_alike(first, lane));
        let cause = self.origin.cause(&self.origin, Distance::Warp);
        let pair = Pair { earlier: self.id, later: self.id, is_same_value: differing.is_none(), cause };
        let earlier = Party::Thread(self.at.thread(first));
        let witness = self.witness(pair, earlier, differing.unwrap_or(others.first()), self.request.addresses[first]);
        self.count(pair, others, witness);
    }

    /// As between two lanes of this warp.
    fn witness(&self, pair: Pair, earlier: Party, lane: usize, address: u64) -> RaceWitness {
        RaceWitness {
            distance: Distance::Warp,
            earlier,
            later: self.at.thread(lane),
            space: self.request.space,
            address,
            has_observed: self.blocks[self.at.rank as usize].has_observed,
            loop_has_turned: self.origins.have_swapped(pair.earlier, pair.later),
            near_miss: None,
            stages: [None; 2],
        }
    }

    fn count(&mut self, pair: Pair, racing: Lanes, witness: RaceWitness) {
        if pair.cause == RaceCause::Volatile && pair.is_same_value {
            return;
        }
        self.clashes.add(pair, (racing - self.counted).len().into(), witness);
        self.counted |= racing;
    }

    /// The lowest lane of the request that has this lane's address.
    fn first_lane_at(&self, lane: usize) -> usize {
        let addresses = self.request.addresses;
        (self.at.lanes & Lanes::matching(|other| addresses[other] == addresses[lane])).first()
    }

    fn store_alike(&self, a: usize, b: usize) -> bool {
        let stored = u64::MAX >> (64 - 8 * u32::from(self.request.access.element_bytes));
        self.request.values.iter().all(|value| (value.lane(a) ^ value.lane(b)) & stored == 0)
    }

    /// Whether the lane's store leaves those of its bytes as they are that are among `bytes`.
    fn stores_what_is_there(&self, lane: usize, bytes: ByteMask) -> bool {
        let width = usize::from(self.request.access.element_bytes);
        let bytes = bytes >> (self.request.addresses[lane] % LINE);
        self.request.values.iter().enumerate().all(|(element, value)| {
            let changed = self.request.current(lane, element).map_or(0, |held| held ^ value.lane(lane));
            (0..width).all(|byte| bytes >> (element * width + byte) & 1 == 0 || changed >> (8 * byte) & 0xff == 0)
        })
    }
}
