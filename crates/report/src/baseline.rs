//! `--baseline`: did a kernel get worse since an earlier report?
//!
//! Kernels are matched by name and compared as wholes, so it does not matter that lines have moved.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{decode, name_non_ascii, number, percent, time_change};
use crate::wording::changes;
use crate::{Access, Finding, Kind, Launch, Location, Report, TimeSplit, by_kernel, json};

#[derive(Debug, thiserror::Error)]
#[error("cannot use {path} as a baseline: {reason}")]
pub struct BaselineError {
    path: String,
    reason: String,
}

impl BaselineError {
    pub const HELP: &str = "make one with `warpglass profile --json FILE`, with the same `--gpu`";
}

#[derive(Clone, Debug)]
pub struct Baseline {
    kernels: Vec<Launch>,
    seconds: TimeSplit,
    is_partial: bool,
    /// The growth that still passes, as a fraction.
    tolerance: f64,
}

/// One kernel, before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelComparison {
    pub kernel: String,
    pub before: Totals,
    pub after: Totals,
    /// What has changed that bears on its time, such as "launches 1 → 64".
    #[serde(default)]
    pub reasons: Vec<String>,
}

/// What the comparisons of single kernels do not tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunComparison {
    pub seconds_before: TimeSplit,
    pub launches_before: u64,
    /// Whether either run has left launches out, so that neither its total nor a missing kernel means much.
    pub partial: bool,
    pub new_kernels: Vec<Unmatched>,
    pub vanished_kernels: Vec<Unmatched>,
}

impl RunComparison {
    /// Of the whole run. Work may have moved between kernels, copies and libraries, which only their sum shows.
    pub fn verdict(&self, after: &TimeSplit) -> String {
        match self.partial {
            true => "not comparable".to_owned(),
            false => time_change(self.seconds_before.total, after.total),
        }
    }

    /// What can be said of the vanished kernels.
    pub fn absence(&self) -> &'static str {
        if self.partial { "not profiled" } else { "vanished" }
    }
}

/// A kernel that only one of the two runs has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unmatched {
    pub kernel: String,
    #[serde(flatten)]
    pub totals: Totals,
}

impl Unmatched {
    fn of(kernel: &Launch) -> Unmatched {
        Unmatched { kernel: kernel.kernel.clone(), totals: Totals::of(kernel) }
    }
}

/// Over all the launches of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub launches: u64,
    pub sectors: u64,
    pub wavefronts: u64,
    /// Per thread.
    pub spill_bytes: u64,
    pub estimated_seconds: f64,
}

impl Totals {
    pub(crate) fn of(kernel: &Launch) -> Totals {
        let sectors = kernel.accesses.iter().map(|access| access.counts.sectors).fold(0, u64::saturating_add);
        Totals {
            launches: kernel.count.max(1),
            // Not every report has counted spills, so those are compared by their bytes.
            sectors: sectors.saturating_sub(kernel.traffic.spill_sectors),
            wavefronts: kernel.accesses.iter().map(|access| access.counts.wavefronts).fold(0, u64::saturating_add),
            spill_bytes: kernel.spill_bytes.into(),
            estimated_seconds: kernel.total_seconds(),
        }
    }
}

impl Baseline {
    /// Reads an earlier report of a profile on the device model `gpu`.
    pub fn load(path: &Path, gpu: &str, tolerance_percent: f64) -> Result<Baseline, BaselineError> {
        let text = std::fs::read(path).map(|bytes| decode(&bytes)).map_err(|error| error.to_string());
        match text.and_then(|text| profile_in(&text, gpu)) {
            Ok(earlier) => Ok(Baseline::new(&earlier, tolerance_percent)),
            Err(reason) => Err(BaselineError { path: path.display().to_string(), reason }),
        }
    }

    pub fn new(earlier: &Report, tolerance_percent: f64) -> Baseline {
        Baseline {
            kernels: by_kernel(&earlier.launches),
            seconds: TimeSplit::of(&earlier.launches, &earlier.library_calls, &earlier.transfers),
            is_partial: is_partial(earlier),
            tolerance: tolerance_percent / 100.0,
        }
    }

    /// One entry for each kernel of the earlier report.
    pub fn kernels(&self) -> &[Launch] {
        &self.kernels
    }

    /// Adds the comparisons to the report, and a finding for each kernel that got worse.
    pub fn judge(&self, report: &mut Report) {
        let by_name: HashMap<_, _> = self.kernels.iter().map(|earlier| (&earlier.kernel, earlier)).collect();
        let names: HashSet<_> = report.launches.iter().map(|launch| &launch.kernel).collect();
        let vanished = self.kernels.iter().filter(|earlier| !names.contains(&earlier.kernel));
        let mut run = RunComparison {
            seconds_before: self.seconds,
            launches_before: self.kernels.iter().map(|earlier| earlier.count).fold(0, u64::saturating_add),
            partial: self.is_partial || is_partial(report),
            new_kernels: Vec::new(),
            vanished_kernels: vanished.map(Unmatched::of).collect(),
        };
        for kernel in by_kernel(&report.launches) {
            let Some(earlier) = by_name.get(&kernel.kernel) else {
                report.notices.push(format!("the baseline has no kernel `{}` to compare with", kernel.kernel));
                run.new_kernels.push(Unmatched::of(&kernel));
                continue;
            };
            let before = Totals::of(earlier);
            let after = Totals::of(&kernel);
            report.findings.extend(self.regression(&kernel, before, after));
            let reasons = changes::reasons(earlier, &kernel);
            report.baseline.push(KernelComparison { kernel: kernel.kernel, before, after, reasons });
        }
        report.baseline_run = Some(run);
    }

    fn regression(&self, kernel: &Launch, before: Totals, after: Totals) -> Option<Finding> {
        let grew = |old: f64, new: f64| new > old * (1.0 + self.tolerance);
        // More launches of the same cost, or the same cost in fewer launches, do not make the kernel worse.
        let total_grew = |old: u64, new: u64| {
            grew(old as f64, new as f64)
                && grew(old as f64 / before.launches as f64, new as f64 / after.launches as f64)
        };
        let mut changes = Vec::new();
        let mut places = Vec::new();
        for (name, old, new, in_sectors) in [
            ("sectors", before.sectors, after.sectors, true),
            ("wavefronts", before.wavefronts, after.wavefronts, false),
        ] {
            if total_grew(old, new) {
                changes.push(change(name, old, new));
                let lines = kernel.accesses.iter().filter(|access| access.space.has_sectors() == in_sectors);
                let excess = |access: &&Access| {
                    (access.counts.cost().saturating_sub(access.counts.ideal()), access.counts.cost())
                };
                places.extend(lines.max_by_key(excess).map(|Access { file, line, counts, .. }| {
                    let label = format!("{} {name}, where {} would do", number(counts.cost()), number(counts.ideal()));
                    Location::new(file, *line, 0).labelled(label)
                }));
            }
        }
        if grew(before.spill_bytes as f64, after.spill_bytes as f64) {
            changes.push(change("spilled bytes per thread", before.spill_bytes, after.spill_bytes));
            places.push(kernel.launched_at.clone().labelled("launched here"));
        }
        let message = format!("`{}` got worse: {}", kernel.kernel, changes.join("; "));
        let finding = Finding { locations: places, ..Finding::new(Kind::Regression, message) };
        let help = "fix the kernel; or accept the change by writing a new baseline, or with `--tolerance PERCENT`";
        (!changes.is_empty()).then(|| finding.subject(&kernel.kernel).help(help))
    }
}

fn change(name: &str, old: u64, new: u64) -> String {
    let growth = if old == 0 { String::new() } else { format!(" (+{})", percent((new - old) as f64 / old as f64)) };
    format!("{name} grew from {} to {}{growth}", number(old), number(new))
}

/// Launches were left out by `--kernel`, or the run did not get to them.
fn is_partial(report: &Report) -> bool {
    let has_failed = !report.stops.is_empty() || report.program_exit_code.is_some_and(|code| code != 0);
    has_failed || report.observed_launch_count < report.launch_count
}

/// The parts of a report that a comparison needs.
fn profile_in(text: &str, gpu: &str) -> Result<Report, String> {
    if text.trim().is_empty() {
        return Err("it is empty".to_owned());
    }
    let mut json = json::parse(text).map_err(|error| not_json(text, &error))?;
    let (Some(schema), Some(its_gpu)) = (json["schema"].as_u64(), json["gpu"].as_str()) else {
        return Err("it is not a Warpglass report".to_owned());
    };
    if schema != u64::from(Report::SCHEMA) {
        return Err(format!("it has schema {schema}, and this version reads schema {}", Report::SCHEMA));
    }
    if its_gpu != gpu {
        return Err(format!("it was made for the GPU `{its_gpu}`, and this run is for `{gpu}`"));
    }
    let launches = launches_in(json["launches"].take())?;
    json["launches"] = Value::Array(Vec::new());
    // Only the launches decide the verdict, so other damage is no reason to refuse the file. A launch that was not
    // observed stands for it, since the run's total is then unknown.
    let rest = serde_json::from_value(json).unwrap_or_else(|_| Report { launch_count: 1, ..Report::default() });
    Ok(Report { launches, ..rest })
}

fn launches_in(json: Value) -> Result<Vec<Launch>, String> {
    match serde_json::from_value::<Option<Vec<Launch>>>(json) {
        Ok(Some(launches)) if launches.iter().any(|launch| launch.kernel.is_empty()) => {
            Err("one of its launches names no kernel".to_owned())
        }
        Ok(Some(launches)) if !launches.is_empty() => Ok(launches),
        Ok(_) => Err("it holds no profiled launch".to_owned()),
        Err(error) => Err(format!("its launches are damaged ({error})")),
    }
}

fn not_json(text: &str, error: &serde_json::Error) -> String {
    // Only what stands where the parser stopped counts, since strings may hold anything.
    let rest =
        text.lines().nth(error.line().saturating_sub(1)).and_then(|line| line.get(error.column().checked_sub(1)?..));
    match name_non_ascii(&rest.unwrap_or_default().chars().take(3).collect::<String>()) {
        Some(names) => format!("it is not JSON: line {} has {names}", error.line()),
        None => format!("it is not JSON ({error})"),
    }
}
