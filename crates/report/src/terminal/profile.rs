//! A profile on one screen: where the time goes, the kernels, the worst lines, then what to change.

use std::collections::HashSet;

use super::cells::{KernelNames, left_out, shortened, shortened_place, strings};
use super::{Terminal, asynchronous, with_brief_names};
use crate::parts::AccessRow;
use crate::text::{bar, bytes, counted, number, printable, seconds, short, table, wrapped};
use crate::{
    Access, Annotations, Hint, Launch, LibraryCall, Location, Report, Side, TimeSplit, Transfer, TransferKind,
};

const MAX_CALLS: usize = 8;
const MAX_RANGES: usize = 8;
const MAX_LINES: usize = 6;
const MAX_BRANCHES: usize = 2;
const MAX_HINTS: usize = 5;
pub(super) const WIDTH: usize = 120;

impl Terminal {
    pub(super) fn profile(&mut self, report: &Report) -> String {
        if report.launches.is_empty() && report.library_calls.is_empty() && report.transfers.is_empty() {
            return String::new();
        }
        let summary = report.summary();
        let kernels: Vec<_> = summary.kernels.iter().map(|kernel| kernel.all.folded.clone()).collect();
        let title = format!("Profile on {}.", printable(&report.gpu));
        // A denied hint has been shown as an error.
        let hints: Vec<_> = report.hints.iter().filter(|h| report.findings.iter().all(|f| f.kind != h.kind)).collect();
        let sections = [
            format!("\n{} Counts are exact; times and hit rates are estimates.\n", self.bold(&title)),
            time_split(report, &summary.seconds),
            self.ranges(&report.timeline.nvtx),
            self.kernels(&summary.kernels),
            self.library_calls(&report.library_calls),
            self.asynchronous_work(&kernels),
            self.worst_lines(&kernels) + &branches(&kernels) + &optimised_away(&kernels) + &units(&kernels),
            self.baseline(report, &summary),
            self.hints(&hints, &names(&kernels, 40)),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).map(|section| section + "\n").collect()
    }

    /// Nothing if there is only the header. `more` rows of `noun` were left out.
    pub(super) fn headed_table(&self, alignment: &str, rows: &[Vec<String>], more: usize, noun: &str) -> String {
        let text = table("  ", alignment, rows);
        match text.split_once('\n') {
            Some((header, body)) if !body.is_empty() => {
                format!("{}\n{body}{}", self.bold(header), left_out(more, noun))
            }
            _ => String::new(),
        }
    }

    /// Only ranges with device work are worth a row, since the host's own time is not modelled.
    fn ranges(&self, nvtx: &Annotations) -> String {
        let busy: Vec<_> = nvtx.totals.iter().filter(|total| total.operations > 0).collect();
        let mut rows = vec![strings(["NVTX range", "count", "operations", "device time", "each"])];
        rows.extend(busy.iter().take(MAX_RANGES).map(|total| {
            let name = if total.name.is_empty() { "(unnamed)" } else { &total.name };
            let name = if total.domain.is_empty() { name.to_owned() } else { format!("{}: {name}", total.domain) };
            vec![
                shortened(&name, 48),
                number(total.count),
                number(total.operations),
                seconds(total.device_seconds),
                seconds(total.device_seconds / total.count.max(1) as f64),
            ]
        }));
        self.headed_table("<>>>>", &rows, busy.len().saturating_sub(MAX_RANGES), "shorter range")
    }

    fn library_calls(&self, calls: &[LibraryCall]) -> String {
        let mut shown: Vec<_> = calls.iter().collect();
        shown.sort_by(|a, b| b.estimated_seconds.total_cmp(&a.estimated_seconds));
        let mut rows = vec![strings(["library call", "line", "size", "runs", "each (rough estimate)", "limited by"])];
        rows.extend(shown.iter().take(MAX_CALLS).map(|call| {
            vec![
                call.name.clone(),
                shortened_place(&call.location.to_string(), 32),
                call.size.clone(),
                number(call.count),
                seconds(call.estimated_seconds / call.count as f64),
                call.bottleneck.clone(),
            ]
        }));
        self.headed_table("<<<>><", &rows, calls.len().saturating_sub(MAX_CALLS), "shorter call")
    }

    fn asynchronous_work(&self, kernels: &[Launch]) -> String {
        let work = asynchronous::ranked(kernels);
        let mut rows = vec![strings(asynchronous::HEADER)];
        let names = names(kernels, 20);
        for (kernel, work) in work.iter().take(MAX_LINES) {
            rows.push(asynchronous::row(names.of(&kernel.kernel), work).to_vec());
        }
        self.headed_table("<<<>>>>>>", &rows, work.len().saturating_sub(MAX_LINES), "cheaper line")
    }

    fn worst_lines(&mut self, kernels: &[Launch]) -> String {
        let mut accesses: Vec<(&Launch, &Access, AccessRow)> = Vec::new();
        for kernel in kernels {
            for access in &kernel.accesses {
                accesses.extend(access.rows().into_iter().map(|row| (kernel, access, row)));
            }
        }
        // Time that could be saved weighs more than time well spent.
        let badness = |row: &AccessRow| row.estimated_seconds * (row.counts.waste() + 0.25);
        accesses.sort_by(|a, b| badness(&b.2).total_cmp(&badness(&a.2)));
        let mut rows =
            vec![strings(["line", "kernel", "access", "requests", "lanes", "each costs", "ideal", "source"])];
        let names = names(kernels, 20);
        for (kernel, Access { space, op, .. }, AccessRow { place, counts, .. }) in accesses.iter().take(MAX_LINES) {
            let each = |total: u64| short(total as f64 / counts.requests.max(1) as f64);
            let cost = each(counts.cost());
            let unit = if space.has_sectors() { "sector" } else { "wavefront" };
            let line = self.sources.line(&place.file, place.line).unwrap_or_default();
            let source: String = line.chars().skip(place.column.saturating_sub(1) as usize).collect();
            let column = if place.column > 0 { format!(":{}", place.column) } else { String::new() };
            rows.push(vec![
                shortened_place(&format!("{place}{column}"), 32),
                names.of(&kernel.kernel),
                format!("{} {}", if counts.remote_requests > 0 { "remote" } else { space.name() }, op.name()),
                number(counts.requests),
                each(counts.active_lanes),
                format!("{cost:>4} {unit}{}", if cost == "1" { "" } else { "s" }),
                each(counts.ideal()),
                source.split("//").next().unwrap_or_default().to_owned(),
            ]);
        }
        let mut alignment = "<<<>><><".to_owned();
        if kernels.len() == 1 {
            rows.iter_mut().for_each(|row| drop(row.remove(1)));
            alignment.remove(1);
        }
        // The source takes the room that the other columns leave.
        let others = table("  ", &alignment[..alignment.len() - 1], &rows);
        let taken = others.lines().map(|line| line.chars().count()).max().unwrap_or(0) + 2;
        rows.iter_mut()
            .filter_map(|row| row.last_mut())
            .for_each(|source| *source = shortened(source, WIDTH.saturating_sub(taken).max(16)));
        self.headed_table(&alignment, &rows, accesses.len().saturating_sub(MAX_LINES), "cheaper access")
    }

    fn hints(&self, hints: &[&Hint], names: &KernelNames) -> String {
        // The same advice is given once for several lines of a kernel, or for several kernels made from one template.
        let is_alike =
            |a: &Hint, b: &Hint| a.message == b.message && (a.kernel == b.kernel || a.locations == b.locations);
        let mut groups: Vec<Vec<&Hint>> = Vec::new();
        for &hint in hints {
            match groups.iter_mut().find(|group| group.iter().any(|known| is_alike(known, hint))) {
                Some(group) => group.push(hint),
                None => groups.push(vec![hint]),
            }
        }
        let mut text = String::new();
        for group in groups.iter().take(MAX_HINTS) {
            let hint = group[0];
            let mut heading = places(group.iter().flat_map(|hint| &hint.locations).collect());
            if !hint.kernel.is_empty() {
                heading += &format!(", in {}", names.of(&hint.kernel));
            }
            if let others @ 1.. = group.iter().map(|hint| &hint.kernel).collect::<HashSet<_>>().len() - 1 {
                heading += &format!(" and {}", counted(others as u64, "other kernel"));
            }
            heading += &match group.iter().map(|hint| hint.gain_seconds).sum::<f64>() {
                ..5e-8 => ": little to gain at this size".to_owned(),
                gain => format!(": about {} to gain", seconds(gain)),
            };
            let kind = self.bold(&format!("hint[{}]", hint.kind));
            text += &format!(
                "{kind} {}\n{}",
                printable(&heading),
                wrapped(&printable(&with_brief_names(&hint.message)), WIDTH)
            );
        }
        text + &left_out(groups.len().saturating_sub(MAX_HINTS), "lesser hint")
    }
}

fn names(kernels: &[Launch], width: usize) -> KernelNames<'_> {
    KernelNames::new(kernels.iter().map(|kernel| &kernel.kernel), width)
}

fn time_split(report: &Report, split: &TimeSplit) -> String {
    let mut parts = Vec::new();
    let kinds = [
        ("copies", TransferKind::Copy, split.copies),
        ("migrations", TransferKind::Migration, split.migrations),
        ("zero-copy", TransferKind::ZeroCopy, split.zero_copy),
    ];
    for (name, kind, time) in kinds {
        let transfers: Vec<_> = report.transfers.iter().filter(|transfer| transfer.kind == kind).collect();
        if !transfers.is_empty() {
            parts.push((name, time, directions(&transfers)));
        }
    }
    parts.push(("kernels", split.kernels, counted(report.observed_launch_count, "launch")));
    if !report.library_calls.is_empty() {
        parts.push(("libraries", split.libraries, counted(report.library_call_count, "call")));
    }

    let total = split.total.max(f64::MIN_POSITIVE);
    let row = |(name, time, detail): (&str, f64, String)| {
        vec![name.to_owned(), seconds(time), bar(time / total), format!("{:.0}%", 100.0 * time / total), detail]
    };
    let mut text = table("  ", "<><><", &parts.into_iter().map(row).collect::<Vec<_>>());
    if report.timeline.spans.iter().any(|span| span.stream > Some(0)) && report.timeline.seconds < 0.95 * total {
        text += &format!(
            "  streams overlap, so {} of work ends after {}\n",
            seconds(total),
            seconds(report.timeline.seconds)
        );
    }
    text
}

fn directions(transfers: &[&Transfer]) -> String {
    let ways = [
        (Side::Host, Side::Device),
        (Side::Device, Side::Host),
        (Side::Device, Side::Device),
        (Side::Host, Side::Host),
    ];
    let words = ways.into_iter().filter_map(|(from, to)| {
        let moved: u64 = transfers.iter().filter(|t| (t.from, t.to) == (from, to)).map(|t| t.bytes).sum();
        (moved > 0).then(|| format!("{} {}", bytes(moved), from.way_to(to)))
    });
    let faults = match transfers.iter().map(|transfer| transfer.faults).sum() {
        0 => None,
        faults => Some(counted(faults, "fault")),
    };
    words.chain(faults).collect::<Vec<_>>().join(", ")
}

/// What the table of lines counts in, for a reader who has not met the words.
fn units(kernels: &[Launch]) -> String {
    let accesses = || kernels.iter().flat_map(|kernel| &kernel.accesses);
    let meanings = [
        (accesses().next().is_some(), "a request is one access by one warp"),
        (accesses().any(|access| access.space.has_sectors()), "a sector is 32 bytes"),
        (accesses().any(|access| !access.space.has_sectors()), "a wavefront is one pass of shared or constant memory"),
    ];
    let needed: Vec<_> = meanings.iter().filter(|meaning| meaning.0).map(|meaning| meaning.1).collect();
    if needed.is_empty() { String::new() } else { format!("  ({})\n", needed.join("; ")) }
}

fn branches<'a>(kernels: &'a [Launch]) -> String {
    let of = |kernel: &'a Launch| kernel.branches.iter().map(move |branch| (&kernel.kernel, branch));
    let mut branches: Vec<_> = kernels.iter().flat_map(of).collect();
    branches.retain(|(_, branch)| branch.divergent * 4 >= branch.executed.max(1));
    branches.sort_by_key(|(_, branch)| std::cmp::Reverse(branch.divergent));
    let line = |(kernel, branch): &(&String, &crate::Branch)| {
        let place = Location::new(&branch.file, branch.line, 0).to_string();
        let on_its_line = branches.iter().filter(|(_, other)| (&other.file, other.line) == (&branch.file, branch.line));
        let which = if on_its_line.count() > 1 { format!(" in {}", printable(kernel)) } else { String::new() };
        format!(
            "  {} splits its warp {} of {}{which}\n",
            printable(&place),
            number(branch.divergent),
            counted(branch.executed, "time")
        )
    };
    branches.iter().take(MAX_BRANCHES).map(line).collect()
}

fn optimised_away(kernels: &[Launch]) -> String {
    let lines: Vec<_> = kernels.iter().flat_map(|kernel| &kernel.optimised_away).collect();
    if lines.is_empty() { String::new() } else { format!("  optimised away: {}\n", printable(&places(lines))) }
}

/// `sum.cu:12, 14, 15, 20 and 2 more`.
fn places(mut locations: Vec<&Location>) -> String {
    const SHOWN: usize = 4;
    locations.sort();
    locations.dedup_by_key(|place| (&place.file, place.line));
    let name = |(index, place): (usize, &&Location)| match index.checked_sub(1) {
        Some(before) if locations[before].file == place.file => place.line.to_string(),
        _ => place.to_string(),
    };
    let names = locations.iter().enumerate().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    if locations.len() > SHOWN { format!("{names} and {} more", locations.len() - SHOWN) } else { names }
}
