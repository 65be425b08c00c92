//! The Set and Get helpers, which are copies of the runtime's by another name.

use blas::status::{MAPPING_ERROR, invalid};
use gpu::{Call, CallForm, Error, Extent, Result, StreamId};

use super::CUBLAS;
use crate::abi::Address;
use crate::entry::calls;
use crate::runtime::copy::{CopyKind, plan, rows};

const SET: CopyKind = CopyKind(1);
const GET: CopyKind = CopyKind(2);

/// An address, and the elements from one column to the next.
type MatrixAddress = (Address, i64);

fn matrix(
    call: &Call,
    sizes: [i64; 2],
    element_bytes: i64,
    from: MatrixAddress,
    to: MatrixAddress,
    kind: CopyKind,
    order: CallForm,
) -> Result<()> {
    if sizes.iter().any(|size| *size < 0) || [element_bytes, from.1, to.1].iter().any(|step| *step <= 0) {
        return Err(invalid("no size may be negative, and the element size and both steps must be positive"));
    }
    if from.1.min(to.1) < sizes[0] {
        return Err(MAPPING_ERROR.because(format!("a leading dimension is less than the {} rows", sizes[0])));
    }
    let bytes = |elements: i64| (elements as u64).saturating_mul(element_bytes as u64);
    let extent = match from.1 == sizes[0] && to.1 == sizes[0] {
        true => Extent::linear(bytes(sizes[0]).saturating_mul(sizes[1] as u64)),
        false => Extent { width: bytes(sizes[0]), height: sizes[1] as u64, depth: 1 },
    };
    let copy = plan(call, rows(to.0, bytes(to.1)), rows(from.0, bytes(from.1)), extent, kind);
    copy.and_then(|copy| call.copy(copy, order)).map_err(|error: Error| error.returning(&MAPPING_ERROR))
}

fn vector(
    call: &Call,
    length: i64,
    element_bytes: i64,
    from: MatrixAddress,
    to: MatrixAddress,
    kind: CopyKind,
    order: CallForm,
) -> Result<()> {
    if length < 0 {
        return Err(MAPPING_ERROR.because("the length is negative"));
    }
    matrix(call, [1, length], element_bytes, from, to, kind, order)
}

macro_rules! helpers {
    ($($int:ty, $kind:ident: $vector:ident $vector_async:ident $matrix:ident $matrix_async:ident;)*) => {
        calls! {
            #![library(CUBLAS)]
            $(
                #[kind(Transfer)]
                fn $vector(call, n: $int, size: $int, x: Address, incx: $int, y: Address, incy: $int) {
                    vector(call, wide(n), wide(size), (x, wide(incx)), (y, wide(incy)), $kind, CallForm::Synchronous)
                }

                #[kind(Transfer)]
                fn $vector_async(
                    call, n: $int, size: $int, x: Address, incx: $int, y: Address, incy: $int, stream: StreamId,
                ) {
                    vector(call, wide(n), wide(size), (x, wide(incx)), (y, wide(incy)), $kind, CallForm::In(stream))
                }

                #[kind(Transfer)]
                fn $matrix(call, m: $int, n: $int, size: $int, a: Address, lda: $int, b: Address, ldb: $int) {
                    let sizes = [m, n].map(wide);
                    matrix(call, sizes, wide(size), (a, wide(lda)), (b, wide(ldb)), $kind, CallForm::Synchronous)
                }

                #[kind(Transfer)]
                fn $matrix_async(
                    call, m: $int, n: $int, size: $int, a: Address, lda: $int, b: Address, ldb: $int, stream: StreamId,
                ) {
                    matrix(call, [m, n].map(wide), wide(size), (a, wide(lda)), (b, wide(ldb)), $kind, CallForm::In(stream))
                }
            )*
        }
    };
}

fn wide(number: impl Into<i64>) -> i64 {
    number.into()
}

helpers! {
    i32, SET: cublasSetVector cublasSetVectorAsync cublasSetMatrix cublasSetMatrixAsync;
    i32, GET: cublasGetVector cublasGetVectorAsync cublasGetMatrix cublasGetMatrixAsync;
    i64, SET: cublasSetVector_64 cublasSetVectorAsync_64 cublasSetMatrix_64 cublasSetMatrixAsync_64;
    i64, GET: cublasGetVector_64 cublasGetVectorAsync_64 cublasGetMatrix_64 cublasGetMatrixAsync_64;
}
