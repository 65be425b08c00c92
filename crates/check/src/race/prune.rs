//! Keeps a line's list short. The first step loses no race. The others may, and are taken only when they must be.
//! What they take out leaves a *trace*, and an access that a trace leaves in doubt is told of as unchecked. None can
//! cause a false alarm.

use engine::Lanes;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::actors::is_actor;
use super::clock::Time;
use super::footprint::{ByteMask, Owners};
use super::history::{EntryList, HistoryEntry, IN_FLIGHT};
use super::order::{END_OF_TIME, Reachable};
use super::origin::{AccessEffect, AccessOrigin, Origins};

/// A list this short is left alone, so that each of a few lines that race is named.
const SHORT: usize = 4;
/// A list may grow this long whatever the budget: twice the size of its line.
const ALWAYS_AFFORDABLE: usize = 8;
/// From this length on, it pays to look for threads that repeat themselves.
const REPETITIVE: usize = 16;
/// From this length on, a byte keeps only its first few accesses and its last [`DEPTH`].
const LONG: usize = 256;
const DEPTH: usize = 4;
/// A list with more traces than this no longer tells their blocks apart. Few grids that synchronise have as many.
const MOST_TRACES: usize = 2048;

/// One for each [sort](AccessOrigin::sort).
type BySort<T> = SmallVec<[T; 8]>;

pub struct Pruner<'a> {
    pub origins: &'a Origins,
    pub reachable: &'a Reachable,
    /// The block that is running, and the time of its last barrier.
    pub block: u32,
    pub floor: Time,
}

/// What becomes of an entry's bytes. The rest are dropped, since other entries stand for them.
#[derive(Default)]
struct Fate {
    kept: ByteMask,
    lost: ByteMask,
}

impl Pruner<'_> {
    /// Shortens a full list, or lets it grow and takes the bytes off `room`.
    #[cold]
    pub fn make_room(&self, list: &mut EntryList, room: &mut isize) {
        let capacity = list.entries.capacity();
        if capacity >= SHORT {
            self.drop_redundant(list);
        }
        if list.entries.len() - list.traces() > LONG / 2 {
            self.thin_out(list);
        }
        if list.entries.len() <= capacity / 2 {
            return;
        }
        if capacity < ALWAYS_AFFORDABLE || *room > 0 {
            *room -= (capacity * size_of::<HistoryEntry>()) as isize;
            return list.entries.grow(list.entries.capacity().max(capacity * 2));
        }
        self.blur(list);
        if list.entries.len() > capacity - capacity / 4 {
            let mut traces = Vec::new();
            let surplus = list.traces().max(list.entries.len() - capacity / 2);
            list.entries.drain(..surplus).for_each(|entry| self.add_trace(&mut traces, entry));
            leave(list, traces, capacity / 4);
        }
    }

    /// Drops an access if whatever races with it must also race with a later one of its sort. That later one is
    /// - by the same thread, or
    /// - by the same block, after a barrier, or
    /// - by a block that has ended without releasing, which nothing can come after, or
    /// - an atomic that has seen it. One of another block will not do where some atomics are for one block only.
    fn drop_redundant(&self, list: &mut EntryList) {
        let mut covers: BySort<[ByteMask; 3]> = smallvec![[0; 3]; self.origins.sorts()];
        let mut by_threads = FxHashMap::default();
        let is_repetitive = list.entries.len() >= REPETITIVE;
        self.sift(list, |entry, origin| {
            let [unreachable, since_barrier, seen] = &mut covers[usize::from(origin.sort)];
            let is_own = entry.block == self.block && !is_actor(entry.warp);
            let is_in_every_scope = is_own || !self.origins.have_narrow_scopes;
            let mut covered = *unreachable | if is_in_every_scope { *seen } else { 0 };
            if entry.is_trace() {
                return Fate { kept: entry.bytes & !covered, lost: 0 };
            }
            if !self.reachable.contains(entry.block) {
                *unreachable |= entry.bytes;
            } else if entry.warp != HistoryEntry::SOME_WARP && entry.time != IN_FLIGHT {
                // A read that observes vouches for the writes before it, and an earlier read does so to more threads.
                let vouches = origin.observes && !origin.writes();
                if is_own && entry.time >= self.floor {
                    *since_barrier |= entry.bytes;
                } else if is_own && !vouches {
                    covered |= *since_barrier;
                }
                if is_repetitive {
                    let key = (entry.threads(), origin.sort, vouches.then_some(entry.time));
                    let later = by_threads.entry(key).or_insert(0);
                    covered |= std::mem::replace(later, *later | entry.bytes);
                }
            }
            if origin.observes && origin.effect == AccessEffect::Update && is_in_every_scope {
                *seen |= entry.bytes;
            }
            Fate { kept: entry.bytes & !covered, lost: 0 }
        });
    }

    fn thin_out(&self, list: &mut EntryList) {
        let mut layers: BySort<[ByteMask; DEPTH]> = smallvec![[0; DEPTH]; self.origins.sorts()];
        let mut older = list.entries.len() - list.traces();
        self.sift(list, |entry, origin| {
            older = older.saturating_sub(1);
            if older < LONG / 8 || entry.time == IN_FLIGHT {
                return Fate { kept: entry.bytes, lost: 0 };
            }
            let mut surplus: ByteMask = entry.bytes;
            for layer in &mut layers[usize::from(origin.sort)] {
                let deeper = *layer & surplus;
                *layer |= surplus;
                surplus = deeper;
            }
            Fate { kept: entry.bytes & !surplus, lost: surplus }
        });
    }

    /// Gives each entry its fate, newest first. A write is lost with a read that vouched for it.
    fn sift(&self, list: &mut EntryList, mut fate: impl FnMut(&HistoryEntry, &AccessOrigin) -> Fate) {
        let mut unvouched: ByteMask = 0;
        let mut traces = Vec::new();
        for entry in list.entries.iter_mut().rev() {
            let origin = &self.origins[entry.origin];
            let Fate { mut kept, mut lost } = fate(entry, origin);
            if origin.writes() && !entry.is_trace() {
                lost |= kept & unvouched;
                kept &= !unvouched;
            }
            if origin.observes && !entry.is_trace() && self.reachable.contains(entry.block) {
                unvouched |= entry.bytes & !kept;
            }
            if lost != 0 {
                self.add_trace(&mut traces, HistoryEntry { bytes: lost, ..*entry });
            }
            entry.bytes = kept;
        }
        list.drop_empty_entries();
        if !traces.is_empty() {
            leave(list, traces, MOST_TRACES);
        }
    }

    fn add_trace(&self, traces: &mut Vec<HistoryEntry>, lost: HistoryEntry) {
        let mut trace = HistoryEntry { warp: HistoryEntry::TRACE, owners: Owners::all(Lanes::ALL), ..lost };
        if is_actor(lost.warp) || !self.reachable.contains(lost.block) {
            trace = without_block(trace);
        }
        if !traces.last_mut().is_some_and(|last| merge(&trace, last)) {
            traces.push(trace);
        }
    }

    /// Forgets which threads made the older accesses, so that those of one instruction need only one entry. They still
    /// race with other blocks, at the right bytes and lines.
    fn blur(&self, list: &mut EntryList) {
        let older = list.entries.len() * 3 / 4;
        for index in list.traces()..older {
            let (before, [entry, ..]) = list.entries.split_at_mut(index) else { break };
            let origin = &self.origins[entry.origin];
            if entry.time == IN_FLIGHT || is_actor(entry.warp) || origin.observes {
                continue;
            }
            let block = if self.reachable.contains(entry.block) { entry.block } else { HistoryEntry::SOME_BLOCK };
            *entry = HistoryEntry { block, warp: HistoryEntry::SOME_WARP, owners: Owners::all(Lanes::ALL), ..*entry };
            if before.iter_mut().any(|other| merge(entry, other)) {
                entry.bytes = 0;
            }
        }
        list.drop_empty_entries();
    }
}

/// Nothing is known to come after it.
fn without_block(trace: HistoryEntry) -> HistoryEntry {
    HistoryEntry { block: HistoryEntry::SOME_BLOCK, time: END_OF_TIME, ..trace }
}

/// Whether the two were alike, so that `into` now stands for both.
fn merge(entry: &HistoryEntry, into: &mut HistoryEntry) -> bool {
    let are_alike = entry.origin == into.origin && entry.threads() == into.threads();
    if are_alike {
        into.bytes |= entry.bytes;
        into.time = into.time.max(entry.time);
    }
    are_alike
}

/// Adds traces to those at the front of a list. They stay apart by block if that makes no more than `most`.
fn leave(list: &mut EntryList, mut traces: Vec<HistoryEntry>, most: usize) {
    let merge_alike = |traces: &mut Vec<HistoryEntry>| {
        traces.sort_by_key(|trace| (trace.origin, trace.block));
        traces.dedup_by(|trace, before| merge(trace, before));
    };
    traces.extend(list.entries.drain(..list.traces()));
    merge_alike(&mut traces);
    if traces.len() > most {
        traces.iter_mut().for_each(|trace| *trace = without_block(*trace));
        merge_alike(&mut traces);
    }
    list.entries.insert_from_slice(0, &traces);
}
