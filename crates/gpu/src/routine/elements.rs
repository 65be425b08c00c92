//! Which elements of an array an operand consists of: a vector, or some diagonals of a matrix.

use std::fmt;
use std::ops::Range;

use report::text::{counted, number};

/// Where the element in some row and column is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementStorage {
    /// One column, whose elements are this far apart.
    Vector {
        increment: u64,
    },
    /// Column by column, each `leading` elements after the one before.
    Columns {
        leading: u64,
    },
    Rows {
        leading: u64,
    },
    /// BLAS's band format: column by column, shifted so that the main diagonal lies in row `above`.
    Band {
        leading: u64,
        above: u64,
    },
    /// The columns of a triangle, with nothing between them.
    PackedUpper,
    PackedLower,
}

/// A range of `column - row`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Diagonals {
    pub lowest: i64,
    pub highest: i64,
}

impl Diagonals {
    pub const ALL: Diagonals = Diagonals { lowest: i64::MIN, highest: i64::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elements {
    pub rows: u64,
    pub columns: u64,
    pub storage: ElementStorage,
    /// A matrix that is stored by rows has them all.
    pub diagonals: Diagonals,
}

impl Elements {
    pub const ONE: Elements = Elements::vector(1, 1);

    pub const fn vector(length: u64, increment: u64) -> Elements {
        Elements { rows: length, columns: 1, storage: ElementStorage::Vector { increment }, diagonals: Diagonals::ALL }
    }

    pub const fn matrix(rows: u64, columns: u64, leading: u64) -> Elements {
        Elements { rows, columns, storage: ElementStorage::Columns { leading }, diagonals: Diagonals::ALL }
    }

    /// The rows in which a column has elements.
    #[inline]
    pub fn rows_of(&self, column: u64) -> Range<u64> {
        let row_at = |diagonal: i128| (i128::from(column) - diagonal).clamp(0, self.rows.into()) as u64;
        row_at(self.diagonals.highest.into())..row_at(i128::from(self.diagonals.lowest) - 1)
    }

    /// An element's place in the array. It saturates, so that an absurd size is simply out of bounds.
    #[inline]
    pub fn index(&self, row: u64, column: u64) -> u64 {
        let strided = |major: u64, stride: u64, minor: u64| major.saturating_mul(stride).saturating_add(minor);
        match self.storage {
            ElementStorage::Vector { increment } => strided(row, increment, 0),
            ElementStorage::Columns { leading } => strided(column, leading, row),
            ElementStorage::Rows { leading } => strided(row, leading, column),
            ElementStorage::Band { leading, above } => strided(column, leading, above + row - column),
            ElementStorage::PackedUpper => strided(column, column + 1, 2 * row).div_ceil(2),
            ElementStorage::PackedLower => strided(column, 2 * self.rows - column - 1, 2 * row).div_ceil(2),
        }
    }

    /// The columns that have elements.
    fn used_columns(&self) -> Range<u64> {
        if self.rows == 0 {
            return 0..0;
        }
        let column_at = |column: i128| column.clamp(0, self.columns.into()) as u64;
        column_at(self.diagonals.lowest.into())..column_at(i128::from(self.rows) + i128::from(self.diagonals.highest))
    }

    /// The row and column of the element that lies furthest into the array.
    pub fn last(&self) -> Option<(u64, u64)> {
        let column = self.used_columns().next_back()?;
        Some((self.rows_of(column).next_back()?, column))
    }

    /// The length that the array needs.
    pub fn reach(&self) -> u64 {
        self.last().map_or(0, |(row, column)| self.index(row, column).saturating_add(1))
    }

    /// The indices, as ascending runs. Each comes with the row and column of its first element.
    fn placed_runs(self) -> impl Iterator<Item = ((u64, u64), Range<u64>)> {
        let lines = match self.storage {
            _ if self.last().is_none() => 0..0,
            // All lines are the same one.
            ElementStorage::Columns { leading: 0 } | ElementStorage::Rows { leading: 0 } => 0..1,
            ElementStorage::Vector { increment: 2.. } | ElementStorage::Rows { .. } => 0..self.rows,
            _ => self.used_columns(),
        };
        lines.map(move |line| {
            let (first, length) = match self.storage {
                ElementStorage::Vector { increment: 0 | 2.. } => ((line, 0), 1),
                ElementStorage::Rows { .. } => ((line, 0), self.columns),
                _ => ((self.rows_of(line).start, line), self.rows_of(line).count() as u64),
            };
            let start = self.index(first.0, first.1);
            (first, start..start + length)
        })
    }

    pub fn runs(self) -> impl Iterator<Item = Range<u64>> {
        self.placed_runs().map(|(_, run)| run)
    }

    /// The row and column of the element at `index`, if one is there.
    pub fn position(&self, index: u64) -> Option<(u64, u64)> {
        let ((row, column), run) = self.placed_runs().find(|(_, run)| run.contains(&index))?;
        Some(match self.storage {
            ElementStorage::Rows { .. } => (row, column + index - run.start),
            _ => (row + index - run.start, column),
        })
    }

    /// "element 5", or "row 3, column 2".
    pub fn name(&self, (row, column): (u64, u64)) -> String {
        match self.storage {
            ElementStorage::Vector { .. } => format!("element {}", number(row)),
            _ => format!("row {}, column {}", number(row), number(column)),
        }
    }
}

/// Completes "`A` is".
impl fmt::Display for Elements {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = format!("{} × {}", number(self.rows), number(self.columns));
        let length = counted(self.rows, "element");
        let (order, leading) = match self.storage {
            ElementStorage::Vector { increment: 1 } => return formatter.write_str(&length),
            ElementStorage::Vector { increment } => return write!(formatter, "{length}, {} apart", number(increment)),
            ElementStorage::PackedUpper | ElementStorage::PackedLower => {
                return write!(formatter, "a packed triangle of {size}");
            }
            ElementStorage::Columns { leading } => ("column-major", leading),
            ElementStorage::Rows { leading } => ("row-major", leading),
            ElementStorage::Band { leading, .. } => ("banded", leading),
        };
        write!(formatter, "a {order} {size} matrix with a leading dimension of {}", number(leading))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(elements: Elements) -> Vec<u64> {
        let indices: Vec<u64> = elements.runs().flatten().collect();
        assert_eq!(elements.reach(), indices.last().map_or(0, |last| last + 1));
        for &index in &indices {
            let (row, column) = elements.position(index).unwrap();
            assert_eq!(elements.index(row, column), index);
        }
        indices
    }

    fn square(storage: ElementStorage, lowest: i64, highest: i64) -> Vec<u64> {
        indices(Elements { rows: 3, columns: 3, storage, diagonals: Diagonals { lowest, highest } })
    }

    #[test]
    fn only_the_elements_that_are_meant_count() {
        assert_eq!(indices(Elements::vector(3, 1)), [0, 1, 2]);
        assert_eq!(indices(Elements::vector(3, 4)), [0, 4, 8]);
        assert_eq!(indices(Elements::vector(3, 0)), [0]);
        assert_eq!(indices(Elements::matrix(2, 2, 5)), [0, 1, 5, 6]);
        assert_eq!(
            indices(Elements { storage: ElementStorage::Rows { leading: 5 }, ..Elements::matrix(2, 1, 0) }),
            [0, 5]
        );
        assert_eq!(indices(Elements::matrix(2, 3, 0)), [0, 1]);
        assert_eq!(indices(Elements::matrix(0, 2, 5)), [0; 0]);
        assert_eq!(square(ElementStorage::Columns { leading: 4 }, 1, i64::MAX), [4, 8, 9]);
        assert_eq!(square(ElementStorage::Columns { leading: 4 }, i64::MIN, -1), [1, 2, 6]);
        assert_eq!(square(ElementStorage::Band { leading: 3, above: 1 }, -1, 1), [1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(square(ElementStorage::PackedUpper, 1, i64::MAX), [1, 3, 4]);
        assert_eq!(square(ElementStorage::PackedLower, i64::MIN, 0), [0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn an_absurd_size_does_not_wrap() {
        assert_eq!(Elements::matrix(1 << 40, 1 << 40, 1 << 40).reach(), u64::MAX);
    }
}
