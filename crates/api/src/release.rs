//! Tells which release of CUDA the program was linked for.

use std::sync::LazyLock;

pub static IS_CUDA_12: LazyLock<bool> = LazyLock::new(|| {
    loader::needed_libraries().iter().any(|library| library == "libcudart.so.12")
        || loader::run_paths().iter().any(|folder| folder.join(toolkit::CUDA_12_MARK).exists())
});
