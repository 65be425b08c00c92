//! The four types in which products are summed.

use std::ops::{Add, Mul};

use matrixmultiply::CGemmOption::Standard;
use num_complex::{Complex32, Complex64};

use crate::DataType;

/// A matrix for the kernels of `matrixmultiply`: its first element, and the strides between rows and between columns.
pub(crate) type Strided<P> = (P, isize, isize);

pub(crate) trait BlasScalar:
    bytemuck::Pod + PartialEq + Add<Output = Self> + Mul<Output = Self> + Send + Sync
{
    const TYPE: DataType;

    /// From the real and the imaginary part.
    fn new(parts: [f64; 2]) -> Self;

    fn parts(self) -> [f64; 2];

    /// Sets the `m` × `n` matrix `c` to `a` times `b`.
    ///
    /// # Safety
    /// Every element of the three matrices must be valid, and those of `c` nobody else's.
    unsafe fn multiply(sizes: [usize; 3], a: Strided<*const Self>, b: Strided<*const Self>, c: Strided<*mut Self>);

    #[inline]
    fn real(value: f64) -> Self {
        Self::new([value, 0.0])
    }

    fn is_zero(self) -> bool {
        self == Self::zeroed()
    }

    #[inline]
    fn conjugate(self) -> Self {
        let [real, imaginary] = self.parts();
        Self::new([real, -imaginary])
    }
}

macro_rules! real {
    ($type:ty, $data_type:ident, $gemm:path) => {
        impl BlasScalar for $type {
            const TYPE: DataType = DataType::$data_type;

            #[inline]
            fn new([real, _]: [f64; 2]) -> Self {
                real as $type
            }

            #[inline]
            fn parts(self) -> [f64; 2] {
                [self.into(), 0.0]
            }

            unsafe fn multiply(
                [m, n, k]: [usize; 3],
                a: Strided<*const Self>,
                b: Strided<*const Self>,
                c: Strided<*mut Self>,
            ) {
                // SAFETY: the caller vouches for the matrices.
                unsafe { $gemm(m, k, n, 1.0, a.0, a.1, a.2, b.0, b.1, b.2, 0.0, c.0, c.1, c.2) }
            }
        }
    };
}

macro_rules! complex {
    ($type:ty, $data_type:ident, $gemm:path) => {
        impl BlasScalar for $type {
            const TYPE: DataType = DataType::$data_type;

            #[inline]
            fn new([real, imaginary]: [f64; 2]) -> Self {
                Self::new(real as _, imaginary as _)
            }

            #[inline]
            fn parts(self) -> [f64; 2] {
                [self.re.into(), self.im.into()]
            }

            unsafe fn multiply(
                [m, n, k]: [usize; 3],
                a: Strided<*const Self>,
                b: Strided<*const Self>,
                c: Strided<*mut Self>,
            ) {
                let one = [1.0, 0.0];
                let zero = [0.0, 0.0];
                // SAFETY: the caller vouches for the matrices, and a complex number is laid out as its two parts.
                unsafe {
                    $gemm(
                        Standard,
                        Standard,
                        m,
                        k,
                        n,
                        one,
                        a.0.cast(),
                        a.1,
                        a.2,
                        b.0.cast(),
                        b.1,
                        b.2,
                        zero,
                        c.0.cast(),
                        c.1,
                        c.2,
                    )
                }
            }
        }
    };
}

real!(f32, F32, matrixmultiply::sgemm);
real!(f64, F64, matrixmultiply::dgemm);
complex!(Complex32, C32, matrixmultiply::cgemm);
complex!(Complex64, C64, matrixmultiply::zgemm);
