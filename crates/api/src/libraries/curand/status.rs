//! `curandStatus_t`, and the words for what a generator refuses.

use gpu::{Error, LibraryStatus};
use random::{Algorithm, GeneratorRefusal, LARGEST_LAMBDA, MOST_DIMENSIONS};
use report::text::number;

pub static NOT_INITIALIZED: LibraryStatus = LibraryStatus { number: 101, name: "CURAND_STATUS_NOT_INITIALIZED" };
pub static ALLOCATION_FAILED: LibraryStatus = LibraryStatus { number: 102, name: "CURAND_STATUS_ALLOCATION_FAILED" };
pub static TYPE_ERROR: LibraryStatus = LibraryStatus { number: 103, name: "CURAND_STATUS_TYPE_ERROR" };
pub static OUT_OF_RANGE: LibraryStatus = LibraryStatus { number: 104, name: "CURAND_STATUS_OUT_OF_RANGE" };
pub static LENGTH_NOT_MULTIPLE: LibraryStatus =
    LibraryStatus { number: 105, name: "CURAND_STATUS_LENGTH_NOT_MULTIPLE" };
pub static LAUNCH_FAILURE: LibraryStatus = LibraryStatus { number: 201, name: "CURAND_STATUS_LAUNCH_FAILURE" };
pub static INITIALIZATION_FAILED: LibraryStatus =
    LibraryStatus { number: 203, name: "CURAND_STATUS_INITIALIZATION_FAILED" };
pub static ARCH_MISMATCH: LibraryStatus = LibraryStatus { number: 204, name: "CURAND_STATUS_ARCH_MISMATCH" };

pub fn explained(refusal: GeneratorRefusal, algorithm: &Algorithm) -> Error {
    let name = algorithm.name();
    match refusal {
        GeneratorRefusal::HasNoSeed => TYPE_ERROR.because(format!("{name} is quasirandom, and has no seed")),
        GeneratorRefusal::HasNoOffset => TYPE_ERROR.because(format!("{name} cannot skip ahead")),
        GeneratorRefusal::HasNoDimensions => {
            TYPE_ERROR.because(format!("{name} is pseudorandom, and has no dimensions"))
        }
        GeneratorRefusal::HasNoSuchOrdering => OUT_OF_RANGE.because(format!("{name} has no such ordering")),
        GeneratorRefusal::OtherWidth(bits) => TYPE_ERROR
            .because(format!("{name} gives {bits} bits at a time"))
            .help(if bits == 64 { "use `curandGenerateLongLong`" } else { "use `curandGenerate`" }),
        GeneratorRefusal::DimensionsOutOfRange(dimensions) => OUT_OF_RANGE
            .because(format!("the dimensions must be from 1 to {}, not {dimensions}", number(MOST_DIMENSIONS as u64))),
        GeneratorRefusal::LambdaOutOfRange(lambda) => lambda_out_of_range(lambda),
        GeneratorRefusal::OddCount(count) => LENGTH_NOT_MULTIPLE
            .because(format!("{name} makes normal values in pairs, and {} is odd", number(count)))
            .help("round the count and the array's size up to an even number"),
        GeneratorRefusal::PartOfAPoint { count, dimensions } => LENGTH_NOT_MULTIPLE.because(format!(
            "{} is not a multiple of the {} dimensions",
            number(count),
            number(dimensions)
        )),
    }
}

pub fn lambda_out_of_range(lambda: f64) -> Error {
    let largest = number(LARGEST_LAMBDA as u64);
    OUT_OF_RANGE.because(format!("`lambda` must be above 0 and at most {largest}, not {lambda}"))
}
