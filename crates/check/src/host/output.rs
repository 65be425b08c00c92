//! `unwritten-output`: the host copies back device memory of which whole elements were never written.
//!
//! Memory has no types, so the padding of structs has to be told by its looks: it is narrower than the member that it
//! aligns, or it is a small part of a pattern that repeats.

use std::ops::Range;

use gpu::{Allocation, AllocationId, Memcpy, Task};
use report::text::{counted, number};
use report::{Finding, Kind};
use rustc_hash::FxHashMap;

use super::naming::origin;
use crate::objects::Objects;

/// A pattern with a longer period is rows of an image rather than structs.
const LARGEST_STRUCT: u64 = 128;
/// What members are taken to need where no kernel's store says.
const USUAL_ALIGNMENT: u8 = 8;

#[derive(Default)]
pub struct Outputs {
    widest_elements: FxHashMap<AllocationId, u8>,
}

impl Outputs {
    pub fn stored(&mut self, allocation: &Allocation, element_bytes: u8) {
        let widest = self.widest_elements.entry(allocation.id).or_default();
        *widest = element_bytes.max(*widest);
    }

    pub fn freed(&mut self, allocation: &Allocation) {
        self.widest_elements.remove(&allocation.id);
    }

    pub fn check(&self, objects: &Objects, task: &Task, copy: &Memcpy) -> Option<Finding> {
        let source = &copy.source;
        let reaches_host = copy.destination.kind().is_none_or(|kind| kind.is_host());
        let allocation = source.allocation().filter(|_| source.is_device_only() && reaches_host)?;
        let element = self.widest_elements.get(&allocation.id).copied();
        let (mut first, mut missing) = (None, 0);
        for row in source.rows().map(|row| row.start - allocation.address..row.end - allocation.address) {
            let holes = objects.unwritten(allocation, row.clone());
            if !is_padding(&holes, &row, element.unwrap_or(USUAL_ALIGNMENT).into()) {
                first = first.or(holes.first().cloned());
                missing += holes.iter().map(|hole| hole.end - hole.start).sum::<u64>();
            }
        }
        let (first, copied) = (first?, source.extent.bytes());
        let (label, help) = if missing == copied {
            let help = "check that the kernel is launched before the copy, and that it writes to this allocation";
            (format!("none of these {} was written", counted(copied, "byte")), help)
        } else {
            let help = "make the grid cover every element, as in `(n + block - 1) / block`, and check the kernel's \
                        bounds tests; or copy only the part that is written";
            let (from, to) = (number(first.start), number(first.end - 1));
            (format!("{} of these {} bytes, first those from {from} to {to}", number(missing), number(copied)), help)
        };
        let message = format!("`{}` copies back device memory that was never written", task.call);
        let finding = Finding::new(Kind::UnwrittenOutput, message).at(task.site.labelled(label)).help(help);
        Some(Finding { notes: origin(allocation).into_iter().collect(), ..finding })
    }
}

fn is_padding(holes: &[Range<u64>], row: &Range<u64>, alignment: u64) -> bool {
    let length = |hole: &Range<u64>| hole.end - hole.start;
    if holes.iter().all(|hole| length(hole) < alignment && hole.start > row.start) {
        return true;
    }
    (2..=LARGEST_STRUCT).any(|period| {
        let (all, each) = (length(row), holes.partition_point(|hole| hole.start < row.start + period));
        let repeats = || holes.iter().zip(&holes[each..]).all(|(a, b)| (a.start + period..a.end + period) == *b);
        let is_minor = || 2 * holes[..each].iter().map(length).sum::<u64>() < period;
        all > period && all % period == 0 && holes.len() == each * (all / period) as usize && is_minor() && repeats()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_each(period: u64, hole: Range<u64>) -> Vec<Range<u64>> {
        (0..960).step_by(period as usize).map(|start| start + hole.start..start + hole.end).collect()
    }

    #[test]
    fn the_padding_of_structs_is_no_element() {
        assert!(is_padding(&[], &(0..960), 4));
        assert!(is_padding(&in_each(16, 1..8), &(0..960), 8), "a char and a double");
        assert!(is_padding(&in_each(16, 12..16), &(0..960), 4), "three floats, aligned to 16");
    }

    #[test]
    fn skipped_elements_are() {
        assert!(!is_padding(&in_each(960, 956..960), &(0..960), 4), "the last");
        assert!(!is_padding(&in_each(8, 4..8), &(0..960), 4), "every other");
        assert!(!is_padding(&in_each(240, 236..240), &(0..960), 4), "the last column");
        assert!(!is_padding(&in_each(960, 0..960), &(0..960), 8), "all");
    }
}
