//! Saved launches: from the virtual GPU, and those in `tests/stored/launches`, which an H100 ran.

use std::fs;

use serde_json::Value;

use crate::support::{Finish, Project, items, trials};

trials!(
    a_saved_launch_replays_with_no_program,
    a_replay_finds_what_the_program_had,
    what_cannot_be_saved_says_so_and_the_program_goes_on,
    launches_from_a_real_gpu_are_checked_and_profiled,
    launches_from_a_real_gpu_are_compared,
    what_a_real_capture_lacks_is_no_finding,
    a_spoilt_file_and_a_useless_option_are_refused,
    without_a_gpu_hardware_says_so,
);

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/launches");
const SCENES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hardware/scenes.cu");

fn with_stored() -> Project {
    let project = Project::new();
    for entry in fs::read_dir(STORED).unwrap().map(Result::unwrap) {
        project.write(entry.file_name(), fs::read(entry.path()).unwrap());
    }
    project
}

fn saving(project: &Project, options: &str, scene: &str) -> crate::support::Outcome {
    project.warpglass(&format!("check --gpu h100 --save-launches kept {options} '{SCENES}' -lcuda -- {scene}")).finish()
}

fn column(report: &Value, table: &str, field: &str) -> Vec<String> {
    items(&report[table]).map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

fn a_saved_launch_replays_with_no_program() {
    let project = Project::new();
    saving(&project, "", "pointers").exits(0).prints("OK");
    saving(&project, "", "tensor-map").exits(0).prints("OK");
    let mut names = project.listing("kept");
    names.sort();
    assert_eq!(names, ["0001-follow.launch", "0002-follow.launch", "0003-load_tile.launch"]);
    let replay = project.warpglass("run kept/0001-follow.launch kept/0003-load_tile.launch").finish();
    assert_eq!((replay.status, &*replay.stdout, &*replay.stderr), (Some(0), "follow 35\n", ""));
    project.warpglass("check kept/0002-follow.launch kept/0003-load_tile.launch --json report.json").finish().exits(0);
    assert_eq!(column(&project.report(), "unchecked", "reason"), ["replayed-launch"]);
    assert_eq!(project.report()["gpu"], "h100");
    project.warpglass("compare kept/0001-follow.launch").finish().exits(0).says("were not compared");
}

fn a_replay_finds_what_the_program_had() {
    let project = Project::new();
    saving(&project, "--launches 1 --json report.json", "overrun").exits(1);
    let mut live = project.report()["findings"][0].clone();
    // The program overruns in later launches too, and only its first is replayed.
    live["count"] = 1.into();
    project.warpglass("check kept/0001-follow.launch --json report.json").finish().exits(1);
    assert_eq!(project.report()["findings"], serde_json::json!([live]));
    project.warpglass("check --blocks 3 kept/0001-follow.launch").finish().exits(0).says("only the first blocks");
}

fn what_cannot_be_saved_says_so_and_the_program_goes_on() {
    let project = Project::new();
    saving(&project, "--kernel 'read_block|sample|distance'", "beyond").prints("OK").says("`sample` was not saved");
    assert_eq!(project.listing("kept").len(), 2);
    project.warpglass("check kept/0002-by_distance.launch").finish().exits(0).says("incomplete-replay");
    project.warpglass("check kept/0001-read_block.launch").finish().exits(0).says("no findings");
    let limited =
        format!("ulimit -f 8; $WARPGLASS check --gpu h100 --save-launches full '{SCENES}' -lcuda -- pointers");
    project.shell(&limited).finish().exits(0).prints("OK").says("so the capture ends");
    assert!(project.listing("full").is_empty());
}

fn launches_from_a_real_gpu_are_checked_and_profiled() {
    let project = with_stored();
    project.warpglass("check overrun.launch").finish().exits(1).says("the index is 128").says("launched at scenes.cu:");
    project.warpglass("profile sum.launch --json report.json").finish().exits(0).says("measured");
    let report = project.report();
    assert!(report["launches"][0]["measured_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(report["gpu"], "h100");
}

fn launches_from_a_real_gpu_are_compared() {
    let project = with_stored();
    project.warpglass("compare sum.launch tensor-map.launch").finish().exits(0).says("2 launches: no findings\n");
    project.warpglass("compare sum.launch --blocks 1").finish().exits(0).says("block-limit");
    let outcome = project.warpglass("compare race.launch --json report.json").finish();
    outcome.exits(1).says("word 0 (byte 0)").says("and 64 here").says("fix the `data-race`");
    let mut kinds = column(&project.report(), "findings", "kind");
    kinds.sort();
    assert_eq!(kinds, ["data-race", "hardware-mismatch"]);
}

fn what_a_real_capture_lacks_is_no_finding() {
    let project = with_stored();
    project.warpglass("check heap.launch waiting.launch --json report.json").finish().exits(0);
    assert_eq!(column(&project.report(), "unchecked", "reason"), ["replayed-launch", "incomplete-replay"]);
    assert_eq!(project.report()["unchecked"][1]["kernels"], serde_json::json!(["await", "read_block"]));
    project.warpglass("check texture.launch").finish().exits(125).says("`sample` cannot be replayed");
}

fn a_spoilt_file_and_a_useless_option_are_refused() {
    let project = with_stored();
    let whole = fs::read(project.path("race.launch")).unwrap();
    project.write("cut.launch", &whole[..whole.len() / 2]).write("text.launch", "hello");
    for (arguments, message) in [
        ("check race.launch cut.launch", "cut.launch is cut short"),
        ("run text.launch", "text.launch is no saved launch"),
        ("run absent.launch", "absent.launch cannot be read"),
        ("check --hardware race.launch", "not captured again"),
        ("check --blocks 2 true", "`--blocks` bounds a replay"),
        ("run --launches 2 true", "`--launches` bounds a capture"),
        ("run --save-launches race.launch/x true", "cannot save launches in"),
    ] {
        project.warpglass(arguments).finish().exits(125).says(message);
    }
}

fn without_a_gpu_hardware_says_so() {
    let project = Project::new();
    for arguments in ["run --hardware true", "compare true", "gpus --measure"] {
        project.warpglass(arguments).env("CUDA_VISIBLE_DEVICES", "").finish().exits(125).says("there is no real GPU");
    }
}
