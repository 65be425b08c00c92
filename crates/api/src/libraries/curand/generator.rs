//! Generators: their handles and options.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu::sync::lock;
use gpu::{Call, Code, Error, Result, StreamId};
use random::{Algorithm, Generator, GeneratorRefusal, GeneratorSide, RandomOrdering};

use super::status::{
    self, ALLOCATION_FAILED, INITIALIZATION_FAILED, LAUNCH_FAILURE, NOT_INITIALIZED, OUT_OF_RANGE, TYPE_ERROR,
};
use super::{CURAND, refused, tables};
use crate::abi::{Address, Out};
use crate::entry::calls;

/// That of the headers which are fetched for the current toolkit.
const VERSION: [i32; 3] = [10, 4, 4];

static HANDLES: Mutex<BTreeMap<Address, Arc<Mutex<GeneratorHandle>>>> = Mutex::new(BTreeMap::new());
/// No number is used twice, so a destroyed generator is always noticed.
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(0x6375_7261_0000);

pub struct GeneratorHandle {
    pub generator: Generator,
    pub stream: StreamId,
}

impl GeneratorHandle {
    /// Then it fills the host's memory, before the call returns.
    pub fn is_on_host(&self) -> bool {
        self.generator.processor() == GeneratorSide::Host
    }

    pub fn explained(&self, refusal: GeneratorRefusal) -> Error {
        status::explained(refusal, self.generator.algorithm())
    }

    /// cuRAND does this whenever it sets something up, which it therefore cannot do in a capture. `advice` says how
    /// to have it done earlier.
    pub fn wait_for_device(&self, call: &Call, advice: &str) -> Result<()> {
        if self.is_on_host() {
            return Ok(());
        }
        call.ensure_usable()?;
        call.synchronize().map_err(|error| match error.code {
            Code::StreamCaptureUnsupported => {
                let status = if self.generator.has_state() { &LAUNCH_FAILURE } else { &ALLOCATION_FAILED };
                error.help(advice).returning(status)
            }
            _ => error,
        })
    }

    pub fn seed(&mut self, call: &Call) -> Result<()> {
        self.wait_for_device(call, "call `curandGenerateSeeds` after the last option and before the capture")?;
        self.generator.seed();
        Ok(())
    }

    fn has_device_memory(&self) -> bool {
        !self.is_on_host() && (self.generator.has_state() || self.generator.algorithm().is_quasirandom())
    }
}

fn stale() -> Error {
    NOT_INITIALIZED.because("the generator was never created, or has been destroyed")
}

pub fn with_handle(handle: Address, body: impl FnOnce(&mut GeneratorHandle) -> Result<()>) -> Result<()> {
    let found = lock(&HANDLES).get(&handle).cloned().ok_or_else(stale)?;
    body(&mut lock(&found))
}

fn set_option(handle: Address, set: impl FnOnce(&mut Generator) -> Result<(), GeneratorRefusal>) -> Result<()> {
    with_handle(handle, |handle| set(&mut handle.generator).map_err(|refusal| handle.explained(refusal)))
}

/// Reads a `curandRngType_t`.
fn algorithm(kind: u32) -> Result<Algorithm> {
    match kind {
        100 | 101 => Ok(Algorithm::Xorwow),
        121 => Ok(Algorithm::Mrg32k3a),
        141 => tables::mtgp32_parameters().map(Algorithm::Mtgp32),
        161 => Ok(Algorithm::Philox),
        200 | 201 => Ok(Algorithm::Sobol32),
        203 => Ok(Algorithm::Sobol64),
        0 => Err(refused("`CURAND_RNG_TEST`", "`CURAND_RNG_PSEUDO_DEFAULT`")),
        142 => Err(refused("`CURAND_RNG_PSEUDO_MT19937`", "`CURAND_RNG_PSEUDO_MTGP32`")),
        202 => Err(refused("`CURAND_RNG_QUASI_SCRAMBLED_SOBOL32`", "`CURAND_RNG_QUASI_SOBOL32`")),
        204 => Err(refused("`CURAND_RNG_QUASI_SCRAMBLED_SOBOL64`", "`CURAND_RNG_QUASI_SOBOL64`")),
        _ => Err(TYPE_ERROR.because(format!("{kind} is not a `curandRngType_t`"))),
    }
}

fn create(out: Out<Address>, kind: u32, processor: GeneratorSide) -> Result<()> {
    out.set_with(|| {
        let handle =
            GeneratorHandle { generator: Generator::new(algorithm(kind)?, processor), stream: StreamId::DEFAULT };
        let number = NEXT_HANDLE.fetch_add(16, Relaxed);
        lock(&HANDLES).insert(number, Arc::new(Mutex::new(handle)));
        Ok(number)
    })
}

/// Takes a `curandOrdering_t`.
fn set_ordering(handle: &mut GeneratorHandle, order: u32) -> Result<()> {
    let ordering = match order {
        100 => RandomOrdering::Best,
        101 => RandomOrdering::Default,
        102 => RandomOrdering::Seeded,
        103 => RandomOrdering::Legacy,
        201 => RandomOrdering::Quasirandom,
        // NVIDIA tunes this one for each GPU.
        104 if !handle.is_on_host() && !handle.generator.algorithm().is_quasirandom() => {
            return Err(refused("`CURAND_ORDERING_PSEUDO_DYNAMIC`", "`CURAND_ORDERING_PSEUDO_DEFAULT`"));
        }
        _ => return Err(handle.explained(GeneratorRefusal::HasNoSuchOrdering)),
    };
    handle.generator.set_ordering(ordering).map_err(|refusal| handle.explained(refusal))
}

calls! {
    #![library(CURAND)]

    fn curandCreateGenerator(call, out: Out<Address>, kind: u32) {
        call.ensure_usable().map_err(|error| error.returning(&INITIALIZATION_FAILED))?;
        create(out, kind, GeneratorSide::Device)
    }

    fn curandCreateGeneratorHost(_, out: Out<Address>, kind: u32) {
        create(out, kind, GeneratorSide::Host)
    }

    #[kind(Release)]
    fn curandDestroyGenerator(call, handle: Address) {
        let handle = lock(&HANDLES).remove(&handle).ok_or_else(stale)?;
        if lock(&handle).has_device_memory() {
            // Freeing its memory waits for the device. A failure stays for the next call that asks.
            let _ = call.synchronize();
        }
        Ok(())
    }

    fn curandSetStream(_, handle: Address, stream: StreamId) {
        with_handle(handle, |handle| {
            handle.stream = stream;
            Ok(())
        })
    }

    fn curandSetPseudoRandomGeneratorSeed(_, handle: Address, seed: u64) {
        set_option(handle, |generator| generator.set_seed(seed))
    }

    fn curandSetGeneratorOffset(_, handle: Address, offset: u64) {
        set_option(handle, |generator| generator.set_offset(offset))
    }

    fn curandSetGeneratorOrdering(_, handle: Address, order: u32) {
        with_handle(handle, |handle| set_ordering(handle, order))
    }

    fn curandSetQuasiRandomGeneratorDimensions(_, handle: Address, dimensions: u32) {
        set_option(handle, |generator| generator.set_dimensions(dimensions))
    }

    fn curandGenerateSeeds(call, handle: Address) {
        with_handle(handle, |handle| handle.seed(call))
    }

    fn curandGetVersion(_, out: Out<i32>) {
        let [major, minor, patch] = VERSION;
        out.set(major * 1000 + minor * 100 + patch)
    }

    fn curandGetProperty(_, property: u32, out: Out<i32>) {
        let unknown = || OUT_OF_RANGE.because(format!("{property} is not a `libraryPropertyType`"));
        out.set(*VERSION.get(property as usize).ok_or_else(unknown)?)
    }
}
