//! The calls that fill an array.

use gpu::{ArithmeticUnit, Call, Elements, Error, Result, Routine, RoutineOperand};
use random::{Distribution, Moments, RandomBatch};
use report::text::counted;

use super::CURAND;
use super::generator::{GeneratorHandle, with_handle};
use crate::abi::{Address, Out};
use crate::entry::calls;

fn generate(call: &Call, handle: Address, out: Out<u8>, count: u64, distribution: Distribution) -> Result<()> {
    with_handle(handle, |handle| {
        if count == 0 {
            return Ok(());
        }
        handle.generator.check(distribution, count).map_err(|refusal| handle.explained(refusal))?;
        if handle.generator.needs_seeding() {
            handle.seed(call)?;
        }
        if handle.generator.needs_table(distribution) {
            handle.wait_for_device(call, "generate some values with this `lambda` before the capture")?;
        }
        let batch = handle.generator.batch(distribution, count).map_err(|refusal| handle.explained(refusal))?;
        let address = out.readable().address();
        if handle.is_on_host() {
            fill_host_memory(&batch, address, count.saturating_mul(distribution.value_bytes()))
        } else {
            call.enqueue_routine(handle.stream, routine(handle, batch, address, count, distribution))
        }
    })
}

fn fill_host_memory(batch: &RandomBatch, address: Address, length: u64) -> Result<()> {
    gpu::require(address != 0, "`outputPtr` is null")?;
    let length = isize::try_from(length).map_err(|_| Error::invalid("the count is absurdly large"))?;
    // SAFETY: the C caller vouches for a pointer that is not null, and for the count that it gave.
    batch.fill(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, length as usize) });
    Ok(())
}

fn routine(
    handle: &GeneratorHandle,
    batch: RandomBatch,
    address: Address,
    count: u64,
    distribution: Distribution,
) -> Routine {
    let algorithm = handle.generator.algorithm();
    let together = algorithm.values_per_draw(distribution);
    // Pairs are stored whole, so their address must suit them. Any other fault is better told in single values.
    let stored = if address.is_multiple_of(together * distribution.value_bytes()) { 1 } else { together };
    let elements = Elements::vector(count / stored, 1);
    let output = RoutineOperand::new("outputPtr", address, stored * distribution.value_bytes(), elements);
    let size = format!("{} of {}", counted(count, "value"), algorithm.name());
    // The estimate of its time is that of writing the values.
    Routine::new(size, ArithmeticUnit::Fp32, 0.0, move |operands| {
        operands.write(&output).map(|bytes| batch.fill(bytes))
    })
}

fn moments(mean: impl Into<f64>, deviation: impl Into<f64>) -> Moments {
    Moments { mean: mean.into(), deviation: deviation.into() }
}

calls! {
    #![library(CURAND)]

    #[kind(Routine)]
    fn curandGenerate(call, handle: Address, out: Out<u8>, count: u64) {
        generate(call, handle, out, count, Distribution::Bits32)
    }

    #[kind(Routine)]
    fn curandGenerateLongLong(call, handle: Address, out: Out<u8>, count: u64) {
        generate(call, handle, out, count, Distribution::Bits64)
    }

    #[kind(Routine)]
    fn curandGenerateUniform(call, handle: Address, out: Out<u8>, count: u64) {
        generate(call, handle, out, count, Distribution::Uniform)
    }

    #[kind(Routine)]
    fn curandGenerateUniformDouble(call, handle: Address, out: Out<u8>, count: u64) {
        generate(call, handle, out, count, Distribution::UniformDouble)
    }

    #[kind(Routine)]
    fn curandGenerateNormal(call, handle: Address, out: Out<u8>, count: u64, mean: f32, deviation: f32) {
        generate(call, handle, out, count, Distribution::Normal(moments(mean, deviation)))
    }

    #[kind(Routine)]
    fn curandGenerateNormalDouble(call, handle: Address, out: Out<u8>, count: u64, mean: f64, deviation: f64) {
        generate(call, handle, out, count, Distribution::NormalDouble(moments(mean, deviation)))
    }

    #[kind(Routine)]
    fn curandGenerateLogNormal(call, handle: Address, out: Out<u8>, count: u64, mean: f32, deviation: f32) {
        generate(call, handle, out, count, Distribution::LogNormal(moments(mean, deviation)))
    }

    #[kind(Routine)]
    fn curandGenerateLogNormalDouble(call, handle: Address, out: Out<u8>, count: u64, mean: f64, deviation: f64) {
        generate(call, handle, out, count, Distribution::LogNormalDouble(moments(mean, deviation)))
    }

    #[kind(Routine)]
    fn curandGeneratePoisson(call, handle: Address, out: Out<u8>, count: u64, lambda: f64) {
        generate(call, handle, out, count, Distribution::Poisson { lambda })
    }
}
