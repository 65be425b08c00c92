//! `cublasStatus_t`

use std::ffi::CStr;

use gpu::{Error, LibraryStatus, Mistake, Result};

macro_rules! statuses {
    ($($name:ident = $number:literal, $text:literal;)*) => {
        $(pub static $name: LibraryStatus = LibraryStatus { number: $number, name: concat!("CUBLAS_STATUS_", stringify!($name)) };)*

        /// The name and the description of a status, as cuBLAS words them.
        pub fn words(number: i32) -> (&'static CStr, &'static CStr) {
            match number {
                $($number => (const { c_string(concat!("CUBLAS_STATUS_", stringify!($name), "\0")) }, $text),)*
                _ => (c"unrecognized status", c"unrecognized status"),
            }
        }
    };
}

statuses! {
    SUCCESS = 0, c"success";
    NOT_INITIALIZED = 1, c"the library was not initialized";
    ALLOC_FAILED = 3, c"the resource allocation failed";
    INVALID_VALUE = 7, c"an unsupported value or parameter was passed to the function";
    ARCH_MISMATCH = 8, c"the function requires an architectural feature absent from the device";
    MAPPING_ERROR = 11, c"an access to GPU memory space failed";
    EXECUTION_FAILED = 13, c"the function failed to launch on the GPU";
    INTERNAL_ERROR = 14, c"an internal operation failed";
    NOT_SUPPORTED = 15, c"the requested functionality is not supported";
    LICENSE_ERROR = 16, c"the license check failed";
}

const fn c_string(text_and_nul: &'static str) -> &'static CStr {
    let Ok(text) = CStr::from_bytes_with_nul(text_and_nul.as_bytes()) else { panic!("the text lacks its end") };
    text
}

pub fn invalid(message: impl Into<String>) -> Error {
    INVALID_VALUE.because(message)
}

/// For a problem that cuBLAS itself has no kernel for, which is not the same as one that Warpglass leaves out.
pub fn no_kernel(what: impl std::fmt::Display) -> Error {
    Error::new(gpu::Code::NotSupported, Mistake::NoAlgorithm, format!("cuBLAS has no kernel for {what}"))
        .returning(&NOT_SUPPORTED)
}

pub fn size(name: &str, value: i64) -> Result<u64> {
    value.try_into().map_err(|_| invalid(format!("{name} is {value}, and must not be negative")))
}
