//! cuBLAS, cuBLASLt and cuBLASXt. What their calls compute and refuse is `blas`'s business.

mod context;
pub mod gemm;
pub mod handle;
pub mod level1;
pub mod level2;
pub mod level3;
pub mod lt;
pub mod lu;
pub mod transfer;
pub mod xt;

use blas::status;
use gpu::{Code, Mistake};

use crate::entry::CudaLibrary;

pub static CUBLAS: CudaLibrary = CudaLibrary {
    status_of: |error| match (error.mistake(), error.code) {
        (Mistake::Unsupported, _) => &status::NOT_SUPPORTED,
        (_, Code::InvalidValue) => &status::INVALID_VALUE,
        (_, Code::MemoryAllocation) => &status::ALLOC_FAILED,
        (_, Code::StreamCaptureUnsupported) => &status::INTERNAL_ERROR,
        _ => &status::EXECUTION_FAILED,
    },
    broken: &status::NOT_INITIALIZED,
    alternative: "docs/reference/libraries.md says what is",
};

/// The release whose headers the toolkit fetches: major, minor and patch.
const VERSION: [i32; 3] = [13, 8, 0];
const VERSION_NUMBER: i32 = 10_000 * VERSION[0] + 100 * VERSION[1] + VERSION[2];

/// Defines functions that take a handle and compute, each with its `_64` twin, and lists them as `CALLS`.
///
/// In `fn one: F32 | other: F64 (blas, arguments...) { body }`, `blas` is the [`context::Context`], with the symbol's
/// data type. An argument of type `Int` is 32 bits wide in the function, 64 in its twin, and 64 in the body.
macro_rules! routines {
    ($(fn $($symbol:ident: $data_type:ident)|+ ($($signature:tt)*) $body:block)*) => {
        $(routines!(@define [$($symbol $data_type)+] ($($signature)*) ($($signature)*) $body);)*

        #[cfg(test)]
        pub const CALLS: &[&str] = &[$($(stringify!($symbol),)+)*];
    };
    (@define [$($symbol:ident $data_type:ident)+] $signature:tt
        ($blas:ident $(, $argument:ident: $type:ty)* $(,)?) $body:block
    ) => {
        const _: () = {
            #[allow(dead_code, reason = "some functions take no size")]
            type Int = i64;

            #[allow(clippy::too_many_arguments, reason = "BLAS chose them")]
            fn body($blas: &BlasCall $(, $argument: $type)*) -> gpu::Result<()> $body

            $(
                routines!(@export i32, stringify!($symbol), $data_type body $signature);
                routines!(@export i64, concat!(stringify!($symbol), "_64"), $data_type body $signature);
            )+
        };
    };
    (@export $int:ty, $symbol:expr, $data_type:ident $body:ident
        ($blas:ident $(, $argument:ident: $type:ty)* $(,)?)
    ) => {
        const _: () = {
            type Int = $int;

            #[unsafe(export_name = $symbol)]
            #[allow(clippy::useless_conversion, reason = "only an `Int` is widened")]
            extern "C" fn function(handle: Address $(, $argument: $type)*) -> i32 {
                const { BlasCall::entry($symbol) }.run(&|call| {
                    let blas = BlasCall::new(call, handle, blas::DataType::$data_type, size_of::<Int>())?;
                    $body(&blas $(, $argument.into())*)
                })
            }
        };
    };
}
use routines;
