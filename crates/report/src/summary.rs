//! The totals of a profile. The terminal, the JSON file and the page all take theirs from here.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::costs::fold;
use crate::{Launch, LibraryCall, Report, Shares, Transfer, TransferKind, by_kernel};

/// Further kinds of one kernel's launches are folded into one, which is `varied`.
const MAX_KINDS: usize = 8;
/// Launches of one kind take about as long: neither needs more than this many times the other's time.
const TIME_SPREAD: f64 = 2.0;

/// Where the time goes, in seconds. No second is in two parts: a kernel's page faults are migrations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeSplit {
    pub copies: f64,
    pub migrations: f64,
    pub zero_copy: f64,
    pub kernels: f64,
    pub libraries: f64,
    pub total: f64,
}

impl TimeSplit {
    pub fn of(launches: &[Launch], library_calls: &[LibraryCall], transfers: &[Transfer]) -> TimeSplit {
        // The sum of no floats is -0, which would be printed so.
        let add = |total: f64, seconds: f64| total + seconds;
        let of_transfers = |counts: &dyn Fn(&Transfer) -> bool| {
            let counted = transfers.iter().filter(|transfer| counts(transfer));
            counted.map(|transfer| transfer.estimated_seconds).fold(0.0, add)
        };
        let copies = of_transfers(&|transfer| transfer.kind == TransferKind::Copy);
        let migrations = of_transfers(&|transfer| transfer.kind == TransferKind::Migration);
        let zero_copy = of_transfers(&|transfer| transfer.kind == TransferKind::ZeroCopy);
        let with_transfers = launches.iter().map(Launch::total_seconds).fold(0.0, add);
        let kernels = (with_transfers - of_transfers(&|transfer| transfer.within_kernel)).max(0.0);
        let libraries = library_calls.iter().map(|call| call.estimated_seconds).fold(0.0, add);
        let total = copies + migrations + zero_copy + kernels + libraries;
        TimeSplit { copies, migrations, zero_copy, kernels, libraries, total }
    }
}

/// It is worked out whenever it is shown, so it cannot fall behind the report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub seconds: TimeSplit,
    /// In the order in which they first ran.
    pub kernels: Vec<KernelSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelSummary {
    pub kernel: String,
    #[serde(flatten)]
    pub all: LaunchGroup,
    /// Its launches by shape, bottleneck and time, the longest in total first. Empty if they are all of one kind.
    #[serde(skip)]
    pub kinds: Vec<LaunchGroup>,
}

/// Some launches of one kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LaunchGroup {
    pub count: u64,
    /// With their page faults.
    pub total_seconds: f64,
    #[serde(flatten)]
    pub shares: Shares,
    /// All of them, folded into one.
    #[serde(skip)]
    pub folded: Launch,
}

impl Summary {
    pub fn launches(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.all.count).sum()
    }
}

impl Report {
    pub fn summary(&self) -> Summary {
        let group = |folded: Launch| LaunchGroup {
            count: folded.count,
            total_seconds: folded.total_seconds(),
            shares: self.peaks.map(|peaks| peaks.shares(&folded)).unwrap_or_default(),
            folded,
        };
        let mut launches: HashMap<&str, Vec<&Launch>> = HashMap::new();
        for launch in &self.launches {
            launches.entry(&launch.kernel).or_default().push(launch);
        }
        let kernel = |all: Launch| {
            let kinds = match &launches[all.kernel.as_str()][..] {
                [_] => Vec::new(),
                several => by_kind(several),
            };
            let kinds = if kinds.len() > 1 { kinds.into_iter().map(group).collect() } else { Vec::new() };
            KernelSummary { kernel: all.kernel.clone(), all: group(all), kinds }
        };
        Summary {
            seconds: TimeSplit::of(&self.launches, &self.library_calls, &self.transfers),
            kernels: by_kernel(&self.launches).into_iter().map(kernel).collect(),
        }
    }
}

fn by_kind(launches: &[&Launch]) -> Vec<Launch> {
    let mut kinds: Vec<Launch> = Vec::new();
    for &launch in launches {
        match kinds.iter_mut().find(|kind| is_same_kind(kind, launch)) {
            Some(kind) => fold(kind, launch.clone()),
            None => kinds.push(launch.clone()),
        }
    }
    // What is `varied` already goes last, to take in the rest.
    kinds.sort_by(|a, b| a.varied.cmp(&b.varied).then(b.total_seconds().total_cmp(&a.total_seconds())));
    for rest in kinds.split_off(kinds.len().min(MAX_KINDS)) {
        fold(&mut kinds[MAX_KINDS - 1], Launch { varied: true, ..rest });
    }
    kinds.sort_by(|a, b| b.total_seconds().total_cmp(&a.total_seconds()));
    kinds
}

fn is_same_kind(a: &Launch, b: &Launch) -> bool {
    let shape = |launch: &Launch| (launch.grid, launch.block, launch.shared_bytes, launch.varied);
    shape(a) == shape(b) && cost_alike(a, b)
}

/// Whether one mean and one bottleneck are true of both.
pub(crate) fn cost_alike(a: &Launch, b: &Launch) -> bool {
    let longer = a.estimated_seconds.max(b.estimated_seconds);
    let shorter = a.estimated_seconds.min(b.estimated_seconds);
    a.bottleneck == b.bottleneck && longer <= TIME_SPREAD * shorter
}
