//! Tables: those that the device API takes from the library, and the one that the library takes from a header.

use std::sync::{Arc, LazyLock};

use gpu::{AllocationRequest, Call, Error, MemoryKind, Mistake, Result};
use random::{AliasTable, LARGEST_LAMBDA, MOST_DIMENSIONS, Mtgp32Parameters, direction_vectors};
use toolkit::{Cache, Overlay, Toolkit};

use super::status::{self, NOT_INITIALIZED, OUT_OF_RANGE};
use super::{CURAND, refused};
use crate::abi::{Address, Out};
use crate::entry::calls;

const MTGP32_HEADER: &str = "curand_mtgp32dc_p_11213.h";

/// They are not ours to ship, and whoever compiled the program has them.
pub fn mtgp32_parameters() -> Result<Arc<[Mtgp32Parameters]>> {
    static PARAMETERS: LazyLock<Option<Arc<[Mtgp32Parameters]>>> = LazyLock::new(|| {
        let cache = Cache::open().ok()?;
        let overlay = Overlay::open(&cache, &Toolkit::find(&cache).ok()?).ok()?;
        Mtgp32Parameters::parse(&std::fs::read_to_string(overlay.headers().join(MTGP32_HEADER)).ok()?)
    });
    PARAMETERS.clone().ok_or_else(|| {
        Error::unsupported(format!("`CURAND_RNG_PSEUDO_MTGP32` without its parameters in `{MTGP32_HEADER}`"))
            .help("fetch it with `warpglass doctor --install curand`")
    })
}

/// Takes a `curandDirectionVectorSet_t`, in which each plain set is followed by its scrambled one.
fn check_set(set: u32, plain: u32, bits: u32) -> Result<()> {
    let name = format!("DIRECTION_VECTORS_{bits}_JOEKUO6");
    match set.checked_sub(plain) {
        Some(0) => Ok(()),
        Some(1) => Err(refused(&format!("`CURAND_SCRAMBLED_{name}`"), &format!("`CURAND_{name}`"))),
        _ => Err(OUT_OF_RANGE.because(format!("{set} is not a set of {bits}-bit direction vectors"))),
    }
}

/// What `curand_discrete` follows, as `curand_discrete.h` lays it out, in 64-bit words from `base` on. The arrays come
/// after the three structures, and fields that only the host would read are zero.
fn discrete_distribution(lambda: f64, table: Option<&AliasTable>, base: Address) -> Vec<u8> {
    const METHOD_M2: u64 = 5;
    const METHOD_DISCRETE_GAUSS: u64 = 7;

    let Some(AliasTable { least, thresholds, aliases }) = table else {
        let distribution = [0, 0, 0, lambda.sqrt().to_bits(), lambda.to_bits(), METHOD_DISCRETE_GAUSS];
        return distribution.into_iter().flat_map(u64::to_le_bytes).collect();
    };
    let columns = aliases.len() as u64;
    let shifted_at = base + 6 * 8;
    let histogram_at = shifted_at + 4 * 8;
    let thresholds_at = histogram_at + 5 * 8;
    let aliases_at = thresholds_at + columns * 8;
    let distribution = [0, shifted_at, 0, 0, 0, METHOD_M2];
    let shifted = [histogram_at, 0, u64::from(*least) | columns << 32, 0];
    let histogram = [thresholds_at, 0, aliases_at, 0, 0];

    let structures = distribution.into_iter().chain(shifted).chain(histogram);
    let words = structures.chain(thresholds.iter().map(|threshold| threshold.to_bits()));
    words.flat_map(u64::to_le_bytes).chain(aliases.iter().flat_map(|alias| alias.to_le_bytes())).collect()
}

fn create_poisson_distribution(call: &Call, lambda: f64) -> Result<Address> {
    if !(lambda > 0.0 && lambda <= LARGEST_LAMBDA) {
        return Err(status::lambda_out_of_range(lambda));
    }
    let table = (lambda < AliasTable::LIMIT).then(|| AliasTable::new(lambda));
    let size = discrete_distribution(lambda, table.as_ref(), 0).len() as u64;
    let address = call.allocate(AllocationRequest::new(MemoryKind::Device, size))?.address;
    call.write(address, &discrete_distribution(lambda, table.as_ref(), address))?;
    Ok(address)
}

calls! {
    #![library(CURAND)]

    fn curandGetDirectionVectors32(_, out: Out<*const u32>, set: u32) {
        static VECTORS: LazyLock<Vec<u32>> = LazyLock::new(|| {
            let wide = direction_vectors(MOST_DIMENSIONS).iter().flat_map(|vectors| &vectors[..32]);
            wide.map(|vector| (vector >> 32) as u32).collect()
        });
        check_set(set, 101, 32)?;
        out.set(VECTORS.as_ptr())
    }

    fn curandGetDirectionVectors64(_, out: Out<*const u64>, set: u32) {
        static VECTORS: LazyLock<Vec<u64>> = LazyLock::new(|| direction_vectors(MOST_DIMENSIONS).concat());
        check_set(set, 103, 64)?;
        out.set(VECTORS.as_ptr())
    }

    fn curandCreatePoissonDistribution(call, lambda: f64, out: Out<Address>) {
        out.set_with(|| create_poisson_distribution(call, lambda))
    }

    #[kind(Release)]
    fn curandDestroyDistribution(call, distribution: Address) {
        gpu::require(distribution != 0, "the distribution is null")?;
        call.free(distribution, |kind| kind == MemoryKind::Device).map_err(|error| match error.mistake() {
            Mistake::Sticky => error,
            _ => error.returning(&NOT_INITIALIZED),
        })
    }
}
