//! Level 3 but for the general product: symmetric and triangular matrices, and sums.

use blas::level3::{self, MatrixProduct};
use blas::status::size;
use blas::{BatchAddressing, BlasArray, Diagonal, Fill, Matrix, Op, Precision, ScalarArgument, Side};
use gpu::Result;

use super::context::BlasCall;
use super::routines;
use crate::abi::{Address, In};

/// Without a `beta`, the former `c` counts for nothing.
fn multiply(blas: &BlasCall, alpha: In<u8>, terms: Vec<[Matrix; 2]>, beta: Option<In<u8>>, c: BlasArray) -> Result<()> {
    blas.fill(&c, || {
        let alpha = blas.scalar("alpha", alpha)?;
        let beta = beta.map_or(Ok(ScalarArgument::constant(0.0)), |beta| blas.scalar("beta", beta))?;
        Ok(MatrixProduct { alpha, terms, beta, c, count: 1, precision: Precision::exact(blas.data_type) }
            .into_routine())
    })
}

/// The square matrix that stands on one side of another of `sizes`.
fn square(blas: &BlasCall, side: Side, a: Address, [m, n]: [i64; 2], lda: i64) -> Result<BlasArray> {
    blas.array("A", a, [if side == Side::Left { m } else { n }; 2], lda)
}

fn triangle(array: BlasArray, [uplo, op, diag]: [i32; 3]) -> Result<Matrix> {
    Ok(Matrix::triangular(array, Fill::new(uplo)?, Op::new(op)?, Diagonal::new(diag)?))
}

fn beside(side: Side, a: Matrix, b: BlasArray) -> Vec<[Matrix; 2]> {
    let b = Matrix::general(b, Op::None);
    vec![if side == Side::Left { [a, b] } else { [b, a] }]
}

routines! {
    fn cublasSsymm_v2: F32 | cublasDsymm_v2: F64 (
        blas, side: i32, uplo: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, b: Address, ldb: Int,
        beta: In<u8>, c: Address, ldc: Int,
    ) {
        let side = Side::new(side)?;
        let a = Matrix::symmetric(square(blas, side, a, [m, n], lda)?, Fill::new(uplo)?);
        let terms = beside(side, a, blas.array("B", b, [m, n], ldb)?);
        multiply(blas, alpha, terms, Some(beta), blas.array("C", c, [m, n], ldc)?)
    }

    fn cublasSsyrk_v2: F32 | cublasDsyrk_v2: F64 (
        blas, uplo: i32, op: i32, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, beta: In<u8>, c: Address,
        ldc: Int,
    ) {
        let a = blas.matrix("A", op, a, [n, k], lda)?;
        let c = Fill::new(uplo)?.of(blas.array("C", c, [n, n], ldc)?);
        multiply(blas, alpha, vec![[a, a.transposed()]], Some(beta), c)
    }

    fn cublasSsyrkx: F32 | cublasDsyrkx: F64 (
        blas, uplo: i32, op: i32, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, b: Address, ldb: Int,
        beta: In<u8>, c: Address, ldc: Int,
    ) {
        let a = blas.matrix("A", op, a, [n, k], lda)?;
        let b = blas.matrix("B", op, b, [n, k], ldb)?;
        let c = Fill::new(uplo)?.of(blas.array("C", c, [n, n], ldc)?);
        multiply(blas, alpha, vec![[a, b.transposed()]], Some(beta), c)
    }

    fn cublasSsyr2k_v2: F32 | cublasDsyr2k_v2: F64 (
        blas, uplo: i32, op: i32, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, b: Address, ldb: Int,
        beta: In<u8>, c: Address, ldc: Int,
    ) {
        let a = blas.matrix("A", op, a, [n, k], lda)?;
        let b = blas.matrix("B", op, b, [n, k], ldb)?;
        let c = Fill::new(uplo)?.of(blas.array("C", c, [n, n], ldc)?);
        multiply(blas, alpha, vec![[a, b.transposed()], [b, a.transposed()]], Some(beta), c)
    }

    fn cublasStrmm_v2: F32 | cublasDtrmm_v2: F64 (
        blas, side: i32, uplo: i32, op: i32, diag: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, b: Address,
        ldb: Int, c: Address, ldc: Int,
    ) {
        let side = Side::new(side)?;
        let a = triangle(square(blas, side, a, [m, n], lda)?, [uplo, op, diag])?;
        let terms = beside(side, a, blas.array("B", b, [m, n], ldb)?);
        multiply(blas, alpha, terms, None, blas.array("C", c, [m, n], ldc)?)
    }

    fn cublasStrsm_v2: F32 | cublasDtrsm_v2: F64 (
        blas, side: i32, uplo: i32, op: i32, diag: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, b: Address,
        ldb: Int,
    ) {
        let side = Side::new(side)?;
        let a = triangle(square(blas, side, a, [m, n], lda)?, [uplo, op, diag])?;
        let b = blas.array("B", b, [m, n], ldb)?;
        blas.fill(&b, || Ok(level3::solve(side, blas.scalar("alpha", alpha)?, a, b, 1)))
    }

    fn cublasStrsmBatched: F32 | cublasDtrsmBatched: F64 (
        blas, side: i32, uplo: i32, op: i32, diag: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, b: Address,
        ldb: Int, count: Int,
    ) {
        let side = Side::new(side)?;
        let a = triangle(square(blas, side, a, [m, n], lda)?, [uplo, op, diag])?.in_batch(BatchAddressing::Pointers);
        let b = blas.array("B", b, [m, n], ldb)?.in_batch(BatchAddressing::Pointers);
        let count = size("the batch count", count)?;
        if count == 0 {
            return Ok(());
        }
        blas.fill(&b, || Ok(level3::solve(side, blas.scalar("alpha", alpha)?, a, b, count)))
    }

    fn cublasSgeam: F32 | cublasDgeam: F64 | cublasCgeam: C32 | cublasZgeam: C64 (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, beta: In<u8>, b: Address,
        ldb: Int, c: Address, ldc: Int,
    ) {
        let a = blas.matrix("A", op_a, a, [m, n], lda)?;
        let b = blas.matrix("B", op_b, b, [m, n], ldb)?;
        let c = blas.array("C", c, [m, n], ldc)?;
        blas.fill(&c, || level3::add([(blas.scalar("alpha", alpha)?, a), (blas.scalar("beta", beta)?, b)], c))
    }

    fn cublasSdgmm: F32 | cublasDdgmm: F64 (
        blas, side: i32, m: Int, n: Int, a: Address, lda: Int, x: Address, incx: Int, c: Address, ldc: Int,
    ) {
        let side = Side::new(side)?;
        let a = blas.array("A", a, [m, n], lda)?;
        let x = blas.vector("x", x, if side == Side::Left { m } else { n }, incx);
        let c = blas.array("C", c, [m, n], ldc)?;
        blas.fill(&c, || Ok(level3::scale_by_diagonal(side, a, x, c)))
    }
}
