//! `cublasLtMatmul`: a checked [`Problem`] and its addresses, as a routine.

use gpu::{Result, Routine, RoutineOperands};

use super::descriptor::{DescriptorAttribute, operation};
use super::epilogue::{Activation, Bias, Epilogue, backward, relu_mask};
use super::problem::{OUTER_VECTOR, Problem};
use crate::dense::{Dense, MatrixView};
use crate::gemm::{in_type, product, scale_and_add, zeros_for};
use crate::level2::{add_multiple, describe};
use crate::level3::multiply_adds;
use crate::scalar::BlasScalar;
use crate::status::{EXECUTION_FAILED, invalid, no_kernel};
use crate::{BatchAddressing, BlasArray, DataType, Matrix, RoutineResult, ScalarArgument};

pub struct MatmulArguments {
    pub alpha: ScalarArgument,
    pub beta: ScalarArgument,
    /// Of A, B, C and D.
    pub addresses: [u64; 4],
}

struct Matmul {
    problem: Problem,
    alpha: ScalarArgument,
    beta: ScalarArgument,
    bias: Option<BlasArray>,
    aux: Option<BlasArray>,
}

impl Problem {
    pub fn into_routine(mut self, arguments: MatmulArguments) -> Result<Routine> {
        let MatmulArguments { mut alpha, beta, addresses } = arguments;
        if self.d.is_empty() {
            return Err(EXECUTION_FAILED.because("D is empty").help("leave the call out when m or n is 0"));
        }
        for (array, address) in
            [&mut self.a.array, &mut self.b.array, &mut self.c, &mut self.d].into_iter().zip(addresses)
        {
            array.operand.address = address;
        }
        self.check_pointers(&alpha, &beta)?;
        if let ScalarArgument::Device(vector) = &mut alpha {
            *vector = vector.in_batch(BatchAddressing::Strided(self.operation.get(operation::ALPHA_BATCH_STRIDE)));
        }
        let size = describe(&self.sizes(), self.count);
        let work = self.count as f64 * multiply_adds(self.sizes(), self.precision);
        let unit = self.precision.unit;
        let matmul = Matmul { bias: self.bias()?, aux: self.aux()?, alpha, beta, problem: self };
        Ok(Routine::new(size, unit, work, move |operands| matmul.run(operands)))
    }

    fn check_pointers(&self, alpha: &ScalarArgument, beta: &ScalarArgument) -> Result<()> {
        self.d.refuse_null()?;
        if !alpha.is_zero() && !self.a.array.is_empty() {
            self.a.array.refuse_null()?;
            self.b.array.refuse_null()?;
        }
        if matches!(beta, ScalarArgument::Host(..)) && !beta.is_zero() {
            self.c.refuse_null()?;
        }
        if self.epilogue.bias.is_some() != self.operation.pointer(operation::BIAS).is_some() {
            return Err(invalid("there must be a bias pointer if the epilogue has a bias, and none otherwise"));
        }
        if self.epilogue.activation.is_some()
            && self.epilogue.has_aux != self.operation.pointer(operation::AUX).is_some()
        {
            return Err(no_kernel("an activation whose auxiliary pointer does not go with its epilogue"));
        }
        Ok(())
    }
}

/// The arrays of one item of the batch.
struct MatmulItem {
    a: Matrix,
    b: Matrix,
    c: BlasArray,
    d: BlasArray,
    bias: Option<BlasArray>,
    aux: Option<BlasArray>,
}

/// The greatest magnitudes so far, before scaling.
#[derive(Default)]
struct Maxima {
    d: f64,
    aux: f64,
}

impl Matmul {
    fn run(&self, operands: &mut RoutineOperands) -> RoutineResult {
        let problem = &self.problem;
        let is_plain = problem.epilogue == Epilogue::default() && problem.a.array.data_type.bytes() > 1;
        let mut maxima = Maxima::default();
        for index in 0..problem.count {
            let item = self.item(operands, index)?;
            if is_plain {
                in_type!(problem.precision.sum, self.run_plain(operands, &item))?;
            } else {
                let result = self.scaled_sum(operands, &item, index)?;
                self.finish(operands, &item, result, &mut maxima)?;
            }
        }
        for (name, attribute, value) in
            [("amax of D", operation::AMAX_D, maxima.d), ("amax of aux", operation::AUX_AMAX, maxima.aux)]
        {
            if let Some(address) = problem.operation.pointer(attribute) {
                BlasArray::vector(name, DataType::F32, address, 1, 1).store(operands, &[value])?;
            }
        }
        Ok(())
    }

    fn item(&self, operands: &RoutineOperands, index: u64) -> RoutineResult<MatmulItem> {
        let Problem { a, b, c, d, count, .. } = &self.problem;
        let of = |array: &BlasArray| array.item(operands, index, *count);
        Ok(MatmulItem {
            a: a.item(operands, index, *count)?,
            b: b.item(operands, index, *count)?,
            c: if self.beta.is_zero() { *c } else { of(c)? },
            d: of(d)?,
            bias: self.bias.as_ref().map(of).transpose()?,
            aux: self.aux.as_ref().map(of).transpose()?,
        })
    }

    fn run_plain<T: BlasScalar>(&self, operands: &mut RoutineOperands, item: &MatmulItem) -> RoutineResult {
        let alpha: T = self.alpha.get(operands)?;
        let mut sum = zeros_for(operands, &item.d)?;
        if !alpha.is_zero() {
            sum = product(operands, &item.a, &item.b, self.problem.precision)?;
        }
        scale_and_add(operands, alpha, &mut sum, self.beta.get(operands)?, &item.c)?;
        item.d.store(operands, &sum.values)
    }

    /// `alpha · A · B + beta · C`, with every matrix multiplied by its scale.
    fn scaled_sum(&self, operands: &RoutineOperands, item: &MatmulItem, index: u64) -> RoutineResult<Dense<f64>> {
        let [m, n, _] = self.problem.sizes();
        let mut sum = zeros_for(operands, &item.d)?;
        let alphas = match &self.alpha {
            ScalarArgument::Device(vector) => {
                vector.item(operands, index, self.problem.count)?.load_vector(operands)?
            }
            on_host => on_host.all(operands)?,
        };
        if alphas != [0.0] {
            sum = in_type!(self.problem.precision.sum, self.wide_product(operands, item))?;
            let of_rows =
                self.scales(operands, "scale of A", operation::A_SCALE, self.length(operation::A_SCALE_MODE, m))?;
            let of_columns =
                self.scales(operands, "scale of B", operation::B_SCALE, self.length(operation::B_SCALE_MODE, n))?;
            let of_rows: Vec<f64> = (0..m).map(|row| spread(&alphas, row) * spread(&of_rows, row)).collect();
            for column in 0..n {
                let of_column = spread(&of_columns, column);
                sum.column_mut(column)
                    .iter_mut()
                    .zip(&of_rows)
                    .for_each(|(value, of_row)| *value *= of_row * of_column);
            }
        }
        let betas: Vec<f64> = self.beta.all(operands)?;
        if betas != [0.0] {
            let scale = self.scales(operands, "scale of C", operation::C_SCALE, 1)?[0];
            let c: Dense<f64> = item.c.load(operands)?;
            sum =
                Dense::from_fn(m, n, |row, column| sum[(row, column)] + spread(&betas, row) * scale * c[(row, column)]);
        }
        Ok(sum)
    }

    fn wide_product<T: BlasScalar>(&self, operands: &RoutineOperands, item: &MatmulItem) -> RoutineResult<Dense<f64>> {
        let Dense { rows, columns, values } = product::<T>(operands, &item.a, &item.b, self.problem.precision)?;
        Ok(Dense { rows, columns, values: values.into_iter().map(|value| value.parts()[0]).collect() })
    }

    /// The epilogue, and the stores.
    fn finish(
        &self,
        operands: &mut RoutineOperands,
        item: &MatmulItem,
        mut result: Dense<f64>,
        maxima: &mut Maxima,
    ) -> RoutineResult {
        let epilogue = self.problem.epilogue;
        if let (Some(Bias::Added), Some(bias)) = (epilogue.bias, &item.bias) {
            let bias = bias.load_vector(operands)?;
            (0..result.columns).for_each(|column| add_multiple(1.0, &bias, result.column_mut(column)));
        }
        match (epilogue.activation, &item.aux) {
            (Some(activation), Some(aux)) if epilogue.is_backward => {
                backward(operands, activation, aux, &mut result)?;
            }
            (Some(Activation::Relu), Some(aux)) => aux.store(operands, &relu_mask(&result).values)?,
            (Some(Activation::Gelu), Some(aux)) => {
                let scale = self.scales(operands, "scale of aux", operation::AUX_SCALE, 1)?[0];
                store_scaled(operands, aux, result.values.clone(), scale, &mut maxima.aux)?;
            }
            _ => {}
        }
        if let Some(activation) = epilogue.activation.filter(|_| !epilogue.is_backward) {
            result.values.iter_mut().for_each(|value| *value = activation.apply(*value));
        }
        let gradient = match epilogue.bias {
            Some(Bias::GradientOfResult) => Some(row_sums(&result.clone().into_view())),
            Some(Bias::GradientOfA) => Some(row_sums(&item.a.view(operands)?)),
            Some(Bias::GradientOfB) => Some(row_sums(&item.b.view(operands)?.transposed())),
            Some(Bias::Added) | None => None,
        };
        if let (Some(gradient), Some(bias)) = (gradient, &item.bias) {
            bias.store(operands, &gradient)?;
        }
        let scale = self.scales(operands, "scale of D", operation::D_SCALE, 1)?[0];
        store_scaled(operands, &item.d, result.values, scale, &mut maxima.d)
    }

    /// How many scales a mode gives to a matrix with so many `lines`.
    fn length(&self, mode: DescriptorAttribute, lines: usize) -> usize {
        if self.problem.operation.number(mode) == OUTER_VECTOR { lines } else { 1 }
    }

    /// A scale that is not set is 1.
    fn scales(
        &self,
        operands: &RoutineOperands,
        name: &'static str,
        pointer: DescriptorAttribute,
        length: usize,
    ) -> RoutineResult<Vec<f64>> {
        match self.problem.operation.pointer(pointer) {
            Some(address) => BlasArray::vector(name, DataType::F32, address, length as i64, 1).load_vector(operands),
            None => Ok(vec![1.0]),
        }
    }
}

/// A single factor stands for all.
fn spread(factors: &[f64], index: usize) -> f64 {
    if let [only] = factors { *only } else { factors[index] }
}

fn row_sums(matrix: &MatrixView<f64>) -> Vec<f64> {
    (0..matrix.rows).map(|row| (0..matrix.columns).fold(0.0, |sum, column| sum + matrix.at(row, column))).collect()
}

fn store_scaled(
    operands: &mut RoutineOperands,
    array: &BlasArray,
    mut values: Vec<f64>,
    scale: f64,
    maximum: &mut f64,
) -> RoutineResult {
    for value in &mut values {
        *maximum = maximum.max(value.abs());
        *value *= scale;
    }
    array.store(operands, &values)
}
