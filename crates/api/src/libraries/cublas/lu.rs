//! Batches of small linear systems.

use blas::lu::Factored;
use blas::status::size;
use blas::{BatchAddressing, BlasArray, Op};
use gpu::Result;

use super::context::BlasCall;
use super::routines;
use crate::abi::{Address, Out};

/// `matinvBatched` keeps a matrix in one warp.
const LARGEST_INVERSE: i64 = 32;

fn batch(blas: &BlasCall, name: &'static str, pointers: Address, sizes: [i64; 2], leading: i64) -> Result<BlasArray> {
    Ok(blas.array(name, pointers, sizes, leading)?.in_batch(BatchAddressing::Pointers))
}

fn factored(blas: &BlasCall, n: i64, a: Address, lda: i64, pivots: Address, count: i64) -> Result<Factored> {
    Ok(Factored::new(batch(blas, "A", a, [n, n], lda)?, pivots, size("the batch count", count)?))
}

routines! {
    fn cublasSgetrfBatched: F32 | cublasDgetrfBatched: F64 (
        blas, n: Int, a: Address, lda: Int, pivots: Address, info: Address, count: Int,
    ) {
        // cuBLAS does not look at the leading dimension then.
        if n == 0 {
            return Ok(());
        }
        blas.enqueue(factored(blas, n, a, lda, pivots, count)?.factorise(info))
    }

    fn cublasSgetrsBatched: F32 | cublasDgetrsBatched: F64 (
        blas, op: i32, n: Int, sides: Int, a: Address, lda: Int, pivots: Address, b: Address, ldb: Int, info: Out<i32>,
        count: Int,
    ) {
        // As in LAPACK, `info` is minus the place of the first bad argument.
        let are_bad = [Op::new(op).is_err(), n < 0, sides < 0, false, lda < n.max(1), false, false, ldb < n.max(1)];
        info.set(are_bad.iter().position(|is_bad| *is_bad).map_or(0, |index| -1 - index as i32))?;
        let b = batch(blas, "B", b, [n, sides], ldb)?;
        let routine = factored(blas, n, a, lda, pivots, count)?.solve(Op::new(op)?, b);
        blas.fill(&b, || Ok(routine))
    }

    fn cublasSgetriBatched: F32 | cublasDgetriBatched: F64 (
        blas, n: Int, a: Address, lda: Int, pivots: Address, c: Address, ldc: Int, info: Address, count: Int,
    ) {
        let inverse = batch(blas, "C", c, [n, n], ldc)?;
        let factored = factored(blas, n, a, lda, pivots, count)?;
        blas.fill(&inverse, || Ok(factored.invert(true, inverse, info)))
    }

    fn cublasSmatinvBatched: F32 | cublasDmatinvBatched: F64 (
        blas, n: Int, a: Address, lda: Int, inverse: Address, leading: Int, info: Address, count: Int,
    ) {
        gpu::require(n <= LARGEST_INVERSE, "`n` is over 32, which takes `getrfBatched` and `getriBatched`")?;
        let inverse = batch(blas, "Ainv", inverse, [n, n], leading)?;
        let factored = factored(blas, n, a, lda, 0, count)?;
        blas.fill(&inverse, || Ok(factored.invert(false, inverse, info)))
    }
}
