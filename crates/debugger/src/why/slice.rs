//! Walks a thread's log backwards, and keeps what has gone into some values: a dynamic slice.
//!
//! Only values are followed. What has formed an address, or decided a branch, is not.

use std::ops::Range;

use engine::AccessKind;
use ir::probes::{Probe, ProbeKind, ProbedWork, Probes, RegisterId};
use rustc_hash::FxHashSet;

use super::log::{LogEntry, LoggedAccess};

/// What a value may still have to be found for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SliceCell {
    /// In the call that began at this tick.
    Register(u64, RegisterId),
    /// A byte, by its generic address.
    Local(u64),
    /// An argument or a result on its way, by its position and how many there are.
    Passed(usize, usize),
}

/// Each list has the latest first.
#[derive(Default)]
pub struct BackwardSlice<'a> {
    wanted: FxHashSet<SliceCell>,
    /// The instructions that have gone into the values.
    pub entries: Vec<&'a LogEntry>,
    /// Those from shared and global memory.
    pub loads: Vec<(&'a LogEntry, LoggedAccess)>,
    pub shuffles: Vec<&'a LogEntry>,
}

impl<'a> BackwardSlice<'a> {
    pub fn wanting(cells: impl IntoIterator<Item = SliceCell>) -> Self {
        BackwardSlice { wanted: cells.into_iter().collect(), ..BackwardSlice::default() }
    }

    /// Starts from what an instruction has stored at these addresses, or else from all its inputs.
    pub fn of_inputs(probes: &Probes, entry: &'a LogEntry, stored: Option<Range<u64>>) -> Self {
        let mut slice = BackwardSlice::default();
        slice.want_inputs(&probes.points[entry.probe], entry, &[], stored);
        slice
    }

    /// The cells for which the log has no value.
    pub fn unwritten(&self) -> impl Iterator<Item = SliceCell> + '_ {
        self.wanted.iter().copied()
    }

    /// `entries` go from the latest to the earliest.
    pub fn follow(&mut self, probes: &Probes, entries: impl Iterator<Item = &'a LogEntry>) {
        for entry in entries {
            if self.wanted.is_empty() {
                return;
            }
            let probe = &probes.points[entry.probe];
            let is_wanted =
                |&position: &usize| self.wanted.remove(&SliceCell::Register(entry.call, probe.writes[position]));
            let results: Vec<usize> = (0..probe.writes.len()).filter(is_wanted).collect();
            let stores = entry.accesses.iter().filter(|access| access.is_local() && access.kind != AccessKind::Load);
            let bytes: Vec<u64> = stores
                .flat_map(LoggedAccess::addresses)
                .filter(|&it| self.wanted.remove(&SliceCell::Local(it)))
                .collect();
            let stored = bytes.first().zip(bytes.last()).map(|(first, last)| *first..last + 1);
            match probe.kind {
                ProbeKind::Enter | ProbeKind::Returned => self.receive(probes, probe, &results, stored.is_some()),
                ProbeKind::Call | ProbeKind::Leave => self.pass(probe, entry),
                _ if results.is_empty() && stored.is_none() => {}
                _ => {
                    self.entries.push(entry);
                    match entry.shuffle {
                        Some(_) if results.contains(&0) => self.shuffles.push(entry),
                        _ => self.want_inputs(probe, entry, &results, stored),
                    }
                }
            }
        }
    }

    fn receive(&mut self, probes: &Probes, probe: &Probe, results: &[usize], is_in_memory: bool) {
        let is_passed = |register: &&RegisterId| probes.registers[**register].role != ir::probes::ProbeRole::Address;
        let count = probe.writes.iter().filter(is_passed).count();
        self.wanted.extend(results.iter().filter(|&&it| it < count).map(|&it| SliceCell::Passed(it, count)));
        if is_in_memory {
            self.wanted.insert(SliceCell::Passed(0, usize::MAX));
        }
    }

    fn pass(&mut self, probe: &Probe, entry: &'a LogEntry) {
        let passed: Vec<SliceCell> = self.wanted.extract_if(|cell| matches!(cell, SliceCell::Passed(..))).collect();
        for cell in passed {
            match cell {
                SliceCell::Passed(position, count) if count == probe.reads.len() => {
                    self.wanted.insert(SliceCell::Register(entry.call, probe.reads[position]));
                }
                _ => self.want_inputs(probe, entry, &[], None),
            }
        }
    }

    /// `results` has the positions of the registers that are wanted of it. A vector's elements are told apart.
    fn want_inputs(&mut self, probe: &Probe, entry: &'a LogEntry, results: &[usize], stored: Option<Range<u64>>) {
        let mut reads = &probe.reads[..];
        if let ([store], Some(wanted)) = (&entry.accesses[..], &stored)
            && store.kind == AccessKind::Store
            && let Some(bytes) =
                store.found.len().checked_div(reads.len()).filter(|&it| it * reads.len() == store.found.len())
        {
            let offset = |address: u64| (address.saturating_sub(store.address) as usize).min(store.found.len());
            reads = &reads[offset(wanted.start) / bytes..offset(wanted.end).div_ceil(bytes)];
        }
        self.wanted.extend(reads.iter().map(|&register| SliceCell::Register(entry.call, register)));
        let parts = probe.writes.len();
        let is_vector = parts > 1 && entry.accesses.len() == 1 && probe.kind != ProbeKind::Done(ProbedWork::Matrix);
        for load in entry.accesses.iter().filter(|access| access.kind != AccessKind::Store) {
            if is_vector && !results.is_empty() && load.found.len() % parts == 0 {
                results.iter().for_each(|&position| self.want_load(entry, load.part(position, parts)));
            } else {
                self.want_load(entry, load.clone());
            }
        }
    }

    fn want_load(&mut self, entry: &'a LogEntry, load: LoggedAccess) {
        if load.is_local() {
            self.wanted.extend(load.addresses().map(SliceCell::Local));
        } else {
            self.loads.push((entry, load));
        }
    }
}
