//! Level 3: matrices.

use gpu::{Diagonals, Result, Routine, RoutineOperands};

use crate::dense::{Dense, MatrixView};
use crate::gemm::{in_type, product, scale_and_add, zeros_for};
use crate::level2::{add_multiple, describe, over};
use crate::matrix::Structure;
use crate::scalar::BlasScalar;
use crate::status::invalid;
use crate::{BlasArray, Matrix, Op, Precision, RoutineResult, ScalarArgument, Side};

/// Up to this order a triangular system is solved by substitution, and beyond it by halves.
const SUBSTITUTION_ORDER: usize = 64;

/// `c = alpha · (the sum of the terms' products) + beta · c`, in the elements that `c` has, `count` times.
pub struct MatrixProduct {
    pub alpha: ScalarArgument,
    pub terms: Vec<[Matrix; 2]>,
    pub beta: ScalarArgument,
    pub c: BlasArray,
    pub count: u64,
    pub precision: Precision,
}

impl MatrixProduct {
    pub fn into_routine(self) -> Routine {
        let sizes = [self.c.rows(), self.c.columns(), self.terms[0][0].sizes()[1]];
        let each = multiply_adds(sizes, self.precision) * self.terms.len() as f64;
        // A triangle, be it a factor or the result, halves the work.
        let is_halved = self.c.operand.elements.diagonals != Diagonals::ALL
            || self.terms[0].iter().any(|factor| matches!(factor.structure, Structure::Triangular(..)));
        let total = self.count as f64 * if is_halved { each / 2.0 } else { each };
        Routine::new(describe(&sizes, self.count), self.precision.unit, total, move |operands| {
            in_type!(self.precision.sum, self.run(operands))
        })
    }

    fn run<T: BlasScalar>(&self, operands: &mut RoutineOperands) -> RoutineResult {
        // A sum of no terms is zero, whatever its factor.
        let alpha: T = if self.terms[0][0].array.is_empty() { T::zeroed() } else { self.alpha.get(operands)? };
        let beta: T = self.beta.get(operands)?;
        for index in 0..self.count {
            let c = self.c.item(operands, index, self.count)?;
            let mut sum = zeros_for(operands, &c)?;
            for (place, [a, b]) in self.terms.iter().enumerate() {
                // A GPU follows a batch's pointers even if it will not use them.
                let a = a.item(operands, index, self.count)?;
                let b = b.item(operands, index, self.count)?;
                if alpha.is_zero() {
                    continue;
                }
                let term: Dense<T> = product(operands, &a, &b, self.precision)?;
                match place {
                    0 => sum = term,
                    _ => sum.values.iter_mut().zip(term.values).for_each(|(sum, term)| *sum = *sum + term),
                }
            }
            scale_and_add(operands, alpha, &mut sum, beta, &c)?;
            c.store(operands, &sum.values)?;
        }
        Ok(())
    }
}

/// In real numbers.
pub(crate) fn multiply_adds(sizes: [usize; 3], precision: Precision) -> f64 {
    sizes.iter().map(|size| *size as f64).product::<f64>() * if precision.sum.is_complex() { 4.0 } else { 1.0 }
}

/// `geam`: `c = alpha · a + beta · b`. A term whose factor is zero is not read.
pub fn add(terms: [(ScalarArgument, Matrix); 2], c: BlasArray) -> Result<Routine> {
    for (_, term) in &terms {
        let is_in_place = term.array.operand.address == c.operand.address;
        if is_in_place && (term.op != Op::None || term.array.operand.elements != c.operand.elements) {
            let name = term.array.operand.name;
            return Err(invalid(format!("`C` is `{name}`, but transposed or with another leading dimension"))
                .help("a matrix cannot be transposed in place: give `C` memory of its own"));
        }
    }
    Ok(over(&c, 1, move |operands| in_type!(c.data_type, add_terms(operands, &terms, &c))))
}

fn add_terms<T: BlasScalar>(
    operands: &mut RoutineOperands,
    terms: &[(ScalarArgument, Matrix)],
    c: &BlasArray,
) -> RoutineResult {
    let mut sum: Dense<T> = zeros_for(operands, c)?;
    for (factor, term) in terms {
        let factor: T = factor.get(operands)?;
        if !factor.is_zero() {
            let term = term.view::<T>(operands)?;
            sum =
                Dense::from_fn(sum.rows, sum.columns, |row, column| sum[(row, column)] + factor * term.at(row, column));
        }
    }
    c.store(operands, &sum.values)
}

/// `dgmm`: `c` is `a` times the diagonal matrix of `x`, which stands on the given side.
pub fn scale_by_diagonal(side: Side, a: BlasArray, x: BlasArray, c: BlasArray) -> Routine {
    over(&c, 1, move |operands| {
        let a: Dense<f64> = a.load(operands)?;
        let x = x.load_vector(operands)?;
        let scaled = |row, column| a[(row, column)] * x[if side == Side::Left { row } else { column }];
        c.store(operands, &Dense::from_fn(a.rows, a.columns, scaled).values)
    })
}

/// `trsm`: replaces each `b` by the solution of `a · solution = alpha · b`, or of `solution · a = alpha · b`.
pub fn solve(side: Side, alpha: ScalarArgument, a: Matrix, b: BlasArray, count: u64) -> Routine {
    let sizes = [b.rows(), b.columns(), a.sizes()[0]];
    let precision = Precision::exact(b.data_type);
    let work = count as f64 * multiply_adds(sizes, precision) / 2.0;
    // From the right, it is the transposed system from the left.
    let a = if side == Side::Left { a } else { a.transposed() };
    let oriented = move |matrix: Dense<f64>| if side == Side::Left { matrix } else { matrix.transposed() };
    Routine::new(describe(&sizes[..2], count), precision.unit, work, move |operands| {
        let alpha: f64 = alpha.get(operands)?;
        for index in 0..count {
            let b = b.item(operands, index, count)?;
            let mut solution = zeros_for(operands, &b)?;
            if alpha != 0.0 {
                let triangle = a.item(operands, index, count)?.view(operands)?;
                scale_and_add(operands, 1.0, &mut solution, alpha, &b)?;
                solution = oriented(solve_triangle(&triangle, a.is_lower(), oriented(solution), operands.threads()));
            }
            b.store(operands, &solution.values)?;
        }
        Ok(())
    })
}

/// The solution of `triangle · solution = sides`. The other half of `triangle` is not looked at.
pub(crate) fn solve_triangle(
    triangle: &MatrixView<f64>,
    is_lower: bool,
    mut sides: Dense<f64>,
    threads: usize,
) -> Dense<f64> {
    let order = sides.rows;
    if order <= SUBSTITUTION_ORDER {
        let triangle = Dense::from_fn(order, order, |row, column| triangle.at(row, column));
        (0..sides.columns).for_each(|column| substitute(&triangle, is_lower, sides.column_mut(column)));
        return sides;
    }
    // The half that depends on no other is solved first, and its part is taken off the rest.
    let middle = order / 2;
    let (early, late) = if is_lower { (0..middle, middle..order) } else { (middle..order, 0..middle) };
    let known = Dense::from_fn(early.len(), sides.columns, |row, column| sides[(early.start + row, column)]);
    let known = solve_triangle(&triangle.block(&early, &early), is_lower, known, threads).into_view();
    let part = triangle.block(&late, &early).times(&known, threads);
    let rest = Dense::from_fn(late.len(), sides.columns, |row, column| {
        sides[(late.start + row, column)] - part[(row, column)]
    });
    let rest = solve_triangle(&triangle.block(&late, &late), is_lower, rest, threads);
    Dense::from_fn(order, sides.columns, |row, column| match early.contains(&row) {
        true => known.at(row - early.start, column),
        false => rest[(row - late.start, column)],
    })
}

fn substitute(triangle: &Dense<f64>, is_lower: bool, side: &mut [f64]) {
    for step in 0..side.len() {
        let at = if is_lower { step } else { side.len() - 1 - step };
        let later = if is_lower { at + 1..side.len() } else { 0..at };
        side[at] /= triangle[(at, at)];
        add_multiple(-side[at], &triangle.column(at)[later.clone()], &mut side[later]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_triangular_system_is_solved_by_halves() {
        for is_lower in [true, false] {
            let element = |row: usize, column: usize| match row == column {
                true => 40.0,
                false if (row > column) == is_lower => ((row * 7 + column) % 5) as f64 - 2.0,
                false => 0.0,
            };
            let triangle = Dense::from_fn(151, 151, element).into_view();
            let expected = Dense::from_fn(151, 3, |row, column| (row % 7 + column) as f64);
            let sides = triangle.times(&expected.clone().into_view(), 1);
            assert_eq!(solve_triangle(&triangle, is_lower, sides, 1), expected);
        }
    }
}
