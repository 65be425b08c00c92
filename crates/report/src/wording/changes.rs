//! Why a kernel's time differs from its baseline's.

use std::collections::BTreeMap;

use crate::text::{bytes, number, percent, seconds};
use crate::{Launch, Totals};

/// A figure that has moved by a smaller fraction explains nothing.
const LEAST_CHANGE: f64 = 0.02;
const MAX_COUNTERS: usize = 3;

/// Each of the two holds all the launches of the kernel. What the program does comes first, then what follows from it.
pub fn reasons(before: &Launch, after: &Launch) -> Vec<String> {
    let mut reasons = Vec::new();
    if before.count != after.count {
        reasons.push(from_to("launches", before.count, after.count, number));
    }
    reasons.extend(shape(before, after));
    reasons.extend(counters(before, after));
    reasons.extend(occupancy(before, after));
    reasons.extend(resource(before, after));
    reasons
}

fn from_to<T>(name: &str, old: T, new: T, shown: fn(T) -> String) -> String {
    format!("{name} {} → {}", shown(old), shown(new))
}

fn differs(old: f64, new: f64) -> bool {
    (new - old).abs() > LEAST_CHANGE * old
}

fn volume(dimensions: [u32; 3]) -> u64 {
    dimensions.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn shape(before: &Launch, after: &Launch) -> Vec<String> {
    let sizes = [("blocks a launch", before.grid, after.grid), ("threads a block", before.block, after.block)];
    let changed = sizes.into_iter().filter(|&(_, old, new)| volume(old) != volume(new));
    changed.map(|(name, old, new)| from_to(name, volume(old), volume(new), number)).collect()
}

struct ComparedCounter {
    name: &'static str,
    total: fn(&Launch) -> u64,
    shown: fn(u64) -> String,
}

const COUNTERS: &[ComparedCounter] = &[
    ComparedCounter { name: "sectors", total: |kernel| Totals::of(kernel).sectors, shown: number },
    ComparedCounter { name: "wavefronts", total: |kernel| Totals::of(kernel).wavefronts, shown: number },
    ComparedCounter { name: "FP16 operations", total: |kernel| kernel.operations.fp16, shown: number },
    ComparedCounter { name: "FP32 operations", total: |kernel| kernel.operations.fp32, shown: number },
    ComparedCounter { name: "FP64 operations", total: |kernel| kernel.operations.fp64, shown: number },
    ComparedCounter { name: "tensor operations", total: |kernel| kernel.operations.tensor, shown: number },
    ComparedCounter { name: "warp instructions", total: |kernel| kernel.operations.warp_instructions, shown: number },
    ComparedCounter { name: "DRAM traffic", total: dram_bytes, shown: bytes },
    ComparedCounter { name: "memory migrated by faults", total: |kernel| kernel.traffic.migrated_bytes, shown: bytes },
];

fn dram_bytes(kernel: &Launch) -> u64 {
    kernel.traffic.dram_read_bytes.saturating_add(kernel.traffic.dram_write_bytes)
}

/// Those that changed by the greatest factor. One that only follows the number of launches is no reason of its own.
fn counters(before: &Launch, after: &Launch) -> Vec<String> {
    let mut changed = Vec::new();
    for ComparedCounter { name, total, shown } in COUNTERS {
        let old = total(before);
        let new = total(after);
        let each = |total: u64, kernel: &Launch| total as f64 / kernel.count.max(1) as f64;
        if differs(old as f64, new as f64) && differs(each(old, before), each(new, after)) {
            let factor = old.max(new) as f64 / old.min(new).max(1) as f64;
            changed.push((factor, from_to(name, old, new, *shown)));
        }
    }
    changed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut reasons: Vec<_> = changed.into_iter().take(MAX_COUNTERS).map(|(_, reason)| reason).collect();
    if before.spill_bytes != after.spill_bytes {
        reasons.push(from_to("spills a thread", before.spill_bytes.into(), after.spill_bytes.into(), bytes));
    }
    reasons
}

/// With the resource that sets the lower of the two, and what a block asks of it.
fn occupancy(before: &Launch, after: &Launch) -> Option<String> {
    if !differs(before.occupancy, after.occupancy) {
        return None;
    }
    let (tense, lower) = if after.occupancy < before.occupancy { ("now", after) } else { ("no longer", before) };
    let mut reason = from_to("occupancy", before.occupancy, after.occupancy, percent);
    let limiter = &lower.residency.limiter;
    if !limiter.is_empty() {
        reason += &format!(", {tense} limited by {limiter}");
    }
    if limiter.contains("register") && before.registers != after.registers {
        reason += &format!(" ({} → {} a thread)", before.registers, after.registers);
    } else if limiter.contains("shared") && before.shared_bytes != after.shared_bytes {
        reason += &format!(" ({} → {} a block)", bytes(before.shared_bytes.into()), bytes(after.shared_bytes.into()));
    }
    Some(reason)
}

/// The resource whose time moved furthest in the direction of the kernel's.
fn resource(before: &Launch, after: &Launch) -> Option<String> {
    if !differs(before.total_seconds(), after.total_seconds()) {
        return None;
    }
    let mut times: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
    for (side, kernel) in [before, after].into_iter().enumerate() {
        for bound in &kernel.bounds {
            times.entry(&bound.resource).or_default()[side] = bound.seconds * kernel.count as f64;
        }
    }
    let direction = (after.total_seconds() - before.total_seconds()).signum();
    let moved = |&[old, new]: &[f64; 2]| (new - old) * direction;
    let (resource, [old, new]) =
        times.into_iter().filter(|(_, times)| moved(times) > 0.0).max_by(|a, b| moved(&a.1).total_cmp(&moved(&b.1)))?;
    Some(from_to(&format!("time for {resource}"), old, new, seconds))
}
