//! Which types a matrix product takes, and how precisely it is computed.

use gpu::{ArithmeticUnit, Result};

use crate::DataType::{self, *};
use crate::status::{invalid, no_kernel};

/// `cublasMath_t`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MathMode(i32);

impl MathMode {
    pub fn new(bits: i32) -> Result<MathMode> {
        if (0..32).contains(&bits) { Ok(MathMode(bits)) } else { Err(invalid(format!("{bits} is no `cublasMath_t`"))) }
    }

    pub fn bits(self) -> i32 {
        self.0
    }

    /// `CUBLAS_TENSOR_OP_MATH` and `CUBLAS_TF32_TENSOR_OP_MATH` both have this bit.
    fn allows_tf32(self) -> bool {
        self.0 & 1 != 0
    }
}

/// `cublasComputeType_t`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    Half,
    Single,
    /// Whatever the math mode.
    PedanticSingle,
    /// Floats may be rounded for the tensor cores. An H100 makes TF32 of them even if 16 bits are allowed.
    FastSingle,
    Double,
    Integer,
}

impl Compute {
    /// Programs from before CUDA 11 give a `cudaDataType`, which still works.
    pub fn new(number: i32) -> Result<Compute> {
        Ok(match number {
            64 | 65 | 2 => Compute::Half,
            68 | 78 | 0 | 4 => Compute::Single,
            69 => Compute::PedanticSingle,
            74 | 75 | 77 => Compute::FastSingle,
            70 | 71 | 79 | 1 | 5 => Compute::Double,
            72 | 73 | 10 => Compute::Integer,
            _ => return Err(no_kernel(format!("compute type {number}"))),
        })
    }

    /// That of a function whose name gives one type for all.
    pub fn of(data_type: DataType) -> Compute {
        match data_type {
            F16 => Compute::Half,
            F64 | C64 => Compute::Double,
            _ => Compute::Single,
        }
    }

    fn is_single(self) -> bool {
        matches!(self, Compute::Single | Compute::PedanticSingle | Compute::FastSingle)
    }

    /// The type of `alpha` and `beta`, if there is a kernel that makes `output` from two matrices of `input`.
    pub fn scale_type(self, input: DataType, output: DataType) -> Result<DataType> {
        match (self, input, output) {
            (Compute::Half, F16, F16) => Ok(F16),
            (Compute::Double, F64, F64) | (Compute::Double, C64, C64) | (Compute::Integer, I8, I32) => Ok(output),
            (_, C32, C32) if self.is_single() => Ok(C32),
            (_, F16, F16) | (_, BF16, BF16) | (_, F16 | BF16 | F32 | I8, F32) if self.is_single() => Ok(F32),
            _ => Err(no_kernel(format!("{output} from {input} with this compute type"))
                .help("the manual's table for `cublasGemmEx` has the types that go together")),
        }
    }
}

/// What a GPU's tensor cores may be asked for.
#[derive(Clone, Copy, Debug)]
pub struct TensorCoreSupport {
    /// 80 for `sm_80`.
    pub architecture: u32,
    /// The user has ruled it out, whatever the program asks for.
    pub forbids_tf32: bool,
}

/// How one product is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// One of the four [`crate::scalar::BlasScalar`]s. Integers are summed as doubles, which is exact.
    pub(crate) sum: DataType,
    pub(crate) rounds_to_tf32: bool,
    pub(crate) unit: ArithmeticUnit,
}

impl Precision {
    /// For the sizes m, n and k.
    pub fn new(
        compute: Compute,
        input: DataType,
        math: MathMode,
        target: TensorCoreSupport,
        sizes: [usize; 3],
    ) -> Precision {
        let allows_tf32 = compute == Compute::FastSingle || (compute == Compute::Single && math.allows_tf32());
        let has_tf32 = target.architecture >= 80 && !target.forbids_tf32;
        // With a size of 1 it is work for level 2, which uses no tensor cores.
        let rounds_to_tf32 = allows_tf32 && has_tf32 && matches!(input, F32 | C32) && !sizes.contains(&1);
        let sum = match input {
            F64 | C32 | C64 => input,
            _ if compute == Compute::Integer => F64,
            _ => F32,
        };
        let unit = match input {
            F32 | C32 if rounds_to_tf32 => ArithmeticUnit::Tensor(32),
            F32 | C32 | F64 | C64 => Precision::unit_for(input),
            _ => ArithmeticUnit::Tensor(8 * input.bytes() as u32),
        };
        Precision { sum, rounds_to_tf32, unit }
    }

    /// In the type itself, which is real or complex float or double.
    pub fn exact(data_type: DataType) -> Precision {
        Precision { sum: data_type, rounds_to_tf32: false, unit: Precision::unit_for(data_type) }
    }

    pub(crate) fn unit_for(data_type: DataType) -> ArithmeticUnit {
        if matches!(data_type, F64 | C64) { ArithmeticUnit::Fp64 } else { ArithmeticUnit::Fp32 }
    }
}

/// To the nearest number with 10 binary places, and ties to even.
#[inline]
pub(crate) fn round_to_tf32(x: f32) -> f32 {
    const DROPPED: u32 = (1 << 13) - 1;
    let bits = x.to_bits();
    let is_odd = bits >> 13 & 1;
    if x.is_nan() { x } else { f32::from_bits((bits + DROPPED / 2 + is_odd) & !DROPPED) }
}

#[cfg(test)]
mod tests {
    use numeric::Float;

    use super::*;

    #[test]
    fn tf32_is_rounded_as_the_instruction_does() {
        let mut random = fastrand::Rng::with_seed(2);
        let ties = [0x3f80_1000, 0x3f80_3000, 0x7f7f_ffff, 0xff80_0000];
        for bits in (0..10_000).map(|_| random.u32(..)).chain(ties).filter(|bits| !f32::from_bits(*bits).is_nan()) {
            let x = f32::from_bits(bits);
            assert_eq!(u64::from(round_to_tf32(x).to_bits()), Float::TF32.encode(x.into()), "{bits:#x}");
        }
    }
}
