//! What a reader of the page sees and does.

use std::sync::LazyLock;

use report::{Finding, Kind, Location, Mode, Operation, Report, Stop};
use warpglass_page::Page;

use crate::chromium::Chromium;
use crate::runs::{Project, SOURCE, compared, finished, page};
use crate::{figures, navigation, phone};

pub type Scene = fn(&mut Chromium);

/// One test, since starting the browser is most of the cost.
#[test]
fn the_page_works_in_chromium() {
    let Some(mut browser) = Chromium::start() else { return };
    let scenes: &[Scene] = &[
        a_chosen_line_shows_its_lanes,
        a_line_of_a_function_shows_each_call,
        contended_atomics_do_not_look_ideal,
        a_headline_names_only_lanes_that_wait_for_each_other,
        the_keyboard_is_enough,
        kernels_timeline_and_baseline_are_drawn,
        ranges_are_drawn_and_their_names_stay_text,
        findings_stand_at_their_lines,
        the_calls_that_lead_to_a_finding_can_be_chosen,
        a_run_that_saw_nothing_does_not_look_clean,
        wrong_values_are_mapped,
        users_text_stays_text,
        a_huge_run_opens,
    ];
    for scene in [scenes, figures::SCENES, navigation::SCENES, phone::SCENES].concat() {
        scene(&mut browser);
        browser.assert_quiet();
    }
}

fn open_profile(browser: &mut Chromium) {
    let project = Project::new("transpose.cu", SOURCE);
    let report = project.profile(vec![project.launch("transpose", 32)]);
    browser.open(&compared(report, &project.profile(vec![project.launch("transpose", 33)])));
}

fn a_chosen_line_shows_its_lanes(browser: &mut Chromium) {
    open_profile(browser);
    browser.assert_shows(".line[aria-current] .in-place", "declare tile[32][33]");
    browser.assert_shows(".line[aria-current] .heat", "×32");
    assert_eq!(browser.texts(".listing .comment"), ["/* A transpose,", "   and other ways to ask for memory. */"]);

    // Each picture has as many passes, sectors or turns as the profiler counted.
    for (line, headline, unit, count) in [
        (4, "32 sectors where 4 would do, in 32 cache lines", ".sector", 32),
        (6, "5 sectors where 4 would do, in 2 cache lines", ".sector", 5),
        (7, "32 lanes pile onto banks 0–1: 32 passes, where 2 would do", ".pass", 32),
        (8, "4 addresses take 4 turns, where 1 would do", ".turn", 4),
        (9, "8 sectors where 4 would do, in 2 cache lines", ".sector", 8),
        (10, "No conflict: 2 passes", ".pass", 2),
    ] {
        browser.click(&format!("[data-line='{line}'] code"));
        assert_eq!(browser.texts(".request h3"), [headline]);
        assert_eq!(browser.texts(".lane.active .wire").len(), 32);
        assert_eq!(browser.texts(&format!(".request {unit}")).len(), count, "line {line}");
    }
    browser.click("[data-line='5'] code");
    let now_and_then = ["32 lanes pile onto bank 0: 32 passes, where 1 would do", "No conflict: 1 pass"];
    assert_eq!(browser.texts(".request h3"), now_and_then);
    assert_eq!(browser.texts(".request .late").len(), 31 + 1, "31 lanes wait, and the legend says so");
    assert_eq!(browser.texts(".explanation ins"), [""; 0]);
    browser.click(".explanation summary");
    browser.assert_shows(".explanation ins", "tile[32][33]");
}

fn a_line_of_a_function_shows_each_call(browser: &mut Chromium) {
    let project = Project::new("transpose.cu", SOURCE);
    let mut launch = project.launch("transpose", 32);
    let access = &mut launch.accesses[6];
    let part = |line| report::AccessPart { calls: vec![project.at(line)], counts: access.counts, ..Default::default() };
    access.parts = vec![part(4), part(5)];
    browser.open(&page(&project.profile(vec![launch])).html());
    browser.click("[data-line='10'] code");
    assert_eq!(browser.texts("td a.place"), ["transpose.cu:4", "transpose.cu:5"]);
}

fn contended_atomics_do_not_look_ideal(browser: &mut Chromium) {
    let project = Project::new("transpose.cu", SOURCE);
    let mut launch = project.launch("transpose", 32);
    launch.accesses[6].op = Operation::Atomic;
    browser.open(&page(&project.profile(vec![launch])).html());
    browser.click("[data-line='10'] code");
    assert_eq!(browser.texts(".request h3.wasteful"), ["32 lanes update one address"]);
}

fn a_headline_names_only_lanes_that_wait_for_each_other(browser: &mut Chromium) {
    let project = Project::new("transpose.cu", SOURCE);
    for (addresses, headline) in [
        ([0, 128, 4, 8], "2 lanes pile onto bank 0: 2 passes, where 1 would do"),
        ([0, 128, 4, 132], "2-way bank conflicts: 2 passes, where 1 would do"),
    ] {
        let mut launch = project.launch("transpose", 32);
        let sample = launch.accesses[1].sample.as_mut().unwrap();
        sample.addresses = (0..32).map(|lane| addresses.get(lane).copied()).collect();
        sample.cost = 2;
        browser.open(&page(&project.profile(vec![launch])).html());
        assert_eq!(browser.texts(".request h3"), [headline]);
    }
}

fn the_keyboard_is_enough(browser: &mut Chromium) {
    open_profile(browser);
    browser.press("ArrowDown");
    browser.assert_shows(".panel h2", "transpose.cu:6");
    for key in ["Tab", "Tab", "End"] {
        browser.press(key);
    }
    browser.assert_shows(".readout", "Lane 31, thread (31,0,0): byte 128 of the allocation, sector 0 of cache line 1.");

    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.evaluate(background);
    browser.click("#theme");
    assert_ne!(browser.evaluate(background), before);
}

fn kernels_timeline_and_baseline_are_drawn(browser: &mut Chromium) {
    open_profile(browser);
    browser.click("[href='#kernels']");
    for text in [
        "2 warps, which leaves 16 lanes empty",
        "16 blocks, in 32 of its 64 places for warps (50%), limited by registers",
        "leave 104 SMs idle",
        "50% at 48",
        "transpose.cu:5shared load132 wavefronts1",
        "An estimated 1.02 GFLOP/s of FP32",
    ] {
        browser.assert_shows(".card", text);
    }
    assert_eq!(browser.texts(".flow + text"), ["256 B", "2 KiB", "1 KiB"]);

    browser.click("[href='#timeline']");
    browser.click(".track .span");
    browser.press("Home");
    browser.assert_shows(".readout", "kernel: transpose, in stream 0, from 0 ns for 4 µs");
    browser.assert_shows("tr", "copy to the device");

    browser.click("[href='#baseline']");
    browser.click("[href='#baseline/1']");
    browser.assert_shows("tr", "wavefronts3970▲ 79.5%");
    assert_eq!(browser.texts(".request h3")[0], "No conflict: 1 pass");
    browser.click(".browser .place[href='#source/0/5']");
    browser.assert_shows(".line[aria-current]", "tile[x][y]");
}

fn ranges_are_drawn_and_their_names_stay_text(browser: &mut Chromium) {
    let name = "</script><marquee>step".to_owned();
    let project = Project::new("transpose.cu", SOURCE);
    let mut report = project.profile(vec![project.launch("transpose", 32)]);
    let range = report::NamedRange { name: name.clone(), end: 4e-6, ..Default::default() };
    let nvtx = &mut report.timeline.nvtx;
    nvtx.ranges = vec![range.clone(), range];
    nvtx.totals = vec![report::RangeTotal { name: name.clone(), count: 2, ..Default::default() }];
    nvtx.marks = vec![report::NvtxMark { name: name.clone(), domain: "solver".to_owned(), time: 4e-6 }];
    nvtx.stream_names.insert(0, name.clone());
    browser.open(&page(&report).html());
    browser.click("[href='#timeline']");
    // The two overlap, so each has a row.
    assert_eq!(browser.texts(".span.range:only-child:not(i)"), [name.clone(), name.clone()]);
    browser.assert_shows(".streams", &format!("stream 0: {name}"));
    browser.assert_shows(".range-name", &name);
    browser.click(".track .span");
    browser.press("End");
    browser.assert_shows(".readout", &format!("mark: solver: {name}"));
    assert_eq!(browser.evaluate("document.querySelectorAll('marquee').length"), 0);
}

fn findings_stand_at_their_lines(browser: &mut Chromium) {
    let project = Project::new("race.cu", "tile[x] = 1;\n/* 求和 */ sum += tile[y]; // all\n");
    let race = Finding::new(Kind::DataRace, "threads race").help("add a barrier").times(3584);
    let race =
        race.at(Location::new(&project.file, 2, 14).labelled("read here")).at(project.at(1).labelled("written here"));
    let leak = Finding::new(Kind::Leak, "never freed").at(Location::new("/no/such/file.cu", 7, 0));
    browser.open(&page(&Report { findings: vec![race, leak], ..finished(Mode::Check, 1) }).html());
    assert_eq!(browser.texts("#verdict .badge"), ["✕1 error", "▲1 warning"]);
    assert_eq!(browser.texts("[data-line='2'] .marked").concat(), "sum += tile[y]");
    browser.assert_shows("[data-line='2'] .in-place", "threads race");
    browser.assert_shows(".remark.chosen .help", "add a barrier");
    browser.click(".remark.chosen summary");
    browser.assert_shows(".remark.chosen .explanation ins", "__syncthreads();");
    browser.assert_shows("[data-line='1'] .in-place", "written here");
    browser.assert_shows(".remark.chosen", "3,584 times");
    browser.click(".panel [href='#source/1/7']");
    browser.assert_shows(".line[aria-current]", "(no source)");
}

fn the_calls_that_lead_to_a_finding_can_be_chosen(browser: &mut Chromium) {
    let project = Project::new("a.cu", SOURCE);
    let findings = vec![Finding::new(Kind::OutOfBounds, "too far").at(project.called_at(2, 5))];
    browser.open(&page(&Report { findings, ..finished(Mode::Check, 1) }).html());
    browser.assert_shows(".remark .stack", "called from a.cu:5 in kernel");
    browser.click(".stack a");
    browser.assert_shows("[data-line='5'] .in-place", "in this call of helper");
}

fn a_run_that_saw_nothing_does_not_look_clean(browser: &mut Chromium) {
    let unchecked = vec![report::Unchecked::new(report::Gap::KernelFilter).in_kernel("scan")];
    browser.open(&page(&Report { unchecked, ..finished(Mode::Check, 1) }).html());
    assert_eq!(browser.texts("#verdict"), ["▲not all was checked"]);
    browser.assert_shows(".unchecked", "in kernel scan");
    browser.open(&page(&finished(Mode::Check, 1)).html());
    assert_eq!(browser.texts("#verdict"), ["✓ no findings"]);
    for mode in [Mode::Run, Mode::Profile] {
        browser.open(&page(&finished(mode, 1)).html());
        assert_eq!(browser.texts(".clean"), [""; 0]);
        browser.assert_shows(".empty", "does not look for races");
    }
    browser.open(&page(&finished(Mode::Check, 0)).html());
    assert_eq!(browser.texts("#verdict"), ["▲no launch was seen"]);
    let stops = vec![Stop::tool_error("it did not compile")];
    let compiler_output = "a.cu(1): error".to_owned();
    browser.open(&page(&Report { stops, compiler_output, ..Report::default() }).html());
    assert_eq!(browser.texts("#verdict"), ["✕1 error"]);
    browser.assert_shows("pre", "a.cu(1): error");
}

fn wrong_values_are_mapped(browser: &mut Chromium) {
    let map = report::MismatchMap {
        columns: 5,
        cell: [2, 2],
        wrong: vec![vec![0, 1, 2], vec![0, 0, 1]],
        elements: vec![vec![4, 4, 2], vec![2, 2, 1]],
    };
    let mismatch = report::Mismatch {
        shape: vec![3, 5],
        pattern: Some("all in the last 2 columns".to_owned()),
        debug_command: Some("warpglass debug <marquee>".to_owned()),
        map,
        ..Default::default()
    };
    let report = Report { mismatches: vec![mismatch], program_exit_code: Some(1), ..finished(Mode::Run, 1) };
    browser.open(&page(&report).html());
    assert_eq!(browser.texts("#verdict"), ["✕1 wrong buffer"]);
    browser.assert_shows(".pattern", "all in the last 2 columns");
    assert_eq!(browser.texts("rect.wasted"), ["rows 0 to 1, columns 2 to 3: 1 of 4 wrong"]);
    assert_eq!(browser.texts("rect.late"), ["rows 0 to 1, column 4: 2 of 2 wrong", "row 2, column 4: 1 of 1 wrong"]);
    assert_eq!(browser.texts(".mismatch pre"), ["warpglass debug <marquee>"]);
}

fn users_text_stays_text(browser: &mut Chromium) {
    let text = "</script><!--<script><marquee title=\"'>&amp;{scripts}\u{1b}[2J\u{202e}";
    let shown = text.replace('\u{1b}', "␛").replace('\u{202e}', "\u{fffd}");
    let project = Project::new(text, &SOURCE.replace("tile", text));
    let mut report = project.profile(vec![project.launch(text, 32)]);
    report.findings = vec![Finding::new(Kind::Leak, text).help(text).note(text).at(project.at(5).labelled(text))];
    report.gpu = text.to_owned();
    report.compiler_output = text.to_owned();
    report.notices = vec![text.to_owned()];
    let baseline = report::Baseline::new(&report, 0.0);
    baseline.judge(&mut report);
    browser.open(&Page { title: text, baseline: baseline.kernels(), ..page(&report) }.html());
    for (view, selector) in [("source", ".line > code"), ("findings", "pre"), ("kernels", "h2"), ("timeline", ".span")]
    {
        browser.choose_tab(view);
        browser.assert_shows(selector, &shown);
    }
    browser.choose_tab("baseline");
    browser.click("[href='#baseline/1']");
    browser.assert_shows("h2", &shown);
    assert_eq!(browser.texts("h1"), [shown]);
    assert_eq!(browser.evaluate("document.querySelectorAll('marquee, script').length"), 2);
}

/// 10,000 launches of which no two are alike, of 2,000 kernels, in a generated source.
static HUGE_PAGE: LazyLock<String> = LazyLock::new(|| {
    let project = Project::new("generated.cu", &format!("{SOURCE}{}", "if (a < b) c <<= 1;\n".repeat(100_000)));
    let launch = |index: u32| {
        let launch = project.launch(&format!("kernel<{}>", index % 2000), 32);
        report::Launch { grid: [index + 1, 1, 1], launched_at: project.at(10 * index + 20), ..launch }
    };
    page(&project.profile((0..10_000).map(launch).collect())).html()
});

fn a_huge_run_opens(browser: &mut Chromium) {
    browser.open(&HUGE_PAGE);
    browser.assert_shows("#subtitle", "10,000 launches");
    browser.assert_shows(".request h3", "32 lanes pile onto bank 0");
    // The far end of a listing is drawn when it is asked for, and brought into sight.
    browser.press("End");
    browser.assert_shows(".line[aria-current]", "if (a < b)");
    let top = browser.evaluate("document.querySelector('.line[aria-current]').getBoundingClientRect().top");
    assert!((0.0..900.0).contains(&top.as_f64().unwrap()), "{top}");
    browser.evaluate("location.hash = '#source/0/99999'");
    browser.assert_shows(".line[aria-current]", "99999(this line is left out of the page)");
    browser.click("[href='#findings']");
    browser.assert_shows(".remarks", "this page has no room for");
    browser.click("[href='#timeline']");
    browser.assert_shows(".card", "the first 2,000 of 10,000 operations");
}

#[test]
fn a_huge_run_makes_a_page_under_10_mb() {
    assert!(HUGE_PAGE.len() < 10_000_000);
}
