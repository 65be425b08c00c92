//! `pitch-padding` in copies, memsets and routines: a pitched allocation treated as if its rows were packed.

use std::ops::Range;

use gpu::{Allocation, OperandUse, PitchedRows, Task, TransferSpan};
use report::Finding;

use crate::wording::memory::InPadding;

pub fn check(task: &Task, span: &TransferSpan, is_write: bool) -> Option<Finding> {
    Some(check_runs(span.allocation()?, span.rows(), is_write)?.by_transfer(task, span))
}

pub fn check_operand(task: &Task, used: &OperandUse) -> Option<Finding> {
    Some(check_runs(used.allocation(), used.runs(), used.is_write)?.by_routine(task, &used.operand))
}

fn check_runs(
    allocation: &Allocation,
    runs: impl Iterator<Item = Range<u64>>,
    is_write: bool,
) -> Option<InPadding<'_>> {
    let rows = allocation.rows?;
    let offset = first_padding(rows, runs.map(|run| (run.start - allocation.address, run.end - run.start)))?;
    Some(InPadding { allocation, rows, offset, is_write })
}

/// The first byte of padding that one of the runs (an offset and a length) reaches by mistake.
fn first_padding(rows: PitchedRows, mut runs: impl Iterator<Item = (u64, u64)>) -> Option<u64> {
    runs.find_map(|(offset, length)| {
        let column = offset % rows.pitch;
        // Whole rows with their padding show that the program knows of it. The packed size could look so by chance.
        let is_whole_rows = column == 0 && [0, rows.width].contains(&(length % rows.pitch));
        let is_meant = is_whole_rows && length != rows.width * rows.count;
        (column + length > rows.width && !is_meant).then(|| offset + rows.width.saturating_sub(column))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_runs_that_ignore_the_pitch_are_mistakes() {
        let first = |runs: &[(u64, u64)]| {
            first_padding(PitchedRows { width: 512, pitch: 1024, count: 4 }, runs.iter().copied())
        };
        for right in [&[(0, 4096)][..], &[(0, 3584)], &[(1024, 1024)], &[(1032, 504)], &[(0, 512), (1024, 512)]] {
            assert_eq!(first(right), None);
        }
        assert_eq!(first(&[(0, 2048)]), Some(512));
        assert_eq!(first(&[(0, 512), (512, 512)]), Some(512));
        assert_eq!(first(&[(1032, 505)]), Some(1536));
    }
}
