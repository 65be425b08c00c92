//! From the records of a run to its report.

use std::collections::{BTreeSet, HashMap};

use crate::text::number;
use crate::{
    Costs, Finding, FindingKey, Gap, Mode, Peaks, Policy, Record, Report, Severity, Sources, Status, Stop, Unchecked,
};

/// What the command knows of a run, beside its records.
#[derive(Clone, Debug, Default)]
pub struct RunOutcome {
    pub mode: Mode,
    /// The device model's name.
    pub gpu: String,
    pub peaks: Option<Peaks>,
    /// The program's exit status (128 + N for signal N), or `None` if it never ran.
    pub program_exit_code: Option<i32>,
    pub compiler_output: String,
    pub compile_failed: bool,
    /// The command's own reason to give up. It is dropped if the library recorded one with the same status.
    pub stop: Option<Stop>,
    /// What ended the program before its time, as only the command can see: an interrupt or a crash.
    pub cut_short: Option<Gap>,
}

/// Folds the records, applies the policy, and settles the status and the exit code.
pub fn gather(records: impl IntoIterator<Item = Record>, outcome: RunOutcome, policy: &Policy) -> Report {
    let mut report = Report {
        schema: Report::SCHEMA,
        mode: outcome.mode,
        gpu: outcome.gpu,
        peaks: outcome.peaks.filter(|_| outcome.mode == Mode::Profile),
        strict: policy.strict,
        program_exit_code: outcome.program_exit_code,
        compiler_output: outcome.compiler_output,
        ..Report::default()
    };
    let mut findings = GatheredFindings::default();
    let mut costs = Costs::default();
    let mut processes = 0;
    let mut notices = BTreeSet::new();
    let mut unchecked = Vec::from_iter(outcome.cut_short.map(Unchecked::new));
    for record in records {
        match record {
            Record::Process(_) => processes += 1,
            Record::Launched { observed, count } => {
                report.launch_count += count;
                report.observed_launch_count += if observed { count } else { 0 };
            }
            Record::LibraryCalls(count) => report.library_call_count += count,
            Record::Finding(finding) => findings.add(*finding),
            Record::Again { key, severity, count } => findings.repeat(key, severity, count),
            Record::Handled(key) => findings.handle(key),
            Record::Stop(stop) if report.stops.contains(&stop) => {}
            Record::Stop(stop) => report.stops.push(*stop),
            Record::Unchecked(more) => unchecked.push(*more),
            Record::Notice(notice) => drop(notices.insert(notice)),
            Record::Costs(more) => costs.merge(*more),
        }
    }
    report.stops.extend(outcome.stop.filter(|own| report.stops.iter().all(|stop| stop.status != own.status)));
    report.notices = notices.into_iter().collect();
    if outcome.cut_short != Some(Gap::Interrupted) {
        unchecked.extend(report.stops.iter().map(left_by));
    }
    if report.mode == Mode::Check {
        report.unchecked = Unchecked::merge(unchecked);
    } else {
        let omissions = Unchecked::merge(unchecked.into_iter().filter(|it| it.reason.omits_launches()));
        report.notices.extend(omissions.iter().map(|it| [vec![it.message.clone()], it.notes()].concat().join(", ")));
        if outcome.cut_short == Some(Gap::Interrupted) {
            report.notices.push("the run was interrupted".to_owned());
        }
    }
    report.findings = findings.finish(processes > 1);
    report.library_calls = std::mem::take(&mut costs.library_calls);
    (report.launches, report.transfers, report.hints, report.timeline) = costs.finish();
    if let Some(baseline) = &policy.baseline {
        baseline.judge(&mut report);
    }
    apply(policy, &mut report);
    shorten(&mut report);
    settle(&mut report, outcome.compile_failed);
    report
}

/// What a stop leaves unchecked.
fn left_by(stop: &Stop) -> Unchecked {
    let reason = if stop.status == Status::Timeout { Gap::Timeout } else { Gap::Stopped };
    Unchecked { locations: stop.locations.clone(), ..Unchecked::new(reason) }
}

#[derive(Default)]
struct GatheredFindings {
    /// Each with the number of its occurrences that the program handled.
    by_key: HashMap<FindingKey, (Finding, u64)>,
}

impl GatheredFindings {
    fn add(&mut self, finding: Finding) {
        let key = finding.key();
        let severity = finding.severity;
        let count = finding.count;
        self.by_key.entry(key).or_insert((Finding { count: 0, ..finding }, 0));
        self.repeat(key, severity, count);
    }

    fn repeat(&mut self, key: FindingKey, severity: Severity, count: u64) {
        if let Some((finding, handled)) = self.by_key.get_mut(&key) {
            // Occurrences that were warnings from the start need no handling.
            match (finding.severity, severity) {
                (Severity::Warning, Severity::Error) => *handled = finding.count,
                (Severity::Error, Severity::Warning) => *handled += count,
                _ => {}
            }
            finding.count = finding.count.saturating_add(count);
            finding.severity = finding.severity.max(severity);
        }
    }

    fn handle(&mut self, key: FindingKey) {
        if let Some((_, handled)) = self.by_key.get_mut(&key) {
            *handled += 1;
        }
    }

    fn finish(self, several_processes: bool) -> Vec<Finding> {
        let finish = |(mut finding, handled): (Finding, u64)| {
            if handled > 0 && handled >= finding.count {
                finding.severity = Severity::Warning;
            }
            // A lone program's path is often a temporary one, and says nothing.
            if !several_processes {
                finding.command.clear();
            }
            finding
        };
        self.by_key.into_values().map(finish).collect()
    }
}

fn apply(policy: &Policy, report: &mut Report) {
    let mut sources = Sources::default();
    let before = report.findings.len() + report.hints.len();
    report.findings.retain(|finding| !policy.allows(finding.kind, &finding.locations, &mut sources));
    report.hints.retain(|hint| !policy.allows(hint.kind, &hint.locations, &mut sources));
    report.suppressed = (before - report.findings.len() - report.hints.len()) as u64;

    let denied_hints = report.hints.iter().filter(|hint| policy.denies(hint.kind));
    report.findings.extend(denied_hints.map(|hint| {
        let (pattern, change) = hint.message.split_once(": ").unwrap_or((&hint.message, ""));
        let finding = Finding::new(hint.kind, pattern).help(change).subject(&hint.kernel).times(hint.count);
        Finding {
            locations: hint.locations.clone(),
            ..finding.note(format!("`--deny {}` makes this an error", hint.kind))
        }
    }));
    for finding in report.findings.iter_mut().filter(|finding| policy.denies(finding.kind)) {
        finding.severity = Severity::Error;
    }
    // Source order, since the order of arrival depends on how threads and processes were scheduled.
    report.findings.sort_by(|a, b| {
        let order = (b.severity, &a.locations, a.kind, &a.subject, &a.message);
        order.cmp(&(a.severity, &b.locations, b.kind, &b.subject, &b.message))
    });
}

fn shorten(report: &mut Report) {
    let [all, kept] = [report.findings.len(), Report::MAX_FINDINGS].map(|count| count as u64);
    if all > kept {
        report.findings.truncate(Report::MAX_FINDINGS);
        report.notices.push(format!("a report holds {} findings at most; this run made {}", number(kept), number(all)));
    }
}

fn settle(report: &mut Report, compile_failed: bool) {
    let has_errors = report.count(Severity::Error) > 0;
    let own_code = report.program_exit_code.filter(|&code| code != 0);
    let verdicts = [
        (own_code.is_some(), Status::ProgramFailed),
        (has_errors, Status::Findings),
        (compile_failed, Status::CompileError),
    ];
    let verdicts = verdicts.into_iter().filter_map(|(holds, status)| holds.then_some(status));
    report.status = verdicts.chain(report.stops.iter().map(|stop| stop.status)).max().unwrap_or(Status::Ok);
    report.exit_code = report.status.exit_code().or(own_code).unwrap_or(i32::from(has_errors));
}
