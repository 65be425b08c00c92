//! `pitch-padding` in copies and memsets: a pitched allocation treated as if its rows were packed.

use gpu::{Rows, Span, Task};
use report::text::{counted, number};
use report::{Finding, Kind};

pub fn check(task: &Task, span: &Span, verb: &str) -> Option<Finding> {
    let allocation = span.allocation()?;
    let rows = allocation.rows?;
    let runs = span.rows().map(|row| (row.start - allocation.address, row.end - row.start));
    let offset = first_padding(rows, runs)?;
    let (width, pitch, row) = (number(rows.width), number(rows.pitch), offset / rows.pitch);
    let message = format!("`{}` {verb} the padding between the rows of a pitched allocation", task.call);
    let label = format!("runs past the {width} bytes of row {row}, but the next row starts {pitch} bytes after it");
    let help = match span.extent.height * span.extent.depth {
        1 if task.call.contains("Memset") => "use `cudaMemset2D` with the pitch, or set all of `pitch * height` bytes",
        1 => "use `cudaMemcpy2D`, and give it the pitch that the allocation returned",
        _ => "pass the pitch that the allocation returned, and the width of a row in bytes",
    };
    let made = format!("{} of {width} bytes, with a pitch of {pitch}", counted(rows.count, "row"));
    Some(
        Finding::new(Kind::PitchPadding, message)
            .at(task.site.labelled(label))
            .at(allocation.site.labelled(made))
            .help(help),
    )
}

/// The first byte of padding that one of the runs (an offset and a length) reaches by mistake.
fn first_padding(rows: Rows, mut runs: impl Iterator<Item = (u64, u64)>) -> Option<u64> {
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
        let first =
            |runs: &[(u64, u64)]| first_padding(Rows { width: 512, pitch: 1024, count: 4 }, runs.iter().copied());
        for right in [&[(0, 4096)][..], &[(0, 3584)], &[(1024, 1024)], &[(1032, 504)], &[(0, 512), (1024, 512)]] {
            assert_eq!(first(right), None);
        }
        assert_eq!(first(&[(0, 2048)]), Some(512));
        assert_eq!(first(&[(0, 512), (512, 512)]), Some(512));
        assert_eq!(first(&[(1032, 505)]), Some(1536));
    }
}
