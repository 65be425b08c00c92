//! A virtual CUDA GPU for `cargo test`: run kernels on the CPU, find their memory and synchronisation bugs, and count
//! what each line costs.
//!
//! ```
//! use warpglass::{Kind, Source};
//!
//! let source = Source::text("__global__ void count(int* total) { *total += 1; }");
//! let report = warpglass::check(|gpu| {
//!     let total = gpu.zeros::<i32>(1)?;
//!     gpu.compile(&source)?.kernel("count")?.launch(2, 64, &[&total])
//! })?;
//! assert!(report.has(Kind::DataRace), "{report}");
//! # Ok::<(), warpglass::Error>(())
//! ```
//!
//! A [`Device`] makes [`Buffer`]s and loads [`Module`]s, whose [`Kernel`]s are launched with [`Argument`]s, at
//! once or in [`Stream`]s. [`check`] and [`profile`] lend a device and return its [`Report`]. [`Options`] chooses the GPU model, budgets and policy.
//!
//! No kernel, however wrong, can touch this process's memory, which is why launching one is safe. The GPU itself is not
//! compiled with your crate's profile: it is a shared library, always optimised, that this crate carries and loads.

#![warn(missing_docs)]

mod argument;
mod buffer;
mod carried;
mod device;
mod error;
#[doc(hidden)]
pub mod internal;
mod kernel;
mod module;
mod number;
mod options;
mod peaks;
mod records;
mod signature;
mod source;
mod stream;
mod verdict;

pub use argument::{Argument, Value};
pub use buffer::Buffer;
pub use bytemuck::{NoUninit, Pod, Zeroable};
pub use device::Device;
pub use embed::Memory;
pub use error::{Error, Result};
pub use kernel::{Dim, Kernel};
pub use module::Module;
pub use number::{Number, Type};
pub use options::Options;
pub use report::{Engine, Kind, Mode, Severity, Status};
pub use signature::{Parameter, Signature, Takes};
pub use source::Source;
pub use stream::{Event, Stream};
pub use verdict::Report;

/// The parts of a [`Report`].
pub mod data {
    pub use report::{Access, Branch, Counts, Finding, Hint, Launch, Location, Operation, Report, Side, Space, Stop};
    pub use report::{Action, Evidence, Frame, Gap, Object, ObjectKind, Remedy, Unchecked, Witness};
    pub use report::{Transfer, TransferKind};
}

/// Does `work` on a new device that looks for memory and synchronisation bugs, and gives what it found.
///
/// A launch that [failed](Error::Failed) is in the report like any other finding. Every other error of `work` is
/// returned, so a report always stands for work that was really checked.
pub fn check(work: impl FnOnce(&Device) -> Result<()>) -> Result<Report> {
    Options::new().check(work)
}

/// Does `work` on a new device that counts what each source line costs the memory system, and gives the counts.
pub fn profile(work: impl FnOnce(&Device) -> Result<()>) -> Result<Report> {
    Options::new().profile(work)
}

/// The manual's examples are tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/rust.md")]
struct Manual;
