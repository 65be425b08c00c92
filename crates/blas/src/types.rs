//! `cudaDataType`: how the elements of an array are stored, and their conversion to and from numbers.

use std::fmt;

use bytemuck::pod_read_unaligned as read;
use gpu::Result;
use numeric::{Float, half};

use crate::scalar::BlasScalar;
use crate::status::no_kernel;

macro_rules! data_types {
    ($($variant:ident = $number:literal, $name:literal, $bytes:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DataType {
            $($variant,)*
        }

        impl DataType {
            pub fn new(number: i32) -> Result<DataType> {
                match number {
                    $($number => Ok(DataType::$variant),)*
                    _ => Err(no_kernel(format!("data type {number}"))),
                }
            }

            pub fn bytes(self) -> usize {
                match self { $(DataType::$variant => $bytes,)* }
            }
        }

        impl fmt::Display for DataType {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self { $(DataType::$variant => $name,)* })
            }
        }
    };
}

data_types! {
    F32 = 0, "CUDA_R_32F", 4;
    F64 = 1, "CUDA_R_64F", 8;
    F16 = 2, "CUDA_R_16F", 2;
    I8 = 3, "CUDA_R_8I", 1;
    C32 = 4, "CUDA_C_32F", 8;
    C64 = 5, "CUDA_C_64F", 16;
    U8 = 8, "CUDA_R_8U", 1;
    I32 = 10, "CUDA_R_32I", 4;
    BF16 = 14, "CUDA_R_16BF", 2;
    I64 = 24, "CUDA_R_64I", 8;
    E4M3 = 28, "CUDA_R_8F_E4M3", 1;
    E5M2 = 29, "CUDA_R_8F_E5M2", 1;
}

const LARGEST_E4M3: f64 = 448.0;
const LARGEST_E5M2: f64 = 57344.0;

impl DataType {
    pub fn is_complex(self) -> bool {
        matches!(self, DataType::C32 | DataType::C64)
    }

    pub fn is_fp8(self) -> bool {
        matches!(self, DataType::E4M3 | DataType::E5M2)
    }

    /// Fills `values` from every `step`th element of `bytes`.
    pub(crate) fn decode<T: BlasScalar>(self, bytes: &[u8], step: usize, values: &mut [T]) {
        fn each<const N: usize, T>(bytes: &[u8], step: usize, values: &mut [T], decode: impl Fn([u8; N]) -> T) {
            let elements = bytes.as_chunks::<N>().0;
            match step {
                1 => values.iter_mut().zip(elements).for_each(|(value, element)| *value = decode(*element)),
                _ => values.iter_mut().enumerate().for_each(|(at, value)| *value = decode(elements[at * step])),
            }
        }
        let bits = |element| u32::from(u16::from_ne_bytes(element));
        match self {
            Self::F32 => each(bytes, step, values, |element| T::real(f32::from_ne_bytes(element).into())),
            Self::F64 => each(bytes, step, values, |element| T::real(f64::from_ne_bytes(element))),
            Self::F16 => each(bytes, step, values, |element| T::real(half::from_f16(bits(element)).into())),
            Self::BF16 => each(bytes, step, values, |element| T::real(half::from_bf16(bits(element)).into())),
            Self::E4M3 => each(bytes, step, values, |[byte]| T::real(Float::E4M3.decode(byte.into()))),
            Self::E5M2 => each(bytes, step, values, |[byte]| T::real(Float::E5M2.decode(byte.into()))),
            Self::I8 => each(bytes, step, values, |element| T::real(i8::from_ne_bytes(element).into())),
            Self::U8 => each(bytes, step, values, |[byte]| T::real(byte.into())),
            Self::I32 => each(bytes, step, values, |element| T::real(i32::from_ne_bytes(element).into())),
            Self::I64 => each(bytes, step, values, |element| T::real(i64::from_ne_bytes(element) as f64)),
            Self::C32 => each::<8, T>(bytes, step, values, |element| T::new(read::<[f32; 2]>(&element).map(f64::from))),
            Self::C64 => each::<16, T>(bytes, step, values, |element| T::new(read(&element))),
        }
    }

    /// Rounds `values` into every `step`th element of `bytes`. The 8-bit types saturate, and 32-bit integers wrap.
    pub(crate) fn encode<T: BlasScalar>(self, values: &[T], step: usize, bytes: &mut [u8]) {
        fn each<const N: usize, T: BlasScalar>(
            values: &[T],
            step: usize,
            bytes: &mut [u8],
            encode: impl Fn([f64; 2]) -> [u8; N],
        ) {
            let elements = bytes.as_chunks_mut::<N>().0;
            match step {
                1 => elements.iter_mut().zip(values).for_each(|(element, value)| *element = encode(value.parts())),
                _ => values.iter().enumerate().for_each(|(at, value)| elements[at * step] = encode(value.parts())),
            }
        }
        let fp8 = |format: Float, largest: f64, x: f64| [format.encode(x.clamp(-largest, largest)) as u8];
        match self {
            Self::F32 => each(values, step, bytes, |[x, _]| (x as f32).to_ne_bytes()),
            Self::F64 => each(values, step, bytes, |[x, _]| x.to_ne_bytes()),
            Self::F16 => each(values, step, bytes, |[x, _]| (half::to_f16(x as f32) as u16).to_ne_bytes()),
            Self::BF16 => each(values, step, bytes, |[x, _]| (half::to_bf16(x as f32) as u16).to_ne_bytes()),
            Self::E4M3 => each(values, step, bytes, |[x, _]| fp8(Float::E4M3, LARGEST_E4M3, x)),
            Self::E5M2 => each(values, step, bytes, |[x, _]| fp8(Float::E5M2, LARGEST_E5M2, x)),
            Self::I8 => each(values, step, bytes, |[x, _]| (x.round_ties_even() as i8).to_ne_bytes()),
            Self::U8 => each(values, step, bytes, |[x, _]| [x as u8]),
            Self::I32 => each(values, step, bytes, |[x, _]| (x as i64 as i32).to_ne_bytes()),
            Self::I64 => each(values, step, bytes, |[x, _]| (x as i64).to_ne_bytes()),
            Self::C32 => each::<8, T>(values, step, bytes, |parts| bytemuck::cast(parts.map(|part| part as f32))),
            Self::C64 => each::<16, T>(values, step, bytes, bytemuck::cast),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored_as(data_type: DataType, value: f64) -> f64 {
        let mut bytes = vec![0; data_type.bytes()];
        let mut back = [0.0];
        data_type.encode(&[value], 1, &mut bytes);
        data_type.decode(&bytes, 1, &mut back);
        back[0]
    }

    #[test]
    fn narrow_types_round_and_saturate() {
        assert_eq!(stored_as(DataType::E4M3, -1000.0), -448.0);
        assert_eq!(stored_as(DataType::E5M2, 1e9), 57344.0);
        assert_eq!(stored_as(DataType::I8, 300.0), 127.0);
        assert_eq!(stored_as(DataType::I8, 2.5), 2.0);
        assert_eq!(stored_as(DataType::BF16, 257.0), 256.0);
        assert_eq!(stored_as(DataType::F16, 1e5), f64::INFINITY);
        assert_eq!(stored_as(DataType::I32, 2f64.powi(31)), -2f64.powi(31));
    }
}
