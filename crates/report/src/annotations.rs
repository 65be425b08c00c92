//! The names that a program gave to stretches of its work, through NVTX.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One range, placed where the device does the work that was enqueued inside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedRange {
    pub name: String,
    /// Empty for the default domain.
    pub domain: String,
    /// The ranges that were open around it.
    pub depth: u32,
    /// From its first operation's start to its last one's end. With none, when the host opened and closed it.
    pub start: f64,
    pub end: f64,
    pub operations: u64,
    /// The sum of its operations' times.
    pub device_seconds: f64,
}

/// All the ranges of one name. An operation that lies in several of them counts once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RangeTotal {
    pub name: String,
    pub domain: String,
    pub count: u64,
    pub operations: u64,
    pub device_seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NvtxMark {
    pub name: String,
    pub domain: String,
    /// On the host's clock.
    pub time: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Annotations {
    /// The first that were opened, in the order of their starts.
    pub ranges: Vec<NamedRange>,
    pub omitted_ranges: u64,
    /// The longest first. They count omitted ranges too.
    pub totals: Vec<RangeTotal>,
    pub omitted_totals: u64,
    pub marks: Vec<NvtxMark>,
    pub omitted_marks: u64,
    /// By [`crate::TimelineSpan::stream`].
    pub stream_names: BTreeMap<u32, String>,
}

impl Annotations {
    /// For each list.
    pub const MAX_ENTRIES: usize = 2000;

    pub fn is_empty(&self) -> bool {
        *self == Annotations::default()
    }

    pub(crate) fn merge(&mut self, other: Annotations) {
        self.ranges.extend(other.ranges);
        self.omitted_ranges += other.omitted_ranges;
        self.totals.extend(other.totals);
        self.marks.extend(other.marks);
        self.omitted_marks += other.omitted_marks;
        self.stream_names.extend(other.stream_names);
    }

    /// Folds and orders what was merged.
    pub(crate) fn finish(&mut self) {
        self.totals.sort_by(|a, b| (&a.domain, &a.name).cmp(&(&b.domain, &b.name)));
        self.totals.dedup_by(|later, total| {
            let is_same = later.domain == total.domain && later.name == total.name;
            if is_same {
                total.count += later.count;
                total.operations += later.operations;
                total.device_seconds += later.device_seconds;
            }
            is_same
        });
        self.totals.sort_by(|a, b| b.device_seconds.total_cmp(&a.device_seconds));
        self.ranges.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.depth.cmp(&b.depth)));
        self.omitted_totals += cut(&mut self.totals);
        self.omitted_ranges += cut(&mut self.ranges);
        self.omitted_marks += cut(&mut self.marks);
    }
}

/// Gives the number of entries that were too many.
fn cut<T>(entries: &mut Vec<T>) -> u64 {
    entries.drain(entries.len().min(Annotations::MAX_ENTRIES)..).len() as u64
}
