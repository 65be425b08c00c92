//! `leak`: allocations that are still there when the program ends. One finding for each line that made some.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpu::{Allocation, MemoryKind};
use report::{Finding, Location};

use crate::wording;

pub fn findings(live: &[Arc<Allocation>]) -> impl Iterator<Item = Finding> {
    let mut by_line = BTreeMap::new();
    // Registered memory is the program's own, and its end is `free`'s business. Python's packages pool memory.
    for allocation in live.iter().filter(|it| it.kind != MemoryKind::Registered) {
        let Some(function) = allocation.kind.freed_by().filter(|_| !allocation.site.is_in_package()) else { continue };
        let line = allocation.site.location().map(|place| Location { stack: Vec::new(), ..place });
        let (_, count, size) = by_line.entry((line, function)).or_insert((allocation, 0, 0));
        *count += 1;
        *size += allocation.size;
    }
    by_line.into_iter().map(|((_, function), (first, count, size))| wording::memory::leak(first, count, size, function))
}
