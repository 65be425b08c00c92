//! Tables of functions from a shared library that is found at run time.

/// Declares a struct with a pointer for each function, and `of`, which names the first one that a library lacks.
#[macro_export]
macro_rules! functions {
    ($table:ident { $($name:ident($($parameter:ty),*);)* }) => {
        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $crate::DriverStatus,)*
        }

        impl $table {
            /// # Safety
            /// `library` must be open for good, and its functions have these signatures.
            unsafe fn of(library: &libloading::os::unix::Library) -> Result<$table, &'static str> {
                // SAFETY: as the caller promises.
                unsafe {
                    Ok($table { $($name: *library.get(stringify!($name).as_bytes()).map_err(|_| stringify!($name))?,)* })
                }
            }
        }
    };
}

/// A `CUresult` or a `CUptiResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct DriverStatus(pub u32);

impl DriverStatus {
    pub fn ok(self) -> Option<()> {
        (self.0 == 0).then_some(())
    }
}
