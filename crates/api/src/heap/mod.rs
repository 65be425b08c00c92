//! Host memory: the program's `malloc`, which we stand in front of, and our own allocator.

pub mod exhaustion;
mod next;
mod own;
mod program;
mod signal_safe;

pub use program::{watch_if_checked, watched};
pub use signal_safe::without_malloc;
