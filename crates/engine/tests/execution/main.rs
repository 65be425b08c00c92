//! The engines as a whole: control flow, scheduling and faults, on PTX text. A device from [`jit::testing`] runs each
//! launch by both, and compares them.

mod addresses;
mod arithmetic;
mod clusters;
mod compiled;
mod faults;
mod generator;
mod loops;
mod module;
mod operations;
mod oracle;
mod progress;
mod random;
mod traces;
