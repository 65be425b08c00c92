//! All that the detector holds for one resident block, and how strong accesses carry order from thread to thread.

use engine::{At, Lanes, Request};
use ir::Space;

use super::copies::{Copies, Copy};
use super::history::{Class, Entry, History, IN_FLIGHT};
use super::knowledge::{Releases, Visibility};
use super::order::{BlockOrder, Reachable};
use super::origin::{Effect, Origin, Origins, Strength};
use super::prune::Pruner;

/// A grid that synchronises has a thousand resident blocks, all alike, so only the first few get plenty of memory.
pub const FAVOURED_SEATS: usize = 4;

/// What the history of shared memory may take, beyond a few entries for each line.
fn shared_budget(seat: usize) -> isize {
    if seat < FAVOURED_SEATS { 4 << 20 } else { 16 << 10 }
}

pub struct Resident {
    pub order: BlockOrder,
    pub shared: History,
    pub copies: Copies,
    /// What its threads have released for each other.
    releases: Releases,
    /// Whether it has released anything for other blocks.
    pub has_released: bool,
    pub has_observed: bool,
    /// Its threads have left a divergent barrier, and whatever races now is a consequence.
    pub is_derailed: bool,
}

impl Resident {
    pub fn new(seat: usize) -> Resident {
        let (order, copies, releases) = Default::default();
        let shared = History::new(shared_budget(seat));
        Resident { order, shared, copies, releases, has_released: false, has_observed: false, is_derailed: false }
    }

    pub fn restart(&mut self, block: u32, threads: u32) {
        self.order.restart(block, threads);
        self.shared.reset();
        (self.copies, self.releases) = Default::default();
        (self.has_released, self.has_observed, self.is_derailed) = (false, false, false);
    }

    /// After a barrier of the whole block, nothing can race with what it did in shared memory.
    pub fn synchronise(&mut self) {
        self.order.synchronise_block();
        if self.copies.are_complete() { self.shared.clear() } else { self.shared.clear_completed() }
    }

    /// From now on the copy is an ordinary write, made at this moment.
    pub fn complete(&mut self, warp: u32, copy: &Copy, origins: &Origins, reachable: &Reachable) {
        let (block, time, origin) = (self.order.number, self.order.stamp(warp), copy.origin);
        let pruner = Pruner { origins, reachable, block, floor: self.order.floor };
        for run in copy.footprint().runs(copy.lanes) {
            let mut line = self.shared.line(run.line);
            if let Some(list) = line.overlapping(Class::Write, run.bytes) {
                let in_flight =
                    list.entries.iter_mut().filter(|entry| entry.time == IN_FLIGHT && entry.origin == origin);
                in_flight.for_each(|entry| entry.bytes &= !run.bytes);
                list.drop_empty_entries();
            }
            line.record(Entry { bytes: run.bytes, block, time, origin, warp: warp as u8, owners: run.owners }, &pruner);
        }
    }

    /// Lets the lanes of a strong request release what they have fenced and acquire what others have, lowest first.
    /// `grid` is what has been released for the whole device.
    pub fn communicate(&mut self, at: &At, request: &Request<'_>, origin: &Origin, grid: &mut Releases) {
        let releasing = if origin.writes() { self.order.informed(at.warp, at.lanes) } else { Lanes::NONE };
        self.has_observed |= origin.observes;
        if releasing.is_empty() && self.releases.is_empty() && grid.is_empty() {
            return;
        }
        let reaches_grid = request.space != Space::Shared && origin.strength != Strength::Block;
        let words = |lane: usize| {
            let first = request.addresses[lane] / 4 + (u64::from(request.space == Space::Shared) << 63);
            first..first + u64::from(request.access.bytes().div_ceil(4))
        };
        if origin.effect == Effect::Write && request.access.bytes() >= 4 {
            for word in at.lanes.into_iter().flat_map(words) {
                self.releases.overwrite(word);
                reaches_grid.then(|| grid.overwrite(word));
            }
        }
        let mut rest = if origin.observes { at.lanes } else { releasing };
        while !rest.is_empty() {
            // Lanes on one word can go together, unless one may acquire what another releases.
            let (first, takes_turns) = (rest.first(), origin.observes && !releasing.is_empty());
            let is_alike = |lane: usize| request.addresses[lane] == request.addresses[first];
            let lanes = if takes_turns { Lanes::only(first) } else { rest & Lanes::matching(is_alike) };
            rest -= lanes;
            if !(lanes & releasing).is_empty() {
                let told = self.order.told(at.warp, lanes);
                words(first).for_each(|word| self.releases.add(word, &told.only(Visibility::Block)));
                let for_grid = told.only(Visibility::Device);
                if reaches_grid && !for_grid.is_empty() {
                    self.has_released = true;
                    words(first).for_each(|word| grid.add(word, &for_grid));
                }
            }
            for word in words(first).filter(|_| origin.observes) {
                let near = self.releases.get(word);
                self.order.learn(at.warp, lanes, &if reaches_grid { near.join(&grid.get(word)) } else { near });
            }
        }
    }
}
