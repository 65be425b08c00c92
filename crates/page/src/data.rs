//! The run as the page's scripts get it. `assets/scripts/data.js` has the types.

use explain::Explanation;
use report::text::{counted, printable};
use report::{Annotations, Kind, Severity, Timeline};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Page;
use crate::excerpts::Excerpts;
use crate::kernels::{Labels, changes, kernels, whole_run};
use crate::remark::{Remark, remarks};

// The bytes that each part may take. With the scripts, they add up to less than 10 MB.
const KERNEL_BYTES: usize = 4_000_000;
const SOURCE_BYTES: usize = 2_000_000;
const REMARK_BYTES: usize = 1_000_000;
const SPAN_BYTES: usize = 600_000;
const RANGE_BYTES: usize = 400_000;
const TOTAL_BYTES: usize = 100_000;
const MARK_BYTES: usize = 100_000;
const STREAM_NAME_BYTES: usize = 20_000;
const CHANGE_BYTES: usize = 400_000;
const TRANSFER_BYTES: usize = 300_000;
const UNCHECKED_BYTES: usize = 200_000;
const MISMATCH_BYTES: usize = 200_000;
const NOTICE_BYTES: usize = 50_000;
const MAX_OUTPUT_CHARACTERS: usize = 50_000;
const MAX_TITLE_CHARACTERS: usize = 200;

pub fn of(page: &Page) -> Value {
    let report = page.report;
    let all_remarks: Vec<_> = report.stops.iter().map(Remark::from).chain(remarks(report)).collect();
    let count = |severity| all_remarks.iter().filter(|remark| remark.severity == severity).count();

    let (remarks, lost_remarks) = within(REMARK_BYTES, &all_remarks);
    let summary = report.summary();
    let labels = Labels::of(report);
    let whole_run = whole_run(report, &summary);
    let (kernels, lost_kernels) = within(KERNEL_BYTES, kernels(page, summary.kernels, &labels));
    let (changes, lost_changes) = within(CHANGE_BYTES, changes(report, &labels));
    let (transfers, lost_transfers) = within(TRANSFER_BYTES, &report.transfers);
    let Timeline { seconds, spans, omitted_spans, nvtx } = &report.timeline;
    let (spans, lost_spans) = within(SPAN_BYTES, spans);
    let (mut notices, lost_notices) = within(NOTICE_BYTES, &report.notices);
    let (unchecked, lost_unchecked) = within(UNCHECKED_BYTES, report.unchecked.iter().map(Remark::from));
    let (mismatches, lost_mismatches) = within(MISMATCH_BYTES, &report.mismatches);
    let lost = [
        (lost_remarks, "remark"),
        (lost_kernels, "kernel"),
        (lost_changes, "comparison"),
        (lost_transfers, "transfer"),
        (lost_mismatches, "wrong buffer"),
        (lost_notices + lost_unchecked, "note"),
    ];
    for (count, noun) in lost.into_iter().filter(|&(count, _)| count > 0) {
        notices.push(format!("this page has no room for {}; `--json FILE` has them all", counted(count, noun)).into());
    }

    let mut run = json!({
        "title": shortened(page.title, MAX_TITLE_CHARACTERS),
        "mode": report.mode,
        "gpu": shortened(&report.gpu, MAX_TITLE_CHARACTERS),
        "peaks": report.peaks,
        "seconds": summary.seconds,
        "baseline": whole_run,
        "changes": changes,
        "program_exit_code": report.program_exit_code,
        "launch_count": report.launch_count,
        "observed_launch_count": report.observed_launch_count,
        "is_whole": report.unchecked.is_empty(),
        "suppressed": report.suppressed,
        "severities": {
            "error": count(Severity::Error),
            "warning": count(Severity::Warning),
            "hint": count(Severity::Hint),
        },
        "mismatches": mismatches,
        "explanations": explanations(&all_remarks),
        "compiler_output": shortened(&report.compiler_output, MAX_OUTPUT_CHARACTERS),
        "timeline": {
            "seconds": seconds,
            "spans": spans,
            "omitted_spans": omitted_spans + lost_spans,
            "nvtx": annotations(nvtx),
        },
    });
    let mut excerpts = Excerpts::default();
    for (name, part) in [
        ("remarks", remarks),
        ("unchecked", unchecked),
        ("kernels", kernels),
        ("transfers", transfers),
        ("notices", notices),
    ] {
        run[name] = part.into();
        excerpts.adopt_places(&mut run[name]);
    }
    run["files"] = excerpts.files(SOURCE_BYTES);
    run
}

fn annotations(nvtx: &Annotations) -> Value {
    let (ranges, lost_ranges) = within(RANGE_BYTES, &nvtx.ranges);
    let (totals, lost_totals) = within(TOTAL_BYTES, &nvtx.totals);
    let (marks, lost_marks) = within(MARK_BYTES, &nvtx.marks);
    json!({
        "ranges": ranges,
        "omitted_ranges": nvtx.omitted_ranges + lost_ranges,
        "totals": totals,
        "omitted_totals": nvtx.omitted_totals + lost_totals,
        "marks": marks,
        "omitted_marks": nvtx.omitted_marks + lost_marks,
        "stream_names": within(STREAM_NAME_BYTES, &nvtx.stream_names).0,
    })
}

/// By kind, for the kinds that the run has.
fn explanations(remarks: &[Remark]) -> Value {
    let kinds = Kind::ALL.iter().filter(|kind| remarks.iter().any(|remark| remark.kind == kind.name()));
    let entry = |&kind: &Kind| {
        let Explanation { what, why, diff, .. } = Explanation::of(kind);
        (kind.name(), json!({ "what": what, "why": why, "diff": diff }))
    };
    kinds.map(entry).collect()
}

/// JSON in which nothing can end the `<script>` element that holds it, or open a comment there.
pub fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// Users' text, with its control characters made visible.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// The items that fit in `bytes`, earlier ones first, and how many did not.
fn within(mut bytes: usize, items: impl IntoIterator<Item = impl Serialize>) -> (Vec<Value>, u64) {
    let mut kept = Vec::new();
    let mut lost = 0;
    for item in items {
        let mut value = json!(item);
        drop_library_frames(&mut value);
        make_printable(&mut value);
        match bytes.checked_sub(embedded(&value).len() + 1) {
            Some(left) => {
                bytes = left;
                kept.push(value);
            }
            None => lost += 1,
        }
    }
    (kept, lost)
}

/// The frames of libraries are many, have long names, and would bring their headers into the page.
fn drop_library_frames(value: &mut Value) {
    let stacks = value.get_mut("locations").and_then(Value::as_array_mut).into_iter().flatten();
    for stack in stacks.filter_map(|place| place.get_mut("stack")?.as_array_mut()) {
        stack.retain(|frame| frame.get("library").is_none());
    }
}

/// Paths stay as they are, since the files have yet to be read.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "file").for_each(|(_, field)| make_printable(field));
        }
        _ => {}
    }
}
