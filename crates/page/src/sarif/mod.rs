//! SARIF 2.1.0, the format in which code review tools take findings.

mod fingerprints;
mod rules;

use std::fmt::Write;
use std::fs;
use std::path::{Component, Path, PathBuf};

use report::text::{number, printable};
use report::{Frame, Kind, Location, Report, Severity, Sources, Unchecked};
use serde_json::{Value, json};

use crate::excerpts::mark;
use crate::remark::{Remark, remarks};
use fingerprints::Fingerprints;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";
/// GitHub refuses a log with more.
const MAX_RESULTS: usize = 25_000;

/// The log of a run in the absolute `folder`. What has no line of its own is put on the file `target`.
pub fn sarif(report: &Report, folder: &Path, target: &str) -> String {
    // Reviews name files from the top of the repository, wherever in it the command ran.
    let root = folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder);
    let real_root = fs::canonicalize(root).unwrap_or_else(|_| root.to_owned());
    let mut places = SarifPlaces {
        folder,
        root,
        real_root,
        target,
        sources: Sources::default(),
        fingerprints: Fingerprints::default(),
    };

    let mut remarks: Vec<_> = remarks(report).collect();
    let overflow = (remarks.len() > MAX_RESULTS).then(|| {
        format!("this log holds the first {} of {} results", number(MAX_RESULTS as u64), number(remarks.len() as u64))
    });
    remarks.truncate(MAX_RESULTS);
    let kinds: Vec<_> = Kind::ALL.iter().filter(|kind| remarks.iter().any(|one| one.kind == kind.name())).collect();
    let results: Vec<_> = remarks.iter().map(|remark| result(remark, &kinds, &mut places)).collect();

    let stops: Vec<_> = report.stops.iter().map(|stop| notification(stop.into(), &mut places)).collect();
    let gaps: Vec<_> = report.unchecked.iter().map(|gap| gap_notification(gap, &mut places)).collect();
    let notices =
        report.notices.iter().chain(&overflow).map(|notice| json!({ "level": "note", "message": message(notice) }));
    let notifications: Vec<_> = stops.into_iter().chain(gaps).chain(notices).collect();

    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "Warpglass",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": kinds.iter().map(|&&kind| rules::rule(kind)).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.stops.is_empty(),
                "exitCode": report.exit_code,
                "toolExecutionNotifications": notifications,
            }],
            "originalUriBaseIds": { ROOT: { "uri": format!("file://{}/", uri(root).trim_end_matches('/')) } },
            "columnKind": "utf16CodeUnits",
            "results": results,
            "properties": { "mode": report.mode, "gpu": report.gpu, "launchCount": report.observed_launch_count },
        }],
    });
    format!("{log:#}\n")
}

fn notification(remark: Remark, places: &mut SarifPlaces) -> Value {
    let locations: Vec<_> = known(&remark).enumerate().map(|(id, place)| places.labelled(id, place)).collect();
    let level = level(remark.severity);
    let words = words(&remark, &[]);
    json!({ "level": level, "descriptor": { "id": remark.kind }, "message": words, "locations": locations })
}

fn gap_notification(unchecked: &Unchecked, places: &mut SarifPlaces) -> Value {
    let mut notification = notification(unchecked.into(), places);
    notification["descriptor"]["id"] = format!("unchecked/{}", unchecked.reason).into();
    notification
}

fn result(remark: &Remark, kinds: &[&Kind], places: &mut SarifPlaces) -> Value {
    // GitHub refuses a whole log if one result has no place.
    let nowhere = Location::new(places.target, 0, 0);
    let guilty = known(remark).next().unwrap_or(&nowhere);
    let launch = remark.launched_at.iter().filter(|_| remark.is_fixed_at_launch);
    let others: Vec<_> = known(remark).skip(1).chain(launch).collect();
    let related: Vec<_> = others.iter().zip(1..).map(|(place, id)| places.labelled(id, place)).collect();
    let stacks: Vec<_> =
        known(remark).filter(|place| !place.stack.is_empty()).map(|place| places.stack(place)).collect();
    let mut result = json!({
        "ruleId": remark.kind,
        "ruleIndex": kinds.iter().position(|kind| kind.name() == remark.kind),
        "level": level(remark.severity),
        "message": words(remark, &others),
        "locations": [places.labelled(0, guilty)],
        "relatedLocations": related,
        "occurrenceCount": remark.count.clamp(1, i32::MAX as u64),
    });
    if !stacks.is_empty() {
        result["stacks"] = stacks.into();
    }
    if let Some(hash) = places.fingerprint(guilty) {
        result["partialFingerprints"] = json!({ "primaryLocationLineHash": hash });
    }
    result
}

fn known<'a>(remark: &Remark<'a>) -> impl Iterator<Item = &'a Location> + use<'a> {
    remark.locations.iter().filter(|place| !place.file.is_empty())
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Hint => "note",
    }
}

/// The whole story, since an annotation on a pull request shows nothing but the message. GitHub shows a `related`
/// place only where the message links to it, by its number from 1.
fn words(remark: &Remark, related: &[&Location]) -> Value {
    let is_related = |place: &Location| related.iter().any(|&other| std::ptr::eq(other, place));
    let mut lines = vec![escaped(remark.message)];
    for place in remark.locations.iter().filter(|place| !place.label.is_empty() && !is_related(place)) {
        lines.push(escaped(&format!("{place}{}", story(place))));
    }
    for (place, id) in related.iter().zip(1..) {
        let name = escaped(&place.to_string().replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]"));
        lines.push(format!("[{name}]({id}){}", escaped(&story(place))));
    }
    lines.extend(remark.notes.iter().map(|note| escaped(&format!("note: {note}"))));
    lines.extend((!remark.help.is_empty()).then(|| escaped(&format!("help: {}", remark.help))));
    json!({ "text": lines.join("\n") })
}

/// What follows a place's name: the calls that lead to it, and its label.
fn story(place: &Location) -> String {
    let callers = place.stack.iter().skip(1).filter(|frame| !frame.library);
    let way: String = callers.map(|frame| format!(", called from {}", frame.location())).collect();
    if place.label.is_empty() { way } else { format!("{way}: {}", place.label) }
}

fn message(text: &str) -> Value {
    json!({ "text": escaped(text) })
}

/// In a message, `{0}` would be a placeholder and `[a](b)` a link.
fn escaped(text: &str) -> String {
    printable(text).replace('{', "{{").replace('}', "}}").replace("](", "]\\(")
}

struct SarifPlaces<'a> {
    folder: &'a Path,
    root: &'a Path,
    /// The same, with no symbolic link in it.
    real_root: PathBuf,
    target: &'a str,
    sources: Sources,
    fingerprints: Fingerprints,
}

impl SarifPlaces<'_> {
    fn labelled(&mut self, id: usize, place: &Location) -> Value {
        let mut location = json!({ "id": id, "physicalLocation": self.physical(place) });
        if !place.label.is_empty() {
            location["message"] = message(&place.label);
        }
        location
    }

    fn stack(&mut self, place: &Location) -> Value {
        let frame = |frame: &Frame| {
            let function = json!({ "fullyQualifiedName": frame.function, "kind": "function" });
            json!({ "location": { "physicalLocation": self.physical(&frame.location()), "logicalLocations": [function] } })
        };
        let frames: Vec<_> = place.stack.iter().map(frame).collect();
        let title = if place.label.is_empty() { place.to_string() } else { place.label.clone() };
        json!({ "message": message(&title), "frames": frames })
    }

    fn physical(&mut self, place: &Location) -> Value {
        let path = self.folder.join(&place.file);
        let artifact = match self.inside_root(&path) {
            Some(inside) => json!({ "uri": uri(&inside), "uriBaseId": ROOT }),
            None => json!({ "uri": format!("file://{}", uri(&normalised(&path))) }),
        };
        // GitHub requires a line.
        let region = match mark(&mut self.sources, place) {
            Some([from, to]) => json!({ "startLine": place.line, "startColumn": from + 1, "endColumn": to + 1 }),
            None => json!({ "startLine": place.line.max(1) }),
        };
        json!({ "artifactLocation": artifact, "region": region })
    }

    /// GitHub cannot show a result in a symbolic link, so the file that a link leads to is named if it lies inside too.
    fn inside_root(&self, path: &Path) -> Option<PathBuf> {
        let below = |path: PathBuf, root: &Path| path.strip_prefix(root).ok().map(Path::to_owned);
        let real = fs::canonicalize(path).ok().and_then(|real| below(real, &self.real_root));
        real.or_else(|| below(normalised(path), self.root))
    }

    fn fingerprint(&mut self, place: &Location) -> Option<&str> {
        self.fingerprints.of_line(&self.folder.join(&place.file), place.line.max(1))
    }
}

/// Without `..`, as a build folder's `../src/sum.cu` has.
fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

fn uri(path: &Path) -> String {
    let mut uri = String::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
