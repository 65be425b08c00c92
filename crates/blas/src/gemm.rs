//! `alpha · A · B + beta · C`, under most of level 3 and under cuBLASLt.

use gpu::RoutineOperands;

use crate::dense::{Dense, MatrixView};
use crate::precision::round_to_tf32;
use crate::scalar::BlasScalar;
use crate::{BlasArray, Matrix, Precision, RoutineResult};

/// Calls a generic function with the [`BlasScalar`] that a [`crate::DataType`] names.
macro_rules! in_type {
    ($data_type:expr, $($function:ident).+ ($($argument:expr),*)) => {
        match $data_type {
            $crate::DataType::F64 => $($function).+::<f64>($($argument),*),
            $crate::DataType::C32 => $($function).+::<num_complex::Complex32>($($argument),*),
            $crate::DataType::C64 => $($function).+::<num_complex::Complex64>($($argument),*),
            _ => $($function).+::<f32>($($argument),*),
        }
    };
}
pub(crate) use in_type;

pub(crate) fn product<T: BlasScalar>(
    operands: &RoutineOperands,
    a: &Matrix,
    b: &Matrix,
    precision: Precision,
) -> RoutineResult<Dense<T>> {
    let factor = |matrix: &Matrix| -> RoutineResult<MatrixView<T>> {
        if precision.rounds_to_tf32 {
            matrix.copy(operands, |value: T| T::new(value.parts().map(|part| round_to_tf32(part as f32).into())))
        } else {
            matrix.view(operands)
        }
    };
    Ok(factor(a)?.times(&factor(b)?, operands.threads()))
}

/// Zeros as large as `output`, once it is known that it lies in memory: its sizes could be anything.
pub(crate) fn zeros_for<T: BlasScalar>(operands: &RoutineOperands, output: &BlasArray) -> RoutineResult<Dense<T>> {
    operands.probe(&output.operand)?;
    Ok(Dense::zeros(output.rows(), output.columns()))
}

/// Makes `sum` into `alpha · sum + beta · c`. With a `beta` of zero, `c` is not read and may hold anything.
pub(crate) fn scale_and_add<T: BlasScalar>(
    operands: &RoutineOperands,
    alpha: T,
    sum: &mut Dense<T>,
    beta: T,
    c: &BlasArray,
) -> RoutineResult {
    if alpha != T::real(1.0) {
        sum.values.iter_mut().for_each(|value| *value = alpha * *value);
    }
    if beta.is_zero() {
        return Ok(());
    }
    let columns = c.open(operands)?;
    let mut former = vec![T::zeroed(); sum.rows];
    for column in 0..sum.columns {
        let rows = columns.read(column, &mut former);
        for (value, former) in sum.column_mut(column)[rows.clone()].iter_mut().zip(&former[rows]) {
            *value = *value + beta * *former;
        }
    }
    Ok(())
}
