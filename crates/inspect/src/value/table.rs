//! An array as a table. One of a single dimension is folded into rows, and one of more has a row for each of its own.

use super::source::ValueSource;
use super::summary::{self, UNREADABLE, UNWRITTEN};
use crate::types::{CType, TypeKind};

const PAGE_WIDTH: usize = 100;
const MOST_ROWS: u64 = 32;

/// How many rows are kept at each end of a longer table.
const END_ROWS: u64 = 8;

/// No more columns could fit.
const MOST_COLUMNS: u64 = 48;

/// The lengths of the rows that one dimension is folded into. The first that fits is taken.
const FOLDS: [u64; 4] = [8, 4, 2, 1];

const GAP: &str = "...";
const MARKS: [(&str, &str, &str); 2] = [(UNWRITTEN, "?", "never written"), (UNREADABLE, "!", "cannot be read")];

/// None unless it is an array of a known length that is no string.
pub fn of(source: ValueSource<'_>, ty: &CType, address: u64) -> Option<String> {
    let mut extents = Vec::new();
    let mut element = ty;
    while let TypeKind::Array { of, count } = element.kind() {
        extents.push((*count)?);
        element = of;
    }
    if summary::string(source, ty, address).is_some() {
        return None;
    }
    ty.stride()?;
    let array = ShownArray { source, address, element, stride: element.stride()? };
    let grid = match extents.split_last()? {
        (&count, []) => FOLDS.iter().map(|&fold| array.folded(count, fold)).find(TextTable::fits_or_is_narrowest)?,
        (&columns, outer) => array.by_rows(outer, columns),
    };
    Some(grid.text())
}

struct ShownArray<'a> {
    source: ValueSource<'a>,
    address: u64,
    element: &'a CType,
    stride: u64,
}

/// The first row and the first column are labels.
struct TextTable(Vec<Vec<String>>);

/// Some indices from each end, with None for the gap between them.
fn ends(count: u64, most: u64, kept: u64) -> Vec<Option<u64>> {
    if count <= most {
        return (0..count).map(Some).collect();
    }
    (0..kept).map(Some).chain([None]).chain((count - kept..count).map(Some)).collect()
}

impl ShownArray<'_> {
    fn cell(&self, index: u64) -> String {
        summary::of(self.source, self.element, self.address.wrapping_add(index * self.stride), None)
    }

    fn folded(&self, count: u64, fold: u64) -> TextTable {
        let columns = fold.min(count);
        let plus = if count > fold { "+" } else { "" };
        let heading = |column| if fold == 1 { String::new() } else { format!("{plus}{column}") };
        let mut rows = vec![[String::new()].into_iter().chain((0..columns).map(heading)).collect()];
        for row in ends(count.div_ceil(fold), MOST_ROWS, END_ROWS) {
            rows.push(row.map_or_else(
                || vec![GAP.to_owned()],
                |row| {
                    let first = row * fold;
                    let cells = (first..first.saturating_add(fold).min(count)).map(|index| self.cell(index));
                    [format!("[{first}]")].into_iter().chain(cells).collect()
                },
            ));
        }
        TextTable::marked(rows)
    }

    fn by_rows(&self, outer: &[u64], count: u64) -> TextTable {
        let columns = ends(count, MOST_COLUMNS, MOST_COLUMNS / 2);
        let line = |label: String, cell: &dyn Fn(u64) -> String| -> Vec<String> {
            let cells = columns.iter().map(|column| column.map_or_else(|| GAP.to_owned(), cell));
            [label].into_iter().chain(cells).collect()
        };
        let mut rows = vec![line(String::new(), &|column| column.to_string())];
        for row in ends(outer.iter().product(), MOST_ROWS, END_ROWS) {
            rows.push(match row {
                Some(row) => line(row_label(outer, row), &|column| self.cell(row * count + column)),
                None => vec![GAP.to_owned()],
            });
        }
        let mut grid = TextTable::marked(rows);
        grid.elide_columns();
        grid
    }
}

/// Such as `[1][2]`.
fn row_label(extents: &[u64], mut row: u64) -> String {
    let mut label = String::new();
    for extent in extents.iter().rev() {
        label.insert_str(0, &format!("[{}]", row % extent));
        row /= extent;
    }
    label
}

impl TextTable {
    fn marked(mut rows: Vec<Vec<String>>) -> TextTable {
        for cell in rows.iter_mut().flatten() {
            *cell = MARKS.iter().fold(cell.clone(), |cell, (long, short, _)| cell.replace(long, short));
        }
        TextTable(rows)
    }

    fn widths(&self) -> Vec<usize> {
        let width =
            |column| self.0.iter().filter_map(|row| row.get(column)).map(|it: &String| it.chars().count()).max();
        (0..).map_while(width).collect()
    }

    /// With a space before each column, and one more before the first.
    fn width(&self) -> usize {
        self.widths().iter().map(|width| width + 1).sum::<usize>() + 1
    }

    fn fits_or_is_narrowest(&self) -> bool {
        self.width() <= PAGE_WIDTH || self.0[0].len() <= 2
    }

    /// Takes columns out of the middle until the rest fit.
    fn elide_columns(&mut self) {
        while self.width() > PAGE_WIDTH {
            let headings = &self.0[0];
            let count = headings.len();
            let gap = headings.iter().position(|heading| heading == GAP);
            if count <= 2 + usize::from(gap.is_some()) {
                return;
            }
            for row in self.0.iter_mut().filter(|row| row.len() == count) {
                match gap {
                    None => row[count.div_ceil(2)] = GAP.to_owned(),
                    Some(gap) if gap - 1 > count - 1 - gap => drop(row.remove(gap - 1)),
                    Some(gap) => drop(row.remove(gap + 1)),
                }
            }
        }
    }

    fn text(&self) -> String {
        let widths = self.widths();
        let has_room = self.width() + widths.len() <= PAGE_WIDTH;
        let separator = if has_room { "  " } else { " " };
        let mut text = String::new();
        for row in &self.0 {
            let padded = |(cell, &width): (&String, &usize)| {
                if cell.starts_with('{') { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            };
            let cells: Vec<String> = row.iter().zip(&widths).map(padded).collect();
            let line = format!("  {}", cells.join(separator));
            if !line.trim().is_empty() {
                text += &format!("\n{}", clipped(line.trim_end()));
            }
        }
        let is_used =
            |mark: &str| self.0.iter().flatten().any(|cell| cell.split([' ', ',', '{', '}']).any(|it| it == mark));
        let legend = MARKS.iter().filter(|(_, mark, _)| is_used(mark));
        let legend: Vec<String> = legend.map(|(_, mark, meaning)| format!("{mark} = {meaning}")).collect();
        if !legend.is_empty() {
            text += &format!("\n  {}", legend.join(", "));
        }
        text
    }
}

fn clipped(line: &str) -> String {
    if line.chars().count() <= PAGE_WIDTH {
        return line.to_owned();
    }
    line.chars().take(PAGE_WIDTH - GAP.len()).chain(GAP.chars()).collect()
}
