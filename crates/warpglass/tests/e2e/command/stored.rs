//! What users have stored with version 0.1.0 still opens, with nothing dropped.
//!
//! The files in `tests/stored/` are frozen: never make them anew. Only their paths were changed, to `/project`.

use std::fs;
use std::path::{Path, PathBuf};

use report::{Baseline, Costs, Policy, Record, Report, RunOutcome};
use serde_json::Value;

use crate::support::{Finish, Project, trials};

trials![
    reports_keep_every_field,
    a_baseline_gives_the_verdict_that_it_gave,
    a_device_file_keeps_every_field,
    commands_keep_every_option
];

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Objects may have gained fields.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                let place = format!("{place}.{name}");
                assert_kept(old, new.get(name).unwrap_or_else(|| panic!("{place} was dropped")), &place);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, &format!("{place}[]")));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

fn reports_keep_every_field() {
    for name in ["check.json", "profile.json", "baseline.json"] {
        let report: Report = read(&stored(name));
        assert_kept(&read(&stored(name)), &serde_json::to_value(report).unwrap(), name);
    }
}

/// `profile.json` was made with `--baseline baseline.json`.
fn a_baseline_gives_the_verdict_that_it_gave() {
    let path = stored("baseline.json");
    let then = read::<Report>(&stored("profile.json"));
    let baseline = Baseline::load(&path, "a100", 0.0).unwrap();
    assert_eq!(baseline.kernels(), read::<Report>(&path).launches);

    let mut costs = Costs::default();
    then.launches.into_iter().for_each(|launch| costs.add_launch(launch));
    let policy = Policy { baseline: Some(baseline), ..Policy::default() };
    let now = report::gather([Record::Costs(Box::new(costs))], RunOutcome::default(), &policy);
    assert_eq!(now.findings[0].message, then.findings[0].message);
    let comparisons = serde_json::to_value(now.baseline).unwrap();
    assert_kept(&read::<Value>(&stored("profile.json"))["baseline"], &comparisons, "baseline");

    Project::new().warpglass("profile --baseline").arg(path).arg("true").finish().exits(0);
}

fn a_device_file_keeps_every_field() {
    let path = stored("device.toml");
    let device = format!("{:?}", hardware::DeviceModel::load(path.to_str().unwrap()).unwrap())
        .replace('(', "[")
        .replace(')', "]");
    let text = fs::read_to_string(&path).unwrap();
    let fields = text.lines().filter_map(|line| line.split_once(" = ")).filter(|(name, _)| *name != "base");
    for (name, value) in fields {
        let (_, loaded) = device.split_once(&format!(" {name}: ")).unwrap_or_else(|| panic!("{name} was dropped"));
        let rest = loaded.strip_prefix(value);
        assert!(rest.is_some_and(|rest| rest.starts_with([',', ' '])), "{name} is not {value} in {device}");
    }
    Project::new().warpglass("gpus").arg(path).finish().exits(0).prints("stored: A card of one's own");
}

fn commands_keep_every_option() {
    for line in fs::read_to_string(stored("commands.txt")).unwrap().lines() {
        let (command, options) = line.split_once(' ').unwrap_or((line, ""));
        let outcome = Project::new().warpglass(&format!("{command} --help")).finish();
        let offered: Vec<_> = outcome.exits(0).stdout.split([' ', ',', '\n']).collect();
        for option in options.split_whitespace() {
            assert!(offered.contains(&option), "`{command}` has lost {option}");
        }
    }
}
