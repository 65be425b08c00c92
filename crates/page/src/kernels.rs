//! The kernels and their comparison with a baseline, in the shapes in which the page's scripts get them.

use std::collections::HashMap;

use report::terminal::distinct_names;
use report::text::time_change;
use report::{
    KernelComparison, KernelSummary, Launch, LaunchGroup, Location, Report, Shares, Summary, TimeSplit, Totals,
    Unmatched,
};
use serde::Serialize;

use crate::Page;

/// What fits on two lines of the list of kernels.
const LABEL_CHARACTERS: usize = 44;

/// A brief name for each kernel of the run and of its baseline.
pub struct Labels<'a>(HashMap<&'a str, String>);

impl<'a> Labels<'a> {
    pub fn of(report: &'a Report) -> Self {
        let vanished = report.baseline_run.iter().flat_map(|run| &run.vanished_kernels).map(|one| &*one.kernel);
        Labels(distinct_names(report.launches.iter().map(|launch| &*launch.kernel).chain(vanished), LABEL_CHARACTERS))
    }

    fn get(&self, kernel: &str) -> String {
        self.0.get(kernel).map_or(kernel, String::as_str).to_owned()
    }
}

#[derive(Serialize)]
pub struct KernelSection<'a> {
    #[serde(flatten)]
    all: Profile,
    label: String,
    kinds: Vec<Profile>,
    launches: Vec<LaunchSummary<'a>>,
    before: Option<Launch>,
}

#[derive(Serialize)]
struct Profile {
    #[serde(flatten)]
    folded: Launch,
    total_seconds: f64,
    shares: Shares,
}

/// What the page tells of single launches. Their counters are in the kernel's total.
#[derive(Serialize)]
struct LaunchSummary<'a> {
    launched_at: &'a Location,
    count: u64,
    varied: bool,
    grid: [u32; 3],
    block: [u32; 3],
    occupancy: f64,
    estimated_seconds: f64,
    bottleneck: &'a str,
}

impl<'a> LaunchSummary<'a> {
    fn of(launch: &'a Launch) -> Self {
        let &Launch { ref launched_at, count, varied, grid, block, occupancy, estimated_seconds, .. } = launch;
        LaunchSummary {
            launched_at,
            count,
            varied,
            grid,
            block,
            occupancy,
            estimated_seconds,
            bottleneck: &launch.bottleneck,
        }
    }
}

/// The one that took longest comes first.
pub fn kernels<'a>(
    page: &Page<'a>,
    mut summaries: Vec<KernelSummary>,
    labels: &'a Labels,
) -> impl Iterator<Item = KernelSection<'a>> {
    let mut shapes: HashMap<&str, Vec<LaunchSummary>> = HashMap::new();
    for launch in &page.report.launches {
        shapes.entry(&launch.kernel).or_default().push(LaunchSummary::of(launch));
    }
    let baseline: HashMap<_, _> = page.baseline.iter().map(|kernel| (&*kernel.kernel, kernel)).collect();
    let profile = |LaunchGroup { folded, total_seconds, shares, .. }| Profile { folded, total_seconds, shares };
    // Lines are shown over all the launches of a kernel.
    let kind = move |group: LaunchGroup| {
        let folded = Launch { accesses: Vec::new(), ..without_lines(group.folded) };
        profile(LaunchGroup { folded, ..group })
    };
    summaries.sort_by(|a, b| b.all.total_seconds.total_cmp(&a.all.total_seconds));
    summaries.into_iter().map(move |KernelSummary { kernel, all, kinds }| KernelSection {
        all: profile(all),
        label: labels.get(&kernel),
        kinds: kinds.into_iter().map(kind).collect(),
        launches: shapes.remove(&*kernel).unwrap_or_default(),
        // A baseline's lines are those of sources that have changed since.
        before: baseline.get(&*kernel).map(|&earlier| without_lines(earlier.clone())),
    })
}

fn without_lines(mut kernel: Launch) -> Launch {
    for access in &mut kernel.accesses {
        access.file.clear();
        access.parts.clear();
    }
    kernel.asynchronous.clear();
    let launched_at = Location::default();
    Launch { launched_at, branches: Vec::new(), lines: Vec::new(), optimised_away: Vec::new(), ..kernel }
}

/// A kernel of either run.
#[derive(Serialize)]
pub struct KernelChange<'a> {
    kernel: &'a str,
    label: String,
    before: Option<Totals>,
    after: Option<Totals>,
    verdict: String,
    reasons: &'a [String],
}

/// The one that has changed the run's time most comes first.
pub fn changes<'a>(report: &'a Report, labels: &Labels) -> Vec<KernelChange<'a>> {
    let Some(run) = &report.baseline_run else { return Vec::new() };
    let compared = |KernelComparison { kernel, before, after, reasons }: &'a KernelComparison| KernelChange {
        kernel,
        label: labels.get(kernel),
        before: Some(*before),
        after: Some(*after),
        verdict: time_change(before.estimated_seconds, after.estimated_seconds),
        reasons,
    };
    let alone = |one: &'a Unmatched, verdict: &str| KernelChange {
        kernel: &one.kernel,
        label: labels.get(&one.kernel),
        before: None,
        after: None,
        verdict: verdict.to_owned(),
        reasons: &[],
    };
    let mut changes: Vec<_> = report.baseline.iter().map(compared).collect();
    changes.extend(run.new_kernels.iter().map(|one| KernelChange { after: Some(one.totals), ..alone(one, "new") }));
    changes.extend(
        run.vanished_kernels.iter().map(|one| KernelChange { before: Some(one.totals), ..alone(one, run.absence()) }),
    );
    let seconds = |totals: Option<Totals>| totals.map_or(0.0, |totals| totals.estimated_seconds);
    let weight = |change: &KernelChange| (seconds(change.after) - seconds(change.before)).abs();
    changes.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    changes
}

#[derive(Serialize)]
pub struct WholeRun {
    seconds_before: TimeSplit,
    launches_before: u64,
    launches_after: u64,
    verdict: String,
}

pub fn whole_run(report: &Report, summary: &Summary) -> Option<WholeRun> {
    let run = report.baseline_run.as_ref()?;
    Some(WholeRun {
        seconds_before: run.seconds_before,
        launches_before: run.launches_before,
        launches_after: summary.launches(),
        verdict: run.verdict(&summary.seconds),
    })
}
