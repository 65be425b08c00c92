//! What each source line costs the memory system, and what to change.
//!
//! The [`Profiler`] listens to a platform and to its launches. From a request's addresses it counts sectors and
//! wavefronts exactly (`request`). It models the caches and managed pages (`memory`), a kernel's time (`time`) and
//! the order of work on the device (`timeline`), and draws `hints` from all of those.
//!
//! It never changes what a program computes, and knows neither the checker nor the inside of an engine. Every number
//! follows from the program and the device model alone, never from this machine or from a kernel's name.

mod hints;
mod host;
mod launch;
mod memory;
mod pipeline;
mod plan;
mod ranges;
mod request;
mod time;
mod timeline;

pub use host::Profiler;
