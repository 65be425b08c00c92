//! The general matrix product, in all its types and batches.

use blas::level3::MatrixProduct;
use blas::status::{invalid, no_kernel, size};
use blas::{BatchAddressing, BlasArray, Compute, DataType, Matrix, Precision};
use gpu::{Error, Result};

use super::context::{BlasCall, target};
use super::routines;
use crate::abi::{Address, In};

/// The arguments that all forms have. Each list of three is for A, B and C.
pub struct Gemm {
    ops: [i32; 2],
    /// m, n and k.
    sizes: [i64; 3],
    factors: [In<u8>; 2],
    pub addresses: [Address; 3],
    leading: [i64; 3],
}

#[derive(Clone, Copy)]
pub struct GemmTypes {
    input: DataType,
    output: DataType,
    compute: Compute,
}

impl GemmTypes {
    pub fn named(blas: &BlasCall) -> GemmTypes {
        GemmTypes { input: blas.data_type, output: blas.data_type, compute: Compute::of(blas.data_type) }
    }

    fn given(types: [i32; 3], compute: Compute) -> Result<GemmTypes> {
        const COMPLEX_BYTES: i32 = 7;
        if types[0] == COMPLEX_BYTES {
            return Err(Error::unsupported("a product of complex 8-bit integers"));
        }
        let a = DataType::new(types[0])?;
        let b = DataType::new(types[1])?;
        let c = DataType::new(types[2])?;
        if [a, b, c].iter().any(|each| each.is_fp8()) {
            return Err(invalid("a matrix is fp8").help("only `cublasLtMatmul` takes that"));
        }
        if a != b {
            return Err(no_kernel(format!("A of {a} and B of {b}")));
        }
        Ok(GemmTypes { input: a, output: c, compute })
    }

    /// The algorithm only chooses among a GPU's kernels.
    fn with_algorithm(types: [i32; 3], compute: i32, algorithm: i32) -> Result<GemmTypes> {
        gpu::require(matches!(algorithm, -1..=23 | 99..=115 | 999), "there is no such `cublasGemmAlgo_t`")?;
        GemmTypes::given(types, Compute::new(compute)?)
    }
}

const SINGLE: [BatchAddressing; 3] = [BatchAddressing::Strided(0); 3];

impl Gemm {
    pub fn new(
        ops: [i32; 2],
        sizes: [i64; 3],
        factors: [In<u8>; 2],
        addresses: [Address; 3],
        leading: [i64; 3],
    ) -> Gemm {
        Gemm { ops, sizes, factors, addresses, leading }
    }

    pub fn arrays(&self, blas: &BlasCall, types: GemmTypes) -> Result<([Matrix; 2], BlasArray)> {
        let Gemm { ops, sizes: [m, n, k], addresses, leading, .. } = *self;
        let a = blas.of_type(types.input).matrix("A", ops[0], addresses[0], [m, k], leading[0])?;
        let b = blas.of_type(types.input).matrix("B", ops[1], addresses[1], [k, n], leading[1])?;
        Ok(([a, b], blas.of_type(types.output).array("C", addresses[2], [m, n], leading[2])?))
    }

    pub fn enqueue(&self, blas: &BlasCall, types: GemmTypes) -> Result<()> {
        self.enqueue_batch(blas, types, SINGLE, 1)
    }

    fn enqueue_batch(
        &self,
        blas: &BlasCall,
        types: GemmTypes,
        batches: [BatchAddressing; 3],
        count: i64,
    ) -> Result<()> {
        let ([a, b], c) = self.arrays(blas, types)?;
        let count = size("the batch count", count)?;
        let scale = blas.of_type(types.compute.scale_type(types.input, types.output)?);
        if c.is_empty() || count == 0 {
            return Ok(());
        }
        if types.compute == Compute::Integer && self.leading[..2].iter().any(|leading| leading % 4 != 0) {
            return Err(no_kernel("8-bit integers whose leading dimension is no multiple of 4"));
        }
        let alpha = scale.scalar("alpha", self.factors[0])?;
        let beta = scale.scalar("beta", self.factors[1])?;
        c.refuse_null()?;
        if !alpha.is_zero() && !a.array.is_empty() {
            a.array.refuse_null()?;
            b.array.refuse_null()?;
        }
        let sizes = self.sizes.map(|size| size as usize);
        let precision = Precision::new(types.compute, types.input, blas.settings.math, target(blas.call), sizes);
        let terms = vec![[a.in_batch(batches[0]), b.in_batch(batches[1])]];
        blas.enqueue(MatrixProduct { alpha, terms, beta, c: c.in_batch(batches[2]), count, precision }.into_routine())
    }
}

routines! {
    fn cublasHgemm: F16 | cublasSgemm_v2: F32 | cublasDgemm_v2: F64 | cublasCgemm_v2: C32 | cublasZgemm_v2: C64
        | cublasCgemm3m: C32 | cublasZgemm3m: C64
    (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, b: Address, ldb: Int,
        beta: In<u8>, c: Address, ldc: Int,
    ) {
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue(blas, GemmTypes::named(blas))
    }

    fn cublasHgemmBatched: F16 | cublasSgemmBatched: F32 | cublasDgemmBatched: F64 | cublasCgemmBatched: C32
        | cublasZgemmBatched: C64 | cublasCgemm3mBatched: C32
    (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, b: Address, ldb: Int,
        beta: In<u8>, c: Address, ldc: Int, count: Int,
    ) {
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue_batch(blas, GemmTypes::named(blas), [BatchAddressing::Pointers; 3], count)
    }

    fn cublasHgemmStridedBatched: F16 | cublasSgemmStridedBatched: F32 | cublasDgemmStridedBatched: F64
        | cublasCgemmStridedBatched: C32 | cublasZgemmStridedBatched: C64 | cublasCgemm3mStridedBatched: C32
    (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, lda: Int, stride_a: i64,
        b: Address, ldb: Int, stride_b: i64, beta: In<u8>, c: Address, ldc: Int, stride_c: i64, count: Int,
    ) {
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue_batch(blas, GemmTypes::named(blas), [stride_a, stride_b, stride_c].map(BatchAddressing::Strided), count)
    }

    fn cublasSgemmEx: F32 | cublasCgemmEx: C32 | cublasCgemm3mEx: C32 (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, a_type: i32, lda: Int,
        b: Address, b_type: i32, ldb: Int, beta: In<u8>, c: Address, c_type: i32, ldc: Int,
    ) {
        let types = GemmTypes::given([a_type, b_type, c_type], Compute::Single)?;
        if types.output.is_complex() != blas.data_type.is_complex() {
            return Err(no_kernel(format!("{} in this function", types.output)));
        }
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue(blas, types)
    }

    fn cublasGemmEx: F32 (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, a_type: i32, lda: Int,
        b: Address, b_type: i32, ldb: Int, beta: In<u8>, c: Address, c_type: i32, ldc: Int, compute: i32,
        algorithm: i32,
    ) {
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue(blas, GemmTypes::with_algorithm([a_type, b_type, c_type], compute, algorithm)?)
    }

    fn cublasGemmBatchedEx: F32 (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, a_type: i32, lda: Int,
        b: Address, b_type: i32, ldb: Int, beta: In<u8>, c: Address, c_type: i32, ldc: Int, count: Int, compute: i32,
        algorithm: i32,
    ) {
        let types = GemmTypes::with_algorithm([a_type, b_type, c_type], compute, algorithm)?;
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue_batch(blas, types, [BatchAddressing::Pointers; 3], count)
    }

    fn cublasGemmStridedBatchedEx: F32 (
        blas, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: In<u8>, a: Address, a_type: i32, lda: Int,
        stride_a: i64, b: Address, b_type: i32, ldb: Int, stride_b: i64, beta: In<u8>, c: Address, c_type: i32,
        ldc: Int, stride_c: i64, count: Int, compute: i32, algorithm: i32,
    ) {
        let types = GemmTypes::with_algorithm([a_type, b_type, c_type], compute, algorithm)?;
        let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
        gemm.enqueue_batch(blas, types, [stride_a, stride_b, stride_c].map(BatchAddressing::Strided), count)
    }

    fn cublasSgemmGroupedBatched: F32 | cublasDgemmGroupedBatched: F64 (
        blas, ops_a: In<i32>, ops_b: In<i32>, m: In<u8>, n: In<u8>, k: In<u8>, alpha: In<u8>, a: Address, lda: In<u8>,
        b: Address, ldb: In<u8>, beta: In<u8>, c: Address, ldc: In<u8>, groups: Int, counts: In<u8>,
    ) {
        let leading = [lda, ldb, ldc];
        GroupedGemm { ops: [ops_a, ops_b], sizes: [m, n, k], factors: [alpha, beta], addresses: [a, b, c], leading }
            .enqueue(blas, GemmTypes::named(blas), groups, counts)
    }

    fn cublasGemmGroupedBatchedEx: F32 (
        blas, ops_a: In<i32>, ops_b: In<i32>, m: In<u8>, n: In<u8>, k: In<u8>, alpha: In<u8>, a: Address, a_type: i32,
        lda: In<u8>, b: Address, b_type: i32, ldb: In<u8>, beta: In<u8>, c: Address, c_type: i32, ldc: In<u8>,
        groups: Int, counts: In<u8>, compute: i32,
    ) {
        let leading = [lda, ldb, ldc];
        GroupedGemm { ops: [ops_a, ops_b], sizes: [m, n, k], factors: [alpha, beta], addresses: [a, b, c], leading }
            .enqueue(blas, GemmTypes::given([a_type, b_type, c_type], Compute::new(compute)?)?, groups, counts)
    }
}

/// A [`Gemm`] for each group, in lists on the host. The pointers of all groups follow each other on the device.
struct GroupedGemm {
    ops: [In<i32>; 2],
    sizes: [In<u8>; 3],
    factors: [In<u8>; 2],
    addresses: [Address; 3],
    leading: [In<u8>; 3],
}

impl GroupedGemm {
    fn enqueue(&self, blas: &BlasCall, types: GemmTypes, groups: i64, counts: In<u8>) -> Result<()> {
        if blas.settings.pointers_are_on_device {
            return Err(no_kernel("groups in the device's pointer mode"));
        }
        let factor_bytes = types.compute.scale_type(types.input, types.output)?.bytes();
        let mut addresses = self.addresses;
        for group in 0..size("the group count", groups)? as usize {
            let int = |list: In<u8>| match blas.index_type {
                DataType::I64 => list.cast::<i64>().get_at(group),
                _ => list.cast::<i32>().get_at(group).map(i64::from),
            };
            let ints = |[first, second, third]: [In<u8>; 3]| Ok::<_, Error>([int(first)?, int(second)?, int(third)?]);
            let gemm = Gemm {
                ops: [self.ops[0].get_at(group)?, self.ops[1].get_at(group)?],
                sizes: ints(self.sizes)?,
                factors: self.factors.map(|list| list.skip(group * factor_bytes)),
                addresses,
                leading: ints(self.leading)?,
            };
            let count = int(counts)?;
            gemm.enqueue_batch(blas, types, [BatchAddressing::Pointers; 3], count)?;
            addresses =
                addresses.map(|address| address.wrapping_add((count as u64).wrapping_mul(size_of::<Address>() as u64)));
        }
        Ok(())
    }
}
