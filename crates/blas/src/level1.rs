//! Level 1: vectors.

use gpu::{Routine, RoutineOperands};

use crate::{BlasArray, Precision, RoutineResult, ScalarArgument};

/// A routine with about one operation for each element of `x`.
pub(crate) fn over(
    x: &BlasArray,
    body: impl Fn(&mut RoutineOperands) -> RoutineResult + Send + Sync + 'static,
) -> Routine {
    Routine::new(x.rows().to_string(), Precision::unit_for(x.data_type), x.rows() as f64, body)
}

/// Both are found in memory before either is unpacked: with an increment of 0, one alone may be of any length.
pub(crate) fn load_both(operands: &RoutineOperands, x: &BlasArray, y: &BlasArray) -> RoutineResult<[Vec<f64>; 2]> {
    Ok([x.open(operands)?, y.open(operands)?].map(|vector| vector.unpack().values))
}

pub fn axpy(alpha: ScalarArgument, x: BlasArray, y: BlasArray) -> Routine {
    over(&x, move |operands| {
        let alpha: f64 = alpha.get(operands)?;
        if alpha == 0.0 {
            return Ok(());
        }
        let [terms, mut sums] = load_both(operands, &x, &y)?;
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = alpha.mul_add(term, *sum));
        y.store(operands, &sums)
    })
}

pub fn scale(alpha: ScalarArgument, x: BlasArray) -> Routine {
    over(&x, move |operands| {
        let alpha: f64 = alpha.get(operands)?;
        x.update(operands, |_, _, values| values.iter_mut().for_each(|value| *value *= alpha))
    })
}

/// Also between the full and the packed form of a triangle.
pub fn copy(from: BlasArray, to: BlasArray) -> Routine {
    over(&from, move |operands| {
        operands.probe(&to.operand)?;
        let values = from.load_vector(operands)?;
        to.store(operands, &values)
    })
}

pub fn swap(x: BlasArray, y: BlasArray) -> Routine {
    over(&x, move |operands| {
        let [first, second] = load_both(operands, &x, &y)?;
        x.store(operands, &second)?;
        y.store(operands, &first)
    })
}

pub fn dot(x: BlasArray, y: BlasArray, result: ScalarArgument) -> Routine {
    over(&x, move |operands| {
        let [x, y] = load_both(operands, &x, &y)?;
        result.set(operands, dot_product(&x, &y))
    })
}

pub(crate) fn dot_product(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).fold(0.0, |sum, (x, y)| sum + x * y)
}

#[derive(Clone, Copy, Debug)]
pub enum VectorReduction {
    Norm,
    SumOfMagnitudes,
    /// The place of the first element with the greatest magnitude, from 1.
    Largest,
    Least,
}

/// The result for an empty vector is 0.
pub fn reduce(reduction: VectorReduction, x: BlasArray, result: ScalarArgument) -> Routine {
    over(&x, move |operands| {
        let mut magnitudes = x.load_vector(operands)?;
        magnitudes.iter_mut().for_each(|value| *value = value.abs());
        let value = match reduction {
            VectorReduction::Norm => norm(&magnitudes),
            VectorReduction::SumOfMagnitudes => magnitudes.iter().fold(0.0, |sum, magnitude| sum + magnitude),
            VectorReduction::Largest => first_best(&magnitudes, f64::gt).map_or(0.0, |index| index as f64 + 1.0),
            VectorReduction::Least => first_best(&magnitudes, f64::lt).map_or(0.0, |index| index as f64 + 1.0),
        };
        result.set(operands, value)
    })
}

/// Scaled by a power of two, so that no square overflows or vanishes.
fn norm(magnitudes: &[f64]) -> f64 {
    let largest = magnitudes.iter().copied().fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX / 2.0);
    let scale = largest.log2().floor().exp2();
    scale * magnitudes.iter().fold(0.0, |sum, magnitude| sum + (magnitude / scale).powi(2)).sqrt()
}

/// Any number is better than a NaN.
pub(crate) fn first_best(values: &[f64], is_better: fn(&f64, &f64) -> bool) -> Option<usize> {
    let beats = |one: &f64, other: &f64| is_better(one, other) || (other.is_nan() && !one.is_nan());
    (0..values.len()).reduce(|best, index| if beats(&values[index], &values[best]) { index } else { best })
}

#[cfg(test)]
mod tests {
    use super::norm;

    #[test]
    fn a_norm_neither_overflows_nor_vanishes() {
        assert_eq!([norm(&[]), norm(&[0.0]), norm(&[3.0, 4.0])], [0.0, 0.0, 5.0]);
        for scale in [2f64.powi(1000), 2f64.powi(-1000)] {
            assert_eq!(norm(&[3.0 * scale, 4.0 * scale]), 5.0 * scale);
        }
        assert_eq!(norm(&[1.0, f64::INFINITY]), f64::INFINITY);
        assert!(norm(&[1.0, f64::NAN]).is_nan());
    }
}
