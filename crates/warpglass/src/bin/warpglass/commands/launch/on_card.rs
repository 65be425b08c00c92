//! The launch on the real GPU, under `--hardware`.

use std::time::{Duration, SystemTime};

use card::Driver;
use report::Stop;
use warpglass::internal::{self, CompiledPtx};
use warpglass::{Kernel, Result};

use super::refuse;
use crate::real_gpu;

/// What each buffer holds afterwards, and the kernel's seconds; or how it has failed.
type CardOutcome = std::result::Result<(Vec<Vec<u8>>, Option<f64>), Box<Stop>>;

/// A driver may be too old for the PTX of our nvcc, and yet run its machine code.
pub fn assemble(code: &CompiledPtx, card: &saved::Gpu) -> Result<Vec<u8>> {
    Ok(toolkit::cubin(&code.ptx, real_gpu::architecture(card), internal::build_options(code))?)
}

pub fn run(
    cubin: &[u8],
    kernel: &Kernel,
    shape: saved::SavedShape,
    parameters: Vec<u8>,
    buffers: Vec<saved::SavedBuffer>,
    timeout: Option<Duration>,
) -> Result<CardOutcome> {
    let offsets = internal::parameter_offsets(kernel);
    let deadline = timeout.and_then(|timeout| SystemTime::now().checked_add(timeout));
    let mut job = card::CardLaunch { cubin, symbol: kernel.symbol(), shape, parameters, offsets, buffers, deadline };
    match Driver::find().and_then(|driver| driver.run(&mut job)) {
        Ok(seconds) => Ok(Ok((job.buffers.into_iter().map(|buffer| buffer.after).collect(), seconds))),
        Err(failed @ card::Error::Failed(_)) => {
            Ok(Err(Box::new(Stop::tool_error(failed.to_string()).help("`--check` says what the kernel does wrong"))))
        }
        Err(late @ card::Error::Timeout) => Err(Stop::timeout(late.to_string()).into()),
        Err(other) => Err(refuse(other, "")),
    }
}
