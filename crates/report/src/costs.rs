//! Launches, transfers and hints, folded as they arrive so that a report stays small however long the run.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::{AccessPart, Kind, Launch, LibraryCall, Location, Timeline, Transfer};

/// Advice on speed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    pub kind: Kind,
    /// The pattern that was seen, a colon, and what to change.
    pub message: String,
    pub locations: Vec<Location>,
    /// Empty for a hint on host code.
    #[serde(default)]
    pub kernel: String,
    /// The launches or calls that it applies to.
    #[serde(default)]
    pub count: u64,
    /// The modelled time that the change would save, over all of them.
    #[serde(default)]
    pub gain_seconds: f64,
}

type HintSubject = (Kind, String, Option<(String, u32)>);

/// What the profiler learnt over some stretch of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    launches: Vec<Launch>,
    pub(crate) library_calls: Vec<LibraryCall>,
    transfers: Vec<Transfer>,
    hints: Vec<Hint>,
    pub timeline: Timeline,
    /// Positions in `launches` by likeness, and how many each kernel has with the last of them.
    #[serde(skip)]
    alike: HashMap<u64, usize>,
    #[serde(skip)]
    of_kernel: HashMap<String, (usize, usize)>,
    /// Positions in `hints` by kind, kernel and first line.
    #[serde(skip)]
    hinted: HashMap<HintSubject, usize>,
}

impl Costs {
    /// Further launches of a kernel are folded into its last entry, alike or not.
    pub const MAX_ENTRIES_PER_KERNEL: usize = 64;
    /// Past this many entries in all, only a kernel that has none gets another.
    pub const MAX_ENTRIES: usize = 1024;

    pub fn is_empty(&self) -> bool {
        self.launches.is_empty()
            && self.library_calls.is_empty()
            && self.transfers.is_empty()
            && self.hints.is_empty()
            && self.timeline.is_empty()
    }

    pub fn add_launch(&mut self, launch: Launch) {
        let likeness = likeness(&launch);
        if let Some(&index) = self.alike.get(&likeness) {
            return fold(&mut self.launches[index], launch);
        }
        let (entries, last) = self.of_kernel.entry(launch.symbol.clone()).or_default();
        if *entries == Costs::MAX_ENTRIES_PER_KERNEL || *entries > 0 && self.launches.len() >= Costs::MAX_ENTRIES {
            return fold(&mut self.launches[*last], Launch { varied: true, ..launch });
        }
        *entries += 1;
        *last = self.launches.len();
        self.alike.insert(likeness, *last);
        self.launches.push(launch);
    }

    /// For the costs of one replay. The launches that its kernel has made are part of that time.
    pub fn note_measured(&mut self, seconds: Option<f64>) {
        let from_host = self.launches.iter_mut().filter(|launch| launch.parent.is_none());
        from_host.for_each(|launch| launch.measured_seconds = seconds);
    }

    pub fn add_library_call(&mut self, call: LibraryCall) {
        call.fold_into(&mut self.library_calls);
    }

    pub fn add_transfer(&mut self, transfer: Transfer) {
        let sort = |t: &Transfer| (t.kind, t.from, t.to, t.device, t.pageable, t.within_kernel, t.faults > 0);
        let same = |known: &&mut Transfer| sort(known) == sort(&transfer) && known.location == transfer.location;
        match self.transfers.iter_mut().find(same) {
            Some(known) => {
                known.bytes += transfer.bytes;
                known.count += transfer.count;
                known.faults += transfer.faults;
                known.estimated_seconds += transfer.estimated_seconds;
            }
            None => self.transfers.push(transfer),
        }
    }

    pub fn add_hint(&mut self, hint: Hint) {
        let line = hint.locations.first().map(|place| (place.file.clone(), place.line));
        let index = *self.hinted.entry((hint.kind, hint.kernel.clone(), line)).or_insert(self.hints.len());
        let Some(known) = self.hints.get_mut(index) else { return self.hints.push(hint) };
        // The words are those of the occurrence that matters most.
        if hint.gain_seconds * known.count as f64 > 1.5 * known.gain_seconds * hint.count as f64 {
            known.message = hint.message;
            known.locations = hint.locations;
        }
        known.count += hint.count;
        known.gain_seconds += hint.gain_seconds;
    }

    pub(crate) fn merge(&mut self, other: Costs) {
        other.launches.into_iter().for_each(|launch| self.add_launch(launch));
        other.library_calls.into_iter().for_each(|call| self.add_library_call(call));
        other.transfers.into_iter().for_each(|transfer| self.add_transfer(transfer));
        other.hints.into_iter().for_each(|hint| self.add_hint(hint));
        self.timeline.merge(other.timeline);
    }

    /// Launches in the order in which they first ran, transfers by kind and line, hints by what they would gain.
    pub fn finish(mut self) -> (Vec<Launch>, Vec<Transfer>, Vec<Hint>, Timeline) {
        self.transfers.sort_by_cached_key(|t| (t.kind, t.from, t.to, t.location.clone(), t.device, t.pageable));
        self.hints.sort_by(|a, b| {
            b.gain_seconds.total_cmp(&a.gain_seconds).then_with(|| (&a.locations, a.kind).cmp(&(&b.locations, b.kind)))
        });
        self.timeline.nvtx.finish();
        (self.launches, self.transfers, self.hints, self.timeline)
    }
}

/// Equal for launches from one line with the same shape and counters, whose caches were about as warm.
fn likeness(launch: &Launch) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&launch.symbol, launch.device, &launch.launched_at, &launch.parent, launch.grid, launch.block).hash(&mut hasher);
    (launch.shared_bytes, launch.residency.carveout_bytes, launch.varied).hash(&mut hasher);
    ((launch.l2_hit_rate * 8.0).round() as u8, launch.traffic.migrated_bytes > 0).hash(&mut hasher);
    for access in &launch.accesses {
        let each = [access.counts.requests, access.counts.cost()].map(|total| total / launch.count.max(1));
        (access.line, access.space, access.op, each).hash(&mut hasher);
    }
    for work in &launch.asynchronous {
        let each = [work.counts.requests, work.counts.global_bytes].map(|total| total / launch.count.max(1));
        (work.line, work.kind, each).hash(&mut hasher);
    }
    (launch.operations.warp_instructions / launch.count.max(1)).hash(&mut hasher);
    hasher.finish()
}

/// Adds `other` to `total`, which keeps its own shape and resources.
pub(crate) fn fold(total: &mut Launch, other: Launch) {
    let own_count = total.count as f64;
    let count = (total.count + other.count).max(1) as f64;
    let weight = other.count as f64 / count;
    total.estimated_seconds += (other.estimated_seconds - total.estimated_seconds) * weight;
    let measured = total.measured_seconds.zip(other.measured_seconds);
    total.measured_seconds = measured.map(|(own, other)| own + (other - own) * weight);
    total.bounds.iter_mut().for_each(|bound| bound.seconds *= own_count / count);
    let weighted = other.bounds.into_iter().map(|bound| crate::Bound { seconds: bound.seconds * weight, ..bound });
    merge_rows(&mut total.bounds, weighted, |bound| bound.resource.clone(), |sum, bound| sum.seconds += bound.seconds);
    total.bounds.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    if let Some(longest) = total.bounds.first() {
        total.bottleneck.clone_from(&longest.resource);
    }

    total.count += other.count;
    total.varied |= other.varied;
    total.traffic += other.traffic;
    total.operations += other.operations;
    total.l1_hit_rate = total.traffic.l1_hit_rate();
    total.l2_hit_rate = total.traffic.l2_hit_rate();
    total.dram_bytes = total.traffic.dram_bytes() / total.count.max(1);

    merge_rows(
        &mut total.accesses,
        other.accesses,
        |row| (row.file.clone(), row.line, row.space, row.op),
        |sum, row| {
            sum.counts += row.counts;
            sum.estimated_seconds += row.estimated_seconds;
            sum.sample = sum.sample.take().or(row.sample);
            merge_rows(&mut sum.parts, row.parts, AccessPart::key, |sum, part| {
                sum.counts += part.counts;
                sum.estimated_seconds += part.estimated_seconds;
            });
        },
    );
    merge_rows(
        &mut total.asynchronous,
        other.asynchronous,
        |row| (row.file.clone(), row.line, row.kind),
        |sum, row| {
            sum.counts += row.counts;
            sum.estimated_seconds += row.estimated_seconds;
        },
    );
    merge_rows(
        &mut total.branches,
        other.branches,
        |row| (row.file.clone(), row.line),
        |sum, row| {
            sum.executed += row.executed;
            sum.divergent += row.divergent;
        },
    );
    merge_rows(
        &mut total.lines,
        other.lines,
        |row| (row.file.clone(), row.line),
        |sum, row| {
            sum.warp_instructions += row.warp_instructions;
            sum.lane_instructions += row.lane_instructions;
        },
    );
}

/// Leaves `rows` in the order of their keys.
fn merge_rows<T, K: Ord>(
    rows: &mut Vec<T>,
    more: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
    add: impl Fn(&mut T, T),
) {
    let mut by_key: BTreeMap<K, T> = rows.drain(..).map(|row| (key(&row), row)).collect();
    for row in more {
        match by_key.get_mut(&key(&row)) {
            Some(sum) => add(sum, row),
            None => drop(by_key.insert(key(&row), row)),
        }
    }
    rows.extend(by_key.into_values());
}

/// One entry for each kernel, holding all of its launches, with the shape of those that took longest.
pub fn by_kernel(launches: &[Launch]) -> Vec<Launch> {
    let mut longest_first: Vec<_> = launches.iter().collect();
    longest_first.sort_by(|a, b| b.total_seconds().total_cmp(&a.total_seconds()));
    let mut kernels = Vec::new();
    merge_rows(&mut kernels, longest_first.into_iter().cloned(), |launch| launch.kernel.clone(), fold);
    let first: HashMap<_, _> =
        launches.iter().enumerate().rev().map(|(index, launch)| (&launch.kernel, index)).collect();
    kernels.sort_by_cached_key(|kernel| first[&kernel.kernel]);
    kernels
}
