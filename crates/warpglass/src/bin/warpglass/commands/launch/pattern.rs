//! Says in words where the wrong elements of a buffer lie, if they make a pattern.

use std::ops::Range;

use report::text::{counted, number};

/// The sides of the tiles that are looked for, largest first.
const TILE_SIDES: [usize; 6] = [128, 64, 32, 16, 8, 4];
/// More separate stretches than this are no pattern.
const MOST_RUNS: usize = 3;

/// `is_wrong` has each element of an array of this shape, and some is.
pub fn describe(shape: &[usize], is_wrong: &[bool]) -> Option<String> {
    let wrong = is_wrong.iter().filter(|&&is_wrong| is_wrong).count();
    if wrong == is_wrong.len() {
        return None;
    }
    if shape.iter().filter(|&&side| side > 1).count() < 2 {
        // The notes have said where a few lone ones are.
        let is_news = |run: Range<usize>| run.len() > 1 || run.start == 0 || run.end == is_wrong.len();
        let stretches = || stretches(is_wrong, "element").filter(|_| runs(is_wrong).all(is_news));
        return periodic(is_wrong, "element").or_else(stretches).map(|places| format!("all in {places}"));
    }
    if wrong == 1 {
        return None;
    }
    let matrix = ErrorMatrix { columns: shape[shape.len() - 1], is_wrong };
    let wrong_lines = Lines::of(shape, is_wrong, true);
    let whole_lines = || Some(format!("all in {}, and everything there is wrong", wrong_lines.exactly(wrong)?));
    let right_lines = || Lines::of(shape, is_wrong, false).exactly(is_wrong.len() - wrong);
    whole_lines()
        .or_else(|| matrix.figure().filter(|_| shape.len() == 2 && matrix.tiles().is_none()))
        .or_else(|| Some(format!("everything is wrong but {}", right_lines()?)))
        .or_else(|| matrix.tiles().filter(|_| shape.len() == 2))
        .or_else(|| Some(format!("all in {}", wrong_lines.narrowly(wrong)?)))
}

/// For each dimension, which of its indices some of the chosen elements have.
struct Lines(Vec<Vec<bool>>);

impl Lines {
    fn of(shape: &[usize], is_wrong: &[bool], chosen: bool) -> Lines {
        let mut lines: Vec<_> = shape.iter().map(|&side| vec![false; side]).collect();
        for mut at in (0..is_wrong.len()).filter(|&at| is_wrong[at] == chosen) {
            for line in lines.iter_mut().rev() {
                let side = line.len();
                line[at % side] = true;
                at /= side;
            }
        }
        Lines(lines)
    }

    /// If they cross in just so many elements.
    fn exactly(&self, elements: usize) -> Option<String> {
        let crossings: usize = self.0.iter().map(|line| count(line)).product();
        let partial = (0..self.0.len()).filter(|&axis| self.0[axis].contains(&false));
        let parts = partial.map(|axis| self.words(axis)).collect::<Option<Vec<_>>>();
        Some(parts.filter(|_| crossings == elements)?.join(" of "))
    }

    /// Those dimensions of which at most half is taken, by more elements than chance would put there.
    fn narrowly(&self, elements: usize) -> Option<String> {
        let is_narrow = |line: &[bool]| 2 * count(line) <= line.len().min(elements);
        let narrow = (0..self.0.len()).filter(|&axis| is_narrow(&self.0[axis]));
        let parts: Vec<_> = narrow.filter_map(|axis| self.words(axis)).collect();
        (!parts.is_empty()).then(|| parts.join(" of "))
    }

    fn words(&self, axis: usize) -> Option<String> {
        let line = &self.0[axis];
        let named = |noun| periodic(line, noun).or_else(|| stretches(line, noun));
        match self.0.len() - axis {
            1 => named("column"),
            2 => named("row"),
            _ if self.0.len() == 3 => named("plane"),
            _ => Some(format!("{} along dimension {axis}", named("plane")?)),
        }
    }
}

fn count(line: &[bool]) -> usize {
    line.iter().filter(|&&is_taken| is_taken).count()
}

fn runs(line: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    line.chunk_by(|a, b| a == b).filter_map(move |alike| {
        end += alike.len();
        alike[0].then(|| end - alike.len()..end)
    })
}

/// "the last 3 columns", "rows 16 to 31", "the first row and the last row"
fn stretches(line: &[bool], noun: &str) -> Option<String> {
    let stretch = |run: Range<usize>| {
        let [first, last] = [run.start, run.end - 1].map(|index| number(index as u64));
        let amount = if run.len() == 1 { noun.to_owned() } else { counted(run.len() as u64, noun) };
        match run {
            _ if run.start == 0 => format!("the first {amount}"),
            _ if run.end == line.len() => format!("the last {amount}"),
            _ if run.len() == 1 => format!("{noun} {first}"),
            _ => format!("{noun}s {first} to {last}"),
        }
    };
    let parts: Vec<_> = runs(line).take(MOST_RUNS + 1).map(stretch).collect();
    (parts.len() <= MOST_RUNS).then(|| parts.join(" and "))
}

/// "the odd rows", "the last column of every 16"
fn periodic(line: &[bool], noun: &str) -> Option<String> {
    // The first run may be the end of one that began in the period before.
    let ends: Vec<_> = runs(line).take(3).map(|run| run.end).collect();
    let repeats = |&period: &usize| 2 * period <= line.len() && line[period..] == line[..line.len() - period];
    let period = ends.iter().skip(1).map(|end| end - ends[0]).find(repeats)?;
    Some(match line[..period] {
        [true, false] => format!("the even {noun}s"),
        [false, true] => format!("the odd {noun}s"),
        ref one => format!("{} of every {}", stretches(one, noun)?, number(period as u64)),
    })
}

/// Whether it holds the element in a row and a column.
type Figure<'a> = &'a dyn Fn(usize, usize) -> bool;

struct ErrorMatrix<'a> {
    columns: usize,
    is_wrong: &'a [bool],
}

impl ErrorMatrix<'_> {
    fn rows(&self) -> usize {
        self.is_wrong.len() / self.columns
    }

    /// The row and column of each wrong element.
    fn wrong(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.is_wrong.len()).filter(|&at| self.is_wrong[at]).map(|at| (at / self.columns, at % self.columns))
    }

    /// One that holds all wrong elements, and is nearly all wrong.
    fn figure(&self) -> Option<String> {
        let last_row = self.rows() - 1;
        let last_column = self.columns - 1;
        let figures: [(&str, Figure<'_>); 7] = [
            ("on the diagonal", &|row, column| row == column),
            ("above the diagonal", &|row, column| row < column),
            ("below the diagonal", &|row, column| row > column),
            ("on or above the diagonal", &|row, column| row <= column),
            ("on or below the diagonal", &|row, column| row >= column),
            ("on the border", &|row, column| row % last_row == 0 || column % last_column == 0),
            ("off the diagonal", &|row, column| row != column),
        ];
        let wrong = self.wrong().count();
        let fits = |holds: Figure<'_>| {
            let size = || (0..self.is_wrong.len()).filter(|at| holds(at / self.columns, at % self.columns)).count();
            self.wrong().all(|(row, column)| holds(row, column)) && 16 * wrong > 15 * size()
        };
        let (name, _) = figures.iter().find(|(_, holds)| fits(holds)).filter(|_| last_row > 1 && last_column > 1)?;
        Some(format!("all {name}"))
    }

    /// If each square tile is all wrong or all right.
    fn tiles(&self) -> Option<String> {
        let is_like_corner = |side: usize, at: usize| {
            let corner = at / self.columns / side * side * self.columns + at % self.columns / side * side;
            self.is_wrong[at] == self.is_wrong[corner]
        };
        let fits = |&side: &usize| (0..self.is_wrong.len()).all(|at| is_like_corner(side, at));
        let side = TILE_SIDES.into_iter().find(fits)?;
        let wrong = self.wrong().filter(|(row, column)| row % side == 0 && column % side == 0).count();
        let all = self.rows().div_ceil(side) * self.columns.div_ceil(side);
        Some(format!("whole tiles of {side} × {side}: {} of the {}", number(wrong as u64), number(all as u64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flat(length: usize, is_wrong: impl Fn(usize) -> bool) -> String {
        describe(&[length], &(0..length).map(is_wrong).collect::<Vec<_>>()).unwrap_or_default()
    }

    /// Of 64 × 64.
    fn square(is_wrong: impl Fn(usize, usize) -> bool) -> String {
        describe(&[64, 64], &(0..4096).map(|at| is_wrong(at / 64, at % 64)).collect::<Vec<_>>()).unwrap_or_default()
    }

    #[test]
    fn a_flat_buffer_has_stretches_and_periods() {
        assert_eq!(flat(1000, |at| at >= 768), "all in the last 232 elements");
        assert_eq!(flat(2000, |at| at / 256 == 4), "all in elements 1,024 to 1,279");
        assert_eq!(flat(1000, |at| at % 999 == 0), "all in the first element and the last element");
        assert_eq!(flat(1000, |at| at == 999), "all in the last element");
        assert_eq!(flat(1000, |at| at % 2 == 1), "all in the odd elements");
        assert_eq!(flat(1000, |at| at % 256 >= 32), "all in the last 224 elements of every 256");
        let ends = "all in the first element and the last element of every 32";
        assert_eq!(flat(1024, |at| at % 32 % 31 == 0), ends);
    }

    #[test]
    fn a_matrix_has_lines_figures_and_tiles() {
        assert_eq!(square(|_, x| x >= 61), "all in the last 3 columns, and everything there is wrong");
        assert_eq!(square(|y, x| x >= 61 && (y + x) % 5 > 0), "all in the last 3 columns");
        let tile = "all in rows 16 to 31 of the first 16 columns, and everything there is wrong";
        assert_eq!(square(|y, x| y / 16 == 1 && x < 16), tile);
        assert_eq!(square(|y, _| y % 16 == 15), "all in the last row of every 16, and everything there is wrong");
        assert_eq!(
            square(|y, x| y >= 48 || x >= 48),
            "everything is wrong but the first 48 rows of the first 48 columns"
        );
        assert_eq!(square(|y, x| y < x), "all above the diagonal");
        assert_eq!(square(|y, x| y % 63 == 0 || x % 63 == 0), "all on the border");
        assert_eq!(square(|y, x| y / 16 != x / 16), "whole tiles of 16 × 16: 12 of the 16");
    }

    #[test]
    fn leading_dimensions_are_named() {
        let is_wrong: Vec<_> = (0..4 * 8 * 8).map(|at| at / 64 == 2).collect();
        assert_eq!(describe(&[4, 8, 8], &is_wrong).unwrap(), "all in plane 2, and everything there is wrong");
    }

    #[test]
    fn chance_makes_no_pattern() {
        for one_in in [2, 10, 100, 1000] {
            let is_wrong = |at: usize| (at as u64 + 1).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) < u64::MAX / one_in;
            assert_eq!(flat(4096, is_wrong) + &square(|y, x| is_wrong(64 * y + x)), "", "{one_in}");
        }
    }
}
