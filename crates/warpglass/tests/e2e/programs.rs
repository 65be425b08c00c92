//! One test for each CUDA program in `tests/programs/`, judged by its marks in each configuration.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::marks::{Mark, Marks};
use crate::support::{Finish, Outcome, Project, items};
use crate::{configurations, snapshots};

/// Ends a program that hangs, long before CI gives up.
const TIMEOUT_SECONDS: &str = "300";
/// A program that includes this has a right twin.
const TWIN_HEADER: &str = "support/fix.h";
/// What it reports in the programs of `strict/`, plain `check` must let pass.
const STRICT: &str = "check --strict";

pub fn trials() -> Vec<Trial> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let mut trials = Vec::new();
    for (folder, mode) in [("execute", "run"), ("check", "check"), ("strict", STRICT), ("profile", "profile")] {
        let files = fs::read_dir(root.join(folder)).into_iter().flatten().map(|entry| entry.unwrap().path());
        for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "cu")) {
            // One filter then selects all that have snapshots.
            let group = if mode == STRICT { "check::strict" } else { folder };
            let name = format!("{group}::{}", path.file_stem().unwrap().display());
            trials.push(Trial::test(name, move || test(path, mode)));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    trials
}

fn test(path: PathBuf, mode: &str) -> Result<(), Failed> {
    let source = fs::read_to_string(&path)?;
    let marks = Marks::parse(&source);
    // The cache makes each run after the first spare the compilation.
    let mut first: Option<Run> = None;
    for configuration in configurations::all() {
        let run = Run::new(&path, &marks, &format!("{mode} {configuration}"));
        run.judge(Run::as_marked)?;
        if mode.starts_with("check") {
            run.judge(|run| run.false_alarms(&run.marks.lines))?;
        }
        match &first {
            Some(first) => {
                run.judge(|run| configurations::differences(&first.report, &run.report, &marks.words("varies")))?
            }
            None => first = Some(run),
        }
    }
    let run = |command: &str| Run::new(&path, &marks, &format!("{command} {}", configurations::chosen()));
    if source.contains(TWIN_HEADER) {
        let twin = run(&format!("{mode} -DFIXED"));
        twin.judge(|twin| [twin.clean(), twin.false_alarms(&[])].concat())?;
    }
    if mode == STRICT {
        run("check").judge(|lenient| [lenient.clean(), lenient.false_alarms(&[])].concat())?;
    }
    for command in marks.values("also-under") {
        run(command).judge(Run::clean)?;
    }
    if let Some(first) = first.filter(|_| mode.starts_with("check") && configurations::chosen().is_empty()) {
        snapshots::compare(&path, &first.report, &marks.words("varies"));
    }
    Ok(())
}

/// One run of a program, and what is wrong with it.
struct Run<'a> {
    path: &'a Path,
    marks: &'a Marks,
    command: String,
    outcome: Outcome,
    report: Value,
}

type Faults = Vec<String>;

impl<'a> Run<'a> {
    fn new(path: &'a Path, marks: &'a Marks, command: &str) -> Self {
        let command = shlex::split(command).unwrap();
        let project = Project::new();
        let mut warpglass = project.warpglass(&format!("{} --timeout {TIMEOUT_SECONDS}", command[0]));
        warpglass.current_dir(path.parent().unwrap()).arg("--json").arg(project.path("report.json")).arg(path);
        let outcome = warpglass.args(&command[1..]).args(marks.words("options")).finish();
        assert!(project.path("report.json").exists(), "no report was written\n{}", outcome.transcript());
        let mut report = project.report();
        // Only the first run on a machine tells of a download.
        report["notices"].as_array_mut().unwrap().retain(|notice| !notice.as_str().unwrap().contains("pip fetched"));
        Self { path, marks, command: command.join(" "), outcome, report }
    }

    fn judge(&self, faults: impl Fn(&Self) -> Faults) -> Result<(), Failed> {
        match &faults(self)[..] {
            [] => Ok(()),
            faults => Err(format!("`{}`: {}\n{}", self.command, faults.join("; "), self.outcome.transcript()).into()),
        }
    }

    /// The program printed `OK` last and exited 0, and Warpglass found no fault with it.
    fn clean(&self) -> Faults {
        let mut faults = self.unmarked_findings(&[]);
        if self.outcome.status != Some(0) || self.outcome.stdout.lines().last() != Some("OK") {
            faults.push("it did not end with `OK` and status 0".to_owned());
        }
        faults
    }

    fn as_marked(&self) -> Faults {
        let findings = || self.marks.on_lines("error").chain(self.marks.on_lines("warning"));
        let status = self.marks.values("status").next().map(|status| status.parse::<i32>().unwrap());
        let mut expected: Vec<_> = findings().map(|mark| mark.value.clone()).collect();
        let mut faults = if expected.is_empty() && status.is_none() {
            self.clean()
        } else {
            expected.extend(self.marks.words("also"));
            self.unmarked_findings(&expected)
        };
        let status_fits = match status {
            Some(_) => self.outcome.status == status,
            None if self.marks.on_lines("error").next().is_some() => !matches!(self.outcome.status, Some(0 | 125)),
            None => self.outcome.status == Some(0),
        };
        faults.extend((!status_fits).then(|| "the exit status is wrong".to_owned()));
        for (key, stream) in [("stdout", &self.outcome.stdout), ("stderr", &self.outcome.stderr)] {
            let missing = self.marks.values(key).filter(|text| !stream.contains(text));
            faults.extend(missing.map(|text| format!("no `{text}` on {key}")));
        }
        faults.extend(self.marks.lines.iter().flat_map(|mark| self.line_faults(mark)));
        faults.extend(self.profile_faults());
        faults.extend(self.marks.values("recording").flat_map(|name| self.differences_from(name)));
        faults
    }

    /// Where the output is not what a real GPU printed.
    fn differences_from(&self, recording: &str) -> Faults {
        let recorded = fs::read_to_string(self.path.with_file_name(recording)).unwrap();
        let pairs = self.outcome.stdout.lines().chain(std::iter::repeat("")).zip(recorded.lines());
        let different = pairs.filter(|(ours, theirs)| ours != theirs);
        different.map(|(ours, theirs)| format!("\nhere:     {ours}\nrecorded: {theirs}")).collect()
    }

    fn unmarked_findings(&self, expected: &[String]) -> Faults {
        let grave = |f: &&Value| f["severity"] == "error" || f["kind"] == "leak" || f["kind"] == "same-value-race";
        // A program that is meant to fail may leave by a path that frees nothing.
        let excused = |f: &&Value| f["severity"] != "error" && !expected.is_empty();
        let findings = items(&self.report["findings"]).filter(grave).filter(|finding| !excused(finding));
        let unmarked = findings.filter(|finding| !expected.iter().any(|kind| finding["kind"] == **kind));
        unmarked.map(|finding| format!("unexpected {}", finding["kind"])).collect()
    }

    /// The findings, of any severity, that none of the marks asks for on any of their lines.
    fn false_alarms(&self, marks: &[Mark]) -> Faults {
        let asks_for = |mark: &Mark, finding: &Value| {
            finding["kind"] == mark.value && items(&finding["locations"]).any(|place| self.is_on(mark.line, place))
        };
        let unasked = items(&self.report["findings"]).filter(|it| !marks.iter().any(|mark| asks_for(mark, it)));
        unasked.map(|it| format!("unmarked {} at line {}", it["kind"], it["locations"][0]["line"])).collect()
    }

    fn is_on(&self, line: u64, place: &Value) -> bool {
        Path::new(place["file"].as_str().unwrap_or_default()).file_name() == self.path.file_name()
            && place["line"] == line
    }

    fn line_faults(&self, Mark { line, key, value }: &Mark) -> Faults {
        let here = |place: &Value| self.is_on(*line, place);
        let (list, fields) = match key.as_str() {
            "error" | "warning" => ("findings", vec![("kind", value), ("severity", key)]),
            "hint" => ("hints", vec![("kind", value)]),
            "stop" => ("stops", vec![("status", value)]),
            _ if key.starts_with("async ") => {
                let work = items(&self.report["launches"]).flat_map(|launch| items(&launch["asynchronous"]));
                let rows = work.filter(|row| here(row) && row["kind"] == key["async ".len()..]);
                return mismatches(&format!("line {line} {key}"), rows, value);
            }
            _ => {
                let (space, op) = key.split_once(' ').expect("a counter's mark is `SPACE OP`");
                let accesses = items(&self.report["launches"]).flat_map(|launch| items(&launch["accesses"]));
                let rows = accesses.filter(|row| here(row) && row["space"] == space && row["op"] == op);
                return mismatches(&format!("line {line} {key}"), rows, value);
            }
        };
        let fits = |item: &Value| fields.iter().all(|(name, wanted)| item[name] == **wanted);
        let found = items(&self.report[list]).any(|item| fits(item) && items(&item["locations"]).any(here));
        (!found).then(|| format!("no {key} {value} at line {line}")).into_iter().collect()
    }

    fn profile_faults(&self) -> Faults {
        let mut faults = self.marks.words("no-hint");
        faults.retain(|kind| items(&self.report["hints"]).any(|hint| hint["kind"] == **kind));
        faults.iter_mut().for_each(|kind| kind.insert_str(0, "wrong hint "));
        for (key, fields) in &self.marks.headers {
            match key.split_whitespace().collect::<Vec<_>>()[..] {
                ["launch", kernel] => {
                    let first = items(&self.report["launches"]).filter(|launch| launch["kernel"] == kernel).take(1);
                    faults.extend(mismatches(key, first, fields));
                }
                ["transfer", kind, from, to] => {
                    let same = |row: &&Value| row["kind"] == kind && row["from"] == from && row["to"] == to;
                    faults.extend(mismatches(key, items(&self.report["transfers"]).filter(same), fields));
                }
                ["launch" | "transfer", ..] => faults.push(format!("the mark `{key}` is malformed")),
                _ => {}
            }
        }
        faults
    }
}

/// Compares `FIELD=N` and `FIELD=>N` with the sums over `rows`.
fn mismatches<'a>(label: &str, rows: impl Iterator<Item = &'a Value> + Clone, fields: &str) -> Faults {
    let check = |field: &str| {
        let (name, wanted) = field.split_once('=').expect("a field is `NAME=VALUE`");
        let values: Vec<f64> = rows.clone().filter_map(|row| row[name].as_f64()).collect();
        if values.is_empty() && !["requests=0", "bytes=0"].contains(&field) {
            return Some(format!("{label}: the report has no {name}"));
        }
        let sum: f64 = values.iter().sum();
        let holds = match wanted.strip_prefix('>') {
            Some(bound) => sum > bound.parse().unwrap(),
            None => (sum - wanted.parse::<f64>().unwrap()).abs() < 1e-3,
        };
        (!holds).then(|| format!("{label}: {name} is {sum}, not {wanted}"))
    };
    fields.split_whitespace().filter_map(check).collect()
}
