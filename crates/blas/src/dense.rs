//! Matrices of the host's own, and their product on several threads.

use std::borrow::Cow;
use std::ops::{Index, IndexMut, Range};
use std::sync::Mutex;
use std::thread;

use gpu::sync::lock;

use crate::scalar::BlasScalar;

/// Less work than this is done sooner than a thread is started.
const MULTIPLY_ADDS_PER_THREAD: usize = 1 << 22;

/// Column by column, with nothing between them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dense<T> {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<T>,
}

impl<T: BlasScalar> Dense<T> {
    pub fn zeros(rows: usize, columns: usize) -> Dense<T> {
        Dense { rows, columns, values: bytemuck::zeroed_vec(rows * columns) }
    }

    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> T) -> Dense<T> {
        let mut values = Vec::with_capacity(rows * columns);
        for column in 0..columns {
            values.extend((0..rows).map(|row| value(row, column)));
        }
        Dense { rows, columns, values }
    }

    pub fn column(&self, column: usize) -> &[T] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.rows..][..self.rows]
    }

    pub fn transposed(&self) -> Dense<T> {
        Dense::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    pub fn into_view(self) -> MatrixView<'static, T> {
        MatrixView { rows: self.rows, columns: self.columns, strides: [1, self.rows], values: self.values.into() }
    }
}

impl<T> Index<(usize, usize)> for Dense<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.values[column * self.rows + row]
    }
}

impl<T> IndexMut<(usize, usize)> for Dense<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.values[column * self.rows + row]
    }
}

/// A factor of a product: device memory as it lies, or a converted copy.
pub(crate) struct MatrixView<'a, T: Clone> {
    pub rows: usize,
    pub columns: usize,
    /// From one row to the next, and from one column to the next.
    pub strides: [usize; 2],
    pub values: Cow<'a, [T]>,
}

impl<T: BlasScalar> MatrixView<'_, T> {
    pub fn at(&self, row: usize, column: usize) -> T {
        self.values[row * self.strides[0] + column * self.strides[1]]
    }

    pub fn transposed(self) -> Self {
        MatrixView {
            rows: self.columns,
            columns: self.rows,
            strides: [self.strides[1], self.strides[0]],
            values: self.values,
        }
    }

    pub fn block(&self, rows: &Range<usize>, columns: &Range<usize>) -> MatrixView<'_, T> {
        let values = &self.values[rows.start * self.strides[0] + columns.start * self.strides[1]..];
        MatrixView { rows: rows.len(), columns: columns.len(), strides: self.strides, values: values.into() }
    }

    /// Each element is summed in the same order, however many `threads` share the columns.
    pub fn times(&self, other: &MatrixView<'_, T>, threads: usize) -> Dense<T> {
        let m = self.rows;
        let n = other.columns;
        let k = self.columns;
        let mut product = Dense::zeros(m, n);
        if product.values.is_empty() || k == 0 {
            return product;
        }
        // The kernels check nothing.
        assert_eq!(k, other.rows);
        self.at(m - 1, k - 1);
        other.at(k - 1, n - 1);

        let threads = threads.min((m * n).saturating_mul(k) / MULTIPLY_ADDS_PER_THREAD).clamp(1, n);
        let width = n.div_ceil(threads);
        let panels = Mutex::new(product.values.chunks_mut(m * width).enumerate());
        let next_panel = || lock(&panels).next();
        let work = || {
            while let Some((index, panel)) = next_panel() {
                let right = &other.values[index * width * other.strides[1]..];
                let a = (self.values.as_ptr(), self.strides[0] as isize, self.strides[1] as isize);
                let b = (right.as_ptr(), other.strides[0] as isize, other.strides[1] as isize);
                let sizes = [m, panel.len() / m, k];
                // SAFETY: the last element of each factor is in bounds, and the panel is this thread's alone.
                unsafe { T::multiply(sizes, a, b, (panel.as_mut_ptr(), 1, m as isize)) };
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // If it cannot start, the others take its panel.
                _ = thread::Builder::new().name("warpglass-blas".into()).spawn_scoped(scope, work);
            }
            work();
        });
        product
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex32;

    use super::*;

    fn is_repeatable_and_right<T: BlasScalar + std::fmt::Debug>() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut matrix = |rows, columns| {
            let values = (0..rows * columns).map(|_| T::new([random.f64(), random.f64()])).collect();
            Dense { rows, columns, values }.into_view()
        };
        let a = matrix(300, 101).transposed();
        let b = matrix(300, 433);
        let product = a.times(&b, 1);
        assert!(product == a.times(&b, 3));
        for (row, column) in [(0, 0), (100, 432), (37, 145)] {
            let sum = (0..300).fold(T::zeroed(), |sum, k| sum + a.at(row, k) * b.at(k, column));
            let error = (sum + product[(row, column)] * T::real(-1.0)).parts();
            assert!(error.iter().all(|part| part.abs() < 1e-3), "{sum:?}");
        }
    }

    #[test]
    fn a_product_does_not_depend_on_the_threads() {
        is_repeatable_and_right::<f32>();
        is_repeatable_and_right::<Complex32>();
    }
}
