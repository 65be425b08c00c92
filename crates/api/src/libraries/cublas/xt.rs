//! cuBLASXt, which takes matrices wherever they are and returns when it is done. One device does all the work.

use blas::{BlasArray, DataType};
use gpu::{AllocationRequest, Call, CallForm, Extent, MemoryKind, Result, require};

use super::CUBLAS;
use super::context::BlasCall;
use super::gemm::{Gemm, GemmTypes};
use super::handle::{switch, with};
use crate::abi::{Address, In, Out, ordinal};
use crate::entry::calls;
use crate::runtime::copy::{CopyKind, plan, rows};

/// A matrix of the host's, and its place on the device until this is dropped.
struct Staged<'a> {
    call: &'a Call<'a>,
    original: BlasArray,
    address: Address,
}

impl<'a> Staged<'a> {
    /// None if the device can reach it where it is.
    fn new(call: &'a Call<'a>, original: BlasArray) -> Result<Option<Staged<'a>>> {
        if original.is_empty()
            || original.operand.address == 0
            || call.allocation_at(original.operand.address).is_some()
        {
            return Ok(None);
        }
        let address = call.allocate(AllocationRequest::new(MemoryKind::Device, original.operand.reach()))?.address;
        Ok(Some(Staged { call, original, address }))
    }

    fn copy(&self, from: Address, to: Address) -> Result<()> {
        let operand = self.original.operand;
        let pitch = operand.elements.index(0, 1) * operand.element_bytes;
        let extent =
            Extent { width: operand.elements.rows * operand.element_bytes, height: operand.elements.columns, depth: 1 };
        self.call.copy(
            plan(self.call, rows(to, pitch), rows(from, pitch), extent, CopyKind::INFERRED)?,
            CallForm::Synchronous,
        )
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        // It can only fail with a sticky error, which the call has reported.
        _ = self.call.free(self.address, |_| true);
    }
}

fn multiply(call: &Call, handle: Address, data_type: DataType, mut gemm: Gemm) -> Result<()> {
    let blas = BlasCall::new(call, handle, data_type, size_of::<usize>())?;
    let ([a, b], c) = gemm.arrays(&blas, GemmTypes::named(&blas))?;
    let staged = [Staged::new(call, a.array)?, Staged::new(call, b.array)?, Staged::new(call, c)?];
    for (staged, address) in staged.iter().zip(&mut gemm.addresses) {
        if let Some(staged) = staged {
            staged.copy(*address, staged.address)?;
            *address = staged.address;
        }
    }
    gemm.enqueue(&blas, GemmTypes::named(&blas))?;
    if let Some(result) = &staged[2] {
        result.copy(result.address, c.operand.address)?;
    }
    call.synchronize()
}

macro_rules! with_products {
    ($($symbol:ident: $data_type:ident)* { $($rest:tt)* }) => {
        calls! {
            #![library(CUBLAS)]
            $(
                #[kind(Routine)]
                fn $symbol(
                    call, handle: Address, op_a: i32, op_b: i32, m: i64, n: i64, k: i64, alpha: In<u8>, a: Address,
                    lda: i64, b: Address, ldb: i64, beta: In<u8>, c: Address, ldc: i64,
                ) {
                    let gemm = Gemm::new([op_a, op_b], [m, n, k], [alpha, beta], [a, b, c], [lda, ldb, ldc]);
                    multiply(call, handle, DataType::$data_type, gemm)
                }
            )*
            $($rest)*
        }
    };
}

with_products! {
    cublasXtSgemm: F32 cublasXtDgemm: F64 cublasXtCgemm: C32 cublasXtZgemm: C64

    {
        fn cublasXtDeviceSelect(call, handle: Address, count: i32, devices: In<i32>) {
            with(handle, |_| ())?;
            let exists = |device: &i32| ordinal(*device) < call.device_count();
            require(count > 0, "no device is named")?;
            require(devices.list(count as usize)?.iter().all(exists), "a device does not exist")
        }

        fn cublasXtSetBlockDim(_, handle: Address, size: i32) {
            require(size > 0, "the size of a block must be positive")?;
            with(handle, |settings| settings.block_size = size)
        }

        fn cublasXtGetBlockDim(_, handle: Address, out: Out<i32>) {
            out.set(with(handle, |settings| settings.block_size)?)
        }

        fn cublasXtSetPinningMemMode(_, handle: Address, mode: i32) {
            with(handle, |settings| switch(mode, "pinning mode").map(|is_on| settings.pins_memory = is_on))?
        }

        fn cublasXtGetPinningMemMode(_, handle: Address, out: Out<i32>) {
            out.set(with(handle, |settings| settings.pins_memory.into())?)
        }
    }
}
