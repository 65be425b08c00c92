//! The table of a profile's kernels. One whose launches differ in cost has a row for each kind under its own.

use super::Terminal;
use super::cells::{KernelNames, left_out, strings};
use crate::summary::cost_alike;
use crate::text::{bytes, counted, dimensions, number, percent, seconds};
use crate::{KernelSummary, LaunchGroup, Share, Shares};

const MAX_KERNELS: usize = 8;
const MAX_KINDS: usize = 3;

const HEADER: [&str; 11] = [
    "kernel",
    "runs",
    "each",
    "limited by",
    "occupancy",
    "registers",
    "L1 hits",
    "L2 hits",
    "DRAM",
    "bandwidth",
    "arithmetic",
];

impl Terminal {
    pub(super) fn kernels(&self, kernels: &[KernelSummary]) -> String {
        let names = KernelNames::new(kernels.iter().map(|kernel| &kernel.kernel), 32);
        let parents = KernelNames::new(kernels.iter().filter_map(|kernel| kernel.all.folded.parent.as_ref()), 16);
        let mut shown: Vec<_> = kernels.iter().collect();
        if shown.len() > MAX_KERNELS {
            shown.sort_by(|a, b| b.all.total_seconds.total_cmp(&a.all.total_seconds));
            shown.truncate(MAX_KERNELS);
        }
        let mut rows = vec![strings(HEADER)];
        for KernelSummary { kernel, all, kinds } in &shown {
            let from = all.folded.parent.as_ref().map(|parent| format!(" (from {})", parents.of(parent)));
            rows.push(row(names.of(kernel) + &from.unwrap_or_default(), all, kinds));
            if kinds.iter().all(|kind| cost_alike(&kind.folded, &all.folded)) {
                continue;
            }
            rows.extend(kinds.iter().take(MAX_KINDS).map(|kind| row(shape(kind), kind, &[])));
            if kinds.len() > MAX_KINDS {
                let rest = kinds[MAX_KINDS..].iter().map(|kind| kind.count).sum();
                rows.push(vec![format!("  and {}", counted(rest, "other"))]);
            }
        }
        let mut text = self.headed_table("<>><>>>>>>>", &rows, 0, "");
        text += &left_out(kernels.len() - shown.len(), "kernel");
        if shown.iter().any(|kernel| kernel.all.shares != Shares::default()) {
            text += "  (bandwidth and arithmetic are shares of the GPU's peak)\n";
        }
        text
    }
}

/// `<<<64, (16,16,1)>>>`
fn shape(kind: &LaunchGroup) -> String {
    let brief = |size: [u32; 3]| if size[1..] == [1, 1] { size[0].to_string() } else { dimensions(size) };
    match kind.folded.varied {
        true => "  various".to_owned(),
        false => format!("  <<<{}, {}>>>", brief(kind.folded.grid), brief(kind.folded.block)),
    }
}

/// What differs between the `kinds` of a group is not passed off as true of them all.
fn row(name: String, group: &LaunchGroup, kinds: &[LaunchGroup]) -> Vec<String> {
    let kernel = &group.folded;
    let common = |cell: fn(&LaunchGroup) -> String| {
        let own = cell(group);
        if kinds.iter().all(|kind| cell(kind) == own) { own } else { "various".to_owned() }
    };
    let mean = if kinds.is_empty() && !kernel.varied { "" } else { "mean " };
    let measured = kernel.measured_seconds.map_or_else(String::new, |time| format!("{} measured, ", seconds(time)));
    let spills = if kernel.spill_bytes > 0 { format!(", {} B spilled", kernel.spill_bytes) } else { String::new() };
    vec![
        name,
        number(kernel.count),
        format!("{mean}{measured}{}", seconds(kernel.estimated_seconds)),
        common(|group| group.folded.bottleneck.clone()),
        common(|group| percent(group.folded.occupancy)),
        format!("{}{spills}", kernel.registers),
        format!("{:.0}%", 100.0 * kernel.l1_hit_rate),
        format!("{:.0}%", 100.0 * kernel.l2_hit_rate),
        bytes(kernel.dram_bytes),
        share(group.shares.bandwidth),
        share(group.shares.arithmetic),
    ]
}

fn share(share: Option<Share>) -> String {
    match share {
        None => "-".to_owned(),
        Some(Share { of, fraction: ..0.01 }) => format!("<1% {of}"),
        Some(Share { of, fraction }) => format!("{:.0}% {of}", 100.0 * fraction),
    }
}
