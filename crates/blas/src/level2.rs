//! Level 2: a matrix and vectors. Each routine walks the stored columns once, whatever the storage.

use gpu::{Routine, RoutineOperands};

use crate::gemm::{scale_and_add, zeros_for};
use crate::level1::{dot_product, load_both};
use crate::matrix::Structure;
use crate::{BlasArray, Matrix, Op, Precision, RoutineResult, ScalarArgument};

/// A routine with an operation for each element of `count` such matrices.
pub(crate) fn over(
    a: &BlasArray,
    count: u64,
    body: impl Fn(&mut RoutineOperands) -> RoutineResult + Send + Sync + 'static,
) -> Routine {
    let elements = (a.rows() as f64 * a.columns() as f64).min(a.operand.elements.reach() as f64);
    let size = describe(&[a.rows(), a.columns()], count);
    Routine::new(size, Precision::unit_for(a.data_type), count as f64 * elements, body)
}

/// "64 × 32", or "8 of 64 × 32".
pub(crate) fn describe(sizes: &[usize], count: u64) -> String {
    let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ");
    if count == 1 { sizes } else { format!("{count} of {sizes}") }
}

/// `y = alpha · a · x + beta · y`, for each of `count` items. `x` may be `y`.
pub fn multiply(
    alpha: ScalarArgument,
    a: Matrix,
    x: BlasArray,
    beta: ScalarArgument,
    y: BlasArray,
    count: u64,
) -> Routine {
    over(&a.array, count, move |operands| {
        let alpha: f64 = alpha.get(operands)?;
        let beta: f64 = beta.get(operands)?;
        for index in 0..count {
            let y = y.item(operands, index, count)?;
            let mut sums = zeros_for(operands, &y)?;
            if alpha != 0.0 {
                let x = x.item(operands, index, count)?;
                add_product(operands, &a.item(operands, index, count)?, &x, &mut sums.values)?;
            }
            scale_and_add(operands, alpha, &mut sums, beta, &y)?;
            y.store(operands, &sums.values)?;
        }
        Ok(())
    })
}

fn add_product(operands: &RoutineOperands, a: &Matrix, x: &BlasArray, sums: &mut [f64]) -> RoutineResult {
    let columns = a.array.open(operands)?;
    let x = x.load_vector(operands)?;
    let is_symmetric = a.structure == Structure::Symmetric;
    let mut values = vec![0.0; a.array.rows()];
    for column in 0..a.array.columns() {
        let rows = columns.read(column, &mut values);
        if a.op == Op::None {
            add_multiple(x[column], &values[rows.clone()], &mut sums[rows.clone()]);
        }
        if is_symmetric {
            // The column is a row too, but the element that they share counts once.
            values[column] = 0.0;
        }
        if a.op != Op::None || is_symmetric {
            sums[column] += dot_product(&values[rows.clone()], &x[rows]);
        }
    }
    if a.has_unit_diagonal() {
        add_multiple(1.0, &x, sums);
    }
    Ok(())
}

pub(crate) fn add_multiple(factor: f64, terms: &[f64], sums: &mut [f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// Replaces `x` by the solution of `a · solution = x`, for a triangular `a`.
pub fn solve(a: Matrix, x: BlasArray) -> Routine {
    over(&a.array, 1, move |operands| {
        let columns = a.array.open(operands)?;
        let mut solution = x.load_vector(operands)?;
        let order = solution.len();
        let mut values = vec![0.0; order];
        for step in 0..order {
            let column = if a.is_lower() { step } else { order - 1 - step };
            let rows = columns.read(column, &mut values);
            let pivot = if a.has_unit_diagonal() { 1.0 } else { values[column] };
            let others = if rows.start < column { rows.start..column } else { column + 1..rows.end.max(column + 1) };
            let others = if rows.is_empty() { 0..0 } else { others };
            if a.op == Op::None {
                solution[column] /= pivot;
                add_multiple(-solution[column], &values[others.clone()], &mut solution[others]);
            } else {
                solution[column] -= dot_product(&values[others.clone()], &solution[others]);
                solution[column] /= pivot;
            }
        }
        x.store(operands, &solution)
    })
}

/// Adds `alpha · x · yᵀ` to the elements that `a` has, for each pair of `x` and `y`.
pub fn update(alpha: ScalarArgument, pairs: Vec<[BlasArray; 2]>, a: BlasArray) -> Routine {
    over(&a, 1, move |operands| {
        let alpha: f64 = alpha.get(operands)?;
        if alpha == 0.0 {
            return Ok(());
        }
        let pairs = pairs.iter().map(|[x, y]| load_both(operands, x, y)).collect::<RoutineResult<Vec<_>>>()?;
        a.update(operands, |column, rows, values| {
            for [x, y] in &pairs {
                add_multiple(alpha * y[column], &x[rows.clone()], &mut values[rows.clone()]);
            }
        })
    })
}
