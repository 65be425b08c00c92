//! The structure that SARIF 2.1.0 and its readers ask for.

use std::fs;
use std::path::Path;

use report::{Finding, Gap, Kind, Location, Mode, Remedy, Report, Stop, Unchecked};
use serde_json::{Value, json};

use crate::runs::{Project, SOURCE, finished};

fn run_of(report: &Report, folder: &Path) -> Value {
    let mut log: Value = serde_json::from_str(&warpglass_page::sarif(report, folder, "app")).unwrap();
    assert_eq!((&log["version"], log["runs"].as_array().unwrap().len()), (&json!("2.1.0"), 1));
    log["runs"][0].take()
}

#[test]
fn a_finding_is_placed_from_the_top_of_its_repository() {
    let project = Project::new("src/求 和.cu", "tile[x] = 1;\n/* 求和 */ sum += tile[y]; // all\n");
    let root = project.folder.path();
    let build = project.folder.path().join("build");
    [root.join(".git"), build.clone()].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let read = Location::new(build.join("../src/求 和.cu").to_str().unwrap(), 2, 14).labelled("read here");
    let race = Finding::new(Kind::DataRace, "threads race").help("add a barrier").times(31);
    let findings = vec![race.at(read).at(Location::new("/elsewhere/a.h", 9, 0))];

    let mut run = run_of(&Report { findings, ..finished(Mode::Check, 1) }, &build);
    run["results"][0].as_object_mut().unwrap().remove("partialFingerprints").unwrap();
    assert_eq!(run["originalUriBaseIds"]["SRCROOT"]["uri"], format!("file://{}/", root.display()));
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    let expected = json!([{
        "ruleId": "data-race",
        "ruleIndex": 0,
        "level": "error",
        "occurrenceCount": 31,
        "message": { "text": "threads race\n求 和.cu:2: read here\n[a.h:9](1)\nnote: 31 times\nhelp: add a barrier" },
        "locations": [{
            "id": 0,
            "message": { "text": "read here" },
            "physicalLocation": {
                "artifactLocation": { "uri": "src/%E6%B1%82%20%E5%92%8C.cu", "uriBaseId": "SRCROOT" },
                "region": { "startLine": 2, "startColumn": 10, "endColumn": 24 },
            },
        }],
        "relatedLocations": [{
            "id": 1,
            "physicalLocation": { "artifactLocation": { "uri": "file:///elsewhere/a.h" }, "region": { "startLine": 9 } },
        }],
    }]);
    assert_eq!(run["results"], expected);
}

#[test]
fn every_result_has_a_rule_and_a_place() {
    let findings = Kind::ALL.iter().rev().map(|&kind| Finding::new(kind, "x").at(Location::default())).collect();
    let run = run_of(&Report { findings, ..finished(Mode::Check, 1) }, Path::new("/project"));
    let results = run["results"].as_array().unwrap();
    assert_eq!(results.len(), Kind::ALL.len());
    for result in results {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!((&rule["id"], &rule["defaultConfiguration"]["level"]), (&result["ruleId"], &result["level"]));
        let place =
            json!({ "artifactLocation": { "uri": "app", "uriBaseId": "SRCROOT" }, "region": { "startLine": 1 } });
        assert_eq!(result["locations"][0]["physicalLocation"], place);
    }
}

#[test]
fn a_hint_is_a_note_unless_it_is_denied() {
    let project = Project::new("transpose.cu", SOURCE);
    let mut report = project.profile(vec![project.launch("transpose", 32)]);
    let levels = |report: &Report| -> Vec<Value> {
        run_of(report, project.folder.path())["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|r| r["level"].clone())
            .collect()
    };
    assert_eq!(levels(&report), ["note"]);
    report.findings.push(Finding::new(Kind::BankConflict, "denied").severity(report::Severity::Error));
    assert_eq!(levels(&report), ["error"]);
}

#[test]
fn a_stop_fails_the_invocation_and_its_text_stays_text() {
    let stops = vec![Stop::unsupported("f[0](1) {0} \x1b")];
    let run = run_of(&Report { stops, exit_code: 125, ..Report::default() }, Path::new("/"));
    let invocation = &run["invocations"][0];
    assert_eq!((&invocation["executionSuccessful"], &invocation["exitCode"]), (&json!(false), &json!(125)));
    assert_eq!(invocation["toolExecutionNotifications"][0]["message"]["text"], "f[0]\\(1) {{0}} ␛");
    assert_eq!((&run["results"], &run["originalUriBaseIds"]["SRCROOT"]["uri"]), (&json!([]), &json!("file:///")));
}

#[test]
fn a_result_has_the_stack_of_each_place() {
    let project = Project::new("a.cu", SOURCE);
    let findings = vec![Finding::new(Kind::OutOfBounds, "too far").at(project.called_at(2, 5).labelled("read"))];
    let run = run_of(&Report { findings, ..finished(Mode::Check, 1) }, project.folder.path());
    let result = &run["results"][0];
    assert_eq!(result["message"]["text"], "too far\na.cu:2, called from a.cu:5: read");
    let frame = |frame: &Value| {
        let place = &frame["location"];
        json!([place["logicalLocations"][0]["fullyQualifiedName"], place["physicalLocation"]["region"]["startLine"]])
    };
    let frames: Value = result["stacks"][0]["frames"].as_array().unwrap().iter().map(frame).collect();
    assert_eq!(frames, json!([["helper", 2], ["kernel", 5]]));
}

#[test]
fn what_was_not_checked_is_a_warning_of_the_invocation() {
    let unchecked = vec![Unchecked::new(Gap::KernelFilter).in_kernel("scan")];
    let run = run_of(&Report { unchecked, ..finished(Mode::Check, 1) }, Path::new("/"));
    let notification = &run["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(notification["level"], "warning");
    assert_eq!(notification["descriptor"]["id"], "unchecked/kernel-filter");
    assert!(notification["message"]["text"].as_str().unwrap().contains("in kernel `scan`"));
}

fn result_of(finding: Finding, project: &Project) -> Value {
    run_of(&Report { findings: vec![finding], ..finished(Mode::Check, 1) }, project.folder.path())["results"][0].take()
}

#[test]
fn a_symbolic_link_is_named_by_the_file_that_it_leads_to() {
    let project = Project::new("real/x.cu", SOURCE);
    std::os::unix::fs::symlink("real/x.cu", project.folder.path().join("link.cu")).unwrap();
    let result = result_of(Finding::new(Kind::Leak, "never freed").at(Location::new("link.cu", 4, 0)), &project);
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "real/x.cu");
}

#[test]
fn the_message_links_to_the_other_lines() {
    let project = Project::new("a[1].cu", SOURCE);
    let finding = Finding::new(Kind::OutOfBounds, "too far").at(project.at(4)).at(project.at(5).labelled("f[0](1)"));
    let finding = Finding { launched_at: Some(project.at(12)), ..finding.remedy(Remedy::SizeDynamicShared) };
    let result = result_of(finding, &project);
    let links: Vec<_> = result["message"]["text"].as_str().unwrap().lines().skip(1).take(2).collect();
    assert_eq!(links, [r"[a\[1\].cu:5](1): f[0]\(1)", r"[a\[1\].cu:12](2): launched here"]);
    let launch = &result["relatedLocations"][1];
    assert_eq!((&launch["id"], &launch["physicalLocation"]["region"]["startLine"]), (&json!(2), &json!(12)));
}

#[test]
fn a_fingerprint_follows_a_line_that_moves() {
    let fingerprint = |source: &str, line| {
        let project = Project::new("a.cu", source);
        let result = result_of(Finding::new(Kind::Leak, "never freed").at(project.at(line)), &project);
        result["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().to_owned()
    };
    assert_eq!(fingerprint(SOURCE, 4), fingerprint(&format!("// new\n{SOURCE}"), 5));
    assert_ne!(fingerprint(SOURCE, 4), fingerprint(SOURCE, 5));
}

#[test]
fn a_log_holds_no_more_results_than_github_takes() {
    let findings = vec![Finding::new(Kind::Leak, ""); 25_001];
    let log = warpglass_page::sarif(&Report { findings, ..finished(Mode::Check, 1) }, Path::new("/"), "app");
    assert_eq!(log.matches("ruleIndex").count(), 25_000);
    assert!(log.contains("this log holds the first 25,000 of 25,001 results"));
}
