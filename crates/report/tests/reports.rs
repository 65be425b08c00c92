//! Records in, report out.

use std::fs;

use warpglass_report::terminal::Terminal;
use warpglass_report::*;

const SOURCE: &str = "\
__global__ void matmul() {
    tile[ty][tx] = a[row * n + t + tx]; // \x1b[2J
    for (int k = 0; k < 16; k++)

        // the inner product

        sum += tile[k][tx] * b[k];
    flag = 1; // warpglass: allow same-value-race
}
";

struct Run {
    folder: tempfile::TempDir,
    recorder: Recorder,
}

impl Run {
    fn new() -> Run {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("matmul.cu"), SOURCE).unwrap();
        Run { recorder: Recorder::new(Some(&folder.path().join("records"))), folder }
    }

    fn place(&self, line: u32, column: u32) -> Location {
        Location::new(self.folder.path().join("matmul.cu").to_str().unwrap(), line, column)
    }

    fn report(&self, mode: Mode, exit_code: i32, policy: &Policy) -> Report {
        let outcome =
            RunOutcome { mode, gpu: "a100".into(), program_exit_code: Some(exit_code), ..RunOutcome::default() };
        gather(read_records(&self.folder.path().join("records")), outcome, policy)
    }

    fn launch(&self, line: u32, sectors: u64) {
        let counts = Counts { requests: 8, sectors, ideal_sectors: 32, ..Counts::default() };
        let file = self.place(line, 0).file;
        let space = Space::Global;
        let op = Operation::Load;
        let accesses =
            vec![Access { file, line, space, op, counts, estimated_seconds: 1e-6, sample: None, parts: Vec::new() }];
        let mut costs = Costs::default();
        costs.add_launch(Launch {
            kernel: "k".into(),
            count: 1,
            estimated_seconds: 2e-6,
            accesses,
            ..Launch::default()
        });
        self.recorder.launched(true, 1);
        self.recorder.record(&Record::Costs(Box::new(costs)));
    }
}

#[test]
fn one_bug_is_one_finding_that_reads_like_a_compiler_error() {
    let run = Run::new();
    let read = run.place(7, 9).labelled("read here");
    let write = run.place(2, 5).labelled("written here");
    let race = || Finding::new(Kind::DataRace, "threads read `tile` too early").context("kernel matmul").help("wait");
    run.recorder.launched(true, 1);
    let key = run.recorder.finding(race().at(read.clone()).at(write.clone()));
    run.recorder.finding(race().at(write).at(read).times(1000));
    run.recorder.again(key, 2583);

    let report = run.report(Mode::Check, 0, &Policy::default());
    assert_eq!((report.status, report.exit_code), (Status::Findings, 1));
    let text = Terminal::new(false).report(&report).replace(run.folder.path().to_str().unwrap(), "");
    let expected = "\
error[data-race]: threads read `tile` too early
 --> /matmul.cu:7:9
  |
2 |     tile[ty][tx] = a[row * n + t + tx]; // ␛[2J
  |     ---------------------------------- written here
...
7 |         sum += tile[k][tx] * b[k];
  |         ^^^^^^^^^^^^^^^^^^^^^^^^^ read here
  |
  = note: 3,584 times in kernel matmul
  = help: wait

note: `warpglass explain data-race` says more, with a wrong and a right example
warpglass: checked 1 launch: 1 error
";
    assert_eq!(text, expected);
}

#[test]
fn a_long_kernel_name_is_brief_on_the_terminal_and_whole_in_the_report() {
    let run = Run::new();
    let kernel = format!("cub::detail::scan<Mine, {}int{}>", "thrust::detail::tuple<".repeat(99), " >".repeat(99));
    run.recorder.finding(Finding::new(Kind::DataRace, format!("in `{kernel}`")).context(format!("{kernel}<<<1, 2>>>")));
    let mut costs = Costs::default();
    costs.add_launch(Launch { kernel: kernel.clone(), count: 1, ..Launch::default() });
    run.recorder.record(&Record::Costs(Box::new(costs)));

    let report = run.report(Mode::Profile, 0, &Policy::default());
    assert!(report.findings[0].context.contains(&kernel) && report.launches[0].kernel == kernel);
    let text = Terminal::new(false).report(&report);
    assert_eq!(text.matches("scan<Mine, tuple<").count(), 3, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 130), "{text}");
}

#[test]
fn findings_are_allowed_denied_and_handled() {
    let run = Run::new();
    run.recorder.finding(Finding::new(Kind::SameValueRace, "flag").at(run.place(8, 0)));
    let failed = Finding::new(Kind::ApiError, "launch failed").at(run.place(1, 0));
    run.recorder.handled(run.recorder.finding(failed.clone()));
    let verdict = |policy: Policy| {
        let report = run.report(Mode::Check, 0, &policy);
        (report.findings.len(), report.suppressed, report.exit_code)
    };
    assert_eq!(verdict(Policy::default()), (1, 1, 0));
    assert_eq!(verdict(Policy { no_allow: true, ..Policy::default() }), (2, 0, 0));
    assert_eq!(verdict(Policy { no_allow: true, deny: vec![Kind::SameValueRace], ..Policy::default() }), (2, 0, 1));
    run.recorder.finding(failed);
    assert_eq!(verdict(Policy::default()), (1, 1, 1));
    assert_eq!(
        verdict(Policy { allow: vec!["api-error:matmul.cu:1".parse().unwrap()], ..Policy::default() }),
        (0, 2, 0)
    );
}

#[test]
fn a_stop_outranks_the_programs_status_which_outranks_findings() {
    let run = Run::new();
    let verdict = |code| {
        let report = run.report(Mode::Run, code, &Policy::default());
        (report.status, report.exit_code)
    };
    assert_eq!([verdict(0), verdict(3)], [(Status::Ok, 0), (Status::ProgramFailed, 3)]);
    run.recorder.finding(Finding::new(Kind::OutOfBounds, "wild"));
    assert_eq!([verdict(0), verdict(3)], [(Status::Findings, 1), (Status::Findings, 3)]);
    run.recorder.stop(Stop::timeout("late"));
    assert_eq!(verdict(137), (Status::Timeout, 124));
    fs::write(run.folder.path().join("records"), "\n{\"finding\":{\"ki").unwrap();
    assert_eq!(verdict(0), (Status::ToolError, 125));
}

#[test]
fn only_launches_that_are_alike_fold_until_there_are_too_many() {
    let run = Run::new();
    [32, 32, 64, 32].into_iter().for_each(|sectors| run.launch(2, sectors));
    let launches = run.report(Mode::Profile, 0, &Policy::default()).launches;
    let summary: Vec<_> =
        launches.iter().map(|l| (l.count, l.accesses[0].counts.sectors, l.estimated_seconds)).collect();
    assert_eq!(summary, [(3, 96, 2e-6), (1, 64, 2e-6)]);

    (100..1100).for_each(|sectors| run.launch(2, sectors));
    let launches = run.report(Mode::Profile, 0, &Policy::default()).launches;
    assert_eq!(launches.len(), Costs::MAX_ENTRIES_PER_KERNEL);
    assert_eq!(by_kernel(&launches)[0].accesses[0].counts.sectors, 160 + (100..1100).sum::<u64>());
}

#[test]
fn a_report_stays_within_its_limits() {
    let launch = |index: u32| {
        let kernel = format!("k{}", index / 50);
        let mut costs = Costs::default();
        costs.add_launch(Launch { symbol: kernel.clone(), kernel, count: 1, grid: [index, 1, 1], ..Launch::default() });
        Record::Costs(Box::new(costs))
    };
    let finding = |kind, line| Record::Finding(Box::new(Finding::new(kind, "").at(Location::new("a.cu", line, 0))));
    let leaks = (1..=10_000).map(|line| finding(Kind::Leak, line));
    let records = (0..1500).map(launch).chain(leaks).chain([finding(Kind::DataRace, 20_000)]);
    let report = gather(records, RunOutcome::default(), &Policy::default());

    // Nine of the 30 kernels first run when the report is full.
    assert_eq!(report.launches.len(), Costs::MAX_ENTRIES + 9);
    assert_eq!(by_kernel(&report.launches).iter().map(|kernel| kernel.count).collect::<Vec<_>>(), [50; 30]);
    assert_eq!((report.findings.len(), report.findings[0].kind, report.exit_code), (10_000, Kind::DataRace, 1));
    assert_eq!(report.notices, ["a report holds 10,000 findings at most; this run made 10,001"]);
}

#[test]
fn a_baseline_catches_growth_though_lines_have_moved() {
    let before = Run::new();
    before.launch(2, 100);
    let path = before.folder.path().join("baseline.json");
    before.report(Mode::Profile, 0, &Policy::default()).write_json(&path).unwrap();
    let regressions = |sectors: &[u64], tolerance| {
        let after = Run::new();
        sectors.iter().for_each(|&sectors| after.launch(7, sectors));
        let policy = Policy { baseline: Some(Baseline::load(&path, "a100", tolerance).unwrap()), ..Policy::default() };
        after.report(Mode::Profile, 0, &policy).findings.into_iter().map(|f| f.message).collect::<Vec<_>>()
    };
    assert_eq!(regressions(&[110], 5.0), ["`k` got worse: sectors grew from 100 to 110 (+10%)"]);
    assert!(regressions(&[110], 15.0).is_empty() && regressions(&[100, 100], 0.0).is_empty());

    // As Windows PowerShell would save it, after a tool that knows only doubles.
    let saved = fs::read_to_string(&path).unwrap().replace(": 100,", ": 100.0,").replace('\n', "\r\n");
    assert!(saved.contains("100.0"));
    fs::write(&path, format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(regressions(&[110], 5.0), ["`k` got worse: sectors grew from 100 to 110 (+10%)"]);

    let refusal = |gpu| Baseline::load(&path, gpu, 0.0).unwrap_err().to_string();
    assert!(refusal("t4").ends_with("it was made for the GPU `a100`, and this run is for `t4`"));
    for (text, reason) in [
        ("{\"schema\": 1, ", "is not JSON"),
        ("```json\n{}\n```", "is not JSON"),
        ("{\n\u{a0}\"schema\": 1}", "line 2 has non-ASCII `\\u{a0}` (U+00A0)"),
        ("\r\n", "is empty"),
        ("[1]", "is not a Warpglass report"),
        ("\u{feff}{\"schema\": 2, \"gpu\": \"a100\"}", "has schema 2"),
        ("{\"schema\": 1, \"gpu\": \"a100\"}", "holds no profiled launch"),
        ("{\"schema\": 1, \"gpu\": \"a100\", \"launches\": [{\"kernel\": 3}]}", "launches are damaged"),
    ] {
        fs::write(&path, text).unwrap();
        assert!(refusal("a100").contains(reason), "{}", refusal("a100"));
    }
}

#[test]
fn leaks_do_not_push_an_error_out_of_view() {
    let run = Run::new();
    for line in 1..=10 {
        run.recorder.finding(Finding::new(Kind::Leak, "never freed").at(run.place(line, 0)));
    }
    let shown = || Terminal::new(false).report(&run.report(Mode::Check, 1, &Policy::default()));
    assert_eq!(shown().matches("warning[leak]").count(), 10);

    run.recorder.launched(true, 1);
    run.recorder.finding(Finding::new(Kind::ApiError, "the copy failed").at(run.place(2, 0)));
    let text = shown();
    assert!(text.contains("error[api-error]") && text.lines().count() < 15, "{text}");
    assert!(
        text.contains("10 `leak` findings not shown (matmul.cu:1, ") && text.contains("1 error, 10 warnings"),
        "{text}"
    );
}

#[test]
fn gaps_are_merged_by_reason_and_qualify_the_summary() {
    let run = Run::new();
    run.recorder.launched(true, 1);
    for kernel in (0..25).chain(0..25).rev() {
        run.recorder
            .unchecked(Unchecked::new(Gap::KernelFilter).in_kernel(format!("k{kernel:02}")).at(run.place(1, 0)));
    }
    let report = run.report(Mode::Check, 0, &Policy::default());
    let [gap] = &report.unchecked[..] else { panic!("{:?}", report.unchecked) };
    assert_eq!((&*gap.kernels[0], gap.kernels.len(), gap.more_kernels, gap.locations.len()), ("k00", 20, 5, 1));
    assert_eq!(gap.notes(), ["in kernels `k00`, `k01`, `k02`, and 22 more"]);
    let text = Terminal::new(false).report(&report);
    assert!(text.ends_with("checked 1 launch: no findings in what was checked; unchecked: kernel-filter\n"), "{text}");
    assert_eq!(report.exit_code, 0);
}

#[test]
fn strictness_makes_a_volatile_race_an_error() {
    let run = Run::new();
    run.recorder.finding(Finding::new(Kind::VolatileRace, "unordered"));
    let status = |strict| run.report(Mode::Check, 0, &Policy { strict, ..Policy::default() }).exit_code;
    assert_eq!([false, true].map(status), [0, 1]);
}

#[test]
fn a_remedy_is_worded_for_its_audience() {
    let help = |audience| {
        let run = Run::new();
        let run = Run { recorder: run.recorder.addressing(audience), ..run };
        run.recorder.finding(Finding::new(Kind::ApiError, "too many threads").remedy(Remedy::ShrinkBlock));
        run.report(Mode::Check, 0, &Policy::default()).findings.remove(0).help
    };
    assert!(help(Audience::Program).contains("`<<<grid, block>>>`"));
    assert!(help(Audience::Kernel).contains("`--block`"));
}

/// `UPDATE_DOCS=1` rewrites the table.
#[test]
fn the_manual_lists_every_gap() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/reports.md");
    let page = fs::read_to_string(path).unwrap();
    let (before, rest) = page.split_once("<!-- gaps -->").unwrap();
    let (_, after) = rest.split_once("<!-- /gaps -->").unwrap();
    let row = |gap: &Gap| format!("| `{gap}` | {} | {} |\n", gap.message(), gap.help());
    let rows: String = Gap::ALL.iter().map(row).collect();
    let fresh = format!(
        "{before}<!-- gaps -->\n| Reason | Meaning | To check it all |\n|---|---|---|\n{rows}<!-- /gaps -->{after}"
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, fresh).unwrap();
    }
    assert!(page == fresh, "docs/reference/reports.md is out of date: run this test with UPDATE_DOCS=1");
}
