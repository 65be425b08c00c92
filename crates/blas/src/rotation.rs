//! Givens rotations, plain and modified: making them and applying them.

use gpu::{ArithmeticUnit, Routine, RoutineOperands};

use crate::level1::{load_both, over};
use crate::{BlasArray, RoutineResult, ScalarArgument};

/// `rot`
pub fn rotate(x: BlasArray, y: BlasArray, cosine: ScalarArgument, sine: ScalarArgument) -> Routine {
    over(&x, move |operands| {
        let c: f64 = cosine.get(operands)?;
        let s: f64 = sine.get(operands)?;
        transform(operands, &x, &y, [c, -s, s, c])
    })
}

/// `rotm`. The `parameters` are a flag, and those elements of a 2 × 2 matrix that the flag does not imply.
pub fn rotate_modified(x: BlasArray, y: BlasArray, parameters: ScalarArgument) -> Routine {
    over(&x, move |operands| {
        let parameter = |index: usize| match &parameters {
            ScalarArgument::Device(array) => Ok(ScalarArgument::element(array, index).load_vector(operands)?[0]),
            ScalarArgument::Host(..) => Ok(parameters.all::<f64>(operands)?[index]),
        };
        let matrix = match parameter(0)? {
            IDENTITY => return Ok(()),
            UNIT_DIAGONAL => [1.0, parameter(2)?, parameter(3)?, 1.0],
            UNIT_OFF_DIAGONAL => [parameter(1)?, -1.0, 1.0, parameter(4)?],
            _ => [parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?],
        };
        transform(operands, &x, &y, matrix)
    })
}

const IDENTITY: f64 = -2.0;
const FULL: f64 = -1.0;
const UNIT_DIAGONAL: f64 = 0.0;
const UNIT_OFF_DIAGONAL: f64 = 1.0;

/// Multiplies each pair by a matrix, which is given column by column.
fn transform(
    operands: &mut RoutineOperands,
    x: &BlasArray,
    y: &BlasArray,
    [h11, h21, h12, h22]: [f64; 4],
) -> RoutineResult {
    let [mut first, mut second] = load_both(operands, x, y)?;
    for (first, second) in first.iter_mut().zip(&mut second) {
        let former = *first;
        *first = h11 * former + h12 * *second;
        *second = h21 * former + h22 * *second;
    }
    x.store(operands, &first)?;
    y.store(operands, &second)
}

/// The making of a rotation: a function from a few scalars to others, of which it may leave some as they are.
pub struct Construction {
    pub inputs: Vec<ScalarArgument>,
    pub outputs: Vec<ScalarArgument>,
    pub function: fn(&[f64]) -> Vec<Option<f64>>,
}

impl Construction {
    /// None if the scalars are on the host, where it is done at once and in no stream.
    pub fn into_routine(self) -> Option<Routine> {
        let on_host: Option<Vec<Vec<f64>>> = self.inputs.iter().map(ScalarArgument::on_host).collect();
        if let Some(inputs) = on_host {
            self.results(&inputs.concat()).for_each(|(output, value)| output.set_on_host(&[value]));
            return None;
        }
        Some(Routine::new("1".to_owned(), ArithmeticUnit::Fp32, 1.0, move |operands| {
            let inputs = self.inputs.iter().map(|input| input.get(operands)).collect::<RoutineResult<Vec<f64>>>()?;
            self.results(&inputs).try_for_each(|(output, value)| output.set(operands, value))
        }))
    }

    fn results(&self, inputs: &[f64]) -> impl Iterator<Item = (&ScalarArgument, f64)> {
        self.outputs.iter().zip((self.function)(inputs)).filter_map(|(output, value)| Some((output, value?)))
    }
}

/// `rotg`: from `a` and `b` to `r`, `z`, the cosine and the sine.
pub fn givens(inputs: &[f64]) -> Vec<Option<f64>> {
    let a = inputs[0];
    let b = inputs[1];
    let a_is_larger = a.abs() > b.abs();
    let r = a.hypot(b).copysign(if a_is_larger { a } else { b });
    if r == 0.0 {
        return [0.0, 0.0, 1.0, 0.0].map(Some).into();
    }
    let cosine = a / r;
    let sine = b / r;
    // One number from which both can be had again.
    let z = match cosine {
        _ if a_is_larger => sine,
        0.0 => 1.0,
        _ => 1.0 / cosine,
    };
    [r, z, cosine, sine].map(Some).into()
}

/// `rotmg`: from `d1`, `d2`, `x1` and `y1` to the first three anew, the flag and the matrix.
pub fn modified_givens(inputs: &[f64]) -> Vec<Option<f64>> {
    let d1 = inputs[0];
    let d2 = inputs[1];
    let x1 = inputs[2];
    let y1 = inputs[3];
    let undefined = || [0.0, 0.0, 0.0, FULL, 0.0, 0.0, 0.0, 0.0].map(Some).into();
    if d1 < 0.0 {
        return undefined();
    }
    if d2 * y1 == 0.0 {
        return vec![None, None, None, Some(IDENTITY)];
    }
    let mut rotation = if (d1 * x1 * x1).abs() > (d2 * y1 * y1).abs() {
        let h21 = -y1 / x1;
        let h12 = d2 * y1 / (d1 * x1);
        let u = 1.0 - h12 * h21;
        Modified { weights: [d1 / u, d2 / u], x1: x1 * u, flag: UNIT_DIAGONAL, rows: [[1.0, h12], [h21, 1.0]] }
    } else if d2 < 0.0 {
        return undefined();
    } else {
        let h11 = d1 * x1 / (d2 * y1);
        let h22 = x1 / y1;
        let u = 1.0 + h11 * h22;
        Modified { weights: [d2 / u, d1 / u], x1: y1 * u, flag: UNIT_OFF_DIAGONAL, rows: [[h11, 1.0], [-1.0, h22]] }
    };
    rotation.rescale();
    let Modified { weights: [d1, d2], x1, flag, rows: [[h11, h12], [h21, h22]] } = rotation;
    let diagonal = |value| (flag != UNIT_DIAGONAL).then_some(value);
    let off_diagonal = |value| (flag != UNIT_OFF_DIAGONAL).then_some(value);
    vec![Some(d1), Some(d2), Some(x1), Some(flag), diagonal(h11), off_diagonal(h21), off_diagonal(h12), diagonal(h22)]
}

struct Modified {
    weights: [f64; 2],
    x1: f64,
    flag: f64,
    rows: [[f64; 2]; 2],
}

impl Modified {
    /// Keeps the weights from drifting towards overflow, by moving powers of two into the matrix.
    fn rescale(&mut self) {
        const STEP: f64 = 4096.0;
        for (index, weight) in self.weights.iter_mut().enumerate() {
            while weight.is_normal() && (weight.abs() <= STEP.powi(-2) || weight.abs() >= STEP.powi(2)) {
                let factor = if weight.abs() > 1.0 { STEP } else { 1.0 / STEP };
                *weight /= factor * factor;
                self.rows[index] = self.rows[index].map(|element| element * factor);
                self.x1 *= if index == 0 { factor } else { 1.0 };
                self.flag = FULL;
            }
        }
    }
}
