//! One computing call: turns its pointers into arrays and parameters, and puts its routine in the handle's stream.

use std::sync::LazyLock;

use blas::status::invalid;
use blas::{BlasArray, DataType, Matrix, Op, ScalarArgument, TensorCoreSupport};
use gpu::sync::lock;
use gpu::{Call, CallKind, Error, Mistake, Result, Routine};

use super::CUBLAS;
use super::handle::{self, HandleSettings};
use crate::abi::{Address, In};
use crate::entry::ApiFunction;

pub struct BlasCall<'a> {
    pub call: &'a Call<'a>,
    pub settings: HandleSettings,
    /// The one that the function's name gives. A function with `Ex` in its name is told its types.
    pub data_type: DataType,
    /// That of an index which the function returns.
    pub index_type: DataType,
}

impl<'a> BlasCall<'a> {
    pub const fn entry(symbol: &'static str) -> ApiFunction {
        ApiFunction::of(symbol).of_kind(CallKind::Routine).in_library(&CUBLAS)
    }

    pub fn new(call: &'a Call<'a>, handle: Address, data_type: DataType, int_bytes: usize) -> Result<BlasCall<'a>> {
        let settings = handle::with(handle, |settings| *settings)?;
        let index_type = if int_bytes == 8 { DataType::I64 } else { DataType::I32 };
        Ok(BlasCall { call, settings, data_type, index_type })
    }

    pub fn of_type(&self, data_type: DataType) -> BlasCall<'a> {
        BlasCall { data_type, ..*self }
    }

    pub fn vector(&self, name: &'static str, address: Address, length: i64, increment: i64) -> BlasArray {
        BlasArray::vector(name, self.data_type, address, length, increment)
    }

    /// For the calls of level 2 that insist on an increment.
    pub fn stepped(&self, name: &'static str, address: Address, length: i64, increment: i64) -> Result<BlasArray> {
        gpu::require(increment != 0, &format!("the increment of `{name}` is 0"))?;
        Ok(self.vector(name, address, length, increment))
    }

    pub fn array(&self, name: &'static str, address: Address, sizes: [i64; 2], leading: i64) -> Result<BlasArray> {
        BlasArray::matrix(name, self.data_type, address, sizes, leading)
    }

    /// A matrix that has these `sizes` after its `op`.
    pub fn matrix(
        &self,
        name: &'static str,
        op: i32,
        address: Address,
        sizes: [i64; 2],
        leading: i64,
    ) -> Result<Matrix> {
        let op = Op::new(op)?;
        Ok(Matrix::general(self.array(name, address, op.apply(sizes), leading)?, op))
    }

    pub fn scalar(&self, name: &'static str, pointer: In<u8>) -> Result<ScalarArgument> {
        self.scalars(name, pointer, 1)
    }

    pub fn scalars(&self, name: &'static str, pointer: In<u8>, count: usize) -> Result<ScalarArgument> {
        parameter(self.call, name, self.data_type, pointer, count, self.settings.pointers_are_on_device)
    }

    pub fn enqueue(&self, routine: Routine) -> Result<()> {
        self.call.enqueue_routine(self.settings.stream, routine)
    }

    /// The same, unless the `output` is empty: then not even the scalars are looked at.
    pub fn fill(&self, output: &BlasArray, routine: impl FnOnce() -> Result<Routine>) -> Result<()> {
        if output.is_empty() { Ok(()) } else { self.enqueue(routine()?) }
    }

    /// Runs a routine with one result. If that is for the host, the call waits for it.
    pub fn reduce(&self, pointer: In<u8>, routine: impl FnOnce(ScalarArgument) -> Routine) -> Result<()> {
        let result = self.scalar("result", pointer)?;
        if let ScalarArgument::Device(_) = result {
            return self.enqueue(routine(result));
        }
        self.call.await_routine(self.settings.stream, routine(result.clone()))?;
        deliver(&result, pointer)
    }
}

/// The current device. As with NVIDIA's libraries, `NVIDIA_TF32_OVERRIDE=0` keeps floats from being rounded to TF32.
pub fn target(call: &Call) -> TensorCoreSupport {
    static FORBIDS_TF32: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("NVIDIA_TF32_OVERRIDE").is_some_and(|value| value == "0"));
    TensorCoreSupport { architecture: call.model().sm_version(), forbids_tf32: *FORBIDS_TF32 }
}

/// So many values that `pointer` leads to. Those on the host are read now.
pub fn parameter(
    call: &Call,
    name: &'static str,
    data_type: DataType,
    pointer: In<u8>,
    count: usize,
    is_on_device: bool,
) -> Result<ScalarArgument> {
    if pointer.is_null() {
        return Err(invalid(format!("`{name}` is null")));
    }
    if is_on_device {
        return Ok(ScalarArgument::Device(BlasArray::vector(name, data_type, pointer.address(), count as i64, 1)));
    }
    if let Some(allocation) = call.allocation_at(pointer.address()).filter(|it| !it.kind.is_host_visible()) {
        let message = format!("`{name}` is in device memory, but the pointer mode says that it is on the host");
        return Err(Error::new(gpu::Code::InvalidValue, Mistake::WrongSpace, message)
            .help("with a GPU this is a segmentation fault: set the pointer mode to the device's first")
            .about(&allocation));
    }
    Ok(ScalarArgument::from_bytes(data_type, pointer.bytes(count * data_type.bytes())?.to_vec()))
}

/// Gives the program a result that was computed for the host.
pub fn deliver(result: &ScalarArgument, pointer: In<u8>) -> Result<()> {
    match result {
        ScalarArgument::Host(_, bytes) => pointer.writable().set_bytes(&lock(bytes)),
        ScalarArgument::Device(_) => Ok(()),
    }
}
