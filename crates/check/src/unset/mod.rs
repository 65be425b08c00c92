//! Follows values that were never set, exactly to the bit, until something depends on them.
//!
//! Beside each register that may be unset, and each word of memory, lies a 32-bit [`shadow`]: zero for a set value,
//! and otherwise the number of a record that says which bits are unset, where they came from, and whether they have
//! been computed with. So set values cost only a test for zero, and unset ones carry all that a finding needs.
//!
//! Moving unset bits is no mistake, and neither is arithmetic on them, since its result may yet be thrown away. They
//! are reported when they decide a branch or an address, reach an atomic, or leave for global memory as a computed
//! result. What a shuffle brings from a lane that is absent is unset too. Libraries have their
//! [allowances](crate::allowance).

pub mod accumulators;
mod asynchronous;
pub mod cells;
mod choices;
mod exchange;
mod findings;
mod formula;
mod hooks;
mod instrument;
mod memory;
mod rules;
pub mod shadow;
mod tracker;

pub use asynchronous::{ProductDependence, UnsetWord};
pub use choices::Choices;
pub use exchange::shuffles_from_absent_lanes;
pub use findings::FirstRead;
pub use formula::Formula;
pub use hooks::{UnsetHook, UnsetUse};
pub use instrument::Instrumenter;
pub use memory::{Carrier, TouchedMemory};
pub use shadow::UnsetHistory;
pub use tracker::Tracker;
