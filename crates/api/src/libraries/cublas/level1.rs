//! Level 1: vectors.

use blas::level1::{self, VectorReduction};
use blas::rotation::{self, Construction};
use blas::status::no_kernel;
use blas::{BlasArray, DataType};
use gpu::{Error, Result};

use super::context::{BlasCall, deliver};
use super::routines;
use crate::abi::{Address, In};

/// The calls that have one vector do nothing if its increment is not positive.
fn ascending(blas: &BlasCall, x: Address, n: i64, incx: i64) -> BlasArray {
    blas.vector("x", x, if incx > 0 { n } else { 0 }, incx)
}

fn reduce(blas: &BlasCall, reduction: VectorReduction, x: BlasArray, result: In<u8>) -> Result<()> {
    let is_index = matches!(reduction, VectorReduction::Largest | VectorReduction::Least);
    let of_result = blas.of_type(if is_index { blas.index_type } else { blas.data_type });
    of_result.reduce(result, |result| level1::reduce(reduction, x, result))
}

/// The contexts of an `Ex` function's vectors and of its arithmetic, each of which has one type.
fn typed<'a>(blas: &BlasCall<'a>, of_vectors: &[i32], of_arithmetic: &[i32]) -> Result<[BlasCall<'a>; 2]> {
    let stored = DataType::new(of_vectors[0])?;
    let computed = DataType::new(of_arithmetic[0])?;
    if stored.is_complex() {
        return Err(Error::unsupported("level 1 of cuBLAS on complex numbers"));
    }
    let are_uniform = [of_vectors, of_arithmetic].iter().all(|types| types.iter().all(|each| *each == types[0]));
    match (stored, computed) {
        (DataType::F16 | DataType::BF16 | DataType::F32, DataType::F32) | (DataType::F64, DataType::F64)
            if are_uniform =>
        {
            Ok([blas.of_type(stored), blas.of_type(computed)])
        }
        _ => Err(no_kernel("this mixture of types")),
    }
}

/// Makes a rotation from the named `inputs`. Its `outputs` are each a name and a place.
fn construct(
    blas: &BlasCall,
    inputs: &[(&'static str, In<u8>)],
    outputs: &[(&'static str, In<u8>)],
    function: fn(&[f64]) -> Vec<Option<f64>>,
) -> Result<()> {
    let parameters =
        |list: &[_]| list.iter().map(|&(name, pointer)| blas.scalar(name, pointer)).collect::<Result<Vec<_>>>();
    let results = parameters(outputs)?;
    match (Construction { inputs: parameters(inputs)?, outputs: results.clone(), function }).into_routine() {
        Some(routine) => blas.enqueue(routine),
        None => results.iter().zip(outputs).try_for_each(|(result, (_, pointer))| deliver(result, *pointer)),
    }
}

routines! {
    fn cublasSaxpy_v2: F32 | cublasDaxpy_v2: F64 (
        blas, n: Int, alpha: In<u8>, x: Address, incx: Int, y: Address, incy: Int,
    ) {
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(level1::axpy(blas.scalar("alpha", alpha)?, blas.vector("x", x, n, incx), y)))
    }

    fn cublasAxpyEx: F32 (
        blas, n: Int, alpha: In<u8>, alpha_type: i32, x: Address, x_type: i32, incx: Int, y: Address, y_type: i32,
        incy: Int, execution_type: i32,
    ) {
        let [blas, arithmetic] = typed(blas, &[x_type, y_type], &[alpha_type, execution_type])?;
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(level1::axpy(arithmetic.scalar("alpha", alpha)?, blas.vector("x", x, n, incx), y)))
    }

    fn cublasSscal_v2: F32 | cublasDscal_v2: F64 (blas, n: Int, alpha: In<u8>, x: Address, incx: Int) {
        let x = ascending(blas, x, n, incx);
        blas.fill(&x, || Ok(level1::scale(blas.scalar("alpha", alpha)?, x)))
    }

    fn cublasScalEx: F32 (
        blas, n: Int, alpha: In<u8>, alpha_type: i32, x: Address, x_type: i32, incx: Int, execution_type: i32,
    ) {
        let [blas, arithmetic] = typed(blas, &[x_type], &[alpha_type, execution_type])?;
        let x = ascending(&blas, x, n, incx);
        blas.fill(&x, || Ok(level1::scale(arithmetic.scalar("alpha", alpha)?, x)))
    }

    fn cublasScopy_v2: F32 | cublasDcopy_v2: F64 (blas, n: Int, x: Address, incx: Int, y: Address, incy: Int) {
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(level1::copy(blas.vector("x", x, n, incx), y)))
    }

    fn cublasSswap_v2: F32 | cublasDswap_v2: F64 (blas, n: Int, x: Address, incx: Int, y: Address, incy: Int) {
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(level1::swap(blas.vector("x", x, n, incx), y)))
    }

    fn cublasSdot_v2: F32 | cublasDdot_v2: F64 (
        blas, n: Int, x: Address, incx: Int, y: Address, incy: Int, result: In<u8>,
    ) {
        blas.reduce(result, |result| level1::dot(blas.vector("x", x, n, incx), blas.vector("y", y, n, incy), result))
    }

    fn cublasDotEx: F32 | cublasDotcEx: F32 (
        blas, n: Int, x: Address, x_type: i32, incx: Int, y: Address, y_type: i32, incy: Int, result: In<u8>,
        result_type: i32, execution_type: i32,
    ) {
        let [blas, _] = typed(blas, &[x_type, y_type, result_type], &[execution_type])?;
        blas.reduce(result, |result| level1::dot(blas.vector("x", x, n, incx), blas.vector("y", y, n, incy), result))
    }

    fn cublasSnrm2_v2: F32 | cublasDnrm2_v2: F64 (blas, n: Int, x: Address, incx: Int, result: In<u8>) {
        reduce(blas, VectorReduction::Norm, ascending(blas, x, n, incx), result)
    }

    fn cublasNrm2Ex: F32 (
        blas, n: Int, x: Address, x_type: i32, incx: Int, result: In<u8>, result_type: i32, execution_type: i32,
    ) {
        let [blas, _] = typed(blas, &[x_type, result_type], &[execution_type])?;
        reduce(&blas, VectorReduction::Norm, ascending(&blas, x, n, incx), result)
    }

    fn cublasSasum_v2: F32 | cublasDasum_v2: F64 (blas, n: Int, x: Address, incx: Int, result: In<u8>) {
        reduce(blas, VectorReduction::SumOfMagnitudes, ascending(blas, x, n, incx), result)
    }

    fn cublasIsamax_v2: F32 | cublasIdamax_v2: F64 (blas, n: Int, x: Address, incx: Int, result: In<u8>) {
        reduce(blas, VectorReduction::Largest, ascending(blas, x, n, incx), result)
    }

    fn cublasIsamin_v2: F32 | cublasIdamin_v2: F64 (blas, n: Int, x: Address, incx: Int, result: In<u8>) {
        reduce(blas, VectorReduction::Least, ascending(blas, x, n, incx), result)
    }

    fn cublasSrot_v2: F32 | cublasDrot_v2: F64 (
        blas, n: Int, x: Address, incx: Int, y: Address, incy: Int, c: In<u8>, s: In<u8>,
    ) {
        let x = blas.vector("x", x, n, incx);
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(rotation::rotate(x, y, blas.scalar("c", c)?, blas.scalar("s", s)?)))
    }

    fn cublasSrotm_v2: F32 | cublasDrotm_v2: F64 (
        blas, n: Int, x: Address, incx: Int, y: Address, incy: Int, param: In<u8>,
    ) {
        let x = blas.vector("x", x, n, incx);
        let y = blas.vector("y", y, n, incy);
        blas.fill(&y, || Ok(rotation::rotate_modified(x, y, blas.scalars("param", param, 5)?)))
    }

    fn cublasSrotg_v2: F32 | cublasDrotg_v2: F64 (blas, a: In<u8>, b: In<u8>, c: In<u8>, s: In<u8>) {
        let scalars = [("a", a), ("b", b), ("c", c), ("s", s)];
        construct(blas, &scalars[..2], &scalars, rotation::givens)
    }

    fn cublasSrotmg_v2: F32 | cublasDrotmg_v2: F64 (
        blas, d1: In<u8>, d2: In<u8>, x1: In<u8>, y1: In<u8>, param: In<u8>,
    ) {
        let inputs = [("d1", d1), ("d2", d2), ("x1", x1), ("y1", y1)];
        let mut outputs = inputs[..3].to_vec();
        outputs.extend((0..5).map(|index| ("param", param.skip(index * blas.data_type.bytes()))));
        construct(blas, &inputs, &outputs, rotation::modified_givens)
    }
}
