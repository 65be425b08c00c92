//! What is done to a product before it is stored: a bias, an activation or its gradient, and their side results.

use gpu::{Result, RoutineOperands};

use crate::dense::Dense;
use crate::status::invalid;
use crate::{BlasArray, RoutineResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activation {
    Relu,
    /// The form with `tanh`.
    Gelu,
}

/// What the bias vector is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bias {
    Added,
    /// It receives the sums of the rows of the result.
    GradientOfResult,
    /// It receives the sums of a factor over k.
    GradientOfA,
    GradientOfB,
}

/// `cublasLtEpilogue_t`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Epilogue {
    pub bias: Option<Bias>,
    pub activation: Option<Activation>,
    /// The auxiliary matrix keeps the activation's input, or for ReLU a bit for its sign.
    pub has_aux: bool,
    /// It reads that matrix, and multiplies by the activation's derivative.
    pub is_backward: bool,
}

impl Epilogue {
    pub fn new(bits: i32) -> Result<Epilogue> {
        const KNOWN: [i32; 17] = [0, 1, 2, 130, 4, 6, 134, 136, 152, 32, 160, 36, 164, 192, 208, 256, 512];
        if !KNOWN.contains(&bits) {
            return Err(invalid(format!("{bits} is no `cublasLtEpilogue_t`")));
        }
        let biases =
            [(4, Bias::Added), (16, Bias::GradientOfResult), (256, Bias::GradientOfA), (512, Bias::GradientOfB)];
        let activations = [(2 | 8, Activation::Relu), (32 | 64, Activation::Gelu)];
        Ok(Epilogue {
            bias: biases.into_iter().find(|(mask, _)| bits & mask != 0).map(|(_, bias)| bias),
            activation: activations.into_iter().find(|(mask, _)| bits & mask != 0).map(|(_, activation)| activation),
            has_aux: bits & 128 != 0,
            is_backward: bits & (8 | 64) != 0,
        })
    }
}

impl Activation {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Activation::Relu if x.is_nan() => x,
            Activation::Relu => x.max(0.0),
            Activation::Gelu => 0.5 * x * (1.0 + gelu_tanh(x)),
        }
    }
}

const GELU_SCALE: f64 = std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044715;

fn gelu_tanh(x: f64) -> f64 {
    (GELU_SCALE * (x + GELU_CUBIC * x.powi(3))).tanh()
}

fn gelu_derivative(x: f64) -> f64 {
    let tanh = gelu_tanh(x);
    0.5 * (1.0 + tanh) + 0.5 * x * (1.0 - tanh * tanh) * GELU_SCALE * (1.0 + 3.0 * GELU_CUBIC * x * x)
}

/// Multiplies `result` by the derivative of the activation, at the inputs that `aux` has kept.
pub(super) fn backward(
    operands: &RoutineOperands,
    activation: Activation,
    aux: &BlasArray,
    result: &mut Dense<f64>,
) -> RoutineResult {
    let kept: Dense<f64> = aux.load(operands)?;
    *result = Dense::from_fn(result.rows, result.columns, |row, column| match activation {
        Activation::Relu if kept[(row / 8, column)] as u8 >> (row % 8) & 1 == 0 => 0.0,
        Activation::Relu => result[(row, column)],
        Activation::Gelu => result[(row, column)] * gelu_derivative(kept[(row, column)]),
    });
    Ok(())
}

/// For each column, a bit for each row that ReLU lets through, from the lowest of each byte.
pub(super) fn relu_mask(inputs: &Dense<f64>) -> Dense<f64> {
    Dense::from_fn(inputs.rows.div_ceil(8), inputs.columns, |byte, column| {
        let rows = inputs.column(column)[8 * byte..].iter().take(8);
        rows.enumerate().map(|(bit, input)| u8::from(*input >= 0.0) << bit).sum::<u8>().into()
    })
}
