//! Findings, hints, stops and gaps in the one shape in which a page or a review shows them.

use report::text::seconds;
use report::{Finding, Hint, Location, Remedy, Report, Severity, Status, Stop, Unchecked};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Remark<'a> {
    pub severity: Severity,
    pub kind: &'static str,
    pub message: &'a str,
    pub help: &'a str,
    pub notes: Vec<String>,
    pub locations: &'a [Location],
    pub launched_at: Option<Location>,
    /// Whether the help is about that line.
    pub is_fixed_at_launch: bool,
    /// Whether the help lies in host code, of which the example of the kind says nothing.
    pub has_remedy: bool,
    #[serde(skip)]
    pub count: u64,
}

impl<'a> Remark<'a> {
    fn new(severity: Severity, kind: &'static str, message: &'a str, help: &'a str, locations: &'a [Location]) -> Self {
        Remark {
            severity,
            kind,
            message,
            help,
            notes: Vec::new(),
            locations,
            launched_at: None,
            is_fixed_at_launch: false,
            has_remedy: false,
            count: 1,
        }
    }
}

/// The findings, then the hints. A denied hint is among the findings already.
pub fn remarks(report: &Report) -> impl Iterator<Item = Remark<'_>> {
    let hints = report.hints.iter().filter(|hint| report.findings.iter().all(|finding| finding.kind != hint.kind));
    report.findings.iter().map(Remark::from).chain(hints.map(Remark::from))
}

impl<'a> From<&'a Finding> for Remark<'a> {
    fn from(finding: &'a Finding) -> Self {
        let Finding { severity, kind, message, help, locations, count, remedy, .. } = finding;
        let is_untold = |launch: &Location| locations.iter().all(|place| !place.is_on_line_of(launch));
        let launched_at = finding.launched_at.clone().filter(is_untold);
        Remark {
            notes: finding.all_notes(),
            is_fixed_at_launch: launched_at.is_some() && remedy.is_some_and(Remedy::lies_at_launch),
            launched_at: launched_at.map(|launch| launch.labelled("launched here")),
            has_remedy: remedy.is_some(),
            count: *count,
            ..Remark::new(*severity, kind.name(), message, help, locations)
        }
    }
}

impl<'a> From<&'a Hint> for Remark<'a> {
    fn from(hint: &'a Hint) -> Self {
        let (message, help) = hint.message.split_once(": ").unwrap_or((&hint.message, ""));
        let mut note = format!("an estimated {} to gain", seconds(hint.gain_seconds));
        if !hint.kernel.is_empty() {
            note += &format!(" in `{}`", hint.kernel);
        }
        let remark = Remark::new(Severity::Hint, hint.kind.name(), message, help, &hint.locations);
        Remark { notes: vec![note], count: hint.count, ..remark }
    }
}

impl<'a> From<&'a Stop> for Remark<'a> {
    fn from(stop: &'a Stop) -> Self {
        let kind = match stop.status {
            Status::Timeout => "timeout",
            Status::Unsupported => "unsupported",
            Status::CompileError => "compile-error",
            _ => "tool-error",
        };
        let Stop { message, help, notes, locations, .. } = stop;
        Remark { notes: notes.clone(), ..Remark::new(Severity::Error, kind, message, help, locations) }
    }
}

impl<'a> From<&'a Unchecked> for Remark<'a> {
    fn from(unchecked: &'a Unchecked) -> Self {
        let Unchecked { reason, message, help, locations, .. } = unchecked;
        Remark { notes: unchecked.notes(), ..Remark::new(Severity::Warning, reason.name(), message, help, locations) }
    }
}
