//! Level 2: a matrix and vectors.

use blas::status::size;
use blas::{BatchAddressing, BlasArray, Diagonal, Fill, Matrix, Op, ScalarArgument, level1, level2};
use gpu::Result;

use super::context::BlasCall;
use super::routines;
use crate::abi::{Address, In};

/// An address and an increment.
type Vector = (Address, i64);

fn multiply(blas: &BlasCall, alpha: In<u8>, a: Matrix, x: Vector, beta: In<u8>, y: Vector) -> Result<()> {
    let [rows, columns] = a.sizes().map(|size| size as i64);
    let x = blas.stepped("x", x.0, columns, x.1)?;
    let y = blas.stepped("y", y.0, rows, y.1)?;
    blas.fill(&a.array, || Ok(level2::multiply(blas.scalar("alpha", alpha)?, a, x, blas.scalar("beta", beta)?, y, 1)))
}

/// The arguments of `gemv` and of its batched forms.
struct Gemv {
    op: i32,
    sizes: [i64; 2],
    factors: [In<u8>; 2],
    /// With its leading dimension.
    a: (Address, i64),
    x: Vector,
    y: Vector,
}

impl Gemv {
    /// Unlike the manual and the other calls, cuBLAS takes negative sizes and increments of 0 here.
    fn enqueue(self, blas: &BlasCall, batches: [BatchAddressing; 3], count: i64) -> Result<()> {
        let op = Op::new(self.op)?;
        let count = size("the batch count", count)?;
        if self.sizes.iter().any(|size| *size <= 0) || count == 0 {
            return Ok(());
        }
        let [rows, columns] = op.apply(self.sizes);
        let a = Matrix::general(blas.array("A", self.a.0, self.sizes, self.a.1)?, op).in_batch(batches[0]);
        let x = blas.vector("x", self.x.0, columns, self.x.1).in_batch(batches[1]);
        let y = blas.vector("y", self.y.0, rows, self.y.1).in_batch(batches[2]);
        let alpha = blas.scalar("alpha", self.factors[0])?;
        blas.enqueue(level2::multiply(alpha, a, x, blas.scalar("beta", self.factors[1])?, y, count))
    }
}

/// How the half of a square matrix is stored.
enum TriangleStorage {
    Full { leading: i64 },
    Band { width: i64, leading: i64 },
    Packed,
}

impl TriangleStorage {
    fn array(self, blas: &BlasCall, uplo: i32, a: Address, n: i64) -> Result<BlasArray> {
        let fill = Fill::new(uplo)?;
        match self {
            TriangleStorage::Full { leading } => Ok(fill.of(blas.array("A", a, [n, n], leading)?)),
            TriangleStorage::Band { width, leading } => {
                BlasArray::band(blas.data_type, a, [n, n], fill.band(width), leading)
            }
            TriangleStorage::Packed => fill.packed(blas.data_type, a, n),
        }
    }

    fn symmetric(self, blas: &BlasCall, uplo: i32, a: Address, n: i64) -> Result<Matrix> {
        Ok(Matrix::symmetric(self.array(blas, uplo, a, n)?, Fill::new(uplo)?))
    }

    fn triangular(self, blas: &BlasCall, [uplo, op, diag]: [i32; 3], a: Address, n: i64) -> Result<Matrix> {
        Ok(Matrix::triangular(self.array(blas, uplo, a, n)?, Fill::new(uplo)?, Op::new(op)?, Diagonal::new(diag)?))
    }
}

fn multiply_in_place(blas: &BlasCall, a: Matrix, x: Address, incx: i64) -> Result<()> {
    let x = blas.stepped("x", x, a.array.rows() as i64, incx)?;
    blas.fill(&x, || Ok(level2::multiply(ScalarArgument::constant(1.0), a, x, ScalarArgument::constant(0.0), x, 1)))
}

fn solve(blas: &BlasCall, a: Matrix, x: Address, incx: i64) -> Result<()> {
    let x = blas.stepped("x", x, a.array.rows() as i64, incx)?;
    blas.fill(&x, || Ok(level2::solve(a, x)))
}

/// Of rank 1, or with a `y` of rank 2.
fn update_symmetric(blas: &BlasCall, alpha: In<u8>, x: Vector, y: Option<Vector>, a: BlasArray) -> Result<()> {
    let x = blas.stepped("x", x.0, a.rows() as i64, x.1)?;
    let y = y.map(|y| blas.stepped("y", y.0, a.rows() as i64, y.1)).transpose()?;
    let pairs = y.map_or(vec![[x, x]], |y| vec![[x, y], [y, x]]);
    blas.fill(&a, || Ok(level2::update(blas.scalar("alpha", alpha)?, pairs, a)))
}

routines! {
    fn cublasSgemv_v2: F32 | cublasDgemv_v2: F64 (
        blas, op: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, x: Address, incx: Int, beta: In<u8>,
        y: Address, incy: Int,
    ) {
        let gemv = Gemv { op, sizes: [m, n], factors: [alpha, beta], a: (a, lda), x: (x, incx), y: (y, incy) };
        gemv.enqueue(blas, [BatchAddressing::Strided(0); 3], 1)
    }

    fn cublasSgemvBatched: F32 | cublasDgemvBatched: F64 (
        blas, op: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, x: Address, incx: Int, beta: In<u8>,
        y: Address, incy: Int, count: Int,
    ) {
        let gemv = Gemv { op, sizes: [m, n], factors: [alpha, beta], a: (a, lda), x: (x, incx), y: (y, incy) };
        gemv.enqueue(blas, [BatchAddressing::Pointers; 3], count)
    }

    fn cublasSgemvStridedBatched: F32 | cublasDgemvStridedBatched: F64 (
        blas, op: i32, m: Int, n: Int, alpha: In<u8>, a: Address, lda: Int, stride_a: i64, x: Address, incx: Int,
        stride_x: i64, beta: In<u8>, y: Address, incy: Int, stride_y: i64, count: Int,
    ) {
        let gemv = Gemv { op, sizes: [m, n], factors: [alpha, beta], a: (a, lda), x: (x, incx), y: (y, incy) };
        gemv.enqueue(blas, [stride_a, stride_x, stride_y].map(BatchAddressing::Strided), count)
    }

    fn cublasSgbmv_v2: F32 | cublasDgbmv_v2: F64 (
        blas, op: i32, m: Int, n: Int, below: Int, above: Int, alpha: In<u8>, a: Address, lda: Int, x: Address,
        incx: Int, beta: In<u8>, y: Address, incy: Int,
    ) {
        let a = Matrix::general(BlasArray::band(blas.data_type, a, [m, n], [below, above], lda)?, Op::new(op)?);
        multiply(blas, alpha, a, (x, incx), beta, (y, incy))
    }

    fn cublasSsymv_v2: F32 | cublasDsymv_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, a: Address, leading: Int, x: Address, incx: Int, beta: In<u8>,
        y: Address, incy: Int,
    ) {
        multiply(blas, alpha, TriangleStorage::Full { leading }.symmetric(blas, uplo, a, n)?, (x, incx), beta, (y, incy))
    }

    fn cublasSsbmv_v2: F32 | cublasDsbmv_v2: F64 (
        blas, uplo: i32, n: Int, width: Int, alpha: In<u8>, a: Address, leading: Int, x: Address, incx: Int,
        beta: In<u8>, y: Address, incy: Int,
    ) {
        multiply(blas, alpha, TriangleStorage::Band { width, leading }.symmetric(blas, uplo, a, n)?, (x, incx), beta, (y, incy))
    }

    fn cublasSspmv_v2: F32 | cublasDspmv_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, a: Address, x: Address, incx: Int, beta: In<u8>, y: Address, incy: Int,
    ) {
        multiply(blas, alpha, TriangleStorage::Packed.symmetric(blas, uplo, a, n)?, (x, incx), beta, (y, incy))
    }

    fn cublasStrmv_v2: F32 | cublasDtrmv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, a: Address, leading: Int, x: Address, incx: Int,
    ) {
        multiply_in_place(blas, TriangleStorage::Full { leading }.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasStbmv_v2: F32 | cublasDtbmv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, width: Int, a: Address, leading: Int, x: Address, incx: Int,
    ) {
        multiply_in_place(blas, TriangleStorage::Band { width, leading }.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasStpmv_v2: F32 | cublasDtpmv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, a: Address, x: Address, incx: Int,
    ) {
        multiply_in_place(blas, TriangleStorage::Packed.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasStrsv_v2: F32 | cublasDtrsv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, a: Address, leading: Int, x: Address, incx: Int,
    ) {
        solve(blas, TriangleStorage::Full { leading }.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasStbsv_v2: F32 | cublasDtbsv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, width: Int, a: Address, leading: Int, x: Address, incx: Int,
    ) {
        solve(blas, TriangleStorage::Band { width, leading }.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasStpsv_v2: F32 | cublasDtpsv_v2: F64 (
        blas, uplo: i32, op: i32, diag: i32, n: Int, a: Address, x: Address, incx: Int,
    ) {
        solve(blas, TriangleStorage::Packed.triangular(blas, [uplo, op, diag], a, n)?, x, incx)
    }

    fn cublasSger_v2: F32 | cublasDger_v2: F64 (
        blas, m: Int, n: Int, alpha: In<u8>, x: Address, incx: Int, y: Address, incy: Int, a: Address, lda: Int,
    ) {
        let a = blas.array("A", a, [m, n], lda)?;
        let pair = [blas.stepped("x", x, m, incx)?, blas.stepped("y", y, n, incy)?];
        blas.fill(&a, || Ok(level2::update(blas.scalar("alpha", alpha)?, vec![pair], a)))
    }

    fn cublasSsyr_v2: F32 | cublasDsyr_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, x: Address, incx: Int, a: Address, leading: Int,
    ) {
        update_symmetric(blas, alpha, (x, incx), None, TriangleStorage::Full { leading }.array(blas, uplo, a, n)?)
    }

    fn cublasSspr_v2: F32 | cublasDspr_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, x: Address, incx: Int, a: Address,
    ) {
        update_symmetric(blas, alpha, (x, incx), None, TriangleStorage::Packed.array(blas, uplo, a, n)?)
    }

    fn cublasSsyr2_v2: F32 | cublasDsyr2_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, x: Address, incx: Int, y: Address, incy: Int, a: Address, leading: Int,
    ) {
        update_symmetric(blas, alpha, (x, incx), Some((y, incy)), TriangleStorage::Full { leading }.array(blas, uplo, a, n)?)
    }

    fn cublasSspr2_v2: F32 | cublasDspr2_v2: F64 (
        blas, uplo: i32, n: Int, alpha: In<u8>, x: Address, incx: Int, y: Address, incy: Int, a: Address,
    ) {
        update_symmetric(blas, alpha, (x, incx), Some((y, incy)), TriangleStorage::Packed.array(blas, uplo, a, n)?)
    }

    fn cublasStpttr: F32 | cublasDtpttr: F64 (blas, uplo: i32, n: Int, packed: Address, a: Address, leading: Int) {
        let a = TriangleStorage::Full { leading }.array(blas, uplo, a, n)?;
        blas.fill(&a, || Ok(level1::copy(TriangleStorage::Packed.array(blas, uplo, packed, n)?, a)))
    }

    fn cublasStrttp: F32 | cublasDtrttp: F64 (blas, uplo: i32, n: Int, a: Address, leading: Int, packed: Address) {
        let a = TriangleStorage::Full { leading }.array(blas, uplo, a, n)?;
        blas.fill(&a, || Ok(level1::copy(a, TriangleStorage::Packed.array(blas, uplo, packed, n)?)))
    }
}
