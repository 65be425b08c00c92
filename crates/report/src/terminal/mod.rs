//! The report as text for standard error. Findings read like rustc's errors.

mod asynchronous;
mod baseline;
mod calls;
mod cells;
mod diagnostic;
mod findings;
mod kernels;
mod mismatch;
mod names;
mod profile;
mod progress;

use std::io::IsTerminal;
use std::sync::OnceLock;

use annotate_snippets::Level;

use crate::text::{counted, number, printable};
use crate::{Finding, Gap, Kind, Mode, Report, Severity, Sources, Status, Stop, Unchecked};
use diagnostic::Diagnostic;
use names::with_brief_names;
pub use names::{brief_name, distinct_names};
pub use progress::ProgressLine;

fn understands_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether a stream is a terminal, as far as `NO_COLOR`, `CLICOLOR_FORCE` and `TERM` agree.
pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !set("NO_COLOR") && (understands_escapes(stream) || set("CLICOLOR_FORCE"))
}

fn is_interactive() -> bool {
    // Every launch asks.
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| understands_escapes(&std::io::stderr()))
}

#[derive(Debug)]
pub struct Terminal {
    colour: bool,
    sources: Sources,
}

impl Terminal {
    pub fn new(colour: bool) -> Self {
        Terminal { colour, sources: Sources::default() }
    }

    pub fn for_stderr() -> Self {
        Terminal::new(takes_colour(&std::io::stderr()))
    }

    /// Everything but the compiler's output, which was shown as it came. Empty for a clean `run`.
    pub fn report(&mut self, report: &Report) -> String {
        let mut text = self.profile(report);
        text.extend(report.notices.iter().map(|notice| self.notice(notice)));
        let gaps = report.unchecked.iter().filter(|unchecked| !unchecked.reason.repeats_a_stop());
        text.extend(gaps.map(|unchecked| self.unchecked(unchecked)));
        text += &self.findings(&report.findings);
        text.extend(report.stops.iter().map(|stop| self.stop(stop)));
        text + &self.further_reading(report) + &self.summary(report)
    }

    fn further_reading(&self, report: &Report) -> String {
        let kinds = report.findings.iter().map(|finding| finding.kind);
        let first = kinds.chain(report.hints.iter().map(|hint| hint.kind)).next();
        let advice =
            |kind| self.notice(&format!("`warpglass explain {kind}` says more, with a wrong and a right example"));
        first.map(advice).unwrap_or_default()
    }

    pub fn finding(&mut self, finding: &Finding) -> String {
        self.diagnostic(Diagnostic {
            level: if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING },
            id: Some(finding.kind.name()),
            message: &finding.message,
            locations: &finding.locations,
            notes: &finding.all_notes(),
            help: &finding.help,
        })
    }

    pub fn stop(&mut self, stop: &Stop) -> String {
        let id = match stop.status {
            Status::Unsupported => Some("unsupported"),
            Status::Timeout => Some("timeout"),
            _ => None,
        };
        let Stop { message, locations, notes, help, .. } = stop;
        self.diagnostic(Diagnostic { level: Level::ERROR, id, message, locations, notes, help })
    }

    pub fn unchecked(&mut self, unchecked: &Unchecked) -> String {
        self.diagnostic(Diagnostic {
            level: Level::NOTE.with_name("unchecked"),
            id: Some(unchecked.reason.name()),
            message: &unchecked.message,
            locations: &unchecked.locations,
            notes: &unchecked.notes(),
            help: &unchecked.help,
        })
    }

    /// A warning that is no finding.
    pub fn warning(&mut self, message: &str, help: &str) -> String {
        self.diagnostic(Diagnostic { level: Level::WARNING, id: None, message, locations: &[], notes: &[], help })
    }

    pub fn notice(&self, notice: &str) -> String {
        format!("{} {}\n", self.bold("note:"), printable(&with_brief_names(notice)))
    }

    fn summary(&mut self, report: &Report) -> String {
        let is_interrupted = report.unchecked.iter().any(|unchecked| unchecked.reason == Gap::Interrupted);
        let verb = match report.mode {
            _ if report.program_exit_code.is_none() => return String::new(),
            Mode::Run => return String::new(),
            Mode::Check => "checked",
            Mode::Profile => "profiled",
        };
        let mut text = String::new();
        let only_calls_libraries = report.launch_count == 0 && report.library_call_count > 0;
        if report.observed_launch_count == 0 && report.stops.is_empty() && !only_calls_libraries && !is_interrupted {
            let (message, help) = match report.launch_count {
                0 if report.findings.iter().any(|finding| finding.kind == Kind::ApiError) => {
                    ("no kernel was launched", "fix the failed call or launch first")
                }
                0 => (
                    "no kernel was launched",
                    "check that the program reaches a launch, and links the shared CUDA runtime",
                ),
                _ if has_omissions(report) => ("no launch could be captured", ""),
                _ => ("`--kernel` matched no launch", "it takes a regular expression for the kernel's C++ name"),
            };
            text += &self.warning(&format!("{message}, so none was {verb}"), help);
        }
        let mut launches = match report.observed_launch_count {
            all if all == report.launch_count => counted(all, "launch"),
            some => format!("{} of {}", number(some), counted(report.launch_count, "launch")),
        };
        if report.library_call_count > 0 {
            launches += &format!(" and {}", counted(report.library_call_count, "library call"));
        }
        let counts = [
            (report.count(Severity::Error), "error"),
            (report.count(Severity::Warning), "warning"),
            (report.hints.len(), "hint"),
        ];
        let mut results: Vec<_> = counts.iter().filter(|c| c.0 > 0).map(|&(n, noun)| counted(n as u64, noun)).collect();
        if results.is_empty() {
            let nothing = match report.mode {
                Mode::Check if report.unchecked.is_empty() => "no findings",
                Mode::Check => "no findings in what was checked",
                _ => "no hints",
            };
            results.push(nothing.to_owned());
        }
        if report.suppressed > 0 {
            results.push(format!("{} allowed", number(report.suppressed)));
        }
        if let Some(code) =
            report.program_exit_code.filter(|&code| code != 0 && report.stops.is_empty() && !is_interrupted)
        {
            results.push(format!("the program exited with status {code}"));
        }
        let reasons: Vec<_> = report.unchecked.iter().map(|unchecked| unchecked.reason.name()).collect();
        let gaps = if reasons.is_empty() { String::new() } else { format!("; unchecked: {}", reasons.join(", ")) };
        text + &format!("{} {verb} {launches}: {}{gaps}\n", self.bold("warpglass:"), results.join(", "))
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic) -> String {
        diagnostic.render(&mut self.sources, self.colour)
    }

    fn bold(&self, text: &str) -> String {
        if self.colour { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }
}

fn has_omissions(report: &Report) -> bool {
    let is_told = |gap: &Gap| {
        report.unchecked.iter().any(|unchecked| unchecked.reason == *gap)
            || report.notices.iter().any(|notice| notice.starts_with(gap.message()))
    };
    Gap::ALL.iter().filter(|gap| gap.omits_launches()).any(is_told)
}
