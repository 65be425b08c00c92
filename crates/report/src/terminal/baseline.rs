//! The table of a profile against its baseline: the whole run, then each kernel with the reasons for its change.

use super::Terminal;
use super::cells::{KernelNames, left_out, strings};
use super::profile::WIDTH;
use crate::text::{number, printable, seconds, table, time_change, wrapped};
use crate::{KernelComparison, Report, RunComparison, Summary, Totals, Unmatched};

const MAX_KERNELS: usize = 16;

struct BaselineRow<'a> {
    cells: Vec<String>,
    reasons: &'a [String],
    /// By how much the kernel has changed the run's time, either way.
    weight: f64,
}

impl Terminal {
    pub(super) fn baseline(&self, report: &Report, summary: &Summary) -> String {
        let Some(run) = &report.baseline_run else { return String::new() };
        let unmatched = run.new_kernels.iter().chain(&run.vanished_kernels).map(|one| &one.kernel);
        let names = KernelNames::new(report.baseline.iter().map(|one| &one.kernel).chain(unmatched), 32);

        let mut kernels: Vec<_> = report.baseline.iter().map(|one| compared(one, &names)).collect();
        kernels.extend(run.new_kernels.iter().map(|one| alone(one, "new", &names)));
        kernels.extend(run.vanished_kernels.iter().map(|one| alone(one, run.absence(), &names)));
        kernels.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let more = kernels.split_off(kernels.len().min(MAX_KERNELS)).len();

        let header =
            strings(["against the baseline", "runs", "total time", "change", "sectors", "wavefronts", "spills"]);
        let mut rows = vec![header, whole_run(run, summary)];
        rows.extend(kernels.iter().map(|row| row.cells.clone()));
        let reasons = [&[][..], &[][..]].into_iter().chain(kernels.iter().map(|row| row.reasons));

        let mut text = String::new();
        for (index, (line, reasons)) in table("  ", "<>><>>>", &rows).lines().zip(reasons).enumerate() {
            text += &if index == 0 { self.bold(line) } else { line.to_owned() };
            text.push('\n');
            if !reasons.is_empty() {
                let paragraph = wrapped(&printable(&reasons.join("; ")), WIDTH - 2);
                text.extend(paragraph.lines().map(|line| format!("  {line}\n")));
            }
        }
        text += &left_out(more, "less changed kernel");
        if run.partial {
            text += "  (one of the two runs failed, or left launches out)\n";
        }
        text
    }
}

fn whole_run(run: &RunComparison, summary: &Summary) -> Vec<String> {
    vec![
        "the whole run".to_owned(),
        from_to(number(run.launches_before), number(summary.launches())),
        from_to(seconds(run.seconds_before.total), seconds(summary.seconds.total)),
        run.verdict(&summary.seconds),
    ]
}

fn compared<'a>(
    KernelComparison { kernel, before, after, reasons }: &'a KernelComparison,
    names: &KernelNames,
) -> BaselineRow<'a> {
    let counter = |of: fn(&Totals) -> u64| match of(before) == of(after) {
        true => "same".to_owned(),
        false => from_to(number(of(before)), number(of(after))),
    };
    let cells = vec![
        names.of(kernel),
        from_to(number(before.launches), number(after.launches)),
        from_to(seconds(before.estimated_seconds), seconds(after.estimated_seconds)),
        time_change(before.estimated_seconds, after.estimated_seconds),
        counter(|totals| totals.sectors),
        counter(|totals| totals.wavefronts),
        counter(|totals| totals.spill_bytes),
    ];
    BaselineRow { cells, reasons, weight: (after.estimated_seconds - before.estimated_seconds).abs() }
}

fn alone(Unmatched { kernel, totals }: &Unmatched, fate: &str, names: &KernelNames) -> BaselineRow<'static> {
    let cells = vec![
        names.of(kernel),
        number(totals.launches),
        seconds(totals.estimated_seconds),
        fate.to_owned(),
        number(totals.sectors),
        number(totals.wavefronts),
        number(totals.spill_bytes),
    ];
    BaselineRow { cells, reasons: &[], weight: totals.estimated_seconds }
}

fn from_to(old: String, new: String) -> String {
    if old == new { new } else { format!("{old} → {new}") }
}
