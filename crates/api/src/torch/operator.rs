//! The two ends of an operator that PyTorch computes on the CPU, and what `check` knows of its tensors' elements.

use std::ops::Range;
use std::sync::Arc;

use gpu::{ArithmeticUnit, Call, Code, Result, StreamId, TensorUse, TorchOperator};

use super::layout::{InternedName, read_tensor};
use super::{OPERATOR_SITE, call, unplaced_call};
use crate::abi::{Address, In, Out};
use crate::startup::guard;
use crate::startup::platform;

/// A CUDA error code, with the finding made.
fn status(call: Result<Call>, body: impl FnOnce(&Call) -> Result<()>) -> i32 {
    let attempt = || call.and_then(|call| body(&call).inspect_err(|error| call.failed(error)));
    guard(attempt).unwrap_or(Err(Code::Unknown.into())).map_or_else(|error| error.code as i32, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_begin(device: i32, stream: StreamId) -> i32 {
    status(unplaced_call("an operator", device).map(Call::noting_only_python), |call| {
        call.begin_operator(stream)?;
        OPERATOR_SITE.set(platform().is_observed().then(|| call.site()));
        Ok(())
    })
}

/// In place of `warpglass_torch_end`, for an operator that has raised an exception.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_abandon() {
    guard(|| OPERATOR_SITE.set(None));
}

/// 0 unless the address is in a live allocation.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_host_view(address: Address) -> Address {
    guard(|| unplaced_call("", 0).ok()?.host_view(address)).flatten().map_or(0, |pointer| pointer as Address)
}

/// What an operator has done. It is one argument because `ctypes` is slow to convert each.
#[derive(Clone, Copy)]
#[repr(C)]
struct OperatorFootprint {
    device: i32,
    is_awaited: bool,
    stream: StreamId,
    name: InternedName,
    multiply_adds: f64,
    /// So many tensors follow, each as the [`InternedName`] of its argument, its usage and its layout.
    count: u64,
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_end(footprint: In<OperatorFootprint>) -> i32 {
    let Ok(OperatorFootprint { device, is_awaited, stream, name, multiply_adds, count }) = footprint.get() else {
        return Code::InvalidValue as i32;
    };
    status(name.get().and_then(|name| call(name, device)), |call| {
        OPERATOR_SITE.set(None);
        let mut tensors = Vec::with_capacity(count as usize);
        let mut numbers = footprint.skip(1).cast::<u64>();
        for _ in 0..count {
            let argument = numbers.cast::<InternedName>().get()?.get()?;
            let usage = [TensorUse::Computes, TensorUse::Moves, TensorUse::Writes][numbers.get_at(1)? as usize];
            let (tensor, rest) = read_tensor(numbers.skip(2))?;
            tensors.push((argument, usage, Arc::new(tensor)));
            numbers = rest;
        }
        let unit = match tensors.first().map(|(_, _, tensor)| tensor.element_bytes) {
            Some(bytes @ (1 | 2)) => ArithmeticUnit::Tensor(8 * bytes as u32),
            Some(8..) => ArithmeticUnit::Fp64,
            _ => ArithmeticUnit::Fp32,
        };
        call.end_operator(stream, TorchOperator { tensors, unit, multiply_adds, is_awaited })
    })
}

/// Whether any of so many bytes is uninitialised. `mask`, unless it is null, gets a 1 for each that is.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_uninitialised(address: Address, bytes: u64, mask: Out<u8>) -> bool {
    let find = || Some(unplaced_call("", 0).ok()?.uninitialised(address..address + bytes));
    let runs = guard(find).flatten().unwrap_or_default();
    if !mask.is_null() {
        runs.iter().cloned().flatten().for_each(|byte| _ = mask.set_at((byte - address) as usize, 1));
    }
    !runs.is_empty()
}

/// Makes those of `count` elements uninitialised whose byte in `mask` is not 0.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_leave_uninitialised(address: Address, element_bytes: u64, mask: In<u8>, count: usize) {
    guard(|| -> Result<()> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        let mut start = address;
        for alike in mask.bytes(count)?.chunk_by(|one, other| one == other) {
            let end = start + alike.len() as u64 * element_bytes;
            runs.extend((alike[0] != 0).then_some(start..end));
            start = end;
        }
        unplaced_call("", 0)?.leave_uninitialised(&runs);
        Ok(())
    });
}
