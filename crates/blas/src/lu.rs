//! Batches of LU factorisations, and the solutions and inverses that follow from them.

use gpu::{Routine, RoutineOperands};

use crate::dense::Dense;
use crate::level1::first_best;
use crate::level2::{add_multiple, describe};
use crate::level3::solve_triangle;
use crate::{BatchAddressing, BlasArray, DataType, Op, Precision, RoutineResult};

/// A batch of square matrices, with the row exchanges of their factorisations.
#[derive(Clone, Copy)]
pub struct Factored {
    a: BlasArray,
    /// None for no pivoting.
    pivots: Option<BlasArray>,
    count: u64,
}

impl Factored {
    pub fn new(a: BlasArray, pivots: u64, count: u64) -> Factored {
        let order = a.rows() as i64;
        let pivots = (pivots != 0).then(|| integers("PivotArray", pivots, order));
        Factored { a, pivots, count }
    }

    /// `getrfBatched`
    pub fn factorise(self, info: u64) -> Routine {
        self.for_each(self.a.rows() / 3, move |operands, index| {
            let a = self.a.item(operands, index, self.count)?;
            let lu = Lu::new(a.load(operands)?, self.pivots.is_some());
            a.store(operands, &lu.factors.values)?;
            if let Some(pivots) = self.pivots {
                let from_one: Vec<f64> = lu.exchanges.iter().map(|row| *row as f64 + 1.0).collect();
                pivots.item(operands, index, self.count)?.store(operands, &from_one)?;
            }
            self.tell(operands, info, index, &lu)
        })
    }

    /// `getrsBatched`
    pub fn solve(self, op: Op, b: BlasArray) -> Routine {
        self.for_each(b.columns(), move |operands, index| {
            let b = b.item(operands, index, self.count)?;
            let solution = self.load(operands, index)?.solve(op, b.load(operands)?);
            b.store(operands, &solution.values)
        })
    }

    /// `getriBatched`, or `matinvBatched` if the matrices are yet to be factorised.
    pub fn invert(self, is_factorised: bool, inverse: BlasArray, info: u64) -> Routine {
        let order = self.a.rows();
        self.for_each(order, move |operands, index| {
            let lu = match is_factorised {
                true => self.load(operands, index)?,
                false => Lu::new(self.a.item(operands, index, self.count)?.load(operands)?, true),
            };
            let identity = Dense::from_fn(order, order, |row, column| f64::from(u8::from(row == column)));
            inverse.item(operands, index, self.count)?.store(operands, &lu.solve(Op::None, identity).values)?;
            self.tell(operands, info, index, &lu)
        })
    }

    /// Each item is as much work as `sides` right-hand sides.
    fn for_each(
        self,
        sides: usize,
        body: impl Fn(&mut RoutineOperands, u64) -> RoutineResult + Send + Sync + 'static,
    ) -> Routine {
        let order = self.a.rows();
        let work = self.count as f64 * (order as f64).powi(2) * sides as f64;
        Routine::new(
            describe(&[order, order], self.count),
            Precision::unit_for(self.a.data_type),
            work,
            move |operands| (0..self.count).try_for_each(|index| body(operands, index)),
        )
    }

    fn load(&self, operands: &RoutineOperands, index: u64) -> RoutineResult<Lu> {
        let factors = self.a.item(operands, index, self.count)?.load(operands)?;
        let from_one = match self.pivots {
            Some(pivots) => pivots.item(operands, index, self.count)?.load_vector(operands)?,
            None => Vec::new(),
        };
        let exchanges = from_one.into_iter().map(|row| (row as usize).clamp(1, factors.rows) - 1).collect();
        Ok(Lu { factors, exchanges })
    }

    /// Stores the place of the first pivot that is zero, from 1; or 0.
    fn tell(&self, operands: &mut RoutineOperands, info: u64, index: u64, lu: &Lu) -> RoutineResult {
        let singular_at = (0..lu.factors.rows).position(|at| lu.factors[(at, at)] == 0.0);
        let place = singular_at.map_or(0.0, |at| at as f64 + 1.0);
        integers("infoArray", info, 1).item(operands, index, self.count)?.store(operands, &[place])
    }
}

/// So many for each item, one item after the other.
fn integers(name: &'static str, address: u64, length: i64) -> BlasArray {
    BlasArray::vector(name, DataType::I32, address, length, 1).in_batch(BatchAddressing::Strided(length))
}

struct Lu {
    /// U, and below its diagonal L, whose own is all ones.
    factors: Dense<f64>,
    /// The row with which each was exchanged, in turn.
    exchanges: Vec<usize>,
}

impl Lu {
    fn new(mut a: Dense<f64>, pivots: bool) -> Lu {
        let order = a.rows;
        let mut exchanges: Vec<usize> = (0..order).collect();
        for step in 0..order {
            let best = first_best(&a.column(step)[step..], |one, other| one.abs() > other.abs()).filter(|_| pivots);
            exchanges[step] += best.unwrap_or(0);
            exchange(&mut a, step, exchanges[step]);
            let pivot = a[(step, step)];
            // Unlike LAPACK, cuBLAS leaves the rest of a singular matrix as it is.
            if pivot == 0.0 {
                break;
            }
            let (done, rest) = a.values.split_at_mut((step + 1) * order);
            let multipliers = &mut done[step * order + step + 1..];
            multipliers.iter_mut().for_each(|value| *value /= pivot);
            for column in rest.chunks_mut(order) {
                add_multiple(-column[step], multipliers, &mut column[step + 1..]);
            }
        }
        Lu { factors: a, exchanges }
    }

    fn solve(&self, op: Op, mut sides: Dense<f64>) -> Dense<f64> {
        let upper = self.factors.clone().into_view();
        let mut lower = self.factors.clone();
        (0..lower.rows).for_each(|at| lower[(at, at)] = 1.0);
        let lower = lower.into_view();
        let exchanges = self.exchanges.iter().copied().enumerate();
        if op == Op::None {
            exchanges.for_each(|(row, other)| exchange(&mut sides, row, other));
            return solve_triangle(&upper, false, solve_triangle(&lower, true, sides, 1), 1);
        }
        let halfway = solve_triangle(&upper.transposed(), true, sides, 1);
        let mut solution = solve_triangle(&lower.transposed(), false, halfway, 1);
        exchanges.rev().for_each(|(row, other)| exchange(&mut solution, row, other));
        solution
    }
}

fn exchange(matrix: &mut Dense<f64>, row: usize, other: usize) {
    (0..matrix.columns).for_each(|column| matrix.column_mut(column).swap(row, other));
}
