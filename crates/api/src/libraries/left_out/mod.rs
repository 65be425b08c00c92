//! The functions of NVIDIA's libraries that link, name themselves when they are called, and fail.

mod cublas;
mod cudnn;
mod cufft;
mod cusolver;
mod cusparse;

/// Defines a function for each stem between each prefix and each suffix.
///
/// `"cublas" ["C" "Z"] ["" "_64"]: axpy_v2 copy_v2;` is eight functions.
macro_rules! families {
    (#![library($library:path)] $($start:literal $letters:tt $suffixes:tt: $($stem:ident)*;)*) => {
        $($($crate::libraries::left_out::families!(@letters $library, $start $letters $stem $suffixes);)*)*
    };
    (@letters $library:path, $start:literal [$($letter:literal)*] $stem:ident $suffixes:tt) => {
        $($crate::libraries::left_out::families!(@suffixes $library, $start $letter $stem $suffixes);)*
    };
    (@suffixes $library:path, $start:literal $letter:literal $stem:ident [$($suffix:literal)*]) => {$(
        const _: () = {
            #[unsafe(export_name = concat!($start, $letter, stringify!($stem), $suffix))]
            extern "C" fn function() -> i32 {
                $crate::entry::refuse(concat!($start, $letter, stringify!($stem), $suffix), Some(&$library))
            }
        };
    )*};
}
use families;

/// Defines a library of which no function is supported, with the status that says so.
///
/// Programs ask for the words of that status in order to print them, so those functions answer.
macro_rules! absent_library {
    ($library:ident, $name:literal, $status:ident = $number:literal $(, named by $($words:ident)*)?) => {
        static $status: gpu::LibraryStatus = gpu::LibraryStatus { number: $number, name: stringify!($status) };

        static $library: $crate::entry::CudaLibrary = $crate::entry::CudaLibrary {
            status_of: |_| &$status,
            broken: &$status,
            alternative: concat!(
                "Warpglass lets a program link ", $name, ", and runs none of it: ",
                "do that step with cuBLAS, a kernel of your own or the CPU"
            ),
        };

        $($(
            #[unsafe(no_mangle)]
            extern "C" fn $words(_status: i32) -> *const std::ffi::c_char {
                concat!(stringify!($status), "\0").as_ptr().cast()
            }
        )*)?
    };
}
use absent_library;
